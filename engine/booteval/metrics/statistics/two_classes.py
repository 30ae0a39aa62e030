"""Smooth statistics of how a score orders two classes, such as the AUC, on a histogram."""

from abc import abstractmethod

import numpy as np

from booteval.arrays import Bools, Floats
from booteval.metrics.metric import Arguments
from booteval.metrics.sample import Sample
from booteval.metrics.statistics.bins import Entries
from booteval.metrics.statistics.histograms import Ranking, Response

MANY_OF_A_CLASS = 1000
"""From so many rows of each class, what lies beyond the first order is about 3% of a standard error."""
_DRAWS = 200


class OfTwoClasses(Ranking):
    """The sides are the negative and the positive rows."""

    sides = 2

    @abstractmethod
    def measure(self, mass: Floats, tied: Bools | bool) -> tuple[float, Floats]:
        """The value, and its derivative in each bin's weight times the weight of that side."""

    @abstractmethod
    def packed(self, value: Floats, negatives: Floats, positives: Floats) -> list[Floats]:
        """The statistic as the metric's formula takes it."""

    def series(self, sample: Sample, arguments: Arguments) -> list[tuple[Bools | None, Floats]]:
        return list(sample.one_versus_rest())

    def slopes(self, mass: Floats, tied: Bools, arguments: Arguments) -> Floats:
        return self.measure(mass, tied)[1]

    def window(self, mass: Floats, room: float, arguments: Arguments) -> tuple[int, int]:
        """The highest scores, where one row's place counts most; and so all rows of a small group."""
        from_top = np.cumsum(mass.sum(axis=0)[::-1])
        return len(from_top) - int(from_top.searchsorted(room)), len(from_top)

    def response(self, entries: Entries, weighted: bool, arguments: Arguments) -> Response:
        sizes, tied = entries.mass.sum(axis=1), entries.low == entries.high
        value, slopes = self.measure(entries.mass, tied)
        by_prevalence = float(entries.mass[1] @ slopes[1]) / sizes[1]
        bias = self._bias(entries.mass) if sizes[1] < MANY_OF_A_CLASS else 0.0

        def respond(shift: Floats, drawn: Floats, distance: Floats) -> Floats:
            odds = np.log(drawn[1] / sizes[1] / (drawn[0] / sizes[0]))
            return np.array(
                self.packed(np.clip(value + shift + by_prevalence * odds + bias * distance, 0, 1), *drawn)
            )

        return respond

    def undefined(self, sizes: Floats) -> Floats:
        return np.array(self.packed(np.full(sizes.shape[1:], np.nan), *sizes))

    def _bias(self, mass: Floats) -> float:
        """The mean of what the first order leaves out, from Poisson resamples with the runs of negatives merged."""
        opens = (mass[1] > 0) | np.append(True, mass[1, :-1] > 0)
        mass = np.add.reduceat(mass, np.flatnonzero(opens), axis=1)
        value, slopes = self.measure(mass, True)
        slopes = slopes / mass.sum(axis=1, keepdims=True)
        draws = np.random.default_rng(0).poisson(mass, (_DRAWS, *mass.shape)).astype(np.float64)
        left = [
            self.measure(drawn, True)[0] - value - float((slopes * (drawn - mass)).sum())
            for drawn in draws
            if drawn.any(axis=1).all()
        ]
        return float(np.mean(left)) if left else 0.0
