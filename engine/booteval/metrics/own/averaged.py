"""A metric as the plain mean of its values in several groups of rows, such as the tasks of a benchmark."""

from dataclasses import replace

import numpy as np

from booteval.arrays import Counts, Floats, Reducer
from booteval.metrics.metric import IDENTITY, Arguments, Metric, Summary
from booteval.metrics.sample import Layout, Sample
from booteval.metrics.statistics.sums import Sums, Terms
from booteval.metrics.statistics.sweeps import Sweeps
from booteval.tables.columns import distinct

GROUP = "average_over"
"""The sample's column of each row's group."""
_WEIGHT = Sums(lambda *_: Terms([1.0]))


def averaged(metric: Metric) -> Metric:
    """A group that a slice or a resample has no row of takes no part there."""

    def build(sample: Sample, layout: Layout, arguments: Arguments) -> Reducer:
        groups = int(sample[GROUP].max()) + 1
        cell, found = distinct(
            sample[GROUP] + (0 if layout.group is None else layout.group.astype(np.int64) * groups)
        )
        cells, starts = (
            replace(layout, group=cell, n_groups=len(found)),
            np.unique(found // groups, return_index=True)[1],
        )
        statistic, weight = (each.prepare(sample, cells, arguments) for each in (metric.statistic, _WEIGHT))
        with np.errstate(all="ignore"):
            observed = statistic(layout.observed)

        def reduce(counts: Counts) -> Floats:
            """`[groups of the layout, (the mean, the trials that it is worth), resamples]`."""
            summary, rows = Summary(statistic(counts), observed, sample, metric), weight(counts)[:, 0, 0]
            trials = metric.interval.trials(summary) if metric.interval.trials else rows
            parts = [metric.computation.formula(summary), 1 / trials, rows > 0]
            if not parts[2].all():
                parts = [np.where(parts[2], part, 0) for part in parts]
            total, inverses, present = (
                np.add.reduceat(part, starts, dtype=float)
                if len(starts) > 1
                else part.sum(axis=0, keepdims=True)
                for part in parts
            )
            return np.stack([total / present, present**2 / inverses], axis=1)

        return reduce

    def moves_with(sample: Sample, arguments: Arguments) -> Floats:
        assert by_row is not None
        values, mass = np.empty(len(sample)), np.ones(len(sample)) if sample.mass is None else sample.mass
        group = distinct(sample[GROUP])[0]
        members = np.split(np.argsort(group, kind="stable"), np.cumsum(np.bincount(group))[:-1])
        means = []
        for rows in members:
            own = by_row(sample.take(rows), arguments).astype(np.float64)
            mean = float(np.average(own, weights=mass[rows]))
            below, at, above = metric.computation.link.forward(mean * np.array([1, 1, 1.001]))
            slope = (
                (above - below) / (0.001 * mean) if mean and metric.computation.link is not IDENTITY else 1
            )
            values[rows] = (own - mean) * slope * mass.sum() / (len(members) * mass[rows].sum())
            means.append(at)
        return values + float(np.mean(means))

    by_row, trials_of = metric.computation.loss or metric.computation.moves_with, metric.interval.trials
    share = metric.scale.bounded and not metric.interval.capped
    statistic = Sweeps(
        build,
        lambda sample, arguments: [*metric.statistic.distinguishing(sample, arguments), sample[GROUP]],
        cost=4,
        scratch_bytes=metric.statistic.scratch_bytes,
        by_pair=metric.statistic.by_pair,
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
