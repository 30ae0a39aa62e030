"""The default for smooth metrics: Student's t, corrected for skewness and bias."""

import math
from dataclasses import replace

import numpy as np

from booteval.intervals.evidence import Evidence
from booteval.intervals.interval import Interval, LimitsAt, critical, mapped


def skew_t(e: Evidence) -> LimitsAt:
    """To second order, BCa and the bootstrap-t both put a limit at θ − b + σ(t + γ/6 + (a + γ/6) t²).

    Here b, σ and γ are the bootstrap's bias, deviation and skewness, and a is the acceleration. The
    quadratic is continued as an exponential, to stay monotone. A sample's skewness is itself noisy, so the
    correction only ever lengthens an arm.
    """
    error, df = math.sqrt(e.spread.variance), e.spread.df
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
    """On the scale of the mean, where the metric is a function of one."""
    if not e.spread.variance > 0:
        return without_variation(e)
    return e.interval("skew_t", mapped(skew_t(e.on_scale(e.metric.link.back)), e.from_mean))


def for_correlation(e: Evidence) -> Interval:
    """On the scale of Fisher's z."""
    if not e.spread.variance > 0:
        return without_variation(e)
    fisher = e.on_scale(lambda r: np.arctanh(np.clip(r, -1 + 1e-9, 1 - 1e-9)))
    return e.interval("fisher_skew_t", mapped(skew_t(fisher), math.tanh))


def without_variation(e: Evidence) -> Interval:
    """If no unit differs from the rest, some share of unseen ones still may, by as much as the range allows."""
    metric, size = e.metric, min(e.size.units, e.size.kish)

    def limits(alpha: float) -> tuple[float, float]:
        if size < 2:
            return metric.low, metric.high
        unseen = 1 - (alpha / 2) ** (1 / size) if metric.bounded else 0
        if not unseen:
            return e.estimate, e.estimate
        return e.estimate - unseen * (e.estimate - metric.low), e.estimate + unseen * (
            metric.high - e.estimate
        )

    def proven(alpha: float) -> tuple[float, float]:
        """So few units would agree by chance even if half of all differed."""
        return limits(alpha) if 0.5**size <= alpha / 2 else (metric.low, metric.high)

    return replace(e.interval("unseen_rows", limits), proven=proven)
