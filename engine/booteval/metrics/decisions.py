"""Label metrics at a threshold of their own, and the metrics that weigh a decision."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from booteval.arrays import Array, Bools, Floats
from booteval.metrics.labels import (
    ABSENT_CLASS,
    BEYOND_CHANCE,
    CONFUSION,
    POSITIVE_LABELS,
    Confusion,
    Fraction,
    of_one_class,
    proportions,
)
from booteval.metrics.metric import (
    CORRELATION,
    LOSS,
    Arguments,
    Computation,
    IntervalFamily,
    Metric,
    Parameter,
    Reads,
    Scale,
    Statistic,
    Summary,
)
from booteval.metrics.sample import Sample
from booteval.metrics.statistics.sums import SHARE, Sums, mean_of

THRESHOLD = Parameter(0.5, -math.inf, math.inf)
TABULATED = ("selection_rate", "recall", "specificity", "precision", "npv")
"""The metrics of a table over thresholds. Probabilities also get `net_benefit`."""


def flagged(sample: Sample, threshold: float) -> Bools:
    """The rows whose score reaches a threshold, in the precision that the scores were stored in."""
    with np.errstate(over="ignore"):
        return sample.score >= float(sample.precision(threshold))


def decided(sample: Sample, threshold: float) -> Sample:
    """A sample of two classes with the labels that a threshold gives."""
    return sample.with_columns(y_pred=(flagged(sample, threshold) == bool(sample.positive)).astype(np.int32))


@cache
def _from_scores(statistic: Statistic) -> Sums:
    """A statistic of labels, on those that the argument `threshold` gives. Metrics that shared it still do."""
    assert isinstance(statistic, Sums)
    return replace(
        statistic,
        terms=lambda sample, arguments: statistic.terms(decided(sample, arguments["threshold"]), arguments),
        keys=lambda sample, arguments: [sample.truth, flagged(sample, arguments["threshold"])],
    )


def takes_threshold(metric: Metric) -> bool:
    """Whether it is a metric of predicted labels that suits two classes."""
    return metric.family == "labels" and metric.reads.output == "y_pred" and "binary" in metric.reads.tasks


def at_threshold(metric: Metric, threshold: float) -> Metric:
    """A label metric that makes its own labels from the scores."""

    def on_own_labels(function: Callable[..., Any] | None) -> Any:
        return function and (lambda sample, *rest: function(decided(sample, threshold), *rest))

    computation, interval = metric.computation, metric.interval
    return replace(
        metric,
        reads=replace(metric.reads, tasks=("binary",), output="y_score"),
        computation=replace(
            computation, statistic=_from_scores(metric.statistic), loss=on_own_labels(computation.loss)
        ),
        interval=replace(
            interval, counted=on_own_labels(interval.counted), averaged=on_own_labels(interval.averaged)
        ),
        parameters={**metric.parameters, "threshold": THRESHOLD},
        arguments={**metric.arguments, "threshold": threshold},
    )


def _benefit(sample: Sample, arguments: Arguments) -> Floats:
    threshold = arguments["threshold"]
    return np.where(
        flagged(sample, threshold), np.where(sample.members(), 1, -threshold / (1 - threshold)), 0
    )


def _worst_benefit(metric: Metric, _: Sequence[Sample]) -> Metric:
    threshold = metric.arguments["threshold"]
    return metric.with_range(low=-threshold / (1 - threshold))


def _selected(sample: Sample, _: Arguments) -> Array:
    selected: Bools = sample.prediction == sample.positive
    return selected


def _rate(fraction: Fraction, summary: Summary) -> Floats:
    rate: Floats = np.divide(*of_one_class(fraction, summary))
    return rate


def _false_positives(o: Confusion, _: Arguments) -> tuple[Floats, Floats]:
    return o.fp, o.fp + o.tn


def _false_negatives(o: Confusion, _: Arguments) -> tuple[Floats, Floats]:
    return o.fn, o.fn + o.tp


_metric = partial(Metric, family="labels", reads=POSITIVE_LABELS, undefined_since=ABSENT_CLASS)
_likelihood_ratio = partial(_metric, undefined_since="a class is absent, or it would divide by 0")

METRICS = [
    replace(
        proportions("fpr", "False positive rate", "FP / (FP + TN).", _false_positives)[0],
        scale=Scale("lower"),
    ),
    replace(
        proportions("fnr", "False negative rate", "FN / (FN + TP).", _false_negatives)[0],
        scale=Scale("lower"),
    ),
    _metric(
        "selection_rate",
        "Selection rate",
        "The share of rows predicted as positive.",
        scale=Scale("neither"),
        computation=mean_of(_selected),
        interval=SHARE,
    ),
    _likelihood_ratio(
        "lr_positive",
        "Positive likelihood ratio",
        "`recall` / `fpr`.",
        computation=Computation(
            CONFUSION, lambda s: (1 - _rate(_false_negatives, s)) / _rate(_false_positives, s)
        ),
        interval=IntervalFamily("lr_positive"),
        scale=Scale(high=math.inf),
    ),
    _likelihood_ratio(
        "lr_negative",
        "Negative likelihood ratio",
        "`fnr` / `specificity`.",
        computation=Computation(
            CONFUSION, lambda s: _rate(_false_negatives, s) / (1 - _rate(_false_positives, s))
        ),
        interval=IntervalFamily("lr_negative"),
        scale=LOSS,
    ),
    _metric(
        "youden",
        "Youden's J",
        "`recall` + `specificity` − 1.",
        computation=Computation(
            CONFUSION, lambda s: 1 - _rate(_false_negatives, s) - _rate(_false_positives, s)
        ),
        interval=replace(BEYOND_CHANCE, within_classes=True),
        scale=CORRELATION,
        reads=Reads(("binary",), "y_pred"),
    ),
    _metric(
        "net_benefit",
        "Net benefit",
        "(TP − FP · t / (1 − t)) / rows, when rows are treated from the risk t, the `threshold`.",
        reads=replace(POSITIVE_LABELS, output="probabilities"),
        parameters={"threshold": Parameter(0.5, 0, 1)},
        scale=Scale(low=-math.inf),
        adapt=_worst_benefit,
        computation=mean_of(_benefit),
    ),
]
