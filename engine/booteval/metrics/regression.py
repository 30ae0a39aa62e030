"""Metrics of a predicted number."""

import math
from functools import partial

import numpy as np

from booteval.arrays import Floats
from booteval.metrics.metric import (
    CORRELATION,
    LOSS,
    UNBOUNDED,
    Arguments,
    Computation,
    IntervalFamily,
    Link,
    Metric,
    Parameter,
    Reads,
    Scale,
    Summary,
)
from booteval.metrics.sample import Sample
from booteval.metrics.statistics.quantiles import QUANTILE, quantile_of
from booteval.metrics.statistics.rank_correlation import RANK_MOMENTS
from booteval.metrics.statistics.sums import Sums, Terms, mean_of
from booteval.metrics.statistics.tallies import of_totals


def _error(sample: Sample, _: Arguments) -> Floats:
    error: Floats = sample.prediction - sample.truth
    return error


def _squared(sample: Sample, arguments: Arguments) -> Floats:
    return _error(sample, arguments) ** 2


def _absolute(sample: Sample, arguments: Arguments) -> Floats:
    return np.abs(_error(sample, arguments))


def _relative(sample: Sample, arguments: Arguments) -> Floats:
    ratio: Floats = _absolute(sample, arguments) / np.where(sample.truth == 0, np.nan, np.abs(sample.truth))
    return ratio


def _symmetric(sample: Sample, arguments: Arguments) -> Floats:
    size = np.abs(sample.truth) + np.abs(sample.prediction)
    ratio: Floats = 2 * _absolute(sample, arguments) / np.where(size > 0, size, 1)
    return ratio


def _squared_log(sample: Sample, _: Arguments) -> Floats:
    true, predicted = (np.log1p(np.where(v > -1, v, np.nan)) for v in (sample.truth, sample.prediction))
    squares: Floats = (predicted - true) ** 2
    return squares


def _wape_terms(sample: Sample, arguments: Arguments) -> Floats:
    return np.column_stack([_absolute(sample, arguments), np.abs(sample.truth)])


def _pinball(sample: Sample, arguments: Arguments) -> Floats:
    error = _error(sample, arguments)
    return np.maximum((1 - arguments["alpha"]) * error, -arguments["alpha"] * error)


def _scatter(weight: Floats, total: Floats, squares: Floats) -> Floats:
    """The sum of squared deviations, or NaN where the values are constant up to rounding."""
    scatter = squares - total * total / weight
    return np.where(scatter > 1e-13 * squares, scatter, np.nan)


def _r2_terms(sample: Sample, arguments: Arguments) -> Terms:
    truth = sample.truth - sample.basis.truth.mean()  # centring keeps the sums of squares from cancelling
    return Terms([1.0, truth, truth**2, _squared(sample, arguments)])


def _r2(summary: Summary) -> Floats:
    weight, y, yy, squared = np.moveaxis(summary.values[:, 0], 1, 0)
    explained: Floats = 1 - squared / _scatter(weight, y, yy)
    return explained


def _explained(sample: Sample, arguments: Arguments) -> Floats:
    centred = sample.truth - np.average(sample.truth, weights=sample.mass)
    variance = float(np.average(centred**2, weights=sample.mass))
    return 1 - _squared(sample, arguments) / (variance or math.inf)


def _pearson_terms(sample: Sample, _: Arguments) -> Terms:
    x, y = sample.prediction - sample.basis.prediction.mean(), sample.truth - sample.basis.truth.mean()
    return Terms([1.0, x, y, x * x, y * y, x * y])


def _correlation(summary: Summary) -> Floats:
    weight, x, y, xx, yy, xy = np.moveaxis(summary.values[:, 0], 1, 0)
    r: Floats = np.clip(
        (xy - x * y / weight) / np.sqrt(_scatter(weight, x, xx)) / np.sqrt(_scatter(weight, y, yy)), -1, 1
    )
    return r


_metric = partial(Metric, family="regression", reads=Reads(("regression",), "y_pred"))
_loss = partial(_metric, scale=LOSS)

METRICS = [
    _loss(
        "mse",
        "Mean squared error",
        "The mean of (prediction − truth)².",
        computation=mean_of(_squared, two_moments=True),
    ),
    _loss(
        "rmse",
        "Root mean squared error",
        "The root of `mse`.",
        computation=mean_of(_squared, Link(np.sqrt, np.square), two_moments=True),
    ),
    _loss("mae", "Mean absolute error", "The mean size of the error.", computation=mean_of(_absolute)),
    _loss(
        "mean_error",
        "Mean error",
        "The mean of prediction − truth; 0 is ideal.",
        scale=UNBOUNDED,
        computation=mean_of(_error, two_moments=True),
    ),
    _loss(
        "median_absolute_error",
        "Median absolute error",
        "The median size of the error.",
        computation=quantile_of(_absolute),
        interval=QUANTILE,
    ),
    _loss(
        "mape",
        "Mean absolute percentage error",
        "The mean size of the error as a fraction of the truth's.",
        computation=mean_of(_relative, undefined_rows=lambda sample: sample.truth == 0),
        undefined_since="a true value is 0, which wape allows",
    ),
    _loss(
        "wape",
        "Weighted absolute percentage error",
        "The sum of the errors' sizes over the sum of the true values' sizes.",
        computation=of_totals(_wape_terms, lambda totals: totals[0] / totals[1]),
        undefined_since="every true value is 0",
    ),
    _loss(
        "smape",
        "Symmetric mean absolute percentage error",
        "The mean size of the error over the mean size of truth and prediction, from 0 to 2; 0 where both are 0.",
        scale=Scale("lower", 0, 2),
        computation=mean_of(_symmetric),
    ),
    _loss(
        "msle",
        "Mean squared logarithmic error",
        "The mean of (ln(1 + prediction) − ln(1 + truth))².",
        computation=mean_of(_squared_log, undefined_rows=lambda sample: sample.truth <= -1),
        undefined_since="a true or predicted value is −1 or less",
    ),
    _metric(
        "r2",
        "R²",
        "1 − `mse` / the variance of the truth.",
        computation=Computation(Sums(_r2_terms, cost=2), _r2, moves_with=_explained, two_moments=True),
        scale=Scale(low=-math.inf),
    ),
    _metric(
        "pearson",
        "Pearson correlation",
        "The correlation of prediction and truth.",
        computation=Computation(Sums(_pearson_terms, cost=3), _correlation, two_moments=True),
        interval=IntervalFamily("linear_correlation"),
        scale=CORRELATION,
    ),
    _metric(
        "spearman",
        "Spearman correlation",
        "The correlation of their ranks.",
        computation=Computation(RANK_MOMENTS, _correlation),
        scale=CORRELATION,
    ),
    _loss(
        "pinball",
        "Pinball loss",
        "The loss of a forecast of the quantile `alpha`.",
        parameters={"alpha": Parameter(0.5, 0, 1)},
        computation=mean_of(_pinball),
    ),
]
