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
    """Without a range, nothing but zeros may as well be costs."""
    pass_or_fail = all(((s["value"] == 0) | (s["value"] == 1)).all() for s in samples)
    unstated = (metric.scale.low, metric.scale.high) == (-math.inf, math.inf)
    shown = metric.scale.direction == "higher" or any(s["value"].any() for s in samples)
    if pass_or_fail and ((metric.scale.low, metric.scale.high) == (0, 1) or (unstated and shown)):
        return replace(metric.with_range(low=0, high=1), interval=SHARE)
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
        "The mean score; a proportion where every score is 0 or 1.",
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
