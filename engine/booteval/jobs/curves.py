"""The curves that a request names, and a curve as a result gives it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from booteval.arrays import Floats
from booteval.errors import InputError
from booteval.intervals.guard import Guard, Unseen
from booteval.intervals.interval import Interval, LimitsAt, finite, span, symmetric
from booteval.intervals.proportion import wilson
from booteval.metrics.curves import CURVES, CurveMetric
from booteval.metrics.sample import Sample
from booteval.schema.base import Label
from booteval.schema.breakdown import Curve, CurveName
from booteval.schema.result import Histogram

_RISK_BINS = 50


def curve_metrics(names: list[CurveName], task: str, sample: Sample) -> list[CurveMetric]:
    """The curves that a request names; with a score per class, one for each."""
    curves = []
    for curve in (CURVES[name] for name in dict.fromkeys(names)):
        if task not in curve.reads.tasks:
            raise InputError("metric_unsuited", f"A {task} task has no {curve.name} curve.", "/curves")
        labels = range(sample.n_classes) if curve.of_each_class and sample.score.ndim == 2 else [None]
        curves += [replace(curve, label=label, arguments={"label": label or 0}) for label in labels]
    return curves


def banded(
    model: str,
    metric: CurveMetric,
    sample: Sample,
    labels: Sequence[Label] | None,
    points: Floats,
    bands: Sequence[LimitsAt | None],
    alpha: float,
    apparent: Floats | None = None,
) -> Curve:
    """`points` holds x, y and the weight behind y. The resamples' `bands` are widened where they collapse."""
    rows = sample.take(np.flatnonzero(sample.members(metric.label))) if metric.of_positives else sample
    worth = 1.0 if rows.mass is None or not len(rows) else rows.kish_size / float(rows.mass.sum())
    label = None if metric.label is None or labels is None else labels[metric.label]
    curve = Curve(model=model, name=cast(CurveName, metric.name), label=label, x=[], y=[], low=[], high=[])
    decision, shown = metric.name == "decision", np.flatnonzero(~np.isnan(points[0]))
    for (x, y, n), band in zip(
        points.T[shown].tolist(), (bands[place] for place in shown.tolist()), strict=True
    ):
        low = high = np.nan
        if not np.isnan(y):
            y = y if decision else min(max(y, 0), 1)
            parts = [symmetric(y, 0) if decision else wilson(y, n * worth), *filter(None, [band])]
            guard = Guard((_unseen_treated(x, y, n * worth),) if decision else ())
            low, high = Interval(y, "", span(*parts), guard=guard).at(alpha)
            low, high = low if decision else max(low, 0), min(high, 1)
        curve.x.append(x)
        for series, value in ((curve.y, y), (curve.low, low), (curve.high, high)):
            series.append(finite(value))
    if apparent is not None:
        curve.apparent = list(map(finite, apparent[shown] if decision else apparent[shown].clip(0, 1)))
    if decision:
        share = float(np.average(sample.members(), weights=sample.mass))
        curve.treat_all, curve.treat_none = [(share - x) / (1 - x) for x in curve.x], [0.0] * len(curve.x)
    if metric.name == "smooth_calibration":
        stop = float(sample.score.max()) or 1.0
        counts = np.histogram(sample.score, _RISK_BINS, (0, stop), weights=sample.count)[0]
        curve.histogram = Histogram(start=0, stop=stop, counts=counts.astype(np.int64).tolist())
    return curve


def _unseen_treated(threshold: float, benefit: float, rows: float) -> Unseen:
    """An unseen row may be treated, rightly or wrongly."""
    ends = {-1: -threshold / (1 - threshold), 1: 1}
    return Unseen.among("unseen_row", rows, lambda share, side: share * side * (ends[side] - benefit))
