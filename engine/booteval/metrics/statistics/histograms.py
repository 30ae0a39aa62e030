"""Statistics of ranks, in the form that adds up over the parts of a table.

The value comes from a fine histogram, with the rows that matter most kept as they are. Its change in a resample
is taken to first order: each row has a slope, which goes by its bin, and the slopes are summed by unit.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from booteval.arrays import Array, Bools, Counts, Floats, Ints, Reducer
from booteval.kernels.compiler import kernel
from booteval.kernels.lanes import empty_counts
from booteval.metrics.metric import Arguments
from booteval.metrics.sample import Layout, Sample
from booteval.metrics.statistics.bins import Bins, Entries
from booteval.metrics.statistics.sums import Terms, add_terms, reducer_of, sum_of_others
from booteval.metrics.totals import Tally, Totals
from booteval.tables.columns import distinct

_CELLS, _FEWEST_BINS, _MOST_BINS = 1 << 20, 1 << 12, 1 << 15
_KEPT_ROWS, _KEPT_OF_A_GROUP = 1 << 19, 1 << 16
_MISFIT = 0.02
"""The share of the slopes' variance that may be an error of the slopes. A width is then off by about 1%."""
_OWN_RESTS = 8
_GLANCE = 512

Response = Callable[[Floats, Floats, Floats], Floats]
"""Gives a statistic on some resamples. It takes the change in the sides' mean slopes, the sides' weights, and
the counts' mean squared distance from 1, which is about 1 in a resample and 0 on the data themselves."""


class Ranking(ABC):
    """A statistic of the order of one value, among all rows or on the two sides of a class."""

    sides: int
    reads_twice = False
    """Whether only the true histogram can tell which rows to keep."""

    @abstractmethod
    def series(self, sample: Sample, arguments: Arguments) -> list[tuple[Bools | None, Floats]]:
        """Each row's side and value; for each class, if it has a score for each."""

    @abstractmethod
    def slopes(self, mass: Floats, tied: Bools, arguments: Arguments) -> Floats:
        """`[sides, bins]`, as the histogram `mass` is."""

    @abstractmethod
    def window(self, mass: Floats, room: float, arguments: Arguments) -> tuple[int, int]:
        """The first and the last of the bins whose rows are worth keeping, given `room` for so many."""

    @abstractmethod
    def response(self, entries: Entries, weighted: bool, arguments: Arguments) -> Response:
        """For one group, which has weight on every side."""

    @abstractmethod
    def undefined(self, sizes: Floats) -> Floats:
        """The statistic of a group that has no weight on some side."""


def ranked_tallies(ranking: Ranking, pilot: Sample, layout: Layout, arguments: Arguments) -> Iterator[Tally]:
    """One for each of the ranking's series. They start from the pilot's histogram."""
    series, groups = ranking.series(pilot, arguments), layout.n_groups
    most = min(max(_CELLS // (len(series) * groups * ranking.sides), _FEWEST_BINS), _MOST_BINS)
    for index, (side, values) in enumerate(series):
        known = ~np.isnan(values)
        bins = Bins.following([values[known]] if side is None else [values[~side], values[side]], most)
        cell = _cells(bins.of(values), side, layout, ranking.sides, len(bins))
        guess = np.bincount(cell, layout.mass, groups * ranking.sides * len(bins)).astype(np.float64)
        guess = guess.reshape(groups, ranking.sides, -1)
        yield _Ranked(
            ranking,
            arguments,
            index,
            bins,
            bins.evened(guess) if pilot.is_pilot else guess,
            grouped=layout.group is not None,
            weighted=pilot.weight is not None,
            room=min(_KEPT_ROWS / (len(series) * groups), _KEPT_OF_A_GROUP) * pilot.is_pilot,
        )


def _cells(place: Ints, side: Bools | None, layout: Layout, sides: int, bins: int) -> Ints:
    """Each row's place in a histogram `[groups, sides, bins]`."""
    cell: Array = place if side is None else side * np.int32(bins) + place
    return cell if layout.group is None else layout.group * np.int32(sides * bins) + cell


@kernel
def _count(cell: Ints, mass: Floats, histogram: Floats, slopes: Floats, kept: Bools) -> tuple[Floats, Array]:
    """Add the rows to the histogram, and give their slopes and the rows to keep. A single mass is every row's."""
    found, rows, many, step = np.empty(len(cell)), np.empty(len(cell), np.int32), 0, len(mass) > 1
    for row in range(len(cell)):
        own = np.uint32(cell[row])
        histogram[own] += mass[np.uint64(row * step)]
        found[row] = slopes[own]
        if kept[own]:
            rows[many] = row
            many += 1
    return found, rows[:many].copy()


@dataclass(frozen=True)
class _Ranked(Tally):
    """A unit's terms are its weight, and its slopes in its own group, among all rows, and in some of the rests."""

    ranking: Ranking
    arguments: Arguments
    series: int
    bins: Bins
    guess: Floats
    """The histogram `[groups, sides, bins]` as far as it is known."""
    grouped: bool
    weighted: bool
    room: float
    settled: bool = False
    """Whether the guess is the true histogram."""

    @property
    def shape(self) -> tuple[int, ...]:  # type: ignore[override]
        return len(self.guess), self.ranking.sides, 2 + len(self._shared)

    @property
    def overall(self) -> tuple[int, ...]:  # type: ignore[override]
        return self.guess.shape

    def _slopes(self, mass: Floats) -> Floats:
        if not mass.any(axis=1).all():
            return np.zeros(mass.shape)
        return self.ranking.slopes(mass, self.bins.tied, self.arguments)

    @cached_property
    def _own(self) -> Floats:
        return np.array([self._slopes(mass) for mass in self.guess])

    @cached_property
    def _shared(self) -> dict[int | None, Floats]:
        """The slopes among all rows, which serve most rests, and those of the rests that differ most from them."""
        if len(self.guess) < 3:
            return {}
        whole, rests = self._slopes(self.guess.sum(axis=0)), sum_of_others(self.guess)
        misfits = np.array([self._misfit(whole, rest) for rest in rests])
        worst = [int(group) for group in np.argsort(-misfits)[:_OWN_RESTS] if misfits[group] > _MISFIT]
        return {None: whole} | {group: self._slopes(rests[group]) for group in worst}

    def _misfit(self, slopes: Floats, mass: Floats) -> float:
        """Of the variance that the true slopes of a histogram give: the share that others get wrong."""
        if not mass.any(axis=1).all():
            return 0.0
        true, sizes = self._slopes(mass), mass.sum(axis=1, keepdims=True)

        def variance(values: Floats) -> float:
            centred = values - (values * mass).sum(axis=1, keepdims=True) / sizes
            return float((centred**2 * mass / sizes**2).sum())

        right = variance(true)
        return max(variance(slopes - true), abs(variance(slopes) - right) / 2) / (right + 1e-300)

    @cached_property
    def _kept(self) -> Bools:
        """As the histogram. A bin of one value is as good as its rows."""
        kept = np.zeros(self.guess.shape, np.bool_)
        if self.room and (self.settled or not self.ranking.reads_twice):
            for own, mass in zip(kept, self.guess, strict=True):
                low, high = self.ranking.window(mass, self.room, self.arguments)
                own[:, low : high + 1] = True
        return kept & ~self.bins.tied

    def add(self, part: Sample, layout: Layout, totals: Totals) -> None:
        side, values = self.ranking.series(part, self.arguments)[self.series]
        place, (_, sides, bins) = self.bins.of(values), self.guess.shape
        cell, mass = (
            _cells(place, side, layout, sides, bins),
            np.ones(1) if layout.mass is None else layout.mass,
        )
        own, rows = _count(
            cell, mass, totals.overall.reshape(-1), self._own.reshape(-1), self._kept.reshape(-1)
        )
        shared = [table.reshape(-1)[cell % (sides * bins)] for table in self._shared.values()]
        add_terms(Terms([1.0, own, *shared], side, sides), layout, totals.by_unit)
        if len(rows):
            value, found = distinct(values[rows])
            entry, keys = distinct(cell[rows].astype(np.int64) * len(found) + value)
            cells, value = np.divmod(keys, len(found))
            totals.rows.append(
                np.column_stack([cells, found[value], np.bincount(entry, layout.mass_of(rows))])
            )

    def again(self, totals: Totals) -> "Tally | None":
        if self.settled:
            return None
        off = any(self._misfit(*each) > _MISFIT for each in zip(self._own, totals.overall, strict=True))
        return replace(self, guess=totals.overall, settled=True) if off or self.ranking.reads_twice else None

    def _entries(self, totals: Totals, subset: int) -> Entries:
        groups, sides, bins = self.guess.shape
        low, high = self.bins.edges
        if subset >= groups and groups != 2:
            mass = totals.overall.sum(axis=0) - totals.overall[subset - groups]
            filled = mass.any(axis=0)
            return Entries(low[filled], high[filled], mass[:, filled])
        group = subset if subset < groups else 3 - subset
        mass, rows = totals.overall[group], np.concatenate([np.empty((0, 3)), *totals.rows])
        cell, value, weight = rows[rows[:, 0] // (sides * bins) == group].T
        entry, values = distinct(value)
        side, place = np.divmod(cell.astype(np.int64) % (sides * bins), bins)
        single: Array = np.bincount(side * len(values) + entry, weight, sides * len(values)).reshape(
            sides, -1
        )
        places, filled = (
            np.zeros(len(values), np.int64),
            np.flatnonzero(mass.any(axis=0) & ~self._kept[group, 0]),
        )
        places[entry] = place
        order = np.argsort(np.concatenate([filled, places]), kind="stable")
        low, high = (np.concatenate([edge[filled], values])[order] for edge in (low, high))
        return Entries(low, high, np.concatenate([mass[:, filled], single], axis=1)[:, order])

    def distribution(self, totals: Totals, subset: int) -> tuple[Floats, Floats]:
        entries = self._entries(totals, subset)
        return entries.high, np.cumsum(entries.mass[0]) / entries.mass.sum()

    def reducer(self, totals: Totals) -> Reducer:
        groups, summed = len(self.guess), reducer_of(totals.by_unit)
        totals = replace(totals, rows=[np.concatenate(totals.rows)] if totals.rows else [])
        term = [
            2 + list(self._shared).index(g if g in self._shared else None) if self._shared else 1
            for g in range(groups)
        ]

        def means(sums: Floats) -> tuple[Floats, Floats]:
            """Each subset's weights `[sides, resamples]`, and its sides' mean slopes, added."""
            sizes, slopes = sums[:, :, 0], sums[:, :, 1]
            if self.grouped:
                rests = sum_of_others(sums)
                sizes = np.concatenate([sizes, rests[:, :, 0]])
                slopes = np.concatenate([slopes, rests[np.arange(groups), :, term]])
            with np.errstate(all="ignore"):
                return sizes, np.where(sizes > 0, slopes / sizes, np.nan).sum(axis=1)

        once = empty_counts(totals.by_unit.shape[-1], 1)
        once.fill(1)
        _, observed = means(summed(once))
        responses = [
            None
            if np.isnan(level)
            else self.ranking.response(self._entries(totals, subset), self.weighted, self.arguments)
            for subset, level in enumerate(observed[:, 0])
        ]

        def reduce(counts: Counts) -> Floats:
            sizes, levels = means(summed(counts))
            distance = np.square(counts[:_GLANCE] - 1.0).mean(axis=0)
            return np.array(
                [
                    respond(shift, own, distance) if respond else self.ranking.undefined(own)
                    for respond, shift, own in zip(responses, levels - observed, sizes, strict=True)
                ]
            )

        return reduce
