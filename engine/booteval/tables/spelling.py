"""Columns of text to numbers and booleans, only where that loses nothing."""

import re
from typing import Any

import polars as pl

from booteval.errors import InputError, quote

_SAMPLE = 32
_ID_LIKE = r"^[+-]?(0[0-9]|[0-9]{16,}$)"
_POINT_OR_THOUSANDS = r"^[+-]?([0-9]{1,3}|[1-9][0-9]{0,2}\.[0-9]{3})$"
_SHORT_DECIMAL = r"^[0-9]{1,3}\.[0-9]{1,3}$"
_PADDED_DECIMAL = r"^[0-9]{1,3}\.[0-9]{1,2}0$"
_NUMBER_START = r"[+-]?\.?[0-9]"
_WORD_WITH_DIGIT = re.compile(r"[a-df-zA-DF-Z].*[0-9]")  # such as an id, which no style takes for a number
_SPACES = " '’\u00a0\u202f"


def _style(mark: str, grouping: str) -> str:
    """The pattern of a number with this decimal mark. Groups of two are the Indian way."""
    group = f"[{grouping}{_SPACES}]"
    grouped = f"[1-9][0-9]{{0,2}}({group}[0-9]{{3}})+"
    grouped += f"|[1-9][0-9]?([{grouping}][0-9]{{2}})+[{grouping}][0-9]{{3}}"
    return f"^[+−-]?([0-9]*|{grouped})([{mark}][0-9]*)?([eE][+-]?[0-9]+)?$"


_STYLES = {".": _style(".", ","), ",": _style(",", ".")}


def numbers_if_safe(text: pl.Series) -> pl.Series:
    """The column as numbers if every cell is one, and none could be an id or have two meanings."""
    numbers = _as_numbers(text)
    return text if numbers.dtype == pl.Float64 and _all_match(text, _POINT_OR_THOUSANDS) else numbers


def settle(columns: list[pl.Series], separator: str) -> list[pl.Series]:
    """Convert the text columns that need the whole file: decimal commas, thousands and booleans.

    Whether `1.234` and `1,234` are a little over one or over a thousand follows from the file's other
    numbers. Words among the numbers, such as `NA`, keep a column text, now with decimal points.
    """
    readings = [_possible_marks(column) for column in columns]
    proven = {marks for marks in readings if len(marks) == 1}

    def settled(column: pl.Series, marks: str) -> pl.Series:
        if column.dtype != pl.String:
            return column
        if marks:
            mark = marks if len(marks) == 1 else _choose_mark(column, proven, separator)
            return _as_numbers(_with_points(column, mark))
        return column.str.len_bytes() == len("true") if _all_match(column, "^(?i:true|false)$") else column

    return list(map(settled, columns, readings))


def _first(column: pl.Series) -> list[Any]:
    """Most columns show what they are in their first values, which costs far less than a query."""
    return (column.drop_nulls() if column.null_count() else column).slice(0, _SAMPLE).to_list()


def _all_match(text: pl.Series, pattern: str) -> bool:
    first = _first(text)
    return bool(first) and all(re.match(pattern, cell) for cell in first) and text.str.contains(pattern).all()


def _as_numbers(text: pl.Series) -> pl.Series:
    """The text itself if a cell is no number, or if numbers would lose something."""
    first = _first(text)
    if not any(re.match(_NUMBER_START, cell) for cell in first):  # words such as `Nan` and `inf` alone too
        return text
    whole = all(cell.lstrip("+-").isdigit() for cell in first)
    for dtype in (pl.Int64, pl.Float64) if whole else (pl.Float64,):
        numbers = text.cast(dtype, strict=False)
        if numbers.null_count() == text.null_count():
            return text if _spelling_matters(text) else numbers
    return text


def _spelling_matters(text: pl.Series) -> bool:
    """Ids such as `007`, and section numbers, among which `1.1` and `1.10` differ."""
    if text.str.len_bytes().max() == 1 or not text.str.contains(f"{_ID_LIKE}|{_PADDED_DECIMAL}").any():
        return False
    short = text.filter(text.str.contains(_SHORT_DECIMAL)).unique()
    return text.str.contains(_ID_LIKE).any() or short.cast(pl.Float64).n_unique() < len(short)


def _possible_marks(column: pl.Series) -> str:
    """The decimal marks under which each cell with a digit is a number; "" if there is nothing to decide."""
    if column.dtype == pl.Float64:
        return "." if any(value % 1 for value in _first(column)) or (column != column.floor()).any() else ""
    if column.dtype != pl.String or any(map(_WORD_WITH_DIGIT.match, _first(column))):
        return ""
    if not any(c.str.contains("[0-9]").any() for c in (column.head(1), column)):
        return ""
    for cells in (column.drop_nulls().head(_SAMPLE), column):
        numeric = cells.filter(cells.str.contains("^([^#].*)?[0-9]"))  # a spreadsheet's #DIV/0! is a word
        marks = "".join(mark for mark, style in _STYLES.items() if numeric.str.contains(style).all())
        if not marks:
            return ""
    if numeric.str.contains("[.,]").any():
        return marks
    return marks if numeric.str.contains(f"[−{_SPACES}]").any() else ""


def _choose_mark(column: pl.Series, proven: set[str], separator: str) -> str:
    doubtful = column.filter(column.str.contains("[0-9][.,][0-9]"))
    if doubtful.is_empty():
        return "."
    has_point = "." in doubtful[0]
    if has_point and "," not in proven and (proven or separator != ";"):
        return "."
    if len(proven) == 1 and not (has_point and separator == ","):
        return next(iter(proven))
    value = doubtful[0]
    raise InputError(
        "ambiguous_number",
        f"In column {quote(column.name)}, {quote(value)} could be a decimal or a whole number with a "
        "thousands separator, and the file's other numbers do not settle it. Save the file with commas "
        "between columns, decimal points and no thousands separators.",
    )


def _with_points(column: pl.Series, mark: str) -> pl.Series:
    grouping = "," if mark == "." else "."
    changes = dict.fromkeys(grouping + _SPACES, "") | {mark: ".", "−": "-"}
    cell = pl.first()
    respelled = pl.when(cell.str.contains("[0-9]")).then(cell.str.replace_many(changes)).otherwise(cell)
    return column.to_frame().select(respelled).to_series()
