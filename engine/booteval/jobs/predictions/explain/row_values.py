"""Each row's part in a metric: its own value where the metric is a mean, and otherwise its influence."""

import math
from collections.abc import Sequence

import numpy as np

from booteval.arrays import Array, Floats, Ints
from booteval.jobs.metric_choice import as_gated
from booteval.jobs.predictions.data import JobData
from booteval.jobs.predictions.design import loss_series
from booteval.metrics.metric import Metric
from booteval.metrics.registry import resolve, stated_metrics
from booteval.metrics.sample import Sample
from booteval.metrics.scorer import Scorer
from booteval.resampling.independent import Clusters
from booteval.schema.predictions import PredictionsRequest
from booteval.tables.columns import combinations, distinct

_BINS = 16


def explained_metrics(request: PredictionsRequest, metrics: Sequence[Metric]) -> list[Metric]:
    """Those of the gate; or else those that the request states; or else the task's first."""
    whole = {metric.key: as_gated(request, metric) for metric in metrics if metric.label is None}
    named = [resolve(rule.metric, request=request) for rule in request.gate] or stated_metrics(request)
    keys = [key for key in dict.fromkeys(metric.key for metric in named) if key in whole]
    return [whole[key] for key in keys or list(whole)[:1]]


def row_losses(data: JobData, model: str, metric: Metric) -> Floats:
    """How far each row falls short of the metric's best value, or of 0 without one, as a mean over the runs.

    Where neither way is better, these are the rows' values.
    """
    values: Floats = np.mean([_values(data, data.samples[run], metric) for run in data.runs[model]], axis=0)
    best = best_value(metric) or 0.0
    return best - values if metric.scale.direction == "higher" else values - best


def best_value(metric: Metric) -> float | None:
    """On the scale of the rows' values. None if there is none."""
    end = {"higher": metric.scale.high, "lower": metric.scale.low}.get(metric.scale.direction, math.inf)
    with np.errstate(all="ignore"):
        best = float(metric.computation.link.back(np.array(end)))
    return best if math.isfinite(end) and math.isfinite(best) else None


def _values(data: JobData, sample: Sample, metric: Metric) -> Floats:
    """Without a formula for the influence, it is measured: like rows form cells, and each cell is counted twice."""
    with np.errstate(all="ignore"):
        series = np.nan_to_num(next(loss_series(data.task, [metric], sample)), posinf=0, neginf=0)
    if metric.computation.loss or metric.computation.moves_with:
        return series
    truth = sample.truth
    keys = [series, *([truth] if truth.shape == series.shape and truth.dtype.kind in "biuf" else ())]
    cell = combinations([_binned(key) for key in keys])
    scorer, mass = Scorer(sample, [metric], scheme=Clusters(cell)), np.bincount(cell, sample.mass)
    estimate = scorer.estimates[0, 0]
    moves = np.nan_to_num(scorer(1 + np.eye(len(mass), dtype=np.uint8))[0, 0] - estimate)
    influence = moves * (mass.sum() + mass) / mass
    values: Floats = (np.nan_to_num(estimate) + influence - np.average(influence, weights=mass))[cell]
    return values


def _binned(values: Array) -> Ints:
    codes, kinds = distinct(values)
    if len(kinds) <= _BINS:
        return codes
    sizes = np.bincount(codes)
    return distinct((np.cumsum(sizes) - sizes) * _BINS // len(codes))[0][codes]
