"""The registry of metrics, and the way from a request's names to them."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace

from booteval.discovery import declared_in
from booteval.errors import InputError, quote, quote_all
from booteval.metrics.aliases import own_name
from booteval.metrics.metric import Metric
from booteval.schema.catalogue import MetricInfo
from booteval.schema.request import JobFields, MetricSpec, ends_of

REGISTRY: dict[str, Metric] = {metric.name: metric for metric in declared_in("booteval.metrics", "METRICS")}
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


def resolve(spec: str | MetricSpec, pointer: str = "/metrics", request: JobFields | None = None) -> Metric:
    """The metric that a name, a name as results give it, or an object with parameters stands for."""
    name, stated = (spec, {}) if isinstance(spec, str) else (spec.name, spec.model_extra or {})
    name = name.strip().lower()
    if match := _KEY.fullmatch(name):
        name, stated = match[1], {match[2]: float(match[3]), **stated}
    name = own_name(name, REGISTRY, pointer)
    metric = REGISTRY[name] if request is None else as_requested(REGISTRY[name], request)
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


def as_requested(metric: Metric, request: JobFields) -> Metric:
    """A metric of ready scores takes its direction and its range from the request."""
    if metric.needs != "value":
        return metric
    low, high = ends_of(request.range) if request.range else (metric.low, metric.high)
    return replace(metric, direction=request.better or metric.direction, low=low, high=high)


def stated_metrics(request: JobFields) -> list[Metric]:
    """The metrics that the request lists, then those that only its gate names."""
    listed = [resolve(spec, f"/metrics/{i}", request) for i, spec in enumerate(request.metrics or ())]
    gated = [resolve(rule.metric, f"/gate/{i}/metric", request) for i, rule in enumerate(request.gate)]
    return each_once([*listed, *gated])


def each_once(metrics: Sequence[Metric]) -> list[Metric]:
    """The metrics without repeats."""
    return list({metric.key: metric for metric in metrics}.values())
