"""The metrics of a job: those that the request states, or else its task's."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from booteval.errors import InputError, quote_all
from booteval.metrics.metric import Metric
from booteval.metrics.registry import REGISTRY, as_requested, each_once, resolve, stated_metrics
from booteval.metrics.sample import Sample
from booteval.schema.catalogue import Need
from booteval.schema.request import JobFields
from booteval.tasks.task import Task

_USUAL_PER_CLASS = ("precision", "recall", "f1")


def choose_metrics(
    request: JobFields, task: Task, samples: Sequence[Sample], available: Collection[Need], has_positive: bool
) -> list[Metric]:
    """A job's metrics: stated or default, then one per class where asked.

    `available` holds the outputs that every model has.
    The caller checks that the stated metrics have what they need.
    """
    metrics, sample = stated_metrics(request), samples[0]
    if not request.metrics:
        usual = (as_requested(REGISTRY[name], request) for name in task.defaults)
        suited = [m for m in usual if m.needs in available and (has_positive or not m.needs_positive)]
        metrics = each_once([*suited, *metrics])
    by_class: list[Metric] = []
    if request.per_class and sample.n_classes:
        bases = [replace(REGISTRY[m.per_class], arguments=m.arguments) for m in metrics if m.per_class]
        bases = [base for base in bases if sample.score.ndim == 2 or base.needs == "y_pred"]
        if "y_pred" in available and not (bases and request.metrics):
            bases = [*(REGISTRY[name] for name in _USUAL_PER_CLASS), *bases]
        by_class = [
            replace(m, label=k, needs_positive=False)
            for m in each_once(bases)
            for k in range(sample.n_classes)
        ]
    gated = {resolve(rule.metric, request=request).key for rule in request.gate}
    only_by_class = {metric.key for metric in by_class} - gated
    if not has_positive:
        metrics = [m for m in metrics if not (m.needs_positive and m.key in only_by_class)]
    for metric in metrics:
        if not metric.suits(task.name) and metric.key not in only_by_class:
            raise _unsuited(metric, task.name)
    chosen = [metric for metric in metrics if metric.suits(task.name)] + by_class
    if not chosen:
        raise InputError("metric_unsuited", "No metric suits all the models. Name one.", "/metrics")
    return [metric.adapt(metric, samples) for metric in chosen]


def _unsuited(metric: Metric, task: str) -> InputError:
    averages = [m.name for m in REGISTRY.values() if m.per_class == metric.name and task in m.tasks]
    remedy = (
        f"Use one of {quote_all(averages)}, or set per_class." if averages else "Choose another, or set task."
    )
    detail = f"{metric.name} is for {' or '.join(metric.tasks)} tasks, and this one is {task}. {remedy}"
    return InputError("metric_unsuited", detail, "/metrics")
