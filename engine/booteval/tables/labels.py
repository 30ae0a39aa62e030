"""Class labels: one list of classes for all of a job's columns, however each column spells them."""

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from booteval.arrays import Array, Ints
from booteval.errors import InputError, quote, quote_all
from booteval.limits import Limits
from booteval.schema.base import Label
from booteval.tables.columns import BOOLEANS, MISSING_MARKS, Column

UNKNOWN_MARKS = ("na", "n/a", "nan", "null", "#n/a", "<na>", "?")
"""Among labels that are words, these may be a class or a missing value."""

Key = int | float | str
_NUMBER = re.compile(r"[+-]?(\d{1,30}\.?\d{0,30}|\.\d{1,30})([eE][+-]?\d{1,2})?", re.ASCII)
_FULL_STOP = re.compile(r"(?<=[^\W\d])\.$")


def folded(text: str) -> str:
    """Text without its letter case, outer spaces and a full stop after a word."""
    return _FULL_STOP.sub("", unicodedata.normalize("NFKC", text).strip().casefold())


def label_key(value: object) -> Key:
    """What is left of a label without its spelling: 1, 1.0, "1" and True are one, as are "No" and " no."."""
    if not isinstance(value, int | float):
        text = folded(str(value))
        if text in BOOLEANS or not _NUMBER.fullmatch(text):
            return BOOLEANS.get(text, text)
        value = int(text) if text.lstrip("+-").isdigit() else float(text)
    return int(value) if math.isfinite(value) and value == int(value) else value


def _shown(value: Any) -> Label:
    """A label as results give it: a number where that loses nothing, as it would with 007."""
    key = label_key(value)
    if isinstance(value, bool):
        return value
    if isinstance(value, int | float):
        return key
    text = str(value).strip()
    if text.casefold() in BOOLEANS:
        return bool(key)
    return key if text in (str(key), f"{key}.0") else text


@dataclass(frozen=True)
class LabelColumn:
    """A column's distinct labels, and each row's index among them or -1."""

    column: Column
    codes: Ints
    values: list[Label]

    @classmethod
    def read(cls, column: Column, limits: Limits, remedy: str) -> "LabelColumn":
        """`remedy` says what to do if the column holds continuous numbers."""
        if column.stored.dtype.is_float():
            numbers = column.numbers()
            whole = (numbers == np.rint(numbers)) | np.isnan(numbers)
            column.refuse(~whole, "not_a_label", f"is not a class label. {remedy}")
        codes, spellings = column.codes()
        what = f"distinct labels in column {quote(column.stored.name)}"
        limits.require("max_classes", len(spellings), what, column.pointer, remedy)
        keys = [label_key(value) for value in spellings]
        numeric = all(not isinstance(key, str) or key in MISSING_MARKS for key in keys)
        marks = MISSING_MARKS if numeric and not all(isinstance(key, str) for key in keys) else ("",)
        shown = [None if key in marks else _shown(value) for key, value in zip(keys, spellings, strict=True)]
        # True and 1 are equal keys, so this also joins the spellings of one number.
        values = list(dict.fromkeys(value for value in shown if value is not None))
        if len(values) < len(spellings):
            codes = _recode(codes, [-1 if value is None else values.index(value) for value in shown])
        fractions = [index for index, value in enumerate(values) if isinstance(label_key(value), float)]
        if numeric and fractions:
            column.refuse(np.isin(codes, fractions), "not_a_label", f"is not a class label. {remedy}")
        return cls(column, codes, values)

    def marks(self) -> list[Label]:
        """Those of its labels that more often stand for a missing value."""
        return [value for value in self.values if label_key(value) in UNKNOWN_MARKS]

    def without(self, missing: Sequence[Label]) -> "LabelColumn":
        """The column with these labels as missing values."""
        values = [value for value in self.values if value not in missing]
        codes = _recode(
            self.codes, [-1 if value in missing else values.index(value) for value in self.values]
        )
        return LabelColumn(self.column, codes, values)

    def numbering(self, labels: Sequence[Label] | None) -> "LabelColumn":
        """Where the `labels` are words and the column holds their positions, as Spark gives them: those words."""
        places = list(map(label_key, self.values))
        if not labels or not all(isinstance(label_key(label), str) for label in labels):
            return self
        if not set(places) <= set(range(len(labels))):
            return self
        return LabelColumn(self.column, self.codes, [_shown(labels[int(place)]) for place in places])


def _recode(codes: Ints, new: Sequence[int]) -> Ints:
    if list(new) == list(range(len(new))):
        return codes
    return np.array([*new, -1], np.int32)[codes]


class Classes:
    """The classes of a job: those that `labels` lists, or else all that its columns hold, in sorted order."""

    def __init__(
        self, columns: Sequence[LabelColumn], listed: Sequence[Label] | None, named: Sequence[Label] = ()
    ) -> None:
        """The first column is the truth. `named` are further classes, such as the keys of `y_score`."""
        if listed is None:
            by_key: dict[Key, Label] = {}
            for value in (*(value for column in columns for value in column.values), *named):
                by_key.setdefault(label_key(value), _shown(value))
            if len(by_key) == 1 and (only := next(iter(by_key))) in (-1, 0, 1):
                other = int(only != 1)
                by_key[other] = bool(other) if isinstance(by_key[only], bool) else other
            listed = [by_key[key] for key in sorted(by_key, key=lambda key: (isinstance(key, str), key))]
        self.labels = [_shown(label) for label in listed]
        self._exact = {label: index for index, label in enumerate(self.labels)}
        if len(self._exact) < len(self.labels):
            raise InputError("repeated_label", "labels lists a class twice.", "/labels")
        self._alike: dict[Key, list[int]] = {}
        for index, label in enumerate(self.labels):
            self._alike.setdefault(label_key(label), []).append(index)

    def index(self, label: Label) -> int | None:
        """The class spelled exactly so, or else the only one that is spelled alike."""
        alike = self._alike.get(label_key(label), [])
        return self._exact.get(_shown(label), alike[0] if len(alike) == 1 else None)

    def require(self, label: Label, pointer: str) -> int:
        """As `index`, for a label that the request names."""
        index = self.index(label)
        if index is None:
            detail = f"{quote(label)} is not among the labels {quote_all(self.labels)}."
            raise InputError("unknown_label", detail, pointer)
        return index

    def places(self, column: LabelColumn) -> Ints:
        """Each row's class, or -1 where its label is missing or is no class."""
        return _recode(column.codes, [-1 if k is None else k for k in map(self.index, column.values)])

    def encode(self, column: LabelColumn) -> Ints:
        """Each row's class, or -1. Two spellings in one column are never merged."""
        spelling: dict[int, Label] = {}
        for code, value in enumerate(column.values):
            index = self.index(value)
            if index is None or index in spelling:
                position = int((column.codes == code).argmax())
                if index is None:
                    problem = f"{quote(value)} is not among the labels {quote_all(self.labels)}."
                    raise column.column.error("unknown_label", position, problem)
                problem = (
                    f"{quote(value)} and {quote(spelling[index])} are spelled almost alike. "
                    "If they are one class, spell them alike; if they are two, list every class in labels."
                )
                raise column.column.error("ambiguous_label", position, problem)
            spelling[index] = value
        return _recode(column.codes, list(spelling))

    def positive(self, label: Label | None) -> int | None:
        """The positive class: the one named, or 1 or true where the classes are 0 and 1."""
        if label is not None:
            return self.require(label, "/positive_label")
        return self.index(1) if self._alike.keys() in ({0, 1}, {-1, 1}) else None

    def ask_for_positive(self, why: str) -> InputError:
        """The error for when something needs a positive class and there is none."""
        detail = (
            f"{why} needs to know the positive class. Set positive_label to one of {quote_all(self.labels)}."
        )
        return InputError("positive_label_required", detail, "/positive_label")


def as_array(labels: Sequence[Label]) -> Array:
    """The labels as estimators and functions get them: all of one type."""
    return np.array(labels if set(map(type, labels)) in ({int}, {bool}) else list(map(str, labels)))
