"""The files that a caller names: one file, the parts in a folder, or those that match a pattern."""

import glob
import io
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from io import BufferedReader
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

from booteval.errors import InputError
from booteval.tables.addresses import is_url
from booteval.tables.logs import HARNESS_FILE, INSPECT_FILE

PARQUET_MARK = b"PAR1"
_VERSIONED = re.compile(r"/(?:(_delta_log)|(\.hoodie)|metadata/[^/]+\.metadata\.json)(?:/|$)")
_NO_DATA = (".crc", ".md", ".log", ".yaml", ".yml")


@dataclass(frozen=True)
class File:
    """A path or an open file, with what its content cannot tell.

    Without a `header`, columns are called `column_1`, `column_2` and so on.
    """

    source: Any
    charset: str | None = None
    header: bool = True


@dataclass(frozen=True)
class Lines:
    """A file that is plain text with a value on each line, unless it starts with one of the `columns`."""

    file: File
    columns: tuple[str, ...]


@dataclass(frozen=True)
class References:
    """Plain text files, each with one reference for every row."""

    files: tuple[File, ...]


def as_file(source: Any) -> File | None:
    """None for data in memory. An open file is read here, since the readers go through one more than once."""
    file = source if isinstance(source, File) else File(source)
    if isinstance(file.source, str | PathLike):
        return file
    if not hasattr(file.source, "read") or hasattr(file.source, "columns"):
        return None
    content = file.source.getvalue() if isinstance(file.source, io.BytesIO) else file.source.read()
    if isinstance(content, str):
        return File(io.BytesIO(content.encode()), None, file.header)
    return replace(file, source=io.BytesIO(content))


def url_of(source: Any) -> str | None:
    """The URL that a source is, if it is one."""
    file = source.file if isinstance(source, Lines) else source
    name = file.source if isinstance(file, File) else file
    return name if is_url(name) else None


def is_parquet(path: str | PathLike[str]) -> bool:
    """By its first bytes."""
    with open_file(path) as file:
        return file.read(len(PARQUET_MARK)) == PARQUET_MARK


def naming(name: object, error: InputError) -> InputError:
    """An error about one of several files."""
    return type(error)(error.code, f"In {str(name)!r}: {error.detail}", error.pointer, error.status)


def open_file(path: str | PathLike[str]) -> BufferedReader:
    """A file that the caller named, open for reading."""
    try:
        return Path(path).open("rb")
    except OSError as error:
        raise InputError("unreadable_file", f"Cannot read {str(path)!r}: {error.strerror}.") from None


def names_parts(path: str | PathLike[str]) -> bool:
    """Whether a path is a folder, or a pattern that no file is called."""
    return os.path.isdir(path) or (not os.path.exists(path) and glob.escape(str(path)) != str(path))


def _is_log(file: Path) -> bool:
    harness = HARNESS_FILE.fullmatch(file.name)
    return bool((harness and harness[2]) or INSPECT_FILE.fullmatch(file.name)) and file.is_file()


def is_data(steps: Sequence[str]) -> bool:
    """Whether a path below a table's folder may hold data. Spark's bookkeeping, such as _SUCCESS, does not."""
    hidden = any(step.startswith(("_", ".")) and "=" not in step for step in steps)
    file = Path(steps[-1])
    return not (
        hidden or file.suffix in _NO_DATA or file.stem.upper() == "README" or file.name.endswith("_$folder$")
    )


def require_plain(path: str, table: str) -> None:
    """Refuse a `table` in whose folder this `path` shows a log of versions, since files there may be superseded."""
    if found := _VERSIONED.search(f"/{path}"):
        kind = "a Delta" if found[1] else "a Hudi" if found[2] else "an Iceberg"
        detail = (
            f"{table!r} belongs to {kind} table, whose folder also keeps rows that were replaced or deleted."
        )
        raise InputError("versioned_table", f"{detail} Export its current version as plain Parquet.")


def folders_around(file: Path) -> list[Path]:
    """A file's folder, and those above it up to the table's: past partitions, and past Iceberg's `data`."""
    folders = [file.absolute().parent]
    while "=" in folders[-1].name or folders[-1].name == "data":
        folders.append(folders[-1].parent)
    return folders


def require_unversioned(folders: Iterable[Path], table: str) -> None:
    """`require_plain` for each of some folders on a disk."""
    for folder in folders:
        for log in ("_delta_log", ".hoodie", "metadata/*.metadata.json"):
            for found in islice(folder.glob(log), 1):
                require_plain(found.relative_to(folder).as_posix(), table)


def require_no_dead_link(file: Path, name: str) -> None:
    """Leaving out a part that is gone would lose its rows unnoticed."""
    if file.is_symlink() and not file.exists():
        raise InputError(
            "unreadable_file", f"{name!r} is a link to nothing. Restore its target, or remove it."
        )


def parts_of(path: str | PathLike[str]) -> list[Path]:
    """The data files of a folder or pattern, in order."""
    named = [Path(path)] if os.path.isdir(path) else map(Path, glob.glob(str(path), recursive=True))
    found, logs = set(), set()
    for root in named:
        inside = root.is_dir()
        for file in root.rglob("*") if inside else [root]:
            steps = file.relative_to(root if inside else root.parent).parts
            if file.is_file() and is_data(steps):
                found.add(file)
            elif is_data(steps):
                require_no_dead_link(file, str(file))
            if _is_log(file) and not any(
                step.startswith(".") for step in steps
            ):  # a model's may start with _
                logs.add(file)
    if logs:  # beside which the tools keep summaries
        return sorted(logs | {file for file in found if file.suffix not in (".json", ".txt", ".html", "")})
    if not found:
        raise InputError("unreadable_file", f"There is no data file in {str(path)!r}.")
    require_unversioned({folder for file in found for folder in folders_around(file)}, str(path))
    return sorted(found)
