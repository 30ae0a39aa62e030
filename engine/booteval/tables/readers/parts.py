"""A table in several files, as Spark, Dask and Polars write it."""

import hashlib
from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from booteval.errors import InputError, quote_all
from booteval.limits import Limits
from booteval.tables.columns import spellings
from booteval.tables.frames import no_rows, require_bytes, require_shape, width_read
from booteval.tables.listing import DataFile
from booteval.tables.logs import TOOL
from booteval.tables.options import ReadOptions
from booteval.tables.partitions import partition_columns, with_partition
from booteval.tables.paths import is_parquet, naming
from booteval.tables.readers.files import read_file
from booteval.tables.table import Table


def read_parts(files: Sequence[DataFile], limits: Limits, options: ReadOptions) -> Table:
    """The rows of some files on a disk, one file after another."""
    if all(is_parquet(file.path) for file in files):
        from booteval.tables.readers.arrow_files import rows_in

        require_shape(sum(rows_in(Path(file.path)) for file in files), 0, limits)
    parts = _read_each(files, limits, options)
    if mixed := _partly_text([part.frame for _, part in parts]):  # such as ids, of which some start with 0
        del parts
        parts = _read_each(files, limits, replace(options, as_text=options.as_text | mixed))
    frames, faulty = [part.frame for _, part in parts], dict[str, InputError]()
    if not all(TOOL in frame.schema for frame in frames):  # each task's log has its own columns
        frames = aligned_with_widest(frames)
        faulty = renamed_columns({file.name: f.columns for (file, _), f in zip(parts, frames, strict=True)})
    names = {name for frame in frames for name in frame.columns}
    unread = {name for name in names if all(f.schema.get(name, pl.Null) == pl.Null for f in frames)}
    partitions = partition_columns([file.partition for file, _ in parts])
    frames = [with_partition(frame, partitions, index, unread) for index, frame in enumerate(frames)]
    digests = "".join(f"{part.sha256}{file.partition or ''}" for file, part in parts)
    return Table(
        stacked(frames, unread=unread),
        hashlib.sha256(digests.encode()).hexdigest(),
        files=[(file.name, part.frame.height) for file, part in parts],
        faulty_columns=faulty,
    )


def aligned_with_widest(frames: Sequence[pl.DataFrame]) -> list[pl.DataFrame]:
    """The frames of a table's files, each `aligned` with the one that has the most columns."""
    widest = max((frame.columns for frame in frames), key=len)
    return [aligned(frame, widest) for frame in frames]


def aligned(frame: pl.DataFrame, columns: Sequence[str]) -> pl.DataFrame:
    """With its names spelled as the table's `columns` are, and without an empty column that those spread out."""
    if set(frame.columns).issubset(columns):
        return frame
    frame = frame.rename(dict(zip(frame.columns, spellings(frame.columns, columns), strict=True)))
    empty = [
        column.name for column in frame if column.null_count() == len(column) and column.name not in columns
    ]
    return frame.drop(name for name in empty if any(known.startswith(f"{name}.") for known in columns))


def renamed_columns(columns: Mapping[str, Sequence[str]]) -> dict[str, InputError]:
    """The columns that some files may hold under another name, given those of each file.

    A file may lack columns of the widest one, and its rows are then empty there. If it also has others, any of them
    may be a new name. One that shares no column at all is no part of the table.
    """
    widest = max(columns, key=lambda file: len(columns[file]))
    known, renamed = set(columns[widest]), dict[str, InputError]()
    for file, stored in columns.items():
        names = spellings(stored, known)
        if extra := [name for name in names if name not in known]:
            detail = f"{file!r} has the columns {quote_all(extra)}, which {widest!r} lacks."
            remedy = "Give a column one name in all files, and name only the parts of one table."
            error = InputError("unequal_parts", f"{detail} {remedy}", "/dataset")
            if known.isdisjoint(names):
                raise error
            renamed = dict.fromkeys(known.symmetric_difference(names), error) | renamed
    return renamed


def stacked(
    frames: Sequence[pl.DataFrame], columns: Sequence[str] = (), unread: Container[str] = ()
) -> pl.DataFrame:
    """One frame of all, with empty `columns` where none has them. Only the `unread` ones have no type."""
    frame = pl.concat(map(_untyped_gaps, frames), how="diagonal_relaxed")
    empty = [name for name, dtype in frame.schema.items() if dtype == pl.Null and name not in unread]
    empty += [name for name in columns if name not in frame.schema]
    return frame.with_columns(pl.lit(None, pl.String).alias(name) for name in empty) if empty else frame


def _read_each(
    files: Sequence[DataFile], limits: Limits, options: ReadOptions
) -> list[tuple[DataFile, Table]]:
    parts, rows, size = [], 0, 0
    for file in files:
        try:
            part = read_file(file.path, limits, options)
        except InputError as error:
            if error.code == "empty_data":  # a partition without rows
                continue
            raise naming(file.name, error) from None
        parts.append((file, part))
        rows, size = rows + part.frame.height, size + int(part.frame.estimated_size())
        require_shape(rows, width_read(part.frame), limits)
        require_bytes(size, limits)
    if not parts:
        raise no_rows()
    return parts


def _partly_text(frames: Sequence[pl.DataFrame]) -> frozenset[str]:
    filled = [column for frame in frames for column in frame if column.null_count() < len(column)]
    text = {column.name for column in filled if column.dtype == pl.String}
    return frozenset(column.name for column in filled if column.name in text and column.dtype != pl.String)


def _untyped_gaps(frame: pl.DataFrame) -> pl.DataFrame:
    """A column that is empty in one part takes its type from the others."""
    empty = [pl.lit(None).alias(c.name) for c in frame if c.null_count() == len(c)]
    return frame.with_columns(empty) if empty else frame
