"""ROC, precision-recall and calibration curves, with pointwise bands."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from booteval.arrays import Floats
from booteval.errors import InputError
from booteval.intervals.interval import finite, span
from booteval.intervals.proportion import wilson
from booteval.intervals.replicates import Replicates
from booteval.jobs.predictions.data import JobData
from booteval.jobs.predictions.scoring import Scoring
from booteval.metrics import REGISTRY, Metric, Sample
from booteval.metrics.auc import score_keys
from booteval.metrics.metric import Arguments, Fields, Summary
from booteval.metrics.probabilities import calibration_rows
from booteval.metrics.statistics.sums import Sums, Terms
from booteval.schema.predictions import Curve, CurveName

CURVE_RESAMPLES = 1024
GRID = np.linspace(0, 1, 101)
_THRESHOLDS_PER_CLASS = 256
_CALIBRATION_BINS = 10


def _threshold_terms(sample: Sample, arguments: Arguments) -> Terms:
    """Positives and negatives between thresholds, from the highest down. Each class sets half of them."""
    positive, score = sample.one_versus_rest()[int(arguments["label"])]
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


@dataclass(frozen=True)
class _Kind:
    statistic: Sums
    formula: Callable[[Summary], Floats]
    """`[points, resamples]`."""
    axis: Callable[[Floats, Floats], tuple[Floats, Floats]]
    """From the observed statistic and curve, each point's x and the weight of the rows behind its y."""


_BY_THRESHOLD = Sums(_threshold_terms, keys=score_keys)
_KINDS: dict[str, _Kind] = {
    "roc": _Kind(_BY_THRESHOLD, _roc, lambda sums, _: (GRID, np.full(len(GRID), sums[:, 0].sum()))),
    "precision_recall": _Kind(
        _BY_THRESHOLD, _precision_recall, lambda sums, y: (GRID, np.maximum(GRID * sums[:, 0].sum(), 1) / y)
    ),
    "calibration": _Kind(
        Sums(_calibration_terms, keys=score_keys),
        lambda summary: summary.values[0, :, 0] / summary.values[0, :, 1],
        lambda sums, _: (sums[:, 2] / sums[:, 1], sums[:, 1]),
    ),
}


def curve_metrics(names: list[CurveName], sample: Sample) -> list[Metric]:
    """Each curve as a metric whose groups are its points; with several classes, one curve for each."""
    curves = []
    for name in dict.fromkeys(names):
        if not len(sample.score) or (name == "calibration" and sample.task == "multilabel"):
            raise InputError("metric_unsuited", f"A {sample.task} task has no {name} curve.", "/curves")
        whole = sample.task == "binary" or name == "calibration"
        for label in [None] if whole else range(sample.n_classes):
            fields: Fields = {"statistic": _KINDS[name].statistic, "formula": _KINDS[name].formula}
            curves.append(
                replace(
                    REGISTRY["roc_auc"], name=name, label=label, arguments={"label": label or 0}, **fields
                )
            )
    return curves


def with_band(scoring: Scoring, data: JobData, model: str, values: Floats, alpha: float) -> Curve:
    """A model's curve. The band is the percentiles, widened to Wilson's interval where they collapse."""
    metric, runs, sample = scoring.metrics[0], data.runs[model], data.samples[0]
    ys = np.clip(scoring.run_estimates[runs, 0].mean(axis=0), 0, 1)
    statistics = [scoring.scorers[run][0].summary(metric).observed[0, ..., 0] for run in runs]
    with np.errstate(all="ignore"):
        xs, trials = np.mean([_KINDS[metric.name].axis(statistic, ys) for statistic in statistics], axis=0)
    rows = sample.take(np.flatnonzero(sample.members(metric.label))) if metric.name == "roc" else sample
    worth = 1.0 if rows.weight is None or rows.mass is None else rows.kish_size / float(rows.mass.sum())
    label = None if metric.label is None or data.labels is None else data.labels[metric.label]
    curve = Curve(model=model, name=cast(CurveName, metric.name), label=label, x=[], y=[], low=[], high=[])
    for x, y, n, replicates in zip(xs, ys, trials, map(Replicates, values), strict=True):
        if np.isnan(x):
            continue
        low = high = np.nan
        if not np.isnan(y):
            score = wilson(y, n * worth)
            low, high = (span(score, replicates.percentiles) if replicates.n_valid else score)(alpha)
        curve.x.append(float(x))
        for series, value in ((curve.y, y), (curve.low, low), (curve.high, high)):
            series.append(finite(value))
    return curve
