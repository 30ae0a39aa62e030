"""Which rows each fit is trained on and scored on: resamples, folds and hold-out splits."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from booteval.arrays import Array, Bools, Floats, Indices
from booteval.errors import InputError, quote
from booteval.jobs.out_of_bag.features import as_numbers
from booteval.kernels.lanes import WIDTH
from booteval.limits import Limits
from booteval.resampling.sampling import Sampling
from booteval.schema.base import Label
from booteval.schema.request import Design
from booteval.tables.columns import Column
from booteval.tables.labels import UNKNOWN_MARKS, label_key
from booteval.tables.selection import matching

DEFAULT_RESAMPLES = 1_000
HOLDOUT_REPEATS = 30
_ROW_BYTES = 560  # what the plan puts a row of the smallest usual job at
_DRAWN_AT_ONCE = 1 << 15  # counts
RESAMPLES, FOLDS, HOLDOUT, FITS, SHUFFLES, PAIRING, GROUPS = range(7)
"""The random streams of a job's seed."""


@dataclass(frozen=True)
class Splits:
    """`[splits, rows]`: how often a fit is trained on each row, and whether it is scored on it."""

    train: Floats
    test: Bools

    def __len__(self) -> int:
        return len(self.train)


class Splitter:
    """The rows that take part, and their splits. A row with a `count` takes part that many times.

    Rows move together in units: clusters, points in time, or else each row alone.
    """

    def __init__(self, design: Design, frame: pl.DataFrame, target: str | None, limits: Limits) -> None:
        if design.is_crossed:
            detail = "Fits leave out whole clusters or blocks, which crossed ones and pairs do not allow."
            remedy = 'Name one grouping; a combination of columns is a list in a list, as [["site", "bed"]].'
            raise InputError("unsupported_combination", f"{detail} {remedy}", "/cluster")
        self.seed, self.table_rows = design.seed, frame.height
        series = (
            None
            if target is None
            else _target_series(Column.of(frame, target, "/target"), getattr(design, "labels", None))
        )
        chosen = matching(frame, design.where) if design.where else np.ones(frame.height, bool)
        known = chosen if series is None else chosen & ~np.isnan(series)
        kept, self.without_target = (
            None if known.all() else np.flatnonzero(known),
            int((chosen & ~known).sum()),
        )
        if not known.any():
            raise InputError("no_rows", f"Column {quote(target)} is empty in every row.", "/target")
        sampling = Sampling.read(design, frame, kept)
        if sampling.count is not None:
            limits.require("max_rows", sampling.count.sum(), "rows, as count gives them,", "/count")
            memory, remedy = _ROW_BYTES * sampling.count.sum(), "A model is fitted on every copy of a row."
            limits.require("max_job_memory_bytes", memory, "estimated bytes of memory", "/count", remedy)
            once = np.arange(frame.height) if sampling.kept is None else sampling.kept
            copies = np.repeat(once, sampling.count.astype(np.intp))
            sampling = Sampling.read(design.model_copy(update={"count": None}), frame, copies)
        self.rows = sampling.rows
        self.source: Indices = np.arange(self.rows) if sampling.kept is None else sampling.kept
        """The table row of each row."""
        self.use(sampling, [] if series is None else [series[self.source]])

    def use(self, sampling: Sampling, series: Sequence[Floats] = ()) -> None:
        """Split by a design. Its blocks take their length from the `series`."""
        self.sampling, self.scheme = sampling, sampling.scheme(series)
        if self.scheme.units < 2:
            detail = "There is only one row, cluster or point in time, so nothing can be left out."
            raise InputError("too_few_rows", detail, "/cluster" if self.sampling.cluster is not None else "")
        self.unit: Indices = (
            np.arange(self.rows) if self.scheme.unit_of_row is None else self.scheme.unit_of_row
        )
        self.ordered = self.sampling.block is not None
        self.gap = (self.scheme.block_length or 0) // 2
        """How many points in time lie between a scored row and the nearest training row, at least."""

    @property
    def independent_units(self) -> float:
        return self.scheme.units / (self.scheme.block_length or 1)

    @cached_property
    def groups(self) -> Indices:
        """For a jackknife: the units in random groups, one fewer than a pass of the scorer has columns."""
        shuffled = np.random.default_rng([self.seed, GROUPS]).permutation(self.scheme.units)
        groups: Indices = shuffled[self.unit] % (WIDTH - 1)
        return groups

    def resamples(self, numbers: range) -> Splits:
        """Drawn in fixed runs, so that a resample depends on its number and the seed alone."""
        run = max(1, _DRAWN_AT_ONCE // self.scheme.units)
        first = numbers.start // run
        drawn = [
            self.scheme.draw(np.random.default_rng([self.seed, RESAMPLES, number]), run).T.copy()
            for number in range(first, (numbers.stop - 1) // run + 1)
        ]
        counts = np.concatenate(drawn)[numbers.start - first * run :][: len(numbers)]
        return Splits(self._by_row(counts).astype(float, order="C"), self._by_row(self._clear_of(counts > 0)))

    def given(self, resamples: list[list[int]]) -> Splits:
        """The caller's resamples of table rows. A unit is scored only if none of its rows is trained on."""
        train = np.array(
            [np.bincount(rows, minlength=self.table_rows)[self.source] for rows in resamples], float
        )
        trained = np.zeros((len(train), self.scheme.units), bool)
        number, row = np.nonzero(train)
        trained[number, self.unit[row]] = True
        return Splits(train, self._by_row(self._clear_of(trained)))

    def folds(self, folds: int, numbers: range, classes: Indices | None) -> Splits:
        """Random folds; in time, runs that follow an ever longer training period."""
        units, wanted = self.scheme.units, np.array(numbers)[:, None]
        if self.ordered:
            edges = units * np.arange(1, folds + 2) // (folds + 1)
            return self._forward(edges[wanted], edges[wanted + 1])
        fold = assign_folds(self._kinds(classes), folds, np.random.default_rng([self.seed, FOLDS]))
        return self._rest_trained(fold == wanted)

    def holdouts(self, share: float, numbers: range, classes: Indices | None) -> Splits:
        """Random splits; in time, a window that moves up to the end from halfway there."""
        units = self.scheme.units
        size = min(max(1, round(share * units)), units - 1)
        if self.ordered:
            starts = np.linspace((units - size + 1) // 2, units - size, HOLDOUT_REPEATS).astype(np.intp)
            starts = starts[numbers, None]
            return self._forward(starts, starts + size)
        kinds, test = self._kinds(classes), np.zeros((len(numbers), units), bool)
        for chosen, number in zip(test, numbers, strict=True):
            rng = np.random.default_rng([self.seed, HOLDOUT, number])
            order = np.lexsort((rng.random(units), kinds))
            chosen[order[(np.arange(size) * units + rng.integers(units)) // size]] = (
                True  # evenly over the kinds
            )
        return self._rest_trained(test)

    def _kinds(self, classes: Indices | None) -> Indices:
        """What folds and hold-out splits spread evenly: the strata, and the classes of single rows."""
        by_row = np.zeros(self.rows, np.int64) if self.sampling.stratum is None else self.sampling.stratum
        if classes is not None and self.sampling.cluster is None:
            by_row = by_row.astype(np.int64) * (classes.max() + 1) + classes
        kinds = np.zeros(self.scheme.units, np.int64)
        kinds[self.unit] = by_row
        return kinds

    def _by_row(self, by_unit: Array) -> Array:
        return (
            np.ascontiguousarray(by_unit)
            if self.scheme.unit_of_row is None
            else by_unit.take(self.unit, axis=1)
        )

    def _rest_trained(self, test: Bools) -> Splits:
        return Splits(self._by_row(~test).astype(float), self._by_row(test))

    def _forward(self, starts: Indices, stops: Indices) -> Splits:
        return Splits(
            (self.unit < starts - self.gap).astype(float), (self.unit >= starts) & (self.unit < stops)
        )

    @cached_property
    def _windows(self) -> tuple[Indices, Indices]:
        time = np.arange(self.scheme.units)
        return np.maximum(time - self.gap, 0), np.minimum(time + self.gap + 1, len(time))

    def _clear_of(self, trained: Bools) -> Bools:
        """The units that are not trained on, nor within the gap of one that is."""
        if not self.gap:
            return ~trained
        before = np.pad(np.cumsum(trained, axis=1, dtype=np.int32), ((0, 0), (1, 0)))
        clear: Bools = before[:, self._windows[0]] == before[:, self._windows[1]]
        return clear


def assign_folds(kinds: Indices, folds: int, rng: np.random.Generator) -> Indices:
    """A random fold for each unit, with each kind of unit spread evenly over the folds."""
    order = np.lexsort((rng.random(len(kinds)), kinds))
    assigned = np.empty(len(kinds), np.intp)
    assigned[order] = np.arange(len(kinds)) % folds
    return assigned


def _target_series(column: Column, labels: list[Label] | None) -> Floats:
    """The target as numbers whatever the task, with NaN where it is missing."""
    if column.series.dtype != pl.String:
        numbers = as_numbers(column)
        assert numbers is not None
        return numbers
    try:
        numbers = column.numbers()
        if not np.isnan(numbers).all():
            return numbers
    except InputError:
        pass  # labels
    codes, texts = Column(column.series.str.strip_chars().replace("", None), column.pointer).codes()
    marks = set(UNKNOWN_MARKS) - set(map(label_key, labels)) if labels else set()
    missing = [-1, *(code for code, text in enumerate(texts) if label_key(text) in marks)]
    return np.where(np.isin(codes, missing), np.nan, codes)
