"""Plain text with a value on each line, as scripts write labels, scores and sentences."""

import csv
import hashlib
import io
import re
from collections.abc import Callable
from os import PathLike
from pathlib import Path

import polars as pl

from booteval.errors import InputError, quote
from booteval.limits import Limits
from booteval.tables.columns import bare
from booteval.tables.frames import assemble, is_prose, require_bytes
from booteval.tables.options import ONLY_COLUMN
from booteval.tables.paths import Lines, References
from booteval.tables.readers.files import encoding_of
from booteval.tables.readers.grid import is_number
from booteval.tables.readers.trec_files import trec_layout
from booteval.tables.readers.utterances import with_utterance_ids
from booteval.tables.selection import without_blank_ends
from booteval.tables.spelling import numbers_if_safe
from booteval.tables.table import Table
from booteval.tables.texts import stripped

_TABLE_SUFFIXES = (".json", ".jsonl", ".arff")
_DELIMITED_SUFFIXES = (".csv", ".tsv")
_NO_TABLE = (
    *("missing_header", "ragged_row", "malformed_csv", "duplicate_column"),
    *("summary_row", "empty_data", "not_a_table"),
)
_ROWS_PER_LABEL = 5
_HEADER_WORDS = re.compile(
    r"(?i)(\w+[ _])?(label|class|pred|predicted|prediction|target|truth|gold|score|output|text|sentence|ref"
    r"|reference|hyp|hypothes[ei]|translation|transcript|transcription)s?"
)


def read_lines_or_table(source: Lines, read_table: Callable[[], Table], limits: Limits) -> Table:
    """The table in a file that names one of the job's columns, or else the file's lines as one column."""
    file = source.file
    path = Path(file.source) if isinstance(file.source, str | PathLike) else None
    if path is None or not path.is_file() or path.suffix.lower() in _TABLE_SUFFIXES:
        return read_table()
    is_delimited = path.suffix.lower() in _DELIMITED_SUFFIXES
    with path.open("rb") as binary:
        start = binary.read(4096).decode(errors="replace")
    try:
        table = read_table()
        if _names_any(table.frame.columns, source) or (is_delimited and table.frame.width > 1):
            return table
        if {"doc_id", "category_id", "structure"} & set(table.frame.columns):  # a tool's own format
            return table
    except InputError as error:
        first_line = start.partition("\n")[0].lstrip("\ufeff")
        has_header = _names_any(re.split(r"[,;\t|]", first_line), source) and not is_prose(first_line)
        if has_header or (error.code not in _NO_TABLE and not _holds_sentences(start)):
            raise
    require_bytes(path.stat().st_size, limits)
    content = path.read_bytes()
    try:
        text = content.decode(encoding_of(content, file.charset))
    except UnicodeError:  # a table of some other format, which lacks the columns
        return read_table()
    lines = stripped(pl.Series(ONLY_COLUMN, (is_delimited and _only_cells(text)) or _lines(text)))
    if file.header:
        lines = _without_header(lines, is_delimited)
    *ids, values = with_utterance_ids(lines, source.has_ids, whole=not file.header)
    frame = assemble([*ids, values if file.as_text else numbers_if_safe(values)], limits)
    return Table(frame, hashlib.sha256(content).hexdigest(), str(path))


def _names_any(names: list[str], source: Lines) -> bool:
    stems = {bare(part.strip('"')) for name in names for part in (name, name.partition(".")[0])}
    return any("*" in name or bare(name) in stems for name in source.columns if name != ONLY_COLUMN)


def _lines(text: str) -> list[str]:
    """A lone carriage return ends a line only in a file that has no other line ends."""
    end = r"\r*\n" if "\n" in text.rstrip() else r"\r*\n|\r"
    return re.split(end, re.sub(rf"({end})\Z", "", text))


def _only_cells(text: str) -> list[str] | None:
    """The cells of a CSV file with one column, without their quotes. None for any other text."""
    try:
        rows = list(csv.reader(io.StringIO(text, newline="\n"), strict=True))
    except csv.Error:
        return None
    is_one_column = len({len(row) for row in rows if row}) == 1 and not any(any(row[1:]) for row in rows)
    return list(map("".join, rows)) if is_one_column else None


def _without_header(lines: pl.Series, is_delimited: bool) -> pl.Series:
    """A CSV file's first line is its header if it is unlike the rest. Plain text has none, so there it is refused."""
    first, rest = lines[0], lines.slice(1).drop_nulls()
    if first is None or (rest == first).any():
        return lines
    above_sentences = 2 * rest.str.contains(r"\S\s+\S+\s+\S").sum() > len(rest)
    if is_delimited and above_sentences and re.fullmatch(r"[\w.-]*\w", first):
        return lines.slice(1)
    if is_number(first):
        return lines
    is_name = _HEADER_WORDS.fullmatch(first) or (len(rest) and all(map(is_number, rest.head(100))))
    if is_name and is_delimited:
        return lines.slice(1)
    above_labels = not above_sentences and 0 < rest.n_unique() * _ROWS_PER_LABEL <= len(rest)
    if is_name or above_labels or re.search(r"(?i)(^|[,;\t])\"?\w*id\"?[,;\t]", first):
        raise InputError(
            "ambiguous_header",
            f"The first line, {quote(first)}, seems to be a column's name. If it is, name that column, "
            "as y_true or y_pred. If it is a value, say that there is no header (--no-header).",
        )
    return lines


def _holds_sentences(start: str) -> bool:
    """Whether a file starts with sentences, whose quotes, commas and brackets may break a table's reader."""
    lines = [line for line in start.splitlines() if line.strip()]
    if "\0" in start or start.startswith('{"') or trec_layout(start):
        return False
    worded = [line for line in lines if re.search(r"[^\W\d] [^\W\d]|[\u0e00-\u9fff]{3}", line)]
    return 2 * len(worded) > len(lines)


def read_references(source: References, read: Callable[[Lines], Table], limits: Limits) -> Table:
    """Files side by side, as the columns of a list in `y_true`. They pair by line, or by their utterance ids."""
    tables = [read(Lines(file, (), source.has_ids)) for file in source.files]
    for table in tables:
        if table.frame.columns not in ([ONLY_COLUMN], ["id", ONLY_COLUMN]):
            detail = f"{table.name!r} is a table. Several truths must be plain text, with a reference on each line."
            raise InputError("invalid_data", detail, "/data")
    first, *others = tables = without_blank_ends(tables)
    frames = [table.frame.rename({ONLY_COLUMN: f"y_true.{i}"}) for i, table in enumerate(tables)]
    if all("id" in frame.schema for frame in frames):
        columns = pl.concat(frames, how="align").get_columns()
    else:
        columns = [frame.get_columns()[-1] for frame in frames]
        for table in others:
            if (lines := table.frame.height) != first.frame.height:
                detail = f"{first.name!r} has {first.frame.height:,} lines and {table.name!r} has {lines:,}."
                raise InputError(
                    "unequal_lengths", f"{detail} Leave a line blank where a reference is lacking."
                )
    digest = hashlib.sha256("".join(table.sha256 for table in tables).encode()).hexdigest()
    return Table(assemble(columns, limits), digest, first.name)
