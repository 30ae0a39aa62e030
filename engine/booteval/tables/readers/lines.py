"""Plain text with a value on each line, as scripts write labels, scores and sentences."""

import hashlib
import re
from collections.abc import Callable
from dataclasses import replace
from os import PathLike
from pathlib import Path

import polars as pl

from booteval.errors import InputError, quote
from booteval.limits import Limits
from booteval.tables.columns import bare
from booteval.tables.frames import assemble, require_bytes
from booteval.tables.options import numbered
from booteval.tables.paths import File, Lines, References, open_file
from booteval.tables.readers.files import encoding_of
from booteval.tables.readers.grid import is_number
from booteval.tables.readers.trec_files import trec_width
from booteval.tables.selection import without_blank_ends
from booteval.tables.spelling import plain_numbers
from booteval.tables.table import Table
from booteval.tables.texts import stripped

_TABLE_SUFFIXES = (".json", ".jsonl", ".arff")
_NO_TABLE = ("missing_header", "ragged_row", "malformed_csv", "duplicate_column", "summary_row", "empty_data")
_ROWS_PER_LABEL = 5
_HEADER_WORDS = re.compile(
    r"(?i)(label|class|pred|predicted|prediction|target|truth|gold|score|output|text)s?"
)


def read_lines_or_table(source: Lines, read_table: Callable[[], Table], limits: Limits) -> Table:
    """The table in a file that names one of the job's columns, or else the file's lines as one column."""
    file, table = source.file, None
    try:
        table = read_table()
        names = {bare(part) for name in table.frame.columns for part in (name, name.partition(".")[0])}
        if any("*" in name or bare(name) in names for name in source.columns if name != numbered(1)[0]):
            return table
    except InputError as error:
        if error.code not in _NO_TABLE and not _holds_sentences(file):
            raise
        fault = error
    path = Path(file.source) if isinstance(file.source, str | PathLike) else None
    is_text = path is not None and path.is_file() and path.suffix.lower() not in _TABLE_SUFFIXES
    is_table = (
        path is not None and path.suffix.lower() in (".csv", ".tsv") and table and table.frame.width > 1
    )
    if path is None or not is_text or is_table:
        if table is None:
            raise fault
        return table
    require_bytes(path.stat().st_size, limits)
    content = path.read_bytes()
    try:
        text = content.decode(encoding_of(content, file.charset))
    except UnicodeError:  # a table of some other format, which lacks the columns
        return read_table()
    lines = stripped(pl.Series(numbered(1)[0], re.split(r"\r*\n|\r", re.sub(r"(\r*\n|\r)\Z", "", text))))
    if file.header and _starts_with_name(lines):
        raise InputError(
            "ambiguous_header",
            f"The first line, {quote(lines[0])}, seems to be a column's name. If it is, name that column, "
            "as y_true or y_pred. If it is a value, say that there is no header (--no-header).",
        )
    frame = assemble([plain_numbers(lines)], limits)
    return replace(Table(frame, hashlib.sha256(content).hexdigest()), name=str(path))


def read_references(source: References, read: Callable[[Lines], Table], limits: Limits) -> Table:
    """Files side by side, as the columns of a list in `y_true`."""
    tables = [read(Lines(file, ())) for file in source.files]
    for table in tables:
        if table.frame.columns != numbered(1):
            detail = f"{table.name!r} is a table. Several truths must be plain text, with a reference on each line."
            raise InputError("invalid_data", detail, "/data")
    first, *others = tables = without_blank_ends(tables)
    for table in others:
        if table.frame.height != first.frame.height:
            detail = f"{first.name!r} has {first.frame.height:,} lines and {table.name!r} has {table.frame.height:,}."
            raise InputError("unequal_lengths", f"{detail} Leave a line blank where a reference is lacking.")
    frame = assemble((own.frame.to_series().alias(f"y_true.{i}") for i, own in enumerate(tables)), limits)
    return Table(
        frame, hashlib.sha256("".join(own.sha256 for own in tables).encode()).hexdigest(), first.name
    )


def _holds_sentences(file: File) -> bool:
    """Their quotes, commas and brackets may break a table's reader in any way."""
    if not isinstance(file.source, str | PathLike) or not Path(file.source).is_file():
        return False
    with open_file(file.source) as binary:
        start = binary.read(4096)
    lines = [line for line in start.decode(errors="replace").splitlines() if line.strip()]
    if b"\0" in start or start.startswith(b'{"') or trec_width("\n".join(lines)):
        return False
    return 2 * sum(
        re.search(r"[^\W\d] [^\W\d]|[\u0e00-\u9fff]{3}", line) is not None for line in lines
    ) > len(lines)


def _starts_with_name(lines: pl.Series) -> bool:
    """Whether the first line is unlike the rest: a word above numbers, or above a few labels that recur."""
    first, rest = lines[0], lines.slice(1).drop_nulls()
    if first is None or is_number(first) or (rest == first).any():
        return False
    return (
        _HEADER_WORDS.fullmatch(first) is not None
        or re.search(r"(?i)(^|[,;\t])\"?\w*id\"?[,;\t]", first) is not None
        or all(map(is_number, rest.head(100)))
        or rest.n_unique() * _ROWS_PER_LABEL <= len(rest)
    )
