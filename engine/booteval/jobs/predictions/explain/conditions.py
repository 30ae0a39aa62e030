"""The conditions that a column offers to the search: its common values, or ranges of its numbers and dates."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import combinations, pairwise
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from booteval.arrays import Bools, Floats, Indices
from booteval.jobs.notices import SMALL_SLICE
from booteval.schema.request import Wanted
from booteval.tables.columns import Column
from booteval.tables.times import as_times

_BINS = 20
_MOST_VALUES = 10_000
_QUANTILE_ROWS = 50_000


@dataclass(frozen=True)
class Conditions:
    """Each row's code in one column, and the conditions on it. Each holds the codes from a start to before a stop."""

    column: str
    codes: NDArray[np.uint16]
    starts: Indices
    stops: Indices
    wanted: list[Wanted]
    """Each condition, as `where` takes it."""

    def holds(self, condition: int) -> Bools:
        """The rows that meet a condition."""
        return (self.codes >= int(self.starts[condition])) & (self.codes < int(self.stops[condition]))


def conditions_of(column: Column, count: Floats | None) -> list[Conditions]:
    """Many whole numbers may be amounts or codes, so they get both kinds of condition."""
    ordered = column.stored if column.stored.dtype.is_numeric() else as_times(column)
    if ordered is None:
        kinds = [_by_value(column, count)]
    else:
        kinds = [_by_range(ordered.fill_nan(None) if ordered.dtype.is_float() else ordered)]
        if ordered.dtype.is_integer() and ordered.n_unique() > _BINS:
            kinds.append(_by_value(column, count))
    return [kind for kind in kinds if kind.wanted]


def _by_value(column: Column, count: Floats | None) -> Conditions:
    """The commonest values have the lowest codes, and all the rare ones share the last."""
    codes, values = column.codes()
    rows = np.bincount(codes + 1, count, len(values) + 1)
    common = np.argsort(-rows, kind="stable")[:_MOST_VALUES]
    common = common[(rows[common] >= SMALL_SLICE) & (rows[common] < rows.sum())]
    renumbered, starts = np.full(len(rows), len(common), np.uint16), np.arange(len(common))
    renumbered[common] = starts
    wanted = [values[code - 1] if code else None for code in common]
    wanted = [each if isinstance(each, int | float | None) else str(each) for each in wanted]
    return Conditions(column.stored.name, renumbered[codes + 1], starts, starts + 1, wanted)


def _by_range(series: pl.Series) -> Conditions:
    """All below an edge, all from it, and the spans between every other edge. Of few values, each alone too."""
    known = series.drop_nulls()
    known = known.filter(known.is_finite()) if known.dtype.is_float() else known
    some = known.sample(min(len(known), _QUANTILE_ROWS), seed=0).sort()
    values = known.unique().sort() if some.n_unique() <= _BINS else some
    is_few = len(values) <= _BINS
    marks = values
    if not is_few:  # any edge will do that lies nearer to one quantile than to the next
        marks = some.gather((np.arange(_BINS) * 2 + 1) * len(some) // (2 * _BINS)).unique().sort()
        marks = pl.concat([marks, some.filter(some > marks[0]).head(1)]).unique().sort()
    edges = [_roundest(*gap) for gap in pairwise(marks)]
    bins, cuts = len(edges) + 1, range(1, len(edges) + 1)
    codes = np.zeros(len(series), np.uint16)
    for edge in edges:
        codes += (series >= edge).fill_null(False).to_numpy()
    spelled: list[Any] = [_spelled(edge) for edge in edges]
    spans: dict[tuple[int, int], Wanted] = {(0, cut): {"under": spelled[cut - 1]} for cut in cuts}
    spans |= {(cut, bins): {"from": spelled[cut - 1]} for cut in cuts}
    for start, stop in combinations(cuts if is_few else cuts[1::2], 2):
        spans[start, stop] = {"from": spelled[start - 1], "under": spelled[stop - 1]}
    if is_few and edges and series.dtype.is_numeric() and (values == values.round()).all():
        spans |= {(code, code + 1): int(value) for code, value in enumerate(values)}
    if 0 < series.null_count() < len(series):
        codes[series.is_null().to_numpy()] = bins
        spans[bins, bins + 1] = None
    starts, stops = np.array(list(spans), np.intp).reshape(-1, 2).T
    return Conditions(series.name, codes, starts, stops, list(spans.values()))


def _roundest(low: Any, high: Any) -> Any:
    """The simplest number or time above `low` and not above `high`."""
    return next((each for each in _rounded_down(high, low) if low < each <= high), high)


def _rounded_down(high: Any, low: Any) -> Iterator[Any]:
    if isinstance(high, datetime):
        parts = high.timetuple()[:6]
        yield from (datetime(*parts[:kept], *(1, 1)[kept - 1 :]) for kept in range(1, 7))  # type: ignore[arg-type]
        return
    largest = math.ceil(math.log10(max(abs(low), abs(high))))
    for power in range(largest, largest - 7, -1):  # single precision holds so many digits
        for step in (10.0**power, 10.0**power / 2):
            edge = round(math.floor(round(high / step, 6)) * step, 1 - power)
            yield int(edge) if edge.is_integer() and abs(edge) < 1e15 else edge


def _spelled(edge: Any) -> Any:
    return edge.isoformat().removesuffix("T00:00:00") if isinstance(edge, datetime) else edge
