"""A column as points in time, and the times of two tables, which may spell them differently."""

import numpy as np
import polars as pl

from booteval.arrays import Ints
from booteval.errors import InputError, quote
from booteval.tables.columns import Column, date_readings


def as_times(column: Column) -> pl.Series | None:
    """With nulls for empty cells, and in UTC where it has a zone. None unless it reads as dates in just one way."""
    series = column.series
    if series.dtype not in (pl.Date, pl.Datetime):
        first = series.drop_nulls().head(1)
        if series.dtype != pl.String or not first.str.contains(r"\d\W+\w*\d|^[A-Za-z]+ \d{4}$").any():
            return None
        complete = [dates for dates in date_readings(series) if dates.null_count() == series.null_count()]
        if not complete or not all(dates.equals(complete[0]) for dates in complete):
            return None
        series = complete[0]
    return series.cast(pl.Datetime("us"))


def _moments(column: Column) -> pl.Series:
    """Numbers, or else points in time."""
    if (series := column.series).dtype == pl.String and not series.has_nulls():  # each date is parsed once
        texts = series.unique(maintain_order=True)
        column = Column(series.replace_strict(texts, Column(texts, column.pointer).times()), column.pointer)
    times = column.times()
    return times.cast(pl.Datetime("us")) if times.dtype.is_temporal() else pl.Series(column.numbers())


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
