"""A grid of text cells, from a delimited file or a worksheet, to typed columns.

People put titles above a table, notes below it and blank rows inside it, and they join files whole,
headers included.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import chain

import polars as pl

from booteval.errors import InputError, quote, quote_all
from booteval.limits import Limits
from booteval.tables.background import in_background
from booteval.tables.columns import bare
from booteval.tables.frames import assemble, column_name, no_rows, require_shape
from booteval.tables.options import ALWAYS_READ, ReadOptions, numbered
from booteval.tables.spelling import numbers_if_safe, settle
from booteval.tables.texts import stripped

SAMPLE_ROWS = 200
"""How many rows are looked at to find the header."""

BLANK = "\0"
"""The first cell of a line that is blank, as opposed to a row of empty cells."""

REMARK = r"^(# |#$|\([0-9]+ rows?\)$|[-+=]{3,}$|```)"
PROSE = r": |\S \S+ \S"

_CELL_WORK = 32  # converting a cell takes about as long as hashing so many bytes
_NUMBER = re.compile(r"[+-]?[0-9]*[.,]?[0-9]+([eE][+-]?[0-9]+)?")
_UNIT_OR_RULE = r"^(:?-+:?|[%$€£]|[(\[][^0-9]*[)\]])$"
_MISSING = {"NA", "N/A", "NAN", "NULL"}
_NO_WORDS = _MISSING | {"TRUE", "FALSE"}
_TOTALS = {"total", "totals", "grand total"}
_ORANGE_ROLE = re.compile(r"(class|meta|ignore|weight)?( ?\S+=\S+)*")
_ORANGE_TYPES = {"continuous", "discrete", "string", "time"}
_IDENTIFYING = {"ytrue", "target", "id", ""}
_SUMMARIES = _TOTALS | {"sum", "average", "mean"}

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
    if _holds_values(rows[header], rows[header + 1 :]) and names != [str(i) for i in range(len(names))]:
        raise InputError(
            "missing_header",
            f"There is no header row: the first row holds values ({quote_all(names)}), not column names. Add one, "
            "such as y_true,y_pred, or say that there is none (--no-header, or header=false).",
        )
    return header


def _holds_values(row: Sequence[str], below: Rows) -> bool:
    """Whether each cell is a number or a label that its column holds again, and not just in copies of the row."""
    names = [cell for cell in row if cell]
    if len(set(names)) > 1:
        below = [other for other in below if other != row]
    elif len(names) == 1 and any(is_number(cell) for other in below for cell in other):
        below = []
    return all(
        is_number(cell) or any(other[i : i + 1] == [cell] for other in below)
        for i, cell in enumerate(row)
        if cell
    )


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
    header: Sequence[str],
    batches: Callable[[], Iterable[pl.DataFrame]],
    separator: str,
    limits: Limits,
    options: ReadOptions,
) -> pl.DataFrame:
    """The frame of a `Table`, from batches of stripped text under `header`.

    Each batch is converted at once, so the text of a large file is never in memory whole. If a column
    turns out to be text after all, the batches are read again, since its numbers have lost their spelling.
    """
    names = [column_name(name, i) for i, name in enumerate(header)]
    kept = options.positions(names, always=ALWAYS_READ)
    as_text = {i for i in kept if options.keeps_text(names[i])}
    parts = _converted(header, kept, batches(), as_text, limits)
    if mixed := {i for i, pieces in parts.items() if {pl.String} < _types(pieces)}:
        del parts
        parts = _converted(header, kept, batches(), as_text | mixed, limits)
    if not parts[0]:
        raise no_rows()
    columns = [_joined(pieces).alias(names[i]) for i, pieces in parts.items()]
    _refuse_totals(columns)
    settled = iter(settle([column for column in columns if not options.keeps_text(column.name)], separator))
    return assemble([c if options.keeps_text(c.name) else next(settled) for c in columns], limits, names)


def _converted(
    header: Sequence[str], kept: list[int], batches: Iterable[pl.DataFrame], as_text: set[int], limits: Limits
) -> dict[int, list[pl.Series]]:
    parts: dict[int, list[pl.Series]] = {i: [] for i in kept}
    rows, only_scores = 0, None
    converting: dict[int, Callable[[], pl.Series]] = {}
    for batch in batches:
        cells = _without_notes(batch)
        if header != numbered(len(header)):
            cells = _without_headers(cells, header)
        if not rows:
            cells = cells.slice(_describing_rows(cells))
        if only_scores is None and cells.height:
            only_scores = _may_be_scores(cells, header)
        if not only_scores and all(column.has_nulls() for column in cells.get_columns()):
            cells = cells.filter(pl.any_horizontal(pl.all().is_not_null()))
        rows += cells.height
        require_shape(rows, len(kept), limits)
        for i, converted in converting.items():  # the last batch, which was converted while this was read
            parts[i].append(converted())
        converting = {i: _converting(cells.to_series(i), i in as_text) for i in kept if cells.height}
    for i, converted in converting.items():
        parts[i].append(converted())
    return parts


def _converting(text: pl.Series, as_text: bool) -> Callable[[], pl.Series]:
    return (
        (lambda: text) if as_text else in_background(partial(numbers_if_safe, text), _CELL_WORK * len(text))
    )


def stripped_cells(cells: pl.DataFrame) -> pl.DataFrame:
    """A batch as `read_grid` takes it."""
    return pl.DataFrame([stripped(column) for column in cells.get_columns()])


def _may_be_scores(cells: pl.DataFrame, header: Sequence[str]) -> bool:
    """Whether an empty row may be one whose scores are all missing: no column is an id, a truth or text."""
    filled = [
        (name, column.drop_nulls().head(SAMPLE_ROWS)) for name, column in zip(header, cells, strict=True)
    ]
    filled = [(name, column) for name, column in filled if name or len(column)]
    return len(filled) == 1 or all(
        bare(name) not in _IDENTIFYING
        and all(is_number(cell) or cell.upper() in _NO_WORDS for cell in column)
        for name, column in filled
    )


def _describing_rows(cells: pl.DataFrame) -> int:
    """How many rows below the header say more about the columns: units, or Orange's types and roles."""
    if cells.height > 2:
        types, roles = ([cell for cell in row if cell] for row in cells.head(2).rows())
        flagged = all(map(_ORANGE_ROLE.fullmatch, roles)) and any(
            r.split()[0] in ("class", "meta") for r in roles
        )
        if flagged and not any(map(is_number, types)) and not _recurs(cells, 1):
            return 2
        if types and set(types) <= _ORANGE_TYPES and not _recurs(cells, 0):
            return 1 + (not roles)
    return int(_starts_with_units(cells))


def _recurs(cells: pl.DataFrame, row: int) -> bool:
    return any((column[row + 1 :] == column[row]).any() for column in cells if column[row])


def _without_notes(cells: pl.DataFrame) -> pl.DataFrame:
    """Leave out blank lines, remarks, and sentences after an empty row, that have their row to themselves."""
    if cells.width == 1 or not all(column.has_nulls() for column in cells.get_columns()[1:]):
        return cells
    first, alone = pl.first(), pl.all_horizontal(pl.nth(range(1, cells.width)).is_null())
    after_gap = pl.when(~alone).then(False).when(first.is_null() | (first == BLANK)).then(True).forward_fill()
    note = alone & ((first == BLANK) | first.str.contains(REMARK) | (first.str.contains(PROSE) & after_gap))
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
    units = list(filter(None, cells.row(0))) if cells.height > 1 else []
    if not units or not all(re.match(_UNIT_OR_RULE, unit) for unit in units):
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
    last = len(columns[0]) - 1
    while last and all(column[last] is None for column in columns) and len(columns[0]) - last < SAMPLE_ROWS:
        last -= 1
    column = next((column for column in columns if column[last] is not None), columns[0])
    word = str(column[last]).casefold().rstrip(":")
    if word not in _SUMMARIES or (column == column[last]).sum() > 1:
        return
    others = [other[: last + 1] for other in columns if other is not column and other[last] is not None]
    if all(is_number(str(other[-1])) for other in others) and (
        word in _TOTALS or (not others and len(columns) > 1) or any(map(_ends_with_summary, others))
    ):
        raise InputError(
            "summary_row",
            f"The last row starts with {quote(column[last])}, so it seems to sum up the others. Remove it or, if "
            "it is an observation, move it up.",
        )


def _ends_with_summary(column: pl.Series) -> bool:
    """Whether the last number is the sum or the mean of the others, to the digits that it shows."""
    text = column.cast(pl.String).str.replace(",", ".", literal=True)
    numbers, decimals = text.cast(pl.Float64, strict=False), len(text[-1].partition(".")[2].rstrip("0"))
    above, rounding = numbers[:-1].drop_nulls().to_numpy(), 0.51 * 10.0**-decimals if decimals else 0
    if len(above) < 2 or above.min() == above.max():
        return False
    return any(
        abs(numbers[-1] - summary) <= rounding + 1e-9 * abs(summary)
        for summary in (above.sum(), above.mean())
    )
