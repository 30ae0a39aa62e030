"""Score intervals for metrics with a bounded range, which treat them as a proportion of so many rows."""

import math
from dataclasses import replace

import numpy as np

from booteval.intervals.constants import FEW_EVENTS, MAXIMUM_BIAS
from booteval.intervals.evidence import Evidence
from booteval.intervals.interval import Interval, LimitsAt, mapped, span, symmetric
from booteval.intervals.proportion import corrected_wilson, wilson
from booteval.metrics.sample import Size
from booteval.metrics.scorer import Scorer


def independent_size(e: Evidence, size: Size) -> float:
    """The size to assume where nothing varies, and so nothing shows how alike a cluster's rows are."""
    return max(min(size.kish, size.units / (e.scheme.block_length or 1)), 1)


def effective_size(e: Evidence, p: float, variance: float) -> float:
    """The number of plain trials whose proportion `p` has this variance."""
    if e.plain:
        return e.denominator.rows
    if not variance > 0 or not 0 < p < 1:
        return independent_size(e, e.denominator)
    return min(p * (1 - p) / variance, max(e.denominator.kish, 1) * min(e.scheme.n_strata, 4))


def _wilson(e: Evidence, p: float, slope: float = 1) -> LimitsAt:
    """For a proportion `p` that changes `slope` times as fast as the metric."""
    if e.plain:
        return corrected_wilson(p, e.denominator.rows)
    df = min(e.spread.df, max(e.denominator.units - 1, 1)) if e.spread.variance > 0 else math.inf
    return corrected_wilson(p, effective_size(e, p, e.spread.variance * slope**2), df)


def for_proportion(e: Evidence) -> Interval:
    """Wilson's interval, corrected at the boundary."""
    return e.interval("wilson_corrected" if e.plain else "wilson_effective", _wilson(e, e.estimate))


def for_f1(e: Evidence) -> Interval:
    """F1 is 2J / (1 + J) of the proportion J = TP / (TP + FP + FN)."""
    jaccard = _wilson(e, e.estimate / (2 - e.estimate), 2 / (2 - e.estimate) ** 2)
    return e.interval("wilson_jaccard", mapped(jaccard, lambda j: 2 * j / (1 + j)))


def for_bounded(e: Evidence, bias_factor: float = 1) -> Interval:
    """Wilson's interval at the size that the variance implies, around the estimate and its unbiased form.

    A rare class may happen to show no error, and so no variance. Where the metric says how many trials it
    is worth and these hold few events, the variance leans on that of a proportion.
    """
    low, width = e.metric.scale.low, e.metric.scale.high - e.metric.scale.low
    p, variance = min(max((e.estimate - low) / width, 0), 1), e.spread.variance / width**2
    if (events := (trials := unweighted_trials(e)) * p * (1 - p)) > 0:
        variance += max(p * (1 - p) / trials - variance, 0) * min(FEW_EVENTS / events, 1)
    size = p * (1 - p) / variance if variance > 0 and 0 < p < 1 else _size_without_variation(e)
    unbiased = min(max(p - bias_factor * e.bias / width, 0), 1)
    limits = span(corrected_wilson(p, size, e.spread.df), wilson(unbiased, size, e.spread.df))
    return e.interval("wilson_effective", mapped(limits, lambda share: low + width * share))


def for_maximum(e: Evidence) -> Interval:
    """A maximum over thresholds is biased upward, by over twice what the bootstrap shows of that."""
    if not e.spread.variance > 0:
        return for_bounded(e)
    # Wilson's interval cannot reach 0, where the bias is largest.
    reaching_zero = symmetric(e.estimate - MAXIMUM_BIAS * e.bias, math.sqrt(e.spread.variance), e.spread.df)
    return e.interval("debiased", span(for_bounded(e, MAXIMUM_BIAS).limits, reaching_zero))


def unweighted_trials(e: Evidence) -> float:
    """The rows that a metric is worth as a proportion, or NaN if it does not say."""
    if e.metric.interval.trials is None or e.plain or e.sample().weight is None:
        return e.trials
    summary = Scorer(replace(e.sample(), weight=None), [e.metric]).summary(e.metric)
    return float(e.metric.interval.trials(summary).item())


def _size_without_variation(e: Evidence) -> float:
    """As for a perfect model: half of what a mean of the classes' recalls would be worth."""
    size, sample = independent_size(e, e.size), e.sample()
    if not sample.n_classes:
        return min(size, trials) if (trials := unweighted_trials(e)) > 0 else size
    present = [] if e.metric.is_mean else np.flatnonzero(sample.class_sizes()).tolist()
    if not present:
        return size
    inverses = (1 / independent_size(e, sample.size_of(sample.members(label))) for label in present)
    return min(size, len(present) ** 2 / sum(inverses) / 2)
