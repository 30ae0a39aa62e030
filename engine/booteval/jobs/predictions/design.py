"""The design of a job whose request states none, from what its rows show."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from booteval.arrays import Array, Floats
from booteval.errors import quote
from booteval.metrics.metric import Metric
from booteval.metrics.sample import Sample
from booteval.metrics.scorer import distinct_statistics
from booteval.resampling.dependence import (
    neighbours_alike,
    strongest_id,
)
from booteval.resampling.sampling import Sampling
from booteval.schema.request import Block
from booteval.tables.columns import Column
from booteval.tasks.task import Task


def loss_series(task: Task, metrics: Sequence[Metric], sample: Sample) -> Iterator[Floats]:
    """Per-row series whose dependence the metrics inherit: their losses, or else the model's errors."""
    series: Array
    for metric in distinct_statistics(metrics):
        if metric.computation.loss:
            series = metric.computation.loss(sample, metric.arguments)
        elif metric.computation.moves_with:
            series = np.nan_to_num(metric.computation.moves_with(sample, metric.arguments))
        elif metric.computation.ranked:
            series = metric.computation.ranked(sample, metric.arguments)
            series = series <= np.quantile(series, metric.arguments.get("q", 0.5), method="lower")
        else:
            series = task.errors(sample, metric)
        yield series.astype(np.float64, copy=False)


def assume_design(
    sampling: Sampling,
    task: Task,
    metrics: Sequence[Metric],
    samples: Sequence[Sample],
    ids: Sequence[Column],
    slices: Sequence[Array],
    textbook: bool,
) -> Sampling:
    """Clusters by the column among `ids` that matters most, or else blocks where neighbouring rows are alike.

    A `textbook` method, which a request names, gets no blocks that it did not ask for.
    """
    labels = [samples[0].truth, *(sample.prediction for sample in samples)]
    if found := strongest_id(ids, labels, lambda: next(loss_series(task, metrics, samples[-1]))):
        return sampling.clustered(found[1], f"Rows with the same {quote(found[0])}")

    def losses(rows: int) -> Iterator[Floats]:
        for sample in samples:
            yield from loss_series(task, metrics, sample.take(slice(rows)))

    keys = [*{id(column): column for s in samples for column in s.columns.values()}.values(), *slices]
    if sampling.count is None and neighbours_alike(losses, keys):
        if textbook:
            return replace(
                sampling,
                assumed="Neighbouring rows have similar errors, but the named method takes them as independent.",
            )
        assumed = "Neighbouring rows have similar errors, so they were resampled in blocks, as a time series."
        return replace(sampling, block=Block(), assumed=assumed)
    return sampling
