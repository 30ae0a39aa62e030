"""Parquet and Arrow files. PyArrow reads them, since a damaged one can make Polars abort the process."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from booteval.limits import Limits
from booteval.tables.frames import require_bytes, require_shape
from booteval.tables.inline import to_frame

_BATCH_CELLS = 1 << 18
_COMPRESSED_FRAMES = (rb"\x28\xb5\x2f\xfd(?!\x00{4})", rb"\x04\x22\x4d\x18[\x40-\x7f]")  # Zstandard, LZ4
_POLARS_TYPES = re.compile(
    r"null|bool|u?int\d+|float|double|(large_)?(string|binary)|string_view|date\d+|timestamp|duration|decimal128"
    r"|(large_|fixed_size_)?list|struct"
)


def read_parquet(path: Path, limits: Limits) -> pl.DataFrame:
    """The frame of a `Table`."""
    with path.open("rb") as source, pq.ParquetFile(source, page_checksum_verification=True) as file:
        metadata = file.metadata
        require_shape(metadata.num_rows, metadata.num_columns, limits)
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        require_bytes(sum(group.total_byte_size for group in groups), limits)
        batches = file.iter_batches(_BATCH_CELLS // max(metadata.num_columns, 8) + 1024, use_threads=False)
        return _collect(file.schema_arrow, batches, limits)


def read_arrow(path: Path, limits: Limits) -> pl.DataFrame:
    """The frame of a `Table`, from Arrow's file format, which Feather is too, or its stream format."""
    content = path.read_bytes()
    require_bytes(_unpacked_size(content), limits)
    source, is_stream = pa.BufferReader(content), not content.startswith(b"ARROW1")
    reader = pa.ipc.open_stream(source) if is_stream else pa.ipc.open_file(source)
    batches = reader if is_stream else map(reader.get_batch, range(reader.num_record_batches))
    return _collect(reader.schema, batches, limits)


def _unpacked_size(content: bytes) -> int:
    """Arrow puts each compressed buffer's full length before it, and PyArrow allocates that unasked."""
    starts = [match.start() for frame in _COMPRESSED_FRAMES for match in re.finditer(frame, content)]
    lengths = (int.from_bytes(content[start - 8 : start], "little") for start in starts if start % 8 == 0)
    return sum(length for length in lengths if length < 1 << 48)


def _collect(schema: Any, batches: Iterable[Any], limits: Limits) -> pl.DataFrame:
    kept, rows, size = [], 0, 0
    for batch in batches:
        rows += batch.num_rows
        require_shape(rows, len(schema), limits)
        batch.validate(full=True)
        size += batch.nbytes
        require_bytes(size, limits)
        kept.append(batch)
    table = pa.Table.from_batches(kept, schema)
    return to_frame(zip(schema.names, map(_values, table.columns), strict=True), limits)


def _values(column: Any) -> Any:
    if pa.types.is_dictionary(column.type):
        is_text = pa.types.is_string(column.type.value_type)
        column = column.cast(pa.large_string() if is_text else column.type.value_type)
    if pa.types.is_timestamp(column.type) and column.type.tz:
        column = column.cast(pa.timestamp(column.type.unit))  # the same moments, in UTC
    if isinstance(column.type, pa.BaseExtensionType):
        column = column.cast(column.type.storage_type)
    return pl.from_arrow(column, rechunk=False) if _polars_holds(column.type) else column.to_pylist()


def _polars_holds(dtype: Any) -> bool:
    """Polars panics on other types, and on names that are not UTF-8, which fail here when they are read."""
    kind = re.split(r"[<\[(]", str(dtype), maxsplit=1)[0]
    fields = [dtype.field(i) for i in range(dtype.num_fields)]
    return (
        _POLARS_TYPES.fullmatch(kind) is not None
        and len({field.name for field in fields}) == len(fields)
        and all(_polars_holds(field.type) for field in fields)
    )
