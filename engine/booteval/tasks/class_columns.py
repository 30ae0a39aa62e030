"""The columns of a task in which each row has one class."""

from collections.abc import Mapping, Sequence

from booteval.arrays import Array, Floats
from booteval.errors import InputError, quote_all
from booteval.schema.base import Label
from booteval.tables.labels import Classes, LabelColumn, label_key
from booteval.tasks.classification import outside_unit_range
from booteval.tasks.reading import Reading, Role

_USE_SCORE = "Send probabilities as y_score, or set task to regression."


class ClassColumns:
    """The labels of the truth and of each run, and the classes that they make together. Runs go by index."""

    def __init__(self, reading: Reading) -> None:
        self._reading, request, limits = reading, reading.request, reading.limits
        self._true = LabelColumn.read(
            reading.one(reading.truth), limits, "For numbers, choose a metric such as rmse, or a regressor."
        )
        self._predicted = {
            index: LabelColumn.read(reading.one(run.outputs["y_pred"]), limits, _USE_SCORE)
            for index, run in enumerate(reading.runs)
            if "y_pred" in run.outputs
        }
        self._scores = {
            index: self._by_label(run.outputs["y_score"])
            for index, run in enumerate(reading.runs)
            if "y_score" in run.outputs
        }
        named = [label for columns in self._scores.values() for label in columns]
        if request.positive_label is not None and len(self._true.values) == 1:
            named.append(request.positive_label)
        self.classes = Classes([self._true, *self._predicted.values()], request.labels, named)
        self.count = max(len(self.classes.labels), 2)
        limits.require("max_classes", self.count, "classes", reading.truth.pointer)

    def truth(self) -> Array:
        """Each row's true class."""
        true = self._true
        for column in self._predicted.values():
            shared = set(map(label_key, column.values)) & set(map(label_key, true.values))
            if self.count > 2 and not shared and column.values and true.values:
                detail = (
                    f"No prediction ({quote_all(column.values)}) is a true label ({quote_all(true.values)})."
                )
                raise InputError("labels_differ", f"{detail} Spell both alike.", column.column.pointer)
        self._reading.labels = self.classes.labels
        return self._reading.noted(None, true.column, self.classes.encode(true))

    def prediction(self, index: int) -> Array:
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
            raise InputError("invalid_columns", detail, role.pointer)
        return [names[k] for k in wanted]

    def score(self, index: int, name: str) -> Floats:
        """One column of scores, which must be probabilities only if a metric needs them."""
        run = self._reading.runs[index]
        score = self._reading.numbers(run.model, run.outputs["y_score"], name)
        problem = "is not a probability. Send values from 0 to 1, or choose a metric such as roc_auc."
        self.improbable(index, name, outside_unit_range(score), problem)
        return score

    def improbable(self, index: int, name: str, wrong: Array, problem: str) -> None:
        """Note the rows whose scores are no probabilities."""
        reading = self._reading
        if wrong.any():
            reading.probabilities = False
            if reading.needs("probabilities"):
                reading.column(reading.runs[index].outputs["y_score"], name).refuse(
                    wrong, "not_a_probability", problem
                )

    def _by_label(self, role: Role) -> Mapping[Label, str]:
        """A score's columns by class; nothing for a single column. An array's follow the sorted labels."""
        if isinstance(role.columns, str):
            return {}
        if not role.positional:
            return dict(role.columns.items())
        names, labels = role.names(), self._reading.request.labels
        if labels is None:
            keys = {label_key(value) for value in self._true.values}
            numbered = keys <= set(range(len(names))) and (0 in keys or (keys == {1} and len(names) == 2))
            labels = list(range(len(names))) if numbered else Classes([self._true], None).labels
        if len(labels) != len(names):
            detail = (
                f"y_score has {len(names)} columns for the classes {quote_all(labels)}. List them in labels."
            )
            raise InputError("invalid_columns", detail, role.pointer)
        return dict(zip(labels, names, strict=True))
