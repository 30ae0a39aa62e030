"""Evaluation logs, whose layout shows the items, the models and the score."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from booteval.errors import InputError, quote, quote_all, rows_in_words
from booteval.jobs.predictions.conventions.changes import for_models, metric_names, with_metrics
from booteval.jobs.predictions.conventions.log_scores import (
    HELM_BOOKKEEPING,
    USUAL_SCORES,
    direction_of,
    from_parts,
)
from booteval.jobs.predictions.roles import Names
from booteval.jobs.predictions.stated import models_of, runs_of
from booteval.limits import Limits
from booteval.metrics.registry import stated_metrics
from booteval.schema.predictions import PredictionsRequest
from booteval.tables.columns import look_up
from booteval.tables.logs import ITEM, TOOL, score_columns
from booteval.tables.selection import matching, take
from booteval.tables.table import Table, Tables

_MERGED = "score"
_NUMBERED_ITEMS = ("lm-evaluation-harness", "inspect")
_USUAL_ROWS = {"split": "test", "perturbation": "none", "submitted": True}
"""The rows that a tool's own headline figure is about."""


def applies(request: PredictionsRequest, names: Names) -> bool:
    """Whether all tables are logs."""
    return all({TOOL, *ITEM} <= set(columns) for columns in names.values())


def apply(request: PredictionsRequest, tables: Tables, limits: Limits) -> tuple[PredictionsRequest, Tables]:
    """The request with the ids, the models, the score and the slices that it leaves open."""
    tables = {key: _usual_rows(request, _selected(request, table)) for key, table in tables.items()}
    frames = [table.frame for table in tables.values()]
    unknown = [name for name in request.where if not any(look_up(frame.columns, name) for frame in frames)]
    changes: dict[str, Any] = {"id": request.id or list(ITEM)}
    changes["where"] = {name: request.where[name] for name in unknown}  # which is refused later
    if not request.model_column and any("provider" in f.schema and f["model"].n_unique() > 1 for f in frames):
        changes["model_column"] = "model"
    if "slices" not in request.model_fields_set and 1 < frames[0]["task"].n_unique() <= limits.max_slices:
        changes["slices"] = ["task"]
    repeated = any("epoch" in frame.schema and frame["epoch"].n_unique() > 1 for frame in frames)
    if frames[0][TOOL][0] in _NUMBERED_ITEMS and not (repeated or request.id or request.states_design):
        changes["independent"] = True  # each task numbers its documents from 0, which makes no clusters
    request, tables, scores = _with_score(request.model_copy(update=changes), tables)
    return request, {key: _one_of_each(request, table, scores) for key, table in tables.items()}


def _with_score(request: PredictionsRequest, tables: Tables) -> tuple[PredictionsRequest, Tables, list[str]]:
    """The request with its score and that score's meaning. Also gives the columns that hold the score."""
    first = next(iter(tables.values())).frame
    models, scores = models_of(request), [run.value for run in runs_of(request) if run.value]
    unstated = [name for name, m in models.items() if not (m.value or m.y_pred or m.y_score or m.runs)]
    if unstated and not scores:
        scores = [name for name in metric_names(request) if _parts(first, name)]
    if unstated and not scores:
        if request.metrics and not any(metric.reads.output == "value" for metric in stated_metrics(request)):
            return request, tables, []
        tables, scores = _with_only_score(tables)
    if scores and (parts := _parts(first, scores[0])):
        return _with_parts(request, list(dict.fromkeys(scores)), first), tables, list(parts.values())
    if unstated:
        request = for_models(request, {"value": scores[0]}, unstated)
    named = scores[1:] if scores[:1] == [_MERGED] and scores[1:] else scores
    directions = {direction_of(first[TOOL][0], look_up(first.columns, name) or name) for name in named}
    better = request.better or (directions.pop() if len(directions) == 1 else None)
    return request.model_copy(update={"better": better}), tables, scores


def _parts(frame: pl.DataFrame, score: str) -> dict[str, str]:
    """Where lm-evaluation-harness logs a metric's inputs and no score for each document: their columns, by name."""
    if frame[TOOL][0] != "lm-evaluation-harness" or not score:
        return {}
    if frame.get_column(score, default=pl.Series()).count():
        return {"log_likelihood": score} if score == "perplexity" else {}
    columns = [name for name in score_columns(frame.columns) if name.startswith(f"{score}.")]
    return {name.removeprefix(f"{score}."): name for name in columns}


def _with_parts(request: PredictionsRequest, scores: list[str], frame: pl.DataFrame) -> PredictionsRequest:
    """The metrics that the harness makes of the parts stand in for `mean`, the metric of any other score."""
    parts = {score: _parts(frame, score) for score in scores}
    inputs = [frame.select(**columns) for columns in parts.values()]
    if not all(map(inputs[0].equals, inputs)):
        detail = f"{quote_all(scores)} are made of different numbers. Send a job for each."
        raise InputError("metric_unsuited", detail, "/metrics")
    metrics = {score: from_parts(score, list(parts[score]))[0] for score in scores}
    fields = from_parts(scores[0], list(parts[scores[0]]))[1]
    changes = {"metrics": request.metrics or ["mean"], "better": None, "y_true": fields.pop("y_true", None)}
    request = for_models(request.model_copy(update=changes), {"value": None} | fields)
    return with_metrics(request, metrics | {"mean": metrics[scores[0]]})


def _usual_rows(request: PredictionsRequest, table: Table) -> Table:
    """Unless the request chooses: HELM's unperturbed test split, and the instances submitted to SWE-bench."""
    chosen = [*request.where, *request.sliced_columns(), request.model_column or ""]
    for name, usual in _USUAL_ROWS.items():
        column = table.frame.get_column(name, default=None)
        if column is None or look_up(chosen, name) or (kept := column == usual).all() or not kept.any():
            continue
        others = column.filter(~kept)
        values = quote_all(others.unique(maintain_order=True))
        note = f"Where {name} is {values}, {rows_in_words(len(others))} of the log were left out. where can keep them."
        frame = take(table.frame, kept.arg_true().to_numpy())
        table = replace(table, frame=frame, notes=[*table.notes, ("rows_not_scored", note)])
    return table


def _selected(request: PredictionsRequest, table: Table) -> Table:
    """`where` comes first, since it may settle what would have to be asked.

    One list may name each log's own run, so a log need hold only one of the values.
    """
    kept = np.ones(table.frame.height, np.bool_)
    for name, values in request.where.items():
        if column := look_up(table.frame.columns, name):
            held = table.frame[column].unique().to_list() if column == "run" else []
            listed = [value for value in values if value in held] if isinstance(values, list) else []
            kept &= matching(table.frame, {name: listed or values})
    if not kept.any():
        raise InputError("no_rows", "No row meets all the conditions in where.", "/where")
    return table if kept.all() else replace(table, frame=take(table.frame, np.flatnonzero(kept)))


def _with_only_score(tables: Tables) -> tuple[Tables, list[str]]:
    """The column that holds each row's only score, and then the scores' names. Tasks may differ in them."""
    frames = [table.frame for table in tables.values()]
    filled = [[name for name in score_columns(f.columns) if f[name].count()] for f in frames]
    stems = ((name, name.rpartition(".")[0]) for names in filled for name in names)
    scores = list(dict.fromkeys(stem if _parts(frames[0], stem) else name for name, stem in stems))
    if not all(filled):
        detail = "A log holds no score per sample. For a corpus metric, name y_true, y_pred and metrics."
        raise InputError("unknown_column", detail, "/value")
    tool = frames[0][TOOL][0]
    numbers = frames[0].select(pl.selectors.numeric()).columns if tool == "helm" else []
    specific = [name for name in scores if name in numbers and not HELM_BOOKKEEPING.fullmatch(name)]
    if USUAL_SCORES.get(tool) in scores and not specific:
        return tables, [USUAL_SCORES[tool]]
    if len(scores) == 1:
        return tables, scores
    by_task = pl.concat(
        frame.filter(pl.col(name).is_not_null()).select("task", name=pl.lit(name)).unique()
        for frame, names in zip(frames, filled, strict=True)
        for name in names
    ).unique()
    if by_task["task"].is_duplicated().any() or any(direction_of(tool, name) != "higher" for name in scores):
        listed = quote_all(dict.fromkeys([*specific, *scores]))
        raise InputError(
            "value_required", f"The logs hold several scores: {listed}. Set value to one of them.", "/value"
        )
    merged = {
        key: replace(table, frame=table.frame.with_columns(pl.coalesce(names).alias(_MERGED)))
        for (key, table), names in zip(tables.items(), filled, strict=True)
    }
    return merged, [_MERGED, *scores]


def _one_of_each(request: PredictionsRequest, table: Table, scores: Sequence[str]) -> Table:
    """A task's runs or filters are never pooled. Filters that agree on every score count once."""
    frame, apart = table.frame, ["task"]
    if request.model_column and (column := look_up(frame.columns, request.model_column)):
        apart = list(dict.fromkeys([*apart, column]))
    for name in (name for name in ("run", "filter") if name in frame.schema and name not in apart):
        several = frame.filter(pl.col(name).n_unique().over(apart) > 1)
        if not several.height:
            continue
        columns = {column for score in scores if (column := look_up(frame.columns, score))}
        agree = (pl.col(column).n_unique().over(*apart, "doc_id") == 1 for column in columns)
        if name == "filter" and columns and several.select(pl.all_horizontal(agree).all()).item():
            first = frame.select(pl.col(name) == pl.col(name).first().over(apart)).to_series()
            frame = take(frame, np.flatnonzero(first.to_numpy()))
            continue
        task = several["task"][0]
        values = several.filter(pl.col("task") == task)[name].unique(maintain_order=True)
        others = set(frame.filter(pl.col("task") != task)[name]) - set(values)
        detail = (
            f"{table.name or 'The log'!r} has several {name}s of {quote(task)}: {quote_all(values)}. Choose with "
            f"where (--where {name}={values[-1]}), or set model_column to {name} to report them apart."
        )
        if others:
            detail += f" To keep the other tasks, list their {name}s too: {quote_all(sorted(others))}."
        raise InputError("ambiguous_log", detail, "/where")
    return replace(table, frame=frame)
