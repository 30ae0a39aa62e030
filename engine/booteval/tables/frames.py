"""What every reader ends with: named columns of one length, within the limits."""

import math
import re
from collections.abc import Iterable
from itertools import islice

import polars as pl

from booteval.errors import InputError, quote
from booteval.limits import Limits

CELL_BYTES = 8
FEWER_COLUMNS = "Leave out the columns that the job does not need."

_FEWER_ROWS = (
    "Only one table of Parquet, with all models' columns, may be larger: "
    "read it locally, or give a service its URL, such as file:///data/scored/. "
    "Or merge identical rows and give a count column."
)
_UNREAD_NAMES = 1_000
_SMALL_CELLS = 2_000_000
_CELLS_PER_VALUE = 50
_UNNAMED = re.compile(r"Unnamed: \d+(\.\d+)?|__index_level_\d+__|\.\.\.\d+")
_INDEX_NAMES = {"index", "level_0", "rownames", "row.names"}


def column_name(header: object, position: int) -> str:
    """The name of a column. One without a header is called as pandas calls it.

    Polars would take `^a$` for a pattern, so such a name ends in a space, which looking it up ignores.
    """
    name = str(header).strip() or f"Unnamed: {position}"
    return f"{name} " if name.startswith("^") and name.endswith("$") else name


def is_row_number(column: pl.Series) -> bool:
    """Whether a column is the row index that pandas or R wrote beside the data."""
    if _UNNAMED.fullmatch(column.name):
        return True
    if not column.dtype.is_integer():
        return False
    if column.name == "X":  # R's name for an unnamed column that it read, and a common name for a feature
        return column.equals(pl.int_range(1, len(column) + 1, eager=True))
    return column.name.casefold() in _INDEX_NAMES and column.n_unique() == len(column)


def require_shape(rows: int, columns: int, limits: Limits) -> None:
    """Refuse a table of at least this shape before it is built."""
    limits.require("max_rows", rows, "or more rows", remedy=_FEWER_ROWS)
    limits.require("max_columns", columns, "columns", remedy=FEWER_COLUMNS)
    require_bytes(rows * columns * CELL_BYTES, limits)


def too_sparse(rows: int, columns: int, values: int) -> bool:
    """Whether a table of this shape would be large, and out of all proportion to the values that it holds."""
    return rows * columns > max(_SMALL_CELLS, _CELLS_PER_VALUE * values)


def require_bytes(size: int, limits: Limits) -> None:
    """Refuse data that takes `size` bytes once unpacked."""
    limits.require("max_decompressed_bytes", size, "bytes of unpacked data", remedy=FEWER_COLUMNS)


def width_read(frame: pl.DataFrame) -> int:
    """How many of a table's columns take memory."""
    return sum(dtype != pl.Null for dtype in frame.dtypes)


def assemble(columns: Iterable[pl.Series], limits: Limits, names: Iterable[object] = ()) -> pl.DataFrame:
    """The frame of a `Table`. An exact copy of a column is left out, as is an empty one without a name.

    NaN becomes null. Of `names`, which are all that the source has, those that were not read stay for messages.
    """
    named: dict[str, pl.Series] = {}
    for column in columns:
        if column.dtype.is_float() and math.isnan(column.sum()):
            column = pl.Series(column.name, column.to_numpy(), nan_to_null=True)
        if column.null_count() == len(column) and _UNNAMED.fullmatch(column.name):
            continue
        earlier = named.setdefault(column.name, column)
        if earlier is not column and not earlier.equals(column):
            detail = f"Two different columns are both called {quote(column.name)}. Rename or remove one."
            raise InputError("duplicate_column", detail)
    if not named:
        raise no_rows()
    first, *others = named.values()
    for column in others:
        if len(column) != len(first):
            raise InputError(
                "unequal_lengths",
                f"Column {quote(column.name)} has {len(column):,} values, but {quote(first.name)} has "
                f"{len(first):,}. Every column needs one value per row.",
            )
    require_shape(len(first), len(named), limits)
    if all(column.null_count() == len(column) for column in named.values()):
        raise no_rows()
    read = {name.partition(".")[0] for name in named} | named.keys()
    every = dict.fromkeys(column_name(name, position) for position, name in enumerate(names))
    unread = islice(
        (name for name in every if name not in read and not _UNNAMED.fullmatch(name)), _UNREAD_NAMES
    )
    return pl.DataFrame(
        [first, *others, *(pl.Series(name, [None]).new_from_index(0, len(first)) for name in unread)]
    )


def is_prose(text: str) -> bool:
    """Whether text reads as a sentence or as a program's message, and not as a column's name or a row of values."""
    return re.search(r"(?:[^\W\d]{2}\S* +){3}\S|\w(?:: +| = |=)[-\d.]", text) is not None


def not_a_table(first_line: str, pointer: str = "") -> InputError:
    """The error for text, such as a program's output, that has no rows and columns."""
    detail = (
        f"The file is no table: it starts with {quote(first_line)}, and not with the columns' names. Send a row "
        "for each example. For plain text with a segment on each line, give the references as the truth (--truth)."
    )
    return InputError("not_a_table", detail, pointer)


def no_rows() -> InputError:
    """The error for data without a single value."""
    return InputError(
        "empty_data", "The data has no rows. It needs column names and at least one row of values."
    )
