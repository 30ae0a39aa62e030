"""Finding equal ids. The quick ways go by 64-bit hashes, which different ids may share, so their callers check."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from booteval.arrays import Hashes, Indices, Ints
from booteval.kernels.compiler import kernel
from booteval.tables.columns import Column
from booteval.tables.table import Table

_EMPTY = -1


def comparable_ids(tables: Sequence[Table], ids: Sequence[str]) -> list[pl.DataFrame]:
    """Each table's ids, with one name and type for each part of them."""
    parts = []
    for position, name in enumerate(ids):
        columns = [Column.of(table.frame, name, "/id") for table in tables]
        for column, table in zip(columns, tables, strict=True):
            if column.series.has_nulls():
                problem = f"is no id. Give every row of {table.name!r} one."
                column.refuse(column.series.is_null().to_numpy(), "missing_id", problem)
        series = [column.series.alias(str(position)) for column in columns]
        if len({each.dtype for each in series}) > 1:
            series = list(map(_as_text, series))
        parts.append(series)
    return [pl.DataFrame(of_table) for of_table in zip(*parts, strict=True)]


def _as_text(ids: pl.Series) -> pl.Series:
    """7.0 is the id 7."""
    whole = ids.cast(pl.Int64, strict=False) if ids.dtype.is_float() else ids
    return (whole if whole.equals(ids) else ids).cast(pl.String)


def looked_up(keys: pl.DataFrame, known: pl.DataFrame, values: NDArray[Any], default: int) -> NDArray[Any]:
    """For each row of `keys`, the value of the equal row among the `known` ones."""
    joined = keys.join(known.with_columns(value=values), keys.columns, "left", maintain_order="left")
    return joined["value"].fill_null(default).to_numpy()


def _slots(hashes: Hashes) -> Ints:
    """A table that is at most half full."""
    return np.full(1 << (2 * len(hashes)).bit_length(), _EMPTY, np.int32)


@kernel
def _enter(hashes: Hashes, slots: Ints) -> bool:
    """Put each row in the first free slot from its hash on. False at the first hash that is there already."""
    mask = np.uint64(len(slots) - 1)
    for row in range(len(hashes)):
        slot = hashes[row] & mask
        while slots[slot] != _EMPTY:
            if hashes[slots[slot]] == hashes[row]:
                return False
            slot = (slot + np.uint64(1)) & mask
        slots[slot] = row
    return True


@kernel
def _look_up(wanted: Hashes, hashes: Hashes, slots: Ints, rows: Indices) -> bool:
    """False at the first row that is wanted twice."""
    mask, taken = np.uint64(len(slots) - 1), np.zeros(len(hashes), np.bool_)
    for place in range(len(wanted)):  # a loop of its own, so that its reads overlap
        rows[place] = slots[wanted[place] & mask]
    for place in range(len(wanted)):
        slot, row = wanted[place] & mask, rows[place]
        while row != _EMPTY and hashes[row] != wanted[place]:
            slot = (slot + np.uint64(1)) & mask
            row = slots[slot]
        rows[place] = row
        if row != _EMPTY:
            if taken[row]:
                return False
            taken[row] = True
    return True


def all_differ(hashes: Hashes) -> bool:
    """Whether no hash repeats."""
    return _enter(hashes, _slots(hashes))


def one_to_one(wanted: Hashes, hashes: Hashes) -> Indices | None:
    """For each wanted hash, its place among the `hashes` or -1. None if one of those repeats, or is wanted twice."""
    slots, rows = _slots(hashes), np.empty(len(wanted), np.int64)
    return rows if _enter(hashes, slots) and _look_up(wanted, hashes, slots, rows) else None
