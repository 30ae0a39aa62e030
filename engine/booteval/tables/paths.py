"""The files that a caller names: one file, the parts in a folder, or those that match a pattern."""

import glob
import os
from io import BufferedReader
from os import PathLike
from pathlib import Path

from booteval.errors import InputError

_NO_DATA = (".crc", ".md", ".log", ".yaml", ".yml")


def open_file(path: str | PathLike[str]) -> BufferedReader:
    """A file that the caller named, open for reading."""
    try:
        return Path(path).open("rb")
    except OSError as error:
        raise InputError("unreadable_file", f"Cannot read {str(path)!r}: {error.strerror}.") from None


def names_parts(path: str | PathLike[str]) -> bool:
    """Whether a path is a folder, or a pattern that no file is called."""
    return os.path.isdir(path) or (not os.path.exists(path) and glob.escape(str(path)) != str(path))


def parts_of(path: str | PathLike[str]) -> list[Path]:
    """The data files of a folder or pattern, in order. Spark's bookkeeping, such as _SUCCESS, is none."""
    named = [Path(path)] if os.path.isdir(path) else map(Path, glob.glob(str(path), recursive=True))
    found = set()
    for root in named:
        inside = root.is_dir()
        for file in root.rglob("*") if inside else [root]:
            steps = file.relative_to(root if inside else root.parent).parts
            hidden = any(step.startswith(("_", ".")) and "=" not in step for step in steps)
            if file.is_file() and not hidden and file.suffix not in _NO_DATA:
                found.add(file)
    if not found:
        raise InputError("unreadable_file", f"There is no data file in {str(path)!r}.")
    return sorted(found)
