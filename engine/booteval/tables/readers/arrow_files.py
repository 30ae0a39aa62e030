"""Parquet and Arrow files. PyArrow reads them, since a damaged one can make Polars abort the process."""

import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from booteval.errors import InputError
from booteval.limits import Limits
from booteval.tables.columns import spellings
from booteval.tables.frames import column_name, require_bytes, require_shape
from booteval.tables.inline import to_frame
from booteval.tables.options import ReadOptions

_BATCH_CELLS, _BUFFER_BYTES = 1 << 22, 1 << 20
_MANY_ROWS, _FIRST_ROWS = 100_000, 4096
_COMPRESSED_FRAMES = (rb"\x28\xb5\x2f\xfd(?!\x00{4})", rb"\x04\x22\x4d\x18[\x40-\x7f]")  # Zstandard, LZ4
_POLARS_TYPES = re.compile(
    r"null|bool|u?int\d+|float|double|(large_)?(string|binary)|string_view|date\d+|timestamp|duration|decimal128"
    r"|(large_|fixed_size_)?list|struct"
)


def read_parquet(path: Path, limits: Limits, options: ReadOptions) -> pl.DataFrame:
    """The frame of a `Table`."""
    with path.open("rb") as source:
        metadata = pq.read_metadata(source)
        names = metadata.schema.to_arrow_schema().names
        kept = [names[i] for i in options.positions(names)]
        narrowed = len(kept) < len(names)
        require_shape(metadata.num_rows, len(kept) if narrowed else metadata.num_columns, limits)
        groups = map(metadata.row_group, range(metadata.num_row_groups))  # a damaged `.column` would abort
        require_bytes(0 if narrowed else sum(group.total_byte_size for group in groups), limits)
        batches = _batches(source, metadata, kept if narrowed else None, _batch_rows(kept))
        return _collect(kept, batches, limits, names)


def rows_in(path: Path) -> int:
    """As a Parquet file's footer says; 0 if that is damaged, which reading the file will report."""
    try:
        return int(pq.read_metadata(path).num_rows)
    except (OSError, ValueError, pa.ArrowException):
        return 0


def read_row_groups(
    source: Any, groups: list[int], wanted: Collection[str], rows: int | None, at_once: bool, limits: Limits
) -> Iterator[pl.DataFrame]:
    """Frames of up to so many `rows`, or else one of all, from an open Parquet file.

    Fetching `at_once` takes more memory, and fewer round trips.
    """
    metadata = pq.read_metadata(source)
    names = metadata.schema.to_arrow_schema().names
    spelled = spellings([column_name(name, position) for position, name in enumerate(names)], wanted)
    kept = [name for name, together in zip(names, spelled, strict=True) if together in wanted] or names[:1]
    buffering = {"pre_buffer": at_once, "buffer_size": 0 if at_once else _BUFFER_BYTES}
    batches = _batches(source, metadata, kept, rows or _batch_rows(kept), groups, **buffering)
    limits = limits.model_copy(update={"max_rows": rows or limits.max_rows})
    for together in ([batch] for batch in batches) if rows else [list(batches)]:
        try:
            yield _collect(kept, together, limits, [])
        except InputError as error:
            if error.code != "empty_data":
                raise
            yield pl.DataFrame(height=sum(batch.num_rows for batch in together))


def _batch_rows(columns: list[str]) -> int:
    return _BATCH_CELLS // max(len(columns), 8) + 1024


def _batches(
    source: Any,
    metadata: Any,
    columns: list[str] | None,
    rows: int,
    groups: list[int] | None = None,
    **buffering: Any,
) -> Iterator[Any]:
    """One long text can stand in every row, so text stays coded until its full size is known.

    PyArrow cannot code text in the delta encodings, which may start at any page. The rest is then read as it is.
    """

    def read(coded: list[str]) -> Any:
        checks = {"page_checksum_verification": True, "coerce_int96_timestamp_unit": "us"}
        file = pq.ParquetFile(source, metadata=metadata, read_dictionary=coded, **checks, **buffering)
        return file.iter_batches(rows, groups, columns, use_threads=False)

    fields = metadata.schema.to_arrow_schema()
    text = [
        field.name for field in fields if _is_text(field.type) and field.name in (columns or fields.names)
    ]
    done = 0
    try:
        for batch in read(_repeating(source, metadata, text) if metadata.num_rows > _MANY_ROWS else text):
            done += batch.num_rows
            yield batch
    except OSError as error:
        if "Not yet implemented" not in str(error):
            raise
        for batch in read([]):
            if done < batch.num_rows:
                yield batch.slice(max(done, 0))
            done -= batch.num_rows


def _repeating(source: Any, metadata: Any, names: list[str]) -> list[str]:
    """Those of the text columns that repeat a value in their first rows. Coding ids would triple the time."""
    if not names:
        return names
    file = pq.ParquetFile(source, metadata=metadata, read_dictionary=names)
    head = next(file.iter_batches(_FIRST_ROWS, columns=names, use_threads=False))
    return [name for name in names if len(pc.unique(head[name].indices)) < _FIRST_ROWS]


def read_arrow(path: Path, limits: Limits, options: ReadOptions) -> pl.DataFrame:
    """The frame of a `Table`, from Arrow's file format, which Feather is too, or its stream format."""
    content = path.read_bytes()
    require_bytes(_unpacked_size(content), limits)
    source, is_stream = pa.BufferReader(content), not content.startswith(b"ARROW1")
    reader = pa.ipc.open_stream(source) if is_stream else pa.ipc.open_file(source)
    batches = reader if is_stream else map(reader.get_batch, range(reader.num_record_batches))
    names = reader.schema.names
    kept = options.positions(names)
    return _collect([names[i] for i in kept], (batch.select(kept) for batch in batches), limits, names)


def _unpacked_size(content: bytes) -> int:
    """Arrow puts each compressed buffer's full length before it, and PyArrow allocates that unasked."""
    starts = [match.start() for frame in _COMPRESSED_FRAMES for match in re.finditer(frame, content)]
    lengths = (int.from_bytes(content[start - 8 : start], "little") for start in starts if start % 8 == 0)
    return sum(length for length in lengths if length < 1 << 48)


def _collect(names: list[str], batches: Iterable[Any], limits: Limits, every_name: list[str]) -> pl.DataFrame:
    kept, rows, size = [], 0, 0
    for batch in batches:
        rows += batch.num_rows
        require_shape(rows, len(names), limits)
        batch.validate(full=True)
        size += sum(map(_decoded_size, batch.columns))
        require_bytes(size, limits)
        kept.append(list(map(_decoded, batch.columns)))
    columns = map(_values, map(pa.chunked_array, zip(*kept, strict=True)))
    return to_frame(zip(names, columns, strict=False), limits, every_name)


def _is_text(dtype: Any) -> bool:
    return str(dtype).removeprefix("large_").removesuffix("_view") in {"string", "binary"}


def _decoded_size(column: Any) -> int:
    if not (pa.types.is_dictionary(column.type) and _is_text(column.type.value_type)):
        return int(column.nbytes)
    lengths = pc.binary_length(column.dictionary.cast(pa.large_binary()))
    return int(pc.sum(lengths.take(column.indices)).as_py() or 0)


def _decoded(column: Any) -> Any:
    is_coded = pa.types.is_dictionary(column.type)
    values = column.dictionary if is_coded else column
    if _is_text(values.type):  # with offsets wide enough for any size
        values = values.cast(pa.large_string() if "string" in str(values.type) else pa.large_binary())
    return values.take(column.indices) if is_coded else values


def _values(column: Any) -> Any:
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
