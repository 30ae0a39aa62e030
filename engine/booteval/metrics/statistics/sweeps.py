"""Statistics that are no sums: the rows are sorted once, and a resample is one pass in that order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from booteval.arrays import Array, Bools, Counts, Floats, Ints, Reducer
from booteval.kernels.lanes import empty_counts, padded_width
from booteval.metrics.metric import Arguments, Statistic
from booteval.metrics.sample import Layout, Sample
from booteval.metrics.statistics.histograms import Ranking, ranked_tallies
from booteval.metrics.totals import Tally

_MANY_ROWS = 500_000


@dataclass(frozen=True, eq=False)
class Sweeps(Statistic):
    """A statistic with its own pass over the counts."""

    build: Callable[[Sample, Layout, Arguments], Reducer]
    keys: Callable[[Sample, Arguments], Sequence[Array]] | None = None
    cost: float = 2.0
    scratch_bytes: int = 0
    by_pair: bool = False
    bundles: bool = False
    ranking: Ranking | None = None
    """Its form on a histogram, if it has one."""

    @property
    def in_parts(self) -> bool:  # type: ignore[override]
        return self.ranking is not None

    def tallies(self, pilot: Sample, layout: Layout, arguments: Arguments) -> list[Tally]:
        assert self.ranking is not None
        return list(ranked_tallies(self.ranking, pilot, layout, arguments))

    def of_tallies(self, reducers: Sequence[Reducer]) -> Reducer:
        assert self.ranking is not None
        if self.ranking.sides == 1:
            return reducers[0]
        return lambda counts: np.stack([reduce(counts) for reduce in reducers], axis=1)

    def prepare(self, sample: Sample, layout: Layout, arguments: Arguments) -> Reducer:
        return self.build(sample, layout, arguments)

    def prepare_with_rest(self, sample: Sample, layout: Layout, arguments: Arguments) -> Reducer:
        """The rest of a group is all rows, with that group's counts set to 0."""
        inside = self.build(sample, layout, arguments)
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


def in_order(values: Floats) -> tuple[Array, Floats]:
    """The order of some values, and the values in it.

    NumPy sorts far faster than it finds an order. So each row's number replaces the last bits of its value,
    and a stable sort, which is quick on what is nearly in order, mends what that has mixed up.
    """
    if len(values) < _MANY_ROWS:
        return (order := np.argsort(values)), values[order]
    last_bits = (1 << len(values).bit_length()) - 1
    keys = np.ascontiguousarray(values).view(np.int64) & ~last_bits
    keys |= np.arange(len(values))
    keys.view(np.float64).sort()
    keys &= last_bits
    if ((ordered := values[keys])[1:] >= ordered[:-1]).all():
        return keys, ordered
    mended = np.argsort(ordered, kind="stable")
    return keys[mended], ordered[mended]


def sort_rows(values: Floats, layout: Layout) -> Order:
    """Sort the rows by group, then by value."""
    rows, ends = layout.by_group(np.argsort(values).astype(np.int32))
    ordered = values[rows]
    closes = np.ones(len(rows), np.bool_)
    np.not_equal(ordered[1:], ordered[:-1], out=closes[:-1])
    closes[ends - 1] = True
    return Order(rows, layout.units_of(rows), layout.mass_of(rows), closes, ends)


def run_kernel(sweep: Callable[..., None], counts: Counts, shape: tuple[int, ...], *inputs: object) -> Floats:
    """Call `sweep(counts, *inputs, out)`, whose `out` has a row for each element of `shape`."""
    resamples = counts.shape[1]
    out = np.zeros((*shape, padded_width(resamples)))
    sweep(counts, *inputs, out.reshape(-1, out.shape[-1]))
    return out[..., :resamples]
