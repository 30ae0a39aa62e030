"""Rows of several datasets, paired by an id."""

import numpy as np
import polars as pl

from booteval.arrays import Array, Bools
from booteval.errors import InputError, quote
from booteval.tables.columns import Column
from booteval.tables.labels import label_key


def pair_rows(base: pl.DataFrame, other: pl.DataFrame, id_column: str, dataset: str, drop: bool) -> Array:
    """For each row of `base`, the row of `other` with its id. With `drop`, -1 where there is none."""
    ours, theirs = (Column.of(frame, id_column, "/id") for frame in (base, other))
    for column in (ours, theirs):
        column.refuse(column.series.is_null().to_numpy(), "missing_id", "is no id. Give every row one.")
        repeated = ~column.series.is_first_distinct().to_numpy()
        column.refuse(repeated, "repeated_id", "is the id of an earlier row too. Give every row its own.")
    left, right = ours.series, theirs.series
    if left.dtype != right.dtype:
        common = pl.Float64 if left.dtype.is_numeric() and right.dtype.is_numeric() else pl.String
        left, right = left.cast(common), right.cast(common)
    joined = left.to_frame("id").join(
        right.to_frame("id").with_row_index("row"), "id", "left", maintain_order="left"
    )
    rows = joined["row"].cast(pl.Int64).fill_null(-1).to_numpy()
    if len(rows) > len(left):
        raise InputError(
            "repeated_id", f"The ids of dataset {quote(dataset)} are of another type. Save both alike.", "/id"
        )
    if not drop:
        remedy = 'Add the row, or set missing to "drop".'
        ours.refuse(rows < 0, "missing_id", f"is an id that dataset {quote(dataset)} lacks. {remedy}")
        unused = np.bincount(rows, minlength=len(right)) == 0
        theirs.refuse(unused, "missing_id", f"is an id that only dataset {quote(dataset)} has. {remedy}")
    return rows


def require_same_truth(ours: Column, theirs: Column, paired: Bools, dataset: str) -> None:
    """Ids alone would also pair two different test sets that are both numbered from 1.

    A true value that only the other dataset has differs too, or a model could blank the rows that it gets wrong.
    """
    try:
        first, second = ours.numbers(), theirs.numbers()
        whole = (first == np.rint(first)) & (second == np.rint(second))
        known = first[~np.isnan(first)]
        rounding = 1e-3 * (known.std() if len(known) else 0) + 1e-7 * np.abs(first)
        differs = np.abs(first - second) > np.where(whole, 0, rounding)
        differs |= np.isnan(first) & ~np.isnan(second)
    except InputError:
        keys: dict[object, int] = {}
        coded = [
            np.array([*(keys.setdefault(label_key(value), len(keys)) for value in values), -1])[codes]
            for codes, values in (ours.codes(), theirs.codes())
        ]
        differs = (coded[0] != coded[1]) & (coded[1] >= 0)
    problem = f"is not the true value that dataset {quote(dataset)} gives this id. Evaluate all models on one test set."
    ours.refuse(differs & paired, "truth_differs", problem)
