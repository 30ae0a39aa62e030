"""The defaults for ratios of counts, which are lopsided where a count is small."""

import math

import numpy as np
from scipy import special

from booteval.intervals.effective_size import independent_size
from booteval.intervals.evidence import Evidence
from booteval.intervals.interval import Interval, critical, two_sided_p
from booteval.intervals.proportion import corrected_wilson
from booteval.metrics.labels import Confusion


def for_likelihood_ratio(of_flagged: bool, e: Evidence) -> Interval:
    """From Wilson's intervals of the two shares (MOVER for a ratio; Donner and Zou 2012).

    With weights or dependent rows, both classes shrink to the size that the ratio's variance implies.
    """
    sample = e.sample()
    o = Confusion.of(e.statistic[None, ..., None], sample, sample.positive)
    tp, fp, fn, tn = (float(cell.item()) for cell in (o.tp, o.fp, o.fn, o.tn))
    a, b = (tp if of_flagged else fn) / (tp + fn), (fp if of_flagged else tn) / (fp + tn)
    m, n, df = tp + fn, fp + tn, math.inf
    if not e.plain:
        sizes = [sample.size_of(rows) for rows in (sample.members(), ~sample.members())]
        m, n = (independent_size(e, size) for size in sizes)
        if a and e.spread.variance > 0:
            m, n = (size.kish for size in sizes)
            expected = e.estimate**2 * ((1 - a) / (a * m) + (1 - b) / (b * n))
            worth, df = min(expected / e.spread.variance, 1) or 1, e.spread.df
            m, n = max(m * worth, 1), max(n * worth, 1)

    def limits(alpha: float) -> tuple[float, float]:
        above, below = corrected_wilson(a, m, df)(alpha), corrected_wilson(b, n, df)(alpha)
        (a_low, a_high), (b_low, b_high) = (
            [limit * (2 * share - limit) for limit in own] for share, own in ((a, above), (b, below))
        )
        low = a_low / (a * b + math.sqrt(max((a * b) ** 2 - a_low * b_high, 0))) if a else 0.0
        high = a * b + math.sqrt(max((a * b) ** 2 - a_high * b_low, 0))
        return low, high / b_low if b_low > 0 else math.inf

    return e.interval("mover_ratio", limits)


def for_observed_expected(e: Evidence) -> Interval:
    """The events as a Poisson count, of the size that the variance implies: Jeffreys' lower limit, and the score's."""
    sample = e.sample()
    if e.estimate > 0 and e.spread.variance > 0:
        step, df = e.spread.variance / e.estimate, e.spread.df if not e.plain else math.inf
    else:
        expected = float(np.average(sample.score, weights=sample.mass)) * independent_size(e, e.size)
        step, df = 1 / expected, math.inf
    events = e.estimate / step

    def limits(alpha: float) -> tuple[float, float]:
        z = critical(alpha, df)
        low = float(special.gammaincinv(events + 0.5, two_sided_p(z) / 2)) if events else 0.0
        return step * low, step * (events + z * z / 2 + z * math.sqrt(events + z * z / 4))

    return e.interval("poisson_effective", limits)
