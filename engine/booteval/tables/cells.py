"""One column of any library or type, to flat columns: Int64, Float64, Float32, Boolean, String or dates.

A column of objects becomes a column per key (`name.key`), and one of equally long lists a column per
position (`name.0`). Any other nested value is kept as JSON text.
"""

import datetime
import decimal
import json
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from booteval.errors import InputError, quote
from booteval.limits import Limits
from booteval.tables.frames import require_shape, too_sparse
from booteval.tables.texts import few_in_array, stripped

MAX_SPREAD = 1_000
"""A nested value with more parts than this, such as an embedding, stays one column."""

_EXACT_FLOAT = 2**53
_NESTED = (dict, list, tuple)
_NONE = type(None)
_PANDAS_MISSING = {"NAType", "NaTType"}
_ENTRY = ["key", "value"]  # of an Arrow map
_SLICE_ROWS = 4096


def flat_columns(name: str, values: Any, limits: Limits) -> list[pl.Series]:
    """The flat columns that hold `values`: a sequence, a NumPy array, or a pandas or Polars series."""
    if isinstance(values, np.ndarray):
        return _from_array(name, values, limits)
    if isinstance(values, pl.Series):
        return _from_series(name, values, limits)
    if isinstance(values, Sequence) and not isinstance(values, str | bytes):
        return _from_cells(name, values, limits)
    if hasattr(values, "columns"):  # a frame, such as the class probabilities of one model
        if len(values.columns) == 1:
            return flat_columns(name, values[values.columns[0]], limits)
        return _from_frame(name, values, limits)
    if hasattr(values, "isna") and not isinstance(values.dtype, np.dtype):  # pandas' own types
        return _from_pandas(name, values, limits)
    if hasattr(values, "__array__"):
        return _from_array(name, np.asarray(values), limits)
    raise _not_a_column(name)


def _not_a_column(name: str) -> InputError:
    return InputError("invalid_data", f"Column {quote(name)} must be a list with one value per row.")


def _from_array(name: str, array: NDArray[Any], limits: Limits) -> list[pl.Series]:
    if array.ndim == 0:
        raise _not_a_column(name)
    if np.ma.isMaskedArray(array):
        return _from_cells(name, array.tolist(), limits)
    if array.ndim > 1:
        require_shape(len(array), array[:1].size, limits)
        return _spread(name, list(array.swapaxes(0, 1)), limits)
    kind = array.dtype.kind
    if kind == "f":
        return [pl.Series(name, array.astype(np.float32 if array.itemsize <= 4 else np.float64, copy=False))]
    if kind == "b":
        return [pl.Series(name, array)]
    if kind in "iu" and np.can_cast(array.dtype, np.int64):
        return [pl.Series(name, array.astype(np.int64, copy=False))]
    if kind == "M":
        return [pl.Series(name, array.astype("datetime64[us]"))]
    if kind == "m":
        return [pl.Series(name, array / np.timedelta64(1, "s"))]
    if kind == "U" and (few := few_in_array(array)):
        return _from_coded(name, *few, limits)
    return _from_cells(name, array.tolist(), limits)


def _from_frame(name: str, frame: Any, limits: Limits) -> list[pl.Series]:
    return [
        column for part in frame.columns for column in flat_columns(f"{name}.{part}", frame[part], limits)
    ]


def _from_pandas(name: str, values: Any, limits: Limits) -> list[pl.Series]:
    array = getattr(values, "array", values)
    if hasattr(array, "categories"):
        used = array.remove_unused_categories()
        return _from_coded(name, used.codes, [*used.categories, None], limits)  # a gap's code is -1
    if array.dtype.type is np.float32:
        return _from_array(name, array.to_numpy(np.float32, na_value=np.nan), limits)
    if array.dtype.type is str:
        return _from_series(name, pl.Series(array.__arrow_array__()), limits)
    return _from_cells(name, array.tolist(), limits)


def _from_coded(name: str, codes: NDArray[Any], cells: Sequence[Any], limits: Limits) -> list[pl.Series]:
    columns = _from_cells(name, cells, limits)
    require_shape(len(codes), len(columns), limits)
    return [column[codes] for column in columns]


def _from_series(name: str, series: pl.Series, limits: Limits) -> list[pl.Series]:
    series, dtype = series.alias(name), series.dtype
    if dtype in (pl.Int64, pl.Float64, pl.Float32, pl.Boolean, pl.Date, pl.Datetime):
        return [series]
    if dtype.is_integer() or (isinstance(dtype, pl.Decimal) and not dtype.scale):
        integers = series.cast(pl.Int64, strict=False)
        return [integers if integers.null_count() == series.null_count() else series.cast(pl.String)]
    if dtype.is_numeric():
        return [series.cast(pl.Float64)]
    if dtype in (pl.String, pl.Categorical, pl.Enum, pl.Time, pl.Null):
        return [stripped(series.cast(pl.String))]
    if dtype == pl.Duration:
        return [series.dt.total_seconds(fractional=True)]
    if isinstance(dtype, pl.Struct) and len(dtype.fields) <= MAX_SPREAD:
        return _from_frame(name, series.struct.unnest(), limits)
    if isinstance(dtype, pl.Array):
        return _from_series(name, series.arr.to_list(), limits)
    if isinstance(dtype, pl.List):
        if isinstance(dtype.inner, pl.Struct) and list(dtype.inner.to_schema()) == _ENTRY:
            maps = [cell and {entry["key"]: entry["value"] for entry in cell} for cell in series.to_list()]
            return _from_cells(name, [cell or None for cell in maps], limits)
        lengths = series.list.len().drop_nulls().unique()
        lengths = lengths.filter(lengths > 0) if dtype.inner.is_float() else lengths  # only tags may be none
        if width := _common_width(lengths):
            require_shape(len(series), width, limits)
            return _spread(name, [series.list.get(i, null_on_oob=True) for i in range(width)], limits)
        slices = (series.slice(start, _SLICE_ROWS).to_list() for start in range(0, len(series), _SLICE_ROWS))
        return [_as_text(name, chain.from_iterable(slices))]
    return _from_cells(name, series.to_list(), limits)


def _from_cells(name: str, cells: Sequence[Any], limits: Limits) -> list[pl.Series]:
    types = set(map(type, cells)) - {_NONE}
    if not any(types <= simple for simple in ({int, float}, {bool}, {str})):
        if {cell.dtype.type for cell in cells if isinstance(cell, np.generic | np.ndarray)} == {np.float32}:
            columns = _from_cells(name, list(map(_python_value, cells)), limits)
            return list(map(_narrow_if_exact, columns))
        cells = list(map(_python_value, cells))
        types = set(map(type, cells)) - {_NONE}
    if types & set(_NESTED):
        return _from_nested(name, cells, types, limits)
    if types == {bool}:
        return [pl.Series(name, cells, pl.Boolean)]
    if types == {str}:
        return [stripped(pl.Series(name, cells, pl.String))]
    if types and types <= {bool, int, float} and (numbers := _as_numbers(name, cells, types)) is not None:
        return [numbers]
    if types == {datetime.date}:
        return [pl.Series(name, cells, pl.Date)]
    if types == {datetime.datetime}:
        return [pl.Series(name, cells, pl.Datetime("us"))]
    return [stripped(_as_text(name, cells))]


def _narrow_if_exact(column: pl.Series) -> pl.Series:
    narrow = column.cast(pl.Float32) if column.dtype == pl.Float64 else column
    return narrow if narrow.cast(column.dtype).equals(column) else column


def _python_value(cell: Any) -> Any:
    """Python's own type for a cell, and None for each of pandas' spellings of a missing one."""
    if isinstance(cell, np.datetime64):
        cell = cell.astype("datetime64[us]")
    if hasattr(cell, "tolist"):
        cell = cell.tolist()
    if type(cell).__name__ in _PANDAS_MISSING or (isinstance(cell, float) and cell != cell):
        return None
    if isinstance(cell, datetime.datetime):
        moment = cell.astimezone(datetime.UTC) if cell.tzinfo else cell
        return datetime.datetime.combine(moment.date(), moment.time())
    if isinstance(cell, decimal.Decimal):
        return int(cell) if cell.as_tuple().exponent == 0 else float(cell)
    if isinstance(cell, datetime.timedelta):
        return cell.total_seconds()
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    return dict(cell) if isinstance(cell, Mapping) else cell


def _as_numbers(name: str, cells: Sequence[Any], types: set[type]) -> pl.Series | None:
    """None if a whole number, such as a long id, would lose digits."""
    if float not in types:
        integers = pl.Series(name, cells, pl.Int64, strict=False)
        return integers if not integers.null_count() or integers.null_count() == cells.count(None) else None
    if int in types and any(type(cell) is int and abs(cell) > _EXACT_FLOAT for cell in cells):
        return None
    return pl.Series(name, cells, pl.Float64)


def _from_nested(name: str, cells: Sequence[Any], types: set[type], limits: Limits) -> list[pl.Series]:
    _require_depth(cells, limits)
    present = [cell for cell in cells if cell is not None]
    if types == {list} and any(present) and all(_is_entry(item) for cell in present for item in cell):
        return _from_cells(name, [dict(cell) if cell else None for cell in cells], limits)
    if types == {dict}:
        keys = dict.fromkeys(chain.from_iterable(present))
        if 0 < len(keys) <= MAX_SPREAD and not too_sparse(len(cells), len(keys), sum(map(len, present))):
            require_shape(len(cells), len(keys), limits)
            parts = ((f"{name}.{key}", [cell.get(key) if cell else None for cell in cells]) for key in keys)
            return [column for part in parts for column in _from_cells(*part, limits)]
    elif types <= {list, tuple} and (width := _common_width(set(map(len, present)))):
        require_shape(len(cells), width, limits)
        return _spread(name, [[cell[i] if cell else None for cell in cells] for i in range(width)], limits)
    return [_as_text(name, cells)]


def _is_entry(item: Any) -> bool:
    """PyArrow and pandas give a map as a list of pairs."""
    return type(item) is tuple and len(item) == 2 and isinstance(item[0], str | int)


def _require_depth(cells: Iterable[Any], limits: Limits) -> None:
    depth = 0
    while nested := [cell for cell in cells if isinstance(cell, _NESTED)]:
        depth += 1
        limits.require("max_nesting", depth, "levels of nested lists and objects")
        cells = chain.from_iterable(cell.values() if isinstance(cell, dict) else cell for cell in nested)


def _common_width(widths: Iterable[int]) -> int:
    """The length that all lists share, or 0 if they cannot be spread over columns."""
    distinct = list(widths)
    return distinct[0] if len(distinct) == 1 and distinct[0] <= MAX_SPREAD else 0


def _spread(name: str, parts: Sequence[Any], limits: Limits) -> list[pl.Series]:
    """A column per position. A single position, as in an array of shape (n, 1), keeps the name."""
    if len(parts) == 1:
        return flat_columns(name, parts[0], limits)
    return [column for i, part in enumerate(parts) for column in flat_columns(f"{name}.{i}", part, limits)]


def _as_text(name: str, cells: Iterable[Any]) -> pl.Series:
    return pl.Series(name, list(map(_text, cells)), pl.String)


def _text(cell: Any) -> str | None:
    if isinstance(cell, _NESTED):
        return json.dumps(cell, ensure_ascii=False, default=str, skipkeys=True)
    return None if cell is None else str(cell)
