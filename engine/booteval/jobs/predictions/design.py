"""The per-row series that show how a predictions job's rows depend on each other."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import special

from booteval.arrays import Array, Floats, Ints
from booteval.jobs.design import assume_design
from booteval.metrics.metric import Metric
from booteval.metrics.sample import Sample
from booteval.metrics.scorer import distinct_statistics
from booteval.resampling.sampling import Sampling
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


def assume_design_of(
    sampling: Sampling,
    task: Task,
    metrics: Sequence[Metric],
    samples: Sequence[Sample],
    ids: Sequence[Column],
    slices: Sequence[Ints],
    textbook: bool,
) -> Sampling:
    """From every model's losses, and from how they differ from the first model's."""

    def losses() -> Iterator[Floats]:
        first = list(loss_series(task, metrics, samples[0]))
        yield from first
        for sample in samples[1:]:
            for ours, theirs in zip(loss_series(task, metrics, sample), first, strict=True):
                yield from (ours, ours - theirs)

    def sort_keys() -> Iterator[Array]:
        yield from slices
        yield from {id(c): c for s in samples for c in s.columns.values() if c.dtype.kind in "biuf"}.values()
        for sample in samples:
            yield from _confidences_and_errors(sample)

    labels = [samples[0].truth, *(sample.prediction for sample in samples)]
    return assume_design(sampling, losses, ids, labels, sort_keys, textbook)


def _confidences_and_errors(sample: Sample) -> Iterator[Array]:
    """What people sort a file of predictions by, beside its columns."""
    score, truth, prediction = sample.score, sample.truth, sample.prediction
    if score.ndim == 2:
        ordered = np.sort(score, axis=1)
        yield from (ordered[:, -1], ordered[:, -1] - ordered[:, -2:][:, 0], special.entr(score).sum(axis=1))
        if truth.ndim == 1:
            yield score[np.arange(len(truth)), truth]
    elif len(score) and sample.n_classes:
        yield from (np.abs(score - 0.5), np.abs(score - sample.members()))
    elif prediction.dtype.kind == truth.dtype.kind == "f" and prediction.shape == truth.shape:
        yield from (prediction - truth, np.abs(prediction - truth))
