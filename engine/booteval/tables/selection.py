"""Some of a table's rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from booteval.arrays import Bools
from booteval.errors import InputError, pointer_step, quote, quote_all, suggest
from booteval.schema.base import Label
from booteval.tables.columns import ROW, Column
from booteval.tables.labels import label_key
from booteval.tables.options import numbered
from booteval.tables.table import Table


def matching(frame: pl.DataFrame, where: Mapping[str, Label | list[Label]]) -> Bools:
    """The rows that have one of the given values in each of the given columns, however they spell it."""
    kept = np.ones(frame.height, np.bool_)
    for name, values in where.items():
        column = Column.of(frame, name, f"/where{pointer_step(name)}")
        codes, distinct = column.codes()
        keys, chosen = list(map(label_key, distinct)), []
        for value in values if isinstance(values, list) else [values]:
            key = label_key(value)
            exact = [distinct.index(value)] if isinstance(value, str) and value in distinct else []
            if not (alike := exact or [code for code, other in enumerate(keys) if other == key]):
                shown = list(map(str, distinct[:1000]))
                detail = f"No row has {quote(value)} in column {quote(column.series.name)}.{suggest(str(value), shown)}"
                raise InputError("no_rows", f"{detail} It holds {quote_all(shown)}.", column.pointer)
            chosen += alike
        kept &= np.isin(codes, chosen)
    if not kept.any():
        raise InputError("no_rows", "No row meets all the conditions in where.", "/where")
    return kept


def may_match(frame: pl.DataFrame, where: Mapping[str, Label | list[Label]]) -> Bools:
    """For a part of a table, which need not hold every value: at least the rows that `matching` keeps."""
    kept = np.ones(frame.height, np.bool_)
    for name, values in where.items():
        codes, distinct = Column.of(frame, name, f"/where{pointer_step(name)}").codes()
        keys = set(map(label_key, values if isinstance(values, list) else [values]))
        kept &= np.array([*(label_key(value) in keys for value in distinct), False])[codes]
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
