"""A column called `query` or `event`, in a request that names no task and no metric."""

import numpy as np

from booteval.errors import InputError, quote
from booteval.jobs.predictions.roles import Names, Roles
from booteval.jobs.predictions.stated import describing_columns, runs_of
from booteval.limits import Limits
from booteval.schema.predictions import PredictionsRequest
from booteval.tables.columns import Column, look_up
from booteval.tables.table import Tables

_TASKS = {"query": "ranking", "event": "survival"}


def _unused(request: PredictionsRequest, names: Names) -> list[str]:
    """Those of the two fields that have a column, which the request does not use in another way."""
    named = [request.y_true, request.id, *describing_columns(request)]
    named += [column for run in runs_of(request) for column in (run.y_pred, run.y_score)]
    used = [name for name in named if isinstance(name, str)]
    columns = [name for table in names.values() for name in table]
    return [field for field in _TASKS if look_up(list(set(columns)), field) and not look_up(used, field)]


def applies(request: PredictionsRequest, names: Names) -> bool:
    """Whether nothing else in the request shows the task."""
    fields = ("task", "metrics", "gate", "select", "curves", "thresholds", "query", "event", "value")
    return not any(getattr(request, field) for field in fields) and bool(_unused(request, names))


def _fits(field: str, column: Column, truth: Column) -> bool:
    """Queries must have several rows. Events must be flags, beside times and not beside labels."""
    if field == "query":
        return column.series.n_unique() < len(column.series)
    try:
        return bool(np.isin(np.nan_to_num(column.numbers()), (0, 1)).all() and np.nanmax(truth.numbers()) > 1)
    except InputError:
        return False


def apply(request: PredictionsRequest, tables: Tables, limits: Limits) -> tuple[PredictionsRequest, Tables]:
    """Scores beside such a column are a ranking or risks. With other outputs, the caller must say."""
    names = {key: table.frame.columns for key, table in tables.items()}
    roles = Roles(request, names)
    frame, truth = tables[roles.base].frame, roles.shared.get("y_true")
    if truth is None or not isinstance(truth.columns, str):
        return request, tables
    only_scores = all(
        "y_score" in run.outputs and role.columns == run.outputs["y_score"].columns
        for run in roles.runs
        for role in run.outputs.values()
    )
    for field in _unused(request, {roles.base: frame.columns}):
        column = Column.of(frame, field, f"/{field}")
        if not _fits(field, column, Column.of(frame, truth.columns, truth.pointer)):
            continue
        if only_scores and request.threshold is None:
            return request.model_copy(update={field: column.series.name}), tables
        detail = (
            f"The column {quote(column.series.name)} suggests a {_TASKS[field]} task. For that, set {field} and "
            "y_score. Otherwise set task, as to regression or multiclass, or name the metrics."
        )
        raise InputError("task_required", detail, "/task")
    return request, tables
