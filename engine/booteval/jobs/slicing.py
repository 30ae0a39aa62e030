"""From a request's `slices` to each row's slice: by value, in bins, by period, or by several of those."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from booteval.arrays import Array, Ints
from booteval.errors import InputError, quote, quote_all
from booteval.jobs.notices import Notices
from booteval.limits import Limits
from booteval.schema.breakdown import Cut, Period, Sliced
from booteval.schema.result import Slice
from booteval.tables.columns import MISSING_MARKS, Column, combinations, date_readings, distinct
from booteval.tables.labels import folded

EMPTY_SLICE = "(missing)"
SMALL_SLICE = 30
_FEWER = "Slice by columns with fewer distinct values, or cut them with bins or every."
_PERIODS = {"day": "1d", "week": "1w", "month": "1mo", "quarter": "1q", "year": "1y"}
_SPELLINGS = {"month": "%Y-%m", "quarter": "%Y-Q%q", "year": "%Y"}


@dataclass(frozen=True)
class Slicing:
    """One item of `slices`: each row's slice, and their names."""

    group: Ints
    names: list[Slice]


def read_slicings(request: Sliced, frame: pl.DataFrame, kept: Array | None, limits: Limits) -> list[Slicing]:
    """The slices of the `kept` rows."""
    found: dict[tuple[str, ...], Slicing] = {}
    for parts in request.sliced_by():
        columns = _columns(parts, frame, kept)
        for part, column in zip(parts, columns, strict=True):
            if isinstance(part, str):
                _require_one_spelling(column, getattr(request, "labels", None) or (), limits)
        slicing = _slicing(parts, columns, limits)
        if found.setdefault(tuple(slicing.names[0]), slicing).names != slicing.names:
            detail = f"slices cuts {quote_all(slicing.names[0])} in two ways. Keep one, or copy the column."
            raise InputError("invalid_request", detail, "/slices")
    limits.require("max_slices", sum(len(each.names) for each in found.values()), "slices", "/slices", _FEWER)
    return list(found.values())


def empty_slices(
    request: Sliced, frame: pl.DataFrame, kept: Array | None, notices: Notices, among: Array | None = None
) -> list[Slice]:
    """For each item of `slices` that has one, a slice of the rows `among` which none was kept."""
    found = []
    for parts in request.sliced_by() if kept is not None else ():
        every, left = (_slicing(parts, _columns(parts, frame, rows)).names for rows in (among, kept))
        present = {tuple(name.values()) for name in left} | {(EMPTY_SLICE,)}
        if empty := [name for name in every if tuple(name.values()) not in present]:
            found.append(empty[0])
            names = quote_all(", ".join(name.values()) for name in empty)
            notices.add("empty_slice", f"No row is left in these slices of {quote_all(empty[0])}: {names}.")
    return found


def warn_of_small(slices: list[Slice], notices: Notices) -> None:
    """Name the slices that have under `SMALL_SLICE` rows."""
    if slices:
        names = quote_all(", ".join(map("=".join, where.items())) for where in slices)
        notices.add(
            "small_slice", f"These slices have under {SMALL_SLICE} rows, which is too few to judge: {names}."
        )


def _columns(parts: list[str | Cut], frame: pl.DataFrame, rows: Array | None) -> list[Column]:
    columns = [Column.of(frame, p if isinstance(p, str) else p.column, "/slices", rows) for p in parts]
    if len({column.series.name for column in columns}) < len(columns):
        raise InputError("invalid_request", "A combination in slices names one column twice.", "/slices")
    return columns


def _slicing(parts: list[str | Cut], columns: list[Column], limits: Limits | None = None) -> Slicing:
    groups, names = zip(*map(_grouped, parts, columns), strict=True)
    group = combinations(groups)
    count, titles = int(group.max()) + 1, [column.series.name for column in columns]
    if limits:
        limits.require("max_slices", count, f"slices of {quote_all(titles)}", "/slices", _FEWER)
    member = np.empty(count, np.intp)
    member[group] = np.arange(len(group))
    values = [[own[code] for code in codes[member]] for own, codes in zip(names, groups, strict=True)]
    return Slicing(group, [dict(zip(titles, each, strict=True)) for each in zip(*values, strict=True)])


def _grouped(part: str | Cut, column: Column) -> tuple[Ints, list[str]]:
    """Each row's index among the names that occur."""
    if isinstance(part, str):
        group, values = column.codes()
        names = _names(values)
    elif part.every:
        group, names = Column(_periods(column, part.every), column.pointer).codes()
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


def _periods(column: Column, every: Period) -> pl.Series:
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
    compact = spelled.str.contains(r"^(19|20)\d{6}$").all()  # as in 20240331
    found = [spelled.str.to_date("%Y%m%d", strict=False)] if compact else date_readings(spelled)
    readings = [text.replace_strict(spelled, named(dates), default=None) for dates in found]
    readings.sort(key=pl.Series.null_count)
    unread = text.is_not_null() & (readings[0].is_null() if readings else True)
    column.refuse(
        unread.to_numpy(), "not_a_date", "is not a date, or not spelled as the first. Write 2024-03-31."
    )
    for other in (other for other in readings[1:] if other.null_count() == text.null_count()):
        problem = "may have the day or the month first. Write dates as 2024-03-31."
        column.refuse(other.ne_missing(readings[0]).to_numpy(), "ambiguous_date", problem)
    return readings[0]
