"""Metrics that are formulas on summed counts, which their task works out for each row beforehand."""

from collections.abc import Callable
from typing import Any

import numpy as np

from booteval.arrays import Floats
from booteval.metrics.metric import (
    Arguments,
    Computation,
    RowValues,
    Summary,
)
from booteval.metrics.sample import Sample
from booteval.metrics.statistics.sums import Sums, Terms

_STEP = 1e-6


def tally_column(name: str, arguments: Arguments) -> str:
    """The column of a sample that holds a metric's counts, `[rows, counts]`, or its value for each row."""
    return f"\0{name}{tuple(arguments.values())}"


def tallied(name: str) -> RowValues:
    """Reads that column."""
    return lambda sample, arguments: sample[tally_column(name, arguments)]


def of_totals(counts: RowValues, score: Callable[[Floats], Any], cost: float = 1) -> Computation:
    """`score` takes `[counts, ...]`. Multiplying all totals by one number must leave it as good as unchanged."""

    def formula(summary: Summary) -> Floats:
        values: Floats = score(np.moveaxis(summary.values[:, 0], 1, 0))
        return values

    def moves_with(sample: Sample, arguments: Arguments) -> Floats:
        """The score, plus its slope in each total times the row's deviation from the mean."""
        rows = counts(sample, arguments)
        mean = np.average(rows, axis=0, weights=sample.mass)
        steps = np.diag(mean * _STEP)
        with np.errstate(all="ignore"):
            level = score(sample.n * mean[:, None])
            up, down = (score(sample.n * (mean[:, None] + sign * steps)) for sign in (1, -1))
            slopes = np.nan_to_num((up - down) / (2 * mean * _STEP), posinf=0, neginf=0)
        moves = (rows - mean) @ slopes
        rounding = _STEP * (rows + mean) @ np.abs(slopes)
        values: Floats = np.nan_to_num(level, posinf=0) + np.where(np.abs(moves) > rounding, moves, 0)
        return values

    statistic = Sums(
        lambda *given: Terms(list(counts(*given).T)), keys=lambda *given: [counts(*given)], cost=cost
    )
    return Computation(statistic, formula, moves_with=moves_with)


def mean_where(loss: RowValues, counted: RowValues) -> Computation:
    """The mean of a loss over the rows where `counted` is 1. The loss must be 0 on the others."""
    return of_totals(
        lambda *given: np.column_stack([loss(*given), counted(*given)]), lambda sums: sums[0] / sums[1]
    )
