"""The first base family: score intervals, which treat a bounded metric as a proportion of an effective size.

Each function gives the limits and that size.
"""

import math

import numpy as np
from scipy import special

from booteval.intervals.evidence import Evidence
from booteval.intervals.interval import LimitsAt, critical, mapped, span, symmetric, two_sided_p
from booteval.intervals.proportion import corrected_wilson, wilson
from booteval.intervals.skew_t import NOISE_BIAS
from booteval.intervals.worst_cases import averages_classes
from booteval.metrics.labels import Confusion


def size_of_proportion(e: Evidence, p: float, variance: float) -> float:
    """The number of independent trials whose proportion `p` has this variance.

    Only strata can make that more than the rows are worth, so elsewhere a smaller variance is put down to chance.
    """
    if e.simple_random or not (variance > 0 and 0 < p < 1):
        return e.independent_units
    return min(p * (1 - p) / variance, e.worth if e.scheme.n_strata == 1 else math.inf)


def _of_trials(e: Evidence, p: float, slope: float = 1) -> tuple[LimitsAt, float]:
    """For a proportion `p` that changes `slope` times as fast as the metric."""
    if e.simple_random:
        return corrected_wilson(p, e.worth), e.worth
    size = size_of_proportion(e, p, e.spread.variance * slope**2)
    return corrected_wilson(p, size, e.df_of_design if e.spread.variance > 0 else math.inf), size


def for_proportion(e: Evidence) -> tuple[LimitsAt, float]:
    """Wilson's interval, on the scale of the metric's range."""
    low, width = e.metric.scale.low, e.metric.scale.high - e.metric.scale.low
    limits, size = _of_trials(e, min(max((e.estimate - low) / width, 0), 1), 1 / width)
    return mapped(limits, lambda share: low + width * share), size


def for_f1(e: Evidence) -> tuple[LimitsAt, float]:
    """F1 is 2J / (1 + J) of the proportion J = TP / (TP + FP + FN)."""
    jaccard, size = _of_trials(e, e.estimate / (2 - e.estimate), 2 / (2 - e.estimate) ** 2)
    return mapped(jaccard, lambda j: 2 * j / (1 + j)), size


def at_variance(
    centre: float, level: float, error: float, df: float, low: float, high: float
) -> tuple[LimitsAt, float]:
    """Wilson's interval around a `centre`, at the size that gives a metric at this `level` this standard `error`."""
    p, share = (min(max((value - low) / (high - low), 0), 1) for value in (centre, level))
    if not (error > 0 and 0 < share < 1):
        return symmetric(centre, 0), math.inf
    size = share * (1 - share) * ((high - low) / error) ** 2
    return mapped(wilson(p, size, df), lambda limit: low + (high - low) * limit), size


def for_bounded(e: Evidence) -> tuple[LimitsAt, float]:
    """At the size that the variance implies, around both the estimate and its unbiased form.

    The bootstrap understates the bias of a metric that a few rows of a class decide, as it does that of noise.
    """
    error, scale = e.spread.error, e.metric.scale
    if e.defined_share < 1 and averages_classes(e.metric, e.sample):
        # A class of one row shows no variance, though its score is a single trial.
        sizes = e.sample().class_sizes()
        of_one = (e.estimate - scale.low) * (scale.high - e.estimate) / np.count_nonzero(sizes) ** 2
        error = math.sqrt(error**2 + max(of_one, 0) * np.count_nonzero(sizes == 1))
    (as_it_is, size), (unbiased, _) = (
        at_variance(centre, e.estimate, error, e.df, e.metric.scale.low, e.metric.scale.high)
        for centre in (e.estimate, e.estimate - NOISE_BIAS * e.bias)
    )
    return span(as_it_is, unbiased), size


def for_likelihood_ratio(of_flagged: bool, e: Evidence) -> tuple[LimitsAt, float]:
    """From Wilson's intervals of the two shares (MOVER for a ratio; Donner and Zou 2012).

    With weights or dependent rows, both classes shrink to the size that the ratio's variance implies.
    """
    sample = e.sample()
    o = Confusion.of(e.statistic[None, ..., None], sample, sample.positive)
    tp, fp, fn, tn = (float(cell.item()) for cell in (o.tp, o.fp, o.fn, o.tn))
    a, b = (tp if of_flagged else fn) / (tp + fn), (fp if of_flagged else tn) / (fp + tn)
    m, n, df = tp + fn, fp + tn, e.df_of_design
    if not e.simple_random:
        m, n = (sample.size_of(rows).kish for rows in (sample.members(), ~sample.members()))
        variance = (
            e.on_scale(lambda ratio: np.log(np.where(ratio > 0, ratio, np.nan))).spread.variance if a else 0
        )
        if variance > 0:
            worth = min(((1 - a) / (a * m) + (1 - b) / (b * n)) / variance, 1) or 1
        else:
            worth = e.independent_units / e.worth
        m, n = max(m * worth, 1), max(n * worth, 1)

    def limits(alpha: float) -> tuple[float, float]:
        above, below = corrected_wilson(a, m, df)(alpha), corrected_wilson(b, n, df)(alpha)
        (a_low, a_high), (b_low, b_high) = (
            [limit * (2 * share - limit) for limit in ends] for share, ends in ((a, above), (b, below))
        )
        low = a_low / (a * b + math.sqrt(max((a * b) ** 2 - a_low * b_high, 0))) if a else 0.0
        high = a * b + math.sqrt(max((a * b) ** 2 - a_high * b_low, 0))
        return low, high / b_low if b_low > 0 else math.inf

    return limits, min(m, n, e.independent_units, e.worst_rows)


def for_observed_expected(e: Evidence) -> tuple[LimitsAt, float]:
    """The events as a Poisson count, of the size that the variance implies: Jeffreys' lower limit, and the score's."""
    sample = e.sample()
    if e.estimate > 0 and e.spread.variance > 0:
        step = e.spread.variance / e.estimate
    else:
        step = 1 / (e.independent_units * float(np.average(sample.score, weights=sample.mass)))
    events = e.estimate / step

    def limits(alpha: float) -> tuple[float, float]:
        z = critical(alpha, e.df_of_design)
        low = float(special.gammaincinv(events + 0.5, two_sided_p(z) / 2)) if events else 0.0
        return step * low, step * (events + z * z / 2 + z * math.sqrt(events + z * z / 4))

    return limits, min(e.independent_units, e.worst_rows)
