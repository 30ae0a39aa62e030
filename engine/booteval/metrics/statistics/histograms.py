"""Statistics of how values are ordered, in the form that merges: a fine histogram, and each row's influence.

The value comes from the histogram, with the rows that matter most kept as they are. A row's influence goes by its
bin. A table in memory is one batch, and then takes its value from the exact algorithm.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property

import numpy as np

from booteval.arrays import Bools, Counts, Floats, Indices, Ints, Reducer
from booteval.kernels.compiler import kernel
from booteval.kernels.lanes import empty_counts
from booteval.metrics.accumulator import Accumulator, Totals
from booteval.metrics.metric import Arguments
from booteval.metrics.sample import Layout, Sample
from booteval.metrics.statistics.bins import Binned, Bins
from booteval.metrics.statistics.first_order import FirstOrder
from booteval.metrics.statistics.sums import Terms, add_terms, reducer_of, sum_of_others
from booteval.tables.columns import distinct

_CELLS, _FEWEST_BINS, _MOST_BINS = 1 << 20, 1 << 12, 1 << 15
_KEPT_ROWS, _KEPT_OF_A_GROUP = 1 << 19, 1 << 16
_MISFIT = 0.02
"""The share of the influence's variance that may be an error. A width is then off by about 1%."""
_RESTS_APART = 8
"""So many rests at most have an influence of their own. The others use that among all rows."""

Series = tuple[Bools | None, Floats]
"""Each row's side, if there are two, and its value. A row whose value is NaN takes no part."""
Response = Callable[[Floats, Floats, Counts], Floats]
"""Gives a statistic on some resamples. It takes the change in each side's mean influence, each side's weight, and
the counts themselves."""


class Functional(ABC):
    """A function of the distribution of one value, among all rows or on the two sides of a class."""

    sides: int
    is_local = False
    """Whether it is read off at one place, which only the true histogram can tell."""
    is_exact = False
    """Whether the rows that are kept there give a group's exact value."""

    def n_series(self, sample: Sample) -> int:
        """How many distributions it is taken of, such as one for each class."""
        return 1

    @abstractmethod
    def series(self, sample: Sample, index: int, arguments: Arguments) -> Series:
        """The rows of one of those distributions."""

    @abstractmethod
    def influence(self, binned: Binned, arguments: Arguments) -> Floats:
        """`[sides, bins]`. Every side has weight."""

    @abstractmethod
    def window(self, binned: Binned, room: float, arguments: Arguments) -> tuple[int, int]:
        """The first and the last of the bins whose rows are worth keeping, given `room` for so many."""

    @abstractmethod
    def response(self, binned: Binned, weighted: bool, arguments: Arguments) -> Response:
        """For one group, which has weight on every side."""

    @abstractmethod
    def one_sided(self, sizes: Floats, arguments: Arguments) -> Floats:
        """The statistic of a group that has no weight on some side."""


@dataclass(frozen=True, eq=False)
class OnHistogram(FirstOrder):
    """A statistic with an exact sweep, and a functional that gives the same from a histogram."""

    merges: bool = True
    _: KW_ONLY
    functional: Functional

    def class_sizes(self, sample: Sample, layout: Layout) -> Indices:
        return np.hstack([layout.rows_in_groups(side) for side, _ in sample.one_versus_rest()])

    def accumulators(self, sample: Sample, layout: Layout, arguments: Arguments) -> Iterator[Accumulator]:
        series = self.functional.n_series(sample)
        histograms = series * layout.n_groups * layout.siblings
        most = min(_CELLS // (histograms * self.functional.sides), _MOST_BINS)
        room = min(_KEPT_ROWS / histograms, _KEPT_OF_A_GROUP)
        if not sample.is_pilot:  # the value is exact anyway, so only resamples need bins and rows
            most, room = min(most, len(sample) // 16), room * self.functional.is_local
        for index in range(series):
            yield _HistogramAccumulator.of(
                self.functional, arguments, index, sample, layout, max(most, _FEWEST_BINS), room
            )

    def least_totals(self, sample: Sample) -> int:
        return self.functional.n_series(sample) * self.functional.sides * _FEWEST_BINS

    def combined(self, reducers: Sequence[Reducer], sample: Sample, layout: Layout) -> Reducer:
        if self.functional.sides == 1:
            return reducers[0]
        return lambda counts: np.stack([reduce(counts) for reduce in reducers], axis=1)

    def first_order(self, sample: Sample, layout: Layout, arguments: Arguments) -> Reducer:
        reducers = []
        for accumulator in self.accumulators(sample, layout, arguments):
            accumulator.add(sample, layout, totals := accumulator.empty(len(layout.observed)))
            reducers.append(accumulator.reducer(totals))
        binned = self.combined(reducers, sample, layout)
        if self.functional.is_exact and not layout.with_rest:
            return binned
        exact, near = self.exact_values(sample, layout, arguments), binned(layout.observed)
        return lambda counts: exact + (binned(counts) - near)


@kernel
def _count(
    cell: Ints, mass: Floats, histogram: Floats, influence: Floats, kept: Bools
) -> tuple[Floats, Ints]:
    """Add the rows to the histogram, and give their influence and the rows to keep. A single mass is every row's."""
    by_row, rows, many, step = np.empty(len(cell)), np.empty(len(cell), np.int32), 0, len(mass) > 1
    for row in range(len(cell)):
        place = np.uint32(cell[row])
        histogram[place] += mass[np.uint64(row * step)]
        by_row[row] = influence[place]
        if kept[place]:
            rows[many] = row
            many += 1
    return by_row, rows[:many].copy()


def _without_nan(values: Floats, layout: Layout) -> Layout:
    if not np.isnan(values.sum()):
        return layout
    return replace(layout, mass=np.where(np.isnan(values), 0.0, 1.0 if layout.mass is None else layout.mass))


def _first_cells(side: Bools | None, layout: Layout, sides: int) -> Indices:
    """Each row's place in `[groups, sides]`. A single one is every row's."""
    if layout.group is None:
        return np.zeros(1, np.uint8) if side is None else side.view(np.uint8)
    cells: Ints = layout.group if side is None else layout.group * np.int32(sides) + side
    return cells


@dataclass(frozen=True)
class _HistogramAccumulator(Accumulator):
    """A unit's terms are its weight, and its influence in its own group, among all rows, and in some of the rests."""

    functional: Functional
    arguments: Arguments
    series: int
    bins: Bins
    guess: Floats
    """The histogram `[groups, sides, bins]` as far as it is known."""
    is_true: bool
    """Whether the guess is the true histogram."""
    with_rest: bool
    weighted: bool
    room: float
    """How many rows of a group may be kept."""

    @classmethod
    def of(
        cls,
        functional: Functional,
        arguments: Arguments,
        series: int,
        sample: Sample,
        layout: Layout,
        bins: int,
        room: float,
    ) -> "_HistogramAccumulator":
        """With about so many bins, from a pilot sample or from all rows."""
        side, values = functional.series(sample, series, arguments)
        values = np.ascontiguousarray(values)
        first, shape = _first_cells(side, layout, functional.sides), (layout.n_groups, functional.sides)
        scale = Bins.following(values, first, shape, bins)
        cell = scale.of(values, first)
        if not sample.is_pilot:  # these very rows are added next
            sample.memo[scale] = cell
        guess = np.bincount(cell, _without_nan(values, layout).mass, np.prod(shape) * len(scale))
        counted = guess.astype(np.float64).reshape(*shape, -1)
        return cls(
            functional,
            arguments,
            series,
            scale,
            scale.evened(counted) if sample.is_pilot else counted,
            not sample.is_pilot,
            layout.with_rest,
            sample.weight is not None,
            room,
        )

    @property
    def shape(self) -> tuple[int, ...]:  # type: ignore[override]
        return len(self.guess), self.functional.sides, 2 + len(self._shared)

    @property
    def overall(self) -> tuple[int, ...]:  # type: ignore[override]
        return self.guess.shape

    def _influence(self, mass: Floats) -> Floats:
        if not mass.any(axis=1).all():
            return np.zeros(mass.shape)
        return self.functional.influence(Binned(*self.bins.edges, mass), self.arguments)

    @cached_property
    def _inside(self) -> Floats:
        """The influence within each group."""
        return np.array([self._influence(mass) for mass in self.guess])

    @cached_property
    def _shared(self) -> dict[int | None, Floats]:
        """The influence among all rows, which serves most rests, and that in the rests which differ most from it."""
        if len(self.guess) < 3:
            return {}
        whole, rests = self._influence(self.guess.sum(axis=0)), sum_of_others(self.guess)
        misfits = np.array([self._misfit(whole, rest) for rest in rests])
        worst = [int(group) for group in np.argsort(-misfits)[:_RESTS_APART] if misfits[group] > _MISFIT]
        return {None: whole} | {group: self._influence(rests[group]) for group in worst}

    def _misfit(self, influence: Floats, mass: Floats) -> float:
        """Of the variance that a histogram's true influence gives: the share that another gets wrong."""
        if not mass.any(axis=1).all():
            return 0.0
        true, sizes = self._influence(mass), mass.sum(axis=1)

        def variance(values: Floats) -> float:
            centred = values - (np.vecdot(values, mass) / sizes)[:, None]
            return float(np.vecdot(centred * centred, mass) @ sizes**-2)

        right = variance(true)
        return max(variance(influence - true), abs(variance(influence) - right) / 2) / (right + 1e-300)

    @cached_property
    def _kept(self) -> Bools:
        """The cells whose rows are kept. A bin of one value is as good as its rows."""
        kept = np.zeros(self.guess.shape, np.bool_)
        if self.room and (self.is_true or not self.functional.is_local):
            for of_group, mass in zip(kept, self.guess, strict=True):
                if mass.any(axis=1).all() or not self.functional.is_local:
                    low, high = self.functional.window(
                        Binned(*self.bins.edges, mass), self.room, self.arguments
                    )
                    of_group[:, low : high + 1] = True
        return kept & ~self.bins.tied

    def add(self, batch: Sample, layout: Layout, totals: Totals) -> None:
        side, values = self.functional.series(batch, self.series, self.arguments)
        layout, sides = _without_nan(values, layout), self.functional.sides
        if (cell := batch.memo.pop(self.bins, None)) is None:
            cell = self.bins.of(values, _first_cells(side, layout, sides))
        mass = np.ones(1) if layout.mass is None else layout.mass
        inside, rows = _count(
            cell, mass, totals.overall.reshape(-1), self._inside.ravel(), self._kept.ravel()
        )
        shared = [np.tile(table.reshape(-1), len(self.guess))[cell] for table in self._shared.values()]
        add_terms(Terms([1.0, inside, *shared], side, sides), layout, totals.by_unit)
        if len(rows := rows[~np.isnan(values[rows])]):
            value, known = distinct(values[rows])
            entry, keys = distinct(cell[rows].astype(np.int64) * len(known) + value)
            cells, value = np.divmod(keys, len(known))
            totals.rows.append(
                np.column_stack([cells, known[value], np.bincount(entry, layout.mass_of(rows))])
            )

    def refined(self, totals: Totals) -> Accumulator | None:
        if self.is_true:
            return None
        misfits = (self._misfit(*each) for each in zip(self._inside, totals.overall, strict=True))
        again = self.functional.is_local or max(misfits) > _MISFIT
        return replace(self, guess=totals.overall, is_true=True) if again else None

    def _binned(self, totals: Totals, subsets: Sequence[int]) -> list[Binned]:
        """Of groups, and of their rests. Kept rows stand in place of their bins."""
        (groups, sides, bins), (low, high) = self.guess.shape, self.bins.edges
        kept, whole = np.concatenate([np.empty((0, 3)), *totals.rows]), totals.overall.sum(axis=0)
        group_of_row = kept[:, 0] // (sides * bins)

        def of_rest(group: int) -> Binned:
            filled = (mass := whole - totals.overall[group]).any(axis=0)
            return Binned(low[filled], high[filled], mass.compress(filled, axis=1))

        def of_group(group: int) -> Binned:
            mass, (cell, value, weight) = totals.overall[group], kept[group_of_row == group].T
            entry, values = distinct(value)
            side, place = np.divmod(cell.astype(np.int64) % (sides * bins), bins)
            single = np.bincount(side * len(values) + entry, weight, sides * len(values)).reshape(sides, -1)
            places = np.zeros(len(values), np.int64)
            places[entry] = place
            filled = np.flatnonzero(mass.any(axis=0) & ~self._kept[group, 0])
            order = np.argsort(np.concatenate([filled, places]), kind="stable")
            ends = (np.concatenate([edge[filled], values])[order] for edge in (low, high))
            masses: Floats = np.concatenate([mass.take(filled, axis=1), single], axis=1)
            return Binned(next(ends), next(ends), masses.take(order, axis=1))

        return [  # of two groups, each is the other's rest
            of_group(subset)
            if subset < groups
            else of_group(3 - subset)
            if groups == 2
            else of_rest(subset - groups)
            for subset in subsets
        ]

    def distribution(self, totals: Totals, subset: int) -> tuple[Floats, Floats]:
        (binned,) = self._binned(totals, [subset])
        return binned.high, np.cumsum(binned.mass[0]) / binned.mass.sum()

    def reducer(self, totals: Totals) -> Reducer:
        functional, arguments, groups = self.functional, self.arguments, len(self.guess)
        summed, shared = reducer_of(totals.by_unit), list(self._shared)
        term = [2 + shared.index(g if g in shared else None) if shared else 1 for g in range(groups)]
        with_rest = self.with_rest

        def means(counts: Counts) -> tuple[Floats, Floats]:
            """Each subset's weights and mean influence, both `[subsets, sides, resamples]`."""
            sums = summed(counts)
            sizes, influence = sums[:, :, 0], sums[:, :, 1]
            if with_rest:
                rests = sum_of_others(sums)
                sizes = np.concatenate([sizes, rests[:, :, 0]])
                influence = np.concatenate([influence, rests[np.arange(groups), :, term]])
            with np.errstate(all="ignore"):
                return sizes, np.where(sizes > 0, influence / sizes, np.nan)

        once = empty_counts(totals.by_unit.shape[-1], 1)
        once.fill(1)
        observed = means(once)[1]
        defined = np.flatnonzero(~np.isnan(observed).any(axis=(1, 2))).tolist()
        responses = {
            subset: functional.response(binned, self.weighted, arguments)
            for subset, binned in zip(defined, self._binned(totals, defined), strict=True)
        }

        def reduce(counts: Counts) -> Floats:
            sizes, levels = means(counts)
            return np.array(
                [
                    responses[subset](shift, drawn, counts)
                    if subset in responses
                    else functional.one_sided(drawn, arguments)
                    for subset, (shift, drawn) in enumerate(zip(levels - observed, sizes, strict=True))
                ]
            )

        return reduce
