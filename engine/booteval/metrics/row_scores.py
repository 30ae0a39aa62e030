"""Summaries of a ready score per row, as language-model evaluations produce. Higher is taken as better."""

import math
from collections.abc import Sequence

from booteval.arrays import Floats
from booteval.metrics.metric import Arguments, Fields, Metric, Parameter
from booteval.metrics.sample import Sample
from booteval.metrics.statistics.quantiles import quantile_of
from booteval.metrics.statistics.sums import mean_of, share_of


def _value(sample: Sample, _: Arguments) -> Floats:
    return sample.prediction


def _as_proportion(samples: Sequence[Sample]) -> Fields:
    pass_or_fail = all(((s.prediction == 0) | (s.prediction == 1)).all() for s in samples)
    return share_of(_value) | {"low": 0, "high": 1} if pass_or_fail else {}


_FAMILY: Fields = {
    "family": "per-row scores",
    "tasks": ("scores",),
    "needs": "value",
    "low": -math.inf,
    "high": math.inf,
}

METRICS = [
    Metric(
        "mean",
        "Mean",
        "The mean score; a proportion where every score is 0 or 1.",
        adapt=_as_proportion,
        **_FAMILY | mean_of(_value),
    ),
    Metric("median", "Median", "The median score.", **_FAMILY | quantile_of(_value)),
    Metric(
        "quantile",
        "Quantile",
        "The quantile `q` of the scores.",
        parameters={"q": Parameter(0.5, 0, 1)},
        **_FAMILY | quantile_of(_value),
    ),
]
