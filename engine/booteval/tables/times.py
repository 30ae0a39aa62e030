"""A column as points in time, and the times of two tables, which may spell them differently."""

import numpy as np
import polars as pl

from booteval.arrays import Ints
from booteval.errors import InputError, quote
from booteval.tables.columns import Column, as_dates, date_spellings


def as_times(column: Column) -> pl.Series | None:
    """With nulls for empty cells, and in UTC where it has a zone. None unless it reads as dates in just one way."""
    series = column.series
    if series.dtype not in (pl.Date, pl.Datetime):
        first = series.drop_nulls().head(1)
        if series.dtype != pl.String or not first.str.contains(r"\d\W+\w*\d|^[A-Za-z]+ \d{4}$").any():
            return None
        readings = (as_dates(series, spelling) for spelling in date_spellings(first[0]))
        complete = [dates for dates in readings if dates.null_count() == series.null_count()]
        if not complete or not all(dates.equals(complete[0]) for dates in complete):
            return None
        series = complete[0]
    return series.cast(pl.Datetime("us"))


def _moments(column: Column) -> pl.Series:
    """Numbers, or else points in time."""
    series = column.series
    column.refuse(series.is_null().to_numpy(), "missing_value", "cannot be put in order. Fill it in.")
    if series.dtype.is_temporal():
        return series.cast(pl.Datetime("us"))
    if not series.head(1).cast(pl.Float64, strict=False).has_nulls():
        return pl.Series(column.numbers())
    Column(
        texts := series.unique(maintain_order=True), column.pointer
    ).time_order()  # which refuses a doubtful date
    readings = (as_dates(texts, spelling) for spelling in date_spellings(texts[0]))
    return series.replace_strict(texts, next(dates for dates in readings if not dates.has_nulls()))


def common_order(first: Column, second: Column) -> tuple[Ints, Ints]:
    """Each row's place among the distinct times of both columns."""
    ours, theirs = _moments(first), _moments(second)
    if ours.dtype != theirs.dtype:
        detail = (
            f"One table has times such as {quote(first.series[0])}, and the other {quote(second.series[0])}."
        )
        raise InputError("not_a_date", f"{detail} Write both alike.", second.pointer)
    both = pl.concat([ours.alias(""), theirs.alias("")]).to_physical()
    known = np.sort(both.unique().to_numpy())
    places = known.searchsorted(both.to_numpy()).astype(np.int32)
    return places[: len(ours)], places[len(ours) :]
