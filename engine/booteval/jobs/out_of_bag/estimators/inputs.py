"""The features in the form that an estimator takes: a matrix of numbers, or a data frame."""

import importlib.util
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import polars as pl

from booteval.arrays import Array, Floats, Indices
from booteval.jobs.out_of_bag.features import Features

Prepare = Callable[[Any], Any]


class Inputs(Protocol):
    features: Features

    @property
    def table(self) -> Any:
        """Every row."""

    def take(self, rows: Indices) -> Any:
        """Some rows, which may repeat."""

    def preparation(self, training: Any) -> tuple[Prepare, list[str]]:
        """What a fit learns from its training rows before the estimator sees them, and the columns' names."""

    def shuffled(self, rows: Indices, donors: Indices, features: Sequence[int]) -> Any:
        """A copy of `rows` for each of `features`, in which that feature comes from the rows `donors`.

        Feature -1 gives an unchanged copy.
        """

    def owner(self, name: str) -> int | None:
        """The feature that a column, as a pipeline names it, was made from."""


class MatrixInputs:
    """Text as one-hot columns, or as one column of codes for a pipeline that has its own encoder.

    With `full_rank`, the commonest category gets no column.
    """

    def __init__(self, features: Features, one_hot: bool, impute: bool, full_rank: bool) -> None:
        self.features = features
        self.impute = impute
        widths = features.widths if one_hot else np.ones(len(features.columns), np.intp)
        self.owners = np.repeat(np.arange(len(widths)), widths)
        self.indicator = (features.categories > 0)[self.owners] & one_hot
        self._category = np.arange(len(self.owners)) - np.searchsorted(self.owners, self.owners)
        self._wanted = self._category >= int(full_rank)

    @cached_property
    def table(self) -> Floats:
        if not self.indicator.any():
            return np.ascontiguousarray(self.features.values)
        table = np.ascontiguousarray(self.features.values[:, self.owners])
        last = self.features.widths[self.owners] - 1  # it pools the rarest categories of a wide column
        for column in np.flatnonzero(self.indicator):
            table[:, column] = np.minimum(table[:, column], last[column]) == self._category[column]
        return table

    def take(self, rows: Indices) -> Floats:
        return self.table.take(rows, axis=0)

    def preparation(self, training: Floats) -> tuple[Prepare, list[str]]:
        """A category that the training rows lack has no column, and a gap takes their mean."""
        kept = ~self.indicator
        if not kept.all():
            kept |= self._wanted & training.any(axis=0)
        means = None
        if self.impute:
            known = ~np.isnan(training)
            means = np.where(known, training, 0).sum(axis=0) / np.maximum(known.sum(axis=0), 1)

        def prepare(table: Floats) -> Floats:
            filled = table if means is None else np.where(np.isnan(table), means, table)
            return filled.compress(kept, axis=1)  # a copy, which an estimator may write to

        return prepare, self._names[kept].tolist()

    @cached_property
    def _names(self) -> Array:
        return np.array([f"x{owner}_{column}" for column, owner in enumerate(self.owners)], dtype=object)

    def shuffled(self, rows: Indices, donors: Indices, features: Sequence[int]) -> Floats:
        moved = self.owners == np.array(features)[:, None, None]
        return np.where(moved, self.table[donors], self.table[rows]).reshape(-1, len(self.owners))

    def owner(self, name: str) -> int | None:
        head = name.removeprefix("missingindicator_").partition("_")[0]
        single = " " not in name and head[:1] == "x" and head[1:].isdigit()
        return int(head[1:]) if single else None


class FrameInputs:
    """Named columns as they are, for a Python pipeline that picks and encodes its own."""

    def __init__(self, features: Features) -> None:
        self.features = features
        self.pandas = importlib.util.find_spec("pandas") is not None

    @cached_property
    def table(self) -> Any:
        return self._convert(self.features.frame)

    def _convert(self, frame: pl.DataFrame) -> Any:
        if not self.pandas:
            return frame
        pandas = importlib.import_module("pandas")
        return pandas.DataFrame({column.name: column.to_numpy() for column in frame})

    def take(self, rows: Indices) -> Any:
        return self.table.iloc[rows].reset_index(drop=True) if self.pandas else self.table[rows]

    def preparation(self, training: Any) -> tuple[Prepare, list[str]]:
        return (lambda table: table.copy() if self.pandas else table), self.features.names

    def shuffled(self, rows: Indices, donors: Indices, features: Sequence[int]) -> Any:
        kept, other = self.features.frame[rows], self.features.frame[donors]
        return self._convert(
            pl.concat(kept.with_columns(other.to_series(j)) if j >= 0 else kept for j in features)
        )

    def owner(self, name: str) -> int | None:
        forms = (name, name.partition("__")[2])  # a ColumnTransformer puts its step's name first
        matches = [
            (len(feature), number)
            for number, feature in enumerate(self.features.names)
            if any(form == feature or form.startswith(f"{feature}_") for form in forms)
        ]
        return max(matches)[1] if matches else None
