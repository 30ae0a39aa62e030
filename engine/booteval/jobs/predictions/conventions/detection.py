"""The objects and detections in COCO's or YOLO's files."""

from dataclasses import replace
from typing import Any

import polars as pl

from booteval.errors import InputError, quote
from booteval.jobs.predictions.conventions.changes import for_models, has_usual_outputs, with_metrics
from booteval.jobs.predictions.roles import Names
from booteval.limits import Limits
from booteval.schema.predictions import PredictionsRequest
from booteval.tables.columns import look_up
from booteval.tables.table import INLINE, Tables

_SHAPES = {"bbox.0", "relative_bbox.0", "segmentation"}
_OF_OBJECTS = ["category", "category_id", "area", "iscrowd"]
_ALIASES = {"": "coco_ap", "50": "coco_ap(iou=0.5)", "75": "coco_ap(iou=0.75)", "50-95": "coco_ap"}


def applies(request: PredictionsRequest, names: Names) -> bool:
    """Whether every table has images, classes and shapes, and the request names no other truth."""
    is_ours = request.task == "detection" or not (
        request.task or request.value or has_usual_outputs(request, names)
    )
    return is_ours and all(
        {"image_id", "category_id"} <= set(each) and _SHAPES & set(each) for each in names.values()
    )


def apply(request: PredictionsRequest, tables: Tables, limits: Limits) -> tuple[PredictionsRequest, Tables]:
    """Annotations that were given as if they were a model's are the truth."""
    unscored = [key for key, table in tables.items() if "score" not in table.frame.schema]
    key = request.dataset or (INLINE if INLINE in tables else next(iter(unscored), None))
    if key is None or len(tables) < 2 or not request.models:
        raise InputError(
            "no_data", "Detections need their annotations. Give those as the truth (--truth PATH).", "/data"
        )
    for other in (other for other in unscored if other != key):
        detail = f"The detections in {tables[other].name or other!r} have no scores. In YOLO, set save_conf."
        raise InputError("unknown_column", detail, "/models")
    if chosen := [name for name in request.where if look_up(_OF_OBJECTS, name)]:
        detail = (
            f"where chooses whole images, so it cannot take {quote(chosen[0])}. For some classes, set labels."
        )
        raise InputError("split_item", detail, "/where")
    if len({"relative_bbox.0" in table.frame.schema for table in tables.values()}) > 1:
        raise InputError(
            "invalid_data", "YOLO's boxes cannot be matched with COCO's. Give all in one format.", "/data"
        )
    if "relative_bbox.0" in (truth := tables[key].frame).schema:  # an image without objects needs no file
        images = pl.concat(table.frame["image_id"] for table in tables.values()).unique(maintain_order=True)
        if all(table.frame["image_id"].is_in(truth["image_id"].implode()).any() for table in tables.values()):
            truth = images.to_frame().join(truth, "image_id", "left", maintain_order="left_right")
            tables = {**tables, key: replace(tables[key], frame=truth)}
    changes: dict[str, Any] = {"task": "detection", "y_true": "category_id", "id": "image_id"}
    changes["dataset"] = key or None
    changes["models"] = {name: model for name, model in request.models.items() if model.dataset != key}
    have_boxes = all({"bbox.0", "relative_bbox.0"} & set(table.frame.columns) for table in tables.values())
    if not request.metrics and not have_boxes:
        changes["metrics"] = ["coco_ap(shape=mask)"]
    request = for_models(request.model_copy(update=changes), {"y_pred": "category_id"})
    aliases = {stem + end: name for end, name in _ALIASES.items() for stem in ("map", "ap")}
    return with_metrics(request, aliases), tables
