"""Metrics of predicted probabilities: proper losses, and calibration."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from booteval.arrays import Bools, Floats, Indices
from booteval.metrics.auc import score_keys
from booteval.metrics.metric import (
    CLASSIFICATION,
    UNBOUNDED,
    Arguments,
    Computation,
    IntervalFamily,
    Metric,
    Parameter,
    Reads,
    Scale,
    Summary,
)
from booteval.metrics.sample import Sample
from booteval.metrics.statistics.recalibration import certain, recalibration
from booteval.metrics.statistics.sums import Sums, Terms, mean_of

_EPSILON = float(np.finfo(np.float64).eps)


def of_true_class(sample: Sample) -> Floats:
    """The probability that each row gives to its true class."""
    if sample.score.ndim == 1:
        chance: Floats = (sample.truth != sample.positive).astype(np.float64)
        chance -= sample.score
        return np.abs(chance, out=chance)
    return np.take_along_axis(sample.score, sample.truth[:, None], axis=1)[:, 0]


def _log_loss(sample: Sample, _: Arguments) -> Floats:
    epsilon = float(np.finfo(sample.precision).eps)
    return -np.log(np.clip(of_true_class(sample), epsilon, 1 - epsilon))


def _brier(sample: Sample, _: Arguments) -> Floats:
    chance = of_true_class(sample)
    if sample.score.ndim == 1:
        chance -= 1
        return np.square(chance, out=chance)
    loss: Floats = (1 - chance) ** 2 + np.maximum(
        np.einsum("ij,ij->i", sample.score, sample.score) - chance**2, 0
    )
    return loss


def _outcome_terms(sample: Sample, arguments: Arguments) -> Terms:
    return Terms([1.0, sample.members(), sample.score, _brier(sample, arguments)])


def _observed_expected(summary: Summary) -> Floats:
    ratio: Floats = summary.values[:, 0, 1] / summary.values[:, 0, 2]
    return ratio


def _scaled_brier(summary: Summary) -> Floats:
    rows, events, _, squares = np.moveaxis(summary.values[:, 0], 1, 0)
    return np.where(rows - events > 1e-13 * rows, 1 - squares / (events * (1 - events / rows)), np.nan)


_OUTCOMES = Sums(_outcome_terms, keys=score_keys, cost=2)


def calibration_rows(sample: Sample, bins: int) -> tuple[Bools, Floats, Indices]:
    """Each row's outcome, probability and bin. With several classes, those of the most probable one."""
    if sample.score.ndim == 1:
        outcome, probability = sample.truth == sample.positive, sample.score
    else:
        outcome, probability = sample.truth == sample.score.argmax(axis=1), sample.score.max(axis=1)
    return outcome, probability, np.searchsorted(np.linspace(0, 1, bins + 1)[1:-1], probability)


def _gap_terms(sample: Sample, arguments: Arguments) -> Terms:
    outcome, probability, bin_of_row = calibration_rows(sample, int(arguments["bins"]))
    return Terms([1.0, outcome - probability], bin_of_row, int(arguments["bins"]))


def _ece(summary: Summary) -> Floats:
    error: Floats = np.abs(summary.values[:, :, 1]).sum(axis=1) / summary.values[:, :, 0].sum(axis=1)
    return error


def _coefficient(summary: Summary) -> Floats:
    return summary.values[:, 0, 0]


_BINARY = Reads(("binary",), "probabilities")
_ANY_CLASSES = Reads(CLASSIFICATION, "probabilities")
_metric = partial(Metric, family="probabilities", reads=_BINARY)

METRICS = [
    _metric(
        "log_loss",
        "Log loss",
        "The mean of −ln p of the true class, with p clipped at the precision of its type.",
        reads=replace(_ANY_CLASSES, symmetric=True),
        scale=Scale("lower", 0, -math.log(_EPSILON)),
        interval=IntervalFamily(capped=True),
        computation=mean_of(_log_loss),
    ),
    _metric(
        "brier",
        "Brier score",
        "The mean squared error of the probability; with several classes, summed over them.",
        reads=replace(_ANY_CLASSES, symmetric=True),
        scale=Scale("lower", 0, 2),
        adapt=lambda metric, samples: metric.with_range(high=1) if samples[0].score.ndim == 1 else metric,
        computation=mean_of(_brier),
    ),
    _metric(
        "scaled_brier",
        "Scaled Brier score",
        "1 − `brier` / that of always predicting the share of positives.",
        computation=Computation(_OUTCOMES, _scaled_brier),
        reads=replace(_BINARY, symmetric=True),
        scale=Scale(low=-math.inf),
        undefined_since="a class is absent",
    ),
    _metric(
        "observed_expected",
        "Observed over expected",
        "The positives over the sum of the probabilities; 1 is ideal.",
        computation=Computation(_OUTCOMES, _observed_expected),
        interval=IntervalFamily("observed_expected"),
        scale=Scale("neither", 0, math.inf),
        undefined_since="every probability is 0",
    ),
    _metric(
        "ece",
        "Expected calibration error",
        "The mean gap between probability and outcome in `bins` equal bins; with several classes, of the top one.",
        computation=Computation(Sums(_gap_terms, keys=score_keys), _ece),
        interval=IntervalFamily("calibration_error"),
        reads=_ANY_CLASSES,
        scale=Scale("lower"),
        parameters={"bins": Parameter(10, 0, 101, whole=True)},
    ),
    _metric(
        "calibration_slope",
        "Calibration slope",
        "The slope of a logistic regression of the outcome on the logit; 1 is ideal. Exact 0s and 1s are left out.",
        interval=IntervalFamily("slope"),
        computation=Computation(recalibration(free_slope=True), _coefficient, left_out=certain),
        scale=UNBOUNDED,
    ),
    _metric(
        "calibration_intercept",
        "Calibration intercept",
        "The intercept of that regression with its slope held at 1; 0 is ideal.",
        computation=Computation(recalibration(free_slope=False), _coefficient, left_out=certain),
        scale=UNBOUNDED,
    ),
]
