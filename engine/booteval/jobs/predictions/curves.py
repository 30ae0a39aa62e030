"""A job's curves, with pointwise bands."""

from dataclasses import replace
from typing import cast

import numpy as np

from booteval.arrays import Floats
from booteval.errors import InputError
from booteval.intervals.interval import finite, span
from booteval.intervals.proportion import wilson
from booteval.intervals.replicates import Replicates
from booteval.jobs.predictions.data import JobData
from booteval.jobs.predictions.scoring import Scoring
from booteval.metrics.curves import CURVES, CurveMetric
from booteval.metrics.sample import Sample
from booteval.schema.predictions import Curve, CurveName

CURVE_RESAMPLES = 1024


def curve_metrics(names: list[CurveName], task: str, sample: Sample) -> list[CurveMetric]:
    """The curves that a request names; with a score per class, one for each."""
    curves = []
    for curve in (CURVES[name] for name in dict.fromkeys(names)):
        if task not in curve.tasks:
            raise InputError("metric_unsuited", f"A {task} task has no {curve.name} curve.", "/curves")
        labels = range(sample.n_classes) if curve.of_each_class and sample.score.ndim == 2 else [None]
        curves += [replace(curve, label=label, arguments={"label": label or 0}) for label in labels]
    return curves


def with_band(scoring: Scoring, data: JobData, model: str, values: Floats, alpha: float) -> Curve:
    """A model's curve. The band is the percentiles, widened to Wilson's interval where they collapse."""
    metric, runs, sample = cast(CurveMetric, scoring.metrics[0]), data.runs[model], data.samples[0]
    ys = np.clip(scoring.run_estimates[runs, 0].mean(axis=0), 0, 1)
    statistics = [scoring.scorers[run][0].summary(metric).observed[0, ..., 0] for run in runs]
    with np.errstate(all="ignore"):
        xs, trials = np.mean([metric.axis(statistic, ys) for statistic in statistics], axis=0)
    rows = sample.take(np.flatnonzero(sample.members(metric.label))) if metric.of_positives else sample
    worth = 1.0 if rows.weight is None or rows.mass is None else rows.kish_size / float(rows.mass.sum())
    label = None if metric.label is None or data.labels is None else data.labels[metric.label]
    curve = Curve(model=model, name=cast(CurveName, metric.name), label=label, x=[], y=[], low=[], high=[])
    for x, y, n, replicates in zip(xs, ys, trials, map(Replicates, values), strict=True):
        if np.isnan(x):
            continue
        low = high = np.nan
        if not np.isnan(y):
            score = wilson(y, n * worth)
            low, high = (span(score, replicates.percentiles) if replicates.n_valid else score)(alpha)
        curve.x.append(float(x))
        for series, value in ((curve.y, y), (curve.low, low), (curve.high, high)):
            series.append(finite(value))
    return curve
