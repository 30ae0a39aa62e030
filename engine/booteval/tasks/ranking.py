"""Ranking documents for a query."""

import numpy as np
import polars as pl

from booteval.errors import quote
from booteval.metrics.retrieval import BY_QUERY, Hits
from booteval.metrics.sample import Sample
from booteval.metrics.statistics.tallies import tally_column
from booteval.tasks.reading import Reading
from booteval.tasks.tallied import Tallied


def _hits(rankings: pl.Series) -> Hits:
    sizes = rankings.list.len().fill_null(0).to_numpy().astype(np.intp)
    flat = rankings.filter(sizes > 0).explode().struct.unnest()
    return Hits(
        len(sizes), np.repeat(np.arange(len(sizes)), sizes), flat["rank"].to_numpy(), flat["grade"].to_numpy()
    )


class Ranking(Tallied):
    """A row is a query by the time that it is read. `y_true` and `y_score` list their hits' `rank` and `grade`."""

    name = "ranking"
    defaults = ("ndcg", "mrr", "map")
    shared = ("y_true", "query")
    outputs = ("y_score",)

    def read(self, reading: Reading) -> list[Sample]:
        ideal, samples = _hits(reading.one(reading.truth).series), []
        truth = ideal.per_query(ideal.grade)
        for run in reading.runs:
            rankings = reading.one(run.outputs["y_score"]).series
            if absent := rankings.null_count():
                message = (
                    f"{quote(run.model)} ranks nothing for {absent:,} of the judged queries. They score 0."
                )
                reading.notices.append(("unranked_queries", message))
            hits = _hits(rankings)
            columns = {"y_true": truth, "y_score": hits.per_query(hits.grade / np.sqrt(hits.rank))}
            for metric in self.metrics(reading):
                scores = BY_QUERY[metric.name](hits, ideal, metric.arguments)
                columns[tally_column(metric.name, metric.arguments)] = scores
            samples.append(Sample(columns))
        return samples


TASKS = [Ranking()]
