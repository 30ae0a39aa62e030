"""CSV and its kin. Polars parses each block of the file; one that it could misread goes to `csv`."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import TYPE_CHECKING, TextIO

import polars as pl

from booteval.errors import InputError, quote
from booteval.limits import MIB, Limits
from booteval.tables.frames import CELL_BYTES, require_bytes, require_shape
from booteval.tables.options import ReadOptions, numbered
from booteval.tables.readers.grid import (
    BLANK,
    PROSE,
    REMARK,
    SAMPLE_ROWS,
    find_header,
    is_number,
    read_grid,
    stripped_cells,
)
from booteval.tables.readers.quoting import standard_lines

if TYPE_CHECKING:
    from _csv import Reader

BLOCK_CHARACTERS = 8 * MIB
MAX_LINE_CHARACTERS = 16 * MIB

_SEPARATORS = "\t;|,"  # a tie goes to the one that is least likely inside a cell
_PADDING = ' \t\v\f"'  # without these, a cell of ASCII has nothing to strip, and an empty one is null
_QUOTED = "\uffff"  # no character
_NOTE = re.compile(f"{REMARK}|{PROSE}")

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))


@dataclass(frozen=True)
class _TextLayout:
    separator: str
    header: list[str]
    header_lines: int
    """The lines up to the end of the header."""
    quotes_text: bool = False
    """Whether all text is in quotes, as R has it, so that a bare NA is a missing value."""


def read_delimited(open_text: Callable[[], TextIO], limits: Limits, options: ReadOptions) -> pl.DataFrame:
    """The frame of a `Table`. `open_text` opens the file at its start, with line ends translated."""
    with open_text() as file:
        layout = _find_layout(_head(file), limits, options.header)

    def batches() -> Iterator[pl.DataFrame]:
        with open_text() as file:
            yield from _batches(file, layout, limits)

    frame = read_grid(layout.header, batches, layout.separator, limits, options)
    if layout.quotes_text:
        text = (column for column in frame if column.dtype == pl.String)
        return frame.with_columns(column.cast(pl.Categorical) for column in text if (column == "NA").any())
    return frame


def _lines(file: TextIO) -> Iterator[str]:
    while line := file.readline(MAX_LINE_CHARACTERS):
        if len(line) == MAX_LINE_CHARACTERS:
            raise InputError("malformed_csv", f"A line is longer than {MAX_LINE_CHARACTERS:,} characters.")
        yield line


def _head(file: TextIO) -> list[str]:
    lines, size = [], 0
    for line in islice(_lines(file), 10 * SAMPLE_ROWS):
        lines.append(line)
        size += len(line)
        if size > BLOCK_CHARACTERS:
            break
    return lines


def _reader(lines: Iterable[str], separator: str, strict: bool) -> "Reader":
    lines = standard_lines(lines, separator)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _sample(lines: list[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """The first rows, and the number of the line on which each ends."""
    reader = _reader(lines, separator, strict=False)
    rows, ends = [], []
    for row in islice(reader, SAMPLE_ROWS):
        rows.append([cell.strip() for cell in row])
        ends.append(reader.line_num)
    return rows, ends


def _find_separator(lines: list[str]) -> str:
    """The one that cuts the largest share of the rows into the same number of cells."""
    filled = [line.strip() for line in lines[:SAMPLE_ROWS] if line.strip()]
    if len(filled) > 1 and all(map(is_number, filled[1:])) and "," not in filled[0]:
        return ";"  # one column, perhaps with decimal commas

    def regular_rows(separator: str) -> tuple[int, int]:
        """How many rows have the commonest width above one, and how many have another."""
        widths = Counter(len(row) for row in _sample(lines, separator)[0] if any(row))
        regular = max((count for width, count in widths.items() if width > 1), default=0)
        return regular, widths.total() - regular

    text = "".join(lines)
    counts = {
        separator: regular_rows(separator) if separator in text else (0, 0) for separator in _SEPARATORS
    }
    best = max(counts, key=lambda separator: counts[separator][0] / max(sum(counts[separator]), 1))
    if counts[best][0] < 2 and (spaced := regular_rows(" "))[0] >= 2 and spaced[1] <= 1:
        return " "
    return best if counts[best][0] else ","


def _find_layout(lines: list[str], limits: Limits, has_header: bool) -> _TextLayout:
    separator = _find_separator(lines)
    rows, ends = _sample(lines, separator)
    if not has_header:
        widths = Counter(len(row) for row in rows if any(row)) or Counter([1])
        return _TextLayout(separator, numbered(widths.most_common(1)[0][0]), 0)
    position = find_header(rows)
    header, body = rows[position], [row for row in rows[position + 1 :] if any(row)]
    if header[0].startswith("# "):  # as NumPy writes it
        header[0] = header[0][2:].strip()
    elif header[0] == "#" and separator == " ":
        del header[0]
    row_names = {row[0] for row in body if len(row) == len(header) + 1 and row[-1]}
    if len(row_names) > len(body) / 2 and lines[ends[position]].startswith('"'):
        header.insert(0, "")  # R's write.table gives its quoted row names no header
    require_shape(0, len(header), limits)
    below = "".join(lines[ends[position] :][:SAMPLE_ROWS])
    words = (
        cell for row in body for cell in row if cell.isalpha() and cell not in ("NA", "TRUE", "FALSE", "NaN")
    )
    quoted = lines[ends[position] - 1].startswith('"') and all(
        f'"{word}"' in below for word in islice(words, 50)
    )
    return _TextLayout(separator, header, ends[position], quoted)


def _batches(file: TextIO, layout: _TextLayout, limits: Limits) -> Iterator[pl.DataFrame]:
    lines_read = sum(1 for _ in islice(_lines(file), layout.header_lines))
    if len(layout.header) == 1:
        file = io.StringIO(_without_spacing(file.read()))
    size = BLOCK_CHARACTERS * min(1 + len(layout.header) // 200, 12)  # each column of it has a fixed cost
    while block := file.read(size) + next(_lines(file), ""):
        lines, marked = block.count("\n"), layout.quotes_text and "NA" in block
        if marked:  # neither parser tells which cells were quoted
            block = block.replace('"NA"', f'"NA{_QUOTED}"')
        dense = lines * len(layout.header) <= len(block)  # Polars would pad any number of blank lines
        bare = block.isascii() and not any(sign in block for sign in _PADDING.replace(layout.separator, ""))
        if dense and (batch := _parse_regular(block, layout)) is not None:
            lines_read += lines
        else:
            (batch, lines_read), bare = _parse_irregular(block, file, lines_read, layout, limits), False
        if marked:
            batch = batch.select(pl.when(pl.all() != "NA").then(pl.all().str.replace_all(_QUOTED, "")))
        yield batch if bare else stripped_cells(batch)


def _without_spacing(text: str) -> str:
    """In one column a blank line is a missing value, unless it ends the file or every second line is one."""
    lines = text.count("\n")
    if text.startswith("\n") and not text.startswith("\n\n") and 2 * text.count("\n\n") + 2 >= lines > 2:
        return text[1:].replace("\n\n", "\n")
    return text[:-1] if text.endswith("\n\n") else text


def _parse_regular(block: str, layout: _TextLayout) -> pl.DataFrame | None:
    """None unless every row has exactly the header's cells, quoted as the standard says."""
    separator, width = layout.separator, len(layout.header)
    if separator == " " or ('"' in block and _has_loose_quotes(block, separator)):
        return None
    names = separator.join(map(str, range(width)))
    try:
        batch = pl.read_csv(f"{names}\n{block}".encode(), separator=separator, infer_schema=False)
    except pl.exceptions.PolarsError:
        return None
    if batch.to_series(width - 1).has_nulls():  # Polars pads a short row without a word
        separators = block.count(separator)
        if '"' in block:
            separators -= sum(batch.select(pl.all().str.count_matches(separator, literal=True).sum()).row(0))
        if separators != batch.height * (width - 1):
            return None
    return batch


def _has_loose_quotes(block: str, separator: str) -> bool:
    """Whether a quote stays open, or follows a backslash or spaces at the start of a cell."""
    padded = ' "' in block and re.search(f'[\n{separator}] +"', f"\n{block}") is not None
    return padded or '\\"' in block or block.count('"') % 2 == 1


def _parse_irregular(
    block: str, file: TextIO, lines_read: int, layout: _TextLayout, limits: Limits
) -> tuple[pl.DataFrame, int]:
    """Parse a block, and as much more of the file as its last row takes. Also gives the lines now read."""
    lines = io.StringIO(block).readlines()
    reader = _reader(chain(lines, _lines(file)), layout.separator, strict=True)
    width, line = len(layout.header), lines_read + 1
    cells: list[str] = []
    gap = False
    try:
        for row in reader:
            empty = not any(row)
            if len(row) == width:
                cells += row
            elif width == 1 and not row:
                cells.append("")
            elif not (empty and gap):  # one blank line stands for a run of them
                require_bytes(len(cells) * CELL_BYTES, limits)
                cells += _fitted(row, line, layout)
            gap, line = empty, lines_read + reader.line_num + 1
            if reader.line_num >= len(lines):
                break
    except csv.Error:
        raise InputError(
            "malformed_csv",
            f'Line {line:,} opens a quote (") that does not close at the end of its value. Put the whole '
            'value in quotes and double each quote inside it ("").',
        ) from None
    batch = pl.DataFrame([pl.Series(str(i), cells[i::width], pl.String) for i in range(width)])
    return batch, lines_read + reader.line_num


def _fitted(row: list[str], line: int, layout: _TextLayout) -> list[str]:
    """A row of another width than the header's, where it is certain that no value changes its column."""
    width = len(layout.header)
    if not any(map(str.strip, row)) or row[0].startswith("# "):
        return [BLANK if width > 1 else ""] + [""] * (width - 1)
    if len(row) > width and not any(map(str.strip, row[width:])):
        return row[:width]
    if len(row) < width and (
        not any(layout.header[len(row) :]) or (not row[1:] and _NOTE.search(row[0].strip()))
    ):
        return row + [""] * (width - len(row))
    model = f"the header on line {layout.header_lines:,}" if layout.header_lines else "a usual row"
    remedy = (
        f"Put quotes around values that hold {quote(layout.separator)}, or add the missing column name."
        if len(row) > width
        else "If the file is complete, keep a separator for each empty value."
    )
    raise InputError(
        "ragged_row",
        f"Line {line:,} has {len(row):,} value{'s' * (len(row) > 1)}, but {model} "
        f"has {width:,}: {quote(layout.separator.join(row))}. {remedy}",
    )
