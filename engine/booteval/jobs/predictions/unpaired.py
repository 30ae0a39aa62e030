"""A job with `paired: false`. Each model's rows are a job of their own, and only the conclusions join them."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import polars as pl

from booteval.arrays import Floats
from booteval.comparison.gate import check_gate
from booteval.errors import InputError, quote
from booteval.intervals.differences import apart, unpaired_delong
from booteval.intervals.interval import Interval, finite, undefined
from booteval.intervals.replicates import Replicates
from booteval.jobs.conclusions import Contrast, conclude
from booteval.jobs.metric_choice import threshold_used
from booteval.jobs.notices import Notices
from booteval.jobs.predictions.conventions import check_with_conventions
from booteval.jobs.predictions.inference import Inference, Inferences
from booteval.jobs.predictions.long_tables import rows_by_value
from booteval.jobs.predictions.plan import PredictionsPlan
from booteval.jobs.predictions.stated import models_of
from booteval.jobs.provenance import data_digest
from booteval.jobs.resampling_plan import usual_resamples
from booteval.jobs.steps import Chunk, Outcome, require_affordable
from booteval.jobs.worse_slices import worse_slices
from booteval.limits import Limits
from booteval.schema.datasets import TableSummary
from booteval.schema.predictions import ModelColumns, PredictionsRequest, PredictionsResult
from booteval.schema.request import Rule
from booteval.tables.columns import Column, find
from booteval.tables.selection import matching, take
from booteval.tables.table import INLINE, Tables


def _samples(
    request: PredictionsRequest, tables: Mapping[str, object]
) -> dict[str, tuple[str, ModelColumns]]:
    """Each model's table and columns. A long table stands for all of its models."""
    main = request.dataset or INLINE
    samples = {name: (model.dataset or main, model) for name, model in models_of(request).items()}
    keys = {key for key, _ in samples.values()}
    if not keys <= tables.keys():
        raise InputError("no_data", "Give each model a dataset, or send its rows as data.", "/data")
    if bool(request.model_column) == bool(request.models) or (
        request.models and len(keys) < max(len(samples), 2)
    ):
        detail = (
            "paired: false needs either a dataset of its own for each of several models, or model_column."
        )
        raise InputError("invalid_models", detail, "/paired")
    if tables.keys() - keys:
        detail = (
            "With paired: false each model's dataset holds its own true values, so the shared one is unused."
        )
        raise InputError("unused_field", detail, "/paired")
    return samples


def _alone(request: PredictionsRequest, name: str, model: ModelColumns) -> PredictionsRequest:
    """The request for one sample. Its rules have no bounds, and only bring their metrics."""
    rules = [
        Rule.model_construct(metric=rule.metric, at_least=-math.inf, at_most=math.inf)
        for rule in request.gate
    ]
    fields = dict.fromkeys(
        ("y_pred", "y_score", "value", "gold", "runs", "dataset", "model_column", "baseline")
    )
    models = {name: model.model_copy(update={"dataset": None})}
    return request.model_copy(
        update=fields | {"models": models, "gate": rules, "paired": True, "planned_rows": None}
    )


def check_unpaired(
    request: PredictionsRequest, summaries: Mapping[str, TableSummary], limits: Limits
) -> dict[str, list[str]]:
    """Check each sample as a job of its own, and name the columns that its table must load."""
    samples, columns = _samples(request, summaries), {}
    for name, (key, model) in samples.items():
        alone = _alone(request, name, model)
        columns[key] = check_with_conventions(alone, {INLINE: summaries[key]}, limits)[INLINE]
        if request.model_column:
            names = [column.name for column in summaries[key].columns]
            split = find(names, request.model_column, "/model_column")
            columns[key] = list(dict.fromkeys([*columns[key], split]))
    if not request.model_column:
        check_gate(request, list(samples), bool(request.slices))
    return columns


class UnpairedPlan:
    """The samples' chunks, one after the other. A small job is one chunk."""

    holds_interpreter: ClassVar[bool] = False

    def __init__(self, request: PredictionsRequest, tables: Tables, limits: Limits) -> None:
        self._request, self._tables = request, tables
        samples = {name: (tables[key], model) for name, (key, model) in _samples(request, tables).items()}
        if request.model_column:
            ((table, model),) = samples.values()
            kept = np.flatnonzero(matching(table.frame, request.where))
            column = Column.of(table.frame, request.model_column, "/model_column", kept)
            samples = {
                name: (replace(table, frame=take(table.frame, kept[rows])), model)
                for name, rows in rows_by_value(column, "model", limits).items()
            }
        limits.require("max_models", len(samples), "models", "/models")
        check_gate(request, list(samples), bool(request.slices))
        resamples = request.n_resamples or usual_resamples(max(t.frame.height for t, _ in samples.values()))
        self._plans: dict[str, PredictionsPlan] = {}
        for place, (name, (table, model)) in enumerate(samples.items()):
            drawn = {"n_resamples": resamples, "seed": request.seed + (place << 64)}
            try:
                self._plans[name] = PredictionsPlan(
                    _alone(request, name, model).model_copy(update=drawn), {INLINE: table}, limits
                )
            except InputError as error:
                raise InputError(error.code, f"In {quote(name)}: {error.detail}", error.pointer) from None
        plans = list(self._plans.values())
        self.seconds = sum(plan.seconds for plan in plans)
        remedy = "Ask for fewer resamples, metrics or slices."
        require_affordable(limits, self.seconds, sum(plan.memory for plan in plans), remedy)
        _require_one_problem(self._plans)
        pieces = [
            (place, index) for place, plan in enumerate(plans) for index in range(len(plan.chunk_sizes))
        ]
        self._chunks = [pieces] if len(pieces) == len(plans) else [[piece] for piece in pieces]
        self.chunk_sizes = [sum(plans[place].chunk_sizes[i] for place, i in chunk) for chunk in self._chunks]

    def run(self, index: int) -> Chunk:
        plans = list(self._plans.values())
        return {f"{at}/{key}": v for at, i in self._chunks[index] for key, v in plans[at].run(i).items()}

    def finish(self, merged: Chunk) -> Outcome[PredictionsResult]:
        inferences, outcomes, notices = {}, {}, Notices()
        for place, (name, plan) in enumerate(self._plans.items()):
            chunk = {key.partition("/")[2]: v for key, v in merged.items() if key.startswith(f"{place}/")}
            inferences[name], outcomes[name] = plan.inferred(chunk)
            for notice in outcomes[name].result.warnings:
                notices.add(notice.code, f"In {quote(name)}: {notice.message}")
        notices.check_request(self._request)
        results, board = [outcome.result for outcome in outcomes.values()], _Apart(inferences)
        omitted = {name for name, each in inferences.items() if each.data.omitted}
        empty = [where for each in inferences.values() for where in each.data.empty_slices]
        clusters = sum(each.data.sampling.n_clusters for each in inferences.values())
        biased = max(each.data.labelling.biased for each in inferences.values())
        first, last = results[0], results[-1]
        joined = {
            "paired": False,
            "rows": sum(result.rows for result in results),
            "events": None if first.events is None else sum(result.events or 0 for result in results),
            "labels": first.labels
            and list(dict.fromkeys(x for result in results for x in result.labels or ())),
            "threshold": threshold_used(
                {n: t for n, o in outcomes.items() if not isinstance(t := o.result.threshold, dict)}
            ),
            "estimates": [estimate for result in results for estimate in result.estimates],
            "curves": [curve for result in results for curve in result.curves],
            "warnings": notices.collected(),
            "provenance": last.provenance.model_copy(
                update={"seed": self._request.seed, "data_sha256": data_digest(self._tables)}
            ),
            **conclude(
                self._request,
                board,
                omitted,
                empty,
                board.linked,
                holds=board.holds,
                clusters=clusters,
                biased=biased,
            ),
        }
        rows = [outcome.rows for outcome in outcomes.values() if outcome.rows]
        result = first.model_copy(update=joined)
        result.worse_slices = worse_slices(self._request, result, board.metrics)
        return Outcome(
            result,
            lambda: pl.concat([outcome.replicates() for outcome in outcomes.values()], how="align"),
            (lambda: pl.concat([each() for each in rows], how="diagonal")) if rows else None,
        )


def _require_one_problem(plans: Mapping[str, PredictionsPlan]) -> None:
    (name, first), *others = ((name, plan.data) for name, plan in plans.items())
    for other, data in others:
        ours, theirs = (
            d.labels[d.positive] if d.labels and d.positive is not None else None for d in (first, data)
        )
        if data.task is not first.task or ours != theirs:
            detail = f"{quote(name)} and {quote(other)} differ in their task or positive class. State task and labels."
            raise InputError("invalid_models", detail, "/paired")


class _Apart:
    """The `Scoreboard` of independent samples: the metrics that all have, and the slices that any has."""

    def __init__(self, samples: Mapping[str, Inferences]) -> None:
        self._samples, self.models = samples, list(samples)
        self._metrics = {
            n: {m.key: i for i, m in enumerate(s.metrics) if m.label is None} for n, s in samples.items()
        }
        first = samples[self.models[0]]
        self.metrics = [
            m
            for m in first.metrics
            if m.label is None and all(m.key in keys for keys in self._metrics.values())
        ]
        rows: dict[tuple[tuple[str, str], ...], int] = {}
        self._parts: dict[str, dict[int, int]] = {name: {} for name in samples}
        for name, sample in samples.items():
            for place, (where, count) in enumerate(sample.parts):
                key = tuple((where or {}).items())
                rows[key] = rows.get(key, 0) + count
                self._parts[name][list(rows).index(key)] = place
        self.parts = [(dict(key) or None, count) for key, count in rows.items()]
        self._alpha = first.alpha

    def holds(self, model: str, part: int) -> bool:
        """Whether a model's sample has rows in a slice."""
        return part in self._parts[model]

    def _at(self, model: str, metric: int, part: int) -> Inference:
        sample, place = self._samples[model], self._metrics[model][self.metrics[metric].key]
        return sample.at(model, place, sample.shown[self._parts[model][part]])

    def decisive(self, model: str, metric: int, part: int) -> Interval:
        return self._at(model, metric, part).interval

    def resampled(self, metric: int) -> Floats:
        return np.array([self._at(model, metric, 0).evidence.values for model in self.models])

    def linked(self, model: str, metric: int) -> Floats | None:
        """As `Inferences.linked`. The parts that the model lacks are never read."""
        values = self._samples[model].linked(model, self._metrics[model][self.metrics[metric].key])
        places = [self._parts[model].get(part, 0) for part in range(len(self.parts))]
        return None if values is None else values[places]

    def contrast(self, model: str, baseline: str, metric: int, part: int) -> Contrast:
        if not self.holds(baseline, part):
            return Contrast(undefined())
        first, second = (self._at(name, metric, part) for name in (model, baseline))

        def details() -> dict[str, Any]:
            spread = Replicates(first.evidence.values - second.evidence.values)
            return {
                "standard_error": finite(spread.std),
                "bootstrap": spread.describe(self._alpha),
                "delong": unpaired_delong(first.evidence, second.evidence, self._alpha),
            }

        return Contrast(apart(first.interval, second.interval), details)
