"""ROC, precision-recall and calibration curves, as metrics whose groups are their points."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from booteval.arrays import Floats
from booteval.metrics.auc import score_keys
from booteval.metrics.metric import CLASSIFICATION, WITH_LABELS, Arguments, Metric, Summary
from booteval.metrics.probabilities import calibration_rows
from booteval.metrics.sample import Sample
from booteval.metrics.statistics.sums import Sums, Terms

GRID = np.linspace(0, 1, 101)
_THRESHOLDS_PER_CLASS = 256
_CALIBRATION_BINS = 10


@dataclass(frozen=True, eq=False, kw_only=True)
class CurveMetric(Metric):
    """Its formula gives `[points, resamples]`."""

    axis: Callable[[Floats, Floats], tuple[Floats, Floats]]
    """From the observed statistic and curve, each point's x and the weight of the rows behind its y."""
    of_each_class: bool = True
    of_positives: bool = False
    """Whether y is a share of the positive rows."""


def _threshold_terms(sample: Sample, arguments: Arguments) -> Terms:
    """Positives and negatives between thresholds, from the highest down. Each class sets half of them."""
    positive, score = sample.against_rest(int(arguments["label"]))
    shares = np.linspace(0, 1, _THRESHOLDS_PER_CLASS)
    classes = [np.unique(score[member]) for member in (positive, ~positive) if member.any()]
    cuts = np.unique(np.concatenate([np.quantile(values, shares, method="lower") for values in classes]))
    return Terms([positive, ~positive], len(cuts) + 1 - cuts.searchsorted(score, "right"), len(cuts) + 1)


def _calibration_terms(sample: Sample, _: Arguments) -> Terms:
    outcome, probability, bin_of_row = calibration_rows(sample, _CALIBRATION_BINS)
    return Terms([outcome, 1.0, probability], bin_of_row, _CALIBRATION_BINS)


def _roc(summary: Summary) -> Floats:
    tp, fp = np.cumsum(summary.values[0], axis=0).transpose(1, 2, 0)
    return np.array(
        [
            np.interp(GRID * x[-1], x, y) / y[-1] if x[-1] else GRID * np.nan
            for x, y in zip(fp, tp, strict=True)
        ]
    ).T


def _precision_recall(summary: Summary) -> Floats:
    """The precision at the first threshold that reaches each recall."""
    tp, fp = np.cumsum(summary.values[0], axis=0).transpose(1, 2, 0)
    reached = np.array([found.searchsorted((GRID * (1 - 1e-12) + 1e-13) * found[-1]) for found in tp])
    precision: Floats = np.take_along_axis(tp / (tp + fp), reached, axis=1).T
    return precision


_curve = partial(
    CurveMetric,
    family="curves",
    tasks=WITH_LABELS,
    needs="y_score",
    statistic=Sums(_threshold_terms, keys=score_keys),
)
_CURVES = [
    _curve(
        "roc",
        "ROC curve",
        "Recall against the false positive rate.",
        formula=_roc,
        axis=lambda sums, _: (GRID, np.full(len(GRID), sums[:, 0].sum())),
        of_positives=True,
    ),
    _curve(
        "precision_recall",
        "Precision-recall curve",
        "Precision against recall.",
        formula=_precision_recall,
        axis=lambda sums, y: (GRID, np.maximum(GRID * sums[:, 0].sum(), 1) / y),
    ),
    _curve(
        "calibration",
        "Calibration curve",
        "The share of positives against the mean probability, in ten equal bins.",
        tasks=CLASSIFICATION,
        needs="probabilities",
        statistic=Sums(_calibration_terms, keys=score_keys),
        formula=lambda summary: summary.values[0, :, 0] / summary.values[0, :, 1],
        axis=lambda sums, _: (sums[:, 2] / sums[:, 1], sums[:, 1]),
        of_each_class=False,
    ),
]
CURVES = {curve.name: curve for curve in _CURVES}
