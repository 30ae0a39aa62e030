"""The feature columns as numbers and category codes, and the signs that one of them should not be there."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from booteval.arrays import Array, Floats, Indices
from booteval.errors import InputError, quote
from booteval.jobs.notices import Notices
from booteval.resampling.dependence import names_an_id
from booteval.tables.columns import MISSING_MARKS, Column, date_readings
from booteval.tables.frames import is_row_number
from booteval.tables.spelling import settle

MAX_ONE_HOT = 100
_MOSTLY = 0.9
_FEW_VALUES = 10
_SECONDS_PER_DAY = 86_400
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|idx|row|no|nr|number|obs)\.?$)|[a-z](Id|ID|Number)$|^#$")
_MEASURE_NAME = re.compile(r"(?i)year|month|week|day|hour|time|date|step|period|age\b|^[tx]([\W_]?\d+)?$")
_DIGITS = r"[+-]?[0-9]([0-9.,]*[0-9])?"
_WITH_UNIT = re.compile(r"[$€£¥] ?#|# ?[%$€£¥]|#( [a-z]|\s?[a-z°µ/]{2,6})")
_DATE_LIKE = r"^\d+[-/.]\d+[-/.]\d+|^\d{4}-\d\d$|[a-z]{3}[ -].*\d\d"


@dataclass(frozen=True)
class Features:
    """`values` is `[rows, features]`: numbers with NaN for a gap, or a text's code, the commonest first.

    `categories` counts each text feature's values, among which an empty cell is one; it is 0 for numbers.
    """

    columns: list[Column]
    values: Floats
    categories: Indices

    @classmethod
    def read(cls, columns: list[Column]) -> "Features":
        values = np.empty((len(columns[0].series), len(columns)), order="F")
        categories = np.zeros(len(columns), np.intp)
        for j, column in enumerate(columns):
            numbers = as_numbers(column)
            if numbers is None:
                numbers = _category_codes(column).astype(np.float64)
                categories[j] = numbers.max() + 1
            values[:, j] = numbers
        return cls(columns, values, categories)

    @property
    def names(self) -> list[str]:
        return [column.series.name for column in self.columns]

    @property
    def widths(self) -> Indices:
        """The columns that each feature takes when text is one-hot encoded."""
        return np.clip(self.categories, 1, MAX_ONE_HOT)

    @cached_property
    def incomplete(self) -> bool:
        return bool(np.isnan(self.values).any())

    @cached_property
    def frame(self) -> pl.DataFrame:
        """The columns as they came, except that numbers spelled as text are numbers."""
        return pl.DataFrame(
            pl.Series(column.series.name, self.values[:, j])
            if column.series.dtype == pl.String and not self.categories[j]
            else column.series
            for j, column in enumerate(self.columns)
        )

    def warn(self, target: Array, classes: int, notices: Notices) -> None:
        """Warn of features that look like an id or like a copy of the target."""
        remedy = "Leave it out of features unless it is known before the target."
        for j, column in enumerate(self.columns):
            name, values = quote(column.series.name), self.values[:, j]
            if 0 < self.categories[j] < column.series.cast(pl.String).str.strip_chars().n_unique():
                notices.add(
                    "merged_categories", f"Values of {name} that differ only in letter case count as one."
                )
            if _copies(values, bool(self.categories[j]), target, classes):
                notices.add("target_like_feature", f"{name} all but equals the target. {remedy}")
            elif _identifies(column.series, values, self.categories[j]):
                notices.add(
                    "id_like_feature", f"{name} looks like an id. If it is one, leave it out of features."
                )
            elif self.categories[j] > MAX_ONE_HOT:
                message = (
                    f"{name} has {self.categories[j]:,} values. One-hot encoding pools all but the commonest."
                )
                notices.add("pooled_categories", message)


def as_numbers(column: Column) -> Floats | None:
    """A column's numbers, with dates as days; or None if it holds categories.

    A stray word among many numbers is an error: taking the column for categories would spoil it silently.
    """
    series = column.series
    if series.dtype.is_temporal():
        return (
            _days(series)
            if series.dtype in (pl.Date, pl.Datetime)
            else series.to_physical().cast(pl.Float64).to_numpy()
        )
    if series.dtype.is_numeric() or series.dtype == pl.Boolean:
        return column.numbers()
    text = series.cast(pl.String).str.strip_chars().str.to_lowercase()
    stated = ~text.is_in(MISSING_MARKS).fill_null(True)
    values = text.filter(stated).unique()
    if values.is_empty() or values.str.contains(r"^0\d+$").any():  # codes, such as 007
        return None
    if values.str.contains(_DATE_LIKE).all() and (days := _text_days(column, stated)) is not None:
        return days
    units = values.str.replace(_DIGITS, "#").unique()
    if len(values) > _FEW_VALUES and len(units) == 1 and _WITH_UNIT.fullmatch(units[0]):
        bare = text.str.extract(f"({_DIGITS})").alias(series.name)
        return Column(settle([bare], ",")[0], column.pointer, column.rows).numbers()
    try:
        return column.numbers()
    except InputError:
        numeric = values.cast(pl.Float64, strict=False).count()
        if numeric > _FEW_VALUES and numeric >= _MOSTLY * len(values):
            raise
        return None


def _days(dates: pl.Series) -> Floats:
    return (dates.dt.epoch("s") / _SECONDS_PER_DAY).to_numpy()


def _text_days(column: Column, stated: pl.Series) -> Floats | None:
    """The days of text that is all dates."""
    text = column.series.filter(stated).str.strip_chars()
    complete = [_days(dates) for dates in date_readings(text) if not dates.has_nulls()]
    if not complete:
        return None
    days, wrong = np.full(len(stated), np.nan), np.zeros(len(stated), bool)
    days[stated.to_numpy()] = complete[0]
    wrong[stated.to_numpy()] = np.ptp(complete, axis=0) > 0
    column.refuse(wrong, "ambiguous_date", "may have the day or the month first. Write dates as 2024-03-31.")
    return days


def _category_codes(column: Column) -> Indices:
    """Spellings that differ only in letter case, outer spaces or a full stop are one category."""
    text = column.series.cast(pl.String).str.strip_chars().str.to_lowercase()
    text = text.str.replace(r"([^\W\d])\.$", "${1}")
    codes = Column(text, column.pointer).codes()[0] + 1
    order = np.argsort(-np.bincount(codes), kind="stable")
    return np.argsort(order)[codes]


def _identifies(series: pl.Series, values: Floats, categories: int) -> bool:
    rows = len(values)
    if rows < 2 * _FEW_VALUES:
        return False
    if categories:
        return bool(categories > _MOSTLY * rows)
    if not series.dtype.is_integer() or series.n_unique() < rows:
        return False
    return bool(np.ptp(values) < 2 * rows or (np.diff(values) > 0).all() or _ID_NAME.search(series.name))


def id_columns(frame: pl.DataFrame, names: list[str]) -> list[str]:
    """The columns that only name the rows. One that merely looks so stays if it is a time, or the only feature."""
    unique = [
        column
        for column in map(frame.get_column, names)
        if (column.dtype.is_integer() or column.dtype == pl.String) and column.n_unique() == len(column)
    ]
    named = {c.name for c in unique if _ID_NAME.search(c.name) or names_an_id(c.name)}
    counting = {
        c.name
        for c in unique
        if c.dtype.is_integer()
        and len(c) >= 2 * _FEW_VALUES
        and not c.has_nulls()
        and np.ptp(c.to_numpy()) < 2 * len(c)
        and not _MEASURE_NAME.search(c.name)
    }
    certain = [name for name in names if name in named or is_row_number(frame[name])]
    more = [name for name in names if name in certain or name in counting]
    return more if len(more) < len(names) else certain


def _copies(values: Floats, categorical: bool, target: Array, classes: int) -> bool:
    known = ~np.isnan(values)
    values, target = (values, target) if known.all() else (values[known], target[known])
    if len(values) < _FEW_VALUES or min(np.ptp(values), np.ptp(target)) < 1e-50:
        return False
    most = min(2 * classes, len(values) // 3)
    if len(np.unique(values[: most + 1])) <= most and len(levels := np.unique(values)) <= most:
        table = np.bincount(levels.searchsorted(values) * classes + target, minlength=len(levels) * classes)
        errors = len(values) - table.reshape(-1, classes).max(axis=1).sum()
        return bool(errors <= 0.02 * (len(values) - np.bincount(target).max()))
    x, y = values - values.mean(), target - target.mean()
    return not categorical and bool(abs(x @ y) > 0.999 * np.sqrt(x @ x) * np.sqrt(y @ y))
