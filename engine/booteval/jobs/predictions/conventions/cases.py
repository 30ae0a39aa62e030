"""The per-case tables of nnU-Net and MONAI."""

from typing import Any

from booteval.jobs.predictions.conventions.changes import (
    for_models,
    has_usual_outputs,
    metric_names,
    models_of,
    with_metrics,
)
from booteval.jobs.predictions.roles import Names
from booteval.limits import Limits
from booteval.schema.predictions import PredictionsRequest
from booteval.tables.columns import bare
from booteval.tables.table import Tables

_OVERLAPS = ("dice", "iou", "jaccard")


def _is_nnunet(names: Names) -> bool:
    return all({"case", "structure", "Dice"} <= set(columns) for columns in names.values())


def applies(request: PredictionsRequest, names: Names) -> bool:
    """MONAI's `*_raw.csv` has the file's name, a column for each structure, and their mean."""
    is_monai = all(
        columns[0] == "filename" and (columns[-1] == "mean" or "class0" in columns)
        for columns in names.values()
    )
    is_ours = (
        request.task in (None, "per_case")
        and not has_usual_outputs(request, names)
        and "mean_iou" not in metric_names(request)
    )
    return is_ours and (is_monai or _is_nnunet(names))


def apply(request: PredictionsRequest, tables: Tables, limits: Limits) -> tuple[PredictionsRequest, Tables]:
    """As nnU-Net's foreground mean does, the overall score weighs the structures alike."""
    frame, is_nnunet = (
        next(iter(tables.values())).frame,
        _is_nnunet({k: t.frame.columns for k, t in tables.items()}),
    )
    unstated = [model for model in models_of(request) if not (model.value or model.runs)]
    request = for_models(
        with_metrics(request, {"dice": "mean"}), {"value": "Dice" if is_nnunet else "mean"}, unstated
    )
    changes: dict[str, Any] = {
        "task": "per_case",
        "id": request.id or (["case", "structure"] if is_nnunet else "filename"),
    }
    if all(bare(model.value or "") in _OVERLAPS for model in models_of(request)):
        changes |= {"better": request.better or "higher", "range": request.range or [0, 1]}
    if is_nnunet and frame["structure"].n_unique() > 1:
        changes |= {"average_over": request.average_over or "structure"}
        changes |= {} if request.states_design else {"cluster": "case"}
        changes |= {} if "slices" in request.model_fields_set else {"slices": ["structure"]}
    return request.model_copy(update=changes), tables
