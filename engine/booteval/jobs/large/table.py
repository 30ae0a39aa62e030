"""A table that no process can hold: what a job on it may ask for, and how it is cut into chunks."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import polars as pl

from booteval.errors import InputError, RowError
from booteval.jobs.predictions.arrangement import Arrangement
from booteval.jobs.predictions.roles import Roles
from booteval.jobs.steps import MIN_CHUNKS, Chunk
from booteval.limits import MIB, Limits
from booteval.metrics.metric import Metric
from booteval.schema.kinds import JobRequest
from booteval.schema.predictions import PredictionsRequest
from booteval.tables.columns import ROW, find
from booteval.tables.manifest import Manifest
from booteval.tables.storage import persistently
from booteval.tables.table import INLINE, Table

_CHUNK_BYTES = 128 * MIB
_SECONDS_PER_BYTE = 2e-9
_MOST_CHUNKS = 1024
_NEED_ALL_ROWS = ("explain", "count", "select", "gold", "event")


@dataclass(frozen=True)
class LargeTable:
    """`request` names no dataset."""

    request: PredictionsRequest
    manifest: Manifest
    limits: Limits
    excess: str
    """The limit that keeps it out of memory, as a sentence."""

    @classmethod
    def of(
        cls, request: JobRequest, manifest: Manifest, limits: Limits, excess: str, tables: int
    ) -> "LargeTable":
        """Refuses a job that needs all rows at once. It has so many `tables`."""
        if not isinstance(request, PredictionsRequest):
            raise _needs_memory(
                excess, f"A job of the kind {request.kind}", "/kind", "Use a sample of the rows."
            )
        if tables > 1 or not request.paired:
            raise _needs_memory(excess, "Pairing tables", "/models", "Put all models' columns in one table.")
        models = request.models and {
            name: model.model_copy(update={"dataset": None}) for name, model in request.models.items()
        }
        table = cls(request.model_copy(update={"dataset": None, "models": models}), manifest, limits, excess)
        runs = [run for model in (models or {}).values() for run in model.runs or [model]]
        for field in _NEED_ALL_ROWS:
            if any(getattr(holder, field, None) for holder in (request, *runs)):
                raise _needs_memory(excess, field, f"/{field}")
        if request.is_crossed:
            raise _needs_memory(
                excess, "A design of crossed clusters or pairs", "/cluster", "Name one grouping."
            )
        if not request.bundles:
            raise _needs_memory(excess, "Drawing single rows", "/bundles", "Leave bundles on.")
        if request.method == "studentized":
            raise _needs_memory(excess, "The studentized method", "/method", "Choose another.")
        table.require_merging(table.roles.metrics)
        if table.split_columns and not table.item_columns:
            raise InputError("id_required", "Set id to the column that pairs the models' rows.", "/id")
        limits.require(
            "max_job_cost_seconds", 3 * table.seconds, "estimated seconds", "", "Read fewer partitions."
        )
        return table

    def refusal(self, what: str, pointer: str) -> InputError:
        """The error for something that needs all rows at once."""
        return _needs_memory(self.excess, what, pointer)

    def require_merging(self, metrics: Sequence[Metric]) -> None:
        """Refuse a metric that cannot be merged from batches."""
        for metric in metrics:
            if not metric.statistic.merges or metric.family in ("repeats", "survival"):
                raise self.refusal(metric.name, "/metrics")

    @cached_property
    def roles(self) -> Roles:
        return Roles(self.request, {INLINE: self.manifest.columns})

    @cached_property
    def item_columns(self) -> list[str]:
        """Those whose equal values make rows one item: a query, or an id under several models or runs. Or none."""
        if query := self.roles.shared.get("query"):
            return query.names()
        ids = self.roles.id_columns if self.split_columns else []
        return [find(self.manifest.columns, name, "/id") for name in ids]

    @cached_property
    def split_columns(self) -> list[str]:
        """In a long table, those that name each row's model and run."""
        stated = {f"/{field}": getattr(self.request, field, None) for field in ("model_column", "run_column")}
        return [find(self.manifest.columns, name, pointer) for pointer, name in stated.items() if name]

    @property
    def seconds(self) -> float:
        """About how long a pass takes."""
        return self.manifest.rows * self.manifest.row_bytes * _SECONDS_PER_BYTE

    def chunks(self, summary_bytes: float = 0) -> list[range]:
        """Runs of row groups. Each holds far more than the summary that it leaves."""
        manifest, ends = self.manifest, np.cumsum([rows for _, _, rows in self.manifest.groups])
        wanted = manifest.rows * manifest.row_bytes / max(_CHUNK_BYTES, 16 * summary_bytes)
        shares = np.linspace(0, manifest.rows, int(min(max(wanted, MIN_CHUNKS), _MOST_CHUNKS)) + 1)
        cuts = np.unique([0, *ends.searchsorted(shares[1:-1]) + 1, len(ends)]).tolist()
        return [range(*bounds) for bounds in pairwise(cuts)]

    def sizes(self, chunks: Sequence[range]) -> list[float]:
        """The rows of each chunk."""
        return [sum(rows for _, _, rows in self.manifest.groups[c.start : c.stop]) for c in chunks]

    def progress(self, chunks: Sequence[range], start: float, stop: float) -> tuple[int, list[int]]:
        """For a pass that stands for this stretch of the job: the rows before it, and those of each chunk."""
        rows = self.sizes(chunks)
        marks = np.rint(start * self.manifest.rows + (stop - start) * np.cumsum([0, *rows])).astype(np.int64)
        return int(marks[0]), np.diff(marks).tolist()

    def batches(self, chunk: range) -> Iterator[pl.DataFrame]:
        """A chunk's rows, which carry their numbers."""
        for first, frame in self.manifest.batches(chunk, self.limits):
            yield frame.hstack([pl.Series(ROW, np.arange(first, first + frame.height))])

    def read(self, chunk: range, summarise: Callable[[Iterator[pl.DataFrame]], Chunk]) -> Chunk:
        """Summarise a chunk's batches. It may have to start again."""
        with self.naming_files():
            return persistently(self.manifest.storage, lambda: summarise(self.batches(chunk)))

    def first_of_items(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Each item's first row. Without items, every row."""
        keys = pl.struct(pl.selectors.by_name(self.item_columns))
        return frame.filter(keys.is_first_distinct()) if self.item_columns else frame

    @contextmanager
    def naming_files(self) -> Iterator[None]:
        """An error about a row then says which file holds it."""
        try:
            yield
        except RowError as error:
            raise error.among(self.manifest.files) from None

    def arranged(self, frame: pl.DataFrame) -> Arrangement:
        """Some rows that `where` keeps, as a table of their own whose request says nothing of clusters or time."""
        limits = self.limits.model_copy(update={"max_rows": self.manifest.rows})
        return Arrangement(self._row_by_row, {INLINE: Table(frame, "")}, limits)

    @cached_property
    def _row_by_row(self) -> PredictionsRequest:
        design: dict[str, object] = {
            "independent": True,
            "cluster": None,
            "block": None,
            "id": self.request.id if self.item_columns else None,
            "where": {},
        }
        return self.request.model_copy(update=design)


def _needs_memory(excess: str, what: str, pointer: str, remedy: str = "") -> InputError:
    remedy = (
        remedy
        or "Leave it out, or keep fewer partitions: only where on a folder's column lowers that number."
    )
    return InputError(
        "unsupported_combination", f"{what} needs the whole table in memory, but {excess} {remedy}", pointer
    )
