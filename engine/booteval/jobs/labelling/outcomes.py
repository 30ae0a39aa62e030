"""The true values that rows may turn out to have, how likely the models think each, and what each would do."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from booteval.arrays import Floats
from booteval.intervals.worst_cases import tail_value
from booteval.jobs.labelling.influence import influence_on
from booteval.metrics.metric import Metric
from booteval.metrics.sample import Sample

TASKS = ("binary", "multiclass", "regression")
"""Those whose true values can be listed."""
DOUBT = 0.2
"""How far a predicted label is moved towards the classes' shares, to stand in for probabilities."""
_OF_ERRORS = {"mae", "mse", "rmse", "mean_error", "pinball", "r2"}
_NORMAL = {-math.sqrt(3): 1 / 6, 0.0: 2 / 3, math.sqrt(3): 1 / 6}  # Gauss and Hermite's three points
_MOST_CELLS, _REFERENCE_CELLS = 30_000_000, 40_000


@dataclass(frozen=True)
class Effects:
    """The rows' influence on one estimate, or on a difference."""

    possible: Floats
    """`[outcomes, rows]`."""
    seen: Floats
    """Of the labelled rows, with the true values that they have."""

    def __sub__(self, other: "Effects") -> "Effects":
        return Effects(self.possible - other.possible, self.seen - other.seen)


class Outcomes:
    """For the rows of some runs' `samples`, of which the first `labelled` have their true values."""

    def __init__(self, samples: Sequence[Sample], labelled: int) -> None:
        self._samples, self._labelled = samples, labelled

    @cached_property
    def values(self) -> Floats:
        """`[outcomes, rows]`: each class; or some numbers about the mean prediction, and then the two extremes."""
        first = self._samples[0]
        if first.n_classes:
            classes = np.arange(first.n_classes, dtype=np.int32)[:, None]
            return np.broadcast_to(classes, (first.n_classes, len(first)))
        predicted = np.array([sample.prediction for sample in self._samples])
        centre = predicted.mean(axis=0)
        errors = np.abs(first.truth - centre)[: self._labelled]
        if not errors.any():  # a guess: the errors are as large as the predictions' own spread
            errors = np.abs(predicted - centre.mean()).ravel()
        spread, far = math.sqrt(np.mean(errors**2)), tail_value(errors, None)
        far = far if math.isfinite(far) else spread
        extremes = predicted.min(axis=0) - far, predicted.max(axis=0) + far
        return np.array([*(centre + spread * z for z in _NORMAL), *extremes])

    @cached_property
    def chances(self) -> Floats:
        """`[outcomes, rows]`, on average over the runs."""
        if not self._samples[0].n_classes:
            return np.broadcast_to(np.array([*_NORMAL.values(), 0, 0])[:, None], self.values.shape)
        return np.asarray(sum(map(_probabilities, self._samples)) / len(self._samples))

    def expected(self, values: Floats) -> Floats:
        """Each row's mean of `[outcomes, rows]`."""
        means: Floats = np.einsum("or,or->r", self.chances, values)
        return means

    def as_expected(self, run: int) -> Sample:
        """Some of a run's rows, each once for every outcome and weighted by its chance."""
        outcomes, rows = self.values.shape
        some = np.arange(0, rows, 1 + rows * outcomes // _REFERENCE_CELLS)
        outcome, place = np.nonzero(self.chances[:, some])
        sample = self._samples[run].take(some[place]).with_columns(y_true=self.values[outcome, some[place]])
        return replace(sample, weight=self.chances[outcome, some[place]], count=None)

    def effects(self, metric: Metric, runs: Sequence[int], around: Sequence[Sample]) -> Effects | None:
        """On the mean of some runs' metric, around its value on each run's rows in `around`. None where unknown."""
        first, possible, seen = self._samples[0], [], []
        if len(first) * first.n_classes > _MOST_CELLS or not (first.n_classes or metric.name in _OF_ERRORS):
            return None
        for run, rows in zip(runs, around, strict=True):
            if metric.label is not None or (influence := influence_on(metric, rows)) is None:
                return None
            sample = self._samples[run]
            possible.append([influence(sample.with_columns(y_true=truth)) for truth in self.values])
            seen.append(influence(sample.take(slice(self._labelled))) if self._labelled else np.empty(0))
        effects = Effects(np.mean(possible, axis=0), np.mean(seen, axis=0))
        return effects if np.isfinite(effects.possible).all() else None


def _probabilities(sample: Sample) -> Floats:
    """`[classes, rows]`. Failing probabilities, from the predicted labels, and failing those from the scores' ranks."""
    score = sample.score
    are_chances = len(score) > 0 and score.min() >= 0 and score.max() <= 1
    if not are_chances and len(sample.prediction):
        voted = np.arange(sample.n_classes)[:, None] == sample.prediction
        doubted: Floats = (1 - DOUBT) * voted + DOUBT * voted.mean(axis=1, keepdims=True)
        return doubted
    if not are_chances:
        score = (score.argsort(axis=0).argsort(axis=0) + 0.5) / len(score)
    if score.ndim == 1:
        return np.array([1 - score, score] if sample.positive else [score, 1 - score])
    shares: Floats = score.T / np.maximum(score.sum(axis=1), 1e-300)
    return shares
