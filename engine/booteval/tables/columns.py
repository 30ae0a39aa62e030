"""A table's column in its role: as numbers, as groups or as times."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from booteval.arrays import Bools, Floats, Indices, Ints
from booteval.errors import InputError, RowError, quote, quote_all, suggest
from booteval.kernels.compiler import kernel
from booteval.tables.frames import is_prose, not_a_table
from booteval.tables.texts import FIRST_ROWS, few_texts

MISSING_MARKS = ("", "na", "n/a", "nan", "null", "none", "#n/a", "<na>", "-", "?", ".")
"""How an empty cell is spelled, in lower case. These mean missing only among numbers, booleans or dates."""
ROW = "\0row"
"""The column in which some of a table's rows keep their places in it."""
BOOLEANS = {"true": 1, "false": 0}
OUTCOMES = BOOLEANS | {"pass": 1, "fail": 0, "yes": 1, "no": 0, "correct": 1, "incorrect": 0}
"""The words that a ready score may be."""
LARGEST_NUMBER = 1e50  # fourth powers of sums must stay finite

_SMALL_TALLY = 4096
_CLOCKS = ("", " %H:%M:%S%.f", " %H:%M", "T%H:%M:%S%.f", "T%H:%M", " %I:%M:%S %p", " %I:%M %p")
_ZONED = ("T%H:%M:%S%.f%#z", " %H:%M:%S%.f%#z")
_NUMERIC_DAYS = ("%d/%m/%y", "%m/%d/%y", "%d/%m/%Y", "%m/%d/%Y")
_DAYS = (
    *(day.replace("/", mark) for day in ("%Y/%m/%d", *_NUMERIC_DAYS) for mark in "-/."),
    *("%d %B %Y", "%B %d, %Y", "%B %d %Y", "%d-%B-%y", "%d-%B-%Y", "%A, %B %d, %Y", "%Y-%m", "%B %Y"),
)


class NotRead(Exception):
    """The job needs a column that was left out when the table was read."""


def look_up(names: Sequence[str], wanted: str) -> str | None:
    """The column of that name; failing that, the only one that differs by letter case, spaces, `_` or `-`."""
    if wanted in names:
        return wanted
    spelled = bare(wanted)
    alike = [name for name in names if bare(name) == spelled]
    if len(alike) > 1:
        raise InputError(
            "ambiguous_column", f"{quote(wanted)} could be {quote_all(alike)}. Name one exactly."
        )
    return alike[0] if alike else None


def spellings(names: Sequence[str], known: Collection[str]) -> list[str]:
    """One file's names as another's `known` ones spell them, where just one on each side can be meant."""
    ours, theirs = [name for name in names if name not in known], sorted(set(known).difference(names))
    once = Counter(map(bare, ours)) + Counter(map(bare, theirs))
    meant = {bare(name): name for name in theirs if once[bare(name)] == 2}
    return [name if name in known else meant.get(bare(name), name) for name in names]


@lru_cache(maxsize=1024)
def bare(name: str) -> str:
    """A column's name without what may differ between its spellings."""
    return re.sub(r"[\s_-]", "", unicodedata.normalize("NFKC", name)).casefold()


def find(names: Sequence[str], wanted: str, pointer: str) -> str:
    """As `look_up`, for a column that must exist."""
    name = look_up(names, wanted)
    if name is None:
        raise absent_column(
            names, f"There is no column {quote(wanted)}.{suggest(wanted, names)} The columns are", pointer
        )
    return name


def absent_column(names: Sequence[str], opening: str, pointer: str) -> InputError:
    """The error for a column that a table lacks. The table's columns follow the `opening` of the message."""
    names = [name for name in names if not name.startswith("\0")]
    if names and all(map(is_prose, names)):
        return not_a_table(", ".join(names), pointer)
    return InputError("unknown_column", f"{opening} {quote_all(names)}.", pointer)


def tally(codes: Indices, size: int, weights: Floats | None = None) -> NDArray[Any]:
    """As `np.bincount`, for codes that are all below `size`, and several times as fast."""
    if (
        weights is not None
        or size > _SMALL_TALLY
        or len(codes) < _SMALL_TALLY
        or codes.dtype not in (np.uint8, np.int32)
    ):
        return np.bincount(codes, weights, size)
    counts = np.zeros((4, size), np.int64)
    if not _tally(np.ascontiguousarray(codes).view(f"u{codes.itemsize}"), counts):
        raise ValueError(f"A code is not from 0 to {size - 1}.")
    totals: Indices = counts.sum(axis=0)
    return totals


@kernel
def _tally(codes: Indices, counts: Indices) -> bool:
    """Neighbours go to different rows of `counts`, so that equal ones do not wait for each other."""
    for place in range(len(codes)):
        if codes[place] >= counts.shape[1]:
            return False
        counts[place & 3, codes[place]] += 1
    return True


def distinct(values: NDArray[Any]) -> tuple[Ints, NDArray[Any]]:
    """Each value's index among the sorted distinct values, and those values."""
    if values.dtype.kind in "biu" and values.size:
        numbers = values.view(np.uint8) if values.dtype.kind == "b" else values
        low, high = int(numbers.min()), int(numbers.max())
        if high - low < max(values.size, 256) and high < 2**62:  # a table look-up beats a sort
            shifted = np.subtract(numbers, low, dtype=np.int64 if low < 0 else None) if low else numbers
            offsets = shifted.astype(np.int32)
            present = (
                np.ones(high - low + 1, np.bool_) if high - low < 2 else tally(offsets, high - low + 1) > 0
            )
            kinds = (np.flatnonzero(present) + low).astype(values.dtype)
            return offsets if present.all() else (np.cumsum(present, dtype=np.int32) - 1)[offsets], kinds
    kinds, inverse = np.unique(values, return_inverse=True)
    return inverse.astype(np.int32), kinds


def combinations(groups: Sequence[Ints]) -> Ints:
    """Each row's index among the combinations of several groupings that occur, in their order."""
    combined = groups[0]
    for group in groups[1:]:
        combined = distinct(combined.astype(np.int64) * (int(group.max()) + 1) + group)[0]
    return combined


@dataclass(frozen=True)
class Column:
    """A column, the request field that named it, and the table row that each value came from."""

    stored: pl.Series
    pointer: str
    rows: Indices | None = None
    literal: bool = False
    """Whether the file shows that `NA` is a value here."""

    def __post_init__(self) -> None:
        if isinstance(dtype := self.stored.dtype, pl.Null):
            raise NotRead(self.stored.name)
        if isinstance(dtype, pl.Categorical):
            object.__setattr__(self, "stored", self.stored.cast(pl.String))
            object.__setattr__(self, "literal", True)

    @cached_property
    def series(self) -> pl.Series:
        """The values, with labels that are `stored` as codes written out."""
        return self.stored.cast(pl.String) if isinstance(self.stored.dtype, pl.Enum) else self.stored

    def head(self, rows: int) -> "Column":
        """The first rows."""
        return Column(self.stored.slice(0, rows), self.pointer, self.rows, self.literal)

    @classmethod
    def of(cls, frame: pl.DataFrame, name: str, pointer: str, rows: Indices | None = None) -> "Column":
        """The named column, on the given rows or on all."""
        names, places = frame.columns, rows
        series = frame.get_column(find(names, name, pointer))
        if ROW in names:
            places = frame[ROW].to_numpy() if rows is None else frame[ROW].to_numpy()[rows]
        return cls(series if rows is None else series[rows], pointer, places)

    def error(self, code: str, position: int, problem: str) -> InputError:
        """An error about one value, which names the column and the row."""
        row = position if self.rows is None else int(self.rows[position])
        error = RowError(code, f"Column {quote(self.stored.name)}, row {row + 1}: {problem}", self.pointer)
        error.row = row
        return error

    def refuse(self, wrong: Bools, code: str, problem: str) -> None:
        """Raise for the first value that is wrong; `problem` follows that value in the message."""
        if wrong.any():
            position = int(wrong.argmax())
            value = self.series[position]
            raise self.error(
                code, position, f"{'an empty cell' if value is None else quote(value)} {problem}"
            )

    def numbers(self, words: dict[str, int] = BOOLEANS, infinite: bool = False) -> Floats:
        """Finite numbers, with NaN for a missing one. Ready scores may also be `infinite`."""
        if len(self.stored) > FIRST_ROWS and isinstance(self.stored.dtype, pl.String | pl.Enum):
            self.head(FIRST_ROWS).numbers(words, infinite)  # text fails here, without a pass over all rows
        series = self.series
        if series.dtype.is_temporal():
            self.refuse(series.is_not_null().to_numpy(), "not_a_number", "is a date, not a number.")
        elif not (series.dtype.is_numeric() or series.dtype == pl.Boolean):
            text = series.cast(pl.String).str.strip_chars().str.to_lowercase()
            spelled = text.str.replace("−", "-", literal=True).replace({k: str(v) for k, v in words.items()})
            percent = spelled.str.ends_with("%")
            series = (_as_fractions(spelled) if percent.any() else spelled).cast(pl.Float64, strict=False)
            if percent.any():
                bare_number = (~percent & (series.abs() > 1)).fill_null(False).to_numpy()
                self.refuse(
                    bare_number, "ambiguous_number", "lacks the % that other rows have. Write all alike."
                )
            wrong = series.is_null() & ~text.is_in(MISSING_MARKS).fill_null(True)
            self.refuse(
                wrong.to_numpy(), "not_a_number", "is not a number. Correct it, or name another column."
            )
        floats = series if series.dtype.is_float() else series.cast(pl.Float64)
        values: Floats = floats.to_numpy().astype(np.float64, copy=False)
        if not -LARGEST_NUMBER <= values.min(initial=0) <= values.max(initial=0) <= LARGEST_NUMBER:  # or NaN
            problem = "is infinite or too large. Correct the value."
            self.refuse(
                (np.abs(values) > LARGEST_NUMBER) & ~(infinite & np.isinf(values)), "not_finite", problem
            )
        return values

    def codes(self) -> tuple[Ints, list[Any]]:
        """Each value's index among the sorted distinct values, or -1 if it is missing; and those values."""
        dtype = self.stored.dtype
        series = self.stored.fill_nan(None) if dtype.is_float() else self.stored
        is_text = dtype in (pl.String, pl.Enum)
        if (dtype.is_numeric() or dtype == pl.Boolean) and not series.has_nulls():
            codes, values = distinct(series.to_numpy())
            return codes, values.tolist()
        few = few_texts(series) if is_text else None
        known = few[1] if few else sorted(value for value in series.unique().to_list() if value is not None)
        if not is_text:
            indices = series.rank("dense") - 1
        elif all(unicodedata.is_normalized("NFKC", text) for text in known):
            if few:
                return few[0].astype(np.int32), known
            indices = self.series.cast(pl.Enum(known)).to_physical()
        else:  # one text may be encoded in several ways
            normalized = {text: unicodedata.normalize("NFKC", text) for text in known}
            return Column(self.series.replace(normalized), self.pointer).codes()
        if indices.has_nulls():
            indices = indices.cast(pl.Int32).fill_null(-1)
        return indices.to_numpy().astype(np.int32), known

    def mapped(self, function: Callable[[Any], Any], missing: Any) -> NDArray[Any]:
        """For each row, a function of its value. That is called once for each distinct one."""
        codes, values = self.codes()
        return np.array([*map(function, values), missing]).take(codes)

    def groups(self) -> Ints:
        """As `codes`, where every row must belong to a group."""
        codes, _ = self.codes()
        self.refuse(codes < 0, "missing_value", "cannot be put in a group. Fill it in.")
        return codes

    def times(self) -> pl.Series:
        """Numbers or dates, which may have been text. Every row must have one, and their order must be certain."""
        self.refuse(self.series.is_null().to_numpy(), "missing_value", "cannot be put in order. Fill it in.")
        if self.series.dtype != pl.String:
            return self.series
        text, remedy = self.series.str.strip_chars(), "Write dates as 2024-03-31."
        if not (numbers := text.cast(pl.Float64, strict=False)).has_nulls():
            return numbers
        if not (readings := date_readings(text)):
            raise self.error("not_a_date", 0, f"{quote(text[0])} is not a date. {remedy}")
        dates, *others = sorted(readings, key=pl.Series.null_count)
        self.refuse(
            dates.is_null().to_numpy(), "not_a_date", f"is not a date spelled like the first. {remedy}"
        )
        for other in (other for other in others if not other.has_nulls()):
            problem = f"may have the day or the month first, which changes the order. {remedy}"
            self.refuse((other.rank("dense") != dates.rank("dense")).to_numpy(), "ambiguous_date", problem)
        return dates

    def time_order(self) -> Ints:
        """Each row's place among the distinct `times`."""
        return Column(self.times().to_physical(), self.pointer, self.rows).groups()


def _as_fractions(text: pl.Series) -> pl.Series:
    """`16.7%` and `16,7 %` as `16.7e-2`, which parses to the very number that `0.167` does."""
    pointed = text.str.replace(r"^([+-]?[0-9]+),([0-9]{1,2}|[0-9]{4,})\s*%$", "${1}.${2}%")
    return pointed.str.replace(r"\s*%$", "e-2")


def as_dates(text: pl.Series, spelling: str) -> pl.Series:
    """Null where a value is not spelled so."""
    return text.str.to_datetime(spelling, strict=False, time_unit="us")


def date_readings(text: pl.Series) -> list[pl.Series]:
    """A column as dates, in each format that suits its first value."""
    return [as_dates(text, spelling) for spelling in date_spellings(text.drop_nulls()[0])]


def date_spellings(text: str) -> list[str]:
    """Every format that reads a text as a plausible date."""
    spellings = [day + clock for day in _DAYS for clock in _CLOCKS if "%d" in day or not clock]
    spellings += ["%Y-%m-%d" + clock for clock in _ZONED]
    years = (as_dates(pl.Series([text]), spelling).dt.year()[0] for spelling in spellings)
    return [spelling for spelling, year in zip(spellings, years, strict=True) if year and year >= 1000]
