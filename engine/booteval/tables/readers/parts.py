"""A table in several files, as Spark, Dask and Polars write it."""

import hashlib
from dataclasses import replace
from os import PathLike
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from booteval.errors import InputError, quote_all
from booteval.limits import Limits
from booteval.tables.frames import no_rows, require_bytes, require_shape, width_read
from booteval.tables.logs import TOOL
from booteval.tables.options import ReadOptions
from booteval.tables.paths import naming, parts_of
from booteval.tables.readers.files import read_file
from booteval.tables.spelling import plain_numbers
from booteval.tables.table import Table

_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def read_parts(path: str | PathLike[str], limits: Limits, options: ReadOptions) -> Table:
    """The rows of a folder's or a pattern's files, in the order of their names."""
    files = parts_of(path)
    parts = _read_each(files, limits, options)
    if mixed := _partly_text(parts):  # such as ids, of which only some start with 0
        del parts
        parts = _read_each(files, limits, replace(options, as_text=mixed))
    widest = max(parts, key=lambda file: parts[file].frame.width)
    logs = all(TOOL in part.frame.schema for part in parts.values())  # each task has its own columns
    for file, part in () if logs else parts.items():
        if extra := [name for name in part.frame.columns if name not in parts[widest].frame.schema]:
            detail = f"{str(file)!r} has the columns {quote_all(extra)}, which {str(widest)!r} lacks."
            raise InputError(
                "unequal_parts", f"{detail} Name the parts of one table, with a pattern if need be."
            )
    frame = pl.concat((_untyped_gaps(part.frame) for part in parts.values()), how="diagonal_relaxed")
    frame = frame.with_columns(
        column.cast(pl.String)
        for column in frame
        if column.dtype == pl.Null and _was_read(column.name, parts)
    )
    folders = [_partition(file, Path(path)) for file in parts]
    part_of_row = (
        pl.Series(range(len(parts))).repeat_by(pl.Series([p.frame.height for p in parts.values()])).explode()
    )
    for key in dict.fromkeys(key for keys in folders for key in keys if key not in frame.schema):
        values = plain_numbers(pl.Series(key, [keys.get(key) for keys in folders], pl.String))
        frame = frame.with_columns(values.gather(part_of_row))
    digests = "".join(
        f"{part.sha256}{keys or ''}" for part, keys in zip(parts.values(), folders, strict=True)
    )
    return Table(frame, hashlib.sha256(digests.encode()).hexdigest())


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
    return frame.with_columns(pl.lit(None).alias(c.name) for c in frame if c.null_count() == len(c))


def _was_read(name: str, parts: dict[Path, Table]) -> bool:
    return any(part.frame.schema.get(name, pl.Null) != pl.Null for part in parts.values())


def _partition(file: Path, named: Path) -> dict[str, str | None]:
    """The values in folder names such as `split=test`, below a folder that the caller named."""
    steps = (file.relative_to(named) if named.is_dir() else file).parts[:-1]
    pairs = (step.split("=", 1) for step in steps if "=" in step)
    return {unquote(key): None if value == _NO_PARTITION else unquote(value) for key, value in pairs}
