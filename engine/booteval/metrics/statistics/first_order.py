"""The large algorithm of a statistic that is no sum: its change in a resample, to first order.

Each row has an influence on the statistic (Hampel 1974). Those are summed by unit once, and a resample then costs
units and not rows.
"""

from abc import abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from booteval.arrays import Floats, Indices, Reducer
from booteval.kernels.lanes import empty_counts
from booteval.metrics.metric import Arguments
from booteval.metrics.sample import Layout, Sample
from booteval.metrics.statistics.sweeps import Sweeps

MANY_OF_A_CLASS = 1000
"""From so many rows of each class, what lies beyond the first order is about 3% of a standard error."""


@dataclass(frozen=True, eq=False)
class FirstOrder(Sweeps):
    """On bundles it is taken to first order, except in groups whose rows are too few, or where that saves no work.

    On many clusters only the rests are, each of which would cost a pass over nearly all rows.
    """

    bundles: bool = True
    fewest: int = MANY_OF_A_CLASS
    """The rows of each class that a group needs."""

    @abstractmethod
    def first_order(self, sample: Sample, layout: Layout, arguments: Arguments) -> Reducer:
        """As `prepare`, with the rest of each group. It is exact on the data themselves."""

    def class_sizes(self, sample: Sample, layout: Layout) -> Indices:
        """`[groups, classes]`: the rows that `fewest` is compared with."""
        return layout.rows_in_groups(np.zeros(len(sample), np.bool_))[:, :1]

    def prepare(self, sample: Sample, layout: Layout, arguments: Arguments) -> Reducer:
        rests, units = layout.n_groups * layout.with_rest, len(layout.observed)
        is_cheaper = self._linear_work(sample, units, rests) <= super().bundled_work(sample, units, rests)
        if not (is_cheaper and (layout.bundled or layout.first_order_rests)):
            return super().prepare(sample, layout, arguments)
        sizes = self.class_sizes(sample, layout) if self.fewest else np.zeros(1, np.intp)
        if layout.bundled and sizes.min() >= self.fewest:
            return self.first_order(sample, layout, arguments)
        if not layout.with_rest or (sizes.sum(axis=0) - sizes).min() < self.fewest:
            return super().prepare(sample, layout, arguments)
        inside = super().prepare(sample, replace(layout, with_rest=False), arguments)
        linear = self.first_order(sample, layout, arguments)
        return lambda counts: np.concatenate([inside(counts), linear(counts)[layout.n_groups :]])

    def exact_values(self, sample: Sample, layout: Layout, arguments: Arguments) -> Floats:
        """The statistic on the data themselves, in one sweep whose resamples are the groups and their rests."""
        inside = np.eye(layout.n_groups)
        members = np.hstack([inside, 1 - inside]) if layout.with_rest else inside
        counts = empty_counts(*members.shape)
        counts[:] = members
        group = np.zeros(len(sample), np.int32) if layout.group is None else layout.group
        sweep = self.build(sample, Layout(counts, group, layout.mass), arguments)
        return np.swapaxes(sweep(counts), 0, -1)

    def bundled_work(self, sample: Sample, bundles: int, rests: int) -> float:
        rarest = sample.class_sizes().min() if sample.n_classes else len(sample)
        exact = super().bundled_work(sample, bundles, rests)
        if rarest < self.fewest:
            return exact
        inside = len(sample) * self.passes(sample, 0) if rarest < self.fewest * rests else 0
        return min(inside + self._linear_work(sample, bundles, rests), exact)

    def _linear_work(self, sample: Sample, bundles: int, rests: int) -> float:
        return 2 * bundles * (1 + 2 * rests) * max(sample.score[:1].size, 1)
