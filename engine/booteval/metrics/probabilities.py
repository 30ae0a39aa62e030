"""Metrics of predicted probabilities: proper losses, and calibration."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from booteval.arrays import Array, Bools, Counts, Floats, Ints, Reducer
from booteval.kernels.compiler import kernel
from booteval.kernels.lanes import LANES, filled, fused, if_at_most, load, padded_width, store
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
from booteval.metrics.sample import Layout, Sample
from booteval.metrics.statistics.sums import Sums, Terms, mean_of
from booteval.metrics.statistics.sweeps import Sweeps, run_kernel

_EPSILON = float(np.finfo(np.float64).eps)
_NEWTON_STEPS = 40
_CONVERGED = 1e-6  # the step after one this small is below 1e-11


def of_true_class(sample: Sample) -> Floats:
    """The probability that each row gives to its true class."""
    if sample.score.ndim == 1:
        own: Floats = (sample.truth != sample.positive).astype(np.float64)
        own -= sample.score
        return np.abs(own, out=own)
    return np.take_along_axis(sample.score, sample.truth[:, None], axis=1)[:, 0]


def _log_loss(sample: Sample, _: Arguments) -> Floats:
    epsilon = float(np.finfo(sample.precision).eps)
    return -np.log(np.clip(of_true_class(sample), epsilon, 1 - epsilon))


def _brier(sample: Sample, _: Arguments) -> Floats:
    own = of_true_class(sample)
    if sample.score.ndim == 1:
        own -= 1
        return np.square(own, out=own)
    loss: Floats = (1 - own) ** 2 + np.maximum(np.einsum("ij,ij->i", sample.score, sample.score) - own**2, 0)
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


def calibration_rows(sample: Sample, bins: int) -> tuple[Array, Floats, Array]:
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


@kernel
def _newton_sums(counts: Counts, unit: Ints, rows: Floats, ends: Ints, fits: Floats, out: Floats) -> None:
    """Per group, for a logistic fit (intercept, slope): the gradient and the Hessian.

    `rows` holds each row's mass, logit and outcome.
    """
    for first in range(0, counts.shape[1], LANES):
        start = 0
        for group, end in enumerate(ends):
            intercept, slope = load(fits, 2 * group, first), load(fits, 2 * group + 1, first)
            g0 = g1 = h00 = h01 = h11 = filled(0)
            for entry in range(start, end):
                mass, x, y = rows[0, entry], rows[1, entry], rows[2, entry]
                # exp(−η) as (exp(−η / 256))²⁵⁶, whose series is short: there is no vector exp.
                t = fused(slope, x, intercept) * (-1 / 256)
                t = if_at_most(t, -0.25, -0.25, if_at_most(t, 0.25, t, 0.25))
                power = filled(1)
                for k in range(10, 0, -1):
                    power = fused(power, t * (1 / k), 1)
                for _ in range(8):
                    power *= power
                p = 1 / (1 + power)
                count = mass * load(counts, unit[entry], first)
                residual, curvature = count * (y - p), count * p * p * power
                g0, g1 = g0 + residual, fused(residual, x, g1)
                h00, h01, h11 = h00 + curvature, fused(curvature, x, h01), fused(curvature, x * x, h11)
            store(out, 5 * group, first, g0)
            store(out, 5 * group + 1, first, g1)
            store(out, 5 * group + 2, first, h00)
            store(out, 5 * group + 3, first, h01)
            store(out, 5 * group + 4, first, h11)
            start = end


def certain(sample: Sample) -> Bools:
    """The rows whose probability is exactly 0 or 1. They have no logit, so a recalibration leaves them out."""
    return np.isin(sample.score, (0, 1))


def _recalibration(free_slope: bool) -> Sweeps:
    """Regress the outcome on the logit of the probability, by Newton's method on all resamples at once."""

    def build(sample: Sample, layout: Layout, _: Arguments) -> Reducer:
        members, ends = layout.by_group(np.arange(len(sample)))
        finite = ~certain(sample)[members]
        probability = np.where(finite, sample.score[members], 0.5)
        logit = np.log(probability / (1 - probability))
        rows = np.stack([layout.mass_of(members) * finite, logit, sample.truth[members] == sample.positive])
        unit = layout.units_of(members)

        def solve(counts: Counts, start: Floats) -> Floats:
            resamples = counts.shape[1]
            padded = np.zeros((len(ends), 2, padded_width(resamples)))
            fits = padded[..., :resamples]
            fits[:] = start
            for _ in range(_NEWTON_STEPS):
                inputs = (unit, rows, ends, padded.reshape(2 * len(ends), -1))
                g0, g1, h00, h01, h11 = np.moveaxis(
                    run_kernel(_newton_sums, counts, (len(ends), 5), *inputs), 1, 0
                )
                step = np.stack([g0 / h00, 0 * g0], axis=1)
                if free_slope:
                    determinant = np.where(h00 * h11 > h01 * h01 * (1 + 1e-10), h00 * h11 - h01 * h01, np.nan)
                    step = np.stack([h11 * g0 - h01 * g1, h00 * g1 - h01 * g0], axis=1) / determinant[:, None]
                size = np.abs(step).max(axis=1, keepdims=True)
                # A step may at most double the fit, which keeps Newton's method from overshooting.
                fits += step * np.minimum(
                    1, np.maximum(np.abs(fits).max(axis=1, keepdims=True), 1) / size / 2
                )
                if not (size > _CONVERGED).any():
                    break
            # Where the classes separate, or one is absent, the fit runs off to infinity.
            return np.where(size <= _CONVERGED, fits, np.nan)

        origin = np.array([[0.0], [0.0 if free_slope else 1.0]])
        with np.errstate(all="ignore"):
            observed = solve(layout.observed, origin)
        start = np.where(np.isnan(observed), origin, observed)
        return lambda counts: solve(counts, start)

    return Sweeps(build, score_keys, cost=40)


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
        computation=Computation(
            _recalibration(free_slope=True), lambda summary: summary.values[:, 1], left_out=certain
        ),
        scale=UNBOUNDED,
    ),
    _metric(
        "calibration_intercept",
        "Calibration intercept",
        "The intercept of that regression with its slope held at 1; 0 is ideal.",
        computation=Computation(
            _recalibration(free_slope=False), lambda summary: summary.values[:, 0], left_out=certain
        ),
        scale=UNBOUNDED,
    ),
]
