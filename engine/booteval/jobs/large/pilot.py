"""A large table's pilot sample, from which the job's encoding and metrics are learned."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import polars as pl

from booteval.arrays import Floats
from booteval.errors import InputError, quote_all
from booteval.intervals.methods import methods_for, require_method
from booteval.jobs.curves import curve_metrics
from booteval.jobs.large.table import LargeTable
from booteval.jobs.large.thinning import CHANCE, counts_of
from booteval.jobs.predictions.arrangement import Arrangement
from booteval.jobs.predictions.data import JobData
from booteval.jobs.predictions.encoding import Batch
from booteval.jobs.predictions.max_change import check_max_change
from booteval.tables.columns import find
from booteval.tables.readers.parts import stacked
from booteval.tables.selection import matching, may_match


class Pilot:
    """Rows that the survey drew at random, and a row for every class, slice and extreme value of the table."""

    def __init__(self, table: LargeTable, rows: pl.DataFrame, head: Sequence[pl.DataFrame]) -> None:
        self.table, self._head, self._schema, request = table, head, rows.drop(CHANCE).schema, table.request
        with _of_a_sample():
            self._near_misses = _near_misses(table, rows)
            rows = rows.filter(matching(rows, request.where)) if request.where else rows
            self._runs = rows[table.split_columns].unique(maintain_order=True)
            arranged = self._arranged(rows)
            self.data = data = JobData(arranged, counts_of(arranged.base[CHANCE].to_numpy(), 1))
        require_method(request.method, methods_for(data.metrics))
        table.require_merging(data.metrics)
        self.curves = curve_metrics(request.curves, data.task.name, data.samples[0])
        self.batch = data.encoding.encode(arranged, [*data.metrics, *self.curves])
        """Its rows, encoded as every other batch is."""
        self.count: Floats = counts_of(self.batch.column(CHANCE, "").numbers(), 1)
        """How many of the table's rows each of those stands for."""
        self.samples = [replace(sample, count=self.count, is_pilot=True) for sample in self.batch.samples]
        self.batch = self._beside_pilot(self.batch)

    def encode(self, frame: pl.DataFrame) -> Batch | None:
        """Some of the table's rows, or None if none of them takes part."""
        if where := self.table.request.where:
            frame = frame.filter(may_match(frame, where))
            for name, values in self._near_misses.items():
                frame = frame.filter(~frame[name].cast(pl.String).is_in(values)) if values else frame
        if frame.is_empty():
            return None
        types = {name: dtype for name, dtype in self._schema.items() if frame.schema[name] != dtype}
        try:
            table = self._arranged((frame.cast(pl.Schema(types)) if types else frame).rechunk())
        except InputError as error:
            if error.code == "no_rows":  # as where no query is judged
                return None
            raise
        batch = self.data.encoding.encode(table, [*self.data.metrics, *self.curves])
        check_max_change(batch, self.data.metrics)
        if unpaired := sum(table.unpaired_rows().values()):
            batch.gaps[table.roles.runs[0].model, table.roles.id_columns[0]] += unpaired
        return self._beside_pilot(batch)

    def _arranged(self, frame: pl.DataFrame) -> Arrangement:
        """A long table's models and runs come in the order that they have in the whole table."""
        if columns := self.table.split_columns:
            present = frame[columns].unique()
            if (lacking := self._runs.join(present, columns, "anti", nulls_equal=True)).height:
                item = quote_all(frame[self.table.item_columns].row(0))
                detail = f"{quote_all(lacking.row(0))} lacks {item}, and many ids next to it. Add the rows."
                raise InputError("missing_id", detail, "/id")
            frame = self._runs.join(frame, columns, nulls_equal=True, maintain_order="left_right")
        table = self.table.arranged(frame)
        if table.weighted_by_item:
            raise self.table.refusal("An id that the models repeat unequally often", "/id")
        return table

    def head(self) -> Batch | None:
        """The table's first rows, which show whether neighbours are alike."""
        return self.encode(stacked(self._head)) if self._head else None

    def _beside_pilot(self, batch: Batch) -> Batch:
        samples = zip(batch.samples, self.samples, strict=False)  # a batch without rows has none
        return replace(batch, samples=[replace(sample, pilot=pilot) for sample, pilot in samples])


def _near_misses(table: LargeTable, rows: pl.DataFrame) -> dict[str, list[str]]:
    """By column: the values that `where` does not mean, since another is spelled exactly as it says."""
    misses = {}
    for name, values in table.request.where.items():
        column, condition = rows[find(rows.columns, name, "/where")], {name: values}
        unmeant = may_match(rows, condition) & ~matching(rows, condition)
        misses[column.name] = column.filter(unmeant).unique().cast(pl.String).to_list()
    return misses


@contextmanager
def _of_a_sample() -> Iterator[None]:
    """An error that counts or lists a column's values has seen only the pilot's."""
    try:
        yield
    except InputError as error:
        if error.code != "limit_exceeded" and not error.pointer.startswith("/where/"):
            raise
        detail = f"{error.detail} The values are those of a sample, so the table may hold more."
        raise InputError(error.code, detail, error.pointer, error.status) from None
