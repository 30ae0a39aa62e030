"""Every job is three pure steps: plan, run each chunk, finish.

A plan depends only on the request and its tables, so any process can rebuild it and run any chunk.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, ClassVar, Generic, Protocol, TypeVar, runtime_checkable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from booteval.errors import InputError
from booteval.limits import Limits
from booteval.schema.request import Design
from booteval.tables.table import INLINE

Chunk = dict[str, NDArray[Any]]
"""Numeric or fixed-width text arrays. Keys that start with `SUM` are added, the rest concatenated."""

SUM = "sum:"
SMALL_JOB_SECONDS = 0.05
CHUNK_SECONDS = 0.5
MIN_CHUNKS = 8
_SECONDS_PER_STORED_BYTE = 1e-8  # to write it to Redis and its log, and to read it back

ResultT_co = TypeVar("ResultT_co", covariant=True)


@dataclass(frozen=True)
class Outcome(Generic[ResultT_co]):
    """A finished job. The two downloads are built only when called for."""

    result: ResultT_co
    replicates: Callable[[], pl.DataFrame]
    rows: Callable[[], pl.DataFrame] | None = None


class Plan(Protocol[ResultT_co]):
    """A checked request, cut into chunks."""

    holds_interpreter: ClassVar[bool]
    """Whether chunks run mostly in Python, so that only processes run several at once."""

    @property
    def chunk_sizes(self) -> Sequence[int]:
        """The resamples in each chunk, which is what progress counts. A chunk of other work has 0."""

    @property
    def seconds(self) -> float:
        """The estimated processor time of all chunks, from the sizes alone."""

    def run(self, index: int) -> Chunk:
        """Compute one chunk. Several threads may do so at once."""

    def finish(self, merged: Chunk) -> Outcome[ResultT_co]:
        """Turn `merge` of all chunks, in index order, into the result."""


@runtime_checkable
class Divisible(Protocol):
    """A plan whose numbers do not depend on where its chunks end. Threads gain from smaller ones than workers do."""

    def divide(self, chunks: int) -> None:
        """Cut the work into at least so many chunks, if it has so many pieces."""


class Pass(ABC):
    """One reading of a table where it lies. Its merged chunks, and nothing else, decide the step that follows."""

    holds_interpreter: ClassVar[bool] = False
    chunk_sizes: Sequence[int]
    """Progress counts the table's rows, of which each pass stands for a share."""
    before = total = 0
    """The rows that earlier passes stand for, and all rows."""
    seconds: float

    @abstractmethod
    def run(self, index: int) -> Chunk:
        """Read one chunk. Several threads may do so at once."""

    @abstractmethod
    def following(self, merged: Chunk) -> "Pass | Plan[Any] | Outcome[Any]":
        """Another pass, the plan for a table that fits in memory, or the job's end."""


Step = Pass | Plan[Any]


def progress_of(step: Step) -> tuple[int, int]:
    """How much of a job is done before a step, and of how much."""
    return (step.before, step.total) if isinstance(step, Pass) else (0, sum(step.chunk_sizes))


def only_table(request: Design, tables: Mapping[str, object]) -> str:
    """The key of the table of a job that takes just one."""
    if (key := request.dataset or INLINE) not in tables:
        raise InputError("no_data", "Send the rows as data, or the id of an upload as dataset.", "/data")
    return key


def require_affordable(limits: Limits, seconds: float, memory: float, remedy: str, pointer: str = "") -> None:
    """Refuse a job whose estimated time or memory is past the limits. `pointer` names what the time goes by."""
    limits.require("max_job_cost_seconds", seconds, "estimated seconds", pointer, remedy)
    limits.require("max_job_memory_bytes", memory, "estimated bytes of memory", "", remedy)


def merge(chunks: Iterable[Chunk]) -> Chunk:
    """Fold chunks from the left, so merging a prefix early changes no bit of the answer."""
    sums: Chunk = {}
    parts: dict[str, list[NDArray[Any]]] = {}
    for chunk in chunks:
        for key, array in chunk.items():
            if key.startswith(SUM):
                sums[key] = sums[key] + array if key in sums else array
            else:
                parts.setdefault(key, []).append(array)
    return sums | {key: np.concatenate(arrays) if arrays[1:] else arrays[0] for key, arrays in parts.items()}


def cut(pieces: int, seconds: float, least: int = 1, sum_bytes: float = 0) -> list[range]:
    """Share `pieces` of equal work, which take `seconds` in all, among chunks.

    Each chunk leaves sums of so many bytes, and should take several times as long as storing those does.
    """
    wanted = 1 if seconds <= SMALL_JOB_SECONDS else max(MIN_CHUNKS, math.ceil(seconds / CHUNK_SECONDS))
    if sum_bytes:
        wanted = min(wanted, max(math.ceil(seconds / (4 * _SECONDS_PER_STORED_BYTE * sum_bytes)), 2))
    n_chunks = min(pieces, max(wanted, least))
    return [range(*ends) for ends in pairwise(pieces * i // n_chunks for i in range(n_chunks + 1))]
