"""What a task reads from: the columns in their roles."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar, get_args

import numpy as np
import polars as pl

from booteval.arrays import Array, Bools, Floats
from booteval.errors import InputError, quote_all
from booteval.limits import Limits
from booteval.metrics.metric import Metric
from booteval.metrics.sample import Sample
from booteval.schema.base import Label
from booteval.schema.catalogue import Need
from booteval.schema.request import Range, TaskFields, ValueFields
from booteval.tables.columns import BOOLEANS, Column
from booteval.tasks.items import Items
from booteval.tasks.roles import Role, RunRoles

T = TypeVar("T")
Values = TypeVar("Values", bound=Array)

_SMALLEST = 1e-140  # squares of differences must stay above the smallest float


@dataclass
class Reading:
    """A job's columns while a task reads them, and what the task finds out on the way."""

    request: TaskFields
    shared: Mapping[str, Role]
    runs: Sequence[RunRoles]
    column: Callable[[Role, str], Column]
    """Finds a role's column by name, in the order of the table that holds the truth."""
    metrics: Sequence[Metric]
    """Those that the request states."""
    limits: Limits
    grouped: Items | None = None
    """What `Task.items` gave."""

    labels: list[Label] | None = None
    positive: int | None = None
    probabilities: bool = True
    """Whether all scores are probabilities."""
    gaps: list[tuple[str | None, Column, Bools]] = field(default_factory=list)
    """The model, or None for a shared column; the column; and where it is missing."""
    assumptions: list[str] = field(default_factory=list)
    """Where scores were not taken as they stand, a sentence that says why."""
    notices: list[tuple[str, str]] = field(default_factory=list)
    """Warnings, as a code and a message."""
    signatures: dict[str, str] = field(default_factory=dict)
    """By metric, the settings that a score depends on."""
    learned: dict[str, Any] = field(default_factory=dict)
    """The answers of `learn`."""
    is_learning: bool = True
    """False for a batch of a larger table, which is too little to judge that table by."""
    _parts: dict[object, Any] = field(default_factory=dict)

    @property
    def value_range(self) -> Range | None:
        """The stated range of a ready score, in a kind of job that takes one."""
        return self.request.range if isinstance(self.request, ValueFields) else None

    @property
    def drops_missing(self) -> bool:
        """Whether rows that some model lacks are to be left out."""
        return getattr(self.request, "missing", None) == "drop"

    @property
    def truth(self) -> Role:
        return self.shared["y_true"]

    @property
    def labelled(self) -> list[Role]:
        """The truth, and each run's `y_pred` that there is."""
        return [self.truth, *(run.outputs["y_pred"] for run in self.runs if "y_pred" in run.outputs)]

    @property
    def items(self) -> Items:
        """For a task that groups the rows into items."""
        assert self.grouped is not None
        return self.grouped

    def needs(self, output: Need) -> bool:
        """Whether a stated metric reads this output."""
        return any(metric.reads.output == output for metric in self.metrics)

    def available(self, samples: Sequence[Sample]) -> set[Need]:
        """The outputs that every run has."""
        outputs = {need for need in get_args(Need) if all(need in sample.columns for sample in samples)}
        return outputs | {"probabilities"} if self.probabilities and "y_score" in outputs else outputs

    def learn(self, question: str, answer: Callable[[], T]) -> T:
        """Settle something that depends on the table as a whole, such as its classes.

        The answer must be plain JSON. It is kept in the job's encoding, so that every batch of rows gets the same.
        """
        if question not in self.learned:
            self.learned[question] = answer()
        known: T = self.learned[question]
        return known

    def once(self, part: Callable[["Reading"], T]) -> T:
        """What several tasks need to recognise and read the columns, worked out for the first that asks."""
        if part not in self._parts:
            self._parts[part] = part(self)
        result: T = self._parts[part]
        return result

    def forget(self) -> None:
        """Drop what `once` keeps. It refers back to this, so the columns would stay until a garbage collection."""
        self._parts.clear()

    def one(self, role: Role) -> Column:
        """The column of a role that takes only one."""
        if not isinstance(role.columns, str):
            detail = f"This task takes one column here, not {quote_all(role.names())}. Scores per class go in y_score."
            raise InputError("invalid_columns", detail, role.pointer)
        return self.column(role, role.columns)

    def first(self, role: Role) -> Column:
        """The first of a role's columns, or its only one."""
        return self.column(role, role.names()[0])

    def noted(self, model: str | None, column: Column, values: Values) -> Values:
        """The values of a column, with the missing ones, which are NaN or a negative index, noted."""
        if values.size and not (values.min() >= (-np.inf if values.dtype.kind == "f" else 0)):
            missing = np.isnan(values) if values.dtype.kind == "f" else values < 0
            self.gaps.append((model, column, missing))
        return values

    def numbers(
        self, model: str | None, role: Role, name: str | None = None, words: dict[str, int] = BOOLEANS
    ) -> Floats:
        """A role's only column, or the one named, as numbers."""
        column = self.one(role) if name is None else self.column(role, name)
        values = column.numbers(words)
        if len(values) and abs(values[0]) < _SMALLEST and 0 < np.nanmax(np.abs(values)) < _SMALLEST:
            column.refuse(
                np.abs(values) > 0, "not_finite", "is too small to square, as all here are. Rescale them."
            )
        return self.noted(model, column, values)

    def precision(self, role: Role) -> type[np.floating[Any]]:
        """The type that a role's numbers were stored as."""
        single = all(self.column(role, name).series.dtype == pl.Float32 for name in role.names())
        return np.float32 if single else np.float64
