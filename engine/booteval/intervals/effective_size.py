"""Score intervals for metrics with a bounded range, which treat them as a proportion of so many rows."""

import math

from booteval.intervals.evidence import Evidence
from booteval.intervals.interval import Interval, mapped, span
from booteval.intervals.proportion import corrected_wilson, wilson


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


def for_bounded(e: Evidence) -> Interval:
    """Wilson's interval at the size that the variance implies, around the estimate with and without its bias."""
    low, width = e.metric.low, e.metric.high - e.metric.low
    p, variance = (e.estimate - low) / width, e.spread.variance / width**2
    size = p * (1 - p) / variance if variance > 0 and 0 < p < 1 else _smallest_class(e)
    bias = (e.replicates.mean - e.estimate) / width if e.replicates.n_valid >= len(e.values) / 2 else 0.0
    unbiased = min(max(p - bias, 0), 1)
    limits = span(corrected_wilson(p, size, e.spread.df), wilson(unbiased, size, e.spread.df))
    return e.interval("wilson_effective", mapped(limits, lambda share: low + width * share))


def _smallest_class(e: Evidence) -> float:
    """The size to assume where nothing varies, as with a perfect model."""
    if e.metric.is_mean:
        return effective_size(e, 0, 0, e.size.rows)
    members = e.sample().class_sizes()
    members = members[members > 0]
    harmonic = len(members) ** 2 / float((1 / members).sum()) if len(members) else math.inf
    return effective_size(e, 0, 0, min(harmonic / 2, e.size.rows))
