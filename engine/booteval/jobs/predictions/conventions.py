"""What a request need not say about evaluation logs and TREC's files, since their layout says it."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from booteval.errors import InputError, quote, quote_all
from booteval.jobs.predictions.roles import check_predictions
from booteval.limits import Limits
from booteval.metrics.registry import stated_metrics
from booteval.resampling.sampling import design_columns
from booteval.schema.datasets import TableSummary
from booteval.schema.predictions import PredictionsRequest
from booteval.tables.columns import look_up
from booteval.tables.logs import ITEM, QRELS, RUN, TOOL, score_columns
from booteval.tables.selection import matching, take
from booteval.tables.table import INLINE, Table, Tables

_SCORE = "score"
_MAY_BE_BAD = re.compile(
    r"(?i)error|loss|perplex|brier|toxic|harm|bias|halluc|refus|attack|jailbr|cost|latency|distance|diff"
    r"|(?<![a-z])(wer|cer|ter|asr|mse|rmse|mae|time|bits|tokens)(?![a-z])"
)
"""A score of such a name gets no direction unless the request states one."""


def _are_logs(names: Collection[Collection[str]]) -> bool:
    return bool(names) and all({TOOL, *ITEM} <= set(own) for own in names)


def _for_trec(request: PredictionsRequest, names: Mapping[str, Sequence[str]]) -> PredictionsRequest:
    """Judgments that were given as if they were a model's are the truth."""
    runs = [key for key, own in names.items() if set(own) == set(RUN)]
    qrels = [key for key, own in names.items() if set(own) == set(QRELS)]
    if not runs or request.model_column or request.value or request.task not in (None, "ranking"):
        return request
    grouping = {*request.sliced_columns(), *design_columns(request).values()}
    if not all(metric.suits("ranking") for metric in stated_metrics(request)) or (
        grouping and not request.metrics
    ):
        return request  # some other job, whose columns happen to be called so
    if len(runs) == len(names):
        detail = "A run needs its relevance judgments. Give the qrels as the truth (--truth PATH)."
        raise InputError("no_data", detail, "/data")
    changes: dict[str, Any] = {"query": request.query or "query", "id": request.id or "doc_id"}
    if len(qrels) == 1 and request.models and not request.dataset and INLINE not in names:
        models = {name: model for name, model in request.models.items() if model.dataset != qrels[0]}
        changes |= {"dataset": qrels[0], "models": models}
    return request.model_copy(update=changes)


def check_with_conventions(
    request: PredictionsRequest, summaries: Mapping[str, TableSummary], limits: Limits
) -> dict[str, list[str]]:
    """As `check_predictions`. Only its rows tell what a log's job is, so a log is loaded whole."""
    names = {key: [column.name for column in summary.columns] for key, summary in summaries.items()}
    if _are_logs(names.values()):
        return names
    return check_predictions(_for_trec(request, names), summaries, limits)


def with_conventions(
    request: PredictionsRequest, tables: Tables, limits: Limits
) -> tuple[PredictionsRequest, Tables]:
    """The request with what it leaves open filled in, and the tables that go with that."""
    names = {key: table.frame.columns for key, table in tables.items()}
    if not _are_logs(names.values()):
        return _for_trec(request, names), tables
    tables = {key: _selected(request, table) for key, table in tables.items()}
    changes: dict[str, Any] = {"where": {}, "id": request.id or list(ITEM)}
    if unknown := [name for name in request.where if not any(look_up(own, name) for own in names.values())]:
        changes["where"] = {name: request.where[name] for name in unknown}  # which is refused later

    models = list((request.models or {"": request}).values())
    stated = [run.value for model in models for run in model.runs or [model] if run.value]
    unstated = [model for model in models if not (model.value or model.y_pred or model.y_score or model.runs)]
    if unstated and (not request.metrics or any(m.reads.output == "value" for m in stated_metrics(request))):
        tables, stated = _with_only_score(tables)
        if request.models:
            changes["models"] = {
                name: model.model_copy(update={"value": stated[0]}) if model in unstated else model
                for name, model in request.models.items()
            }
        else:
            changes["value"] = stated[0]
    if stated and not request.better and not any(map(_MAY_BE_BAD.search, stated)):
        changes["better"] = "higher"
    tables = {key: _one_of_each(request, table, stated) for key, table in tables.items()}

    frames = [table.frame for table in tables.values()]
    if "slices" not in request.model_fields_set and 1 < frames[0]["task"].n_unique() <= limits.max_slices:
        changes["slices"] = ["task"]
    repeated = any("epoch" in frame.schema and frame["epoch"].n_unique() > 1 for frame in frames)
    if not (repeated or request.id or request.cluster or request.block):
        changes["independent"] = True  # each task numbers its documents from 0, which makes no clusters
    return request.model_copy(update=changes), tables


def _selected(request: PredictionsRequest, table: Table) -> Table:
    """`where` comes first, since it may settle what would have to be asked.

    One list may name each log's own run, so a log need hold only one of the values.
    """
    kept = np.ones(table.frame.height, np.bool_)
    for name, values in request.where.items():
        if column := look_up(table.frame.columns, name):
            held = table.frame[column].unique().to_list() if column == "run" else []
            own = [value for value in values if value in held] if isinstance(values, list) else []
            kept &= matching(table.frame, {name: own or values})
    if not kept.any():
        raise InputError("no_rows", "No row meets all the conditions in where.", "/where")
    return table if kept.all() else replace(table, frame=take(table.frame, np.flatnonzero(kept)))


def _with_only_score(tables: Tables) -> tuple[Tables, list[str]]:
    """The column that holds each row's only score, and then the scores' names. Tasks may differ in them."""
    frames = [table.frame for table in tables.values()]
    filled = [[name for name in score_columns(f.columns) if f[name].null_count() < f.height] for f in frames]
    scores = list(dict.fromkeys(name for own in filled for name in own))
    if not all(filled):
        detail = "A log holds no score per sample. For a corpus metric, name y_true, y_pred and metrics."
        raise InputError("unknown_column", detail, "/value")
    if len(scores) == 1:
        return tables, scores
    by_task = pl.concat(
        frame.filter(pl.col(name).is_not_null()).select("task", name=pl.lit(name)).unique()
        for frame, own in zip(frames, filled, strict=True)
        for name in own
    ).unique()
    if by_task["task"].is_duplicated().any() or any(map(_MAY_BE_BAD.search, scores)):
        detail = f"The logs hold several scores: {quote_all(scores)}. Set value to one of them."
        raise InputError("value_required", detail, "/value")
    merged = {
        key: replace(table, frame=table.frame.with_columns(pl.coalesce(own).alias(_SCORE)))
        for (key, table), own in zip(tables.items(), filled, strict=True)
    }
    return merged, [_SCORE, *scores]


def _one_of_each(request: PredictionsRequest, table: Table, scores: Sequence[str]) -> Table:
    """A task's runs or filters are never pooled. Filters that agree on every score count once."""
    frame, apart = table.frame, ["task"]
    if request.model_column and (column := look_up(frame.columns, request.model_column)):
        apart = list(dict.fromkeys([*apart, column]))
    for name in (name for name in ("run", "filter") if name in frame.schema and name not in apart):
        several = frame.filter(pl.col(name).n_unique().over(apart) > 1)
        if not several.height:
            continue
        own = {column for score in scores if (column := look_up(frame.columns, score))}
        agree = (pl.col(column).n_unique().over(*apart, "doc_id") == 1 for column in own)
        if name == "filter" and own and several.select(pl.all_horizontal(agree).all()).item():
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
