"""The files that a caller names."""

from io import BufferedReader
from os import PathLike
from pathlib import Path

from booteval.errors import InputError


def open_file(path: str | PathLike[str]) -> BufferedReader:
    """A file that the caller named, open for reading."""
    try:
        return Path(path).open("rb")
    except OSError as error:
        raise InputError("unreadable_file", f"Cannot read {str(path)!r}: {error.strerror}.") from None
