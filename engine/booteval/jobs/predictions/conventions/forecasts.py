"""Forecasts as Nixtla's packages give them: `unique_id`, `ds`, `cutoff`, `y`, and columns for each model."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from booteval.arrays import Floats, Indices
from booteval.errors import InputError, quote
from booteval.jobs.predictions.conventions.changes import metric_names
from booteval.jobs.predictions.roles import Names
from booteval.jobs.predictions.stated import describing_columns, models_of
from booteval.limits import Limits
from booteval.metrics.forecasts import NAIVE_MAE, NAIVE_MSE, QUANTILE_COLUMN, WINDOW
from booteval.metrics.registry import stated_metrics
from booteval.metrics.retrieval import places_within
from booteval.resampling.dependence import names_an_id
from booteval.schema.predictions import ModelColumns, PredictionsRequest
from booteval.schema.request import Block
from booteval.tables.columns import Column, combinations, look_up
from booteval.tables.frames import is_row_number
from booteval.tables.ids import comparable_ids
from booteval.tables.table import INLINE, Table, Tables
from booteval.tables.texts import FIRST_ROWS
from booteval.tables.times import common_order

_KEYS = ["unique_id", "ds", "cutoff"]
_NO_MODELS = (*_KEYS, "y", "y_true", "horizon", "h", "fold", NAIVE_MAE, NAIVE_MSE)


def applies(request: PredictionsRequest, names: Names) -> bool:
    """Whether the request has a history, or its tables have series, dates and amounts."""
    if request.history:
        return True
    if not all(look_up(columns, "unique_id") and look_up(columns, "ds") for columns in names.values()):
        return False
    metrics, has_y = stated_metrics(request), any(look_up(columns, "y") for columns in names.values())
    return (
        request.task in (None, "regression")
        and not any(model.value or model.y_score for model in models_of(request).values())
        and all(metric.suits("regression") for metric in metrics)
        and bool(has_y or request.task or any(metric.reads.tasks == ("regression",) for metric in metrics))
    )


def _with_usual_names(table: Table) -> Table:
    spelled = {column: key for key in _KEYS if (column := look_up(table.frame.columns, key))}
    return replace(table, frame=table.frame.rename(spelled))


def _model_columns(request: PredictionsRequest, frame: pl.DataFrame) -> list[str]:
    """The columns with numbers that have no other use. One with a stray word among them is still a model's."""
    named = (*_NO_MODELS, request.y_true, *describing_columns(request))
    used = [name for name in named if isinstance(name, str)]
    return [
        column.name
        for column in frame
        if not (
            look_up(used, column.name) or QUANTILE_COLUMN.fullmatch(column.name) or names_an_id(column.name)
        )
        and (column.dtype.is_numeric() or column.dtype == pl.String)
        and column.head(FIRST_ROWS).cast(pl.Float64, strict=False).count()
        and not is_row_number(column)
    ]


def _with_models(request: PredictionsRequest, tables: Tables) -> PredictionsRequest:
    has_usual = any(look_up(table.frame.columns, "y_pred") for table in tables.values())
    if request.y_pred or request.runs or has_usual:
        return request
    if not request.models:
        names = _model_columns(request, next(iter(tables.values())).frame)
        if request.model_column or not names:
            return request.model_copy(update={"y_pred": names[0]}) if len(names) == 1 else request
        return request.model_copy(update={"models": {name: ModelColumns(y_pred=name) for name in names}})
    models = {}
    for name, model in request.models.items():
        table = tables.get(model.dataset or "")
        names = [] if table is None or model.y_pred or model.runs else _model_columns(request, table.frame)
        for column in names:
            called = name if len(names) == 1 else column if len(request.models) == 1 else f"{name} {column}"
            models[called] = model.model_copy(update={"y_pred": column})
        models |= {} if names else {name: model}
    return request.model_copy(update={"models": models})


def _naive_errors(
    forecasts: Table, history: Table, season: int, starts: Column, inclusive: bool
) -> dict[str, Floats]:
    """The seasonal naive forecast's mean errors on each row's series, before the row's start or up to it."""
    ids = comparable_ids([forecasts, history], _KEYS[:1])
    series, past_series = np.split(Column(pl.concat(ids).to_series(), "/history").groups(), [len(ids[0])])
    start, past_time = common_order(starts, Column.of(history.frame, "ds", "/history"))
    span = int(max(start.max(), past_time.max())) + 1
    keys = past_series.astype(np.int64) * span + past_time
    order = np.argsort(keys, kind="stable")
    twice, problem = np.diff(keys[order], prepend=-1) == 0, "is listed twice for one series of the history."
    Column.of(history.frame, "ds", "/history", order).refuse(twice, "duplicate_id", problem)
    amounts = Column.of(history.frame, look_up(history.frame.columns, "y_true") or "y", "/history")
    values = amounts.numbers()[order]
    errors = pl.DataFrame({"series": past_series[order], "y": values}, nan_to_null=True)
    change = pl.when(pl.col("series") == pl.col("series").shift(season)).then(pl.col("y").diff(season))
    totals = errors.select("series", n=change.is_not_null(), absolute=change.abs().fill_null(0))
    totals = totals.select(
        pl.col("n", "absolute").cum_sum().over("series"),
        squared=(pl.col("absolute") ** 2).cum_sum().over("series"),
    )
    last = (
        keys[order].searchsorted(series.astype(np.int64) * span + start, "right" if inclusive else "left") - 1
    )
    problem = (
        f"has no past in {history.name or 'the history'!r}. Give every series' values before its forecasts."
    )
    lacking = (last < 0) | (past_series[order][last] != series)
    Column.of(forecasts.frame, "unique_id", "/history").refuse(lacking, "missing_id", problem)
    count, absolute, squared = (column.to_numpy()[last] for column in totals)
    return {NAIVE_MAE: absolute / np.maximum(count, 1), NAIVE_MSE: squared / np.maximum(count, 1)}


def _with_windows(request: PredictionsRequest, table: Table, history: Table | None) -> Table:
    """With each row's forecast, its horizon and, given a history, the scales of its errors."""
    frame, dates = table.frame, Column.of(table.frame, "ds", "/data")
    keys = ("unique_id", "cutoff", request.model_column, request.run_column)
    apart = [name for name in keys if name and look_up(frame.columns, name)]
    window = combinations([Column.of(frame, name, "/data").groups() for name in apart])
    order = np.argsort(window.astype(np.int64) * len(window) + dates.time_order(), kind="stable")
    horizon = np.empty(len(window), np.int64)
    horizon[order] = places_within(window[order])
    columns: dict[str, Indices | Floats] = {WINDOW: window.astype(np.int64)}
    columns |= {} if look_up(frame.columns, "horizon") else {"horizon": horizon}
    if history is not None:
        has_cutoff, first = "cutoff" in frame.schema, order[horizon[order] == 1][window]
        starts = Column.of(frame, "cutoff", "/data") if has_cutoff else Column.of(frame, "ds", "/data", first)
        columns |= _naive_errors(table, history, request.season or 1, starts, inclusive=has_cutoff)
    return replace(table, frame=frame.with_columns(**columns))


def apply(request: PredictionsRequest, tables: Tables, limits: Limits) -> tuple[PredictionsRequest, Tables]:
    """The request with its models and its design, and without the history, which has become columns."""
    history = tables[request.history] if request.history else None
    tables = {key: _with_usual_names(table) for key, table in tables.items() if key != request.history}
    if not tables:
        raise InputError("no_data", "Send the forecasts as data or dataset, beside the history.", "/data")
    base = request.dataset or (INLINE if INLINE in tables else next(iter(tables)))
    columns = tables[base].frame.columns
    scaled = [name for name in metric_names(request) if name in ("mase", "rmsse")]
    if scaled and history is None and NAIVE_MAE not in columns:
        detail = (
            f"{scaled[0]} needs history, a table of the series' past with {quote('unique_id')}, 'ds' and 'y'."
        )
        raise InputError("history_required", detail, "/history")
    request = _with_models(request, tables)
    tables[base] = _with_windows(request, tables[base], history)
    changes: dict[str, Any] = {"task": "regression", "history": None, "season": None}
    changes["y_true"] = request.y_true or look_up(columns, "y_true") or "y"
    if len(tables) > 1 or request.model_column or request.run_column:
        changes["id"] = request.id or [
            key for key in _KEYS if all(key in t.frame.schema for t in tables.values())
        ]
    if not request.metrics:
        with_history = ["mase", "rmsse"] if history else []
        changes["metrics"] = ["mae", "rmse", *with_history, *_of_intervals(request, tables)]
    if not request.states_design:
        changes |= _design(tables[base].frame)
    return request.model_copy(update=changes), tables


def _of_intervals(request: PredictionsRequest, tables: Tables) -> list[str]:
    """The metrics of prediction intervals, if all models have the same levels."""
    names = [name for table in tables.values() for name in table.frame.columns]
    parts = [match for name in names if (match := QUANTILE_COLUMN.fullmatch(name)) and match[2] == "lo"]
    outputs = [model.y_pred or "y_pred" for model in models_of(request).values()]
    levels = {frozenset(part[3] for part in parts if part[1] == output) for output in outputs}
    common = sorted(levels.pop(), key=float) if len(levels) == 1 else []
    return ["wql", *(f"interval_coverage({level})" for level in common)] if common else []


def _design(frame: pl.DataFrame) -> dict[str, Any]:
    """Errors are alike within a series, and across series on neighbouring dates."""
    series = {"cluster": "unique_id"} if frame["unique_id"].n_unique() > 1 else {}
    return series | ({"block": Block(order_by="ds")} if frame["ds"].n_unique() > 1 else {})
