"""The ways in which a caller names a file, and what a path says."""

import io
from collections.abc import Iterable
from dataclasses import dataclass, replace
from io import BufferedReader
from os import PathLike
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from booteval.errors import InputError
from booteval.tables.addresses import is_url
from booteval.tables.options import USUAL, ReadOptions

PARQUET_MARK = b"PAR1"
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"

Partition = dict[str, str | None]
"""A file's value in each column that the names of its folders hold, as `split=test` does."""


@dataclass(frozen=True)
class File:
    """A path or an open file, with what its content cannot tell.

    Without a `header`, columns are called `column_1`, `column_2` and so on.
    """

    source: Any
    charset: str | None = None
    header: bool = True
    as_text: frozenset[str] = frozenset()
    """The columns that keep their spelling, even if they hold only numbers."""

    def options(self, usual: ReadOptions = USUAL) -> ReadOptions:
        """How it is to be read."""
        return replace(usual, charset=self.charset, header=self.header, as_text=usual.as_text | self.as_text)


@dataclass(frozen=True)
class Lines:
    """A file that is plain text with a value on each line, unless it starts with one of the `columns`."""

    file: File
    columns: tuple[str, ...]
    has_ids: bool = False
    """Whether the caller says that each line holds an utterance's id."""


@dataclass(frozen=True)
class References:
    """Plain text files, each with one reference for every row."""

    files: tuple[File, ...]
    has_ids: bool = False


def as_file(source: Any) -> File | None:
    """None for data in memory. An open file is read here, since the readers go through one more than once."""
    file = source if isinstance(source, File) else File(source)
    if isinstance(file.source, str | PathLike):
        return file
    if not hasattr(file.source, "read") or hasattr(file.source, "columns"):
        return None
    content = file.source.getvalue() if isinstance(file.source, io.BytesIO) else file.source.read()
    if isinstance(content, str):
        return replace(file, source=io.BytesIO(content.encode()), charset=None)
    return replace(file, source=io.BytesIO(content))


def named_file(source: Any) -> File | None:
    """The path, pattern or URL that a source is. None for an open file, and for data in memory."""
    file = source.file if isinstance(source, Lines) else source if isinstance(source, File) else File(source)
    return file if isinstance(file.source, str | PathLike) else None


def url_of(source: Any) -> str | None:
    """The URL that a source is, if it is one."""
    file = named_file(source)
    return file.source if file and is_url(file.source) else None


def partition_of(folders: Iterable[str]) -> Partition:
    """The values in the names of the folders that lead to a file."""
    pairs = (folder.split("=", 1) for folder in folders if "=" in folder)
    return {unquote(key): None if value == _NO_VALUE else unquote(value) for key, value in pairs}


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
