"""What kind of problem the predictions are for, where the request does not say."""

import numpy as np

from booteval.errors import InputError, quote_all
from booteval.metrics import Metric
from booteval.schema.base import Task
from booteval.schema.predictions import PredictionsRequest
from booteval.tables.columns import Column

MOST_UNSTATED_CLASSES = 20


def possible_tasks(request: PredictionsRequest, metrics: list[Metric]) -> set[Task]:
    """The tasks that suit the request's metrics. Between binary and multiclass, the labels decide."""
    if request.task:
        return {request.task}
    tasks: set[Task] = {"binary", "multiclass", "multilabel", "regression", "scores"}
    for metric in metrics:
        tasks &= {*metric.tasks, *(("multiclass", "multilabel") if metric.tasks == ("binary",) else ())}
    if not tasks:
        detail = f"No task has all of the metrics {quote_all(metric.name for metric in metrics)}. Send a job for each."
        raise InputError("metric_unsuited", detail, "/metrics")
    return tasks


def holds_numbers(request: PredictionsRequest, truth: Column, predictions: list[Column]) -> bool:
    """Whether the columns are a regression's, given that no metric says."""
    if request.labels or request.positive_label is not None or request.per_class:
        return False
    try:
        true, *predicted = (
            values[~np.isnan(values)] for values in (c.numbers() for c in (truth, *predictions))
        )
    except InputError as error:
        if error.code == "not_a_number" and not any(c.series.dtype.is_float() for c in (truth, *predictions)):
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
