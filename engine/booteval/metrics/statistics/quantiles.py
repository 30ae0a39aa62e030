"""Quantiles of a per-row value."""

import math
from dataclasses import dataclass

import numpy as np

from booteval.arrays import Array, Bools, Counts, Floats, Reducer
from booteval.kernels.compiler import kernel
from booteval.kernels.lanes import AHEAD, LANES, filled, fused, if_at_most, load, prefetch, store
from booteval.metrics.metric import (
    Arguments,
    Computation,
    IntervalFamily,
    RowValues,
)
from booteval.metrics.sample import Layout, Sample
from booteval.metrics.statistics.bins import Entries
from booteval.metrics.statistics.histograms import Ranking, Response
from booteval.metrics.statistics.sweeps import Order, Sweeps, run_kernel, sort_rows

_REACH = 10  # standard errors
_KEPT_REACH = 4
_SPARE_ROWS = np.array([-50, 50])  # for a tail so sparse that its error is no guide


@kernel
def _locate(counts: Counts, order: Order, q: float, weighted: bool, out: Floats) -> None:
    """Per group: the entries on either side of the quantile, and the total weight."""
    _row, unit, mass, _closes, ends = order
    for first in range(0, counts.shape[1], LANES):
        start = 0
        for group, end in enumerate(ends):
            total = filled(0)
            for entry in range(start, end):
                prefetch(counts, unit[min(entry + AHEAD, len(unit) - 1)], first)
                total = fused(mass[entry], load(counts, unit[entry], first), total)
            if weighted:
                lower, upper = total * (q - 1e-13), total * (q + 1e-13)
            else:
                lower = (total - 1) * q
                upper = lower + 1
            below, above, passed = filled(start), filled(start), filled(0)
            for entry in range(start, end - 1):
                prefetch(counts, unit[min(entry + AHEAD, len(unit) - 1)], first)
                passed = fused(mass[entry], load(counts, unit[entry], first), passed)
                below = if_at_most(passed, lower, entry + 1, below)
                above = if_at_most(passed, upper, entry + 1, above)
            store(out, 3 * group, first, below)
            store(out, 3 * group + 1, first, above)
            store(out, 3 * group + 2, first, total)
            start = end


def _near(order: Order, ordered: Floats, q: float, units: int) -> tuple[Order, Floats]:
    """Only the entries that a resample's quantile can reach. Those on either side are added up, unit by unit."""
    parts: list[tuple[Array, Array, Array]] = []
    ends = [0]
    for start, end in zip((0, *order.ends), order.ends, strict=False):
        unit, mass, values = order.unit[start:end], order.mass[start:end], ordered[start:end]
        passed = np.cumsum(mass)
        centre = int(passed.searchsorted(q * passed[-1]))
        error = np.linalg.norm(np.bincount(unit, mass * ((np.arange(len(unit)) <= centre) - q)))
        low, high = passed.searchsorted(q * passed[-1] + _REACH * error * np.array([-1, 1])) + _SPARE_ROWS
        low, high = (
            (max(low, 0), min(high, len(unit))) if high - low < len(unit) - 2 * units else (0, len(unit))
        )
        for side, edge in ((slice(low), low), (slice(low, high), None), (slice(high, None), high - 1)):
            if edge is None:
                parts.append((unit[side], mass[side], values[side]))
            elif len(unit[side]):
                totals = np.bincount(unit[side], mass[side], units)
                parts.append((np.arange(units, dtype=np.int32), totals, np.full(units, values[edge])))
        ends.append(sum(len(part[0]) for part in parts))
    unit, mass, values = map(np.concatenate, zip(*parts, strict=True))
    return order._replace(unit=unit, mass=mass, ends=np.array(ends[1:], np.int32)), values


class _Quantiles(Sweeps):
    def bundled_work(self, sample: Sample, bundles: int, rests: int) -> float:
        near = min(len(sample), 2 * bundles + _REACH * len(sample) ** 0.5)
        return float(self.cost * (near + 2 * rests * len(sample)))


@dataclass(frozen=True)
class _Rank(Ranking):
    """A resample moves the share of rows below the quantile, and so the rank to read off (Woodruff 1952)."""

    value: RowValues
    sides = 1
    reads_twice = True

    def series(self, sample: Sample, arguments: Arguments) -> list[tuple[Bools | None, Floats]]:
        return [(None, self.value(sample, arguments))]

    def slopes(self, mass: Floats, tied: Bools, arguments: Arguments) -> Floats:
        passed = np.cumsum(mass[0])
        below = np.arange(len(passed)) <= passed.searchsorted(arguments.get("q", 0.5) * passed[-1])
        return np.where(below[None], 1.0, 0.0)

    def window(self, mass: Floats, room: float, arguments: Arguments) -> tuple[int, int]:
        passed, q = np.cumsum(mass[0]), arguments.get("q", 0.5)
        reach = min(_KEPT_REACH * math.sqrt(passed[-1] * q * (1 - q)), room / 2) + _SPARE_ROWS[1]
        low, high = passed.searchsorted(q * passed[-1] + reach * np.array([-1, 1]))
        return low, high

    def response(self, entries: Entries, weighted: bool, arguments: Arguments) -> Response:
        mass, q = entries.mass[0], arguments.get("q", 0.5)
        passed, last = np.cumsum(mass), 0 if weighted else 1
        ranks = np.column_stack([np.append(0, passed[:-1]), passed - last]).ravel()
        values = np.column_stack([entries.low, entries.high]).ravel()

        def respond(shift: Floats, *_: Floats) -> Floats:
            sides = ((q + side * 1e-11 * weighted - shift) * ranks[-1] for side in (-1, 1))
            found: Floats = np.mean([np.interp(rank, ranks, values) for rank in sides], axis=0)
            return found

        return respond

    def undefined(self, sizes: Floats) -> Floats:
        return np.full(sizes.shape[1:], np.nan)


QUANTILE = IntervalFamily("quantile")


def quantile_of(value: RowValues) -> Computation:
    """Quantile `q`, by default the median, of a per-row value.

    Without weights it interpolates as NumPy and SciPy do. With weights it is the averaged inverse of
    the distribution function, as in scikit-learn. The two agree on the median.
    """

    def build(sample: Sample, layout: Layout, arguments: Arguments) -> Reducer:
        values = value(sample, arguments)
        order = sort_rows(values, layout)
        ordered, q, weighted = values[order.row], arguments.get("q", 0.5), sample.weight is not None

        if layout.bundled:
            order, ordered = _near(order, ordered, q, len(layout.observed))

        def reduce(counts: Counts) -> Floats:
            below, above, total = np.moveaxis(
                run_kernel(_locate, counts, (layout.n_groups, 3), order, q, weighted), 1, 0
            )
            low, high = ordered[below.astype(np.intp)], ordered[above.astype(np.intp)]
            share = 0.5 if weighted else ((total - 1) * q) % 1
            return np.where(total > 0, low + share * (high - low), np.nan)

        return reduce

    statistic = _Quantiles(build, lambda *given: [value(*given)], cost=4, bundles=True, ranking=_Rank(value))
    return Computation(statistic, lambda summary: summary.values, ranked=value)
