"""A job's labelled rows together with its unlabelled ones."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from booteval.arrays import Floats, Indices
from booteval.metrics.sample import Sample
from booteval.schema.predictions import PredictionsFields

_FEWEST_ROWS, _ROWS_PER_LABEL = 1 << 18, 500
_KNOTS, _CLASSES = 32, 8


def pool_serves(request: PredictionsFields, chosen: bool) -> bool:
    """Whether a job's intervals can draw on a pool. `chosen` rows may depend on each other only in plain clusters."""
    if chosen and (request.block or request.is_crossed):
        return False
    return not (request.weight or request.average_over or request.tunes_threshold)


def thinned(rows: Indices, labels: int, classes: int, rng: np.random.Generator) -> Indices:
    """The rows, or a random part of them that is still far larger than so many labels can use."""
    most = max(_FEWEST_ROWS, _ROWS_PER_LABEL * labels) * 2 // max(classes, 2)
    return rows if len(rows) <= most else rows[np.sort(rng.choice(len(rows), most, replace=False))]


@dataclass(frozen=True)
class Pool:
    """The first `labelled` rows are the job's own, in its order. The true values of the others mean nothing."""

    samples: Sequence[Sample]
    """One for each run of each model."""
    labelled: int
    mass: Floats
    """How many rows of the table each stands for."""
    cluster: Indices | None = None

    def __len__(self) -> int:
        return len(self.mass)

    def first(self, rows: int) -> "Pool":
        """So many of its rows, the labelled ones among them."""
        samples = [sample.take(slice(rows)) for sample in self.samples]
        cluster = None if self.cluster is None else self.cluster[:rows]
        return replace(self, samples=samples, mass=self.mass[:rows], cluster=cluster)

    def features(self) -> Iterator[Floats]:
        """Numbers from 0 to 1 for each row, by which someone might have picked the rows to label.

        They say which class a model predicts, how high and how extreme its output is, and how far it is from the first.
        """
        for place, sample in enumerate(self.samples):
            for name in ("y_pred", "y_score", "value"):
                ours, firsts = sample[name], self.samples[0][name]
                if not len(ours):
                    continue
                is_class = name == "y_pred" and sample.n_classes > 0
                if is_class and ours.ndim == 1:
                    common = np.argsort(-np.bincount(ours, minlength=2))
                    yield from (1.0 * (ours == k) for k in common[: min(sample.n_classes - 1, _CLASSES)])
                else:
                    rank = _rank(ours if ours.ndim == 1 else ours.max(axis=1))
                    yield from (rank, 2 * np.abs(rank - 0.5))
                if place and ours.shape == firsts.shape:
                    apart = ours != firsts if is_class else np.abs(ours - firsts)
                    yield _rank(apart if apart.ndim == 1 else apart.sum(axis=1))


def _rank(values: Floats) -> Floats:
    """About the share of the values that are smaller."""
    values = values.astype(np.float64, copy=False)
    knots = np.quantile(values[:: 1 + len(values) // 4096], np.arange(_KNOTS) / _KNOTS)
    return knots.searchsorted(values) / _KNOTS
