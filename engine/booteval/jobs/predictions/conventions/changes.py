"""The changes to a request that several conventions make."""

from collections.abc import Container, Mapping
from typing import Any

from booteval.jobs.predictions.roles import Names
from booteval.jobs.predictions.stated import models_of
from booteval.schema.predictions import ModelColumns, PredictionsRequest
from booteval.schema.request import MetricSpec
from booteval.tables.columns import look_up


def has_usual_outputs(request: PredictionsRequest, names: Names) -> bool:
    """Whether the request or a table has a truth or predictions of its own, beside what looks like a tool's columns."""
    stated = request.y_true or any(model.y_pred or model.y_score for model in models_of(request).values())
    return bool(stated) or any(
        look_up(columns, name) for columns in names.values() for name in ("y_true", "y_pred")
    )


def metric_names(request: PredictionsRequest) -> list[str]:
    """The catalogue's metrics that a request names anywhere, as it spells them but in lower case."""
    specs = [*(request.metrics or ()), *(rule.metric for rule in request.gate)]
    specs += [request.select.metric] if request.select else []
    return [
        (s if isinstance(s, str) else s.name).strip().lower()
        for s in specs
        if not getattr(s, "is_own", False)
    ]


def with_metrics(request: PredictionsRequest, meant: Mapping[str, str | MetricSpec]) -> PredictionsRequest:
    """The request with other metrics in place of those of some names, in its gate and its selection too."""

    def replaced(spec: str | MetricSpec) -> str | MetricSpec:
        return meant.get(spec.strip().lower(), spec) if isinstance(spec, str) else spec

    changes: dict[str, Any] = {"metrics": request.metrics and list(map(replaced, request.metrics))}
    changes["gate"] = [rule.model_copy(update={"metric": replaced(rule.metric)}) for rule in request.gate]
    if request.select:
        changes["select"] = request.select.model_copy(update={"metric": replaced(request.select.metric)})
    return request.model_copy(update=changes)


def for_models(
    request: PredictionsRequest, fields: Mapping[str, Any], names: Container[str] | None = None
) -> PredictionsRequest:
    """The request with these fields set for some of its models, by default all, or for each of their runs."""

    def changed(name: str, model: ModelColumns) -> Any:
        if names is not None and name not in names:
            return model
        runs = [run.model_copy(update=fields) for run in model.runs or ()]
        return model.model_copy(update={"runs": runs} if runs else fields)

    if not request.models:
        result: PredictionsRequest = changed("", request)
        return result
    return request.model_copy(
        update={"models": {name: changed(name, model) for name, model in request.models.items()}}
    )
