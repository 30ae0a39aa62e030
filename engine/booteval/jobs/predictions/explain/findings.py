"""From the groups that the search picks to findings: each is scored as a slice is, at the level that is its share."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass

import numpy as np

from booteval.arrays import Bools, Floats
from booteval.comparison.corrections import baseline_of
from booteval.comparison.group_words import change_in_words, where_in_words
from booteval.digits import number, percent
from booteval.errors import quote_all
from booteval.intervals.interval import Interval, finite
from booteval.jobs.predictions.arrangement import Arrangement
from booteval.jobs.predictions.data import JobData
from booteval.jobs.predictions.explain.columns import searched_columns
from booteval.jobs.predictions.explain.row_values import best_value, explained_metrics, row_losses
from booteval.jobs.predictions.explain.search import MOST_FINDINGS, MOST_PAIRED, SIZEABLE, Group, Searcher
from booteval.jobs.predictions.inference import Inferences
from booteval.jobs.predictions.unlabelled import Labelling
from booteval.jobs.predictions.versus_rest import minus_rest
from booteval.jobs.slicing import Slicing
from booteval.metrics.metric import Metric
from booteval.schema.explanation import Finding, Search
from booteval.schema.predictions import PredictionsRequest

Infer = Callable[[PredictionsRequest, JobData], Inferences]
"""Runs a job to its inferences."""

_SIGNS = {"higher": -1, "lower": 1, "neither": 0}
_RESAMPLES = 2000  # the default intervals take only a spread from them
_SECONDS_PER_SUM = 3e-9


@dataclass(frozen=True)
class _Judged:
    """A group's interval, where a difference with this `sign` is harm."""

    group: Group
    sign: float
    rows: int
    interval: Interval

    @property
    def harm(self) -> list[float]:
        """The least and the most that it may be."""
        return sorted(self.sign * limit for limit in self.interval.at(self.group.alpha))


class Explainer:
    """A job's searches: one for each model but the baseline, and each explained metric. They share alpha."""

    def __init__(self, table: Arrangement, data: JobData) -> None:
        self._table, self._data, self._request = table, data, table.request
        models = list(data.runs)
        self._baseline = baseline_of(self._request, models) if models[1:] else None
        metrics = explained_metrics(self._request, data.metrics)
        self._searches = [
            (model, metric) for model in models if model != self._baseline for metric in metrics
        ]
        columns, rows = len(table.roles.explained()), data.sampling.rows
        self.seconds = (
            len(self._searches) * rows * (columns + min(columns, MOST_PAIRED) ** 2) * _SECONDS_PER_SUM
        )
        self.bytes = rows * (12 * columns + 100 + 40 * MOST_FINDINGS)

    def __call__(self, infer: Infer) -> tuple[list[Finding], list[Search]]:
        """The findings, with the largest share of the loss first, and what was searched."""
        self._columns, self._left_out = searched_columns(self._table, self._data)
        results = [self._search(model, metric, infer) for model, metric in self._searches]
        findings = [finding for of_search, _ in results for finding in of_search]
        return sorted(findings, key=lambda each: -(each.share or 0)), [search for _, search in results]

    def _search(self, model: str, metric: Metric, infer: Infer) -> tuple[list[Finding], Search]:
        data, baseline = self._data, self._baseline
        harm = row_losses(data, model, metric) - (row_losses(data, baseline, metric) if baseline else 0)
        alpha = (1 - self._request.confidence_level) / len(self._searches)
        either_way = _SIGNS[metric.scale.direction] == 0
        picked, doubtful, groups = list[Group](), list[Group](), 0
        if self._columns:
            searcher = Searcher(
                self._columns, harm, data.sampling, alpha, relative=bool(baseline), either_way=either_way
            )
            picked = list(searcher.picked())
            doubtful = list(filter(None, [searcher.doubtful]))
            groups = searcher.groups
        clear = [each for each in self._judged(model, metric, picked, infer) if each.harm[0] > 0]
        has_shares = not either_way if baseline else best_value(metric) is not None
        shares = (
            self._shares(harm, [each.group.rows for each in clear]) if has_shares else [None] * len(clear)
        )
        findings = [self._finding(model, metric, *pair) for pair in zip(clear, shares, strict=True)]
        bounds = [] if clear else [each.harm[1] for each in self._judged(model, metric, doubtful, infer)]
        could_miss = finite(np.max([0, *bounds])) if bounds else None
        columns = list(dict.fromkeys(each.column for each in self._columns))
        return findings, Search(
            model=model,
            metric=metric.key,
            columns=columns,
            left_out=self._left_out,
            groups=groups,
            could_miss=could_miss,
            message=self._summary(
                model, metric, f"{groups:,} groups of {quote_all(columns)}", clear, could_miss
            ),
        )

    def _judged(self, model: str, metric: Metric, groups: Sequence[Group], infer: Infer) -> list[_Judged]:
        """By the job itself, with these groups as its slices. Only the default method reaches such levels."""
        if not groups:
            return []
        data, baseline = copy(self._data), self._baseline
        runs = {name: data.runs[name] for name in filter(None, (baseline, model))}
        data.samples = [data.samples[run] for of_model in runs.values() for run in of_model]
        places = iter(range(len(data.samples)))
        data.runs = {name: [next(places) for _ in of_model] for name, of_model in runs.items()}
        data.metrics, data.labelling = [metric], Labelling()  # the samples have its weights already
        data.slicings = [Slicing((~g.rows).astype(np.int32), [{"": "in"}, {"": "out"}]) for g in groups]
        simplified = {"method": "auto", "select": None, "n_resamples": _RESAMPLES}
        inferences, judged = infer(self._request.model_copy(update=simplified), data), []
        for part, group in zip(range(1, len(inferences.shown), 2), groups, strict=True):
            if baseline:
                interval = inferences.contrast(model, baseline, 0, part).interval
            else:
                interval = minus_rest(inferences, model, 0, inferences.shown[part])
            sign = _SIGNS[metric.scale.direction] or np.sign(interval.estimate)
            judged.append(_Judged(group, sign, inferences.parts[part][1], interval))
        return judged

    def _shares(self, harm: Floats, groups: Sequence[Bools]) -> list[float | None]:
        """All that was lost is the loss in the groups, and any net loss on the other rows."""
        mass = self._data.samples[0].mass
        lost = harm if mass is None else harm * mass
        inside = np.any([np.zeros(len(harm), np.bool_), *groups], axis=0)
        total = lost[inside].sum() + max(lost[~inside].sum(), 0)
        return [min(max(lost[rows].sum() / total, 0), 1) if total > 0 else None for rows in groups]

    def _finding(self, model: str, metric: Metric, judged: _Judged, share: float | None) -> Finding:
        difference, where = judged.interval.estimate, judged.group.where
        low, high = map(finite, judged.interval.at(judged.group.alpha))
        change = change_in_words(model, self._baseline, metric.key, difference, low, high)
        lost = f"; that is {percent(share)} of all that was lost" * (share is not None)
        return Finding(
            model=model,
            baseline=self._baseline,
            metric=metric.key,
            where=where,
            n=judged.rows,
            difference=difference,
            low=low,
            high=high,
            share=share,
            message=f"For {where_in_words(where)} ({judged.rows:,} rows), {change}{lost}.",
        )

    def _summary(
        self, model: str, metric: Metric, groups: str, clear: Sequence[_Judged], could_miss: float | None
    ) -> str:
        subject = metric.key + f" of {model!r}" * (model != "model")
        if not self._columns:
            return f"The table has no other column by which to explain the {subject}."
        if clear:
            return f"The {subject} was searched in {groups}."
        size = "any amount" if could_miss is None else f"up to {number(could_miss)}"
        worse = "worse" if _SIGNS[metric.scale.direction] else "higher or lower"
        than = f"than {self._baseline!r}" if self._baseline else "than the other rows"
        return (
            f"The {subject} stands out as {worse} in none of {groups}. A group with {percent(SIZEABLE)} of the rows "
            f"could still be {worse} {than} by {size}."
        )
