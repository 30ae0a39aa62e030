"""Functionals of a score's distribution among the negative and among the positive rows."""

import math
from abc import abstractmethod

import numpy as np

from booteval.arrays import Counts, Floats
from booteval.metrics.metric import Arguments
from booteval.metrics.sample import Sample
from booteval.metrics.statistics.bins import Binned
from booteval.metrics.statistics.first_order import MANY_OF_A_CLASS
from booteval.metrics.statistics.histograms import Functional, Response, Series

_DRAWS, _FIRST_UNITS = 200, 512


def in_proportion(bias: float, counts: Counts) -> Floats | float:
    """A resample's bias times the counts' mean squared distance from 1, which is 0 on the data themselves."""
    return bias and bias * np.square(counts[:_FIRST_UNITS] - 1.0).mean(axis=0)


class OfTwoClasses(Functional):
    """The sides are the negative and the positive rows."""

    sides = 2

    def packed(self, value: Floats, negatives: Floats, positives: Floats) -> Floats:
        """The statistic as the exact sweep gives it."""
        return np.array([value, positives])

    def without_negatives(self, arguments: Arguments) -> float:
        """The value on rows that are all positive."""
        return math.nan

    def n_series(self, sample: Sample) -> int:
        return sample.score[:1].size

    def series(self, sample: Sample, index: int, arguments: Arguments) -> Series:
        return sample.against_rest(index)

    def one_sided(self, sizes: Floats, arguments: Arguments) -> Floats:
        return self.packed(np.where(sizes[1] > 0, self.without_negatives(arguments), np.nan), *sizes)


class Smooth(OfTwoClasses):
    """It has a derivative in the weight of every bin, as the AUC has."""

    ends = 0.0, 1.0
    """Of its range."""

    @abstractmethod
    def measure(self, binned: Binned, arguments: Arguments) -> tuple[float, Floats]:
        """The value, and its derivative in each bin's weight times the weight of that side."""

    def influence(self, binned: Binned, arguments: Arguments) -> Floats:
        return self.measure(binned, arguments)[1]

    def window(self, binned: Binned, room: float, arguments: Arguments) -> tuple[int, int]:
        """The highest scores, where one row's place counts most; and so all rows of a small group."""
        from_top = np.cumsum(binned.mass.sum(axis=0)[::-1])
        return len(from_top) - int(from_top.searchsorted(room)), len(from_top)

    def response(self, binned: Binned, weighted: bool, arguments: Arguments) -> Response:
        sizes, (value, influence) = binned.mass.sum(axis=1), self.measure(binned, arguments)
        by_odds, odds = float(binned.mass[1] @ influence[1]) / sizes[1], sizes[1] / sizes[0]
        bias = self.bias(binned, arguments) if sizes[1] < MANY_OF_A_CLASS else 0.0

        def respond(shift: Floats, drawn: Floats, counts: Counts) -> Floats:
            moved = (
                value
                + shift[0]
                + shift[1]
                + by_odds * np.log(drawn[1] / drawn[0] / odds)
                + in_proportion(bias, counts)
            )
            return self.packed(moved.clip(*self.ends), *drawn)

        return respond

    def bias(self, binned: Binned, arguments: Arguments) -> float:
        """The mean of what the first order leaves out, from Poisson resamples with the runs of negatives merged."""
        positive = binned.mass[1] > 0
        starts = np.flatnonzero(positive | np.append(True, positive[:-1]))
        merged = Binned(binned.low[starts], binned.low[starts], np.add.reduceat(binned.mass, starts, axis=1))
        mass, (value, influence) = merged.mass, self.measure(merged, arguments)
        slopes = influence / mass.sum(axis=1, keepdims=True)
        draws = np.random.default_rng(0).poisson(mass, (_DRAWS, *mass.shape)).astype(np.float64)
        left = [
            self.measure(merged._replace(mass=drawn), arguments)[0]
            - value
            - float((slopes * (drawn - mass)).sum())
            for drawn in draws
            if drawn.any(axis=1).all()
        ]
        return float(np.mean(left)) if left else 0.0
