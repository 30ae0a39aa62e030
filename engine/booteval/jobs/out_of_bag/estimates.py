"""The .632 and .632+ estimates, and the interval for performance on new data."""

import math
from dataclasses import dataclass, replace

import numpy as np

from booteval.arrays import Floats
from booteval.intervals.constants import OUT_OF_BAG_NOISE, OUT_OF_BAG_ROWS
from booteval.intervals.guard import Guard
from booteval.intervals.interval import Interval, LimitsAt, span, symmetric
from booteval.intervals.replicates import Replicates
from booteval.intervals.score import at_variance
from booteval.intervals.shapes import SHAPES
from booteval.intervals.skew_t import RangeLink
from booteval.intervals.worst_cases import (
    heaviest_rows,
    row_values,
    rows_of_difference,
    worst_cluster,
    worst_row,
)
from booteval.metrics.metric import Metric
from booteval.metrics.sample import Sample
from booteval.metrics.scorer import Scorer
from booteval.resampling.scheme import JACKKNIFE_GROUPS, Scheme, Spread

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


def fair_estimate(metric: Metric, apparent: float, leave_one_out: float, blended: Blend) -> float:
    """What comparisons and gates go by, since .632+ flatters a model that memorises its rows.

    It passes from the leave-one-out estimate to .632+ with the share of the error that the apparent score shows.
    """
    best = metric.scale.high if metric.scale.direction == "higher" else metric.scale.low
    shown = 1 - blended.relative_overfitting
    if math.isfinite(best) and metric.scale.direction != "neither" and leave_one_out != best:
        shown = min(max((apparent - best) / (leave_one_out - best), 0), 1)
    return leave_one_out + shown * (blended.point632_plus - leave_one_out)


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
    in_time: Spread | None = None
    """For a time series: the long-run variance of the rows' losses, which blocks alone understate."""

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
        error = self.replicates.std * math.sqrt(corrected + 1 / self.replicates.n_valid)
        return max(error, self.in_time.error) if self.in_time else error

    @property
    def df(self) -> float:
        return max(
            1, min(self.units - 1, self.replicates.n_valid - 1, self.in_time.df if self.in_time else math.inf)
        )


def long_run_spread(metric: Metric, scheme: Scheme, first: Sample, second: Sample | None) -> Spread | None:
    """Of a model's losses in time, or of their differences from a second model's, where the metric has such losses."""
    if not first.in_time or first.cluster is None or (values := row_values(metric, first)) is None:
        return None
    link = metric.computation.link.forward

    def pulls(rows: Sample, losses: Floats) -> Floats:
        """How far each stretch of time moves the metric."""
        assert rows.cluster is not None
        groups, mean = min(scheme.units, JACKKNIFE_GROUPS), losses.mean()
        totals = np.bincount(rows.cluster.astype(np.int64) * groups // scheme.units, losses - mean, groups)
        moved: Floats = link(mean + totals / len(losses)) - link(np.array(mean))
        return moved

    influence = pulls(first, values)
    if second is not None and (theirs := row_values(metric, second)) is not None:
        influence -= pulls(second, theirs)
    return scheme.spread(0, influence, scheme.units)


def score_interval(metric: Metric, e: Scores, method: str, rows: Sample) -> Interval:
    """From the limits around the .632+ estimate to those around the leave-one-out one, which is pessimistic.

    `rows` holds each row's averaged out-of-bag prediction, which shows how bad an unseen row may be.
    """
    low, high, error, level = metric.scale.low, metric.scale.high, e.standard_error, e.replicates.mean

    def around(centre: float) -> tuple[LimitsAt, float]:
        if metric.scale.bounded and not metric.interval.capped:
            return at_variance(centre, level, error, e.df, low, high)
        link = RangeLink(centre, low, high)
        return link.around(error * link.pace(RangeLink(level, low, high)), e.df), math.inf

    (first, size), (second, _) = around(e.estimate), around(e.leave_one_out)
    limits = span(first, second, *[lambda _: (low, low)] * SHAPES[metric.interval.shape].noise_adds)
    trials = (
        metric.interval.trials(Scorer(rows, [metric]).summary(metric)).item() if metric.interval.trials else 0
    )
    row = replace(
        worst_row(metric, e.estimate, error, heaviest_rows(metric, rows, trials), lambda: rows),
        allowed_for=size,
    )
    interval = Interval(e.estimate, "corrected_resampled", limits, low, high, Guard((row,)))
    if rows.cluster is not None and not rows.in_time and (values := row_values(metric, rows)) is not None:
        sizes = np.bincount(rows.cluster)
        means = np.bincount(rows.cluster, values)[sizes > 0] / sizes[sizes > 0]
        deviations = metric.computation.link.forward(means) - metric.computation.link.forward(
            values.mean(keepdims=True)
        )
        interval = interval.guarded(worst_cluster(deviations, e.units, row.move))
    return _by_method(e, method, interval)


def difference_interval(
    metric: Metric, e: Scores, method: str, first: Interval, second: Interval
) -> Interval:
    """As `score_interval`, on the paired scores of two models, which have these intervals."""
    width = metric.scale.high - metric.scale.low
    around = (symmetric(centre, e.standard_error, e.df) for centre in (e.estimate, e.leave_one_out))
    guard = Guard(tuple(rows_of_difference(metric, first.guard, second.guard)))
    return _by_method(
        e, method, Interval(e.estimate, "corrected_resampled", span(*around), -width, width, guard)
    )


def _by_method(e: Scores, method: str, default: Interval) -> Interval:
    estimate = math.nan if math.isnan(e.standard_error) else e.estimate
    if method == "auto":
        return replace(default, estimate=estimate)
    limits = e.replicates.percentiles if method == "percentile" else symmetric(estimate, e.standard_error)
    return Interval(estimate, method, limits, default.floor, default.ceiling)
