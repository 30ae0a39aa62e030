"""Columns of text to numbers and booleans, only where that loses nothing."""

import polars as pl

from booteval.errors import InputError, quote

_SAMPLE = 32
_ID_LIKE = r"^[+-]?(0[0-9]|[0-9]{16,}$)"
_POINT_OR_THOUSANDS = r"^[+-]?([0-9]{1,3}|[1-9][0-9]{0,2}\.[0-9]{3})$"
_SHORT_DECIMAL = r"^[0-9]{1,3}\.[0-9]{1,3}$"
_SPACES = " '’\u00a0\u202f"


def _style(mark: str, grouping: str) -> str:
    """The pattern of a number with this decimal mark. Groups of two are the Indian way."""
    group = f"[{grouping}{_SPACES}]"
    grouped = f"[1-9][0-9]{{0,2}}({group}[0-9]{{3}})+"
    grouped += f"|[1-9][0-9]?([{grouping}][0-9]{{2}})+[{grouping}][0-9]{{3}}"
    return f"^[+−-]?([0-9]*|{grouped})([{mark}][0-9]*)?([eE][+-]?[0-9]+)?$"


_STYLES = {".": _style(".", ","), ",": _style(",", ".")}


def plain_numbers(text: pl.Series) -> pl.Series:
    """The column as numbers if every cell is one, and none could be an id or have two meanings."""
    if text.dtype != pl.String or _undecided(present := text.drop_nulls()):
        return text
    numbers = _cast(text, present)
    return text if numbers is None else numbers


def settle(columns: list[pl.Series], separator: str) -> list[pl.Series]:
    """Convert the text columns that need the whole file: decimal commas, thousands and booleans.

    Whether `1.234` and `1,234` are a little over one or over a thousand follows from the file's other
    numbers. Words among the numbers, such as `NA`, keep a column text, now with decimal points.
    """
    readings = [_possible_marks(column) for column in columns]
    proven = {marks for marks in readings if len(marks) == 1}
    settled = []
    for column, marks in zip(columns, readings, strict=True):
        if column.dtype != pl.String:
            settled.append(column)
        elif marks:
            mark = marks if len(marks) == 1 else _choose_mark(column, proven, separator)
            text = _with_points(column, mark)
            numbers = _cast(text, text.drop_nulls())
            settled.append(text if numbers is None else numbers)
        elif _all_match(column.drop_nulls(), "^(?i:true|false)$"):
            settled.append(column.str.len_bytes() == len("true"))
        else:
            settled.append(column)
    return settled


def _all_match(text: pl.Series, pattern: str) -> bool:
    """Most columns fail on their first cells."""
    return len(text) > 0 and all(part.str.contains(pattern).all() for part in (text.head(_SAMPLE), text))


def _undecided(present: pl.Series) -> bool:
    return present.str.contains(".", literal=True).any() and _all_match(present, _POINT_OR_THOUSANDS)


def _cast(text: pl.Series, present: pl.Series) -> pl.Series | None:
    if present.is_empty():
        return None
    for dtype in (pl.Int64, pl.Float64):
        if present.head(_SAMPLE).cast(dtype, strict=False).has_nulls():
            continue
        numbers = text.cast(dtype, strict=False)
        if numbers.null_count() == text.null_count():
            lossy = present.str.contains(_ID_LIKE).any() or (
                dtype is pl.Float64 and _not_floats(present, numbers)
            )
            return None if lossy else numbers
    return None


def _not_floats(present: pl.Series, numbers: pl.Series) -> bool:
    """Words such as `Nan` and `inf` alone, or section numbers, where `1.1` and `1.10` differ."""
    short = present.filter(present.str.len_bytes() <= len("123.123"))
    short = short.filter(short.str.contains(_SHORT_DECIMAL)).unique()
    return not numbers.is_finite().any() or short.cast(pl.Float64).n_unique() < len(short)


def _possible_marks(column: pl.Series) -> str:
    """The decimal marks under which each cell with a digit is a number; "" if there is nothing to decide."""
    if column.dtype == pl.Float64:
        return "." if any((part != part.floor()).any() for part in (column.head(_SAMPLE), column)) else ""
    if column.dtype != pl.String or not column.str.contains("[0-9]").any():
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
