"""From a row per document to a row per judged query."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from booteval.arrays import Array, Floats
from booteval.errors import InputError, quote, quote_all
from booteval.jobs.predictions.pairing import comparable_ids
from booteval.jobs.predictions.roles import Roles
from booteval.metrics.retrieval import places_within
from booteval.resampling.sampling import design_columns
from booteval.schema.predictions import PredictionsRequest
from booteval.tables.columns import Column, find, look_up
from booteval.tables.selection import take
from booteval.tables.table import Table, Tables
from booteval.tasks.reading import Role

_RANK = re.compile(r"(?i)(^|[\W_])(rank|position)$|^rank[\W_](?!score)")
"""The name of a column of places, where 1 is the best."""


@dataclass(frozen=True)
class Queries:
    """`frame` has each query's first row of the base table."""

    frame: pl.DataFrame
    rankings: dict[tuple[str, str], pl.Series]
    """By table and column: each query's hits, or null where a run lacks the query."""


def by_query(request: PredictionsRequest, tables: Tables, roles: Roles) -> Queries:
    """A document without a grade is irrelevant, and one without a score was not retrieved."""
    base, name = tables[roles.base], _only(roles.shared["query"])
    documents = [own for own in roles.id_columns if find(base.frame.columns, own, "/id") != name]
    if roles.paired and not documents:
        raise InputError("id_required", "Set id to the column that names each row's document.", "/id")
    if documents:
        _require_once(base, comparable_ids([base], [name, *documents])[0], documents[0])
        base = _with_all_judgments(tables, roles, [name, *documents])
        tables = {**tables, roles.base: base}
    truth = Column.of(base.frame, _only(roles.shared["y_true"]), "/y_true")
    grade, code = truth.numbers(), Column.of(base.frame, name, "/query").groups()
    judged = np.bincount(code, ~np.isnan(grade)) > 0
    if not judged.any():
        raise InputError("no_rows", f"Column {quote(truth.series.name)} is empty. Name another.", "/y_true")
    query, first = np.where(judged, np.cumsum(judged) - 1, -1)[code], np.unique(code, return_index=True)[1]
    for pointer, own in _of_whole_queries(request, roles):
        values = (column := Column.of(base.frame, own, pointer)).codes()[0]
        problem = "is not what the query's first row has. Queries are scored whole, so give each one value."
        column.refuse(values != values[first][code], "split_item", problem)
    frame = base.frame
    for own in roles.ids():  # the id of a query's first document must not group the queries
        values = Column.of(frame, own, "/independent").codes()[0]
        if (values != values[first][code]).any():
            frame = frame.with_columns(pl.int_range(pl.len()).alias(own))
    first = first[judged]

    rankings = {(roles.base, truth.series.name): _ranked(len(first), query, grade, grade, None)}
    for run in roles.runs:
        role, table = run.outputs["y_score"], tables[run.table]
        score = Column.of(table.frame, _only(role), role.pointer).numbers()
        if _RANK.search(_only(role)) and not (score % 1 > 0).any():
            score = -score
        ours, theirs = comparable_ids([base, table], [name, *documents])
        own_query, own_grade = query, grade
        if run.table != roles.base:
            _require_once(table, theirs, documents[0])
            own_query = _looked_up(theirs[:, :1], ours[first, :1], np.arange(len(first)), -1)
            own_grade = _looked_up(theirs, ours.filter(grade > 0), grade[grade > 0], 0)
            if own_query.max() < 0:
                detail = f"{table.name!r} has none of the queries in {base.name!r}. Spell them alike."
                raise InputError("missing_id", detail, "/query")
            if not own_grade.any() and theirs[:, 1:].join(ours[:, 1:], theirs.columns[1:], "semi").is_empty():
                detail = (
                    f"No document in {table.name!r} is judged in {base.name!r}: one has {quote(theirs[0, 1])}, and "
                    f"the other {quote(ours[0, 1])}. Spell the ids alike, or give this run's judgments."
                )
                raise InputError("missing_id", detail, "/id")
        names = theirs[:, 1:] if documents else None
        rankings[run.table, _only(role)] = _ranked(len(first), own_query, score, own_grade, names)
    order = np.argsort(first)  # the queries' order in the file, which blocks follow
    return Queries(take(frame, first[order]), {key: own.gather(order) for key, own in rankings.items()})


def _with_all_judgments(tables: Tables, roles: Roles, ids: list[str]) -> Table:
    """The base table. Where each model's rows hold their own grades, it gains the documents that only others have."""
    base, truth = tables[roles.base], _only(roles.shared["y_true"])
    own_scores = {_only(run.outputs["y_score"]) for run in roles.runs if run.table == roles.base}
    others = [tables[key] for key in roles.paired if look_up(tables[key].frame.columns, truth)]
    if not own_scores or not others:
        return base
    frames = [base.frame]
    for other in others:
        found = {
            name: look_up(other.frame.columns, name) for name in base.frame.columns if name not in own_scores
        }
        frames.append(other.frame.select(pl.col(own).alias(name) for name, own in found.items() if own))
    frame, keys = (
        pl.concat(frames, how="diagonal_relaxed"),
        [find(base.frame.columns, own, "/id") for own in ids],
    )
    frame = frame.with_columns(
        pl.Series(truth, Column.of(frame, truth, "/y_true").numbers(), nan_to_null=True)
    )
    grade = pl.col(truth).min().over(keys)
    if (differing := frame.filter(pl.col(truth) != grade)).height:
        detail = f"The models' rows give {quote_all(differing.select(keys).row(0))} different grades."
        raise InputError("truth_differs", f"{detail} Evaluate all models on one test set.", "/y_true")
    return replace(base, frame=frame.with_columns(grade).unique(keys, keep="first", maintain_order=True))


def _of_whole_queries(request: PredictionsRequest, roles: Roles) -> Iterator[tuple[str, str]]:
    """The columns that must have one value per query, each after its pointer."""
    yield from design_columns(request).items()
    yield from (("/slices", name) for name in roles.slices)
    if request.average_over:
        yield "/average_over", request.average_over
    for role in (role for run in roles.runs for role in run.further.values()):
        if role.table != roles.base or _only(role) in [*roles.shared["y_true"].names(), *_scores(roles)]:
            detail = "Beside a ranking's metrics, a formula reads only what describes a whole query. Send it apart."
            raise InputError("metric_unsuited", detail, "/metrics")
        yield role.pointer, _only(role)


def _scores(roles: Roles) -> list[str]:
    return [_only(run.outputs["y_score"]) for run in roles.runs]


def _only(role: Role) -> str:
    if not isinstance(role.columns, str):
        detail = "A ranking takes one column here, and a row for each query and document."
        raise InputError("invalid_columns", detail, role.pointer)
    return role.columns


def _require_once(table: Table, keys: pl.DataFrame, document: str) -> None:
    hashes = np.sort(keys.hash_rows().to_numpy())
    if (hashes[1:] == hashes[:-1]).any():
        problem = f"is listed twice for one query in {table.name!r}. Keep one."
        Column.of(table.frame, document, "/id").refuse(
            keys.is_duplicated().to_numpy(), "duplicate_id", problem
        )


def _looked_up(keys: pl.DataFrame, known: pl.DataFrame, values: Array, default: int) -> Array:
    joined = keys.join(known.with_columns(value=values), keys.columns, "left", maintain_order="left")
    return joined["value"].fill_null(default).to_numpy()


def _ranked(
    queries: int, query: Array, score: Floats, grade: Floats, names: pl.DataFrame | None
) -> pl.Series:
    """Among equal scores the name that is last in the alphabet comes first, as in trec_eval.

    Without names the least relevant does, since the order of the rows may give the grades away.
    """
    rows = np.flatnonzero((query >= 0) & ~np.isnan(score))
    own, falls = query[rows], np.diff(score[rows])
    same = own[1:] == own[:-1]
    sizes = np.bincount(own, minlength=queries)
    if (falls[same] > 0).any() or len(own) - same.sum() > np.count_nonzero(sizes):  # a run's file is sorted
        order = pl.DataFrame({"query": own, "score": -score[rows]}).select(pl.arg_sort_by("query", "score"))
        rows = rows[order.to_series().to_numpy()]
        own, falls = query[rows], np.diff(score[rows])
        same = own[1:] == own[:-1]
    tied = np.append(False, same & (falls == 0))[: len(rows)]
    if len(places := np.flatnonzero(tied | np.roll(tied, -1))):
        ties = rows[places]
        last = (
            pl.DataFrame({"0": -np.nan_to_num(grade[ties])}) if names is None else names[ties].cast(pl.String)
        )
        keys = last.with_columns(group=-np.cumsum(~tied[places]), row=ties)
        rows[places] = keys.sort("group", *last.columns, descending=True)["row"].to_numpy()
    stretch = np.cumsum(np.append(False, ~same))[: len(rows)]
    hit = grade[rows] > 0
    hits = pl.DataFrame({"query": own[hit], "rank": places_within(stretch)[hit], "grade": grade[rows[hit]]})
    lists = hits.group_by("query").agg(hits=pl.struct("rank", "grade"))
    every = pl.DataFrame({"query": np.arange(queries, dtype=own.dtype), "ranked": sizes > 0})
    joined = every.join(lists, "query", "left", maintain_order="left")
    return joined.select(pl.when("ranked").then(pl.col("hits").fill_null([]))).to_series()
