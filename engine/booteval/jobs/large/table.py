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
from booteval.tables.columns import ROW
from booteval.tables.manifest import Manifest
from booteval.tables.storage import persistently
from booteval.tables.table import INLINE, Table

_CHUNK_BYTES = 128 * MIB
_SECONDS_PER_BYTE = 2e-9
_MOST_CHUNKS = 1024
_NEED_ALL_ROWS = ("count", "query", "model_column", "select", "gold", "event")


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
        if not request.bundles:
            raise _needs_memory(excess, "Drawing single rows", "/bundles", "Leave bundles on.")
        if request.method == "studentized":
            raise _needs_memory(excess, "The studentized method", "/method", "Choose another.")
        table.require_merging(table.roles.metrics)
        limits.require(
            "max_job_cost_seconds", 3 * table.seconds, "estimated seconds", "", "Read fewer partitions."
        )
        return table

    def require_merging(self, metrics: Sequence[Metric]) -> None:
        """Refuse a metric that cannot be merged from batches."""
        for metric in metrics:
            if not metric.statistic.merges or metric.family in ("repeats", "survival"):
                raise _needs_memory(self.excess, metric.name, "/metrics")

    @cached_property
    def roles(self) -> Roles:
        return Roles(self.request, {INLINE: self.manifest.columns})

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

    def progress(self, chunks: Sequence[range], start: float, stop: float) -> tuple[int, list[int]]:
        """For a pass that stands for this stretch of the job: the rows before it, and those of each chunk."""
        rows = [
            sum(size for _, _, size in self.manifest.groups[chunk.start : chunk.stop]) for chunk in chunks
        ]
        marks = np.rint(start * self.manifest.rows + (stop - start) * np.cumsum([0, *rows])).astype(np.int64)
        return int(marks[0]), np.diff(marks).tolist()

    def read(self, groups: range, summarise: Callable[[Iterator[pl.DataFrame]], Chunk]) -> Chunk:
        """Summarise the batches of some row groups, whose rows carry their numbers. It may have to start again."""

        def batches() -> Iterator[pl.DataFrame]:
            for first, frame in self.manifest.batches(groups, self.limits):
                yield frame.hstack([pl.Series(ROW, np.arange(first, first + frame.height))])

        with self.naming_files():
            return persistently(self.manifest.storage, lambda: summarise(batches()))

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
            "id": None,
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
