"""The metrics of a job: those that the request states, or else its task's."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from booteval.errors import InputError, quote_all
from booteval.metrics.decisions import at_threshold
from booteval.metrics.metric import Metric
from booteval.metrics.registry import REGISTRY, each_once, resolve, stated_metrics
from booteval.metrics.sample import Sample
from booteval.schema.breakdown import Breakdown
from booteval.schema.catalogue import Need
from booteval.schema.request import JobFields, TaskFields
from booteval.tasks.classification import Classification
from booteval.tasks.task import Task

_USUAL_PER_CLASS = ("precision", "recall", "f1")


def choose_metrics(
    request: TaskFields,
    task: Task,
    samples: Sequence[Sample],
    available: Collection[Need],
    has_positive: bool,
) -> list[Metric]:
    """A job's metrics: stated or default, then one per class where asked.

    `available` holds the outputs that every model has.
    The caller checks that the stated metrics have what they need.
    """
    metrics, sample = stated_metrics(request), samples[0]
    if not request.metrics:
        usual = (resolve(name, request=request) for name in task.defaults)
        suited = [
            m for m in usual if m.reads.output in available and (has_positive or not m.reads.positive_class)
        ]
        metrics = each_once([*suited, *metrics])
    if isinstance(request, Breakdown) and "probabilities" in available:
        benefits = [resolve(f"net_benefit({cut!r})") for cut in request.thresholds if 0 < cut < 1]
        metrics = each_once([*metrics, *benefits])
    _require_ordered_classes(request, metrics, sample)
    by_class: list[Metric] = []
    if request.per_class and sample.n_classes:
        bases = [replace(REGISTRY[m.per_class], arguments=m.arguments) for m in metrics if m.per_class]
        bases = [base for base in bases if sample.score.ndim == 2 or base.reads.output == "y_pred"]
        bases = [
            at_threshold(b, b.arguments["threshold"]) if "threshold" in b.arguments else b for b in bases
        ]
        if "y_pred" in available and isinstance(task, Classification) and not (bases and request.metrics):
            bases = [*(REGISTRY[name] for name in _USUAL_PER_CLASS), *bases]
        by_class = [
            replace(m, label=k, reads=replace(m.reads, positive_class=False))
            for m in each_once(bases)
            for k in range(sample.n_classes)
        ]
    gated = {resolve(rule.metric, request=request).key for rule in request.gate}
    only_by_class = {metric.key for metric in by_class} - gated
    if not has_positive:
        metrics = [m for m in metrics if not (m.reads.positive_class and m.key in only_by_class)]
    for metric in metrics:
        if not metric.suits(task.name) and metric.key not in only_by_class:
            raise _unsuited(metric, task.name)
    chosen = [metric for metric in metrics if metric.suits(task.name)] + by_class
    if not chosen:
        raise InputError("metric_unsuited", "No metric suits all the models. Name one.", "/metrics")
    return [task.adapt(metric, samples) for metric in chosen]


def _require_ordered_classes(request: TaskFields, metrics: Sequence[Metric], sample: Sample) -> None:
    """The alphabet would put "high" between "extreme" and "low"."""
    words = sample.labels is not None and sample.labels.dtype.kind not in "biuf"
    for metric in metrics if words and sample.n_classes > 2 and not request.labels else ():
        if metric.reads.class_order:
            detail = (
                f"{metric.name} needs the order of the classes. List them in labels, from lowest to highest."
            )
            raise InputError("labels_required", detail, "/labels")


def as_gated(request: JobFields, metric: Metric) -> Metric:
    """Where neither way is known to be better, a gate that bounds the metric on one side says which is."""
    rules = [rule for rule in request.gate if resolve(rule.metric, request=request).key == metric.key]
    below, above = (any(getattr(rule, end) is not None for rule in rules) for end in ("at_least", "at_most"))
    if metric.scale.direction != "neither" or below == above:
        return metric
    return replace(metric, scale=replace(metric.scale, direction="higher" if below else "lower"))


def threshold_used(thresholds: Mapping[str, float | None]) -> float | dict[str, float] | None:
    """Each model's threshold, as a result records them."""
    used = {model: threshold for model, threshold in thresholds.items() if threshold is not None}
    return next(iter(thresholds.values())) if len(set(thresholds.values())) == 1 else used


def _unsuited(metric: Metric, task: str) -> InputError:
    averages = [m.name for m in REGISTRY.values() if m.per_class == metric.name and task in m.reads.tasks]
    remedy = (
        f"Use one of {quote_all(averages)}, or set per_class." if averages else "Choose another, or set task."
    )
    detail = f"{metric.name} is for {' or '.join(metric.reads.tasks)} tasks, and this one is {task}. {remedy}"
    return InputError("metric_unsuited", detail, "/metrics")
