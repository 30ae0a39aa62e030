"""The interval for a difference of two estimates that share their resamples."""

import math
from dataclasses import replace

import numpy as np

from booteval.arrays import Floats
from booteval.comparison.paired_tests import tango
from booteval.intervals.effective_size import independent_size, unweighted_trials
from booteval.intervals.evidence import Evidence
from booteval.intervals.interval import Interval, span, undefined
from booteval.intervals.methods import NAMED, named
from booteval.intervals.proportion import wilson
from booteval.intervals.skew_t import skew_t

_CLOSE = 0.5


def subtract(first: Evidence, second: Evidence) -> Evidence:
    """The evidence about the first estimate minus the second."""
    width = first.metric.high - first.metric.low
    metric = replace(
        first.metric, low=-width, high=width, shape="smooth", counted=None, link=np.asarray, unlink=np.asarray
    )
    estimate, rounding = (
        first.estimate - second.estimate,
        1e-14 * (abs(first.estimate) + abs(second.estimate)),
    )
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


def named_difference(e: Evidence, method: str) -> Interval | None:
    """A bootstrap method on the difference. Beyond its resamples it rules nothing out, so p is never 0."""
    interval = named(e, method)
    if interval is None or not NAMED[method].from_resamples:
        return interval
    limits, smallest = interval.limits, 2 / (e.replicates.n_valid + 1)
    return replace(
        interval, limits=lambda alpha: limits(alpha) if alpha >= smallest else (-math.inf, math.inf)
    )


def combine(e: Evidence, first: Interval, second: Interval, correlation: float) -> Interval:
    """From each estimate's own interval and their correlation (MOVER; Zou and Donner 2008)."""
    if math.isnan(e.estimate):
        return undefined()
    first, second = first.for_decisions(), second.for_decisions()

    def arm(a: float, b: float) -> float:
        return (
            math.sqrt(max(a * a + b * b - 2 * correlation * a * b, 0)) if math.isfinite(a + b) else math.inf
        )

    def limits(alpha: float) -> tuple[float, float]:
        (low1, high1), (low2, high2) = first.at(alpha), second.at(alpha)
        below = arm(first.estimate - low1, high2 - second.estimate)
        return e.estimate - below, e.estimate + arm(high1 - first.estimate, second.estimate - low2)

    return e.interval("mover", limits)


def correlation_of(e: Evidence, first: Evidence, second: Evidence) -> float:
    """Between two estimates over the resamples, given the evidence about their difference."""
    a, b = first.replicates.std, second.replicates.std
    # A quantile's limits move in steps, and a correlation would make their combination shrink as they grow.
    if not (a > 0 and b > 0 and e.replicates.n_valid > 1) or first.metric.shape == "quantile":
        return 0.0
    return min(max((a / b + b / a - (e.replicates.std / a) * (e.replicates.std / b)) / 2, -1), 1)


def paired_proportions(e: Evidence, gains: float, losses: float) -> Interval:
    """Tango's interval, from the shares of rows on which only one model scores; at an effective size if need be."""
    if e.plain:
        return e.interval("tango", tango(gains * e.size.rows, losses * e.size.rows, e.size.rows))
    size = independent_size(e, e.size)
    if e.spread.variance > 0 and gains + losses > (gains - losses) ** 2:
        size = min((gains + losses - (gains - losses) ** 2) / e.spread.variance, e.size.kish)
    return e.interval("tango_effective", tango(gains * size, losses * size, size, e.spread.df))


def paired(e: Evidence, first: Evidence, second: Evidence, own: tuple[Interval, Interval]) -> Interval:
    """The default for two models on the same rows, given each one's own default interval."""
    if math.isnan(e.estimate):
        return undefined()
    # Combining two intervals carries their care for small counts over to the difference. But their lopsidedness
    # does not cancel, so for closely correlated models it is needlessly wide.
    correlation, metric = correlation_of(e, first, second), first.metric
    smooth = metric.shape in ("smooth", "quantile", "correlation")
    varies = e.size.units > 1 and e.spread.variance > 0
    if varies and (smooth or (metric.family == "scores" and correlation > _CLOSE)):
        return e.interval("skew_t", skew_t(e))
    combined = combine(e, *own, correlation)
    if smooth or (varies and metric.family != "labels"):
        return combined
    # Models that agree on these rows may differ on unseen ones: never claim more than Tango's would with no discord.
    trials = [count for count in map(unweighted_trials, (first, second)) if count > 0]
    size = min([e.size.kish if varies else independent_size(e, e.size), *trials])

    def unseen(alpha: float) -> tuple[float, float]:
        share = wilson(0, size)(alpha)[1] * (metric.high - metric.low)
        return e.estimate - share, e.estimate + share

    return replace(combined, limits=span(combined.limits, unseen))
