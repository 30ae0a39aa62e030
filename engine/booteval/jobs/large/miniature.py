"""A large table's miniature. It settles the task, the classes, the metrics and the slices, as a whole table would."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from booteval.arrays import Array, Floats, Ints
from booteval.errors import InputError
from booteval.intervals.methods import methods_for, require_method
from booteval.jobs.curves import curve_metrics
from booteval.jobs.large.table import LargeTable
from booteval.jobs.large.thinning import CHANCE, Thinning, counts_of
from booteval.jobs.predictions.data import Gap, JobData
from booteval.metrics.sample import Sample
from booteval.tables.columns import ROW, Column
from booteval.tables.readers.parts import stacked
from booteval.tables.selection import matching

_ANCHORS = 1024


@dataclass(frozen=True)
class Part:
    """The rows of a batch that take part in the job. Weights are on the miniature's scale."""

    samples: list[Sample]
    groups: list[Ints]
    """By each sliced column."""
    stratum: Ints | None
    frame: pl.DataFrame
    """The batch, after the rows that it was read with."""
    rows: Array | slice
    """The part's rows in that frame."""
    gaps: Counter[Gap]

    def column(self, name: str, pointer: str) -> Column:
        """On the part's rows."""
        if isinstance(self.rows, slice):
            return Column.of(self.frame.slice(self.rows.start), name, pointer)
        return Column.of(self.frame, name, pointer, self.rows)


class Miniature:
    """Every batch is read behind some of the miniature's rows, and so comes out coded just as the miniature is."""

    def __init__(
        self, table: LargeTable, thinning: Thinning, rows: pl.DataFrame, head: Sequence[pl.DataFrame]
    ) -> None:
        self.table, self._head, request = table, head, table.request
        with _of_a_sample():
            rows = self._matching(rows)
            self.frame = frame = rows.drop(CHANCE)
            self.data = data = table.data(frame)
        require_method(request.method, methods_for(data.metrics))
        table.require_tallies(data.metrics)
        self.curves = curve_metrics(request.curves, data.task.name, data.samples[0])
        count = counts_of(rows[CHANCE].to_numpy(), 1)
        self.count: Floats = count if data.sampling.kept is None else count[data.sampling.kept]
        self.samples = [replace(sample, count=self.count, miniature=True) for sample in data.samples]
        weights = Column.of(frame, request.weight, "/weight", data.sampling.kept) if request.weight else None
        self._usual_weight = float(weights.numbers().mean()) if weights else 1.0
        self.whole = self._part(data, frame, 0, Counter())
        spaced = np.linspace(0, frame.height - 1, _ANCHORS).astype(np.intp)
        self._leading = np.union1d(thinning.witnesses(frame), spaced)
        self.lead_with(self._leading)

    def lead_with(self, rows: Array) -> None:
        """Have these of its rows stand first among those that lead every batch."""
        self._leading = np.concatenate([rows, np.setdiff1d(self._leading, rows)])
        self._lead = self.frame[self._leading]
        self._lead_gaps = self.table.data(self._lead).gaps

    def part(self, batch: pl.DataFrame) -> Part:
        """A batch, read as the whole table would be."""
        frame = self._matching(stacked([self._lead, batch]).rechunk())
        data = self.table.data(frame)
        if differing := [key for key, value in _reading(data).items() if value != _reading(self.data)[key]]:
            first, last = batch[ROW][0] + 1, batch[ROW][-1] + 1
            detail = (
                f"Rows {first:,} to {last:,} differ from the others in the {differing[0]} that they imply."
            )
            remedy = "State the task, the labels and the metrics, and give each column one type in all files."
            raise InputError("unequal_parts", f"{detail} {remedy}", "/dataset")
        return self._part(data, frame, self._lead.height, data.gaps - self._lead_gaps)

    def head(self) -> Part | None:
        """The table's first rows, which show whether neighbours are alike."""
        return self.part(stacked(self._head)) if self._head else None

    def _matching(self, frame: pl.DataFrame) -> pl.DataFrame:
        where = self.table.request.where
        return frame.filter(matching(frame, where)) if where else frame

    def _part(self, data: JobData, frame: pl.DataFrame, lead: int, gaps: Counter[Gap]) -> Part:
        kept, stratum = data.sampling.kept, data.sampling.stratum
        own = slice(lead if kept is None else int(kept.searchsorted(lead)), None)
        groups = [slicing.group[own] for slicing in data.slicings]
        part = Part(
            [],
            groups,
            None if stratum is None else stratum[own],
            frame,
            own if kept is None else kept[own],
            gaps,
        )
        name = self.table.request.weight
        weight = part.column(name, "/weight").numbers() / self._usual_weight if name else None
        samples = zip(data.samples, self.samples, strict=True)
        return replace(
            part, samples=[replace(s.take(own), weight=weight, whole=whole) for s, whole in samples]
        )


@contextmanager
def _of_a_sample() -> Iterator[None]:
    """An error that counts or lists a column's values has seen only the miniature's."""
    try:
        yield
    except InputError as error:
        if error.code != "limit_exceeded" and not error.pointer.startswith("/where/"):
            raise
        detail = f"{error.detail} The values are those of a sample, so the table may hold more."
        raise InputError(error.code, detail, error.pointer, error.status) from None


def _reading(data: JobData) -> dict[str, object]:
    """All that reading has made of some rows."""
    strata = data.sampling.stratum
    return {
        "task": data.task.name,
        "classes": (data.labels, data.positive),
        "metrics": [
            (metric.key, metric.label, metric.interval.shape, metric.scale.low, metric.scale.high)
            for metric in data.metrics
        ],
        "meaning of the scores": (data.assumptions, [sample.precision for sample in data.samples]),
        "slices": [slicing.names for slicing in data.slicings],
        "strata": None if strata is None else int(strata.max()),
        "writing system": data.signatures,
    }
