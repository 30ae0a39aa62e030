"""From a request's `weight`, `count`, `cluster`, `strata` and `block` to a scheme."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from booteval.arrays import Array, Floats, Ints
from booteval.errors import InputError, quote
from booteval.resampling.blocks import Blocks, in_runs
from booteval.resampling.bundles import BUNDLES, FEWEST_UNITS, Bundles
from booteval.resampling.independent import MANY_CLUSTERS, Cells, Clusters, Rows
from booteval.resampling.scheme import Scheme
from booteval.resampling.subjects import Subjects
from booteval.schema.request import Block, Design, Either
from booteval.tables.columns import Column, combinations

MAX_TOTAL_COUNT = 1e12


def design_columns(design: Design) -> dict[str, str]:
    """The columns that describe the sampling, by the JSON pointer of the field that names each."""
    named = {
        "/weight": design.weight,
        "/count": design.count,
        "/strata": design.strata,
        "/block/order_by": design.block and design.block.order_by,
    }
    for index, grouping in enumerate(design.groupings):
        at = f"/cluster/{index}" if isinstance(design.cluster, list) else "/cluster"
        if isinstance(grouping, Either):
            named |= {f"{at}/either/{side}": name for side, name in enumerate(grouping.either)}
        else:
            named |= {f"{at}/{place}" if grouping[1:] else at: name for place, name in enumerate(grouping)}
    return {pointer: name for pointer, name in named.items() if isinstance(name, str)}


@dataclass(frozen=True)
class Sampling:
    """How the rows were sampled, row by row. Groups and times are numbered from 0 without gaps."""

    rows: int
    kept: Array | None = None
    """The table rows that take part, or None for all."""
    weight: Floats | None = None
    """Scaled to a mean of 1."""
    count: Floats | None = None
    cluster: Ints | None = None
    partner: Ints | None = None
    """Where each row pairs two subjects, `cluster` is one of them and this is the other."""
    crossed: tuple[tuple[Ints, Ints | None], ...] = ()
    """Further clusters, with any partners, that run across those. So does a `block` beside clusters."""
    stratum: Ints | None = None
    time: Ints | None = None
    block: Block | None = None
    assumed: str | None = None
    """The design that was taken from the data, in words."""
    by_evidence: bool = False
    """Whether the clusters count only as far as they add to an estimate's variance."""

    @classmethod
    def read(cls, design: Design, frame: pl.DataFrame, kept: Array | None = None) -> "Sampling":
        """Read the design's columns on the `kept` rows. Rows whose weight or count is 0 drop out too."""
        columns = {at: Column.of(frame, name, at, kept) for at, name in design_columns(design).items()}
        amounts = {at: _amounts(columns[at]) for at in ("/weight", "/count") if at in columns}
        weight, count = amounts.get("/weight"), amounts.get("/count")
        if count is not None:
            wrong = (count != np.rint(count)) | (np.cumsum(count) > MAX_TOTAL_COUNT)
            problem = "is not a whole number, or takes the total past 10¹². Sampling weights go in weight."
            columns["/count"].refuse(wrong, "invalid_count", problem)
        for at, amount in amounts.items():
            if not amount.any():
                raise InputError("no_rows", f"Column {quote(columns[at].series.name)} is 0 in every row.", at)
            if not amount.all():
                present = np.flatnonzero(amount)
                return cls.read(design, frame, present if kept is None else kept[present])
        in_order = iter(column for at, column in columns.items() if at.startswith("/cluster"))
        clusters = [
            _subjects(next(in_order), next(in_order))
            if isinstance(grouping, Either)
            else (combinations([next(in_order).groups() for _ in grouping]), None)
            for grouping in design.groupings
        ]
        return cls(
            rows=frame.height if kept is None else len(kept),
            kept=kept,
            weight=None
            if weight is None or not np.ptp(weight)
            else weight / np.average(weight, weights=count),
            count=count,
            cluster=clusters[0][0] if clusters else None,
            partner=clusters[0][1] if clusters else None,
            crossed=tuple(clusters[1:]),
            stratum=columns["/strata"].groups() if design.strata else None,
            time=columns["/block/order_by"].time_order() if "/block/order_by" in columns else None,
            block=design.block,
        )

    @property
    def n_clusters(self) -> int:
        """0 without any."""
        return 0 if self.cluster is None else int(self.cluster.max()) + 1

    def clustered(self, cluster: Ints, which: str, by_evidence: bool = False) -> "Sampling":
        """With clusters that the data show. `which` names their rows."""
        return replace(
            self,
            cluster=cluster,
            by_evidence=by_evidence,
            assumed=f"{which} were kept together, as {int(cluster.max()) + 1:,} clusters.",
        )

    def groupings(self) -> list["Sampling"]:
        """A design for each way in which the rows are grouped, as if that were the only one."""
        if self.cluster is None or not (self.crossed or self.block):
            return [self]
        alone = replace(self, crossed=(), block=None, time=None)
        clusters = [
            alone,
            *(replace(alone, cluster=cluster, partner=partner) for cluster, partner in self.crossed),
        ]
        in_time = replace(self, cluster=None, partner=None, crossed=())
        return [*clusters, in_time] if self.block else clusters

    def overlap(self, last: Scheme) -> "Sampling | None":
        """Where several `groupings` count, or one only by evidence: the design whose variance they all hold.

        Its clusters are the rows that agree in every grouping, and in one block of the `last` one's scheme.
        """
        rows = replace(self, cluster=None, partner=None, crossed=(), block=None, time=None, by_evidence=False)
        if self.cluster is None or not (self.crossed or self.block):
            return rows if self.by_evidence else None
        keys = [
            key for pair in ((self.cluster, self.partner), *self.crossed) for key in pair if key is not None
        ]
        if self.block:
            stretch = (last.block_length or 1) * last.unit_length
            keys.append((np.arange(self.rows, dtype=np.int32) if self.time is None else self.time) // stretch)
        return replace(rows, cluster=combinations(keys))

    def draws_whole(self, group: Ints) -> bool:
        """Whether each of these groups lies within one cluster, or one point in time."""
        units = [
            unit
            for unit in (self.cluster, self.time, *(cluster for cluster, _ in self.crossed))
            if unit is not None
        ]
        return any(combinations([unit, group]).max() == group.max() for unit in units)

    def within(self, group: Ints) -> "Sampling":
        """With these groups as strata too, unless blocks or clusters run across them or they leave little to draw."""
        if self.crossed or self.partner is not None or self.draws_whole(group):
            return self
        stratum = group if self.stratum is None else combinations([self.stratum, group])
        units = self.rows if self.count is None else int(self.count.sum())
        if self.cluster is not None:
            units = self.n_clusters
            if combinations([self.cluster, stratum]).max() + 1 > units:
                return self
        return self if self.block or stratum.max() + 1 > units / 2 else replace(self, stratum=stratum)

    def bundled(self, seed: int, losses: Iterable[Floats], totals: bool = False) -> Scheme:
        """The scheme, on bundles if they at least halve its units. A time series' bundles are runs of it.

        A job with `totals` needs every resample to be exactly as large as the data, which such runs are not.
        """
        units = self.rows if self.time is None else int(self.time.max()) + 1
        if self.count is not None and self.cluster is None and not self.block:
            return self.scheme(losses)  # a row that stands for several must not be drawn as one
        if self.block and units >= FEWEST_UNITS and not totals:
            length = -(-units // BUNDLES)
            block = in_runs(self.block, units, length, -(-units // length))
            runs = (np.arange(units, dtype=np.int32) if self.time is None else self.time) // length
            scheme = replace(self, block=block, time=runs).scheme(losses)
            scheme.bundled, scheme.unit_length = True, length
            return scheme
        if self.cluster is not None and self.partner is not None:
            return Subjects(self.cluster, self.partner, bundle=True)
        plain = self.scheme(losses)
        plain.first_order_rests = self.n_clusters >= MANY_CLUSTERS and self.rows >= FEWEST_UNITS
        if not isinstance(plain, Rows) or plain.units < FEWEST_UNITS:
            return plain
        bundles = Bundles.dealt(plain, seed)
        return bundles if 2 * bundles.units <= plain.units else plain

    def scheme(self, losses: Iterable[Floats] = ()) -> Scheme:
        """The scheme for this design. Blocks take their length from the per-row `losses`."""
        scheme: Scheme
        if self.block:
            return Blocks(self.block, self.rows, self.time, losses)
        if self.cluster is not None and self.partner is not None:
            return Subjects(self.cluster, self.partner)
        if self.cluster is not None:
            scheme = Clusters(self.cluster, self.stratum)
        elif self.count is not None:
            scheme = Cells(self.count, self.stratum)
        else:
            scheme = Rows(self.rows, self.stratum)
        if scheme.n_strata > max(scheme.size / 2, 1):
            detail = (
                f"{scheme.n_strata} strata for {scheme.size} rows or clusters leave too little to resample."
            )
            raise InputError("too_many_strata", f"{detail} Use coarser strata, or none.", "/strata")
        return scheme


def _subjects(first: Column, second: Column) -> tuple[Ints, Ints]:
    """Two columns of subjects, numbered as one."""
    for side in (first, second):
        side.groups()  # refuses an empty cell, by its own column
    both = pl.concat(
        [first.series.to_frame("subject"), second.series.to_frame("subject")], how="vertical_relaxed"
    )
    codes = Column(both.to_series().alias(first.series.name), first.pointer).groups()
    return codes[: len(first.series)], codes[len(first.series) :]


def _amounts(column: Column) -> Floats:
    values = column.numbers()
    column.refuse(~(values >= 0), "invalid_weight", "is not a number of 0 or more.")
    return values
