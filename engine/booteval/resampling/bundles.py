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
FEWEST_UNITS = 2 * BUNDLES
"""From here on, the resamples save more than the dealing costs."""
_FEWEST_PER_STRATUM = 32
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
    """How many of about so many bundles each stratum gets. A small one, such as a rare class, may matter most."""
    fewest = max(bundles // (2 * len(sizes)), _FEWEST_PER_STRATUM)
    shares: Array = np.maximum(sizes * bundles // sizes.sum(), fewest)
    return shares


def beat_cells(cells: int, rows: int) -> bool:
    """Whether dealing the rows costs less than drawing the counts of their kinds, which are so many."""
    return rows >= FEWEST_UNITS and cells > max(BUNDLES // 8, rows // 400)


class Bundles(Rows):
    """Drawn as rows are, within their strata."""

    bundled = True

    def __init__(
        self, stratum: Ints, name: str, independent_rows: bool, size: int, held: Floats | None = None
    ) -> None:
        """The bundles stand stratum by stratum. The rest describes the scheme that they stand in for.

        Given how many rows each has `held`, counts are scaled so that each stratum keeps its size.
        """
        super().__init__(len(stratum), stratum)
        self.name, self.independent_rows, self._size = name, independent_rows, size
        self._held = held

    @classmethod
    def dealt(cls, plain: Rows, seed: int) -> "Bundles":
        """Of the units of a `plain` scheme.

        A stratum's bundles are of two sizes. Each size is drawn apart, so every resample keeps the stratum's size.
        """
        sizes = np.diff(plain.ends, prepend=0).astype(np.int64)
        shares = np.minimum(shares_of(sizes, BUNDLES), sizes)
        rng, dealt = np.random.default_rng([seed, _STREAM]), np.empty(plain.units, np.int32)
        for end, size, last, share in zip(plain.ends, sizes, np.cumsum(shares), shares, strict=True):
            dealt[end - size : end] = np.resize(np.arange(last - share, last, dtype=np.int32), size)
            _shuffle(dealt[end - size : end], start_counter(rng))
        stratum = np.repeat(np.arange(len(shares), dtype=np.int32), shares)
        bundles = cls(stratum, plain.name, plain.independent_rows, plain.units)
        larger = bundles.ends - shares + sizes % shares
        bundles.ends = np.union1d(bundles.ends, larger[larger > 0]).astype(np.int32)
        bundles.unit_of_row = dealt if plain.unit_of_row is None else dealt[plain.unit_of_row]
        return bundles

    @property
    def size(self) -> int:
        return self._size

    @property
    def bytes(self) -> int:
        return self.units * (1 if self._held is None else 9)

    def draw(self, rng: np.random.Generator, resamples: int) -> Counts:
        drawn = super().draw(rng, resamples)
        if self._held is None:
            return drawn
        counts = empty_counts(self.units, resamples, np.float64)
        for own in map(slice, (0, *self.ends), self.ends):
            counts[own] = drawn[own]
            counts[own] *= self._held[own].sum() / (self._held[own] @ counts[own])
        return counts

    def spread(self, variance: float, influence: Floats, units: float) -> Spread:
        """Each set that is drawn apart costs the bundles, and not the rows, a degree of freedom."""
        return super().spread(variance * self.units / (self.units - len(self.ends)), influence, units)
