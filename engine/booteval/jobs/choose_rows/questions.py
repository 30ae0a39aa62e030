"""What a request wants to know, and how much each row's label would matter to that."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from booteval.comparison.corrections import pairs_of
from booteval.jobs.choose_rows.chances import Stakes
from booteval.jobs.labelling.outcomes import DOUBT, Effects, Outcomes
from booteval.metrics.metric import Metric
from booteval.metrics.registry import resolve
from booteval.metrics.sample import Sample
from booteval.schema.choose_rows import ChooseRowsRequest
from booteval.schema.request import ends_of

Runs = Mapping[str, list[int]]
"""Each model's places among the samples."""


class Question(NamedTuple):
    """A model's metric, or its difference from a baseline's."""

    metric: Metric
    model: str
    baseline: str | None = None
    by_slice: bool = False


def questions_of(
    request: ChooseRowsRequest, metrics: Sequence[Metric], models: Sequence[str]
) -> list[Question]:
    """Those that the gate judges. Without one, each metric's differences or, with one model, its value."""
    whole = {metric.key: metric for metric in metrics if metric.label is None}
    if not request.gate:
        pairs = pairs_of(request, models) or [(models[0], None)]  # type: ignore[list-item]
        return [Question(metric, *pair) for metric in whole.values() for pair in pairs]
    asked = (
        Question(
            whole[resolve(rule.metric, request=request).key],
            model,
            request.baseline if rule.versus_baseline else None,
            bool(rule.every_slice or rule.gap_at_most),
        )
        for rule in request.gate
        for model in [model for model in models if model != request.baseline] or models
    )
    return list(dict.fromkeys(asked))


def stakes_of(question: Question, outcomes: Outcomes, runs: Runs) -> Stakes | None:
    """For a task with true values. None where a row's influence is unknown."""

    def effects(model: str) -> Effects | None:
        return outcomes.effects(question.metric, runs[model], [*map(outcomes.as_expected, runs[model])])

    ours = None if question.by_slice else effects(question.model)
    if ours and question.baseline:
        theirs = effects(question.baseline)
        ours = theirs and ours - theirs
    if ours is None:
        return None
    expected = outcomes.expected(ours.possible)
    residuals = ours.possible - expected
    bounds = np.array([-residuals.min(axis=0), residuals.max(axis=0)])
    return Stakes(expected, np.sqrt(outcomes.expected(residuals**2)), bounds)


def stakes_of_judge(
    question: Question, samples: Sequence[Sample], runs: Runs, request: ChooseRowsRequest
) -> Stakes:
    """A judge's score, on the scale of its range, is read as the chance that the trusted score is the highest."""
    scores = np.array(
        [samples[runs[model][0]]["value"] for model in (question.model, question.baseline) if model]
    )
    low, high = ends_of(request.range)
    low, high = (low, high) if high - low < np.inf else (min(scores.min(), 0), max(scores.max(), 1))
    p = (scores - low) / (high - low)
    p = (1 - DOUBT) * p + DOUBT * p.mean(axis=1, keepdims=True)
    expected, deviation = p[0] - p[1:].sum(axis=0), np.sqrt((p * (1 - p)).sum(axis=0))
    return Stakes(expected * (high - low), deviation * (high - low), np.full((2, len(expected)), high - low))
