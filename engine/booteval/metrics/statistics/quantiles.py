"""Quantiles of a per-row value."""

import math
from dataclasses import dataclass

import numpy as np

from booteval.arrays import Counts, Floats, Reducer
from booteval.kernels.compiler import kernel
from booteval.kernels.lanes import AHEAD, LANES, filled, fused, if_at_most, load, prefetch, store
from booteval.metrics.metric import (
    Arguments,
    Computation,
    IntervalFamily,
    RowValues,
)
from booteval.metrics.sample import Layout, Sample
from booteval.metrics.statistics.bins import Binned
from booteval.metrics.statistics.histograms import Functional, OnHistogram, Response, Series
from booteval.metrics.statistics.sweeps import Order, group_by_group, in_order, run_kernel

_REACH = 4  # standard errors
_SPARE_ROWS = 50  # for a tail so sparse that its error is no guide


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


@dataclass(frozen=True)
class _Quantile(Functional):
    """A resample moves the share of rows below the quantile, and so the rank to read off (Woodruff 1952)."""

    value: RowValues
    sides = 1
    is_local = is_exact = True

    def series(self, sample: Sample, index: int, arguments: Arguments) -> Series:
        return None, self.value(sample, arguments)

    def influence(self, binned: Binned, arguments: Arguments) -> Floats:
        passed = np.cumsum(binned.mass[0])
        below = np.arange(len(passed)) <= passed.searchsorted(arguments.get("q", 0.5) * passed[-1])
        return np.where(below[None], 1.0, 0.0)

    def window(self, binned: Binned, room: float, arguments: Arguments) -> tuple[int, int]:
        passed, q = np.cumsum(binned.mass[0]), arguments.get("q", 0.5)
        reach = min(_REACH * math.sqrt(passed[-1] * q * (1 - q)), room / 2) + _SPARE_ROWS
        low, high = passed.searchsorted(q * passed[-1] + reach * np.array([-1, 1]))
        return low, high

    def response(self, binned: Binned, weighted: bool, arguments: Arguments) -> Response:
        passed, q = np.cumsum(binned.mass[0]), arguments.get("q", 0.5)
        ranks = np.column_stack([np.append(0, passed[:-1]), passed - (0 if weighted else 1)]).ravel()
        values = np.column_stack([binned.low, binned.high]).ravel()

        def respond(shift: Floats, *_: object) -> Floats:
            sides = ((q + side * 1e-11 * weighted - shift[0]) * ranks[-1] for side in (-1, 1))
            quantiles: Floats = np.mean([np.interp(rank, ranks, values) for rank in sides], axis=0)
            return quantiles

        return respond

    def one_sided(self, sizes: Floats, arguments: Arguments) -> Floats:
        return np.full(sizes.shape[1:], np.nan)


QUANTILE = IntervalFamily("quantile")


def quantile_of(value: RowValues) -> Computation:
    """Quantile `q`, by default the median, of a per-row value.

    Without weights it interpolates as NumPy and SciPy do. With weights it is the averaged inverse of
    the distribution function, as in scikit-learn. The two agree on the median.
    """

    def build(sample: Sample, layout: Layout, arguments: Arguments) -> Reducer:
        values = value(sample, arguments)
        order = group_by_group(*in_order(values), layout)
        ordered, q, weighted = values[order.row], arguments.get("q", 0.5), sample.weight is not None

        def reduce(counts: Counts) -> Floats:
            below, above, total = np.moveaxis(
                run_kernel(_locate, counts, (layout.n_groups, 3), order, q, weighted), 1, 0
            )
            low, high = ordered[below.astype(np.intp)], ordered[above.astype(np.intp)]
            share = 0.5 if weighted else ((total - 1) * q) % 1
            return np.where(total > 0, low + share * (high - low), np.nan)

        return reduce

    statistic = OnHistogram(
        build, lambda *given: [value(*given)], cost=4, fewest=0, functional=_Quantile(value)
    )
    return Computation(statistic, lambda summary: summary.values, ranked=value)
