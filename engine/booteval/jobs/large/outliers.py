"""The rows with the most extreme losses. An unbounded metric's interval goes by its tails, so all of these are kept."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from booteval.arrays import Bools, Floats, Indices, Ints
from booteval.intervals.worst_cases import tail_rows
from booteval.jobs.large.pilot import Pilot
from booteval.jobs.predictions.encoding import Batch
from booteval.jobs.steps import Chunk
from booteval.metrics.own.averaged import GROUP, MeanOverGroups
from booteval.metrics.sample import Sample
from booteval.metrics.scorer import distinct_statistics
from booteval.metrics.statistics.sums import Sums

_KEY = "outliers"
_SPARE = 2  # the pilot shows only roughly where a tail begins


class Outliers:
    """Finds them in a batch, slice by slice. In the pilot, they take the place of the few that it drew."""

    def __init__(self, pilot: Pilot) -> None:
        self._pilot, drawn = pilot, pilot.batch
        unbounded = [
            metric for metric in pilot.data.metrics if metric.interval.capped or not metric.scale.bounded
        ]
        self._metrics = [
            metric
            for metric in distinct_statistics(unbounded)
            if metric.computation.loss or metric.computation.moves_with
        ]
        self._starts = [
            [_tail_starts(values, pilot.count, group) for group in _groups(drawn)]
            for values in self._series(drawn)
        ]

    def _series(self, batch: Batch) -> Iterator[Floats]:
        """The amounts that the metrics add up, and their negatives where the lower tail is open too."""
        for metric in self._metrics:
            sums = (
                metric.statistic.inner.statistic
                if isinstance(metric.statistic, MeanOverGroups)
                else metric.statistic
            )
            assert isinstance(sums, Sums)
            for sample in batch.samples:
                for term in sums.terms(sample, metric.arguments).values:
                    if isinstance(term, np.ndarray):
                        yield from [term] if np.isfinite(metric.scale.low) else [term, -1.0 * term]

    def _among(self, batch: Batch) -> Bools:
        beyond = np.zeros(len(batch.samples[0]), np.bool_)
        for values, starts in zip(self._series(batch), self._starts, strict=True):
            for start, group in zip(starts, _groups(batch), strict=True):
                beyond |= values > start[group]
        return beyond

    def of(self, batch: Batch, cluster: Indices | None) -> Chunk:
        """The columns of a batch's outliers."""
        rows = np.flatnonzero(self._among(batch))
        return {key: column[rows] for key, column in _columns(batch, cluster).items()} if len(rows) else {}

    def joined(self, merged: Chunk, cluster: Indices | None) -> tuple[Batch, Floats, Indices | None]:
        """The pilot with all outliers: its rows, their counts and their clusters, given its own `cluster`."""
        drawn = self._pilot.batch
        usual = ~self._among(drawn)
        both = {
            key: np.concatenate([column[usual], merged.get(key, column[:0])])
            for key, column in _columns(drawn, cluster).items()
        }
        samples: list[Sample] = [
            replace(
                sample,
                columns={name: both[f"{_KEY} {run} {name}"] for name in sample.columns},
                weight=both.get(f"{_KEY} weight"),
            )
            for run, sample in enumerate(drawn.samples)
        ]
        slicings = [replace(s, group=both[f"{_KEY} slice {i}"]) for i, s in enumerate(drawn.slicings)]
        batch = replace(drawn, samples=samples, slicings=slicings)
        count = np.pad(self._pilot.count[usual], (0, len(samples[0]) - int(usual.sum())), constant_values=1)
        return batch, count, both.get(f"{_KEY} cluster")


def _groups(batch: Batch) -> list[Ints]:
    averaged = [batch.samples[0][GROUP]] if GROUP in batch.samples[0].columns else []
    return [slicing.group for slicing in batch.slicings] + averaged or [np.zeros(1, np.int32)]


def _tail_starts(values: Floats, count: Floats, group: Ints) -> Floats:
    """For each group, the value beyond which its tail lies."""
    group = np.broadcast_to(group, values.shape)
    order = np.lexsort((-1.0 * values, group))
    starts = []
    for rows in np.split(order, np.cumsum(np.bincount(group))[:-1]):
        passed = np.cumsum(count[rows])
        starts.append(
            values[rows[min(int(passed.searchsorted(_SPARE * tail_rows(passed[-1]))) + 1, len(rows) - 1)]]
        )
    return np.array(starts)


def _columns(batch: Batch, cluster: Indices | None) -> Chunk:
    columns = {
        f"{run} {name}": column
        for run, sample in enumerate(batch.samples)
        for name, column in sample.columns.items()
    }
    columns |= {f"slice {index}": slicing.group for index, slicing in enumerate(batch.slicings)}
    design = {"weight": batch.samples[0].weight, "cluster": cluster}
    return {f"{_KEY} {name}": column for name, column in (columns | design).items() if column is not None}
