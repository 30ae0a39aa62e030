"""The textbook intervals that need no resamples. They take the rows as independent."""

import math
from collections.abc import Callable

import numpy as np

from booteval.intervals import order_statistics, proportion
from booteval.intervals.evidence import Evidence
from booteval.intervals.interval import Interval, LimitsAt, mapped, symmetric


def of_range(e: Evidence, limits: Callable[[float], LimitsAt]) -> LimitsAt:
    """A proportion's `limits`, for a metric whose range need not be from 0 to 1."""
    low, width = e.metric.scale.low, e.metric.scale.high - e.metric.scale.low
    return mapped(limits((e.estimate - low) / width), lambda share: low + width * share)


def wilson(e: Evidence) -> Interval:
    """Of a proportion."""
    return e.interval("wilson", of_range(e, lambda p: proportion.wilson(p, e.denominator.kish)))


def wilson_jaccard(e: Evidence) -> Interval:
    """Of F1, which is 2J / (1 + J) of the proportion J."""
    jaccard = proportion.wilson(e.estimate / (2 - e.estimate), e.denominator.kish)
    return e.interval("wilson_jaccard", mapped(jaccard, lambda j: 2 * j / (1 + j)))


def delong(e: Evidence) -> Interval | None:
    """Of an AUC."""
    variance = e.delong_variance
    return None if variance is None else e.interval("delong", symmetric(e.estimate, math.sqrt(variance)))


def binomial_ranks(e: Evidence) -> Interval:
    """Of a quantile."""
    return e.interval("order_statistics", order_statistics.order_statistics(e, e.size.kish))


def fisher(e: Evidence) -> Interval | None:
    """Of Pearson's correlation."""
    if e.size.kish <= 3 or abs(e.estimate) >= 1:
        return None
    return e.interval(
        "fisher", mapped(symmetric(math.atanh(e.estimate), (e.size.kish - 3) ** -0.5), math.tanh)
    )


def student_t(e: Evidence) -> Interval | None:
    """Of a mean."""
    metric = e.metric
    if metric.computation.loss is None or e.size.kish < 2 or e.sample().is_pilot:
        return None
    sample, mean = e.sample(), float(metric.computation.link.back(np.array(e.estimate)))
    centred = metric.computation.loss(sample, metric.arguments) - mean
    unit = float(np.abs(centred).max()) or 1
    squares = (centred / unit) ** 2
    if sample.weight is not None:
        squares *= (sample.weight / float(np.average(sample.weight, weights=sample.count))) ** 2
    total = float(squares.sum() if sample.count is None else squares @ sample.count)
    error = unit * math.sqrt(total / (sample.n * (sample.n - 1)))
    return e.interval("student_t", mapped(symmetric(mean, error, e.size.kish - 1), e.metric.from_mean))
