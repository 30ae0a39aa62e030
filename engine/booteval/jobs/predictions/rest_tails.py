"""The tails of the losses outside each slice, without a copy of nearly all rows for every slice."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from booteval.arrays import Indices
from booteval.intervals.worst_cases import MOST_TAIL_ROWS, QUARTILE_ROWS, row_values
from booteval.jobs.subsets import Subset
from booteval.metrics.metric import Metric
from booteval.metrics.sample import Sample

_EXTREMES = 2 * (MOST_TAIL_ROWS + 1)  # at each end, so that at most one slice leaves its rest too few


@dataclass(frozen=True)
class RestTails:
    """Of one model on one metric."""

    metric: Metric
    sample: Sample

    def suits(self, subset: Subset) -> bool:
        """Whether the subset is a large rest, of which the guard reads only the losses."""
        metric, is_rest = self.metric, subset.slicing is not None and not subset.slice
        reads_losses = metric.is_mean and not metric.interval.trials and not metric.interval.unseen_excess
        is_large = subset.size.rows > max(len(self.sample) / 2, 10 * _EXTREMES)
        return is_rest and reads_losses and is_large and self.sample.count is None

    @cached_property
    def _extremes(self) -> tuple[Indices, Indices]:
        values = row_values(self.metric, self.sample)
        assert values is not None
        order = np.argpartition(values, (_EXTREMES, -_EXTREMES))
        return order[:_EXTREMES].copy(), order[-_EXTREMES:].copy()

    def of(self, rest: Subset) -> Sample:
        """The rest's most extreme rows, and evenly spaced ones that count for all its others."""
        assert rest.slicing is not None
        group, sliced = rest.slicing.group, rest.group - len(rest.slicing.names)
        low, high = (rows[group[rows] != sliced] for rows in self._extremes)
        extreme, spaced = np.concatenate([low, high]), np.arange(0, len(group), len(group) // QUARTILE_ROWS)
        spaced = np.setdiff1d(spaced[group[spaced] != sliced], extreme, assume_unique=True)
        if min(len(low), len(high), len(spaced)) <= MOST_TAIL_ROWS:
            return rest.select(self.sample)
        count = np.repeat([1, (rest.size.rows - len(extreme)) / len(spaced)], [len(extreme), len(spaced)])
        return replace(self.sample.take(np.concatenate([extreme, spaced])), count=count)
