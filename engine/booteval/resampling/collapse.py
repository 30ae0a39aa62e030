"""Identical rows collapse into cells, and drawing the cells is the exact bootstrap of the rows."""

from collections.abc import Iterable

import numpy as np

from booteval.arrays import Array, Floats
from booteval.tables.columns import distinct, tally

_ROWS_PER_CELL = 8  # a cell's counts are floats, eight times the size of a row's
_FEWEST_ROWS = 200
_MOST_NUMBERS = 64
_BYTE = 256  # fewer cells than this have keys of one byte
_GLANCE = 512
_MOST_EXPANDED = 10_000_000


def collapse(columns: Iterable[Array], rows: int, count: Floats | None) -> tuple[Array, Floats] | None:
    """A row from each set that agrees in all `columns`, and the sets' sizes; or None where that gains nothing.

    Cells stand in the order of their first rows, so the order of the columns changes no draw.
    """
    if rows < _FEWEST_ROWS:
        return None
    key: Array = np.zeros(rows, np.uint8)
    cells = 1
    for column in columns:
        for values in column.T if column.ndim == 2 else [column]:
            if values.dtype.kind == "f":
                if len(np.unique(values[:_GLANCE])) > _MOST_NUMBERS:
                    return None
                values = np.unique(values).searchsorted(values)
            width = int(values.max()) + 1
            if cells * width > rows:
                key, found = distinct(key.astype(np.int64) * width + values)
                cells = len(found)
                if cells * _ROWS_PER_CELL > rows:
                    return None
            elif cells == 1:
                key, cells = values.astype(np.uint8 if width < _BYTE else np.int32), width
            else:
                key = key.astype(np.int32, copy=False) if cells * width >= _BYTE else key
                key *= width
                np.add(key, values, out=key, casting="unsafe")
                cells *= width
    sizes = tally(key, cells, count)
    present = np.count_nonzero(sizes)
    if present * _ROWS_PER_CELL > rows:
        return None
    for seen in (key[: _GLANCE + 8 * present], key):  # every cell usually shows up early
        first = np.full(len(sizes), rows)
        np.minimum.at(first, seen, np.arange(len(seen)))
        first = np.sort(first[first < rows])
        if len(first) == present:
            break
    return first, sizes[key[first]].astype(np.float64)


def expand(count: Floats | None, always: bool = False) -> tuple[Array, None] | None:
    """The reverse, where each row stands for so few that writing them all out is faster; or None."""
    if count is None or not (
        always or _FEWEST_ROWS <= count.sum() <= min(_ROWS_PER_CELL * len(count), _MOST_EXPANDED)
    ):
        return None
    return np.repeat(np.arange(len(count)), count.astype(np.intp)), None
