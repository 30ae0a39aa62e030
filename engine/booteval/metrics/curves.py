"""ROC, precision-recall, calibration and decision curves, as metrics whose groups are their points."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import special

from booteval.arrays import Floats
from booteval.metrics.auc import score_keys
from booteval.metrics.metric import (
    CLASSIFICATION,
    WITH_LABELS,
    Arguments,
    Computation,
    Metric,
    Reads,
    Summary,
)
from booteval.metrics.probabilities import calibration_rows
from booteval.metrics.sample import Sample
from booteval.metrics.statistics.sums import Sums, Terms

GRID = np.linspace(0, 1, 101)
_THRESHOLDS_PER_CLASS = 256
_CALIBRATION_BINS = 10
_RISKS = special.expit(np.linspace(-10, 10, 161))
"""Where a smooth calibration curve is taken. They crowd towards 0 and 1, as risks do."""
_RISK_BINS = 100
_SPAN, _SPAN_ROWS = 2 / 3, 1000
_DECISIONS = np.concatenate([np.arange(1, 10) / 1000, np.arange(1, 100) / 100])
MOST_POINTS = len(_RISKS)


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
    known, scores = sample.basis.against_rest(int(arguments["label"]))
    classes = [np.unique(scores[member]) for member in (known, ~known) if member.any()]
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
    reached = np.array([hits.searchsorted((GRID * (1 - 1e-12) + 1e-13) * hits[-1]) for hits in tp])
    precision: Floats = np.take_along_axis(tp / (tp + fp), reached, axis=1).T
    return precision


def _decision_terms(sample: Sample, _: Arguments) -> Terms:
    """Positives and negatives between thresholds, from the lowest up."""
    reached = _DECISIONS.astype(sample.precision).astype(np.float64).searchsorted(sample.score, "right")
    return Terms([sample.members(), ~sample.members()], reached, len(_DECISIONS) + 1)


def _net_benefit(summary: Summary) -> Floats:
    """Vickers and Elkin (2006)."""
    treated = np.cumsum(summary.values[0, ::-1], axis=0)[::-1]
    odds = (_DECISIONS / (1 - _DECISIONS))[:, None]
    benefit: Floats = (treated[1:, 0] - odds * treated[1:, 1]) / treated[0].sum(axis=0)
    return benefit


def _risk_terms(sample: Sample, _: Arguments) -> Terms:
    """Bins narrow enough to stand for their rows: none holds over a hundredth of the risks, or of their range."""
    risks, shares = np.sort(sample.basis.score), np.linspace(0, 1, _RISK_BINS + 1)
    by_rank = risks[(shares * (len(risks) - 1)).astype(np.intp)]
    cuts = np.unique([by_rank, risks[0] + shares * (risks[-1] - risks[0])])
    return Terms([sample.members(), 1.0, sample.score], cuts.searchsorted(sample.score), len(cuts) + 1)


def _neighbourhoods(sums: Floats) -> tuple[Floats, Floats, Floats]:
    """The points that the risks reach, NaN for the others, and for each the bins' tricube weights and offsets.

    A point's neighbours are the nearest two thirds of the rows (Cleveland 1979), and fewer as rows grow many.
    """
    rows = sums[:, 1]
    centres = np.divide(sums[:, 2], rows, where=rows > 0, out=np.zeros(len(rows)))
    lowest, highest = centres[rows > 0].min(), centres[rows > 0].max()
    first, last = _RISKS.searchsorted(lowest, "right") - 1, _RISKS.searchsorted(highest)
    points = np.full(len(_RISKS), np.nan)
    points[max(first, 0) : last + 1] = _RISKS[max(first, 0) : last + 1].clip(lowest, highest)
    offsets = centres - points[~np.isnan(points), None]
    nearest = np.argsort(np.abs(offsets), axis=1)
    wanted = rows.sum() * _SPAN * min(1, (rows.sum() / _SPAN_ROWS) ** -0.2)
    furthest = np.take_along_axis(nearest, (np.cumsum(rows[nearest], axis=1) >= wanted).argmax(1)[:, None], 1)
    reach = np.abs(np.take_along_axis(offsets, furthest, 1)) * 1.001 + 1e-12
    offsets = offsets / reach
    return points, (1 - np.minimum(np.abs(offsets), 1) ** 3) ** 3, offsets


def _line_through(kernel: Floats, offsets: Floats, rows: Floats) -> tuple[Floats, Floats]:
    """What a local line's value takes of the outcomes' weighted sum, and of their sum times the offsets."""
    s0, s1, s2 = ((kernel * offsets**power) @ rows for power in range(3))
    s2 = s2 + 1e-9 * s0  # where the neighbours have one risk, the line is flat
    return s2 / (s0 * s2 - s1 * s1), -s1 / (s0 * s2 - s1 * s1)


def _smoothed(summary: Summary) -> Floats:
    points, kernel, offsets = _neighbourhoods(summary.observed[0, ..., 0])
    events, rows = (np.ascontiguousarray(summary.values[0, :, term]) for term in range(2))
    level, tilt = _line_through(kernel, offsets, rows)
    values = np.full((len(points), rows.shape[1]), np.nan)
    values[~np.isnan(points)] = np.clip(
        level * (kernel @ events) + tilt * ((kernel * offsets) @ events), 0, 1
    )
    return values


def _smoothed_axis(sums: Floats, _: Floats) -> tuple[Floats, Floats]:
    points, kernel, offsets = _neighbourhoods(sums)
    level, tilt = _line_through(kernel, offsets, sums[:, 1:2])
    worth = points.copy()
    worth[~np.isnan(points)] = 1 / ((kernel * (level + tilt * offsets)) ** 2 @ sums[:, 1])
    return points, worth


_THRESHOLDS = Sums(_threshold_terms, keys=score_keys)
_curve = partial(CurveMetric, family="curves", reads=Reads(WITH_LABELS, "y_score"))
_CURVES = [
    _curve(
        "roc",
        "ROC curve",
        "Recall against the false positive rate.",
        computation=Computation(_THRESHOLDS, _roc),
        axis=lambda sums, _: (GRID, np.full(len(GRID), sums[:, 0].sum())),
        of_positives=True,
    ),
    _curve(
        "precision_recall",
        "Precision-recall curve",
        "Precision against recall.",
        computation=Computation(_THRESHOLDS, _precision_recall),
        axis=lambda sums, y: (GRID, np.maximum(GRID * sums[:, 0].sum(), 1) / y),
    ),
    _curve(
        "calibration",
        "Calibration curve",
        "The share of positives against the mean probability, in ten equal bins.",
        reads=Reads(CLASSIFICATION, "probabilities"),
        computation=Computation(
            Sums(_calibration_terms, keys=score_keys),
            lambda summary: summary.values[0, :, 0] / summary.values[0, :, 1],
        ),
        axis=lambda sums, _: (sums[:, 2] / sums[:, 1], sums[:, 1]),
        of_each_class=False,
    ),
    _curve(
        "smooth_calibration",
        "Smooth calibration curve",
        "The share of positives against the probability, by local lines.",
        reads=Reads(("binary",), "probabilities"),
        computation=Computation(Sums(_risk_terms, keys=score_keys), _smoothed),
        axis=_smoothed_axis,
    ),
    _curve(
        "decision",
        "Decision curve",
        "The net benefit against the threshold.",
        reads=Reads(("binary",), "probabilities"),
        computation=Computation(Sums(_decision_terms, keys=score_keys), _net_benefit),
        axis=lambda sums, _: (_DECISIONS, np.full(len(_DECISIONS), sums.sum())),
    ),
]
CURVES = {curve.name: curve for curve in _CURVES}
