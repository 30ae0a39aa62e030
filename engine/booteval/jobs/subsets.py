"""The groups of rows that are scored: all rows, each slice, and the rest of each slice."""

import builtins
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from booteval.arrays import Floats, Indices
from booteval.jobs.slicing import Slicing
from booteval.metrics.sample import Sample, Size
from booteval.resampling.scheme import Scheme
from booteval.schema.result import Slice
from booteval.tables.columns import distinct


@dataclass(frozen=True)
class Subset:
    """One group of rows. `scorer` and `group` say where its values come from."""

    size: Size
    scorer: int = 0
    group: int = 0
    slice: Slice | None = None
    rest: int | None = None
    """For a slice, the index of the subset of the remaining rows."""
    slicing: Slicing | None = None

    @property
    def rows(self) -> Indices | builtins.slice:
        """Its places among all rows."""
        if self.slicing is None:
            return slice(None)
        if self.slice:
            return self.slicing.rows[self.group]
        return np.flatnonzero(self.slicing.group != self.group - len(self.slicing.names))

    def select(self, sample: Sample) -> Sample:
        """The subset's rows of a sample."""
        return sample if self.slicing is None else sample.take(self.rows)


def shown(subsets: Sequence[Subset]) -> list[int]:
    """The places of those that a result lists: all rows, and the slices."""
    return [index for index, subset in enumerate(subsets) if subset.slice or not index]


def list_subsets(sample: Sample, scheme: Scheme, slicings: Sequence[Slicing]) -> list[Subset]:
    """All rows; then for each sliced column its slices, followed by their rests."""
    whole = Size(sample.n, sample.kish_size, scheme.size)
    return subsets_of(whole, slicings, [_sizes(sample, scheme, slicing) for slicing in slicings])


def subsets_of(whole: Size, slicings: Sequence[Slicing], sizes: Sequence[Sequence[Size]]) -> list[Subset]:
    """The same, from each sliced column's `sizes`."""
    subsets = [Subset(whole)]
    for scorer, (slicing, of_slicing) in enumerate(zip(slicings, sizes, strict=True), 1):
        first, n = len(subsets), len(slicing.names)
        for index, size in enumerate(of_slicing):
            name, rest = (slicing.names[index], first + n + index) if index < n else (None, None)
            subsets.append(Subset(size, scorer, index, name, rest, slicing))
    return subsets


def sizes_of(inside: Floats, units: Floats | None) -> list[Size]:
    """Of slices and then of their rests. `inside` holds each slice's rows, weights and squared weights.

    Without `units`, the rows are independent.
    """
    rows, mass, square = np.hstack([inside, inside.sum(axis=1, keepdims=True) - inside]).tolist()
    return [
        Size(int(n), min(max(total**2 / (squares or 1), 1), n), int(n_units))
        for n, total, squares, n_units in zip(
            rows, mass, square, rows if units is None else units, strict=True
        )
    ]


def _sizes(sample: Sample, scheme: Scheme, slicing: Slicing) -> list[Size]:
    group, n, units = slicing.group, len(slicing.names), None
    squares = sample.count if sample.weight is None or sample.mass is None else sample.mass * sample.weight
    inside = np.array(
        [np.bincount(group, amount, n) for amount in (sample.count, sample.mass, squares)], float
    )
    if not scheme.independent_rows:
        known = scheme.unit_of_row if sample.cluster is None else sample.cluster
        unit = np.arange(len(group)) if known is None else known
        in_slice, of_unit = np.divmod(distinct(group.astype(np.int64) * scheme.size + unit)[1], scheme.size)
        alone = np.bincount(of_unit)[of_unit] == 1
        units = np.concatenate(
            [np.bincount(in_slice, None, n), scheme.size - np.bincount(in_slice, alone, n)], dtype=np.float64
        )
    return sizes_of(inside, units)
