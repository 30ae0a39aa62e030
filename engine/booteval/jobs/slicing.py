"""From a request's `slices` to each row's slice: by value, in bins, by period, or by several of those."""

from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from booteval.arrays import Indices, Ints
from booteval.errors import InputError, quote, quote_all
from booteval.jobs.notices import Notices
from booteval.limits import Limits
from booteval.metrics.sample import sort_by_slot
from booteval.schema.breakdown import Cut, Period, Sliced
from booteval.schema.result import Slice
from booteval.tables.columns import MISSING_MARKS, Column, as_dates, combinations, date_spellings, distinct
from booteval.tables.labels import folded, label_key

EMPTY_SLICE = "(missing)"
_FEWER = "Slice by columns with fewer distinct values, or cut them with bins or every."
_PERIODS = {"day": "1d", "week": "1w", "month": "1mo", "quarter": "1q", "year": "1y"}
_SPELLINGS = {"month": "%Y-%m", "quarter": "%Y-Q%q", "year": "%Y"}

Learned = dict[str, Any]
"""What earlier rows of the same table have settled. Reading the first rows fills it in."""


@dataclass(frozen=True)
class Slicing:
    """One item of `slices`: each row's slice, and their names."""

    group: Ints
    names: list[Slice]

    @cached_property
    def rows(self) -> list[Indices]:
        """Each slice's rows."""
        order, ends = sort_by_slot(self.group, len(self.names))
        return np.split(order, ends[:-1])


def read_slicings(
    request: Sliced, frame: pl.DataFrame, kept: Indices | None, limits: Limits, learned: Learned | None = None
) -> list[Slicing]:
    """The slices of the `kept` rows."""
    slicings: dict[tuple[str, ...], Slicing] = {}
    learned = {} if learned is None else learned
    for index, parts in enumerate(request.sliced_by()):
        columns, question = _columns(parts, frame, kept), f"slices {index}"
        for part, column in zip(parts, columns, strict=True):
            if isinstance(part, str) and question not in learned:
                _require_one_spelling(column, getattr(request, "labels", None) or (), limits)
        slicing = _slicing(parts, columns, learned, limits)
        slicing = _renumbered(slicing, learned.setdefault(question, slicing.names), columns[0])
        if slicings.setdefault(tuple(slicing.names[0]), slicing).names != slicing.names:
            detail = f"slices cuts {quote_all(slicing.names[0])} in two ways. Keep one, or copy the column."
            raise InputError("invalid_request", detail, "/slices")
    total = sum(len(slicing.names) for slicing in slicings.values())
    limits.require("max_slices", total, "slices", "/slices", _FEWER)
    return list(slicings.values())


def read_groups(column: Column, learned: Learned) -> Ints:
    """Each row's index among a column's values, of which it must have one."""
    codes, values = column.codes()
    column.refuse(codes < 0, "missing_value", "cannot be put in a group. Fill it in.")
    groups = Slicing(codes, [{"": name} for name in _names(values)])
    return _renumbered(groups, learned.setdefault(f"groups of {column.pointer}", groups.names), column).group


def _renumbered(slicing: Slicing, names: list[Slice], column: Column) -> Slicing:
    """A batch's slices, numbered as those of the whole table are. 1.0 in one may be 1 in the other."""
    if slicing.names == names:
        return slicing
    exact = {tuple(name.values()): place for place, name in enumerate(names)}
    alike = {tuple(map(label_key, values)): place for values, place in exact.items()}
    places = [tuple(name.values()) for name in slicing.names]
    group = np.array([exact.get(v, alike.get(tuple(map(label_key, v)), -1)) for v in places], np.int32)
    problem = "is in too rare a group for so large a table. Use columns with fewer distinct values."
    column.refuse((group < 0)[slicing.group], "unequal_parts", problem)
    return Slicing(group[slicing.group], names)


def empty_slices(
    request: Sliced, frame: pl.DataFrame, kept: Indices | None, notices: Notices, among: Indices | None = None
) -> list[Slice]:
    """For each item of `slices` that has one, a slice of the rows `among` which none was kept."""
    examples = []
    for parts in request.sliced_by() if kept is not None else ():
        every, left = (_slicing(parts, _columns(parts, frame, rows), {}).names for rows in (among, kept))
        present = {tuple(name.values()) for name in left} | {(EMPTY_SLICE,)}
        if empty := [name for name in every if tuple(name.values()) not in present]:
            examples.append(empty[0])
            names = quote_all(", ".join(name.values()) for name in empty)
            notices.add("empty_slice", f"No row is left in these slices of {quote_all(empty[0])}: {names}.")
    return examples


def _columns(parts: list[str | Cut], frame: pl.DataFrame, rows: Indices | None) -> list[Column]:
    columns = [Column.of(frame, p if isinstance(p, str) else p.column, "/slices", rows) for p in parts]
    if len({column.series.name for column in columns}) < len(columns):
        raise InputError("invalid_request", "A combination in slices names one column twice.", "/slices")
    return columns


def _slicing(
    parts: list[str | Cut], columns: list[Column], learned: Learned, limits: Limits | None = None
) -> Slicing:
    groups, names = zip(*map(partial(_grouped, learned), parts, columns), strict=True)
    group = combinations(groups)
    count, titles = int(group.max()) + 1, [column.series.name.strip() for column in columns]
    if limits:
        limits.require("max_slices", count, f"slices of {quote_all(titles)}", "/slices", _FEWER)
    member = np.empty(count, np.intp)
    member[group] = np.arange(len(group))
    values = [[of_part[code] for code in codes[member]] for of_part, codes in zip(names, groups, strict=True)]
    return Slicing(group, [dict(zip(titles, each, strict=True)) for each in zip(*values, strict=True)])


def _grouped(learned: Learned, part: str | Cut, column: Column) -> tuple[Ints, list[str]]:
    """Each row's index among the names that occur."""
    if isinstance(part, str):
        group, values = column.codes()
        names = _names(values)
    elif part.every:
        group, names = Column(_periods(column, part.every, learned), column.pointer).codes()
    else:
        group, names = binned(column, part.bins or [])
    if (group < 0).any():
        names = names if EMPTY_SLICE in names else [*names, EMPTY_SLICE]
        group = np.where(group < 0, names.index(EMPTY_SLICE), group).astype(np.int32)
    if isinstance(part, str):
        return group, names
    group, present = distinct(group)
    return group, [names[code] for code in present]


def _names(values: list[Any]) -> list[str]:
    whole = all(isinstance(value, float) and value.is_integer() for value in values)
    return [str(int(v)) if whole else str(v).lower() if isinstance(v, bool) else str(v) for v in values]


def _require_one_spelling(column: Column, labels: Any, limits: Limits) -> None:
    if column.series.dtype != pl.String:
        return
    values = column.series.unique().drop_nulls()
    limits.require("max_slices", len(values), f"slices of {quote(column.series.name)}", "/slices", _FEWER)
    if len({folded(value) for value in values}) == len(values):
        return
    (group, texts), spellings = column.codes(), dict[str, str]()
    for code, value in enumerate(texts):
        if value not in labels and (first := spellings.setdefault(folded(value), value)) != value:
            problem = f"and {quote(first)} differ only in letter case or a full stop. Spell them alike, or rename one."
            column.refuse(group == code, "ambiguous_label", problem)


def binned(column: Column, bins: list[float]) -> tuple[Ints, list[str]]:
    """Each row's bin, or -1, and the names of all bins."""
    numbers, edges = column.numbers(), [f"{edge:.15g}" for edge in bins]
    stored = np.array(bins, np.float32 if column.series.dtype == pl.Float32 else np.float64)
    group = np.where(np.isnan(numbers), -1, stored.searchsorted(numbers, "right")).astype(np.int32)
    between = (f"{low} to under {high}" for low, high in pairwise(edges))
    return group, [f"under {edges[0]}", *between, f"{edges[-1]} and over"]


def _periods(column: Column, every: Period, learned: Learned) -> pl.Series:
    """Each row's period by name, such that the names sort in order of time. A week is called after its Monday."""

    def named(dates: pl.Series) -> pl.Series:
        starts = dates.dt.date().dt.truncate(_PERIODS[every])
        known = starts.unique().drop_nulls()
        return starts.replace_strict(
            known, known.dt.strftime(_SPELLINGS.get(every, "%Y-%m-%d")), default=None
        )

    if column.series.dtype in (pl.Date, pl.Datetime):
        return named(column.series)
    text = column.series.cast(pl.String).str.strip_chars()
    text = text.set(text.str.to_lowercase().is_in(MISSING_MARKS).fill_null(False), None)
    spelled = text.unique(maintain_order=True).drop_nulls()
    if spelled.is_empty():
        return text
    question = f"dates of {column.series.name}"
    compact = spelled.str.contains(r"^(19|20)\d{6}$").all()  # as in 20240331
    formats = learned.get(question) or (["%Y%m%d"] if compact else date_spellings(spelled[0]))
    by_format = {
        each: text.replace_strict(spelled, named(as_dates(spelled, each)), default=None) for each in formats
    }
    formats = sorted(formats, key=lambda each: by_format[each].null_count())
    readings, learned[question] = [by_format[each] for each in formats], formats[:1]
    unread = text.is_not_null() & (readings[0].is_null() if readings else True)
    column.refuse(
        unread.to_numpy(), "not_a_date", "is not a date, or not spelled as the first. Write 2024-03-31."
    )
    for other in (other for other in readings[1:] if other.null_count() == text.null_count()):
        problem = "may have the day or the month first. Write dates as 2024-03-31."
        column.refuse(other.ne_missing(readings[0]).to_numpy(), "ambiguous_date", problem)
    return readings[0]
