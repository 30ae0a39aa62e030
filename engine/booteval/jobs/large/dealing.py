"""Which unit each row of a large table belongs to. Any process can tell from the row alone."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from booteval.arrays import Array, Floats, Ints
from booteval.errors import InputError, quote
from booteval.jobs.large.miniature import Miniature, Part
from booteval.jobs.large.sketch import Sketch
from booteval.jobs.large.table import LargeTable
from booteval.jobs.large.thinning import salt_of
from booteval.jobs.predictions.design import assume_design, loss_series
from booteval.kernels.bits import random_bits
from booteval.kernels.compiler import kernel
from booteval.resampling.blocks import Blocks, BlocksOrRows, in_runs
from booteval.resampling.bundles import BUNDLES, Bundles, shares_of
from booteval.resampling.dependence import restates, strongest_id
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

    def hashes(self, frame: pl.DataFrame) -> Array:
        """Of each row's values. A row with none stands alone."""
        columns = [frame[name] for name in self.columns]
        if all(column.has_nulls() for column in columns):
            empty = pl.all_horizontal(pl.selectors.by_name(self.columns).is_null())
            own = row_hashes([frame[ROW], frame[ROW]])
            return np.where(frame.select(empty).to_series().to_numpy(), own, row_hashes(columns))
        return row_hashes(columns)

    def of_part(self, part: Part) -> Array:
        """The same for a part's rows, each of which must be in a stated cluster."""
        for column in (
            part.column(name, self.pointer) for name in self.columns if self.pointer == "/cluster"
        ):
            if column.series.has_nulls():
                column.groups()
        hashes: Array = self.hashes(part.frame)[part.rows]
        return hashes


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
    stated = [named(table.roles.id_columns, "/id")] if request.id and not request.independent else []
    return stated + [named([name], "/independent") for name in table.roles.ids()]


class Dealer(ABC):
    """Some of the `units` may get no rows."""

    units: int
    assumed: str | None = None
    """The design that was taken from the data, in words."""
    in_time = False

    @abstractmethod
    def deal(self, part: Part) -> tuple[Ints, Array | None]:
        """Each row's unit, and what tells its cluster or its time unless rows are independent."""

    @abstractmethod
    def scheme(self, rows: Floats, stratum: Ints, series: Callable[[], Iterable[Floats]]) -> Scheme:
        """For the units that have `rows`, which stand stratum by stratum. `series` are their effects on the metrics."""


@kernel
def _hashed(keys: Array, salt: np.uint64, stratum: Ints, ends: Array) -> Ints:
    """A bundle for each key, among its stratum's. A single stratum is every row's."""
    bundle, step = np.empty(len(keys), np.int32), len(stratum) > 1
    for row in range(len(keys)):
        own = np.uint32(stratum[np.uint64(row * step)])
        start, bits = ends[own], random_bits(keys[row] + salt) >> np.uint64(32)
        bundle[row] = start + ((bits * (ends[own + np.uint32(1)] - start)) >> np.uint64(32))
    return bundle


class _ByHash(Dealer):
    """Rows, or so many `clusters` of a grouping, go into bundles at random."""

    def __init__(
        self, miniature: Miniature, bundles: int, grouping: Grouping | None = None, clusters: int = 0
    ) -> None:
        if grouping:
            _require_no_totals(miniature)
        stratum = miniature.whole.stratum
        sizes = np.bincount(
            np.zeros(len(miniature.count), np.int32) if stratum is None else stratum, miniature.count
        )
        self._ends = np.cumsum([0, *shares_of(np.ceil(sizes).astype(np.int64), bundles)]).astype(np.uint64)
        self.units, self._grouping, self._clusters = int(self._ends[-1]), grouping, clusters
        self._salt = salt_of(miniature.table.request.seed, _SALT)
        self._name = "stratified_" * (stratum is not None) + ("clusters" if grouping else "rows")
        if self.units > _MOST_UNITS:
            detail = f"{len(sizes):,} or more strata are too many for so large a table. Use coarser strata, or none."
            raise InputError("too_many_strata", detail, "/strata")
        if grouping and stratum is not None:  # refuses the clusters that show themselves in several strata
            Clusters(distinct(grouping.of_part(miniature.whole))[0], stratum)

    def deal(self, part: Part) -> tuple[Ints, Array | None]:
        cluster = self._grouping.of_part(part) if self._grouping else None
        keys = part.frame[ROW].to_numpy()[part.rows].view(np.uint64) if cluster is None else cluster
        stratum = np.zeros(1, np.int32) if part.stratum is None else part.stratum
        return _hashed(keys, self._salt, stratum, self._ends), cluster

    def scheme(self, rows: Floats, stratum: Ints, series: Callable[[], Iterable[Floats]]) -> Scheme:
        if self._grouping:
            return Bundles(stratum, self._name, False, int(min(max(self._clusters, len(rows)), rows.sum())))
        return Bundles(stratum, self._name, True, int(rows.sum()), rows)


class _ByCluster(Dealer):
    """Where clusters are few, each is a unit."""

    def __init__(self, grouping: Grouping, sketch: Sketch, stratified: bool) -> None:
        self._grouping, self._hashes, self.units = grouping, sketch.hashes, len(sketch.hashes)
        self._stratified = stratified

    def deal(self, part: Part) -> tuple[Ints, Array | None]:
        cluster = self._grouping.of_part(part)
        unit = np.minimum(self._hashes.searchsorted(cluster), self.units - 1).astype(np.int32)
        if (self._hashes[unit] != cluster).any():
            detail = f"Column {quote(self._grouping.columns[0])} has different types in different files. Give it one."
            raise InputError("unequal_parts", detail, self._grouping.pointer)
        return unit, cluster

    def scheme(self, rows: Floats, stratum: Ints, series: Callable[[], Iterable[Floats]]) -> Scheme:
        own = np.arange(len(rows), dtype=np.int32)
        return Sampling(len(rows), cluster=own, stratum=stratum if self._stratified else None).scheme()


class _InTime(Dealer):
    """Runs of neighbours. Each starts at the time of one of the miniature's rows."""

    in_time = True

    def __init__(self, miniature: Miniature, bundles: int, block: Block, times: int | None = None) -> None:
        """There are so many distinct `times`, unless the rows are in order and each is a time of its own."""
        self._block, self._times, frame = block, times, miniature.frame
        rows = np.arange(frame.height)[miniature.whole.rows]
        time = self._order(frame)[rows]
        order = np.argsort(time, kind="stable")
        if times is None or times > 2 * bundles:
            _require_no_totals(miniature)
            passed = np.cumsum(miniature.count[order])
            order = order[passed.searchsorted(np.arange(bundles) * (passed[-1] / bundles))]
        starts = rows[order[np.unique(time[order], return_index=True)[1]]]
        self.units = len(starts)
        miniature.lead_with(starts)
        self._in_miniature = miniature.whole, starts

    def _order(self, frame: pl.DataFrame) -> Array:
        name = self._block.order_by
        return Column.of(frame, name, "/block/order_by").time_order() if name else frame[ROW].to_numpy()

    def deal(self, part: Part) -> tuple[Ints, Array | None]:
        time, (whole, starts) = self._order(part.frame), self._in_miniature
        starts = time[starts] if part is whole else time[: self.units]
        unit = np.maximum(starts.searchsorted(time[part.rows], "right") - 1, 0).astype(np.int32)
        return unit, unit

    def scheme(self, rows: Floats, stratum: Ints, series: Callable[[], Iterable[Floats]]) -> Scheme:
        times = self._times or int(rows.sum())
        length = max(round(times / len(rows)), 1)
        block = in_runs(self._block, times, length, len(rows))
        scheme = (BlocksOrRows if self.assumed else Blocks)(block, len(rows), None, series())
        scheme.bundled, scheme.unit_length = length > 1, length
        return scheme


def dealer_for(miniature: Miniature, sketches: Mapping[Grouping, Sketch], bundles: int) -> Dealer:
    """By the request's design, or else by the one that the rows show."""
    request, data = miniature.table.request, miniature.data
    if request.block:
        times = next((sketch.values for sketch in sketches.values()), None)
        return _InTime(miniature, bundles, request.block, times)
    dealer: Dealer
    if grouping := _clustering(miniature, sketches):
        sketch = sketches[grouping]
        few = sketch.is_whole and sketch.values <= 2 * bundles
        dealer = (
            _ByCluster(grouping, sketch, bool(request.strata))
            if few
            else _ByHash(miniature, bundles, grouping, sketch.values)
        )
        if grouping.pointer != "/cluster":
            same = "id" if grouping.pointer == "/id" else quote(grouping.columns[0])
            many = f"{sketch.values:,}" if sketch.is_whole else f"about {float(f'{sketch.values:.2g}'):,.0f}"
            dealer.assumed = f"Rows with the same {same} were kept together, as {many} clusters."
        return dealer
    found = Sampling(0)
    if not request.states_design and (head := miniature.head()) and len(head.samples[0]):
        found = assume_design(
            found, data.task, data.metrics, head.samples, [], head.groups, request.method != "auto"
        )
    dealer = _InTime(miniature, bundles, found.block) if found.block else _ByHash(miniature, bundles)
    dealer.assumed = found.assumed
    return dealer


def _require_no_totals(miniature: Miniature) -> None:
    """Nothing tells how many clusters or times a bundle holds, so its size would add to a total's variance."""
    for metric in miniature.data.metrics:
        if metric.computation.is_total:
            detail = f"{metric.name} is a total over many clusters or times, which needs the whole table in memory."
            raise InputError(
                "unsupported_combination",
                f"{detail} {miniature.table.excess} Use a mean or a ratio.",
                "/metrics",
            )


def _clustering(miniature: Miniature, sketches: Mapping[Grouping, Sketch]) -> Grouping | None:
    """The stated clusters, or the id if it repeats, or the repeating column that matters most."""
    data, whole = miniature.data, miniature.whole
    repeating = [  # the sketch shows many small clusters, and the miniature a few large ones
        grouping
        for grouping, sketch in sketches.items()
        if grouping.pointer == "/cluster"
        or sketch.repeats
        or 1 < len(np.unique(grouping.of_part(whole))) < len(miniature.count)
    ]
    if not repeating or repeating[0].pointer != "/independent":
        return next(iter(repeating), None)
    labels = [whole.samples[0].truth, *(sample.prediction for sample in whole.samples)]
    columns = {
        grouping.columns[0]: grouping
        for grouping in repeating
        if not (
            sketches[grouping].is_whole
            and any(restates(distinct(grouping.of_part(whole))[0], c) for c in labels)
        )
    }
    found = strongest_id(
        [whole.column(name, "/independent") for name in columns],
        [],
        lambda: next(loss_series(data.task, data.metrics, data.samples[-1])),
    )
    # Clusters so small that no two rows of one are in the miniature: the coarsest are the safest.
    return (
        columns[found[0]]
        if found
        else min(columns.values(), key=lambda own: sketches[own].values, default=None)
    )
