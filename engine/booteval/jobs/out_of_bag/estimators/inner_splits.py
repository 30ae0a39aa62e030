"""An estimator's own inner split must not put copies of one row on both of its sides."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from booteval.arrays import Indices
from booteval.jobs.out_of_bag.splits import assign_folds

DEFAULT_FOLDS = 5


class GroupedFolds:
    """A scikit-learn splitter that keeps each group of training rows in one fold.

    Without `groups`, equal rows are a group. Folds of an `ordered` table are runs of neighbouring groups.
    """

    def __init__(self, folds: int, groups: Indices | None, classes: bool, ordered: bool, seed: int) -> None:
        self.folds, self.groups, self.classes, self.ordered, self.seed = folds, groups, classes, ordered, seed

    def get_n_splits(self, *_: Any, **__: Any) -> int:
        return self.folds

    def split(self, matrix: Any, target: Any = None, *_: Any, **__: Any) -> Iterator[tuple[Indices, Indices]]:
        groups = self.groups
        if groups is None:
            dense = matrix.toarray() if hasattr(matrix, "toarray") else np.asarray(matrix)
            seen: dict[str, int] = {}
            groups = np.array([seen.setdefault(repr(row), len(seen)) for row in dense.tolist()])
        _unique, first, group = np.unique(groups, return_index=True, return_inverse=True)
        fold: Indices
        if self.ordered:
            fold = np.arange(len(first)) * self.folds // len(first)
        else:
            kinds = np.asarray(target)[first] if self.classes else np.zeros(len(first))
            fold = assign_folds(
                np.unique(kinds, return_inverse=True)[1], self.folds, np.random.default_rng(self.seed)
            )
        for k in range(self.folds):
            yield np.flatnonzero(fold[group] != k), np.flatnonzero(fold[group] == k)


def fold_count(cv: Any) -> int:
    """How many folds a `cv` parameter asks for."""
    count = cv if isinstance(cv, int) else getattr(cv, "n_splits", DEFAULT_FOLDS)
    return max(2, count)


def parts(estimator: Any, same_rows: bool = True) -> Iterator[tuple[Any, bool]]:
    """An estimator and those inside it, each with whether it sees the very rows of the outermost."""
    if isinstance(estimator, list | tuple):
        for item in estimator:
            yield from parts(item, same_rows)
    elif hasattr(estimator, "get_params") and not isinstance(estimator, type):
        yield estimator, same_rows
        params = estimator.get_params(deep=False)
        resamples = "cv" in params or "n_estimators" in params or hasattr(estimator, "fit_resample")
        for value in params.values():
            yield from parts(value, same_rows and not resamples)


def stops_early(part: Any, rows: int) -> bool:
    """Whether a fit on all `rows` holds some out to know when to stop. Every other fit is made to do the same."""
    if getattr(part, "validation_fraction", None) is None:
        return False
    if not hasattr(part, "early_stopping"):
        return getattr(part, "n_iter_no_change", None) is not None
    if part.early_stopping == "auto":
        part.early_stopping = rows > 10_000  # scikit-learn's rule
    return bool(part.early_stopping)
