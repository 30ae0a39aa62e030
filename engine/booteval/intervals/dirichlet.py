"""The default for metrics of a confusion table that are no proportion."""

import numpy as np

from booteval.intervals.constants import LARGE_CELL
from booteval.intervals.effective_size import for_bounded
from booteval.intervals.evidence import Evidence
from booteval.intervals.interval import Interval, critical
from booteval.intervals.replicates import Replicates
from booteval.metrics.metric import Summary

_DRAWS = 4000
_SMALLEST_ALPHA = 0.005  # further out, too few draws are left, and the arms grow like a normal's


def for_table(e: Evidence) -> Interval:
    """With two classes and a small cell: the metric's posterior under Jeffreys' prior on the 2 × 2 table."""
    outcomes = e.statistic[:-1, 0].reshape(-1, 3)
    if len(outcomes) != 2 or e.statistic[-1, 0] or not e.plain or outcomes.min() >= LARGE_CELL:
        return for_bounded(e)
    (both_first, only_predicted, only_true), (both_second, _, _) = outcomes
    cells = np.array([both_first, only_predicted, only_true, both_second])
    drawn = np.random.default_rng(e.seed).standard_gamma(cells[:, None] + 0.5, (4, _DRAWS))
    tables = np.zeros((1, 7, 1, _DRAWS))
    tables[0, :6, 0] = drawn[[0, 1, 2, 3, 2, 1]]
    with np.errstate(all="ignore"):
        posterior = Replicates(
            e.metric.computation.formula(Summary(tables, e.statistic[None, ..., None], e.sample(), e.metric))[
                0
            ]
        )

    def limits(alpha: float) -> tuple[float, float]:
        low, high = posterior.percentiles(max(alpha, _SMALLEST_ALPHA))
        stretch = max(critical(alpha) / critical(_SMALLEST_ALPHA), 1)
        return e.estimate + stretch * (low - e.estimate), e.estimate + stretch * (high - e.estimate)

    return e.interval("dirichlet", limits)
