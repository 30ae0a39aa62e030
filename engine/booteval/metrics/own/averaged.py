"""A metric as the plain mean of its values in several groups of rows, such as the tasks of a benchmark."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from booteval.arrays import Counts, Floats, Indices, Reducer
from booteval.metrics.accumulator import Accumulator, Totals
from booteval.metrics.metric import IDENTITY, Arguments, Metric, Summary
from booteval.metrics.sample import Layout, Sample, sort_by_slot
from booteval.metrics.statistics.sums import Sums, Terms
from booteval.metrics.statistics.sweeps import Sweeps
from booteval.tables.columns import distinct

GROUP = "average_over"
"""The sample's column of each row's group."""
_WEIGHT = Sums(lambda *_: Terms([1.0]))


@dataclass(frozen=True, eq=False, kw_only=True)
class MeanOverGroups(Sweeps):
    """`[groups of the layout, (the mean, the trials that it is worth, the groups without a value), resamples]`."""

    inner: Metric
    are_drawn: bool

    def accumulators(self, sample: Sample, layout: Layout, arguments: Arguments) -> list[Accumulator]:
        """Group by group: one for its weight, and then the inner statistic's."""
        groups = range(int(sample[GROUP].max()) + 1)
        layout = replace(layout, siblings=layout.siblings * len(groups))
        return [
            _OfGroup(accumulator, group)
            for group in groups
            for statistic in (_WEIGHT, self.inner.statistic)
            for accumulator in statistic.accumulators(*_of_group(sample, layout, group), arguments)
        ]

    def least_totals(self, sample: Sample) -> int:
        return (int(sample[GROUP].max()) + 1) * self.inner.statistic.least_totals(sample)

    def combined(self, reducers: Sequence[Reducer], sample: Sample, layout: Layout) -> Reducer:
        each = len(reducers) // (groups := int(sample[GROUP].max()) + 1)
        by_group = [reducers[first : first + each] for first in range(0, len(reducers), each)]
        inner = [self.inner.statistic.combined(others, sample, layout) for _, *others in by_group]

        def by_cell(parts: Sequence[Reducer]) -> Reducer:
            return lambda counts: np.concatenate(np.stack([reduce(counts) for reduce in parts], axis=1))

        weight = by_cell([first for first, *_ in by_group])
        starts = np.arange(0, len(weight(layout.observed)), groups)
        return _mean(self.inner, sample, layout, by_cell(inner), weight, starts, self.are_drawn)


def _of_group(sample: Sample, layout: Layout, group: int) -> tuple[Sample, Layout]:
    if GROUP not in sample.memo:
        order, ends = sort_by_slot(sample[GROUP], int(sample[GROUP].max()) + 1)
        sample.memo[GROUP] = dict(enumerate(np.split(order, ends[:-1])))
    rows = sample.memo[GROUP].get(group, np.empty(0, np.intp))
    by_row = {
        name: column[rows]
        for name in ("unit", "mass", "group")
        if (column := getattr(layout, name)) is not None
    }
    return sample.take(rows), replace(layout, **by_row)


class _OfGroup(Accumulator):
    """Adds only one group's rows."""

    def __init__(self, inner: Accumulator, group: int) -> None:
        self._inner, self._group, self.shape, self.overall = inner, group, inner.shape, inner.overall

    def add(self, batch: Sample, layout: Layout, totals: Totals) -> None:
        batch, layout = _of_group(batch, layout, self._group)
        if len(batch):
            self._inner.add(batch, layout, totals)

    def refined(self, totals: Totals) -> Accumulator | None:
        better = self._inner.refined(totals)
        return better and _OfGroup(better, self._group)

    def reducer(self, totals: Totals) -> Reducer:
        return self._inner.reducer(totals)


def _mean(
    metric: Metric,
    sample: Sample,
    layout: Layout,
    statistic: Reducer,
    weight: Reducer,
    starts: Indices,
    are_drawn: bool,
) -> Reducer:
    """From the statistic and the weight in each cell, to the mean over each run of cells that begins at `starts`."""
    with np.errstate(all="ignore"):
        observed, sizes = statistic(layout.observed), weight(layout.observed)[:, 0, 0]

    def reduce(counts: Counts) -> Floats:
        summary, rows = Summary(statistic(counts), observed, sample, metric), weight(counts)[:, 0, 0]
        trials = metric.interval.trials(summary) if metric.interval.trials else rows
        values = metric.computation.formula(summary)
        counts_in = (rows > 0) & np.isfinite(values)
        times = rows / sizes if are_drawn else 1.0
        parts = [np.where(counts_in, times * part, 0) for part in (values, 1 / trials, 1)]
        total, inverses, present, undefined = (
            np.add.reduceat(part, starts, dtype=float) if len(starts) > 1 else part.sum(axis=0, keepdims=True)
            for part in (*parts, (rows > 0) & ~counts_in)
        )
        return np.stack([total / present, present**2 / inverses, undefined], axis=1)

    return reduce


def averaged(metric: Metric, are_drawn: bool = False) -> Metric:
    """A group takes no part in a slice or a resample where it has no row, or the metric has no value.

    Where the groups `are_drawn` whole, as clusters are, one that a resample holds twice counts twice.
    """

    def build(sample: Sample, layout: Layout, arguments: Arguments) -> Reducer:
        groups = int(sample[GROUP].max()) + 1
        cell, present = distinct(
            sample[GROUP] + (0 if layout.group is None else layout.group.astype(np.int64) * groups)
        )
        cells = replace(layout, group=cell, n_groups=len(present))
        statistic, weight = (each.prepare(sample, cells, arguments) for each in (metric.statistic, _WEIGHT))
        return _mean(
            metric,
            sample,
            layout,
            statistic,
            weight,
            np.unique(present // groups, return_index=True)[1],
            are_drawn,
        )

    def moves_with(sample: Sample, arguments: Arguments) -> Floats:
        assert by_row is not None
        mass = np.ones(len(sample)) if sample.mass is None else sample.mass
        group, link = distinct(sample[GROUP])[0], metric.computation.link.forward
        values, totals = np.empty(len(sample)), np.bincount(group, mass)
        order, ends = sort_by_slot(group, len(totals))
        for rows in [order] if metric.is_mean else np.split(order, ends[:-1]):  # a loss needs no other rows
            values[rows] = by_row(sample.take(rows), arguments)
        means = np.bincount(group, values * mass) / totals
        with np.errstate(all="ignore"):
            slopes = np.where(means == 0, 1, (link(1.001 * means) - link(means)) / (0.001 * means))
            moves = (values - means[group]) * (slopes * totals.mean() / totals)[group]
            defined = link(means)[np.isfinite(means)]
            moved: Floats = np.nan_to_num(moves, posinf=0, neginf=0) + defined.sum() / np.float64(
                len(defined)
            )
        return moved

    by_row, trials_of = metric.computation.loss or metric.computation.moves_with, metric.interval.trials
    share = metric.scale.bounded and not metric.interval.capped
    statistic = MeanOverGroups(
        build,
        lambda sample, arguments: [*metric.statistic.distinguishing(sample, arguments), sample[GROUP]],
        cost=4,
        scratch_bytes=metric.statistic.scratch_bytes,
        by_pair=metric.statistic.by_pair,
        merges=metric.statistic.merges,
        inner=metric,
        are_drawn=are_drawn,
    )
    computation = replace(
        metric.computation,
        statistic=statistic,
        formula=lambda summary: summary.values[:, 0],
        moves_with=moves_with if by_row else None,
        loss=None,
        link=IDENTITY,
        ranked=None,
        each_class=None,
    )
    interval = replace(
        metric.interval,
        shape="bounded" if share and (trials_of or not by_row) else "smooth",
        trials=lambda summary: summary.values[:, 1],
        counted=None,
        within_classes=False,
        averaged=None,
    )
    return replace(metric, computation=computation, interval=interval)
