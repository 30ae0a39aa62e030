"""What a request states about its models and columns, whichever way it spells that."""

from booteval.resampling.sampling import design_columns
from booteval.schema.predictions import ModelColumns, PredictionsRequest, Run


def models_of(request: PredictionsRequest, unnamed: str = "") -> dict[str, ModelColumns]:
    """By name. A request without `models` holds the columns of its only one, which is called `unnamed`."""
    fields = {field: getattr(request, field) for field in ModelColumns.model_fields if field != "threshold"}
    return dict(request.models or {unnamed: ModelColumns.model_construct(**fields)})


def runs_of(request: PredictionsRequest) -> list[Run]:
    """Of all models. One without `runs` is its own."""
    return [run for model in (request.models or {"": request}).values() for run in model.runs or [model]]


def stated_ids(request: PredictionsRequest) -> list[str]:
    """The columns in `id`."""
    return [request.id] if isinstance(request.id, str) else list(dict.fromkeys(request.id or ()))


def describing_columns(request: PredictionsRequest) -> list[str]:
    """Those by which the rows are chosen, weighted, grouped or split, so that they can play no other role."""
    single = filter(None, [request.average_over, request.model_column, request.run_column])
    return [*design_columns(request).values(), *request.sliced_columns(), *request.where, *single]
