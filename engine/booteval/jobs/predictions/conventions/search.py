"""Relevance judgments and runs in files of their own: a query, a document and a number in each row."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from booteval.errors import InputError
from booteval.jobs.predictions.roles import Names
from booteval.jobs.predictions.stated import models_of
from booteval.limits import Limits
from booteval.metrics.registry import stated_metrics
from booteval.resampling.sampling import design_columns
from booteval.schema.predictions import PredictionsRequest
from booteval.tables.columns import Column, bare
from booteval.tables.logs import QUERY_AND_DOCUMENT
from booteval.tables.options import ONLY_COLUMN
from booteval.tables.table import INLINE, Tables

# As TREC's files are read, and as BEIR, ranx, ir_measures and PyTerrier name them.
_QUERY = ("query", "queryid", "qid")
_DOCUMENT = ("docid", "corpusid", "docno")
_GRADE = ("ytrue", "relevance", "label")
_NUMBER = (*_GRADE, "yscore", "rank", "score")


def _triple(names: Sequence[str]) -> list[str]:
    """A table's query, document and number, if it has just those."""
    triple = [name for kind in (_QUERY, _DOCUMENT, _NUMBER) for name in names if bare(name) in kind]
    return triple if len(triple) == len(names) == 3 and bare(triple[1]) in _DOCUMENT else []


def applies(request: PredictionsRequest, names: Names) -> bool:
    """Unless the request is for some other job, whose columns happen to be called so."""
    models = models_of(request).values()
    grouping = {*request.sliced_columns(), *design_columns(request).values()}
    numbers = [bare(triple[2]) for columns in names.values() if (triple := _triple(columns))]
    is_unread = not (request.id or request.query) and any(ONLY_COLUMN in each for each in names.values())
    return (
        any(number not in _GRADE or is_unread for number in numbers)
        and (
            len(names) > 1 or any("query" in columns and "score" not in columns for columns in names.values())
        )
        and not (request.model_column or request.y_true or any(m.value or m.y_score for m in models))
        and request.task in (None, "ranking")
        and all(metric.suits("ranking") for metric in stated_metrics(request))
        and bool(request.metrics or not grouping)
    )


def apply(request: PredictionsRequest, tables: Tables, limits: Limits) -> tuple[PredictionsRequest, Tables]:
    """Judgments that were given as if they were a model's are the truth."""
    triples = {key: triple for key, table in tables.items() if (triple := _triple(table.frame.columns))}
    for table in tables.values():
        if ONLY_COLUMN in table.frame.schema and not (request.id or request.query):
            detail = (
                f"{table.name or 'A file'!r} has no header, and is not laid out as TREC's or MS MARCO's files are. "
                "Put tabs between its fields, or add a header such as query,doc_id,rank or query,doc_id,relevance."
            )
            raise InputError("missing_header", detail, "/data")
    judgments = [key for key, triple in triples.items() if bare(triple[2]) in _GRADE]
    truth = request.dataset or (INLINE if INLINE in tables else judgments[0] if judgments else None)
    if truth is None or len(tables) == 1:
        detail = "A run needs its relevance judgments. Give the qrels as the truth (--truth PATH)."
        raise InputError("no_data", detail, "/data")
    renamed = dict(tables)
    for key, (query, document, number) in triples.items():
        frame = tables[key].frame.rename(dict(zip((query, document), QUERY_AND_DOCUMENT, strict=True)))
        if bare(number) == "rank":
            scores = pl.Series(number, -Column.of(frame, number, "/y_score").numbers(), nan_to_null=True)
            frame = frame.with_columns(scores)
        is_truth = bare(number) in _GRADE or (key == truth and bare(number) == "score")
        renamed[key] = replace(tables[key], frame=frame.rename({number: "y_true" if is_truth else "y_score"}))
    changes: dict[str, Any] = {"query": "query", "id": "doc_id"}
    if truth not in triples:
        changes = {"query": request.query or "query", "id": request.id or "doc_id"}
    if request.models and truth != INLINE and not request.dataset:
        models = {name: model for name, model in request.models.items() if model.dataset != truth}
        changes |= {"dataset": truth, "models": models}
    return request.model_copy(update=changes), renamed
