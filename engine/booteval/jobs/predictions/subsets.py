"""The groups of rows that are scored: all rows, each slice, and the rest of each slice."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from booteval.arrays import Ints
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
    members: tuple[Ints, int, bool] | None = None
    """Each row's slice, this slice, and whether the subset is inside it."""

    def select(self, sample: Sample) -> Sample:
        """The subset's rows of a sample."""
        if self.members is None:
            return sample
        group, which, inside = self.members
        return sample.take(np.flatnonzero((group == which) == inside))


def list_subsets(sample: Sample, scheme: Scheme, slicings: Sequence[Slicing]) -> list[Subset]:
    """All rows; then for each sliced column its slices, followed by their rests."""
    subsets = [Subset(Size(sample.n, sample.kish_size, scheme.size))]
    for scorer, slicing in enumerate(slicings, 1):
        group, n = slicing.group, len(slicing.names)
        squares = (
            sample.count if sample.weight is None or sample.mass is None else sample.mass * sample.weight
        )
        inside = np.array(
            [np.bincount(group, amount, n) for amount in (sample.count, sample.mass, squares)], float
        )
        rows, mass, square = np.hstack([inside, inside.sum(axis=1, keepdims=True) - inside])
        units = rows
        if not scheme.independent_rows:
            known = scheme.unit_of_row if sample.cluster is None else sample.cluster
            unit = np.arange(len(group)) if known is None else known
            in_slice, of_unit = np.divmod(
                distinct(group.astype(np.int64) * scheme.size + unit)[1], scheme.size
            )
            alone = np.bincount(of_unit)[of_unit] == 1
            units = np.concatenate(
                [np.bincount(in_slice, None, n), scheme.size - np.bincount(in_slice, alone, n)]
            )
        first = len(subsets)
        for index in range(2 * n):
            kish = min(max(float(mass[index] ** 2 / (square[index] or 1)), 1), float(rows[index]))
            size = Size(int(rows[index]), kish, int(units[index]))
            name, rest = (slicing.names[index], first + n + index) if index < n else (None, None)
            subsets.append(Subset(size, scorer, index, name, rest, (group, index % n, index < n)))
    return subsets
