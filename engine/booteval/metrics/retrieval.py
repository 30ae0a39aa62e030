"""Metrics of a ranking of documents, as trec_eval defines them. Each is a mean over the judged queries."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from booteval.arrays import Bools, Floats, Indices
from booteval.metrics.metric import (
    Arguments,
    Metric,
    Parameter,
    Reads,
)
from booteval.metrics.statistics.sums import SHARE, mean_of
from booteval.metrics.statistics.tallies import of_totals, tallied


def places_within(group: Indices) -> Indices:
    """From 1, for sorted groups."""
    sizes = np.bincount(group)
    places: Indices = np.arange(1, len(group) + 1) - (np.cumsum(sizes) - sizes)[group]
    return places


@dataclass(frozen=True)
class Hits:
    """The documents of a ranking whose grade is above 0, by query and then by rank."""

    retrieved: Indices
    """How many documents each query has, with the irrelevant ones."""
    query: Indices
    rank: Indices
    mean_rank: Floats
    """Of all documents with the hit's score."""
    grade: Floats

    def per_query(self, values: Floats | Bools) -> Floats:
        """The sum of a value of each hit."""
        return np.bincount(self.query, values, len(self.retrieved)).astype(np.float64)

    def relevant(self, arguments: Arguments) -> "Hits":
        """Those whose grade counts."""
        kept = self.grade >= arguments["relevant"]
        return Hits(self.retrieved, self.query[kept], self.rank[kept], self.mean_rank[kept], self.grade[kept])


def _share(part: Floats, whole: Floats) -> Floats:
    """A query without any relevant document scores 0."""
    return np.minimum(part / np.where(whole > 0, whole, 1), 1)


def _ndcg(run: Hits, ideal: Hits, arguments: Arguments) -> Floats:
    ours, best = (
        h.per_query((h.rank <= arguments["k"]) * h.grade / np.log2(1 + h.rank)) for h in (run, ideal)
    )
    return _share(ours, best)


def _reciprocal_rank(run: Hits, _: Hits, arguments: Arguments) -> Floats:
    hits = run.relevant(arguments)
    return hits.per_query(((places_within(hits.query) == 1) & (hits.rank <= arguments["k"])) / hits.rank)


def _relevant_within(run: Hits, arguments: Arguments) -> Floats:
    return run.per_query((run.grade >= arguments["relevant"]) & (run.rank <= arguments.get("k", np.inf)))


def _average_precision(run: Hits, ideal: Hits, arguments: Arguments) -> Floats:
    hits = run.relevant(arguments)
    precisions = places_within(hits.query) / hits.rank * (hits.rank <= (arguments["k"] or np.inf))
    return _share(hits.per_query(precisions), _relevant_within(ideal, {"relevant": arguments["relevant"]}))


def _recall(run: Hits, ideal: Hits, arguments: Arguments) -> Floats:
    return _share(
        _relevant_within(run, arguments), _relevant_within(ideal, {"relevant": arguments["relevant"]})
    )


def _auc(run: Hits, _: Hits, arguments: Arguments) -> Floats:
    """`[queries, 2]`: the AUC times its weight, and that weight: the documents, where both kinds are among them."""
    hits = run.relevant(arguments)
    relevant = hits.per_query(hits.rank > 0)
    pairs = relevant * (run.retrieved - relevant)
    wrong = hits.per_query(hits.mean_rank) - relevant * (relevant + 1) / 2
    weight = (pairs > 0) * run.retrieved
    return np.column_stack([weight * (1 - wrong / np.maximum(pairs, 1)), weight])


BY_QUERY: dict[str, Callable[[Hits, Hits, Arguments], Floats]] = {
    "ndcg": _ndcg,
    "mrr": _reciprocal_rank,
    "map": _average_precision,
    "precision_at": lambda run, _, arguments: _relevant_within(run, arguments) / arguments["k"],
    "recall_at": _recall,
    "hit_rate": lambda run, _, arguments: np.minimum(_relevant_within(run, arguments), 1),
    "gauc": _auc,
}
"""From a run and the ideal ranking to each query's score."""

_K = {"k": Parameter(10, 0, 1e9, whole=True)}
_RELEVANT = {"relevant": Parameter(1, 0, 1e9, quiet=True)}
_metric = partial(Metric, family="ranking", reads=Reads(("ranking", "recommendation"), "y_score"))

METRICS = [
    _metric(name, title, description, parameters=parameters, computation=mean_of(tallied(name)))
    for name, title, description, parameters in [
        (
            "ndcg",
            "nDCG",
            "The grades of the first `k`, each over log₂(1 + rank), as a share of the best possible.",
            _K,
        ),
        (
            "mrr",
            "Mean reciprocal rank",
            "1 over the first relevant rank, or 0 past `k`.",
            _K | _RELEVANT,
        ),
        (
            "map",
            "Mean average precision",
            "The mean over the relevant documents of the precision at each, which is 0 past any `k`.",
            {"k": Parameter(0, 0, 1e9, whole=True, quiet=True)} | _RELEVANT,
        ),
        (
            "precision_at",
            "Precision at k",
            "The share of the first `k` places that are relevant.",
            _K | _RELEVANT,
        ),
        (
            "recall_at",
            "Recall at k",
            "The share of the relevant documents among the first `k`.",
            _K | _RELEVANT,
        ),
    ]
]
METRICS += [
    _metric(
        "hit_rate",
        "Hit rate",
        "The share of queries with a relevant document among the first `k`. For labels, the name means `recall`.",
        parameters=_K | _RELEVANT,
        computation=mean_of(tallied("hit_rate")),
        interval=SHARE,
    ),
    _metric(
        "gauc",
        "Group AUC",
        "Each query's AUC, weighted by its documents. A query with only one kind of them is left out.",
        reads=Reads(("ranking",), "y_score"),
        parameters=_RELEVANT,
        computation=of_totals(tallied("gauc"), lambda totals: totals[0] / totals[1]),
        undefined_since="no query has both a relevant and an irrelevant document",
    ),
]
