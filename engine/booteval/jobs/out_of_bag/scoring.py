"""Scoring a batch of fits, each on its own predictions."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from booteval.arrays import Array, Bools, Floats, Indices
from booteval.jobs.out_of_bag.splits import Splits
from booteval.jobs.out_of_bag.target import Predicted, Target
from booteval.kernels.compiler import reordering_kernel
from booteval.kernels.lanes import WIDTH, empty_counts
from booteval.metrics.metric import IDENTITY, Metric
from booteval.metrics.sample import Sample
from booteval.metrics.scorer import Scorer

VIEWS = ("out_of_bag", "in_bag", "all_rows")
"""The rows that each fit is scored on."""

_PAIRS = 1 << 16  # of a true value and a prediction, for the no-information score


def has_row_loss(metric: Metric) -> bool:
    """Whether the metric is the plain mean of a loss per row, and no function of that mean."""
    return metric.is_mean and metric.computation.link is IDENTITY


def score_splits(
    target: Target, metrics: Sequence[Metric], predicted: Predicted, splits: Splits
) -> tuple[Floats, Floats]:
    """`[fits, metrics, views]`; and `[metrics with a row loss, rows]`, summed over the fits that test it."""
    sample, (fits, rows) = target.sample(predicted), splits.train.shape
    scores, row_losses = np.empty((fits, len(metrics), len(VIEWS))), []
    weight = np.ones(rows) if target.weight is None else target.weight
    for m, metric in enumerate(metrics):
        if loss := metric.computation.loss:
            losses = loss(sample, metric.arguments).reshape(fits, rows).astype(float, copy=False)
            means, tested = _mean_losses(losses, weight, splits.train, splits.test)
            with np.errstate(invalid="ignore"):
                scores[:, m] = metric.computation.link.forward(means)
            if has_row_loss(metric):
                row_losses.append(tested)
    if others := [m for m, metric in enumerate(metrics) if not metric.is_mean]:
        counts = empty_counts(fits * rows, len(VIEWS), np.uint8 if splits.train.max() < 256 else np.float64)
        counts[:, 0], counts[:, 1], counts[:, 2] = splits.test.reshape(-1), splits.train.reshape(-1), 1
        scores[:, others] = _by_fit(sample, [metrics[m] for m in others], fits)(counts).transpose(1, 0, 2)
    return scores, np.array(row_losses).reshape(-1, rows)


@reordering_kernel
def _mean_losses(losses: Floats, weight: Floats, train: Floats, test: Bools) -> tuple[Floats, Floats]:
    """`[fits, views]` of weighted means, and each row's losses summed over the fits that test it."""
    fits, rows = losses.shape
    means, by_row = np.empty((fits, 3)), np.zeros(rows)
    for fit in range(fits):
        tested = trained = every = tested_weight = trained_weight = every_weight = 0.0
        for row in range(rows):
            loss = losses[fit, row] * weight[row]
            by_row[row] += losses[fit, row] * test[fit, row]
            tested += loss * test[fit, row]
            trained += loss * train[fit, row]
            every += loss
            tested_weight += weight[row] * test[fit, row]
            trained_weight += weight[row] * train[fit, row]
            every_weight += weight[row]
        means[fit] = tested / tested_weight, trained / trained_weight, every / every_weight
    return means, by_row


def group_influence(
    target: Target, metrics: Sequence[Metric], predicted: Predicted, test: Bools, group: Indices
) -> Floats:
    """`[metrics, groups]`: how far the out-of-bag scores move when a group of rows is not scored, in sum."""
    (fits, rows), groups = test.shape, int(group.max()) + 1
    counts = empty_counts(fits * rows, WIDTH)
    np.logical_and(
        test[:, :, None], group[:, None] != np.arange(WIDTH), out=counts.view(bool).reshape(fits, rows, -1)
    )
    scores = _by_fit(target.sample(predicted), metrics, fits)(counts)  # the last column lacks no group
    moved: Floats = np.nansum(scores[..., -1:] - scores[..., :groups], axis=1)
    return moved


def score_rows(
    target: Target, metrics: Sequence[Metric], predicted: Predicted, rows: Indices | slice = slice(None)
) -> Floats:
    """`[metrics, fits]`, where every fit predicts the same `rows`."""
    sample = target.sample(predicted, rows)
    return _by_fit(sample, metrics, len(sample) // len(target.values[rows])).estimates


def _by_fit(sample: Sample, metrics: Sequence[Metric], fits: int) -> Scorer:
    group = np.repeat(np.arange(fits, dtype=np.int32), len(sample) // fits)
    return Scorer(sample, metrics, group if fits > 1 else None)


def no_information(
    target: Target, metrics: Sequence[Metric], full: Predicted, rng: np.random.Generator
) -> Floats:
    """Each metric over all pairs of a true value and one of the full model's predictions.

    A small weighted sample stands for those pairs, exactly where that is possible.
    """
    sample = target.sample(full)
    weight = np.ones(len(sample)) if target.weight is None else target.weight

    def stand_in(metric: Metric) -> str:
        if metric.computation.on_rows_only:
            return "permutations"
        if target.classes:
            return "labels" if metric.reads.output == "y_pred" else "scores"
        return "moments" if metric.computation.two_moments else "permutations"

    values = np.empty(len(metrics))
    for kind in dict.fromkeys(map(stand_in, metrics)):
        if kind == "permutations":
            pairs = _permutations(sample, weight, rng)
        elif kind == "moments":
            sides = _two_points(sample.truth, weight), _two_points(sample.prediction, weight)
            pairs = _crossed(sides[0], np.ones(2), Sample({"y_pred": sides[1]}, weight=np.ones(2)))
        else:
            shares = np.bincount(sample.truth, weight).astype(float)
            classes = np.flatnonzero(shares).astype(np.int32)
            outputs = _label_margin(sample, weight) if kind == "labels" else _some_scores(sample, weight, rng)
            pairs = _crossed(classes, shares[classes], outputs)
        chosen = [m for m, metric in enumerate(metrics) if stand_in(metric) == kind]
        values[chosen] = Scorer(pairs, [metrics[m] for m in chosen]).estimates[:, 0]
    if target.classes:  # their metrics have no unit, so anything this small is rounding
        values[np.abs(values) < 1e-12] = 0
    return values


def _crossed(truths: Array, shares: Floats, outputs: Sample) -> Sample:
    """Each true value with each row of `outputs`."""
    assert outputs.weight is not None
    rows = len(outputs.weight)
    repeated = outputs.take(np.tile(np.arange(rows), len(truths)))
    return replace(
        repeated.with_columns(y_true=np.repeat(truths, rows)),
        weight=np.outer(shares, outputs.weight).reshape(-1),
    )


def _label_margin(sample: Sample, weight: Floats) -> Sample:
    shares = np.bincount(sample.prediction, weight).astype(float)
    labels = np.flatnonzero(shares).astype(np.int32)
    return replace(sample, columns={"y_pred": labels}, weight=shares[labels])


def _some_scores(sample: Sample, weight: Floats, rng: np.random.Generator) -> Sample:
    most = max(4, 16 * _PAIRS // sample.n_classes**2)
    weighted = replace(sample, weight=weight)
    return weighted if len(sample) <= most else weighted.take(rng.choice(len(sample), most, replace=False))


def _two_points(values: Floats, weight: Floats) -> Floats:
    """Two numbers with the mean and the variance of many."""
    mean = np.average(values, weights=weight)
    deviation = math.sqrt(np.average((values - mean) ** 2, weights=weight))
    return np.array([mean - deviation, mean + deviation])


def _permutations(sample: Sample, weight: Floats, rng: np.random.Generator) -> Sample:
    """Shifts of one random order. With few rows these are all shifts, and so all pairs."""
    rows = len(sample)
    shifts = np.arange(min(rows, math.ceil(_PAIRS / rows)))
    partner = rng.permutation(rows)[(np.arange(rows) + shifts[:, None]) % rows]
    pairs = sample.take(partner.reshape(-1)).with_columns(y_true=np.tile(sample.truth, len(shifts)))
    return replace(pairs, weight=None if sample.weight is None else (weight * weight[partner]).reshape(-1))
