"""Agreement on classes that have an order, where a near miss counts for less."""

from functools import partial

import numpy as np

from booteval.arrays import Floats
from booteval.metrics.labels import ABSENT_CLASS, chance_corrected_trials
from booteval.metrics.metric import (
    CLASSIFICATION,
    CORRELATION,
    Arguments,
    Computation,
    IntervalFamily,
    Metric,
    Reads,
    Summary,
)
from booteval.metrics.sample import Sample
from booteval.metrics.statistics.sums import Sums, Terms


def _margin_terms(sample: Sample, _: Arguments) -> Terms:
    """A bin for each true class, and then for each predicted one: its rows, their distances and the squares."""
    distance = np.tile(np.abs(sample.truth - sample.prediction).astype(np.float64), 2)
    bins = np.concatenate([sample.truth, sample.prediction + sample.n_classes])
    return Terms([1.0, distance, distance**2], bins, 2 * sample.n_classes, np.tile(np.arange(len(sample)), 2))


def _kappa(power: int, summary: Summary) -> Floats:
    """1 − the mean distance over that of a truth and a prediction drawn apart (Cohen 1968)."""
    true, predicted = np.split(summary.values[:, :, 0], 2, axis=1)
    total = true.sum(axis=1, keepdims=True)
    true, predicted = true / total, predicted / total
    if power == 1:  # two classes lie as far apart as there are cuts between them
        below, under = np.cumsum(true, axis=1)[:, :-1], np.cumsum(predicted, axis=1)[:, :-1]
        chance = (below * (1 - under) + under * (1 - below)).sum(axis=1)
    else:
        place = np.arange(true.shape[1])[:, None]
        first, second = ((margin * place).sum(axis=1) for margin in (true, predicted))
        chance = ((true + predicted) * place**2).sum(axis=1) - 2 * first * second
    seen = summary.values[:, :, power].sum(axis=1) / (2 * total[:, 0])
    return np.where(chance > 1e-12, np.clip(1 - seen / chance, -1, 1), np.nan)


_MARGINS = Sums(_margin_terms, keys=lambda sample, _: [sample.truth, sample.prediction], cost=4)


def _trials(summary: Summary) -> Floats:
    return chance_corrected_trials(summary.values[:, : summary.sample.n_classes, 0])


_metric = partial(
    Metric,
    family="labels",
    reads=Reads(CLASSIFICATION, "y_pred", class_order=True),
    scale=CORRELATION,
    interval=IntervalFamily("bounded", trials=_trials),
    undefined_since=ABSENT_CLASS,
)

METRICS = [
    _metric(
        "kappa_linear",
        "Cohen's kappa, linear",
        "Kappa for ordered classes, where an error counts by the steps that it is off.",
        computation=Computation(_MARGINS, partial(_kappa, 1)),
    ),
    _metric(
        "kappa_quadratic",
        "Cohen's kappa, quadratic",
        "Kappa for ordered classes, where an error counts by the square of those steps.",
        computation=Computation(_MARGINS, partial(_kappa, 2)),
    ),
]
