"""Quantiles of a per-row value."""

import numpy as np

from booteval.arrays import Counts, Floats
from booteval.kernels.compiler import kernel
from booteval.kernels.lanes import LANES, filled, fused, if_at_most, load, prefetch, store
from booteval.metrics.metric import Arguments, Computed, Reducer, RowValues
from booteval.metrics.sample import Layout, Sample
from booteval.metrics.statistics.sweeps import AHEAD, Order, Sweeps, run_kernel, sort_rows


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


class Quantile(Computed):
    """The fields of a `Metric` that is a quantile."""

    shape: str
    ranked: RowValues


def quantile_of(value: RowValues) -> Quantile:
    """Quantile `q`, by default the median, of a per-row value.

    Without weights it interpolates as NumPy and SciPy do. With weights it is the averaged inverse of
    the distribution function, as in scikit-learn. The two agree on the median.
    """

    def build(sample: Sample, layout: Layout, arguments: Arguments) -> Reducer:
        values = value(sample, arguments)
        order = sort_rows(values, layout)
        ordered, q, weighted = values[order.row], arguments.get("q", 0.5), sample.weight is not None

        def reduce(counts: Counts) -> Floats:
            below, above, total = np.moveaxis(
                run_kernel(_locate, counts, (layout.n_groups, 3), order, q, weighted), 1, 0
            )
            low, high = ordered[below.astype(np.intp)], ordered[above.astype(np.intp)]
            share = 0.5 if weighted else ((total - 1) * q) % 1
            return np.where(total > 0, low + share * (high - low), np.nan)

        return reduce

    statistic = Sweeps(build, lambda *given: [value(*given)], cost=4)
    return {
        "statistic": statistic,
        "formula": lambda summary: summary.values,
        "shape": "quantile",
        "ranked": value,
    }
