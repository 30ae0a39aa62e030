"""Summaries of a ready score per row. The request gives their direction and range."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from booteval.arrays import Floats
from booteval.metrics.metric import (
    UNBOUNDED,
    Arguments,
    Metric,
    Parameter,
    Reads,
)
from booteval.metrics.sample import Sample
from booteval.metrics.statistics.quantiles import QUANTILE, quantile_of
from booteval.metrics.statistics.sums import SHARE, mean_of


def _value(sample: Sample, _: Arguments) -> Floats:
    return sample["value"]


def _as_proportion(metric: Metric, samples: Sequence[Sample]) -> Metric:
    """Where every value is at an end of the range. Without one, 0 and 1, or 0 and 100, are taken as its ends.

    Nothing but zeros may as well be costs, unless higher is better.
    """
    scale = metric.scale
    unstated = (scale.low, scale.high) == (-math.inf, math.inf)
    if unstated and scale.direction != "higher" and not any(s["value"].any() for s in samples):
        return metric
    for low, high in [(0, 1), (0, 100)] if unstated else [(scale.low, scale.high)] * scale.bounded:
        if all(((s["value"] == low) | (s["value"] == high)).all() for s in samples):
            return replace(metric.with_range(low=low, high=high), interval=SHARE)
    return metric


_metric = partial(
    Metric,
    family="per-row scores",
    reads=Reads(("scores", "per_case"), "value"),
    scale=UNBOUNDED,
)

METRICS = [
    _metric(
        "mean",
        "Mean",
        "The mean score; a proportion where every score is at an end of the range, as 0 and 1 are.",
        adapt=_as_proportion,
        computation=mean_of(_value),
    ),
    _metric("median", "Median", "The median score.", computation=quantile_of(_value), interval=QUANTILE),
    _metric(
        "quantile",
        "Quantile",
        "The quantile `q` of the scores.",
        parameters={"q": Parameter(0.5, 0, 1)},
        computation=quantile_of(_value),
        interval=QUANTILE,
    ),
]
