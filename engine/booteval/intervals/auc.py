"""Intervals for a ROC AUC."""

import math
from dataclasses import replace

from booteval.intervals.constants import AUC_PRIOR_DF, AUC_RARE_CLASS_SPREAD
from booteval.intervals.effective_size import independent_size
from booteval.intervals.evidence import Evidence
from booteval.intervals.interval import Interval, LimitsAt, critical, mapped, symmetric
from booteval.kernels.compiler import kernel


def delong(e: Evidence) -> LimitsAt | None:
    """DeLong's interval, which takes the rows as independent and unweighted."""
    terms = e.delong_terms
    return None if terms is None else symmetric(e.estimate, math.sqrt(float(terms @ terms)))


@kernel
def newcombe_variance(auc: float, positives: float, negatives: float) -> float:
    """The variance of an AUC as a function of its true value (Newcombe 2006, method 5)."""
    pairs_per_row = max((positives + negatives) / 2 - 1, 0.0)
    return (
        auc
        * (1 - auc)
        * (1 + pairs_per_row * ((1 - auc) / (2 - auc) + auc / (1 + auc)))
        / (positives * negatives)
    )


@kernel
def _score_limit(estimate: float, end: float, scale: float, positives: float, negatives: float) -> float:
    """By bisection, the AUC toward `end` whose squared distance from the estimate is `scale` variances."""
    inside, outside = estimate, end
    for _ in range(52):
        auc = (inside + outside) / 2
        if (auc - estimate) ** 2 < scale * newcombe_variance(auc, positives, negatives):
            inside = auc
        else:
            outside = auc
    return inside


def for_auc(e: Evidence) -> Interval:
    """Newcombe's score interval, with its variance function scaled to the variance that the data show.

    It is scaled up freely, and down only as far as the data's degrees of freedom outweigh a prior on it,
    so that it still holds when the classes separate. The prior is larger where one class is rare, since a
    few rows can hide that its scores are spread widely.
    """
    _, positives, negatives = (float(total) for total in e.statistic[e.metric.label or 0])
    if not e.plain:
        members = e.sample().members(e.metric.label)
        sizes = (e.sample().size_of(rows) for rows in (members, ~members))
        positives, negatives = (
            float(s.kish if e.spread.variance > 0 else independent_size(e, s)) for s in sizes
        )
    expected = newcombe_variance(e.estimate, positives, negatives)
    ratio = e.spread.variance / expected if expected > 0 and e.spread.variance > 0 else 1.0
    df = e.spread.df
    imbalance = abs(positives - negatives) / (positives + negatives)

    def limit(alpha: float, end: float) -> float:
        toward_chance = (end == 0) == (e.estimate > 0.5)
        prior = 1 + AUC_RARE_CLASS_SPREAD * imbalance * toward_chance
        pooled = (df * ratio + AUC_PRIOR_DF * prior) / (df + AUC_PRIOR_DF)
        scale = max(
            critical(alpha) ** 2 * pooled, critical(alpha, df + AUC_PRIOR_DF if e.plain else df) ** 2 * ratio
        )
        return _score_limit(e.estimate, end, scale, positives, negatives)

    return e.interval("newcombe_scaled", lambda alpha: (limit(alpha, 0.0), limit(alpha, 1.0)))


def for_gini(e: Evidence) -> Interval:
    """The AUC's interval, on the scale of 2 · AUC − 1."""
    area = for_auc(replace(e.on_scale(lambda gini: (gini + 1) / 2), metric=e.metric.with_range(low=0)))
    return e.interval(area.method, mapped(area.limits, lambda limit: 2 * limit - 1))
