"""Score intervals for metrics with a bounded range, which treat them as a proportion of so many rows."""

import math

import numpy as np

from booteval.intervals.evidence import Evidence
from booteval.intervals.interval import Interval, mapped, span, symmetric
from booteval.intervals.proportion import corrected_wilson, wilson

_FEW_EVENTS = 5
_TRUE_BIAS = 2.2


def effective_size(e: Evidence, p: float, variance: float, trials: float) -> float:
    """The number of plain trials whose proportion `p` has this variance, given so many weighted `trials`."""
    if e.plain:
        return trials
    kish = trials * e.size.kish / e.size.rows
    independent = min(kish, e.size.units / (e.scheme.block_length or 1))
    if not variance > 0 or not 0 < p < 1:
        return independent
    return min(p * (1 - p) / variance, kish * min(e.scheme.n_strata, 4))


def for_proportion(e: Evidence) -> Interval:
    """Wilson's interval, corrected at the boundary."""
    if e.plain:
        return e.interval("wilson_corrected", corrected_wilson(e.estimate, e.trials))
    size = effective_size(e, e.estimate, e.spread.variance, e.trials)
    return e.interval("wilson_effective", corrected_wilson(e.estimate, size, e.spread.df))


def for_f1(e: Evidence) -> Interval:
    """F1 is 2J / (1 + J) of the proportion J = TP / (TP + FP + FN)."""
    jaccard = e.estimate / (2 - e.estimate)
    if e.plain:
        limits = corrected_wilson(jaccard, e.trials)
    else:
        variance = e.spread.variance * (2 / (2 - e.estimate) ** 2) ** 2
        limits = corrected_wilson(jaccard, effective_size(e, jaccard, variance, e.trials), e.spread.df)
    return e.interval("wilson_jaccard", mapped(limits, lambda j: 2 * j / (1 + j)))


def for_bounded(e: Evidence, bias_factor: float = 1) -> Interval:
    """Wilson's interval at the size that the variance implies, around the estimate and its unbiased form.

    A rare class may happen to show no error, and so no variance. Where the metric says how many trials it
    is worth and these hold few events, the variance leans on that of a proportion.
    """
    low, width = e.metric.low, e.metric.high - e.metric.low
    p, variance = min(max((e.estimate - low) / width, 0), 1), e.spread.variance / width**2
    if (events := e.trials * p * (1 - p)) > 0:
        binomial = p * (1 - p) / (e.trials * e.size.kish / e.size.rows)
        variance += max(binomial - variance, 0) * min(_FEW_EVENTS / events, 1)
    size = p * (1 - p) / variance if variance > 0 and 0 < p < 1 else _size_without_variation(e)
    unbiased = min(max(p - bias_factor * e.bias / width, 0), 1)
    limits = span(corrected_wilson(p, size, e.spread.df), wilson(unbiased, size, e.spread.df))
    return e.interval("wilson_effective", mapped(limits, lambda share: low + width * share))


def for_maximum(e: Evidence) -> Interval:
    """A maximum over thresholds is biased upward, by over twice what the bootstrap shows of that."""
    if not e.spread.variance > 0:
        return for_bounded(e)
    # Wilson's interval cannot reach 0, where the bias is largest.
    reaching_zero = symmetric(e.estimate - _TRUE_BIAS * e.bias, math.sqrt(e.spread.variance), e.spread.df)
    return e.interval("debiased", span(for_bounded(e, _TRUE_BIAS).limits, reaching_zero))


def _size_without_variation(e: Evidence) -> float:
    """As for a perfect model: half of what a mean of the classes' recalls would be worth."""
    size = float(e.size.rows)
    if not e.metric.is_mean and (members := e.sample().class_sizes()).any():
        size = min(size, np.count_nonzero(members) ** 2 / float((1 / members[members > 0]).sum()) / 2)
    return effective_size(e, 0, 0, size)
