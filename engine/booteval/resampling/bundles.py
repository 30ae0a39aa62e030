"""Many rows or clusters, dealt at random into a few thousand bundles that are resampled in their place.

Bundles are independent, so this is an ordinary cluster bootstrap. It adds about 1% of noise to an interval's
width, and a resample then costs bundles and not rows.
"""

import numpy as np

from booteval.arrays import Floats, Ints
from booteval.kernels.bits import random_bits, start_counter
from booteval.kernels.compiler import kernel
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


class Bundles(Rows):
    """A stratum's bundles are equally large, so that it keeps its size in every resample."""

    bundled = True

    def __init__(self, plain: Rows, seed: int) -> None:
        """`plain` is the scheme that would draw the rows or clusters themselves."""
        sizes = np.diff(plain.ends, prepend=0)
        shares = np.minimum(np.maximum(sizes * BUNDLES // plain.units, _FEWEST_PER_STRATUM), sizes)
        rng, dealt = np.random.default_rng([seed, _STREAM]), np.empty(plain.units, np.int32)
        for end, size, last, share in zip(plain.ends, sizes, np.cumsum(shares), shares, strict=True):
            dealt[end - size : end] = np.resize(np.arange(last - share, last, dtype=np.int32), size)
            _shuffle(dealt[end - size : end], start_counter(rng))
        super().__init__(int(shares.sum()), np.repeat(np.arange(len(shares), dtype=np.int32), shares))
        self.unit_of_row = dealt if plain.unit_of_row is None else dealt[plain.unit_of_row]
        self.name, self.independent_rows, self._size = plain.name, plain.independent_rows, plain.units

    @property
    def size(self) -> int:
        return self._size

    def spread(self, variance: float, influence: Floats, units: float) -> Spread:
        """Each stratum costs the bundles, and not the rows, a degree of freedom."""
        return super().spread(variance * self.units / (self.units - self.n_strata), influence, units)
