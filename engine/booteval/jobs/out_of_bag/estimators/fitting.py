"""Fitting a scikit-learn-compatible estimator on some rows, with little overhead."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from booteval.arrays import Array, Floats, Indices
from booteval.jobs.out_of_bag.estimators.catalogue import ENTRIES
from booteval.jobs.out_of_bag.estimators.inner_splits import (
    GroupedFolds,
    fold_count,
    parts,
    stops_early,
)
from booteval.jobs.out_of_bag.estimators.inputs import Inputs, Prepare
from booteval.jobs.out_of_bag.learner import ModelImportance
from booteval.jobs.out_of_bag.splits import Splitter
from booteval.jobs.out_of_bag.target import Predicted, Target

_OWN_RULE = ("DummyClassifier", "SGDClassifier", "SVC", "GridSearchCV", "TunedThresholdClassifierCV")


class Template:
    """The unfitted estimator, and the places in it that each fit must set."""

    def __init__(
        self, estimator: Any, inputs: Inputs, target: Target, splitter: Splitter, weight: Floats | None = None
    ) -> None:
        self.estimator = clone(estimator, safe=False)
        self.inputs, self.target, self.splitter = inputs, target, splitter
        inside = list(parts(self.estimator))
        model = self.estimator[-1] if type(self.estimator) is Pipeline else self.estimator
        library, entry = type(model).__module__.partition(".")[0], ENTRIES.get(type(model).__name__)
        self.numbered = library == "xgboost"
        """Whether it wants the classes numbered from 0 without gaps, in place of their labels."""
        self.largest_wins = bool(entry and entry.library == library and type(model).__name__ not in _OWN_RULE)
        """Whether its label is known to be the one with the largest score, which saves a second prediction."""
        self.weight = weight
        self._stops_early = sum(stops_early(part, splitter.rows) for part, _ in inside) > 0
        step = f"{self.estimator.steps[-1][0]}__" if type(self.estimator) is Pipeline else ""
        self._weight_argument = f"{step}sample_weight"
        self._unseeded = [
            part for part, _ in inside if getattr(part, "random_state", 0) in (None, "deprecated")
        ]
        self._splitting = [(part, same) for part, same in inside if getattr(part, "cv", "prefit") != "prefit"]

    def fit(self, rows: Indices, seed: int) -> "EstimatorFit":
        """`rows` may repeat."""
        estimator, unseeded, splitting = copy.deepcopy((self.estimator, self._unseeded, self._splitting))
        for part in unseeded:
            if part.random_state is None:
                part.random_state = seed
        weight = None if self.weight is None else self.weight[rows]
        if self._stops_early and len(once := np.unique(rows)) < len(rows):
            # Its own random split would put copies of a row on both sides, so each row goes in once, weighted.
            rows, weight = once, np.bincount(rows, weight)[once].astype(np.float64)
        groups, classify = self.splitter.unit[rows], self.target.classes is not None
        for part, same_rows in splitting:
            # On plain rows without copies, the estimator's own split is sound, unless it is unseeded.
            if len(np.unique(groups)) < len(groups) or getattr(part, "random_state", None) == "deprecated":
                folds = fold_count(part.cv)
                part.cv = GroupedFolds(
                    folds, groups if same_rows else None, classify, self.splitter.ordered, seed
                )

        training = self.inputs.take(rows)
        prepare, names = self.inputs.preparation(training)
        truth, classes = self.target.values[rows], None
        if classify:
            present = np.flatnonzero(np.bincount(truth))
            if self.numbered:
                classes, truth = present, present.searchsorted(truth)
            else:
                classes, truth = present[np.argsort(self.target.spelled[present])], self.target.spelled[truth]
        estimator.fit(prepare(training), truth, **({} if weight is None else {self._weight_argument: weight}))
        return EstimatorFit(self, estimator, rows, prepare, names, classes)


@dataclass(frozen=True)
class EstimatorFit:
    """A fitted estimator. `classes` holds the job's index of each class that it saw, in its own order."""

    template: Template
    estimator: Any
    rows: Indices
    prepare: Prepare
    names: list[str]
    classes: Indices | None

    def values(self, table: Any) -> Array:
        """Class indices or numbers."""
        output = np.asarray(self.estimator.predict(self.prepare(table))).reshape(len(table))
        if self.classes is None:
            return _finite(output)
        numbered = self.template.numbered
        known = np.arange(len(self.classes)) if numbered else self.template.target.spelled[self.classes]
        place = np.minimum(known.searchsorted(output), len(known) - 1)
        if (known[place] != output).any():
            raise ValueError("It predicts a label that is not among those it was trained on.")
        return self.classes[place].astype(np.int32)

    def class_scores(self, table: Any) -> Floats:
        """`[rows, the classes that it saw]`: probabilities, or else the decision function."""
        assert self.classes is not None
        method = getattr(self.estimator, "predict_proba", None) or self.estimator.decision_function
        output = _finite(method(self.prepare(table)))
        return np.stack([-output, output], axis=1) if output.ndim == 1 else output[:, : len(self.classes)]

    def predict(self, table: Any, scores: bool) -> Predicted:
        if not scores:
            return Predicted(self.values(table)[None])
        assert self.classes is not None
        seen, target = self.class_scores(table), self.template.target
        values = (
            self.classes[seen.argmax(axis=1)].astype(np.int32)
            if self.template.largest_wins
            else self.values(table)
        )
        every = np.full(
            (len(seen), len(target.labels)), min(seen.min(), 0.0)
        )  # a class it never saw ranks last
        every[:, self.classes] = seen
        return Predicted(values[None], (every[:, target.scored_class] if target.one_score else every)[None])

    def model_importance(self) -> ModelImportance | None:
        model = getattr(self.estimator, "best_estimator_", self.estimator)
        inputs, names, before = self.template.inputs, self.names, None
        if isinstance(model, Pipeline):
            before, model = model[:-1] if len(model) > 1 else None, model[-1]
        try:
            names = names if before is None else list(before.get_feature_names_out(names))
        except (AttributeError, ValueError):  # a step that does not name its columns
            return None
        owners = [inputs.owner(name) for name in names]
        if None in owners:
            return None
        features = len(inputs.features.columns)
        if hasattr(model, "feature_importances_"):
            shares = np.bincount(np.array(owners), model.feature_importances_, features).astype(float)
            return ModelImportance("importance", shares, shares, np.zeros(features, np.bool_))
        if not hasattr(model, "coef_"):
            return None
        seen = self.prepare(inputs.take(self.rows))
        seen = seen if before is None else before.transform(seen)
        spreads = np.std(seen.toarray() if hasattr(seen, "toarray") else np.asarray(seen, float), axis=0)
        coefficients = np.atleast_2d(model.coef_)
        if (
            self.classes is not None
            and len(self.classes) == 2
            and self.classes[0] == self.template.target.scored_class
        ):
            coefficients = -coefficients
        return from_coefficients(coefficients, spreads, np.array(owners), inputs)


def from_coefficients(
    coefficients: Floats, spreads: Floats, owners: Indices, inputs: Inputs
) -> ModelImportance:
    """A number's coefficient keeps its sign; several, of categories or classes, give their Euclidean length.

    Features rank by coefficient times standard deviation, which does not depend on their units.
    """
    features = len(inputs.features.columns)
    squares = (coefficients**2).sum(axis=0)
    lengths, sizes = (np.sqrt(np.bincount(owners, squares * scale, features)) for scale in (1, spreads**2))
    signed = (len(coefficients) == 1) & (np.bincount(owners, minlength=features) == 1)
    signed &= inputs.features.categories == 0
    values = np.where(signed, np.bincount(owners, coefficients[0], features), lengths)
    return ModelImportance("coefficient", values, sizes, signed)


def _finite(output: Any) -> Floats:
    numbers = np.asarray(output, float)
    if not (np.abs(numbers) < 1e50).all():
        raise ValueError("It predicts NaN, or a number too large to score.")
    return numbers
