"""Whatever a caller gives as data, to a table. Each kind of source imports its reader when it is met."""

import io
import tempfile
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

from booteval.errors import InputError
from booteval.limits import Limits
from booteval.tables.options import USUAL, ReadOptions
from booteval.tables.paths import names_parts
from booteval.tables.table import Table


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


def read_source(source: Any, limits: Limits, options: ReadOptions = USUAL) -> Table:
    """The table in a file, a folder or memory, or a table that was read already."""
    if isinstance(source, Lines):
        from booteval.tables.readers.lines import read_lines_or_table

        return read_lines_or_table(source, limits, options)
    if (file := as_file(source)) is None:
        from booteval.tables.inline import from_python

        return from_python(source, limits, options)

    from booteval.tables.readers.files import read_file
    from booteval.tables.readers.parts import read_parts

    options = replace(options, charset=file.charset, header=file.header)
    if isinstance(file.source, io.BytesIO):
        with tempfile.TemporaryDirectory(prefix="booteval-") as folder:
            Path(folder, "content").write_bytes(file.source.getbuffer())
            return read_file(Path(folder, "content"), limits, options)
    read = read_parts if names_parts(file.source) else read_file
    return replace(read(file.source, limits, options), name=str(file.source))


def naming(name: object, error: InputError) -> InputError:
    """An error about one of several files."""
    return InputError(error.code, f"In {str(name)!r}: {error.detail}", error.pointer, error.status)
