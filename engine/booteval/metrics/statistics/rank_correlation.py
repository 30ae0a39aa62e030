"""The moments behind Spearman's correlation: `[groups, 1, (1, x, y, xx, yy, xy), resamples]` of mid-ranks.

They do not merge over batches, since a row's two ranks depend on all other rows.
"""

from dataclasses import replace

import numpy as np

from booteval.arrays import Counts, Floats, Reducer
from booteval.kernels.compiler import kernel
from booteval.kernels.lanes import AHEAD, LANES, WIDTH, filled, fused, load, prefetch, store
from booteval.metrics.metric import Arguments
from booteval.metrics.sample import Layout, Sample
from booteval.metrics.statistics.first_order import FirstOrder
from booteval.metrics.statistics.sums import Sums, Terms
from booteval.metrics.statistics.sweeps import Order, group_by_group, in_order, run_kernel


@kernel
def _rank_moments(counts: Counts, by_x: Order, by_y: Order, scratch: Floats, out: Floats) -> None:
    """The sums on each resample's own mid-ranks."""
    x_rank = scratch.reshape(-1, LANES)
    for first in range(0, counts.shape[1], LANES):
        for second, (row, unit, mass, closes, ends) in enumerate((by_x, by_y)):
            start = 0
            for group, end in enumerate(ends):
                below = tied = ranks = squares = products = tied_x = filled(0)
                run_start = start
                for entry in range(start, end):
                    ahead = min(entry + AHEAD, len(unit) - 1)
                    prefetch(counts, unit[ahead], first)
                    for line in range(0, LANES, 8):
                        prefetch(x_rank, row[ahead], line)
                    count = mass[entry] * load(counts, unit[entry], first)
                    tied += count
                    if second:
                        tied_x = fused(count, load(x_rank, row[entry], 0), tied_x)
                    if closes[entry]:
                        rank = fused(0.5, tied, below)
                        ranks, squares = fused(tied, rank, ranks), fused(tied * rank, rank, squares)
                        products = fused(tied_x, rank, products)
                        if not second:
                            for member in range(run_start, entry + 1):
                                store(x_rank, row[member], 0, rank)
                        below, tied, tied_x, run_start = below + tied, filled(0), filled(0), entry + 1
                store(out, 6 * group, first, below)
                store(out, 6 * group + 1 + second, first, ranks)
                store(out, 6 * group + 3 + second, first, squares)
                store(out, 6 * group + 5, first, products)
                start = end


def _orders(sample: Sample, layout: Layout) -> list[Order]:
    if "ranks" not in sample.memo:
        sample.memo["ranks"] = in_order(sample.prediction), in_order(sample.truth)
    return [group_by_group(rows, values, layout) for rows, values in sample.memo["ranks"]]


def _ranks(sample: Sample, layout: Layout, _: Arguments) -> Reducer:
    orders = _orders(sample, layout)

    def reduce(counts: Counts) -> Floats:
        scratch = np.empty((len(sample), WIDTH))  # NumPy asks for huge pages, and Numba does not
        return run_kernel(_rank_moments, counts, (layout.n_groups, 1, 6), *orders, scratch)

    return reduce


@kernel
def _add_above(order: Order, amounts: Floats, out: Floats) -> None:
    """Add to each row the `amounts` of the rows with a higher value, and half of those with its own."""
    rows, closes = order.row, order.closes
    above, tied, stop = 0.0, 0.0, len(rows)
    for entry in range(len(rows) - 1, -1, -1):
        tied += amounts[np.uint32(rows[entry])]
        if entry == 0 or closes[entry - 1]:
            for member in range(entry, stop):
                out[np.uint32(rows[member])] += above + tied / 2
            above, tied, stop = above + tied, 0.0, entry


def _linearised(orders: list[Order], shares: Floats) -> tuple[float, Floats]:
    """The correlation among rows that have these shares of the weight, and each row's influence on it.

    A row counts through its own ranks, as in Pearson's correlation, and by raising the ranks of the rows above it.
    """
    ranks = np.full((2, len(shares)), -0.5)  # from the top, and centred
    for order, into in zip(orders, ranks, strict=True):
        _add_above(order, shares, into)
    (xx, xy), (_, yy) = (ranks * shares) @ ranks.T
    if min(xx, yy) < 1e-20:  # a constant, up to rounding
        return np.nan, np.zeros(len(shares))
    r = xy / np.sqrt(xx * yy)
    slopes = np.array([[-r / xx, (xx * yy) ** -0.5], [(xx * yy) ** -0.5, -r / yy]]) @ ranks
    influence: Floats = np.einsum("ki,ki->i", slopes, ranks) / 2
    slopes *= -shares
    for order, slope in zip(orders, slopes, strict=True):
        _add_above(order, slope, influence)
    return r, influence - influence @ shares


class _RankMoments(FirstOrder):
    def first_order(self, sample: Sample, layout: Layout, arguments: Arguments) -> Reducer:
        whole = replace(layout, group=None, n_groups=1, with_rest=False)
        orders, mass = _orders(sample, Layout(layout.observed)), layout.mass_of(np.arange(len(sample)))

        def of_subset(group: int, inside: bool) -> Reducer:
            members = 1.0 if layout.group is None else 1.0 * ((layout.group == group) == inside)
            r, influence = _linearised(orders, mass * members / (mass * members).sum())
            sums = Sums(lambda *_: Terms([members, members * influence])).prepare(sample, whole, {})
            return lambda counts: r + np.divide(*sums(counts)[0, 0, ::-1]) * (counts is not layout.observed)

        sides = (True, False) if layout.with_rest else (True,)
        subsets = [of_subset(group, inside) for inside in sides for group in range(layout.n_groups)]

        def reduce(counts: Counts) -> Floats:
            r = np.array([correlation(counts) for correlation in subsets])
            return np.stack(np.broadcast_arrays(1.0, 0.0, 0.0, 1.0, 1.0, r), axis=1)[:, None]

        return reduce


RANK_MOMENTS = _RankMoments(_ranks, cost=15, scratch_bytes=8 * WIDTH)
