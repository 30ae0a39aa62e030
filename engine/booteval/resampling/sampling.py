"""From a request's `weight`, `count`, `cluster`, `strata` and `block` to a scheme."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from booteval.arrays import Array, Floats, Ints
from booteval.errors import InputError, quote
from booteval.resampling.blocks import Blocks, BlocksOrRows, in_runs
from booteval.resampling.bundles import BUNDLES, FEWEST_UNITS, Bundles
from booteval.resampling.independent import Cells, Clusters, Rows
from booteval.resampling.scheme import Scheme
from booteval.schema.request import Block, Design
from booteval.tables.columns import Column, combinations

MAX_TOTAL_COUNT = 1e12


def design_columns(design: Design) -> dict[str, str]:
    """The columns that describe the sampling, by the JSON pointer of the field that names each."""
    named = {
        "/weight": design.weight,
        "/count": design.count,
        "/cluster": design.cluster,
        "/strata": design.strata,
        "/block/order_by": design.block and design.block.order_by,
    }
    if isinstance(design.cluster, list):
        named |= {f"/cluster/{index}": name for index, name in enumerate(design.cluster)}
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
    stratum: Ints | None = None
    time: Ints | None = None
    block: Block | None = None
    assumed: str | None = None
    """The design that was taken from the data, in words."""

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
        return cls(
            rows=frame.height if kept is None else len(kept),
            kept=kept,
            weight=None
            if weight is None or not np.ptp(weight)
            else weight / np.average(weight, weights=count),
            count=count,
            cluster=combinations([c.groups() for at, c in columns.items() if at.startswith("/cluster")])
            if design.cluster
            else None,
            stratum=columns["/strata"].groups() if design.strata else None,
            time=columns["/block/order_by"].time_order() if "/block/order_by" in columns else None,
            block=design.block,
        )

    @property
    def n_clusters(self) -> int:
        """0 without any."""
        return 0 if self.cluster is None else int(self.cluster.max()) + 1

    def clustered(self, cluster: Ints, which: str) -> "Sampling":
        """With clusters that the data show. `which` names their rows."""
        return replace(
            self,
            cluster=cluster,
            assumed=f"{which} were kept together, as {int(cluster.max()) + 1:,} clusters.",
        )

    def within(self, group: Ints) -> "Sampling":
        """With these groups as strata too, unless blocks or clusters run across them or they leave little to draw."""
        stratum = group if self.stratum is None else combinations([self.stratum, group])
        units = self.rows if self.count is None else self.count.sum()
        if self.cluster is not None:
            units = self.cluster.max() + 1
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
        plain = self.scheme(losses)
        if not isinstance(plain, Rows) or plain.units < FEWEST_UNITS:
            return plain
        bundles = Bundles.dealt(plain, seed)
        return bundles if 2 * bundles.units <= plain.units else plain

    def scheme(self, losses: Iterable[Floats] = ()) -> Scheme:
        """The scheme for this design. Blocks take their length from the per-row `losses`."""
        scheme: Scheme
        if self.block:
            return (BlocksOrRows if self.assumed else Blocks)(self.block, self.rows, self.time, losses)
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


def _amounts(column: Column) -> Floats:
    values = column.numbers()
    column.refuse(~(values >= 0), "invalid_weight", "is not a number of 0 or more.")
    return values
