"""Rows that each pair two subjects of one set, as the trials of face or speaker verification do."""

from collections.abc import Iterator

import numpy as np

from booteval.arrays import Counts, Floats, Ints
from booteval.kernels.lanes import WIDTH, empty_counts
from booteval.resampling.independent import Rows
from booteval.resampling.scheme import Scheme, Spread
from booteval.tables.columns import distinct

_BUNDLES = 256  # of subjects, whose pairs are then about 33,000


class Subjects(Scheme):
    """Subjects are drawn, and a pair counts by the product of its subjects' counts (Bolle, Ratha and Pankanti 2004).

    Such resamples vary up to three times too much, so the variance is that of leaving out each subject with all its
    pairs. A unit is a pair of subjects.
    """

    name = "subjects"
    independent_rows = False

    def __init__(self, first: Ints, second: Ints, bundle: bool = False) -> None:
        """To `bundle` is to let many subjects go in groups, which stand in for them."""
        self._size = int(max(first.max(), second.max())) + 1
        self.bundled = bundle and self._size > _BUNDLES and len(first) > _BUNDLES**2
        self._subjects = Rows(_BUNDLES if self.bundled else self._size)
        first, second = first % self._subjects.units, second % self._subjects.units
        key = np.minimum(first, second).astype(np.int64) * self._subjects.units + np.maximum(first, second)
        self.unit_of_row, pairs = distinct(key)
        self.units, self._sides = len(pairs), np.divmod(pairs, self._subjects.units)
        self._alone = np.flatnonzero(self._sides[0] == self._sides[1])

    @property
    def size(self) -> int:
        return self._size

    @property
    def bytes(self) -> int:
        return 3 * self.units

    def draw(self, rng: np.random.Generator, resamples: int) -> Counts:
        return self._of_pairs(self._subjects.draw(rng, resamples))

    def _of_pairs(self, subjects: Counts) -> Counts:
        counts = empty_counts(self.units, subjects.shape[1])
        np.multiply(subjects.take(self._sides[0], axis=0), subjects.take(self._sides[1], axis=0), out=counts)
        counts[self._alone] = subjects[self._sides[0][self._alone]]
        return counts

    def jackknife(self, rng: np.random.Generator) -> Iterator[Counts]:
        groups = len(self.jackknife_weights)
        group = np.arange(self._subjects.units) % groups
        for first in range(0, groups, WIDTH):
            yield self._of_pairs(
                (group[:, None] != np.arange(first, min(first + WIDTH, groups))).view(np.uint8)
            )

    @property
    def jackknife_weights(self) -> Floats:
        return np.ones(min(self._subjects.units, self.jackknife_groups))

    def spread(self, variance: float, influence: Floats, units: float) -> Spread:
        return super().spread(self.jackknife_variance(influence), influence, units)
