"""A value's distribution over resamples."""

import math
from functools import cached_property

import numpy as np

from booteval.arrays import Floats
from booteval.intervals.interval import finite
from booteval.schema.result import Distribution, Histogram

_BINS = 40


class Replicates:
    """The values on all resamples, with NaN for the undefined ones, which are left out and counted."""

    def __init__(self, values: Floats) -> None:
        self.values, defined = values, values < np.inf
        self._valid = values if defined.all() else values[defined]
        self.n_valid = len(self._valid)

    @cached_property
    def sorted(self) -> Floats:
        return np.sort(self._valid)

    @cached_property
    def _moments(self) -> tuple[float, float, float]:
        if not self.n_valid:
            return math.nan, math.nan, math.nan
        low, high = float(self._valid.min()), float(self._valid.max())
        if high - low <= 1e-14 * max(-low, high):  # only rounding varies
            return self.quantile(0.5), 0.0, 0.0
        mean = float(self._valid.sum()) / self.n_valid
        scaled = (self._valid - mean) / (high - low)
        squares = scaled * scaled
        second, third = float(squares.sum()), float(np.multiply(squares, scaled, out=scaled).sum())
        std = (high - low) * math.sqrt(second / (self.n_valid - 1))
        return mean, std, third / second**1.5 * math.sqrt(self.n_valid)

    @property
    def mean(self) -> float:
        return self._moments[0]

    @property
    def std(self) -> float:
        return self._moments[1]

    @property
    def skewness(self) -> float:
        return self._moments[2]

    def quantile(self, share: float) -> float:
        """Interpolated as NumPy does."""
        if not self.n_valid:
            return math.nan
        below, fraction = divmod(share * (self.n_valid - 1), 1)
        low, high = self.sorted.item(int(below)), self.sorted.item(min(int(below) + 1, self.n_valid - 1))
        return low + fraction * (high - low)

    def percentiles(self, alpha: float) -> tuple[float, float]:
        """The limits of the percentile method."""
        return self.quantile(alpha / 2), self.quantile(1 - alpha / 2)

    def describe(self, alpha: float) -> Distribution:
        """The plain summary that results give."""
        if not self.n_valid:
            return Distribution(mean=None, std=None, low=None, high=None, n_valid=0)
        low, high = self.percentiles(alpha)
        return Distribution(
            mean=finite(self.mean),
            std=finite(self.std),
            low=low,
            high=high,
            n_valid=self.n_valid,
            quartiles=[self.quantile(share) for share in (0.25, 0.5, 0.75)],
            histogram=self._histogram(),
        )

    def _histogram(self) -> Histogram:
        start, stop = self.sorted.item(0), self.sorted.item(-1)
        if not self.std:
            return Histogram(start=start, stop=stop, counts=[self.n_valid])
        bins, width = _BINS, (stop - start) / _BINS
        # Values on a lattice, as accuracy's are, get a whole number of steps per bin, or the bars would comb.
        middle = self.sorted[self.n_valid // 4 : self.n_valid * 3 // 4 : 1 + self.n_valid // 2000]
        steps = middle[1:] - middle[:-1]
        steps = steps[steps > 1e-9 * width]
        if len(steps) and (step := float(steps.min())) > width / 10:
            width = step * math.ceil(width / step)
            start -= step / 2
            bins = int((stop - start) / width) + 1
            stop = start + bins * width
        edges = self.sorted.searchsorted(start + width * np.arange(bins + 1))
        edges[-1] = self.n_valid
        return Histogram(start=start, stop=stop, counts=(edges[1:] - edges[:-1]).tolist())
