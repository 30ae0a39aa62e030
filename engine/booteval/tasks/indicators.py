"""Labels as a column of 0 and 1 for each: one-hot classes, or several labels per row."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from booteval.arrays import Floats
from booteval.errors import InputError
from booteval.schema.base import Label
from booteval.tables.columns import Column
from booteval.tasks.classification import outside_unit_range, total_is_off
from booteval.tasks.reading import Reading
from booteval.tasks.roles import Role


def matrix(reading: Reading, role: Role) -> Floats | None:
    """`[rows, columns]` of a role that has several, if all hold numbers."""
    if isinstance(role.columns, str):
        return None
    try:
        return np.column_stack([reading.column(role, name).numbers() for name in role.names()])
    except InputError:
        return None


def flags(reading: Reading, role: Role) -> Floats | None:
    """As `matrix`, if they hold only 0 and 1."""
    values = matrix(reading, role)
    return values if values is not None and ((values == 0) | (values == 1) | np.isnan(values)).all() else None


def one_class_per_row(reading: Reading) -> bool:
    """Whether a truth with a column per label is one-hot, and the models too choose among classes."""
    for role in (role for role in reading.labelled if not isinstance(role.columns, str)):
        values = flags(reading, role)
        if values is None or (np.abs(values.sum(axis=1) - 1) > 0).any():
            return False
    for run in reading.runs:
        scores = matrix(reading, run.outputs["y_score"]) if "y_score" in run.outputs else None
        # Logits could be of either task.
        if scores is not None and not outside_unit_range(scores).any() and total_is_off(scores).any():
            return False
    return all(run.threshold is None for run in reading.runs)


def as_labels(reading: Reading, role: Role, names: Mapping[Label, str]) -> Column:
    """The label whose column holds each row's 1."""
    columns = [reading.column(role, name) for name in names.values()]
    values = np.column_stack([column.numbers() for column in columns])
    missing = np.isnan(values).any(axis=1)
    one_hot = ((values == 0) | (values == 1)).all(axis=1) & (values.sum(axis=1) == 1)
    problem = "and the columns beside it are not one 1 among 0s. Scores per class go in y_score."
    columns[0].refuse(~one_hot & ~missing, "invalid_columns", problem)
    labels = pl.Series(role.pointer.rpartition("/")[2], [*map(str, names), None])
    chosen = labels.gather(np.where(missing, len(names), values.argmax(axis=1)))
    return Column(chosen, role.pointer, columns[0].rows, literal=True)
