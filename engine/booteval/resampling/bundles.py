"""Many rows or clusters, dealt at random into a few thousand bundles that are resampled in their place.

Bundles are independent, so this is an ordinary cluster bootstrap. It adds about 1% of noise to an interval's
width, and a resample then costs bundles and not rows.
"""

import numpy as np

from booteval.arrays import Array, Counts, Floats, Ints
from booteval.kernels.bits import random_bits, start_counter
from booteval.kernels.compiler import kernel
from booteval.kernels.lanes import empty_counts
from booteval.resampling.independent import Rows
from booteval.resampling.scheme import Spread

BUNDLES = 4096
FEWEST_UNITS = 4 * BUNDLES
"""From here on, the resamples save more than the dealing costs."""
_FEWEST_PER_STRATUM = 16
_STREAM = 2**32  # of the job's seed, beyond those of its resamples


@kernel
def _shuffle(cards: Ints, counter: np.uint64) -> None:
    """Fisher and Yates's. Scaling 32 random bits is not exactly uniform, which no bundle can show."""
    for last in range(len(cards) - 1, 0, -1):
        other = (
            (random_bits(counter + np.uint64(last)) >> np.uint64(32)) * np.uint64(last + 1)
        ) >> np.uint64(32)
        cards[last], cards[other] = cards[other], cards[last]


def shares_of(sizes: Array, bundles: int) -> Array:
    """How many of about so many bundles each stratum gets."""
    shares: Array = np.maximum(sizes * bundles // sizes.sum(), _FEWEST_PER_STRATUM)
    return shares


class Bundles(Rows):
    """Drawn as rows are, within their strata."""

    bundled = True

    def __init__(self, stratum: Ints, name: str, independent_rows: bool, size: int) -> None:
        """The bundles stand stratum by stratum. The rest describes the scheme that they stand in for."""
        super().__init__(len(stratum), stratum)
        self.name, self.independent_rows, self._size = name, independent_rows, size

    @classmethod
    def dealt(cls, plain: Rows, seed: int) -> "Bundles":
        """Of the units of a `plain` scheme. A stratum's are equally large, so it keeps its size in every resample."""
        sizes = np.diff(plain.ends, prepend=0).astype(np.int64)
        shares = np.minimum(shares_of(sizes, BUNDLES), sizes)
        rng, dealt = np.random.default_rng([seed, _STREAM]), np.empty(plain.units, np.int32)
        for end, size, last, share in zip(plain.ends, sizes, np.cumsum(shares), shares, strict=True):
            dealt[end - size : end] = np.resize(np.arange(last - share, last, dtype=np.int32), size)
            _shuffle(dealt[end - size : end], start_counter(rng))
        stratum = np.repeat(np.arange(len(shares), dtype=np.int32), shares)
        bundles = cls(stratum, plain.name, plain.independent_rows, plain.units)
        bundles.unit_of_row = dealt if plain.unit_of_row is None else dealt[plain.unit_of_row]
        return bundles

    @property
    def size(self) -> int:
        return self._size

    def spread(self, variance: float, influence: Floats, units: float) -> Spread:
        """Each stratum costs the bundles, and not the rows, a degree of freedom."""
        return super().spread(variance * self.units / (self.units - self.n_strata), influence, units)


class HashedBundles(Bundles):
    """Bundles of rows that a hash has dealt, and that therefore differ in size."""

    def __init__(self, stratum: Ints, name: str, rows: Floats) -> None:
        super().__init__(stratum, name, True, int(rows.sum()))
        self._rows = rows

    @property
    def bytes(self) -> int:
        return 9 * self.units

    def draw(self, rng: np.random.Generator, resamples: int) -> Counts:
        """Each stratum's counts are scaled, so that it has as many rows as in the data."""
        drawn, counts = super().draw(rng, resamples), empty_counts(self.units, resamples, np.float64)
        for own in map(slice, (0, *self.ends), self.ends):
            counts[own] = drawn[own]
            counts[own] *= self._rows[own].sum() / (self._rows[own] @ counts[own])
        return counts
