"""The largest gap between the slices of a column, bounded by simultaneous intervals of the signed differences."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from booteval.arrays import Floats
from booteval.intervals.interval import Interval, undefined
from booteval.schema.result import Slice


@dataclass(frozen=True)
class Widest:
    """The highest slice minus the lowest."""

    columns: list[str]
    interval: Interval
    highest: Slice | None = None
    lowest: Slice | None = None
    lacking: Slice | None = None
    """A slice in which the metric has no value."""


def widest_gap(slices: Sequence[Slice], intervals: Sequence[Interval], resampled: Floats | None) -> Widest:
    """Each pair's interval joins the two slices' own (MOVER), and the pairs share alpha (Bonferroni).

    `resampled[slices, resamples]` gives the correlations, where clusters or blocks reach across slices.
    A slice without a value may lie anywhere, so it leaves the upper limit open.
    """
    known = [index for index, interval in enumerate(intervals) if not math.isnan(interval.estimate)]
    lacking = next((part for index, part in enumerate(slices) if index not in known), None)
    if len(known) < 2:
        return Widest(list(slices[0]), undefined(), lacking=lacking)
    estimates = np.array([intervals[index].estimate for index in known])
    apart, pairs = estimates[:, None] - estimates, math.comb(len(known), 2)
    correlation = 0 if resampled is None else _correlations(resampled[known])

    @cache
    def limits(alpha: float) -> tuple[float, float]:
        lows, highs = np.array([intervals[index].at(alpha / pairs) for index in known]).T
        below, above = estimates - lows, highs - estimates
        with np.errstate(invalid="ignore"):  # an open arm gives NaN here
            arms = np.hypot(below[:, None] - correlation * above, above * np.sqrt(1 - correlation**2))
        arms = np.where(np.isnan(arms), np.inf, arms)
        np.fill_diagonal(arms, 0)
        return float((apart - arms).max()), math.inf if lacking else float((apart + arms.T).max())

    scale = intervals[known[0]]
    interval = Interval(float(apart.max()), "mover", limits, 0, scale.ceiling - scale.floor)
    highest, lowest = slices[known[estimates.argmax()]], slices[known[estimates.argmin()]]
    return Widest(list(slices[0]), interval, highest, lowest, lacking)


def _correlations(values: Floats) -> Floats:
    defined = ~np.isnan(values)
    means = values.sum(axis=1, where=defined) / np.maximum(defined.sum(axis=1), 1)
    centred = np.where(defined, values - means[:, None], 0)
    sizes = np.linalg.norm(centred, axis=1, keepdims=True)
    scaled = np.divide(centred, sizes, where=sizes > 0, out=np.zeros(centred.shape))
    correlations: Floats = np.clip(scaled @ scaled.T, -1, 1)
    return correlations
