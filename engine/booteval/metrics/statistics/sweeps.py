"""Statistics that are no sums: the rows are sorted once, and a resample is one pass in that order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from booteval.arrays import Array, Bools, Counts, Floats, Ints, Reducer
from booteval.kernels.compiler import kernel
from booteval.kernels.lanes import empty_counts, padded_width
from booteval.metrics.metric import Arguments, Statistic
from booteval.metrics.sample import Layout, Sample, sort_by_slot

_MANY_ROWS = 500_000


@dataclass(frozen=True, eq=False)
class Sweeps(Statistic):
    """A statistic whose exact algorithm is a pass over the rows for every resample."""

    build: Callable[[Sample, Layout, Arguments], Reducer]
    keys: Callable[[Sample, Arguments], Sequence[Array]] | None = None
    cost: float = 2.0
    scratch_bytes: int = 0
    by_pair: bool = False
    merges: bool = False

    def prepare(self, sample: Sample, layout: Layout, arguments: Arguments) -> Reducer:
        if not layout.with_rest:
            return self.build(sample, layout, arguments)
        inside = self.build(sample, replace(layout, with_rest=False), arguments)
        return self.with_rests(inside, sample, layout, arguments)

    def with_rests(self, inside: Reducer, sample: Sample, layout: Layout, arguments: Arguments) -> Reducer:
        """The rest of a group is all rows, with that group's counts set to 0."""
        rows = np.arange(len(sample))
        grouped, ends = layout.by_group(rows)

        def per_row(counts: Counts) -> Counts:
            copy = empty_counts(len(sample), counts.shape[1], counts.dtype.type)
            return np.take(counts, layout.units_of(rows), axis=0, out=copy, mode="clip")

        whole = self.build(sample, Layout(per_row(layout.observed), mass=layout.mass), arguments)

        def reduce(counts: Counts) -> Floats:
            by_row, parts = per_row(counts), [inside(counts)]
            for members in np.split(grouped, ends[:-1]):
                held = by_row[members]
                by_row[members] = 0
                parts.append(whole(by_row))
                by_row[members] = held
            return np.concatenate(parts)

        return reduce

    def passes(self, sample: Sample, rests: int) -> float:
        return self.cost * (1 + rests) * (sample.n_classes if sample.score.ndim == 2 else 1)


class Order(NamedTuple):
    """Entries in rising order of a value, group by group."""

    row: Ints
    unit: Ints
    mass: Floats
    closes: Bools
    """Whether the entry is the last of its run of equal values."""
    ends: Ints


def in_order(values: Floats) -> tuple[Ints, Floats]:
    """The order of some values, and the values in it.

    NumPy sorts far faster than it finds an order. So each row's number replaces the last bits of its value,
    and the few values that this mixes up are mended.
    """
    if len(values) < _MANY_ROWS:
        return (order := np.argsort(values)).astype(np.int32), values[order]
    last_bits = (1 << len(values).bit_length()) - 1
    values = np.ascontiguousarray(values)
    keys = values.view(np.int64) & ~last_bits
    keys |= np.arange(len(values), dtype=np.int32)
    keys.view(np.float64).sort()
    order = np.bitwise_and(keys, last_bits, out=np.empty(len(keys), np.int32), casting="unsafe")
    ordered = values.take(order, out=keys.view(np.float64), mode="clip")
    if _mended(order, ordered):
        return order, ordered
    mended = np.argsort(ordered, kind="stable")
    return order[mended], ordered[mended]


@kernel
def _mended(order: Ints, ordered: Floats) -> bool:
    """An insertion sort, which gives up after as many moves as there are values."""
    moves = 0
    for row in range(1, len(ordered)):
        while row and ordered[row] < ordered[row - 1]:
            ordered[row], ordered[row - 1] = ordered[row - 1], ordered[row]
            order[row], order[row - 1] = order[row - 1], order[row]
            row, moves = row - 1, moves + 1
        if moves > len(ordered):
            return False
    return True


def sorted_scores(sample: Sample, label: int) -> tuple[Ints, Floats]:
    """`in_order` of a class's scores, which all metrics of scores share."""
    if ("order", label) not in sample.memo:
        sample.memo["order", label] = in_order(sample.against_rest(label)[1])
    known: tuple[Ints, Floats] = sample.memo["order", label]
    return known


def group_by_group(rows: Ints, ordered: Floats, layout: Layout) -> Order:
    """From the rows in the order of their values, and the values in that order."""
    ends = np.array([len(rows)], np.int32)
    if layout.group is not None:
        regrouped, ends = sort_by_slot(layout.group[rows], layout.n_groups)
        rows, ordered = rows[regrouped], ordered[regrouped]
    closes = np.ones(len(rows), np.bool_)
    np.not_equal(ordered[1:], ordered[:-1], out=closes[:-1])
    closes[ends - 1] = True
    rows = np.ascontiguousarray(rows)
    return Order(rows, layout.units_of(rows), layout.mass_of(rows), closes, ends)


def run_kernel(sweep: Callable[..., None], counts: Counts, shape: tuple[int, ...], *inputs: object) -> Floats:
    """Call `sweep(counts, *inputs, out)`, whose `out` has a row for each element of `shape`."""
    resamples = counts.shape[1]
    out = np.zeros((*shape, padded_width(resamples)))
    sweep(counts, *inputs, out.reshape(-1, out.shape[-1]))
    return out[..., :resamples]
