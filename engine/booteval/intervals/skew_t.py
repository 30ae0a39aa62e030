"""The default for smooth metrics: Student's t, corrected for skewness and bias."""

import math
from dataclasses import replace

import numpy as np

from booteval.intervals.effective_size import unweighted_trials
from booteval.intervals.evidence import Evidence
from booteval.intervals.interval import Interval, LimitsAt, critical, mapped, span, symmetric
from booteval.intervals.unseen_rows import Values, unseen_share
from booteval.metrics.metric import IDENTITY, Metric


def skew_t(e: Evidence) -> LimitsAt:
    """To second order, BCa and the bootstrap-t both put a limit at θ − b + σ(t + γ/6 + (a + γ/6) t²).

    Here b, σ and γ are the bootstrap's bias, deviation and skewness, and a is the acceleration. The
    quadratic is continued as an exponential, to stay monotone. A sample's skewness is itself noisy, so the
    correction only ever lengthens an arm.
    """
    error, df = e.spread.error, e.spread.df
    sixth = shift = 0.0
    if e.mostly_defined and e.replicates.n_valid >= 100 and e.replicates.std:
        sixth = e.replicates.skewness / 6
        shift = sixth - e.bias / e.replicates.std
    bend = min(max(sixth + (0 if math.isnan(e.acceleration) else e.acceleration), -1 / 3), 1 / 3)

    def arm(t: float, side: int) -> float:
        curved = math.expm1(min(2 * side * bend * t, 50)) / (2 * side * bend) if bend else t
        return error * max(t, curved + side * shift * min(t / 2, 1))

    def limits(alpha: float) -> tuple[float, float]:
        t = critical(alpha, df)
        return e.estimate - arm(t, -1), e.estimate + arm(t, 1)

    return limits


def for_smooth(e: Evidence) -> Interval:
    """On the scale of the mean where the metric is a function of one, and then with room for unseen rows."""
    metric = e.metric
    if not e.spread.error > 0 and (
        e.size.units < 2 or not (metric.computation.loss or metric.computation.moves_with)
    ):
        return without_variation(e)
    mean = e if metric.computation.link is IDENTITY else e.on_scale(metric.computation.link.back)
    limits = skew_t(mean) if e.spread.error > 0 else symmetric(mean.estimate, 0)
    if values := Values.of(metric, e.sample()):
        limits = values.widen(_short_of_the_ends(limits, mean.estimate, metric), mean.estimate, mean.by_group)
    return e.interval("skew_t" if e.spread.error > 0 else "unseen_rows", mapped(limits, e.metric.from_mean))


def _short_of_the_ends(limits: LimitsAt, mean: float, metric: Metric) -> LimitsAt:
    """An arm that passes halfway to an end of the range goes on by ratios, since the error shrinks towards it.

    Whatever the design, a mean lies at least alpha / 2 of its estimate's distance from the end (Markov).
    """

    def bent(limit: float, end: float, alpha: float) -> float:
        if not math.isfinite(end) or end == mean or (share := (limit - mean) / (end - mean)) <= 0.5:
            return limit
        return end + (mean - end) * max(math.exp(1 - 2 * share) / 2, alpha / 2)

    def inside(alpha: float) -> tuple[float, float]:
        low, high = limits(alpha)
        return bent(low, metric.scale.low, alpha), bent(high, metric.scale.high, alpha)

    return inside


def for_correlation(e: Evidence) -> Interval:
    """On the scale of Fisher's z."""
    if not e.spread.error > 0:
        return without_variation(e)
    fisher = e.on_scale(lambda r: np.arctanh(np.clip(r, -1 + 1e-9, 1 - 1e-9)))
    return e.interval("fisher_skew_t", mapped(skew_t(fisher), math.tanh))


def without_variation(e: Evidence) -> Interval:
    """If no unit differs from the rest, some share of unseen ones still may, by as much as the range allows."""
    metric, size = e.metric, min(e.size.units, e.size.kish)

    def limits(alpha: float) -> tuple[float, float]:
        unseen = unseen_share(alpha, size) if size >= 2 else 1
        return e.estimate - unseen * (e.estimate - metric.scale.low), e.estimate + unseen * (
            metric.scale.high - e.estimate
        )

    return e.interval("unseen_rows", limits)


def for_corrected(e: Evidence) -> Interval:
    """Of a judge's corrected mean, or its bias: the trusted rows may lack the few on which the judge is far off."""
    interval, metric = for_smooth(e), e.metric
    if not metric.scale.bounded:
        return interval
    size = min(unweighted_trials(e), e.size.kish, e.size.units if not e.spread.error > 0 else math.inf)

    def unseen(alpha: float) -> tuple[float, float]:
        share = unseen_share(alpha, size)
        return e.estimate - share * (e.estimate - metric.scale.low), e.estimate + share * (
            metric.scale.high - e.estimate
        )

    return replace(interval, limits=span(interval.limits, unseen))
