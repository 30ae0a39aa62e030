"""The column to predict, and what fits predict for it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from booteval.arrays import Array, Floats, Indices, Ints
from booteval.errors import InputError, quote
from booteval.metrics.sample import Sample
from booteval.schema.base import Label
from booteval.tables.labels import Classes, as_array
from booteval.tasks.binary import Binary
from booteval.tasks.class_columns import ClassColumns
from booteval.tasks.reading import Reading
from booteval.tasks.registry import recognise
from booteval.tasks.task import Task


@dataclass(frozen=True)
class Predicted:
    """`[fits, rows]` of class indices or numbers, and of the positive class's score or each class's."""

    values: Array | None
    scores: Floats | None = None

    def put(self, fit: int, one: "Predicted") -> None:
        """Store one fit's predictions in this batch."""
        for batch, single in ((self.values, one.values), (self.scores, one.scores)):
            if batch is not None and single is not None:
                batch[fit] = single[0]

    def on(self, rows: Indices | slice) -> "Predicted":
        """For only some of the rows."""
        return Predicted(
            *(
                None if output is None else np.ascontiguousarray(output[:, rows])
                for output in (self.values, self.scores)
            )
        )

    def cut(self, fits: int) -> "Predicted":
        """One fit's predictions for so many copies of some rows, as if each were a fit."""
        values, scores = (
            None if a is None else a.reshape(fits, -1, *a.shape[2:]) for a in (self.values, self.scores)
        )
        return Predicted(values, scores)


@dataclass(frozen=True)
class Target:
    """Each row's class index or number, and its weight in a score."""

    task: Task
    values: Array
    weight: Floats | None
    classes: Classes | None = None
    positive: int | None = None

    @classmethod
    def read(cls, tasks: Sequence[Task], reading: Reading, weight: Floats | None) -> "Target":
        """The target of whichever of the `tasks` the columns have."""
        task = recognise(tasks, reading)
        true = task.target(reading)
        if not true.n_classes:
            return cls(task, true.truth, weight)
        if true.truth.min() == true.truth.max():
            detail = f"Column {quote(reading.truth.columns)} holds one class, so there is nothing to learn."
            raise InputError("one_class", detail, "/target")
        return cls(task, true.truth, weight, reading.once(ClassColumns).classes, reading.positive)

    @property
    def one_score(self) -> bool:
        """Whether a model's score is that of one class."""
        return isinstance(self.task, Binary)

    @property
    def labels(self) -> list[Label]:
        return self.classes.labels if self.classes else []

    @property
    def scored_class(self) -> int:
        """Whose score a binary task holds. Without a positive class, only symmetric metrics read it."""
        return 1 if self.positive is None else self.positive

    @cached_property
    def spelled(self) -> Array:
        """The labels as estimators and the per-row output get them: all of one type."""
        return as_array(self.labels)

    def on(self, rows: Indices | slice) -> "Target":
        """Of only some of the rows."""
        return replace(
            self, values=self.values[rows], weight=None if self.weight is None else self.weight[rows]
        )

    def blank(self, fits: int, scores: bool) -> Predicted:
        """Room for a batch's predictions."""
        shape = (fits, len(self.values))
        per_class = (len(self.labels),) if self.classes and not self.one_score else ()
        return Predicted(np.zeros(shape, self.values.dtype), np.zeros(shape + per_class) if scores else None)

    def at_threshold(self, scores: Floats, threshold: float) -> Ints:
        return np.where(scores >= threshold, self.scored_class, 1 - self.scored_class).astype(np.int32)

    def sample(self, predicted: Predicted, rows: Indices | slice = slice(None)) -> Sample:
        """The fits' predictions for `rows`, one fit after the other."""
        some = predicted.values if predicted.values is not None else predicted.scores
        assert some is not None
        columns = {"y_true": np.tile(self.values[rows], len(some))}
        for name, output in (("y_pred", predicted.values), ("y_score", predicted.scores)):
            if output is not None:
                columns[name] = output.reshape(-1, *output.shape[2:])
        return Sample(
            columns,
            n_classes=len(self.labels),
            positive=self.scored_class,
            labels=self.spelled if self.classes else None,
            weight=None if self.weight is None else np.tile(self.weight[rows], len(some)),
        )
