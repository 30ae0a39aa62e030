"""The interval of something that was chosen on the rows that score it (after Tsamardinos and others 2018)."""

import math
from dataclasses import replace

from booteval.arrays import Floats
from booteval.intervals.interval import Interval, critical, undefined
from booteval.intervals.replicates import Replicates
from booteval.schema.catalogue import Direction

_TAIL_RESAMPLES = 5  # with fewer beyond a percentile, the arms grow like a normal's


def after_choice(as_given: Interval, left_out: Floats, better: Direction) -> Interval:
    """`left_out` is the score of each resample's choice on the rows that it did not draw.

    The estimate is their mean, but no better than the apparent score. The limits are their percentiles, or the
    limits `as_given` moved by as much as the estimate, whichever reach further. The guard stays.
    """
    scores = Replicates(left_out)
    if scores.n_valid < 2 or math.isnan(as_given.estimate):
        return undefined("after_choice")
    estimate = {"higher": min, "lower": max}.get(better, lambda mean, _: mean)(scores.mean, as_given.estimate)
    shift, smallest = estimate - as_given.estimate, min(2 * _TAIL_RESAMPLES / scores.n_valid, 0.5)

    def limits(alpha: float) -> tuple[float, float]:
        stretch = max(critical(alpha) / critical(smallest), 1)
        below, above = (stretch * (limit - scores.mean) for limit in scores.percentiles(max(alpha, smallest)))
        low, high = as_given.limits(alpha)
        return min(estimate + below, low + shift), max(estimate + above, high + shift)

    return replace(as_given, estimate=estimate, method="after_choice", limits=limits)
