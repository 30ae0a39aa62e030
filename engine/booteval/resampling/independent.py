"""Schemes whose units are drawn independently, within strata or without: rows, cells and clusters."""

import math
from collections.abc import Iterator

import numpy as np

from booteval.arrays import Array, Counts, Floats, Ints
from booteval.errors import InputError
from booteval.kernels.bits import start_counter
from booteval.kernels.compiler import kernel
from booteval.kernels.lanes import LANES, empty_counts, filled, load, padded_width, store
from booteval.resampling.multinomial import fill_multinomial
from booteval.resampling.scheme import JACKKNIFE_GROUPS, Scheme, Spread

MANY_CLUSTERS = 30
"""From here on, Student's t is within 5% of the normal, and a width from the first order within 5% of the exact one."""
ROWS_PER_BINOMIAL = 200
"""Drawing one cell's count directly costs as much as drawing this many rows."""
_TABLE_RESAMPLES = 3000  # cost as much as the table of a binomial distribution


class Rows(Scheme):
    """Rows with replacement. Strata keep their sizes."""

    name = "rows"

    def __init__(self, units: int, stratum: Ints | None = None) -> None:
        self.units = units
        self.ends = np.array([units], np.int32)
        if stratum is not None:
            # Units are numbered stratum by stratum, so that each stratum is one run of the matrix.
            self.unit_of_row = np.empty(units, np.int32)
            self.unit_of_row[np.argsort(stratum, kind="stable")] = np.arange(units)
            self.ends = np.cumsum(np.unique(stratum, return_counts=True)[1], dtype=np.int32)
            self.n_strata = len(self.ends)
            self.name = f"stratified_{self.name}"

    def draw(self, rng: np.random.Generator, resamples: int) -> Counts:
        return _multinomial(self.ends, rng, resamples)


class Cells(Rows):
    """Rows with replacement, where each unit stands for `frequency` identical rows."""

    frequency: Floats

    def __init__(self, frequency: Floats, stratum: Ints | None = None) -> None:
        super().__init__(len(frequency), stratum)
        self.frequency = frequency if self.unit_of_row is None else frequency[np.argsort(self.unit_of_row)]
        self._row_ends = np.cumsum(self.frequency).astype(np.int64)
        self._direct = self.size > min(ROWS_PER_BINOMIAL * (self.units - self.n_strata), 1 << 22)

    @property
    def seconds(self) -> float:
        return 6e-8 * self.units if self._direct else 3e-10 * self.size + 4e-8

    @property
    def bytes(self) -> int:
        return 16 * self.units + (0 if self._direct else self.size)

    def draw(self, rng: np.random.Generator, resamples: int) -> Counts:
        width = padded_width(resamples)
        counts = empty_counts(self.units, resamples if self._direct else width, np.float64)
        if self._direct:
            for start, end in zip((0, *self.ends), self.ends, strict=False):
                part = self.frequency[start:end]
                counts[start:end] = _of_cells(part, rng, resamples)
            return counts
        rows = _multinomial(self._row_ends[self.ends - 1].astype(np.int32), rng, resamples)
        _add_runs(rows, self._row_ends, counts)
        return counts if width == resamples else np.ascontiguousarray(counts[:, :resamples])

    def jackknife(self, rng: np.random.Generator) -> Iterator[Counts]:
        groups, frequency = min(self.units, self.jackknife_groups), self.frequency[:, None]
        if self.units == groups:
            left_out = np.eye(groups, dtype=np.int64)
        else:
            left_out = rng.multinomial(self.frequency.astype(np.int64), np.full(groups, 1 / groups))
        for first in range(0, groups, JACKKNIFE_GROUPS):
            yield frequency - left_out[:, first : first + JACKKNIFE_GROUPS]


class Clusters(Rows):
    """Whole clusters with replacement."""

    name = "clusters"
    independent_rows = False

    def __init__(self, cluster: Ints, stratum: Ints | None = None) -> None:
        units, of_cluster = int(cluster.max()) + 1, None
        if stratum is not None:
            of_cluster = np.empty(units, np.int32)
            of_cluster[cluster] = stratum
            if (of_cluster[cluster] != stratum).any():
                raise spans_strata()
        super().__init__(units, of_cluster)
        self.unit_of_row = cluster if self.unit_of_row is None else self.unit_of_row[cluster]

    def spread(self, variance: float, influence: Floats, units: float) -> Spread:
        """The bootstrap understates the variance when clusters differ in size; the jackknife does not."""
        spread = super().spread(variance, influence, units)
        if self.units > self.jackknife_groups or self.n_strata > 1:
            return spread
        jackknife = float(influence @ influence) * self.units / max(self.units - 1, 1)
        return Spread(max(spread.scaled, jackknife), spread.df)


def spans_strata() -> InputError:
    """The error for clusters and strata that do not nest."""
    detail = "A cluster lies in several strata. Stratify by a column that is constant in each cluster."
    return InputError("cluster_spans_strata", detail, "/strata")


def _of_cells(frequency: Floats, rng: np.random.Generator, resamples: int) -> Array:
    """`[cells, resamples]`. Two cells have few outcomes, so many resamples are drawn as how often each comes."""
    n = int(frequency.sum())
    reach = 9 * math.sqrt(frequency.min()) + 30  # the mass beyond is below the precision of a double
    if len(frequency) != 2 or resamples < _TABLE_RESAMPLES + 4 * reach:
        return rng.multinomial(n, frequency / frequency.sum(), resamples).T
    hits = np.arange(max(int(frequency[0] - reach), 0), min(int(frequency[0] + reach), n) + 1)
    steps = (n - hits[:-1]) / hits[1:] * (frequency[0] / frequency[1])
    logs = np.append(0, np.cumsum(np.log(steps)))
    chances = np.exp(logs - logs.max())
    drawn = rng.permutation(np.repeat(hits, rng.multinomial(resamples, chances / chances.sum())))
    return np.array([drawn, n - drawn])


def _multinomial(ends: Ints, rng: np.random.Generator, resamples: int) -> Counts:
    counts = empty_counts(int(ends[-1]), resamples)
    fill_multinomial(counts, ends, start_counter(rng))
    return counts


@kernel
def _add_runs(rows: Counts, ends: Array, cells: Counts) -> None:
    for first in range(0, cells.shape[1], LANES):
        start = 0
        for cell, end in enumerate(ends):
            total = filled(0)
            for row in range(start, end):
                total += load(rows, row, first)
            store(cells, cell, first, total)
            start = end
