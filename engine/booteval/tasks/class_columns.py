"""The columns of a task in which each row has one class."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

import numpy as np

from booteval.arrays import Bools, Floats, Ints
from booteval.errors import InputError, quote, quote_all
from booteval.schema.base import Label
from booteval.tables.columns import MISSING_MARKS, Column
from booteval.tables.labels import UNKNOWN_MARKS, Classes, LabelColumn, label_key
from booteval.tasks import contradictions
from booteval.tasks.classification import outside_unit_range
from booteval.tasks.indicators import as_labels
from booteval.tasks.reading import Reading
from booteval.tasks.roles import Role

_USE_SCORE = "Send probabilities as y_score, or set task to regression."


class ClassColumns:
    """The labels of the truth and of each run, and the classes that they make together. Runs go by index."""

    def __init__(self, reading: Reading) -> None:
        self._reading, request, limits = reading, reading.request, reading.limits
        truth, self._array_labels = reading.truth, request.labels
        if isinstance(truth.columns, dict):
            keys: list[Label] = list(range(len(truth.columns))) if truth.positional else list(truth.columns)
            self._array_labels = request.labels or keys
            column = as_labels(reading, truth, self._by_label(truth))
        else:
            column = reading.one(truth)
        self._true = self._labels(column, "For numbers, choose a metric such as rmse, or a regressor.")
        self._predicted = {
            index: self._read_prediction(run.outputs["y_pred"])
            for index, run in enumerate(reading.runs)
            if "y_pred" in run.outputs
        }
        if reading.is_learning:
            self._resolve_missing_marks()
        self._scores = {
            index: self._by_label(run.outputs["y_score"])
            for index, run in enumerate(reading.runs)
            if "y_score" in run.outputs
        }
        named = [label for columns in self._scores.values() for label in columns]
        named += list(self._array_labels or ()) if isinstance(truth.columns, dict) else []
        if request.positive_label is not None and len(self._true.values) == 1:
            named.append(request.positive_label)
        columns = [self._true, *self._predicted.values()]
        self.classes = Classes(
            [], reading.learn("classes", lambda: Classes(columns, request.labels, named).labels)
        )
        if not reading.is_learning:  # a mark that was not learned as a class is a missing value
            self._drop_marks(
                lambda label: label_key(label) in MISSING_MARKS and self.classes.index(label) is None
            )
        self.count = max(len(self.classes.labels), 2)
        limits.require("max_classes", self.count, "classes", reading.truth.pointer)

    def truth(self) -> Ints:
        """Each row's true class."""
        true = self._true
        for column in self._predicted.values() if self._reading.is_learning else ():
            shared = set(map(label_key, column.values)) & set(map(label_key, true.values))
            if self.count > 2 and not shared and column.values and true.values:
                detail = (
                    f"No prediction ({quote_all(column.values)}) is a true label ({quote_all(true.values)})."
                )
                raise InputError(
                    "labels_differ",
                    f"{detail} Spell both alike or, if one numbers the classes, list them so in labels.",
                    column.column.pointer,
                )
        self._reading.labels = self.classes.labels
        return self._reading.noted(None, true.column, self.classes.encode(true))

    def prediction(self, index: int) -> Ints:
        """Each row's predicted class."""
        column = self._predicted[index]
        return self._reading.noted(
            self._reading.runs[index].model, column.column, self.classes.encode(column)
        )

    def score_names(self, index: int, wanted: Sequence[int], single: bool = False) -> list[str]:
        """The columns that hold the scores of the `wanted` classes. A `single` column may go without a label."""
        role, labels = self._reading.runs[index].outputs["y_score"], self.classes.labels
        if single and not self._scores[index]:
            return role.names()
        names = {
            self.classes.require(label, role.pointer): name for label, name in self._scores[index].items()
        }
        if lacking := [labels[k] for k in wanted if k not in names and k < len(labels)]:
            detail = f"y_score must map each class to a column, and has none for {quote_all(lacking)}."
            if not names:
                detail += (
                    " A single column suits two classes. If there are just two, correct the stray label."
                )
            raise InputError("invalid_columns", detail, role.pointer)

        def shown() -> list[str]:
            by_class = self._in_order_shown(index, names)
            return [by_class[k] for k in wanted]

        return self._reading.learn(f"score columns of run {index}", shown)

    def score(self, index: int, name: str) -> Floats:
        """One column of scores, which must be probabilities only if a metric needs them."""
        run = self._reading.runs[index]
        score = self._reading.numbers(run.model, run.outputs["y_score"], name)
        if not self._scores[index]:
            score = self._of_positive_class(index, name, score)
        problem = "is not a probability. Send values from 0 to 1, or choose a metric such as roc_auc."
        self.improbable(index, name, outside_unit_range(score), problem)
        return score

    def improbable(self, index: int, name: str, wrong: Bools, problem: str) -> None:
        """Note the rows whose scores are no probabilities."""
        reading = self._reading
        if wrong.any():
            reading.probabilities = False
            if reading.needs("probabilities"):
                reading.column(reading.runs[index].outputs["y_score"], name).refuse(
                    wrong, "not_a_probability", problem
                )

    def _labels(self, column: Column, remedy: str) -> LabelColumn:
        return LabelColumn.read(column, self._reading.limits, remedy).numbering(self._reading.request.labels)

    def _read_prediction(self, role: Role) -> LabelColumn:
        single = isinstance(role.columns, str)
        column = self._reading.one(role) if single else as_labels(self._reading, role, self._by_label(role))
        return self._labels(column, _USE_SCORE)

    def _resolve_missing_marks(self) -> None:
        """`NA` or `?` among words is a missing value, unless the request names it or it is predicted too."""
        request, runs, true = self._reading.request, self._reading.runs, self._true
        if not any(column.marks() for column in (true, *self._predicted.values())):
            return
        scored = [role.columns for run in runs if (role := run.outputs.get("y_score"))]
        stated = [
            *(request.labels or ()),
            *(key for columns in scored if isinstance(columns, dict) for key in columns),
        ]
        classes = set(map(label_key, [*stated, *filter(None, [request.positive_label])]))
        predicted = {label_key(mark) for column in self._predicted.values() for mark in column.marks()}
        widths = {len(columns) for columns in scored if isinstance(columns, dict)}
        for mark in true.marks() if request.labels is None else ():
            key, literal = label_key(mark), true.column.literal
            if (key in predicted and literal) or widths == {len(true.values)} or (literal and not runs):
                classes.add(key)
            elif key not in classes and (key in predicted or literal or not runs):
                problem = f"{quote(mark)} may be a class or a missing value. List the classes in labels."
                place = int((true.codes == true.values.index(mark)).argmax())
                raise true.column.error("ambiguous_label", place, problem)

        self._drop_marks(lambda label: label_key(label) in UNKNOWN_MARKS and label_key(label) not in classes)

    def _drop_marks(self, is_missing: Callable[[Label], bool]) -> None:
        def settled(column: LabelColumn) -> LabelColumn:
            return column.without(list(filter(is_missing, column.values)))

        self._true = settled(self._true).numbering(self._reading.request.labels)
        self._predicted = {index: settled(column) for index, column in self._predicted.items()}

    def _is_stray(self, role: Role, label: str, name: str) -> bool:
        """A pattern such as `.pred_*` also matches `.pred_class`, which holds labels."""
        if not role.patterned or role is self._reading.truth:
            return False
        known = label_key(label) in map(label_key, [*self._true.values, *(self._array_labels or ())])
        series = self._reading.column(role, name).series
        return not known and not (series.dtype.is_float() and (series != series.round()).any())

    def _predicted_classes(self, index: int) -> Ints | None:
        """The run's own labels as classes, or -1, whether or not a metric reads them."""
        column, role = self._predicted.get(index), self._reading.runs[index].unread_labels
        if column is None and role is not None:
            with suppress(InputError):  # a column that no metric reads may be broken
                column = self._read_prediction(role)
        return None if column is None else self.classes.places(column)

    def _in_order_shown(self, index: int, names: dict[int, str]) -> dict[int, str]:
        """An array of scores follows the order of classes that the run's own labels show."""
        run, labels = self._reading.runs[index], self.classes.labels
        role = run.outputs["y_score"]
        if len(names) < len(labels) or (predicted := self._predicted_classes(index)) is None:
            return names
        rows, columns = contradictions.spaced(len(predicted)), [names[k] for k in range(len(names))]
        scores = np.column_stack([self._reading.column(role, name).numbers()[rows] for name in columns])
        shown = contradictions.classes_shown(scores, predicted[rows])
        if shown is None or all(label in (k, -1) for k, label in enumerate(shown)):
            return names
        by_name = dict(zip(columns, shown, strict=True))
        order = quote_all(
            "?" if by_name[name] < 0 else labels[by_name[name]] for name in role.names() if name in by_name
        )
        finding = f"The labels that {quote(run.model)} predicts show that its scores are for {order}, in that order."
        if -1 in shown or not role.positional or self._array_labels:
            listing = "List the classes in that order in labels"
            remedy = listing if role.positional else "Check which column is whose"
            raise InputError("outputs_contradict", f"{finding} {remedy}.", role.pointer)
        self._reading.assumptions.append(f"{finding} They were read so.")
        return dict(zip(shown, columns, strict=True))

    def _of_positive_class(self, index: int, name: str, score: Floats) -> Floats:
        """A single score, unless the run's own labels show that it is not the positive class's."""
        reading = self._reading
        question = f"run {index} scores the predicted class"
        if reading.positive is None or reading.learned.get(question) is False:
            return score
        if (predicted := self._predicted_classes(index)) is None:
            return score
        known = (predicted >= 0) & ~np.isnan(score)
        positive, run = predicted == reading.positive, reading.runs[index]
        seen = (score, positive) if known.all() else (score[known], positive[known])
        if reading.learn(question, lambda: contradictions.is_confidence(*seen)):
            if (predicted[~np.isnan(score)] < 0).any():
                score = np.where(known, score, np.nan)
                reading.noted(run.model, reading.column(run.outputs["y_score"], name), score)
            reading.assumptions.append(
                f"Column {quote(name)} is never under 0.5, whichever class {quote(run.model)} predicts, so it was "
                "read as the probability of the predicted class."
            )
            return np.where(positive, score, 1 - score)
        if contradictions.is_reversed(*seen):
            label, other = (self.classes.labels[k] for k in (reading.positive, 1 - reading.positive))
            detail = (
                f"Column {quote(name)} is lowest where {quote(run.model)} predicts {quote(label)}, so it is the score "
                f"of {quote(other)}. Name that class's own column, or set positive_label to {quote(other)}."
            )
            raise InputError("outputs_contradict", detail, run.outputs["y_score"].pointer)
        return score

    def _by_label(self, role: Role) -> Mapping[Label, str]:
        """A score's columns by class; nothing for a single column. An array's follow the sorted labels."""
        if isinstance(role.columns, str):
            return {}
        return dict(self._reading.learn(f"classes of {role.pointer}", lambda: self._labelled_names(role)))

    def _labelled_names(self, role: Role) -> list[tuple[Label, str]]:
        if isinstance(role.columns, dict) and not role.positional:
            return [
                (label, name) for label, name in role.columns.items() if not self._is_stray(role, label, name)
            ]
        names, labels = role.names(), self._array_labels
        if labels is None:
            keys = {label_key(value) for value in self._true.values}
            numbered = keys <= set(range(len(names))) and (0 in keys or (keys == {1} and len(names) == 2))
            labels = list(range(len(names))) if numbered else Classes([self._true], None).labels
        if len(labels) != len(names):
            detail = (
                f"y_score has {len(names)} columns for the classes {quote_all(labels)}. List them in labels."
            )
            raise InputError("invalid_columns", detail, role.pointer)
        return list(zip(labels, names, strict=True))
