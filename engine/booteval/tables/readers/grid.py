"""A grid of text cells, from a delimited file or a worksheet, to typed columns.

People put titles above a table, notes below it and blank rows inside it, and they join files whole,
headers included.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from itertools import chain

import polars as pl

from booteval.errors import InputError, quote, quote_all
from booteval.limits import Limits
from booteval.tables.frames import assemble, column_name, no_rows, require_shape, without_empty_rows
from booteval.tables.spelling import plain_numbers, settle

SAMPLE_ROWS = 200
"""How many rows are looked at to find the header."""

REMARK = r"^(# |#$|\([0-9]+ rows?\)$|[-+=]{3,}$|```)"
PROSE = r": |\S \S+ \S"

_NUMBER = re.compile(r"[+-]?[0-9]*[.,]?[0-9]+([eE][+-]?[0-9]+)?")
_UNIT_OR_RULE = r"^(:?-+:?|[%$€£]|[(\[][^0-9]*[)\]])$"
_MISSING = {"NA", "N/A", "NAN", "NULL"}
_TOTALS = {"total", "totals", "grand total", "sum"}
_SUMMARIES = _TOTALS | {"average", "mean"}

Rows = Sequence[Sequence[str]]


def is_number(cell: str) -> bool:
    """Whether a stripped cell looks like a number."""
    return _NUMBER.fullmatch(cell) is not None


def find_header(rows: Rows) -> int:
    """The position of the header among the first rows, whose cells are stripped."""
    filled = [sum(map(bool, row)) for row in rows]
    if not any(filled):
        raise no_rows()
    usual = sorted(count for count in filled if count)[sum(map(bool, filled)) * 3 // 4]
    # A header fills more than half of the columns, or all but the one of a row index.
    candidates = [
        i
        for i, row in enumerate(rows)
        if filled[i] > usual / 2 or (filled[i] == usual - 1 > 0 and not row[0])
    ]
    header = candidates[0]
    for later in candidates[1:]:
        if not _preamble(rows[header:later]):
            break
        if _supersedes(rows, later, header):
            header = later
    names = [cell for cell in rows[header] if cell]
    if all(map(is_number, names)) and names != [str(i) for i in range(len(names))]:
        raise InputError(
            "missing_header",
            f"The first row holds numbers ({quote_all(names)}), not column names. Add a header row, "
            "such as y_true,y_pred.",
        )
    return header


def _preamble(rows: Rows) -> bool:
    """Whether these rows could be lines such as `Model:,v2` above the table, and not a table themselves."""
    return len(rows) <= 12 and not any(row and is_number(row[0]) for row in rows)


def _supersedes(rows: Rows, position: int, header: int) -> bool:
    """Whether a row is a likelier header than an earlier one: words that its columns do not hold."""
    earlier, row, below = rows[header], rows[position], rows[position + 1 :]
    words = [cell for cell in row if cell]
    if len(set(words)) < len(words) or any(is_number(word) or word.upper() in _MISSING for word in words):
        return False
    pairs = [(name, cell) for other in below for name, cell in zip(row, other, strict=False) if cell]
    if not pairs or any(name == cell for name, cell in pairs):
        return False
    if earlier[0].startswith("#") or earlier[0].endswith(":"):
        return len(words) + (not row[0]) >= sum(map(bool, earlier))
    above_numbers = any(name and is_number(cell) for name, cell in pairs)
    fuller = len(words) > sum(map(bool, earlier)) + (not earlier[0])
    set_apart = not any(rows[position - 1]) and not any(map(is_number, chain(*rows[header:position])))
    return above_numbers and (fuller or set_apart)


def read_grid(
    header: Sequence[str], batches: Callable[[], Iterable[pl.DataFrame]], separator: str, limits: Limits
) -> pl.DataFrame:
    """The frame of a `Table`, from batches of text under `header`.

    Each batch is converted at once, so the text of a large file is never in memory whole. If a column
    turns out to be text after all, the batches are read again, since its numbers have lost their spelling.
    """
    parts = _converted(header, batches(), set(), limits)
    if mixed := {i for i, pieces in enumerate(parts) if {pl.String} < _types(pieces)}:
        del parts
        parts = _converted(header, batches(), mixed, limits)
    if not parts[0]:
        raise no_rows()
    columns = [_joined(pieces).alias(column_name(header[i], i)) for i, pieces in enumerate(parts)]
    _refuse_totals(columns)
    return assemble(settle(columns, separator), limits)


def _converted(
    header: Sequence[str], batches: Iterable[pl.DataFrame], as_text: set[int], limits: Limits
) -> list[list[pl.Series]]:
    parts: list[list[pl.Series]] = [[] for _ in header]
    rows = 0
    for batch in batches:
        cells = batch.select(pl.all().str.strip_chars()).select(pl.when(pl.all() != "").then(pl.all()))
        cells = without_empty_rows(_without_headers(_without_notes(cells), header))
        if not rows and _starts_with_units(cells):
            cells = cells.slice(1)
        rows += cells.height
        require_shape(rows, len(header), limits)
        if cells.height:
            for i, column in enumerate(cells.get_columns()):
                parts[i].append(column if i in as_text else plain_numbers(column))
    return parts


def _without_notes(cells: pl.DataFrame) -> pl.DataFrame:
    """Leave out remarks, and sentences after an empty row, that have their row to themselves."""
    if cells.width == 1 or not all(column.has_nulls() for column in cells.get_columns()[1:]):
        return cells
    first, alone = pl.first(), pl.all_horizontal(pl.nth(range(1, cells.width)).is_null())
    after_gap = pl.when(~alone).then(False).when(first.is_null()).then(True).forward_fill()
    note = alone & (first.str.contains(REMARK) | (first.str.contains(PROSE) & after_gap))
    return cells.filter(~note.fill_null(False))


def _without_headers(cells: pl.DataFrame, header: Sequence[str]) -> pl.DataFrame:
    """Leave out copies of the header."""
    named = [i for i, name in enumerate(header) if name]
    word = next((i for i in reversed(named) if not is_number(header[i])), None)
    if word is None or not (cells.to_series(word) == header[word]).any():
        return cells
    same = (pl.nth(i).str.strip_chars('\ufeff"').eq_missing(header[i]) for i in named)
    return cells.filter(~pl.all_horizontal(same))


def _starts_with_units(cells: pl.DataFrame) -> bool:
    """Whether the first row, and no other, holds only units such as `(kg)` or a Markdown table's rule."""
    if cells.height < 2 or not all(re.match(_UNIT_OR_RULE, cell) for cell in cells.row(0) if cell):
        return False
    pairs = zip(*cells.head(2).rows(), strict=True)
    if not any(unit and ("--" in unit or is_number(below or "")) for unit, below in pairs):
        return False  # they may be labels, as "-" and "(A)" often are
    return not any(column[1:].str.contains(_UNIT_OR_RULE).any() for column in cells if column[0])


def _types(pieces: list[pl.Series]) -> set[type[pl.DataType]]:
    return {type(piece.dtype) for piece in pieces if piece.null_count() < len(piece)}


def _joined(pieces: list[pl.Series]) -> pl.Series:
    types = _types(pieces)
    dtype = next((dtype for dtype in (pl.Float64, pl.Int64) if dtype in types), pl.String)
    return pl.concat(
        [piece if piece.dtype == dtype else piece.cast(dtype) for piece in pieces], rechunk=False
    )


def _refuse_totals(columns: list[pl.Series]) -> None:
    """A spreadsheet's row of totals would count as one more observation."""
    column = next((column for column in columns if column[-1] is not None), columns[0])
    word = str(column[-1]).casefold().rstrip(":")
    if word not in _SUMMARIES or (column == column[-1]).sum() > 1:
        return
    others = [other[-1] for other in columns if other is not column and other[-1] is not None]
    if all(is_number(str(value)) for value in others) and (word in _TOTALS or len(column) > 5):
        raise InputError(
            "summary_row",
            f"The last row starts with {quote(column[-1])}, so it seems to sum up the others. Remove it.",
        )
