"""Which unit each row of a large table belongs to. Any process can tell from the row alone."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from booteval.arrays import Array, Floats, Hashes, Ints
from booteval.errors import InputError, quote
from booteval.jobs.large.pilot import Pilot
from booteval.jobs.large.sketch import Sketch
from booteval.jobs.large.table import LargeTable
from booteval.jobs.large.thinning import salt_of
from booteval.jobs.predictions.design import assume_design_of, loss_series
from booteval.jobs.predictions.encoding import Batch
from booteval.kernels.bits import random_bits
from booteval.kernels.compiler import kernel
from booteval.resampling.blocks import Blocks, in_runs
from booteval.resampling.bundles import BUNDLES, Bundles, shares_of
from booteval.resampling.dependence import repeated_ids, restates, strongest_id
from booteval.resampling.independent import Clusters
from booteval.resampling.sampling import Sampling, design_columns
from booteval.resampling.scheme import Scheme
from booteval.schema.request import Block
from booteval.tables.columns import ROW, Column, distinct, find
from booteval.tables.hashes import row_hashes

_SALT = 2
_MOST_UNITS = 8 * BUNDLES


@dataclass(frozen=True)
class Grouping:
    """Columns whose equal values may hold rows together, and the request's field that says so."""

    columns: tuple[str, ...]
    pointer: str

    @property
    def is_stated(self) -> bool:
        """Whether the request states it as its design, so that the data need not show it."""
        return self.pointer not in ("/id", "/independent")

    def hashes(self, frame: pl.DataFrame) -> Hashes:
        """Of each row's values. A row with none stands alone."""
        columns = [frame[name] for name in self.columns]
        if all(column.has_nulls() for column in columns):
            empty = pl.all_horizontal(pl.selectors.by_name(self.columns).is_null())
            by_row = row_hashes([frame[ROW], frame[ROW]])
            return np.where(frame.select(empty).to_series().to_numpy(), by_row, row_hashes(columns))
        return row_hashes(columns)

    def of_batch(self, batch: Batch) -> Hashes:
        """The same for a batch's rows, each of which must be in a stated cluster."""
        for column in (
            batch.column(name, self.pointer) for name in self.columns if self.pointer == "/cluster"
        ):
            if column.series.has_nulls():
                column.groups()
        hashes, kept = self.hashes(batch.table.base), batch.sampling.kept
        return hashes if kept is None else hashes[kept]


def groupings(table: LargeTable) -> list[Grouping]:
    """The stated one, or those that the data may show."""
    request, names = table.request, table.manifest.columns

    def named(columns: Iterable[str], pointer: str) -> Grouping:
        return Grouping(tuple(find(names, name, pointer) for name in columns), pointer)

    if request.block:
        return [named([request.block.order_by], "/block/order_by")] if request.block.order_by else []
    if request.cluster:
        return [
            named((n for at, n in design_columns(request).items() if at.startswith("/cluster")), "/cluster")
        ]
    has_ids = request.id or (table.split_columns and table.roles.id_columns)
    stated = [named(table.roles.id_columns, "/id")] if has_ids and not request.independent else []
    return stated + [named([name], "/independent") for name in table.roles.ids()]


class Assignment(ABC):
    """Some of the `units` may get no rows."""

    units: int
    assumed: str | None = None
    """The design that was taken from the data, in words."""
    in_time = False

    @abstractmethod
    def units_of(self, batch: Batch) -> tuple[Ints, Array | None]:
        """Each row's unit, and what tells its cluster or its time unless rows are independent."""

    @abstractmethod
    def scheme(self, rows: Floats, stratum: Ints, series: Callable[[], Iterable[Floats]]) -> Scheme:
        """For the units that have `rows`, which stand stratum by stratum. `series` are their effects on the metrics."""


@kernel
def _hashed(keys: Hashes, salt: np.uint64, stratum: Ints, ends: Array) -> Ints:
    """A bundle for each key, among its stratum's. A single stratum is every row's."""
    bundle, step = np.empty(len(keys), np.int32), len(stratum) > 1
    for row in range(len(keys)):
        place = np.uint32(stratum[np.uint64(row * step)])
        start, bits = ends[place], random_bits(keys[row] + salt) >> np.uint64(32)
        bundle[row] = start + ((bits * (ends[place + np.uint32(1)] - start)) >> np.uint64(32))
    return bundle


class _RandomBundles(Assignment):
    """Rows, or so many `clusters` of a grouping, go into bundles at random."""

    def __init__(
        self, pilot: Pilot, bundles: int, grouping: Grouping | None = None, clusters: int = 0
    ) -> None:
        if grouping:
            _require_no_totals(pilot)
        stratum = pilot.batch.sampling.stratum
        sizes = np.bincount(np.zeros(len(pilot.count), np.int32) if stratum is None else stratum, pilot.count)
        self._ends = np.cumsum([0, *shares_of(np.ceil(sizes).astype(np.int64), bundles)]).astype(np.uint64)
        self.units, self._grouping, self._clusters = int(self._ends[-1]), grouping, clusters
        self._salt = salt_of(pilot.table.request.seed, _SALT)
        self._name = "stratified_" * (stratum is not None) + ("clusters" if grouping else "rows")
        if self.units > _MOST_UNITS:
            detail = f"{len(sizes):,} or more strata are too many for so large a table. Use coarser strata, or none."
            raise InputError("too_many_strata", detail, "/strata")
        if grouping and stratum is not None:  # refuses the clusters that show themselves in several strata
            Clusters(distinct(grouping.of_batch(pilot.batch))[0], stratum)

    def units_of(self, batch: Batch) -> tuple[Ints, Array | None]:
        cluster = self._grouping.of_batch(batch) if self._grouping else None
        keys = batch.column(ROW, "").series.to_numpy().view(np.uint64) if cluster is None else cluster
        stratum = np.zeros(1, np.int32) if batch.sampling.stratum is None else batch.sampling.stratum
        return _hashed(keys, self._salt, stratum, self._ends), cluster

    def scheme(self, rows: Floats, stratum: Ints, series: Callable[[], Iterable[Floats]]) -> Scheme:
        if self._grouping:
            return Bundles(stratum, self._name, False, int(min(max(self._clusters, len(rows)), rows.sum())))
        return Bundles(stratum, self._name, True, int(rows.sum()), rows)


class _WholeClusters(Assignment):
    """Where clusters are few, each is a unit."""

    def __init__(self, grouping: Grouping, sketch: Sketch, stratified: bool) -> None:
        self._grouping, self._hashes, self.units = grouping, sketch.hashes, len(sketch.hashes)
        self._stratified = stratified

    def units_of(self, batch: Batch) -> tuple[Ints, Array | None]:
        cluster = self._grouping.of_batch(batch)
        unit = np.minimum(self._hashes.searchsorted(cluster), self.units - 1).astype(np.int32)
        if (self._hashes[unit] != cluster).any():
            detail = f"Column {quote(self._grouping.columns[0])} has different types in different files. Give it one."
            raise InputError("unequal_parts", detail, self._grouping.pointer)
        return unit, cluster

    def scheme(self, rows: Floats, stratum: Ints, series: Callable[[], Iterable[Floats]]) -> Scheme:
        alone = np.arange(len(rows), dtype=np.int32)
        return Sampling(len(rows), cluster=alone, stratum=stratum if self._stratified else None).scheme()


class _TimeRuns(Assignment):
    """Runs of neighbours. Each starts at the time of one of the pilot's rows."""

    in_time = True

    def __init__(self, pilot: Pilot, bundles: int, block: Block, times: int | None = None) -> None:
        """There are so many distinct `times`, unless the rows are in order and each is a time of its own."""
        self._block, self._times, self._name = block, times, block.order_by or ROW
        column = pilot.batch.column(self._name, "/block/order_by")
        time = column.time_order()
        order = np.argsort(time, kind="stable")
        if times is None or times > 2 * bundles:
            _require_no_totals(pilot)
            passed = np.cumsum(pilot.count[order])
            order = order[passed.searchsorted(np.arange(bundles) * (passed[-1] / bundles))]
        self._starts = column.series[order[np.unique(time[order], return_index=True)[1]]]
        self.units = len(self._starts)

    def units_of(self, batch: Batch) -> tuple[Ints, Array | None]:
        column = batch.column(self._name, "/block/order_by")
        both = pl.concat([self._starts, column.series])
        rows = None if column.rows is None else np.pad(column.rows, (self.units, 0))
        time = Column(both, column.pointer, rows).time_order() if self._block.order_by else both.to_numpy()
        unit = np.maximum(time[: self.units].searchsorted(time[self.units :], "right") - 1, 0).astype(
            np.int32
        )
        return unit, unit

    def scheme(self, rows: Floats, stratum: Ints, series: Callable[[], Iterable[Floats]]) -> Scheme:
        times = self._times or int(rows.sum())
        length = max(round(times / len(rows)), 1)
        block = in_runs(self._block, times, length, len(rows))
        scheme = Blocks(block, len(rows), None, series())
        scheme.bundled, scheme.unit_length = length > 1, length
        return scheme


def assignment_for(pilot: Pilot, sketches: Mapping[Grouping, Sketch], bundles: int) -> Assignment:
    """By the request's design, or else by the one that the rows show."""
    request, data = pilot.table.request, pilot.data
    if request.block:
        times = next((sketch.values for sketch in sketches.values()), None)
        return _TimeRuns(pilot, bundles, request.block, times)
    assignment: Assignment
    if grouping := _clustering(pilot, sketches):
        sketch = sketches[grouping]
        few = sketch.is_whole and sketch.values <= 2 * bundles
        assignment = (
            _WholeClusters(grouping, sketch, bool(request.strata))
            if few
            else _RandomBundles(pilot, bundles, grouping, sketch.values)
        )
        if grouping.pointer != "/cluster":
            same = "id" if grouping.pointer == "/id" else quote(grouping.columns[0])
            many = f"{sketch.values:,}" if sketch.is_whole else f"about {float(f'{sketch.values:.2g}'):,.0f}"
            assignment.assumed = f"Rows with the same {same} were kept together, as {many} clusters."
        return assignment
    design, textbook = Sampling(0), request.method != "auto"
    for rows in (
        () if request.states_design else (pilot.head(), pilot.batch)
    ):  # neighbours, and then drift throughout
        if rows and rows.samples and not design.assumed:
            slices = [slicing.group for slicing in rows.slicings]
            design = assume_design_of(design, data.task, data.metrics, rows.samples, [], slices, textbook)
    assignment = _TimeRuns(pilot, bundles, design.block) if design.block else _RandomBundles(pilot, bundles)
    assignment.assumed = design.assumed
    return assignment


def _require_no_totals(pilot: Pilot) -> None:
    """Nothing tells how many clusters or times a bundle holds, so its size would add to a total's variance."""
    for metric in pilot.data.metrics:
        if metric.computation.is_total:
            detail = f"{metric.name} is a total over many clusters or times, which needs the whole table in memory."
            raise InputError(
                "unsupported_combination",
                f"{detail} {pilot.table.excess} Use a mean or a ratio.",
                "/metrics",
            )


def _clustering(pilot: Pilot, sketches: Mapping[Grouping, Sketch]) -> Grouping | None:
    """The stated clusters, or the id if it repeats, or the repeating column that matters most."""
    data, drawn = pilot.data, pilot.batch
    repeating = [  # the sketch shows many small clusters, and the pilot a few large ones
        grouping
        for grouping, sketch in sketches.items()
        if grouping.pointer == "/cluster"
        or sketch.repeats
        or 1 < len(np.unique(grouping.of_batch(drawn))) < len(pilot.count)
    ]
    if not repeating or repeating[0].pointer != "/independent":
        return next(iter(repeating), None)
    labels = [drawn.samples[0].truth, *(sample.prediction for sample in drawn.samples)]
    columns = {
        grouping.columns[0]: grouping
        for grouping in repeating
        if not (
            sketches[grouping].is_whole
            and any(restates(distinct(grouping.of_batch(drawn))[0], c) for c in labels)
        )
    }
    groups = repeated_ids([drawn.column(name, "/independent") for name in columns], [])
    name = strongest_id(groups, lambda: loss_series(data.task, data.metrics, data.samples[-1]))
    # A pilot sample cannot show that a column does not matter. The coarsest clusters are then the safest.
    return (
        columns[name] if name else min(columns.values(), key=lambda each: sketches[each].values, default=None)
    )
