"""The base intervals of a difference of two estimates, and the textbook tests beside them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from booteval.intervals.constants import BINNED_ERROR
from booteval.intervals.evidence import Evidence
from booteval.intervals.interval import Interval, LimitsAt, mapped, span, symmetric, undefined
from booteval.intervals.paired_tests import mcnemar, paired_delong, tango
from booteval.intervals.skew_t import skew_t
from booteval.schema.result import DeLong, McNemar

Based = tuple[str, LimitsAt, float]
"""A method's name, its limits, and its effective size if it is a score interval."""


@dataclass(frozen=True)
class Pair:
    """Two estimates, the first minus the second."""

    first: Evidence
    second: Evidence
    defaults: Callable[[], tuple[Interval, Interval]]
    """Each one's default interval."""
    correlated: bool = True
    single_runs: bool = True
    counted: tuple[float, float] | None = None
    """`discordant`, where the samples are too few of the rows to show it."""
    worst_change: tuple[float, float] | None = None
    """The lowest and highest that the first's loss less the second's can be on one row, where that is known."""

    @cached_property
    def e(self) -> Evidence:
        """The evidence about the difference."""
        return self.first.minus(self.second)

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


def resampled(pair: Pair) -> Based:
    """From the differences on the shared resamples."""
    e, limits = pair.e, skew_t(pair.e)
    if e.metric.family == "scores" and pair.first.in_passes:  # each model has its own bins
        limits = span(limits, lambda _: (e.estimate - BINNED_ERROR, e.estimate + BINNED_ERROR))
    return "skew_t", limits, math.inf


def of_proportions(pair: Pair) -> Based:
    """For a share of all rows, Tango's score interval; at an effective size if need be."""
    if pair.discordant is None:
        return resampled(pair)
    e, (gains, losses), width = pair.e, pair.discordant, pair.e.metric.scale.high
    size, df, of_one_row = (
        e.independent_units if not e.spread.variance > 0 else e.worth,
        math.inf,
        gains + losses - (gains - losses) ** 2,
    )
    if not e.simple_random and e.spread.variance > 0 and of_one_row > 0:
        size, df = min(of_one_row * width**2 / e.spread.variance, size), e.df_of_design
    limits = mapped(tango(gains * size, losses * size, size, df), lambda share: share * width)
    return "tango" if e.simple_random else "tango_effective", limits, size


def of_intervals(pair: Pair) -> Based:
    """From each estimate's own interval and their correlation, for metrics whose resamples are lopsided or biased."""
    return "mover", _mover(pair.e.estimate, *pair.defaults(), pair.correlation), math.inf


def apart(first: Interval, second: Interval, correlation: float = 0.0) -> Interval:
    """The difference of two estimates on different rows, from their own intervals (MOVER; Zou and Donner 2008)."""
    estimate = first.estimate - second.estimate
    if math.isnan(estimate):
        return undefined()
    limits, ends = (
        _mover(estimate, first, second, correlation),
        (first.floor - second.ceiling, first.ceiling - second.floor),
    )
    return Interval(estimate, "mover", limits, *ends, first.guard - second.guard)


def _mover(estimate: float, first: Interval, second: Interval, correlation: float) -> LimitsAt:
    first, second = first.unguarded, second.unguarded

    def arm(a: float, b: float) -> float:
        if not math.isfinite(a + b):
            return math.inf
        return math.hypot(a - correlation * b, b * math.sqrt(1 - correlation**2))

    def limits(alpha: float) -> tuple[float, float]:
        (low1, high1), (low2, high2) = first.at(alpha), second.at(alpha)
        below = arm(first.estimate - low1, high2 - second.estimate)
        return estimate - below, estimate + arm(high1 - first.estimate, second.estimate - low2)

    return limits


def mcnemar_of(pair: Pair) -> McNemar | None:
    """McNemar's tests, for a share of plain rows."""
    if not pair.e.simple_random or pair.discordant is None:
        return None
    gains, losses = (round(share * pair.e.size.rows) for share in pair.discordant)
    return mcnemar(losses, gains) if pair.first.metric.scale.direction == "lower" else mcnemar(gains, losses)


def delong_of(pair: Pair, alpha: float) -> DeLong | None:
    """DeLong's test, for AUCs on plain rows."""
    if not pair.e.simple_random or math.isnan(pair.e.estimate):
        return None
    ours, theirs = pair.first.delong_terms, pair.second.delong_terms
    return None if ours is None or theirs is None else paired_delong(pair.e.estimate, ours, theirs, alpha)


def unpaired_delong(first: Evidence, second: Evidence, alpha: float) -> DeLong | None:
    """DeLong's test for AUCs on two samples of plain rows, with Welch's degrees of freedom."""
    difference = first.estimate - second.estimate
    if (
        first.metric.interval.shape != "auc"
        or not (first.simple_random and second.simple_random)
        or math.isnan(difference)
    ):
        return None
    a, b = first.delong_variance, second.delong_variance
    if a is None or b is None or not a + b:
        return None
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
