"""Intervals for a quantile, which need no assumption about the distribution."""

import math

import numpy as np
from scipy import special

from booteval.arrays import Floats
from booteval.intervals.effective_size import effective_size
from booteval.intervals.evidence import Evidence
from booteval.intervals.interval import Interval, LimitsAt, critical, two_sided_p


def _distribution(e: Evidence) -> tuple[Floats, Floats]:
    """The sorted values, and the share of the weight up to and including each."""
    if e.distribution:
        return e.distribution()
    sample = e.sample()
    assert e.metric.computation.ranked is not None
    values = e.metric.computation.ranked(sample, e.metric.arguments)
    if sample.mass is None:
        return np.sort(values), np.arange(1, len(values) + 1) / len(values)
    order = np.argsort(values)
    return values[order], np.cumsum(sample.mass[order]) / sample.mass.sum()


def order_statistics(e: Evidence, size: float, df: float = math.inf) -> LimitsAt:
    """The values between which the quantile lies, by the binomial distribution of `size` rows below it.

    Where there are too few rows for that, a limit is open.
    """
    (ordered, shares), q, n = _distribution(e), e.metric.arguments.get("q", 0.5), max(round(size), 1)

    def depth(tail: float, share: float) -> float:
        """How far in the largest rank r lies for which P(fewer than r rows fall below) ≤ tail."""
        if (1 - share) ** n > tail:
            return 0
        return (math.floor(float(special.bdtrik(tail, n, share)) + 1e-9) + 0.5) / n

    def limits(alpha: float) -> tuple[float, float]:
        tail = max(two_sided_p(critical(alpha, df)) / 2, 1e-100)
        low, high = np.minimum(
            shares.searchsorted([depth(tail, q), 1 - depth(tail, 1 - q)]), len(ordered) - 1
        )
        return (
            -math.inf if (1 - q) ** n > tail else float(ordered[low]),
            math.inf if q**n > tail else float(ordered[high]),
        )

    return limits


def for_quantile(e: Evidence) -> Interval:
    """With weights or dependent rows, at the size that the share below the quantile implies (Woodruff 1952)."""
    if e.size.units < 2:
        return e.interval("order_statistics", lambda _: (-math.inf, math.inf))
    method, size, df = "order_statistics", float(e.size.rows), math.inf
    if not e.plain:
        ordered, shares = _distribution(e)
        spread = e.on_scale(lambda values: np.interp(values, ordered, shares)).spread
        method, size, df = (
            "woodruff",
            effective_size(e, e.metric.arguments.get("q", 0.5), spread.variance),
            spread.df,
        )
    return e.interval(method, order_statistics(e, size, df))
