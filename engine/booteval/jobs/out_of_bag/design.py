"""The design of an out-of-bag job whose request states none. It must be settled before any model is fitted."""

from collections.abc import Collection
from functools import cache

import numpy as np
import polars as pl

from booteval.arrays import Floats
from booteval.errors import quote
from booteval.jobs.design import assume_design
from booteval.jobs.out_of_bag import roles
from booteval.jobs.out_of_bag.features import Features
from booteval.jobs.out_of_bag.splits import Splitter
from booteval.jobs.out_of_bag.target import Target
from booteval.resampling.dependence import copies_of, repeated_ids, strongest_id
from booteval.resampling.independent import MANY_CLUSTERS
from booteval.schema.out_of_bag import OutOfBagRequest
from booteval.tables.columns import Column


def cluster_by_id(
    request: OutOfBagRequest, frame: pl.DataFrame, splitter: Splitter, target: Target
) -> Collection[str]:
    """Split by the unused id within which the target is most alike. Gives the names of all ids that repeat.

    A model may also recognise a group by its features, which the target does not show. So many small groups, which
    cost next to nothing, are kept together without evidence.
    """
    columns = [
        Column.of(frame, name, "/independent", splitter.sampling.kept)
        for name in roles.ids(request, frame.columns)
    ]
    groups = repeated_ids(columns, [target.values] if target.classes else [])
    many = [name for name, group in groups.items() if group.max() >= MANY_CLUSTERS]
    name = strongest_id(groups, lambda: [_as_numbers(target)]) or min(
        many, key=lambda n: groups[n].max(), default=None
    )
    if name:
        splitter.use(splitter.sampling.clustered(groups[name], f"Rows with the same {quote(name)}"))
    return groups.keys()


def group_by_features(
    request: OutOfBagRequest, features: Features, splitter: Splitter, target: Target
) -> None:
    """Keep copies of a row together, or else draw blocks if a linear fit errs alike on neighbouring rows."""
    if (copies := copies_of([*features.values.T, target.values])) is not None:
        splitter.use(splitter.sampling.clustered(copies, "Identical rows"))
    elif not request.resamples and not any(learner.predictions for learner in request.learners().values()):

        @cache
        def errors() -> list[Floats]:
            residuals = _residuals(features.values, _as_numbers(target))
            return [residuals, np.abs(residuals)]

        sampling = assume_design(
            splitter.sampling,
            errors,
            sort_keys=lambda: [
                target.values,
                *(column for column in features.values.T if not _is_clock(column)),
            ],
            textbook=request.method != "auto",
        )
        if sampling.assumed:
            splitter.use(sampling, errors())


def _as_numbers(target: Target) -> Floats:
    """Of classes: whether a row is of the commonest."""
    values = target.values == np.bincount(target.values).argmax() if target.classes else target.values
    return values.astype(np.float64)


def _residuals(features: Floats, target: Floats) -> Floats:
    """Of least squares, on no more columns than √n, which keeps that cheap and leaves the rows their noise."""
    columns = np.nan_to_num(features[:, : int(np.sqrt(len(target)))], posinf=0, neginf=0)
    columns = columns - columns.mean(axis=0)
    columns /= np.maximum(np.abs(columns).max(axis=0), 1e-300)
    centred = target - target.mean()
    residuals: Floats = centred - columns @ np.linalg.lstsq(columns.T @ columns, columns.T @ centred)[0]
    return residuals


def _is_clock(column: Floats) -> bool:
    """Whether a column mostly advances by one fixed step, as dates and counters do."""
    steps = np.diff(column)
    return bool((step := np.median(steps)) != 0 and np.mean(steps == step) > 0.5)
