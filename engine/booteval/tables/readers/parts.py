"""A table in several files, as Spark, Dask and Polars write it."""

import hashlib
from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from booteval.errors import InputError, quote_all
from booteval.limits import Limits
from booteval.tables.columns import spellings
from booteval.tables.frames import no_rows, require_bytes, require_shape, width_read
from booteval.tables.logs import TOOL
from booteval.tables.options import ReadOptions
from booteval.tables.paths import is_parquet, naming, parts_of
from booteval.tables.readers.files import read_file
from booteval.tables.spelling import plain_numbers
from booteval.tables.table import Table

_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def read_parts(path: str | PathLike[str], limits: Limits, options: ReadOptions) -> Table:
    """The rows of a folder's or a pattern's files, in the order of their names."""
    files = parts_of(path)
    if all(map(is_parquet, files)):
        from booteval.tables.readers.arrow_files import rows_in

        require_shape(sum(map(rows_in, files)), 0, limits)
    parts = _read_each(files, limits, options)
    if mixed := _partly_text(parts):  # such as ids, of which only some start with 0
        del parts
        parts = _read_each(files, limits, replace(options, as_text=mixed))
    frames = [part.frame for part in parts.values()]
    if not all(TOOL in frame.schema for frame in frames):  # each task's log has its own columns
        frames = as_one_table({str(file): part.frame for file, part in parts.items()})
    unread = {name for frame in frames for name in frame.columns if not _was_read(name, frames)}
    frame = stacked(frames, unread=unread)
    below = [file.relative_to(path) if Path(path).is_dir() else file for file in parts]
    part_of_row = pl.Series(range(len(parts))).repeat_by(pl.Series([own.height for own in frames])).explode()
    frame = frame.with_columns(
        column.gather(part_of_row) for column in partition_columns(below) if column.name not in frame.schema
    )
    digests = "".join(
        f"{part.sha256}{partition_of(file) or ''}" for part, file in zip(parts.values(), below, strict=True)
    )
    sizes = [(str(file), part.frame.height) for file, part in parts.items()]
    return Table(frame, hashlib.sha256(digests.encode()).hexdigest(), files=sizes)


def as_one_table(frames: Mapping[str, pl.DataFrame]) -> list[pl.DataFrame]:
    """Each file's frame, `aligned` with the widest."""
    widest = max((frame.columns for frame in frames.values()), key=len)
    found = {file: aligned(frame, widest) for file, frame in frames.items()}
    require_one_table({file: frame.columns for file, frame in found.items()})
    return list(found.values())


def aligned(frame: pl.DataFrame, columns: Sequence[str]) -> pl.DataFrame:
    """With its names spelled as the table's `columns` are, and without an empty column that those spread out."""
    if set(frame.columns).issubset(columns):
        return frame
    frame = frame.rename(dict(zip(frame.columns, spellings(frame.columns, columns), strict=True)))
    empty = [
        column.name for column in frame if column.null_count() == len(column) and column.name not in columns
    ]
    return frame.drop(name for name in empty if any(own.startswith(f"{name}.") for own in columns))


def require_one_table(columns: Mapping[str, Sequence[str]]) -> None:
    """Of each file's columns, one file must have all. The others' rows are empty in those that they lack."""
    widest = max(columns, key=lambda file: len(columns[file]))
    known = set(columns[widest])
    for file, names in columns.items():
        if extra := [name for name in spellings(names, known) if name not in known]:
            detail = f"{file!r} has the columns {quote_all(extra)}, which {widest!r} lacks."
            raise InputError(
                "unequal_parts", f"{detail} Name the parts of one table, with a pattern if need be."
            )


def stacked(
    frames: Sequence[pl.DataFrame], columns: Sequence[str] = (), unread: Container[str] = ()
) -> pl.DataFrame:
    """One frame of all, with empty `columns` where none has them. Only the `unread` ones have no type."""
    frame = pl.concat(map(_untyped_gaps, frames), how="diagonal_relaxed")
    empty = [name for name, dtype in frame.schema.items() if dtype == pl.Null and name not in unread]
    empty += [name for name in columns if name not in frame.schema]
    return frame.with_columns(pl.lit(None, pl.String).alias(name) for name in empty) if empty else frame


def partition_columns(files: Sequence[Path]) -> pl.DataFrame:
    """A row for each file, with the values in its folders' names, such as `split=test`."""
    folders = list(map(partition_of, files))
    return pl.DataFrame(
        [
            plain_numbers(pl.Series(key, [keys.get(key) for keys in folders], pl.String))
            for key in dict.fromkeys(key for keys in folders for key in keys)
        ]
    )


def _read_each(files: list[Path], limits: Limits, options: ReadOptions) -> dict[Path, Table]:
    parts, rows, size = {}, 0, 0
    for file in files:
        try:
            parts[file] = part = read_file(file, limits, options)
        except InputError as error:
            if error.code == "empty_data":  # a partition without rows
                continue
            raise naming(file, error) from None
        rows, size = rows + part.frame.height, size + int(part.frame.estimated_size())
        require_shape(rows, width_read(part.frame), limits)
        require_bytes(size, limits)
    if not parts:
        raise no_rows()
    return parts


def _partly_text(parts: dict[Path, Table]) -> frozenset[str]:
    filled = [c for part in parts.values() for c in part.frame if c.null_count() < len(c)]
    text = {column.name for column in filled if column.dtype == pl.String}
    return frozenset(column.name for column in filled if column.name in text and column.dtype != pl.String)


def _untyped_gaps(frame: pl.DataFrame) -> pl.DataFrame:
    """A column that is empty in one part takes its type from the others."""
    empty = [pl.lit(None).alias(c.name) for c in frame if c.null_count() == len(c)]
    return frame.with_columns(empty) if empty else frame


def _was_read(name: str, frames: Sequence[pl.DataFrame]) -> bool:
    return any(frame.schema.get(name, pl.Null) != pl.Null for frame in frames)


def partition_of(file: Path) -> dict[str, str | None]:
    """The values in the names of a file's folders."""
    pairs = (step.split("=", 1) for step in file.parts[:-1] if "=" in step)
    return {unquote(key): None if value == _NO_PARTITION else unquote(value) for key, value in pairs}
