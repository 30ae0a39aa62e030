"""Ranking documents for a query. One without a grade is irrelevant, and one without a score was not retrieved."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from booteval.arrays import Floats, Indices
from booteval.errors import InputError, quote, quote_all
from booteval.metrics.metric import Metric
from booteval.metrics.retrieval import BY_QUERY, Hits, places_within
from booteval.metrics.sample import Sample
from booteval.metrics.statistics.tallies import tally_column
from booteval.tables.columns import Column, find, look_up
from booteval.tables.ids import comparable_ids, looked_up
from booteval.tables.table import Table
from booteval.tasks.items import Items, LongTables
from booteval.tasks.reading import Reading
from booteval.tasks.roles import RunRoles
from booteval.tasks.tallied import Tallied

_RANK = re.compile(r"(?i)(^|[\W_])(rank|position)$|^rank[\W_](?!score)")
"""The name of a column of places, where 1 is the best."""


class RankingTask(Tallied):
    """A row is a document, and the unit is a judged query."""

    name = "ranking"
    defaults = ("ndcg", "mrr", "map")
    shared = ("y_true", "query")
    outputs = ("y_score",)

    def items(self, long: LongTables) -> Items:
        ids = _ids(long)
        if any(run.table != long.base for run in long.runs) and not ids[1:]:
            raise InputError("id_required", "Set id to the column that names each row's document.", "/id")
        graded = {
            *long.shared["y_true"].names(),
            *(n for run in long.runs for n in run.outputs["y_score"].names()),
        }
        for role in (role for run in long.runs for role in run.further.values()):
            if role.table != long.base or graded.intersection(role.names()):
                detail = "Beside a ranking's metrics, a formula reads only what describes a whole query. Send it apart."
                raise InputError("metric_unsuited", detail, "/metrics")
        if ids[1:]:
            _require_once(base := long.tables[long.base], comparable_ids([base], ids)[0], ids[1])
            long = replace(long, tables={**long.tables, long.base: _with_all_judgments(long, ids)})
        truth = long.column(long.shared["y_true"])
        if not (judged := ~np.isnan(truth.numbers())).any():
            raise InputError(
                "no_rows", f"Column {quote(truth.series.name)} is empty. Name another.", "/y_true"
            )
        return long.by_item(ids[0], "/query", judged)

    def read(self, reading: Reading) -> list[Sample]:
        items, samples = reading.items, []
        grade = items.long.column(reading.truth).numbers()
        ideal = _ranked(len(items), items.item_of[items.long.base], grade, grade, None)
        for run in reading.runs:
            hits = _run_hits(reading, run, grade)
            if absent := np.count_nonzero(hits.retrieved == 0):
                message = (
                    f"{quote(run.model)} ranks nothing for {absent:,} of the judged queries. They score 0."
                )
                reading.notices.append(("unranked_queries", message))
            samples.append(scored(hits, ideal, self.metrics(reading)))
        return samples


def scored(hits: Hits, ideal: Hits, metrics: Sequence[Metric]) -> Sample:
    """A row for each query, with each metric's value."""
    output = hits.per_query(hits.grade / np.sqrt(hits.rank))
    columns = {"y_true": ideal.per_query(ideal.grade), "y_pred": output, "y_score": output}
    values = {tally_column(m.name, m.arguments): BY_QUERY[m.name](hits, ideal, m.arguments) for m in metrics}
    return Sample(columns | values)


def _ids(long: LongTables) -> list[str]:
    """The column of queries, and then any that name the documents."""
    query, columns = long.column(long.shared["query"]).series.name, long.tables[long.base].frame.columns
    return [query, *(name for name in long.id_columns if find(columns, name, "/id") != query)]


def _run_hits(reading: Reading, run: RunRoles, grade: Floats) -> Hits:
    items = reading.items
    long, ids = items.long, _ids(items.long)
    base, table, column = long.tables[long.base], long.tables[run.table], long.column(run.outputs["y_score"])
    score, name = column.numbers(), column.series.name
    question = f"{run.model} ranks by {name}"
    if _RANK.search(name) and reading.learn(question, lambda: not (score % 1 > 0).any()):
        score = -score
    judged, retrieved = comparable_ids([base, table], ids)
    if run.table != long.base:
        _require_once(table, retrieved, ids[1])
        grade = looked_up(retrieved, judged.filter(grade > 0), grade[grade > 0], 0)
        if (
            reading.is_learning
            and not grade.any()
            and retrieved[:, 1:].join(judged[:, 1:], judged.columns[1:], "semi").is_empty()
        ):
            detail = (
                f"No document in {table.name!r} is judged in {base.name!r}: one has {quote(retrieved[0, 1])}, and "
                f"the other {quote(judged[0, 1])}. Spell the ids alike, or give this run's judgments."
            )
            raise InputError("missing_id", detail, "/id")
    return _ranked(len(items), items.item_of[run.table], score, grade, retrieved[:, 1:] if ids[1:] else None)


def _with_all_judgments(long: LongTables, ids: list[str]) -> Table:
    """The base table. Where each model's rows hold their own grades, it gains the documents that only others have."""
    base, truth = long.tables[long.base], long.column(long.shared["y_true"]).series.name
    scores = {name for run in long.runs if run.table == long.base for name in run.outputs["y_score"].names()}
    others = [long.tables[key].frame for key in sorted({run.table for run in long.runs} - {long.base})]
    frames = [base.frame]
    for other in (other for other in others if scores and look_up(other.columns, truth)):
        spelled = {name: look_up(other.columns, name) for name in base.frame.columns if name not in scores}
        frames.append(other.select(**{name: theirs for name, theirs in spelled.items() if theirs}))
    if not frames[1:]:
        return base
    frame, keys = pl.concat(frames, how="diagonal_relaxed"), [find(base.frame.columns, n, "/id") for n in ids]
    frame = frame.with_columns(
        pl.Series(truth, Column.of(frame, truth, "/y_true").numbers(), nan_to_null=True)
    )
    grade = pl.col(truth).min().over(keys)
    if (differing := frame.filter(pl.col(truth) != grade)).height:
        detail = f"The models' rows give {quote_all(differing.select(keys).row(0))} different grades."
        raise InputError("truth_differs", f"{detail} Evaluate all models on one test set.", "/y_true")
    return replace(base, frame=frame.with_columns(grade).unique(keys, keep="first", maintain_order=True))


def _require_once(table: Table, keys: pl.DataFrame, document: str) -> None:
    hashes = np.sort(keys.hash_rows().to_numpy())
    if (hashes[1:] == hashes[:-1]).any():
        problem = f"is listed twice for one query in {table.name!r}. Keep one."
        Column.of(table.frame, document, "/id").refuse(
            keys.is_duplicated().to_numpy(), "duplicate_id", problem
        )


def _ranked(queries: int, query: Indices, score: Floats, grade: Floats, names: pl.DataFrame | None) -> Hits:
    """Among equal scores the name that is last in the alphabet comes first, as in trec_eval.

    Without names the least relevant does, since the order of the rows may give the grades away.
    """
    rows = np.flatnonzero((query >= 0) & ~np.isnan(score))
    retrieved = np.bincount(query[rows], minlength=queries)
    same, falls = np.diff(query[rows]) == 0, np.diff(score[rows])
    is_sorted = not (falls[same] > 0).any() and len(rows) - same.sum() <= np.count_nonzero(retrieved)
    if not is_sorted:  # a run's file usually is
        keys = pl.DataFrame({"query": query[rows], "score": -score[rows]})
        rows = rows[keys.select(pl.arg_sort_by("query", "score")).to_series().to_numpy()]
        same, falls = np.diff(query[rows]) == 0, np.diff(score[rows])
    tied = np.append(False, same & (falls == 0))[: len(rows)]
    if len(places := np.flatnonzero(tied | np.roll(tied, -1))):
        ties = rows[places]
        last = (
            pl.DataFrame({"0": -np.nan_to_num(grade[ties])}) if names is None else names[ties].cast(pl.String)
        )
        keys = last.with_columns(group=-np.cumsum(~tied[places]), row=ties)
        rows[places] = keys.sort("group", *last.columns, descending=True)["row"].to_numpy()
    rank = places_within(np.cumsum(np.append(False, ~same))[: len(rows)])
    hits = np.flatnonzero(grade[rows] > 0)
    hits = hits[np.argsort(query[rows[hits]], kind="stable")]
    starts = np.append(np.flatnonzero(~tied), len(rows))
    equal = starts.searchsorted(hits, "right")
    mean_rank = rank[starts[equal - 1]] + (starts[equal] - starts[equal - 1] - 1) / 2
    return Hits(retrieved, query[rows[hits]], rank[hits], mean_rank, grade[rows[hits]])


TASKS = [RankingTask()]
