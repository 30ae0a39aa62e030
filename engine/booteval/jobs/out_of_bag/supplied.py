"""Predictions of models that the caller trained, as a learner."""

from collections.abc import Sequence

import numpy as np

from booteval.arrays import Array, Floats, Indices
from booteval.errors import InputError, quote, quote_all
from booteval.jobs.out_of_bag.learner import Cost, FitBatch, Visit
from booteval.jobs.out_of_bag.splits import Splits, Splitter
from booteval.jobs.out_of_bag.target import Predicted, Target
from booteval.schema.base import Label
from booteval.schema.catalogue import Need
from booteval.schema.out_of_bag import FitOutput, OwnPredictions
from booteval.tables.columns import LARGEST_NUMBER

_SUM_TOLERANCE = 0.02  # probabilities that were rounded


class Supplied:
    """The full model's output is row 0 of each array, and resample b's is row b + 1."""

    def __init__(
        self,
        predictions: OwnPredictions,
        threshold: float | None,
        target: Target,
        splitter: Splitter,
        pointer: str,
    ) -> None:
        self.target, self.splitter = target, splitter
        self.cost = Cost(0, 0)
        fits = {f"{pointer}/full": predictions.full}
        fits |= {f"{pointer}/resamples/{b}": output for b, output in enumerate(predictions.resamples)}
        for at, output in fits.items():
            for name in ("y_pred", "y_score"):
                if (getattr(output, name) is None) != (getattr(predictions.full, name) is None):
                    raise InputError("invalid_predictions", f"Send {name} for every fit or for none.", at)

        values = scores = None
        needs: set[Need] = set()
        if predictions.full.y_pred is not None:
            values = np.array([self._values(out.y_pred or [], f"{at}/y_pred") for at, out in fits.items()])
        if predictions.full.y_score is not None:
            scores = np.array([self._scores(output, f"{at}/y_score") for at, output in fits.items()])
            whole = scores.ndim == 2 or np.abs(scores.sum(axis=2) - 1).max() <= _SUM_TOLERANCE
            chances = whole and scores.min() >= 0 and scores.max() <= 1
            needs |= {"y_score", "probabilities"} if chances else {"y_score"}
            if threshold is not None or (values is None and scores.ndim == 2 and chances):
                values = target.at_threshold(scores, 0.5 if threshold is None else threshold)
            elif values is None and scores.ndim == 3:
                values = scores.argmax(axis=2).astype(np.int32)
        self.outputs: frozenset[Need] = frozenset(needs if values is None else needs | {"y_pred"})
        self._values_of, self._scores_of = values, scores

    def fit_all_rows(self, scores: bool) -> FitBatch:
        return self._batch(np.array([0]), scores)

    def fit(
        self, splits: Splits, numbers: Sequence[int], scores: bool, visit: Visit | None = None
    ) -> FitBatch:
        return self._batch(np.array(numbers) + 1, scores)

    def _batch(self, fits: Indices, scores: bool) -> FitBatch:
        values, given = self._values_of, self._scores_of if scores else None
        return FitBatch(
            Predicted(None if values is None else values[fits], None if given is None else given[fits])
        )

    def _of_rows(self, values: Array, pointer: str) -> Array:
        if len(values) != self.splitter.table_rows:
            detail = f"There are {len(values):,} predictions for {self.splitter.table_rows:,} rows."
            raise InputError(
                "unequal_lengths", f"{detail} Each fit predicts every row that is not empty.", pointer
            )
        return values[self.splitter.source]

    def _numbers(self, given: Sequence[Label], pointer: str) -> Floats:
        wrong = (row for row, v in enumerate(given) if isinstance(v, str) or not abs(v) <= LARGEST_NUMBER)
        if (row := next(wrong, None)) is not None:
            raise InputError(
                "not_a_number", f"Row {row + 1}: {quote(given[row])} is not a usable number.", pointer
            )
        return self._of_rows(np.array(given, float), pointer)

    def _values(self, given: list[Label], pointer: str) -> Array:
        classes = self.target.classes
        if classes is None:
            return self._numbers(given, pointer)
        index = {label: classes.index(label) for label in dict.fromkeys(given)}
        for label in (label for label, place in index.items() if place is None):
            remedy = (
                "Send probabilities as y_score."
                if isinstance(label, float)
                else "List every class in labels."
            )
            detail = f"Row {given.index(label) + 1}: {quote(label)} is not among {quote_all(classes.labels)}."
            raise InputError("unknown_label", f"{detail} {remedy}", pointer)
        return self._of_rows(np.array([index[label] for label in given], np.int32), pointer)

    def _scores(self, output: FitOutput, pointer: str) -> Floats:
        classes, given, binary = self.target.classes, output.y_score or [], self.target.one_score
        if classes is None:
            raise InputError("invalid_predictions", "A regression's predictions go in y_pred.", pointer)
        if isinstance(given, list) and binary:
            if self.target.positive is None:
                raise classes.ask_for_positive("y_score")
            return self._numbers(given, pointer)
        by_class = (
            {} if isinstance(given, list) else {classes.require(k, pointer): v for k, v in given.items()}
        )
        wanted = [self.target.scored_class] if binary else range(len(classes.labels))
        if lacking := [classes.labels[k] for k in wanted if k not in by_class]:
            detail = f"y_score must map each label to its scores, and lacks {quote_all(lacking)}."
            raise InputError("invalid_predictions", detail, pointer)
        columns = [self._numbers(by_class[k], pointer) for k in wanted]
        return columns[0] if binary else np.stack(columns, axis=1)
