"""A ready score for each case and structure, as the tools of medical segmentation write it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from booteval.arrays import Bools, Floats, Reducer
from booteval.metrics.metric import Arguments, IntervalFamily, Metric
from booteval.metrics.sample import Layout, Sample
from booteval.metrics.statistics.sweeps import Sweeps
from booteval.metrics.statistics.tallies import mean_where
from booteval.tasks.reading import Reading
from booteval.tasks.scores import ScoresTask

_COUNTED = "\0counted"
"""A sample's column that is 0 where a case does not count for this model, but does for another."""
_MEAN = mean_where(lambda sample, _: sample["value"], lambda sample, _: sample[_COUNTED])


def _quantile_of_counted(metric: Metric) -> Metric:
    """For the interval, the other cases are put at both ends so that they leave the quantile where it is."""

    def build(sample: Sample, layout: Layout, arguments: Arguments) -> Reducer:
        mass = sample[_COUNTED] * layout.mass_of(np.arange(len(sample)))
        return metric.statistic.prepare(sample, replace(layout, mass=mass), arguments)

    def ranked(sample: Sample, arguments: Arguments) -> Floats:
        others = sample[_COUNTED] == 0
        below = np.cumsum(others) <= arguments.get("q", 0.5) * others.sum()
        assert metric.computation.ranked is not None
        ends = np.where(below, metric.scale.low, metric.scale.high)
        return np.where(others, ends, metric.computation.ranked(sample, arguments))

    return replace(
        metric, computation=replace(metric.computation, statistic=Sweeps(build, cost=4), ranked=ranked)
    )


class PerCase(ScoresTask):
    """An empty score says that the structure is absent, and that the model rightly found none.

    That case then does not count for that model, but it does for a model that invents the structure there.
    """

    name = "per_case"
    order = 55

    def read(self, reading: Reading) -> list[Sample]:
        samples, columns = super().read(reading), [column for _, column, _ in reading.gaps]
        absent = np.array([np.isnan(sample["value"]) for sample in samples])
        everywhere: Bools = np.logical_and.reduce(absent)
        reading.gaps = [(None, columns[0], everywhere)] if everywhere.any() else []
        if (absent == absent[0]).all():
            return samples
        return [
            sample.with_columns(**{"value": np.nan_to_num(sample["value"]), _COUNTED: 1.0 - rows})
            for sample, rows in zip(samples, absent, strict=True)
        ]

    def adapt(self, metric: Metric, samples: Sequence[Sample]) -> Metric:
        if _COUNTED not in samples[0].columns or metric.reads.output != "value":
            return super().adapt(metric, samples)
        if metric.computation.ranked:
            return _quantile_of_counted(super().adapt(metric, samples))
        family = IntervalFamily(
            trials=lambda summary: summary.values[:, 0, 1], counted=lambda s, _: s[_COUNTED] > 0
        )
        return replace(metric, computation=_MEAN, interval=family)


TASKS = [PerCase()]
