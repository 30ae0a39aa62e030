"""Scores every group of one or two conditions from sums of the rows' harm, and picks a few to confirm.

Each group gets a share of alpha before the harm is looked at: half goes to single conditions and half to pairs,
evenly among the columns or pairs of columns, and evenly within each (a weighted Bonferroni correction). Intervals at
those levels hold for all groups at once, however the groups are then picked.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import combinations, islice

import numpy as np

from booteval.arrays import Array, Bools, Floats, Indices
from booteval.intervals.interval import critical
from booteval.jobs.notices import SMALL_SLICE
from booteval.jobs.predictions.explain.conditions import Conditions
from booteval.kernels.compiler import kernel
from booteval.resampling.sampling import Sampling
from booteval.schema.request import Where

MOST_FINDINGS = 5
MOST_PAIRED = 32
"""Pairs are formed among so many columns: those that stand out most by themselves."""
SIZEABLE = 0.05
"""The share of the rows in a group for which the search says what it could have missed."""
_PAIRED_CODES = 64  # of a column's commonest values
_TRIED = 20  # groups that are checked against the clusters for each finding
_BLOCK = 4096  # rows, whose terms stay in the cache while every table passes over them


@dataclass(frozen=True)
class Group:
    """One or two conditions, and the alpha that is theirs."""

    parts: tuple[tuple[Conditions, int], ...]
    alpha: float

    @property
    def rows(self) -> Bools:
        return reduce(np.logical_and, (conditions.holds(index) for conditions, index in self.parts))

    @property
    def where(self) -> Where:
        return {conditions.column: conditions.wanted[index] for conditions, index in self.parts}


@dataclass(frozen=True)
class _Scores:
    """Of the groups on one column, or pair of columns."""

    best: Group
    squared_z: float
    """Of the best group, by the variance of all rows. It is 0 if no group is clear by its own variance."""
    dispersion: float
    """The best group's variance over that of all rows."""
    doubtful: Group
    """The sizeable group that may be the worst, which is by `bound`."""
    bound: float


class Searcher:
    """Looks for groups whose mean harm is above that of the other rows and, if `relative`, above 0 too.

    With `either_way`, it may as well be below both.
    """

    def __init__(
        self,
        columns: Sequence[Conditions],
        harm: Floats,
        sampling: Sampling,
        alpha: float,
        *,
        relative: bool,
        either_way: bool,
    ) -> None:
        self._columns, self._harm, self._sampling, self._relative = columns, harm, sampling, relative
        self._either_way = either_way
        self._count = np.ones(len(harm)) if sampling.count is None else sampling.count
        weight = 1.0 if sampling.weight is None else sampling.weight
        self._mass = self._count * weight
        self._centre = float(np.average(harm, weights=self._mass))
        centred = harm - self._centre
        self._terms = np.column_stack(
            [self._count, self._mass, self._mass * centred, self._mass * weight * centred**2]
        )
        self._codes = np.array([each.codes for each in columns])
        pairs = [
            (a, b) for a, b in combinations(range(len(columns)), 2) if columns[a].column != columns[b].column
        ]
        self._alphas = alpha / (1 + bool(pairs)) / len(columns), alpha / 2 / max(len(pairs), 1)

        singles: list[tuple[int, ...]] = [(index,) for index in range(len(columns))]
        self._tables = dict(zip(singles, self._summed(singles, slice(None)), strict=True))
        alone = np.array([-scores.squared_z for scores in self._scores()])
        paired = set(np.argsort(alone, kind="stable")[:MOST_PAIRED].tolist())
        pairs = [pair for pair in pairs if paired.issuperset(pair)]
        self._tables |= zip(pairs, self._summed(pairs, slice(None)), strict=True)
        self.groups = sum(math.prod(map(len, self._usable(key))) for key in self._tables)
        """How many are tried."""
        self._first = self._scores()
        doubtful = max(self._first, key=lambda scores: scores.bound)
        self.doubtful = doubtful.doubtful if doubtful.bound > -math.inf else None
        """Of the sizeable groups, the one whose harm may be the largest."""

    def picked(self) -> Iterator[Group]:
        """The clearest group, then the clearest among the rows that are left, and so on.

        A group whose rows mostly belong to earlier ones merges with those. The simpler group has the larger alpha,
        which counts as a prior chance does.
        """
        left, scores = np.ones(len(self._harm), np.bool_), self._first
        for _ in range(MOST_FINDINGS):
            dispersion = max(max(scores, key=lambda each: each.squared_z).dispersion, 1)
            ranked = sorted(
                scores, key=lambda each: -each.squared_z / dispersion - 2 * math.log(each.best.alpha)
            )
            tried = islice((each.best for each in ranked if each.squared_z), _TRIED)
            if (group := next((each for each in tried if self._stands_out(each, left)), None)) is None:
                return
            rows = group.rows
            if self._count[rows & left].sum() > self._count[rows].sum() / 2:
                yield group
            taken = self._summed(list(self._tables), np.flatnonzero(rows & left))
            for table, part in zip(self._tables.values(), taken, strict=True):
                table -= part
            left, scores = left & ~rows, self._scores()

    def _usable(self, key: tuple[int, ...]) -> list[Indices]:
        """For each column of a table, its conditions that the table can tell."""
        most = _PAIRED_CODES if key[1:] else math.inf
        return [np.flatnonzero(self._columns[index].stops <= most) for index in key]

    def _summed(self, keys: Sequence[tuple[int, ...]], rows: Indices | slice) -> list[Floats]:
        """For each column or pair, `[codes, codes, terms]`. The last code takes all that no condition holds."""
        layout = np.zeros((len(keys), 5), np.int64)
        for place, key in enumerate(keys):
            sizes = [self._columns[i].stops[u].max() + 1 for i, u in zip(key, self._usable(key), strict=True)]
            layout[place, :4] = key[0], key[-1], sizes[0], sizes[1] if sizes[1:] else 1
        cells = layout[:, 2] * layout[:, 3]
        layout[:, 4] = np.cumsum(cells) - cells
        sums = np.zeros((cells.sum(), 4))
        _add_rows(np.ascontiguousarray(self._codes[:, rows]), self._terms[rows], layout, sums)
        return [sums[start : start + a * b].reshape(a, b, 4) for *_, a, b, start in layout]

    def _scores(self) -> list[_Scores]:
        with np.errstate(all="ignore"):
            return [self._scored(key, table) for key, table in self._tables.items()]

    def _scored(self, key: tuple[int, ...], table: Floats) -> _Scores:
        usable, sums = self._usable(key), np.moveaxis(table, -1, 0)
        for axis, (index, kept) in enumerate(zip(key, usable, strict=True), 1):
            running = np.cumulative_sum(sums, axis=axis, include_initial=True)
            conditions = self._columns[index]
            sums = running.take(conditions.stops[kept], axis) - running.take(conditions.starts[kept], axis)
        rows, mass, total, squares = sums.reshape(4, -1)
        all_rows, all_mass, all_total, all_squares = table.sum(axis=(0, 1))
        alpha = self._alphas[len(key) - 1] / len(rows)
        z, pooled, mean = critical(alpha), all_squares / all_mass, total / mass
        of_mean, of_rest = np.maximum(squares - total * mean, 0) / mass**2, pooled / (all_mass - mass)
        excess = mean - (all_total - total) / (all_mass - mass)
        side = np.sign(excess) if self._either_way else 1
        excess *= side
        score = excess / np.sqrt(pooled / mass + of_rest)
        bound = excess + z * np.sqrt(of_mean + of_rest)
        is_judged = np.minimum(rows, all_rows - rows) >= SMALL_SLICE
        is_clear = is_judged & (excess > z * np.sqrt(of_mean + of_rest))
        if self._relative:
            harm = side * (mean + self._centre)
            score, bound = np.minimum(score, harm / np.sqrt(pooled / mass)), harm + z * np.sqrt(of_mean)
            is_clear &= harm > z * np.sqrt(of_mean)
        score = np.where(is_clear, score, 0)
        bound = np.where(is_judged & (rows >= SIZEABLE * all_rows), bound, -np.inf)

        def group(place: int) -> Group:
            at = np.unravel_index(place, [len(kept) for kept in usable])
            parts = zip(key, usable, at, strict=True)
            return Group(tuple((self._columns[index], int(kept[i])) for index, kept, i in parts), alpha)

        best = int(score.argmax())
        doubtful = int(np.lexsort((rows, -bound))[0] if pooled == 0 else bound.argmax())
        dispersion = of_mean[best] * mass[best] / pooled if score[best] else 1
        return _Scores(group(best), score[best] ** 2, dispersion, group(doubtful), bound[doubtful])

    def _stands_out(self, group: Group, left: Bools) -> bool:
        """Whether a group is worse than the other rows that are left, in each way that rows depend on each other."""
        inside = group.rows & left
        means, errors = [], np.zeros(len(left))
        for side, rows in ((1, inside), (-1, left & ~inside)):
            harm, shares = self._harm[rows], self._mass[rows] / self._mass[rows].sum()
            means.append(shares @ harm)
            errors[rows] = side * shares * (harm - means[-1])
        excess = abs(means[0] - means[1]) if self._either_way else means[0] - means[1]
        for unit in _dependent_units(self._sampling):
            units = int(np.count_nonzero(np.bincount(unit[inside])))
            if units < 2:
                return False
            error = np.linalg.norm(np.bincount(unit, errors)) * math.sqrt(units / (units - 1))
            if not excess > critical(group.alpha, units - 1) * error:
                return False
        return bool(excess > critical(group.alpha) * np.linalg.norm(errors / np.sqrt(self._count)))


def _dependent_units(sampling: Sampling) -> list[Indices]:
    """Each row's cluster, in every grouping that the design states; and for a time series, its stretch of √n times."""
    pairs = () if sampling.by_evidence else ((sampling.cluster, sampling.partner), *sampling.crossed)
    units: list[Indices] = [unit for pair in pairs for unit in pair if unit is not None]
    if sampling.block and not sampling.assumed:
        time = np.arange(sampling.rows) if sampling.time is None else sampling.time
        units.append(time // (sampling.block.length or math.isqrt(int(time.max()) + 1)))
    return units


@kernel
def _add_rows(codes: Array, terms: Floats, layout: Indices, sums: Floats) -> None:
    """A row of `layout` has a table's two columns, their numbers of codes, and its first cell in `sums`."""
    for start in range(0, len(terms), _BLOCK):
        for first, second, height, width, offset in layout:
            for row in range(start, min(start + _BLOCK, len(terms))):
                at = np.uint64(row)
                cell = min(codes[first, at], height - 1) * width + min(codes[second, at], width - 1)
                for term in range(4):
                    sums[np.uint64(offset + cell), term] += terms[at, term]
