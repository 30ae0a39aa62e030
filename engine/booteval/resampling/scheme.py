"""What every scheme provides. A new scheme overrides `draw`."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from booteval.arrays import Counts, Floats, Ints
from booteval.kernels.lanes import WIDTH, empty_counts

JACKKNIFE_GROUPS = 128
"""The jackknife leaves out one unit at a time up to this many, and one of this many groups beyond."""
_FEW_UNITS = 4096  # whose whole jackknife stays in the cache


@dataclass(frozen=True)
class Spread:
    """The variance of an estimate, and the degrees of freedom with which that is known."""

    scaled: float
    """The variance over the square of `unit`."""
    df: float
    unit: float = 1.0

    @property
    def variance(self) -> float:
        return self.scaled * self.unit**2

    @property
    def error(self) -> float:
        """The standard error."""
        return math.sqrt(self.scaled) * self.unit


class Scheme(ABC):
    """Draws resamples as counts of units: rows, distinct cells, clusters or points in time."""

    name: str
    units: int
    unit_of_row: Ints | None = None
    """None where row i is unit i."""
    frequency: Floats | None = None
    """How many rows each unit stands for, where the counts carry that."""
    n_strata = 1
    independent_rows = True
    block_length: int | None = None
    """In units."""
    bundled = False
    """Whether a unit stands for many rows, clusters or points in time, only to save work."""
    first_order_rests = False
    """Whether the rows outside each slice may be scored to first order, as they are on bundles."""
    unit_length = 1
    """The points in time that a unit spans."""
    jackknife_groups = JACKKNIFE_GROUPS
    """Raised where a result rests on the jackknife, so that random groups add no noise to it."""

    @abstractmethod
    def draw(self, rng: np.random.Generator, resamples: int) -> Counts:
        """Draw so many resamples."""

    @property
    def size(self) -> int:
        """The draws in one resample."""
        return self.units if self.frequency is None else int(self.frequency.sum())

    @property
    def seconds(self) -> float:
        """About how long one resample takes to draw."""
        return 3e-10 * self.units + 4e-8

    @property
    def bytes(self) -> int:
        """The memory that one resample takes."""
        return self.units

    @cached_property
    def observed(self) -> Counts:
        """The data themselves, as a resample."""
        counts = empty_counts(self.units, 1, np.uint8 if self.frequency is None else np.float64)
        counts[:, 0] = 1 if self.frequency is None else self.frequency
        return counts

    def jackknife(self, rng: np.random.Generator) -> Iterator[Counts]:
        """The data without each group of units in turn, in batches."""
        group = self._jackknife_groups(rng)
        n_groups = min(self.units, self.jackknife_groups)
        width = JACKKNIFE_GROUPS if self.units <= _FEW_UNITS else WIDTH
        for first in range(0, n_groups, width):
            counts = empty_counts(self.units, min(width, n_groups - first))
            counts.fill(1)
            left_out = np.flatnonzero((group >= first) & (group < first + width))
            counts[left_out, group[left_out] - first] = 0
            yield counts
            del counts  # two batches of ten million rows must not be alive at once

    def _jackknife_groups(self, rng: np.random.Generator) -> Ints:
        if self.units <= self.jackknife_groups:
            return np.arange(self.units, dtype=np.int32)
        return rng.integers(self.jackknife_groups, size=self.units, dtype=np.int32)

    @cached_property
    def jackknife_weights(self) -> Floats:
        """How many equal leave-outs each column of the jackknife stands for."""
        if self.frequency is not None and self.units <= self.jackknife_groups:
            return self.frequency
        return np.ones(min(self.units, self.jackknife_groups))

    def jackknife_variance(self, influence: Floats) -> float:
        """From each jackknife group's part in the estimate's error."""
        return float(self.jackknife_weights @ influence**2)

    def spread(self, variance: float, influence: Floats, units: float) -> Spread:
        """Correct a bootstrap variance over so many `units` for its small-sample bias.

        `influence` is each jackknife group's part in the estimate's error. The degrees of freedom of clusters are
        Satterthwaite's, which fall as a few of them come to dominate.
        """
        free = max(min(units - 1, units * (1 - self.n_strata / self.size) + 1e-9), 1)
        weights, squares = self.jackknife_weights, influence * influence
        if self.independent_rows or not (total := float(weights @ squares)):
            return Spread(variance * units / free, free)
        groups = float(weights.sum())
        excess = float(weights @ (squares / total) ** 2) - 3 * (groups - 1) / (groups * (groups + 1))
        df = 2 / (max(excess, 0) + 2 / max(self.size - self.n_strata, 1))
        return Spread(variance * units / free, min(df, free))
