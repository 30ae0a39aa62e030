"""Intervals for a quantile, which need no assumption about the distribution."""

import math

import numpy as np
from scipy import special

from booteval.intervals.evidence import Evidence
from booteval.intervals.interval import Interval, Limits, span, symmetric


def order_statistics(e: Evidence) -> Limits:
    """The sorted values between which the quantile lies, by the binomial distribution of the rows below it.

    Where there are too few rows for that, a limit is the smallest or largest value.
    """
    sample, q, n = e.sample(), e.metric.arguments.get("q", 0.5), max(round(e.size.kish), 1)
    assert e.metric.loss is not None
    values = e.metric.loss(sample, e.metric.arguments)
    if sample.mass is None:
        ordered, passed = np.sort(values), np.arange(1.0, n + 1)
    else:
        order = np.argsort(values)
        ordered, passed = values[order], np.cumsum(sample.mass[order]) * (n / sample.mass.sum())

    def value_of(rank: int) -> float:
        return float(ordered[min(int(passed.searchsorted(rank - 0.5)), len(ordered) - 1)])

    def depth(alpha: float, share: float) -> int:
        """The largest rank r with P(fewer than r rows fall below) at most alpha / 2."""
        if (1 - share) ** n > alpha / 2:
            return 1
        return math.floor(float(special.bdtrik(alpha / 2, n, share)) + 1e-9) + 1

    return lambda alpha: (value_of(depth(alpha, q)), value_of(n + 1 - depth(alpha, 1 - q)))


def for_quantile(e: Evidence) -> Interval:
    """With dependent rows, widened to the bootstrap's percentiles as stretched by the scheme's variance."""
    if e.size.units < 2:
        return e.interval("order_statistics", lambda _: (e.metric.low, e.metric.high))
    if e.plain or not e.replicates.std > 0:
        return e.interval("order_statistics", order_statistics(e))
    units = e.size.units / (e.scheme.block_length or 1)
    reach = symmetric(0, math.sqrt(units / max(units - 1, 1)), max(units - 1, 1))

    def stretched(alpha: float) -> tuple[float, float]:
        stretch = reach(alpha)[1] / symmetric(0, 1)(max(alpha, 0.005))[1]
        low, high = e.replicates.percentiles(max(alpha, 0.005))
        return e.estimate + stretch * (low - e.estimate), e.estimate + stretch * (high - e.estimate)

    return e.interval("expanded_percentile", span(order_statistics(e), stretched))
