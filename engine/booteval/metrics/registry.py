"""The registry of metrics, and the way from a request's names to them."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace

from booteval.discovery import declared_in
from booteval.errors import InputError, quote, quote_all
from booteval.metrics.aliases import ALIASES, catalogue_name
from booteval.metrics.decisions import TABULATED, THRESHOLD, at_threshold, takes_threshold
from booteval.metrics.metric import (
    Metric,
    Parameter,
    Scale,
)
from booteval.metrics.own.formulas import formula_metric
from booteval.metrics.own.functions import function_metric
from booteval.schema.breakdown import Breakdown
from booteval.schema.catalogue import MetricInfo
from booteval.schema.request import JobFields, MetricSpec, ValueFields, ends_of

REGISTRY: dict[str, Metric] = {metric.name: metric for metric in declared_in("booteval.metrics", "METRICS")}
_KEY = re.compile(r"(\w+)\((.*)\)|(\w+)@(\d+)")


_SHARED_NAMES = {"dice": ("segmentation",), "hit_rate": ("ranking", "recommendation")}
"""Metrics of these tasks, whose names are elsewhere aliases of a metric of labels."""


def _is_meant(name: str, request: JobFields, arguments: str) -> bool:
    is_ranked = bool(getattr(request, "query", None) or re.search(r"\bk\b|^\d+ ", arguments))
    return getattr(request, "task", None) in _SHARED_NAMES[name] or (name == "hit_rate" and is_ranked)


def catalogue() -> list[MetricInfo]:
    """Every metric, as callers see it."""
    return [
        MetricInfo(
            name=metric.name,
            title=metric.title,
            family=metric.family,
            tasks=list(metric.reads.tasks),
            needs=metric.reads.output,
            direction=metric.scale.direction,
            low=metric.scale.low if math.isfinite(metric.scale.low) else None,
            high=metric.scale.high if math.isfinite(metric.scale.high) else None,
            parameters={name: p.words[0] if p.words else p.default for name, p in metric.parameters.items()},
            choices={name: list(p.words) for name, p in metric.parameters.items() if p.words},
            description=metric.description,
        )
        for metric in REGISTRY.values()
    ]


def resolve(spec: str | MetricSpec, pointer: str = "/metrics", request: JobFields | None = None) -> Metric:
    """The metric that a name, a name as results give it, or an object with parameters stands for."""
    if defined := _defined(spec, pointer, request):
        return defined
    name, stated = (spec, {}) if isinstance(spec, str) else (spec.name, spec.model_extra or {})
    name = name.strip().lower()
    written = ""
    if match := _KEY.fullmatch(name):
        name, written = (match[1], match[2]) if match[1] else (match[3], f"k={match[4]}")
        name = f"{name}_at" if match[3] and f"{name}_at" in REGISTRY else name  # as in pass@2
    name = catalogue_name(name, REGISTRY, pointer)
    if name in _SHARED_NAMES and request is not None and not _is_meant(name, request, f"{written} {stated}"):
        name = ALIASES[name]
    metric = REGISTRY[name] if request is None else as_requested(REGISTRY[name], request)
    stated = {**_written_arguments(written, metric), **stated}
    threshold = stated.pop("threshold", None) if takes_threshold(metric) else None
    if "threshold" in metric.parameters and (shared := getattr(request, "threshold", None)) is not None:
        stated.setdefault("threshold", shared)
    for key in stated:
        if key not in metric.parameters:
            known = f"It takes {quote_all([*metric.parameters, *['threshold'] * takes_threshold(metric)]) or 'none'}."
            raise InputError("invalid_parameter", f"{name} has no parameter {quote(key)}. {known}", pointer)
    if metric.parameters:
        given = () if isinstance(spec, str) else spec.model_extra or ()
        arguments = {
            key: _argument(
                f"{key} of {name}", p, stated.get(key), f"{pointer}/{key}" if key in given else pointer
            )
            for key, p in metric.parameters.items()
        }
        metric = replace(metric, arguments=arguments)
    if threshold is None:
        return metric
    return at_threshold(metric, _argument(f"threshold of {name}", THRESHOLD, threshold, pointer))


def _written_arguments(text: str, metric: Metric) -> dict[str, float | str]:
    """Those in `mrr(k=5, relevant=2)`. Without names, they come in the order of the parameters."""
    names, arguments = (
        iter([*metric.parameters, *["threshold"] * takes_threshold(metric)]),
        dict[str, float | str](),
    )
    for item in filter(str.strip, text.split(",")):
        key, _, value = item.rpartition("=")
        arguments[key.strip() or next(names, value)] = value.strip(" '\"")
    return arguments


def _argument(subject: str, parameter: Parameter, value: float | str | None, pointer: str) -> float:
    if value is None:
        if parameter.default is None:
            detail = f"State the {subject}, as in {subject.rpartition(' ')[2]}(365), in the unit of y_true."
            raise InputError("invalid_parameter", detail, pointer)
        return float(parameter.default)
    if parameter.words:
        if (word := str(value).strip().lower()) not in parameter.words:
            detail = f"{subject} is {quote(value)}, but must be one of {quote_all(parameter.words)}."
            raise InputError("invalid_parameter", detail, pointer)
        return float(parameter.words.index(word))
    try:
        number = float(value)
    except ValueError:
        raise InputError(
            "invalid_parameter", f"{subject} is {quote(value)}, not a number.", pointer
        ) from None
    if not parameter.above < number < parameter.below or (parameter.whole and number != int(number)):
        kind = "a whole number" if parameter.whole else "a number"
        between = f"above {parameter.above:g} and below {parameter.below:g}"
        raise InputError(
            "invalid_parameter", f"{subject} is {number:g}, but must be {kind} {between}.", pointer
        )
    return number


def _defined(spec: str | MetricSpec, pointer: str, request: JobFields | None) -> Metric | None:
    """The metric that a request defines here, or by this name among its `metrics`."""
    defined = [
        (spec, pointer),
        *((each, f"/metrics/{i}") for i, each in enumerate((request and request.metrics) or ())),
    ]
    name = spec if isinstance(spec, str) else spec.name
    namesakes = [
        (each, at) for each, at in defined if not isinstance(each, str) and each.is_own and each.name == name
    ]
    if not namesakes:
        return None
    last, at = namesakes[-1]
    if any(each != last for each, _ in namesakes):
        raise InputError(
            "invalid_request", f"Two different metrics are called {quote(name)}. Rename one.", pointer
        )
    if last.function:
        return function_metric(
            name, last.function, last.needs, last.better or "neither", ends_of(last.range), at
        )
    return formula_metric(name, last.formula or "", last.better or "neither", ends_of(last.range), at)


def as_requested(metric: Metric, request: JobFields) -> Metric:
    """A summary of ready scores takes its direction and its range from the request, unless it has its own."""
    has_own = metric.scale.direction != "neither" and metric.family != "repeats"
    if metric.reads.output != "value" or has_own or not isinstance(request, ValueFields):
        return metric
    low, high = ends_of(request.range) if request.range else (metric.scale.low, metric.scale.high)
    return replace(metric, scale=Scale(request.better or metric.scale.direction, low, high))


def stated_metrics(request: JobFields) -> list[Metric]:
    """The metrics that the request lists, then those that only its gate, selection or thresholds bring."""
    listed = [resolve(spec, f"/metrics/{i}", request) for i, spec in enumerate(request.metrics or ())]
    gated = [resolve(rule.metric, f"/gate/{i}/metric", request) for i, rule in enumerate(request.gate)]
    if select := getattr(request, "select", None):
        gated.append(resolve(select.metric, "/select/metric", request))
    cuts: list[float] = request.thresholds if isinstance(request, Breakdown) else []
    return each_once(
        [*listed, *gated, *(at_threshold(REGISTRY[name], cut) for cut in cuts for name in TABULATED)]
    )


def each_once(metrics: Sequence[Metric]) -> list[Metric]:
    """The metrics without repeats."""
    return list({metric.key: metric for metric in metrics}.values())
