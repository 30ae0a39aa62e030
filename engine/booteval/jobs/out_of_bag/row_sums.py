"""What the fits that left a row out predict for it: summed chunk by chunk, then averaged."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from booteval.arrays import Array, Bools, Floats, Indices, Ints
from booteval.jobs.out_of_bag.target import Predicted, Target
from booteval.jobs.steps import SUM, Chunk
from booteval.kernels.compiler import kernel


def add_up(target: Target, predicted: Predicted, test: Bools, losses: Floats, key: str) -> Chunk:
    """A batch's sums per row. Their size does not depend on the number of fits."""
    sums: dict[str, Array] = {"times": test.sum(axis=0, dtype=np.int32), "losses": losses}
    if predicted.values is not None and target.classes:
        sums["votes"] = _votes(predicted.values, test, len(target.labels))
    elif predicted.values is not None:
        sums["errors"], sums["squares"] = _errors(predicted.values, target.values, test)
    if predicted.scores is not None:
        sums["scores"] = np.einsum("fr...,fr->r...", predicted.scores, test.astype(float))
    return {f"{SUM}{key}:{name}": values for name, values in sums.items()}


@kernel
def _votes(predicted: Ints, test: Bools, classes: int) -> Ints:
    votes = np.zeros((test.shape[1], classes), np.int32)
    for fit in range(len(test)):
        for row in range(test.shape[1]):
            votes[row, predicted[fit, row]] += test[fit, row]
    return votes


@kernel
def _errors(predicted: Floats, truth: Floats, test: Bools) -> tuple[Floats, Floats]:
    """Their sums, and their squares'. Errors, unlike predictions, square without cancelling."""
    errors, squares = np.zeros(len(truth)), np.zeros(len(truth))
    for fit in range(len(test)):
        for row in range(len(truth)):
            error = (predicted[fit, row] - truth[row]) * test[fit, row]
            errors[row] += error
            squares[row] += error * error
    return errors, squares


@dataclass(frozen=True)
class RowMeans:
    """One model's sums, as means on the rows that were left out at least once."""

    target: Target
    sums: dict[str, Array]

    @classmethod
    def of(cls, target: Target, merged: Chunk, key: str) -> "RowMeans":
        prefix = f"{SUM}{key}:"
        return cls(
            target, {name.removeprefix(prefix): v for name, v in merged.items() if name.startswith(prefix)}
        )

    @property
    def rows(self) -> Indices:
        return np.flatnonzero(self.sums["times"])

    def mean(self, name: str) -> Floats:
        """One of the sums, per fit."""
        rows = self.rows
        means: Floats = (self.sums[name][rows].T / self.sums["times"][rows]).T
        return means

    def leave_one_out(self) -> Floats:
        """Err⁽¹⁾ of each metric that has a row loss."""
        rows, weight = self.rows, self.target.weight
        losses = self.sums["losses"][:, rows] / self.sums["times"][rows]
        means: Floats = losses.mean(axis=1) if weight is None else losses @ weight[rows] / weight[rows].sum()
        return means

    def bagged(self) -> Predicted:
        """The class with the most votes or the mean number, and the mean scores."""
        values: Ints | Floats | None = None
        if "votes" in self.sums:
            values = self.mean("votes").argmax(axis=1).astype(np.int32)[None]
        elif "errors" in self.sums:
            values = (self.target.values[self.rows] + self.mean("errors"))[None]
        return Predicted(values, self.mean("scores")[None] if "scores" in self.sums else None)

    def frame(self, model: str, source: Indices) -> pl.DataFrame:
        """A line per table row, whose copies are pooled. A row that was never left out has no prediction."""
        table_rows, first = np.unique(source, return_index=True)
        target = replace(self.target, values=self.target.values[first], weight=None)
        sums = {name: np.add.reduceat(v, first) for name, v in self.sums.items() if name != "losses"}
        pooled = RowMeans(target, sums)
        rows, bagged = pooled.rows, pooled.bagged()
        columns: dict[str, Array] = {}
        if bagged.values is not None and target.classes:
            shares = pooled.mean("votes")
            columns["prediction"] = target.spelled[bagged.values[0]]
            columns["loss"] = 1 - shares[np.arange(len(rows)), target.values[rows]]
            columns["disagreement"] = 1 - shares.max(axis=1)
        elif bagged.values is not None:
            columns["prediction"], columns["loss"] = bagged.values[0], pooled.mean("squares")
            columns["disagreement"] = np.sqrt(np.maximum(columns["loss"] - pooled.mean("errors") ** 2, 0))
        if bagged.scores is not None and target.one_score:
            name = f"score_{target.labels[target.scored_class]}" if target.positive is None else "score"
            columns[name] = bagged.scores[0]
        elif bagged.scores is not None:
            columns |= {f"score_{label}": bagged.scores[0, :, k] for k, label in enumerate(target.labels)}
        every = pl.DataFrame(
            {
                "row": table_rows,
                "model": pl.repeat(model, len(first), eager=True),
                "target": target.spelled[target.values] if target.classes else target.values,
                "times_out_of_bag": sums["times"],
            }
        )
        place = pl.Series(
            np.where(sums["times"] > 0, np.cumsum(sums["times"] > 0) - 1, np.nan), nan_to_null=True
        )
        return every.hstack([pl.Series(name, v).gather(place.cast(pl.UInt32)) for name, v in columns.items()])
