"""The column to predict, and what fits predict for it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from booteval.arrays import Array, Floats
from booteval.errors import InputError, quote
from booteval.limits import Limits
from booteval.metrics import Sample
from booteval.schema.base import Label, Task
from booteval.schema.out_of_bag import OutOfBagRequest
from booteval.tables.columns import Column
from booteval.tables.labels import Classes, LabelColumn


@dataclass(frozen=True)
class Predicted:
    """`[fits, rows]` of class indices or numbers, and of the positive class's score or each class's."""

    values: Array | None
    scores: Floats | None = None

    def put(self, fit: int, one: "Predicted") -> None:
        """Store one fit's predictions in this batch."""
        for batch, own in ((self.values, one.values), (self.scores, one.scores)):
            if batch is not None and own is not None:
                batch[fit] = own[0]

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
    def read(
        cls, request: OutOfBagRequest, column: Column, classify: bool, weight: Floats | None, limits: Limits
    ) -> "Target":
        if not classify:
            return cls("regression", column.numbers(), weight)
        labels = LabelColumn.read(column, limits, "To predict a number, use a regressor.")
        classes = Classes([labels], request.labels)
        values, count = classes.encode(labels), len(classes.labels)
        name = quote(column.series.name)
        if values.min() == values.max():
            raise InputError(
                "one_class", f"Column {name} holds one class, so there is nothing to learn.", "/target"
            )
        if request.task == "binary" and count > 2:
            raise InputError("task_mismatch", f"The task is binary, but {name} has {count} classes.", "/task")
        if count > 2 or request.task == "multiclass":
            return cls("multiclass", values, weight, classes)
        return cls("binary", values, weight, classes, classes.positive(request.positive_label))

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
        kinds = set(map(type, self.labels))
        return np.array(self.labels if kinds in ({int}, {bool}) else list(map(str, self.labels)))

    def blank(self, fits: int, scores: bool) -> Predicted:
        """Room for a batch's predictions."""
        shape = (fits, len(self.values))
        per_class = (len(self.labels),) if self.task == "multiclass" else ()
        return Predicted(np.zeros(shape, self.values.dtype), np.zeros(shape + per_class) if scores else None)

    def at_threshold(self, scores: Floats, threshold: float) -> Array:
        return np.where(scores >= threshold, self.scored_class, 1 - self.scored_class).astype(np.int32)

    def sample(self, predicted: Predicted, rows: Array | slice = slice(None)) -> Sample:
        """The fits' predictions for `rows`, one fit after the other."""
        some = predicted.values if predicted.values is not None else predicted.scores
        assert some is not None
        return Sample(
            self.task,
            truth=np.tile(self.values[rows], len(some)),
            prediction=np.empty(0) if predicted.values is None else predicted.values.reshape(-1),
            score=np.empty(0)
            if predicted.scores is None
            else predicted.scores.reshape(-1, *predicted.scores.shape[2:]),
            n_classes=len(self.labels),
            positive=self.scored_class,
            weight=None if self.weight is None else np.tile(self.weight[rows], len(some)),
        )
