"""The second base family: Student's t on a link scale, corrected for skewness and bias."""

import math

import numpy as np

from booteval.intervals.evidence import Evidence
from booteval.intervals.interval import LimitsAt, critical, mapped, span, symmetric

NOISE_BIAS = 1 / (math.sqrt(2) - 1)
"""The bias of a sum or maximum of pure noise, in units of the bootstrap's estimate of it.

Such a statistic grows with the size of the noise, and a resample holds √2 times the noise of the data.
"""
_STEEPEST = 1 / 3  # is what a mean of one nonzero row gives


def skew_t(e: Evidence, low: float = -math.inf, high: float = math.inf) -> LimitsAt:
    """To second order, BCa and the bootstrap-t both put a limit at θ − b + σ(t + γ/6 + (a + γ/6) t²).

    Here b, σ and γ are the bootstrap's bias, deviation and skewness, and a is the acceleration. The quadratic is
    continued as an exponential, to stay monotone. A sample's skewness is itself noisy, so the correction only ever
    lengthens an arm. All this is on the link scale of the range from `low` to `high`.
    """
    if not e.spread.error > 0:
        return symmetric(e.estimate, 0)
    link = RangeLink(e.estimate, low, high)
    sixth = shift = 0.0
    if e.defined_share > 0 and e.replicates.std:
        sixth = e.defined_share * e.replicates.skewness / 6
        shift = sixth - e.bias / e.replicates.std
    bend = sixth + (0 if math.isnan(e.acceleration) else e.acceleration) + link.curvature * e.spread.error / 2
    bend = min(max(bend, -_STEEPEST), _STEEPEST)

    def limit(t: float, side: int) -> float:
        curved = math.expm1(min(2 * side * bend * t, 50)) / (2 * side * bend) if bend else t
        return link.step(side * e.spread.error * max(t, curved + side * shift * min(t / 2, 1)))

    def limits(alpha: float) -> tuple[float, float]:
        t = critical(alpha, e.df)
        return limit(t, -1), limit(t, 1)

    return limits


class RangeLink:
    """The scale on which a range has no ends: the logit between two, which is Fisher's z for a correlation, and the
    logarithm of the distance from one."""

    def __init__(self, estimate: float, low: float, high: float) -> None:
        inside = low < estimate < high
        self._estimate = estimate
        self._below, self._above = (estimate - low, high - estimate) if inside else (math.inf, math.inf)
        self._slope = 1 / self._below + 1 / self._above
        self.curvature = 1 / self._above - 1 / self._below
        """The link's second derivative over its first."""

    def step(self, distance: float) -> float:
        """Where a step from the estimate ends, if it starts at the pace of `distance` and is straight on the link."""
        if not (slope := self._slope):
            return self._estimate + distance
        on_link = min(distance * slope, 200)
        divisor = 1 / self._below + math.exp(on_link) / self._above
        return self._estimate + math.expm1(on_link) / divisor if divisor else -math.inf

    def pace(self, elsewhere: "RangeLink") -> float:
        """How far a step goes here that is as long on the link scale as a step of 1 `elsewhere`."""
        return elsewhere._slope / self._slope if self._slope and elsewhere._slope else 1.0

    def around(self, error: float, df: float) -> LimitsAt:
        """Student's interval on the link scale."""
        return mapped(symmetric(0, error, df), self.step)


def for_smooth(e: Evidence) -> tuple[LimitsAt, float]:
    """On the link scale of the metric's range.

    Whatever the design, a mean lies at least alpha / 2 of its estimate's distance above the lowest value (Markov).
    """
    metric = e.metric
    limits = skew_t(e, metric.scale.low, metric.scale.high)
    lowest, mean = map(float, metric.computation.link.back(np.array([metric.scale.low, e.estimate])))
    if not metric.is_mean or math.isinf(lowest):
        return limits, math.inf

    def above_markov(alpha: float) -> tuple[float, float]:
        low, high = limits(alpha)
        return max(low, metric.from_mean(lowest + (mean - lowest) * alpha / 2)), high

    return above_markov, math.inf


def for_noise_added(e: Evidence) -> tuple[LimitsAt, float]:
    """For a sum of absolute gaps or a maximum, which noise only adds to. The lower limit takes that off.

    How much the noise added is itself uncertain, by about as much as the bootstrap shows of it.
    """
    bias = max(e.bias, 0)
    unbiased = symmetric(e.estimate - NOISE_BIAS * bias, math.hypot(e.spread.error, bias), e.df)
    return span(skew_t(e), unbiased), math.inf
