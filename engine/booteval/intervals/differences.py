"""The rules for a difference of two estimates that share their resamples. Each shape names its own."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from booteval.arrays import Floats
from booteval.intervals.constants import CLOSE_MODELS
from booteval.intervals.effective_size import independent_size, unweighted_trials
from booteval.intervals.evidence import Evidence
from booteval.intervals.interval import Interval, LimitsAt, span, undefined
from booteval.intervals.paired_tests import mcnemar, paired_delong, tango
from booteval.intervals.proportion import wilson
from booteval.intervals.skew_t import skew_t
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

    @cached_property
    def e(self) -> Evidence:
        """The evidence about the difference."""
        first, second = self.first, self.second
        width = first.metric.high - first.metric.low
        metric = replace(first.metric, low=-width, high=width, shape="smooth", counted=None, link=IDENTITY)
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
        return self.e.size.units > 1 and self.e.spread.variance > 0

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
        if metric.loss is None or not self.single_runs:
            return None
        first, second = self.first.sample(), self.second.sample()
        ours, theirs = metric.loss(first, metric.arguments), metric.loss(second, metric.arguments)
        gains, losses = (
            float(np.average(only, weights=first.mass)) for only in (ours > theirs, ours < theirs)
        )
        return gains, losses


def combined(pair: Pair) -> Interval:
    """From each estimate's own interval and their correlation (MOVER; Zou and Donner 2008)."""
    e = pair.e
    if math.isnan(e.estimate):
        return undefined()
    first, second = (interval.for_decisions() for interval in pair.own())

    def arm(a: float, b: float) -> float:
        square = a * a + b * b - 2 * pair.correlation * a * b
        return math.sqrt(max(square, 0)) if math.isfinite(a + b) else math.inf

    def limits(alpha: float) -> tuple[float, float]:
        (low1, high1), (low2, high2) = first.at(alpha), second.at(alpha)
        below = arm(first.estimate - low1, high2 - second.estimate)
        return e.estimate - below, e.estimate + arm(high1 - first.estimate, second.estimate - low2)

    return e.interval("mover", limits)


def unseen_discord(estimate: float, size: float, width: float) -> LimitsAt:
    """Models that agree on `size` rows may differ on unseen ones: Tango's limits for no discord, over the range."""

    def limits(alpha: float) -> tuple[float, float]:
        arm = wilson(0, size)(alpha)[1] * width
        return estimate - arm, estimate + arm

    return limits


def resampled(pair: Pair) -> Interval:
    """From the paired resamples."""
    return pair.e.interval("skew_t", skew_t(pair.e)) if pair.varies else combined(pair)


def of_counts(pair: Pair) -> Interval:
    """Combining two intervals carries their care for small counts over to the difference."""
    e, metric, interval = pair.e, pair.first.metric, combined(pair)
    trials = [count for count in map(unweighted_trials, (pair.first, pair.second)) if count > 0]
    size = min([e.size.kish if pair.varies else independent_size(e, e.size), *trials])
    return replace(
        interval, limits=span(interval.limits, unseen_discord(e.estimate, size, metric.high - metric.low))
    )


def joined(pair: Pair) -> Interval:
    """The two intervals combined, with room for unseen rows where the models agree."""
    return combined(pair) if pair.varies else of_counts(pair)


def of_ranks(pair: Pair) -> Interval:
    """Two intervals' lopsidedness does not cancel, so for close models combining them is needlessly wide."""
    return resampled(pair) if pair.varies and pair.correlation > CLOSE_MODELS else joined(pair)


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
    return mcnemar(losses, gains) if pair.first.metric.direction == "lower" else mcnemar(gains, losses)


def delong_of(pair: Pair, alpha: float) -> DeLong | None:
    """DeLong's test, for AUCs on plain rows."""
    if not pair.e.plain or math.isnan(pair.e.estimate):
        return None
    ours, theirs = pair.first.delong_terms, pair.second.delong_terms
    return None if ours is None or theirs is None else paired_delong(pair.e.estimate, ours, theirs, alpha)
