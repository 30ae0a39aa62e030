"""Some of a table's rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from booteval.arrays import Bools
from booteval.errors import InputError, pointer_step, quote, quote_all, suggest
from booteval.schema.base import Label
from booteval.schema.request import Between, Wanted
from booteval.tables.columns import ROW, Column
from booteval.tables.labels import label_key
from booteval.tables.options import numbered
from booteval.tables.table import Table
from booteval.tables.times import as_times


def matching(frame: pl.DataFrame, where: Mapping[str, Wanted]) -> Bools:
    """The rows that have one of the given values in each of the given columns, however they spell it."""
    if not (kept := _meeting(frame, where, _among)).any():
        raise InputError("no_rows", "No row meets all the conditions in where.", "/where")
    return kept


def may_match(frame: pl.DataFrame, where: Mapping[str, Wanted]) -> Bools:
    """For a part of a table, which need not hold every value: at least the rows that `matching` keeps."""

    def alike(column: Column, values: list[Label]) -> Bools:
        keys = set(map(label_key, values))
        return column.mapped(lambda value: label_key(value) in keys, False)

    return _meeting(frame, where, alike)


def _meeting(
    frame: pl.DataFrame, where: Mapping[str, Wanted], among: Callable[[Column, list[Label]], Bools]
) -> Bools:
    kept = np.ones(frame.height, np.bool_)
    for name, wanted in where.items():
        column = Column.of(frame, name, f"/where{pointer_step(name)}")
        if wanted is None or isinstance(wanted, dict):
            kept &= _within(column, wanted)
        else:
            kept &= among(column, wanted if isinstance(wanted, list) else [wanted])
    return kept


def _among(column: Column, values: list[Label]) -> Bools:
    """A value's exact spelling counts alone where the column has it. One that no row has is an error."""
    codes, distinct = column.codes()
    keys, chosen = list(map(label_key, distinct)), []
    for value in values:
        key = label_key(value)
        exact = [distinct.index(value)] if isinstance(value, str) and value in distinct else []
        if not (alike := exact or [code for code, other in enumerate(keys) if other == key]):
            shown = list(map(str, distinct[:1000]))
            detail = f"No row has {quote(value)} in column {quote(column.series.name)}.{suggest(str(value), shown)}"
            raise InputError("no_rows", f"{detail} It holds {quote_all(shown)}.", column.pointer)
        chosen += alike
    return np.isin(codes, chosen)


def _within(column: Column, ends: Between | None) -> Bools:
    """The rows in a range of numbers or of dates; without one, the empty cells."""
    series = column.series.fill_nan(None) if column.series.dtype.is_float() else column.series
    if ends is None or not series.count():
        return series.is_null().to_numpy() if ends is None else np.zeros(len(series), np.bool_)
    kept, times = np.ones(len(series), np.bool_), as_times(column)
    if times is None and not series.dtype.is_numeric():
        series = pl.Series(column.numbers(), nan_to_null=True)
    for name, end in ends.items():
        stated = Column(pl.Series([str(end)]), column.pointer)
        bound = stated.series.cast(pl.Float64, strict=False) if times is None else as_times(stated)
        if bound is None or not bound.count():
            kind = "a number" if times is None else "a date such as 2024-03-31"
            detail = f"A range of {quote(column.series.name)} needs {kind}, not {quote(end)}."
            raise InputError("invalid_request", detail, column.pointer)
        reached = (series if times is None else times) >= (end if isinstance(end, int) else bound[0])
        kept &= (reached if name == "from" else ~reached).fill_null(False).to_numpy()
    return kept


def take(frame: pl.DataFrame, rows: NDArray[np.integer]) -> pl.DataFrame:
    """These rows, which keep their numbers for messages."""
    return frame[rows] if ROW in frame.schema else frame[rows].with_columns(pl.Series(ROW, rows))


def without_blank_ends(tables: Sequence[Table]) -> list[Table]:
    """Tables that pair by line. A blank line at the end is an empty value only where another table has one there."""

    def filled(frame: pl.DataFrame) -> int:
        last = frame.select(pl.any_horizontal(pl.all().is_not_null()).arg_true().max()).item()
        return 0 if last is None else int(last) + 1

    rows = max(filled(table.frame) for table in tables)
    return [
        replace(table, frame=table.frame.head(rows)) if table.frame.columns == numbered(1) else table
        for table in tables
    ]
