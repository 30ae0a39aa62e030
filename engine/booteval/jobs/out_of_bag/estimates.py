"""The .632 and .632+ estimates, and the interval for performance on new data."""

import math
from dataclasses import dataclass

import numpy as np

from booteval.arrays import Floats
from booteval.intervals.constants import OUT_OF_BAG_NOISE, OUT_OF_BAG_ROWS
from booteval.intervals.differences import unseen_discord
from booteval.intervals.interval import Interval, LimitsAt, mapped, span, symmetric
from booteval.intervals.proportion import wilson
from booteval.intervals.replicates import Replicates
from booteval.intervals.shapes import SHAPES
from booteval.intervals.unseen_rows import Values, unseen_cluster, widen_difference
from booteval.metrics.metric import Metric
from booteval.metrics.sample import Sample

METHODS = ("percentile", "normal")


@dataclass(frozen=True)
class Blend:
    point632: float
    point632_plus: float
    relative_overfitting: float


def blend(metric: Metric, apparent: float, leave_one_out: float, no_information: float) -> Blend:
    """Efron and Tibshirani (1997), equations 24 and 31 to 32, on the metric turned into a loss."""
    if math.isnan(apparent) or math.isnan(leave_one_out):
        return Blend(math.nan, math.nan, math.nan)
    worse = {"lower": 1, "higher": -1, "neither": 1 if no_information > apparent else -1}[
        metric.scale.direction
    ]
    err, err1, gamma = worse * apparent, worse * leave_one_out, worse * no_information
    point632 = 0.368 * err + 0.632 * err1
    # Where the two are equal, as for a constant model, rounding must not decide.
    if not (err1 > err and gamma - err > 1e-12 * abs(err)):
        return Blend(worse * point632, worse * point632, 0.0)
    excess = min(err1, gamma) - err
    rate = excess / (gamma - err)
    return Blend(
        worse * point632, worse * (point632 + excess * 0.368 * 0.632 * rate / (1 - 0.368 * rate)), rate
    )


@dataclass(frozen=True)
class Scores:
    """A score, or the difference of two models' scores: its estimates, and its value on each resample."""

    estimate: float
    leave_one_out: float
    replicates: Replicates
    shares: Floats
    """Of the rows, left out by each resample."""
    units: float
    """How many independent rows, clusters or blocks there are."""
    influence: Floats | None = None
    """For a difference: how far its mean over the resamples moves when each group of rows is not scored."""

    @property
    def standard_error(self) -> float:
        """Nadeau and Bengio's (2003) correction for training sets that overlap.

        Scoring a random share f of the rows adds 1/f − 1 times the variance of scoring them all. In a
        difference, much of that is the noise of single fits, which the mean over the resamples is rid of.
        The jackknife measures what is left, and the coverage study sets how much of the noise still counts.
        """
        if self.replicates.n_valid < 2:
            return math.nan
        share = float(self.shares[~np.isnan(self.replicates.values)].mean())
        corrected = share / (1 - share)  # over the variance of the resamples
        if self.influence is not None and self.replicates.std:
            corrected = min(
                corrected,
                OUT_OF_BAG_ROWS * float(np.square(self.influence / self.replicates.std).sum())
                + OUT_OF_BAG_NOISE * corrected,
            )
        return self.replicates.std * math.sqrt(corrected + 1 / self.replicates.n_valid)

    @property
    def df(self) -> float:
        return max(1, min(self.units, self.replicates.n_valid) - 1)


def score_interval(metric: Metric, e: Scores, method: str, smallest: float, rows: Sample) -> Interval:
    """From the limits around the .632+ estimate to those around the leave-one-out one, which is pessimistic.

    `smallest` is the number of trials to assume where no resample differs from another. `rows` holds each
    row's averaged out-of-bag prediction, which shows how bad an unseen row may be.
    """
    low, high, error = metric.scale.low, metric.scale.high, e.standard_error

    def around(centre: float) -> LimitsAt:
        if metric.scale.bounded:
            width = high - low
            p, middle = (min(max((value - low) / width, 0), 1) for value in (centre, e.replicates.mean))
            size = middle * (1 - middle) * (width / error) ** 2 if error > 0 else smallest
            return mapped(wilson(p, size, e.df), lambda share: low + width * share)
        bound = low if math.isfinite(low) else high
        if not math.isfinite(bound) or bound in (centre, e.replicates.mean):
            return symmetric(centre, error, e.df)
        ratio = symmetric(0, error / abs(e.replicates.mean - bound), e.df)
        return mapped(ratio, lambda log: bound + (centre - bound) * math.exp(min(log, 100)))

    limits = span(around(e.estimate), around(e.leave_one_out))
    if SHAPES[metric.interval.shape].of_rows and (values := Values.of(metric, rows)):
        of_mean = values.widen(
            mapped(limits, lambda limit: float(metric.computation.link.back(np.array(limit)))),
            float(metric.computation.link.back(np.array(e.estimate))),
        )
        limits = mapped(of_mean, metric.from_mean)
    if rows.cluster is not None and not rows.in_time:
        limits = span(limits, unseen_cluster(e.estimate, metric, e.units))
    if SHAPES[metric.interval.shape].only_biased_up:
        limits = span(limits, lambda _: (low, low))
    return _named(e, method, limits, low, high)


def difference_interval(metric: Metric, e: Scores, method: str, rows: tuple[Sample, Sample]) -> Interval:
    """As `score_interval`, on paired scores. It is at least Tango's for labels that never differ."""
    width = metric.scale.high - metric.scale.low
    counted = metric.scale.bounded and (
        metric.reads.output == "y_pred" or metric.family == "labels" or e.standard_error == 0
    )

    around = (symmetric(centre, e.standard_error, e.df) for centre in (e.estimate, e.leave_one_out))
    limits = span(*around, unseen_discord(e.estimate, e.units, width if counted else 0))
    if SHAPES[metric.interval.shape].of_rows and len(rows[0]) == len(rows[1]):
        limits = widen_difference(metric, *rows, limits, e.estimate)
    return _named(e, method, limits, -width, width)


def _named(e: Scores, method: str, default: LimitsAt, low: float, high: float) -> Interval:
    estimate = math.nan if math.isnan(e.standard_error) else e.estimate
    if method == "percentile":
        return Interval(estimate, method, e.replicates.percentiles, low, high)
    if method == "normal":
        return Interval(estimate, method, symmetric(estimate, e.standard_error), low, high)
    return Interval(estimate, "corrected_resampled", default, low, high)
