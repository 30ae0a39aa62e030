"""Giving each row any number of labels."""

import numpy as np
import polars as pl

from booteval.arrays import Bools, Ints
from booteval.errors import InputError, quote_all
from booteval.metrics.sample import Sample
from booteval.schema.base import Label
from booteval.tables.columns import Column
from booteval.tables.labels import Classes, label_key
from booteval.tables.lists import may_be_lists, read_lists
from booteval.tasks.classification import Classification
from booteval.tasks.indicators import flags, matrix, one_class_per_row
from booteval.tasks.reading import Reading
from booteval.tasks.roles import Role


def _parts(cell: str, separator: str) -> list[Label]:
    return [part.strip() for part in cell.split(separator) if part.strip()]


def _separator(reading: Reading, roles: list[Role]) -> str | None:
    """What joins the labels in cells such as `heart|kidney`.

    Unless the request says that rows have several labels, most labels that follow a separator must also start a
    cell, as the parts of a name such as `Sports|Tennis` do not.
    """
    columns = [reading.one(role) for role in roles if isinstance(role.columns, str)]
    texts = [column.stored for column in columns if isinstance(column.stored.dtype, pl.String | pl.Enum)]
    if len(columns) < len(roles) or not texts or any(map(may_be_lists, texts)):
        return None
    cells = pl.concat([text.unique().cast(pl.String).drop_nulls() for text in texts]).unique()
    is_stated = reading.request.task == "multilabel"
    for separator in "|;,":
        if cells.str.contains(separator, literal=True).any():
            lists = [_parts(cell, separator) for cell in cells]
            later = {part for parts in lists for part in parts[1:]}
            if is_stated or 2 * len(later & {part for parts in lists for part in parts[:1]}) > len(later):
                return separator
    return None


class _LabelLists:
    """The lists of labels in the truth and the predictions. A role that holds flags instead has none."""

    def __init__(self, reading: Reading) -> None:
        self.roles = reading.labelled
        self.separator = reading.learn("separator", lambda: _separator(reading, self.roles))
        self.are_lists = reading.learn(
            "lists of labels",
            lambda: bool(self.separator) or any(self._lists_tags(reading, role) for role in self.roles),
        )
        self._reading = reading

    def _lists_tags(self, reading: Reading, role: Role) -> bool:
        if isinstance(role.columns, str):
            return read_lists(reading.one(role).stored) is not None
        if not role.positional or flags(reading, role) is not None:
            return False
        numbers = matrix(reading, role)  # equally long lists, which the readers spread over columns
        return numbers is None or not (np.abs(numbers - np.rint(numbers)) > 0).any()

    def _holds_labels(self, role: Role) -> bool:
        if isinstance(role.columns, str) or not role.positional:
            return isinstance(role.columns, str)
        values = flags(self._reading, role)
        return values is None or (len(role.names()) == 2 and not (values[:, 0] == values[:, 1]).any())

    def of(self, role: Role) -> list[tuple[Column, Ints, list[list[Label]]]] | None:
        """For each of a role's columns: it, each row's cell or -1, and the labels in each distinct cell."""
        question = f"{role.pointer} lists labels"
        if not (self.are_lists and self._reading.learn(question, lambda: self._holds_labels(role))):
            return None
        parts = []
        for column in (self._reading.column(role, name) for name in role.names()):
            codes, cells = column.codes()
            lists = read_lists(pl.Series(cells)) if column.series.dtype == pl.String else None
            items: list[list[Label]] = [list(lists[cell]) if lists else [cell] for cell in cells]
            if self.separator:  # an empty cell is what joining no labels gives
                items = [*(_parts(str(cell), self.separator) for cell in cells), []]
                codes = np.where(codes < 0, len(cells), codes)
            odd = [
                code
                for code, labels in enumerate(items)
                if len(set(labels)) < len(labels) or float in map(type, map(label_key, labels))
            ]
            column.refuse(np.isin(codes, odd), "not_a_label", "is no set of labels. Send scores as y_score.")
            parts.append((column, codes, items))
        return parts


class Multilabel(Classification):
    """Each role has a column per label, or a list of labels in each row."""

    name = "multilabel"
    defaults = ("accuracy", "f1_micro", "f1_macro", "hamming_loss", "roc_auc_ovr")
    order = 10
    by_class = "binary"

    def recognises(self, reading: Reading) -> bool:
        truth = reading.truth
        if not reading.once(_LabelLists).are_lists:
            return isinstance(truth.columns, dict) and not one_class_per_row(reading)
        if isinstance(truth.columns, str) and read_lists(reading.one(truth).stored) is None:
            ranked = [role for role in reading.once(_LabelLists).roles if role.positional]
            return not ranked  # one true class against equally long lists may be a top five
        return True

    def read(self, reading: Reading) -> list[Sample]:
        tags, samples = reading.once(_LabelLists), []
        lists = {role.pointer: parts for role in tags.roles if (parts := tags.of(role))}
        if not lists and isinstance(reading.truth.columns, str):
            detail = (
                "A multilabel task takes a list of labels in each row, or a column of 0 and 1 for each label."
            )
            raise InputError("invalid_columns", detail, reading.truth.pointer)
        items = [item for parts in lists.values() for *_, cells in parts for cell in cells for item in cell]
        classes = Classes([], reading.learn("classes", lambda: _classes(reading, items).labels))

        def labels_of(model: str | None, role: Role) -> Bools:
            if role.pointer not in lists:
                return _indicators(reading, model, role, classes)
            members: Bools = np.any(
                [_members(reading, model, *part, classes) for part in lists[role.pointer]], axis=0
            )
            return members

        true = Sample({"y_true": labels_of(None, reading.truth)}, len(classes.labels))
        reading.labels, reading.probabilities = classes.labels, False
        for run in reading.runs:
            sample = true
            if role := run.outputs.get("y_score"):
                scores = [reading.numbers(run.model, role, name) for name in _names(role, classes)]
                sample = self.with_scores(reading, run, sample, np.column_stack(scores))
            if role := run.outputs.get("y_pred"):
                samples.append(sample.with_columns(y_pred=labels_of(run.model, role)))
            else:
                samples.append(self.at_threshold(reading, run, sample))
        return samples

    def decide(self, sample: Sample, threshold: float) -> Bools:
        return sample.score >= threshold


def _classes(reading: Reading, tags: list[Label]) -> Classes:
    """Those in `labels`; or the names of the columns; or the tags, sorted; or the positions in an array."""
    tags = list(dict.fromkeys(tags))
    roles = [reading.truth, *(role for run in reading.runs for role in run.outputs.values())]
    spread = [
        role
        for role in roles
        if isinstance(role.columns, dict)
        and (not tags or role.pointer.endswith("score") or flags(reading, role) is not None)
    ]
    named: list[Label] = [key for role in spread if not role.positional for key in role.columns]
    listed = reading.request.labels
    if listed is None and named and not tags:
        listed = list(next(role for role in spread if not role.positional).columns)
    elif listed is None and spread and not named:
        places = range(len(spread[0].columns))
        listed = list(places) if set(map(label_key, tags)) <= set(places) else None
    classes = Classes([], listed, [*tags, *named])
    reading.limits.require("max_classes", len(classes.labels), "labels", reading.truth.pointer)
    return classes


def _names(role: Role, classes: Classes) -> list[str]:
    if isinstance(role.columns, dict) and len(role.columns) == len(classes.labels):
        names = {classes.index(label): name for label, name in role.columns.items()}
        if None not in names and len(names) == len(role.columns) and not role.positional:
            return [names[index] for index in range(len(names))]
        if role.positional:
            return role.names()
    detail = f"This must have a column for each of the labels {quote_all(classes.labels)}. List them all in labels."
    raise InputError("invalid_columns", detail, role.pointer)


def _members(
    reading: Reading,
    model: str | None,
    column: Column,
    codes: Ints,
    cells: list[list[Label]],
    classes: Classes,
) -> Bools:
    members = np.zeros((len(cells) + 1, len(classes.labels)), np.bool_)
    index = {tag: classes.require(tag, column.pointer) for tag in {tag for cell in cells for tag in cell}}
    for code, cell in enumerate(cells):
        members[code, [index[tag] for tag in cell]] = True
    rows: Bools = members[reading.noted(model, column, codes)]
    return rows


def _indicators(reading: Reading, model: str | None, role: Role, classes: Classes) -> Bools:
    columns = []
    for name in _names(role, classes):
        values = reading.numbers(model, role, name)
        wrong = (values != 0) & (values != 1) & ~np.isnan(values)
        reading.column(role, name).refuse(
            wrong, "not_a_label", "is not 0 or 1. Send probabilities as y_score."
        )
        columns.append(values == 1)
    return np.column_stack(columns)


TASKS = [Multilabel()]
