"""The per-case tables of nnU-Net and MONAI."""

from typing import Any

from booteval.jobs.predictions.conventions.changes import (
    for_models,
    has_usual_outputs,
    metric_names,
    with_metrics,
)
from booteval.jobs.predictions.roles import Names
from booteval.jobs.predictions.stated import models_of
from booteval.limits import Limits
from booteval.schema.predictions import PredictionsRequest
from booteval.tables.columns import bare
from booteval.tables.table import Tables

_OVERLAPS = ("dice", "iou", "jaccard")
_NNUNET = {"case", "structure", "Dice"}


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
    return is_ours and (is_monai or all(map(_NNUNET.issubset, names.values())))


def apply(request: PredictionsRequest, tables: Tables, limits: Limits) -> tuple[PredictionsRequest, Tables]:
    """As nnU-Net's foreground mean does, the overall score weighs the structures alike."""
    frames = [table.frame for table in tables.values()]
    is_nnunet = all(_NNUNET.issubset(frame.columns) for frame in frames)
    unstated = [name for name, model in models_of(request).items() if not (model.value or model.runs)]
    request = for_models(
        with_metrics(request, {"dice": "mean"}), {"value": "Dice" if is_nnunet else "mean"}, unstated
    )
    changes: dict[str, Any] = {
        "task": "per_case",
        "id": request.id or (["case", "structure"] if is_nnunet else "filename"),
    }
    if all(bare(model.value or "") in _OVERLAPS for model in models_of(request).values()):
        changes |= {"better": request.better or "higher", "range": request.range or [0, 1]}
    if is_nnunet and frames[0]["structure"].n_unique() > 1:
        changes |= {"average_over": request.average_over or "structure"}
        changes |= {} if request.states_design else {"cluster": "case"}
        changes |= {} if "slices" in request.model_fields_set else {"slices": ["structure"]}
    return request.model_copy(update=changes), tables
