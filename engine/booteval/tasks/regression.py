"""Predicting a number."""

import numpy as np

from booteval.errors import InputError
from booteval.metrics.sample import Sample
from booteval.tables.columns import Column
from booteval.tasks.reading import Reading
from booteval.tasks.task import Task

MOST_UNSTATED_CLASSES = 20


class Regression(Task):
    """The truth and each prediction are one number."""

    name = "regression"
    defaults = ("rmse", "mae", "r2")
    order = 20
    fitted_by = "regressor"

    def recognises(self, reading: Reading) -> bool:
        request = reading.request
        has_scores = any(list(run.outputs) != ["y_pred"] for run in reading.runs)
        if has_scores or request.labels or request.positive_label is not None or request.per_class:
            return False
        if not all(isinstance(role.columns, str) for role in reading.labelled):
            return False
        columns = list(map(reading.one, reading.labelled))
        try:
            true, *predicted = (values[~np.isnan(values)] for values in (c.numbers() for c in columns))
        except InputError as error:
            if error.code == "not_a_number" and not any(map(_has_fractions, columns)):
                return False
            raise
        if (true != np.rint(true)).any():
            return True
        if any((values != np.rint(values)).any() for values in predicted):
            # Fractions against a truth of 0 and 1 are scores in the wrong field, as the label reader will say.
            return not np.isin(true, (0, 1)).all()
        if len(np.unique(true)) > MOST_UNSTATED_CLASSES:
            detail = "These whole numbers may be classes or amounts. Set task to multiclass or regression."
            raise InputError("task_required", detail, "/task")
        return False

    def read(self, reading: Reading) -> list[Sample]:
        true = self.target(reading)
        return [
            true.with_columns(y_pred=reading.numbers(run.model, run.outputs["y_pred"]))
            for run in reading.runs
        ]


def _has_fractions(column: Column) -> bool:
    return column.stored.dtype.is_float() and (column.series != column.series.round()).any()


TASKS = [Regression()]
