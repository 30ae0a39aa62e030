"""The rules for a difference of two estimates that share their resamples. Each shape names its own."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from booteval.arrays import Floats
from booteval.intervals.constants import BINNED_ERROR, CLOSE_MODELS, FEW_DF, SPARSE_TAIL
from booteval.intervals.effective_size import independent_size, unweighted_trials
from booteval.intervals.evidence import Evidence
from booteval.intervals.interval import Interval, LimitsAt, blend, span, symmetric, undefined
from booteval.intervals.paired_tests import mcnemar, paired_delong, tango
from booteval.intervals.proportion import wilson
from booteval.intervals.skew_t import skew_t
from booteval.intervals.unseen_rows import widen_difference
from booteval.metrics.metric import IDENTITY
from booteval.schema.result import DeLong, McNemar


@dataclass(frozen=True)
class Pair:
    """Two estimates, the first minus the second."""

    first: Evidence
    second: Evidence
    own: Callable[[], tuple[Interval, Interval]]
    """Each one's default interval."""
    correlated: bool = True
    single_runs: bool = True
    counted: tuple[float, float] | None = None
    """`discordant`, where the samples are too few of the rows to show it."""

    @cached_property
    def e(self) -> Evidence:
        """The evidence about the difference."""
        first, second = self.first, self.second
        width = first.metric.scale.high - first.metric.scale.low
        metric = replace(
            first.metric.with_range(low=-width, high=width),
            computation=replace(first.metric.computation, link=IDENTITY),
            interval=replace(first.metric.interval, shape="smooth", counted=None),
        )
        rounding = 1e-14 * (abs(first.estimate) + abs(second.estimate))
        estimate = first.estimate - second.estimate
        estimate = 0.0 if abs(estimate) <= rounding else estimate

        def beyond_rounding(differences: Floats) -> Floats:
            return np.where(np.abs(differences - estimate) <= rounding, estimate, differences)

        return replace(
            first,
            metric=metric,
            estimate=estimate,
            values=beyond_rounding(first.values - second.values),
            leave_outs=beyond_rounding(first.leave_outs - second.leave_outs),
            size=min(first.size, second.size, key=lambda size: size.units),
            plain=first.plain and second.plain,
            errors=None,
        )

    @property
    def varies(self) -> bool:
        """Whether the resamples show any spread of the difference."""
        return self.e.size.units > 1 and self.e.spread.error > 0

    @cached_property
    def correlation(self) -> float:
        """Between the two estimates, over the resamples."""
        a, b, both = self.first.replicates.std, self.second.replicates.std, self.e.replicates
        if not (self.correlated and a > 0 and b > 0 and both.n_valid > 1):
            return 0.0
        return min(max((a / b + b / a - (both.std / a) * (both.std / b)) / 2, -1), 1)

    @cached_property
    def discordant(self) -> tuple[float, float] | None:
        """For a share of all rows: the shares on which only the first scores, and only the second."""
        metric = self.first.metric
        if metric.computation.loss is None or not self.single_runs:
            return None
        if self.counted:
            return self.counted
        first, second = self.first.sample(), self.second.sample()
        ours, theirs = (
            metric.computation.loss(first, metric.arguments),
            metric.computation.loss(second, metric.arguments),
        )
        gains, losses = (
            float(np.average(only, weights=first.mass)) for only in (ours > theirs, ours < theirs)
        )
        return gains, losses


def combined(pair: Pair) -> Interval:
    """From each estimate's own interval and their correlation (MOVER; Zou and Donner 2008)."""
    e = pair.e
    if math.isnan(e.estimate):
        return undefined()
    return e.interval("mover", _mover(e.estimate, *pair.own(), pair.correlation))


def apart(first: Interval, second: Interval) -> Interval:
    """The difference of two independent estimates."""
    estimate = first.estimate - second.estimate
    if math.isnan(estimate):
        return undefined()
    ends = first.floor - second.ceiling, first.ceiling - second.floor
    return Interval(estimate, "mover", _mover(estimate, first, second, 0.0), *ends)


def _mover(estimate: float, first: Interval, second: Interval, correlation: float) -> LimitsAt:
    def arm(a: float, b: float) -> float:
        if not math.isfinite(a + b):
            return math.inf
        return math.hypot(a - correlation * b, b * math.sqrt(1 - correlation**2))

    def limits(alpha: float) -> tuple[float, float]:
        (low1, high1), (low2, high2) = first.at(alpha), second.at(alpha)
        below = arm(first.estimate - low1, high2 - second.estimate)
        return estimate - below, estimate + arm(high1 - first.estimate, second.estimate - low2)

    return limits


def unseen_discord(estimate: float, size: float, width: float) -> LimitsAt:
    """Models that agree on `size` rows may differ on unseen ones: Tango's limits for no discord, over the range."""

    def limits(alpha: float) -> tuple[float, float]:
        arm = wilson(0, size)(alpha)[1] * width
        return estimate - arm, estimate + arm

    return limits


def resampled(pair: Pair) -> Interval:
    """From the paired resamples, with room for unseen rows on which the models differ."""
    e, first = pair.e, pair.first
    by_row = first.metric.computation.loss or first.metric.computation.moves_with
    if not pair.varies and (e.size.units < 2 or not (by_row or first.metric.scale.bounded)):
        return combined(pair)
    limits = skew_t(e) if pair.varies else symmetric(e.estimate, 0)
    limits = widen_difference(
        first.metric, first.sample(), pair.second.sample(), limits, e.estimate, e.by_group
    )
    return e.interval("skew_t" if pair.varies else "unseen_rows", limits)


def of_corrected(pair: Pair) -> Interval:
    """From the paired resamples, with room for the trusted rows to have missed where the judge errs."""
    interval, metric = resampled(pair), pair.first.metric
    if not metric.scale.bounded:
        return interval
    size = min(map(unweighted_trials, (pair.first, pair.second)))
    return replace(
        interval,
        limits=span(
            interval.limits, unseen_discord(pair.e.estimate, size, metric.scale.high - metric.scale.low)
        ),
    )


def of_quantiles(pair: Pair) -> Interval:
    """Open where either model's limit is, and no narrower than the two intervals joined where the tail is sparse."""
    e, q = pair.e, pair.first.metric.arguments.get("q", 0.5)
    apart, paired = combined(pair), skew_t(e)
    if not pair.varies or min(q, 1 - q) * min(e.size.kish, e.size.units) < SPARSE_TAIL:
        paired = span(paired, apart.limits) if pair.varies else apart.limits

    def limits(alpha: float) -> tuple[float, float]:
        (low, high), (first, second) = paired(alpha), (own.limits(alpha) for own in pair.own())
        return (
            low if math.isfinite(first[0] - second[1]) else -math.inf,
            high if math.isfinite(first[1] - second[0]) else math.inf,
        )

    return e.interval("skew_t" if pair.varies else "mover", limits)


def of_counts(pair: Pair) -> Interval:
    """Combining two intervals carries their care for small counts over to the difference."""
    e, metric, interval = pair.e, pair.first.metric, combined(pair)
    trials = [count for count in map(unweighted_trials, (pair.first, pair.second)) if count > 0]
    size = min([e.size.kish if pair.varies else independent_size(e, e.size), *trials])
    return replace(
        interval,
        limits=span(interval.limits, unseen_discord(e.estimate, size, metric.scale.high - metric.scale.low)),
    )


def joined(pair: Pair) -> Interval:
    """The two intervals combined, with room for unseen rows where the models agree."""
    if not pair.varies:
        return of_counts(pair)
    interval, first = combined(pair), pair.first
    limits = widen_difference(
        first.metric, first.sample(), pair.second.sample(), interval.limits, pair.e.estimate, pair.e.by_group
    )
    return replace(interval, limits=limits)


def of_ranks(pair: Pair) -> Interval:
    """Two intervals' lopsidedness does not cancel, so for close models combining them is needlessly wide.

    Where a few rows of a rare class decide the difference, neither way is safe alone.
    """
    if not pair.varies:
        return joined(pair)
    close, steady = _passed(pair.correlation, *CLOSE_MODELS), _passed(pair.e.spread.df, *FEW_DF)
    nearer, further = (resampled, joined) if close > 0.5 else (joined, resampled)
    interval = nearer(pair)
    estimate, limits = interval.estimate, interval.limits
    if 0 < close < 1 or steady < 1:
        other = further(pair).limits
        mixed = blend(estimate, limits, other, min(close, 1 - close))
        limits = blend(estimate, span(limits, other), mixed, steady)
    if pair.first.sample().is_pilot:  # each model has its own bins, so even equal rankings differ
        limits = span(limits, lambda _: (estimate - BINNED_ERROR, estimate + BINNED_ERROR))
    return replace(interval, limits=limits)


def _passed(value: float, start: float, stop: float) -> float:
    """From 0 to 1, by ratios. A rule that switched at one value would let the seed decide a verdict."""
    return math.log(min(max(start, value), stop) / start) / math.log(stop / start)


def of_proportions(pair: Pair) -> Interval:
    """For a share of all rows, Tango's interval; at an effective size if need be."""
    if pair.discordant is None:
        return of_counts(pair)
    e, (gains, losses) = pair.e, pair.discordant
    if e.plain:
        return e.interval("tango", tango(gains * e.size.rows, losses * e.size.rows, e.size.rows))
    size = independent_size(e, e.size)
    if e.spread.variance > 0 and gains + losses > (gains - losses) ** 2:
        size = min((gains + losses - (gains - losses) ** 2) / e.spread.variance, e.size.kish)
    return e.interval("tango_effective", tango(gains * size, losses * size, size, e.spread.df))


def mcnemar_of(pair: Pair) -> McNemar | None:
    """McNemar's tests, for a share of plain rows."""
    if not pair.e.plain or pair.discordant is None:
        return None
    gains, losses = (round(share * pair.e.size.rows) for share in pair.discordant)
    return mcnemar(losses, gains) if pair.first.metric.scale.direction == "lower" else mcnemar(gains, losses)


def delong_of(pair: Pair, alpha: float) -> DeLong | None:
    """DeLong's test, for AUCs on plain rows."""
    if not pair.e.plain or math.isnan(pair.e.estimate):
        return None
    ours, theirs = pair.first.delong_terms, pair.second.delong_terms
    return None if ours is None or theirs is None else paired_delong(pair.e.estimate, ours, theirs, alpha)


def unpaired_delong(first: Evidence, second: Evidence, alpha: float) -> DeLong | None:
    """DeLong's test for AUCs on two samples of plain rows, with Welch's degrees of freedom."""
    difference = first.estimate - second.estimate
    if first.metric.interval.shape != "auc" or not (first.plain and second.plain) or math.isnan(difference):
        return None
    ours, theirs = first.delong_terms, second.delong_terms
    if ours is None or theirs is None or not (ours.any() or theirs.any()):
        return None
    a, b = float(ours @ ours), float(theirs @ theirs)
    error, df = (
        math.sqrt(a + b),
        (a + b) ** 2 / (a * a / (first.size.rows - 1) + b * b / (second.size.rows - 1)),
    )
    low, high = symmetric(difference, error, df)(alpha)
    p_value = 2 * float(special.stdtr(df, -abs(difference) / error))
    return DeLong(
        standard_error=error,
        z=difference / error,
        p_value=p_value,
        low=max(low, -1),
        high=min(high, 1),
        covariance=0,
    )
