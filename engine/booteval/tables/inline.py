"""Data that is already in memory, or inline in a request, to a table."""

import hashlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Sized
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np
import polars as pl
from pydantic_core import to_json

from booteval.errors import InputError, quote, quote_all
from booteval.limits import Limits
from booteval.tables.background import in_background
from booteval.tables.cells import flat_columns
from booteval.tables.frames import assemble, column_name, require_shape, too_sparse
from booteval.tables.options import USUAL, ReadOptions
from booteval.tables.table import Table
from booteval.tables.texts import coded, few_texts

_BATCH_ROWS = 10_000
_LARGE_CELLS = 20_000_000
_HASHED_ROWS = 100_000


def from_python(data: Any, limits: Limits, options: ReadOptions = USUAL) -> Table:
    """A table from a mapping of columns, a list of row objects, or a pandas, Polars or Arrow table."""
    if isinstance(data, Table):
        return data
    try:
        data, names = _narrowed(data, options)
        frame = to_frame(_named_columns(data, limits), limits, names, options.labels)
    except UnicodeError:
        raise InputError("invalid_data", "The data holds text that is not valid Unicode.", "/data") from None
    except InputError as error:
        raise InputError(error.code, error.detail, "/data", error.status) from None
    return Table(frame, in_background(lambda: _digest(frame), frame.estimated_size()))


def _narrowed(data: Any, options: ReadOptions) -> tuple[Any, list[Any]]:
    """A lazy or very large frame without the columns that the job cannot need, and the names that it had."""
    if isinstance(data, pl.LazyFrame):
        names = data.collect_schema().names()
        return data.select(pl.nth(options.positions(names))), names
    if isinstance(data, pl.DataFrame) or (hasattr(data, "iloc") and hasattr(data, "columns")):
        names = list(data.columns)
        if len(data) * len(names) > _LARGE_CELLS:
            return getattr(data, "iloc", data)[:, options.positions(names)], names
    return data, []


def to_frame(
    named: Iterable[tuple[Any, Any]],
    limits: Limits,
    names: Iterable[object] = (),
    labels: Collection[str] = (),
) -> pl.DataFrame:
    """The frame of a `Table`, from pairs of a header and anything that `flat_columns` takes."""
    pairs = [(column_name(header, position), values) for position, (header, values) in enumerate(named)]
    coding = {
        position: in_background(partial(coded, name, values), _bytes_of(values))
        for position, (name, values) in enumerate(pairs)
        if name in labels and _rows_of(values) <= limits.max_rows
    }
    columns: list[pl.Series] = []
    for position, (name, values) in enumerate(pairs):
        require_shape(_rows_of(values), len(columns) + len(pairs) - position, limits)
        ready = coding[position]() if position in coding else None
        columns += flat_columns(name, values, limits) if ready is None else [ready]
    return assemble(columns, limits, names)


def _rows_of(values: Any) -> int:
    return len(values) if isinstance(values, Sized) and getattr(values, "shape", None) != () else 0


def _bytes_of(values: Any) -> float:
    """Of a column of text."""
    if isinstance(values, pl.Series):
        return values.estimated_size() * (values.dtype == pl.String)
    return values.nbytes if isinstance(values, np.ndarray) and values.dtype.kind == "U" else 0


def transpose(rows: Iterable[Any], limits: Limits, options: ReadOptions = USUAL) -> dict[Any, list[Any]]:
    """The columns of row objects, which need not all have the same keys. An unwanted one stays empty."""
    columns: dict[Any, list[Any]] = {}
    remaining, seen, values = iter(rows), 0, 0
    while batch := list(islice(remaining, _BATCH_ROWS)):
        for number, row in enumerate(batch, seen + 1) if set(map(type, batch)) != {dict} else ():
            if not isinstance(row, Mapping):
                detail = (
                    f"Row {number:,} is {quote(row)}. Each row must be an object of column names and values."
                )
                raise InputError("invalid_data", detail)
        keys = dict.fromkeys(chain(columns, chain.from_iterable(batch)))
        names = list(keys)
        chosen = {names[i] for i in options.positions(names)} if names else set()
        wanted = [key for key in names if key in chosen or columns.get(key)]
        require_shape(seen + len(batch), len(wanted), limits)
        values += sum(map(len, batch))
        if too_sparse(seen + len(batch), len(wanted), values):
            detail = (
                f"The rows have {len(keys):,} different keys, and nearly all are absent from nearly every row: "
                f"{quote_all(reversed(keys))}. Put such keys inside one object, or leave them out."
            )
            raise InputError("sparse_rows", detail)
        columns = {key: columns.get(key, []) for key in keys}
        for key in wanted:
            columns[key] = columns[key] or [None] * seen
            columns[key] += [row.get(key) for row in batch]
        seen += len(batch)
    return columns


def _named_columns(data: Any, limits: Limits) -> Iterable[tuple[Any, Any]]:
    if isinstance(data, Mapping) or (hasattr(data, "iloc") and hasattr(data, "columns")):
        return data.items()  # type: ignore[no-any-return]
    if isinstance(data, pl.LazyFrame):
        data = data.head(limits.max_rows + 1).collect()
    if isinstance(data, pl.DataFrame) or (hasattr(data, "__arrow_c_stream__") and hasattr(data, "schema")):
        return pl.DataFrame(data).to_dict().items()
    if isinstance(data, np.ndarray) and data.dtype.names:
        return [(name, data[name]) for name in data.dtype.names]
    if isinstance(data, Sequence | Iterator) and not isinstance(data, str | bytes):
        return transpose(data, limits).items()
    raise InputError(
        "invalid_data",
        'The data must be named columns, such as {"y_true": [1, 0], "y_pred": [1, 1]}, '
        "a list of row objects or a data frame.",
    )


def _digest(frame: pl.DataFrame) -> str:
    """The same for the same columns, whichever library held them."""
    digest = hashlib.sha256()
    for column in frame.get_columns():
        dtype = pl.String if column.dtype == pl.Enum else column.dtype.base_type()
        digest.update(f"{column.name!r} {dtype} {len(column)}\n".encode())
        if dtype == pl.Null:
            continue
        if dtype == pl.String and (few := few_texts(column)):
            digest.update(few[0].data)
            digest.update(to_json(few[1]))
        elif dtype == pl.String or (column.null_count() and not dtype.is_float()):
            values = column if dtype == pl.String else column.to_physical()
            for start in range(0, len(values), _HASHED_ROWS):
                digest.update(to_json(values.slice(start, _HASHED_ROWS).to_list()))
        else:
            digest.update(np.ascontiguousarray(column.to_numpy()).view(np.uint8).data)
    return digest.hexdigest()
