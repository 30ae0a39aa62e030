"""The registry of metrics, and the way from a request's names to the metrics of a job."""

import math
import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from booteval.errors import InputError, quote, quote_all, suggest
from booteval.metrics import auc, labels, probabilities, regression, row_scores, thresholds
from booteval.metrics.metric import Metric
from booteval.metrics.sample import Sample
from booteval.schema.base import Task
from booteval.schema.catalogue import MetricInfo, Need
from booteval.schema.request import JobFields, MetricSpec

_FAMILIES = (labels, auc, thresholds, probabilities, regression, row_scores)
REGISTRY: dict[str, Metric] = {metric.name: metric for family in _FAMILIES for metric in family.METRICS}

_DEFAULTS: dict[Task, tuple[str, ...]] = {
    "binary": ("accuracy", "precision", "recall", "f1", "roc_auc", "brier"),
    "multiclass": ("accuracy", "balanced_accuracy", "f1_macro", "roc_auc_ovr", "log_loss"),
    "multilabel": ("accuracy", "f1_micro", "f1_macro", "hamming_loss", "roc_auc_ovr"),
    "regression": ("rmse", "mae", "r2"),
    "scores": ("mean",),
}
_KEY = re.compile(r"(\w+)\((\w+)=([-+]?\d*\.?\d+(?:e[-+]?\d+)?)\)")


def catalogue() -> list[MetricInfo]:
    """Every metric, as callers see it."""
    return [
        MetricInfo(
            name=metric.name,
            title=metric.title,
            family=metric.family,
            tasks=list(metric.tasks),
            needs=metric.needs,
            direction=metric.direction,
            low=metric.low if math.isfinite(metric.low) else None,
            high=metric.high if math.isfinite(metric.high) else None,
            parameters={name: parameter.default for name, parameter in metric.parameters.items()},
            description=metric.description,
        )
        for metric in REGISTRY.values()
    ]


def resolve(spec: str | MetricSpec, pointer: str = "/metrics") -> Metric:
    """The metric that a name, a name as results give it, or an object with parameters stands for."""
    name, stated = (spec, {}) if isinstance(spec, str) else (spec.name, spec.model_extra or {})
    name = name.strip().lower()
    if match := _KEY.fullmatch(name):
        name, stated = match[1], {match[2]: float(match[3]), **stated}
    if name not in REGISTRY:
        detail = f"There is no metric {quote(name)}.{suggest(name, REGISTRY)} The manual lists them all."
        raise InputError("unknown_metric", detail, pointer)
    metric = REGISTRY[name]
    for key, value in stated.items():
        if key not in metric.parameters:
            known = f"It takes {quote_all(metric.parameters) or 'none'}."
            raise InputError("invalid_parameter", f"{name} has no parameter {quote(key)}. {known}", pointer)
        bounds = metric.parameters[key]
        if not bounds.above < value < bounds.below or (bounds.whole and value != int(value)):
            kind = "a whole number" if bounds.whole else "a number"
            between = f"above {bounds.above:g} and below {bounds.below:g}"
            detail = f"{key} of {name} is {value:g}, but must be {kind} {between}."
            raise InputError("invalid_parameter", detail, pointer)
    if not metric.parameters:
        return metric
    return replace(
        metric, arguments={k: float(stated.get(k, p.default)) for k, p in metric.parameters.items()}
    )


def stated_metrics(request: JobFields) -> list[Metric]:
    """The metrics that the request lists, then those that only its gate names."""
    listed = [resolve(spec, f"/metrics/{i}") for i, spec in enumerate(request.metrics or ())]
    gated = [resolve(rule.metric, f"/gate/{i}/metric") for i, rule in enumerate(request.gate)]
    return _each_once([*listed, *gated])


def choose_metrics(
    request: JobFields, sample: Sample, available: Collection[Need], has_positive: bool
) -> list[Metric]:
    """A job's metrics: stated or default, then one per class where asked.

    `sample` gives the task and the number of classes, and `available` the outputs that every model has.
    The caller checks that the stated metrics have what they need.
    """
    metrics = stated_metrics(request)
    if not request.metrics:
        usual = (REGISTRY[name] for name in _DEFAULTS[sample.task])
        suited = [m for m in usual if m.needs in available and (has_positive or not m.needs_positive)]
        metrics = _each_once([*suited, *metrics])
    by_class: list[Metric] = []
    if request.per_class and sample.n_classes:
        bases = [replace(REGISTRY[m.per_class], arguments=m.arguments) for m in metrics if m.per_class]
        bases += [REGISTRY["roc_auc"] for m in metrics if m.name == "roc_auc"]
        bases = [base for base in bases if sample.task != "binary" or base.needs == "y_pred"]
        if "y_pred" in available and not (bases and request.metrics):
            bases = [REGISTRY["precision"], REGISTRY["recall"], REGISTRY["f1"], *bases]
        by_class = [
            replace(m, label=k, needs_positive=False)
            for m in _each_once(bases)
            for k in range(sample.n_classes)
        ]
    gated = {resolve(rule.metric).key for rule in request.gate}
    only_by_class = {metric.key for metric in by_class} - gated
    if not has_positive:
        metrics = [m for m in metrics if not (m.needs_positive and m.key in only_by_class)]
    for metric in metrics:
        if sample.task not in metric.tasks and metric.key not in only_by_class:
            raise _unsuited(metric, sample.task)
    return [metric for metric in metrics if sample.task in metric.tasks] + by_class


def _each_once(metrics: Sequence[Metric]) -> list[Metric]:
    return list({metric.key: metric for metric in metrics}.values())


def _unsuited(metric: Metric, task: Task) -> InputError:
    averages = [m.name for m in REGISTRY.values() if m.per_class == metric.name and task in m.tasks]
    remedy = (
        f"Use one of {quote_all(averages)}, or set per_class." if averages else "Choose another, or set task."
    )
    detail = f"{metric.name} is for {' or '.join(metric.tasks)} tasks, and this one is {task}. {remedy}"
    return InputError("metric_unsuited", detail, "/metrics")
