"""Counts of pixels by image. The image is the unit, since its pixels are far from independent."""

import re
from dataclasses import replace
from typing import Any

import polars as pl

from booteval.errors import InputError, quote
from booteval.jobs.predictions.conventions.changes import for_models, metric_names, with_metrics
from booteval.jobs.predictions.roles import Names
from booteval.jobs.predictions.stated import stated_ids
from booteval.limits import Limits
from booteval.schema.predictions import PredictionsRequest
from booteval.tables.columns import Column, bare
from booteval.tables.table import Tables
from booteval.tasks.segmentation import PIXELS, class_counts

_IMAGE = re.compile(r"(image|img|file|case|scan|volume|tile|frame|slide)(id|name|path)?")
_CLASS = re.compile(r"(class|label|category|structure)(id|name)?")
_COUNT = re.compile(r"(n|num)?(pixels|voxels)|(pixel|voxel)?count")
_NAMES = {"mean_iou", "miou", "dice"}


def _called(pattern: re.Pattern[str], names: list[str]) -> str | None:
    return next((name for name in names if pattern.fullmatch(bare(name))), None)


def _by_class(frame: pl.DataFrame) -> pl.DataFrame:
    """Arrays of `[images, classes]`, whose columns are `tp.0`, `tp.1` and so on, get a row for each image and class."""
    stems = class_counts(list({name.rpartition(".")[0] for name in frame.columns}))
    if not stems:
        return frame
    labels = [name.rpartition(".")[2] for name in frame.columns if name.startswith(f"{stems[0]}.")]
    others = [name for name in frame.columns if name.rpartition(".")[0] not in stems]
    return pl.concat(
        frame.select(
            *others,
            pl.lit(label).alias("class"),
            **{stem: Column.of(frame, f"{stem}.{label}", "/data").series for stem in stems},
        )
        for label in labels
    )


def _with_class(frame: pl.DataFrame, keys: list[str | None]) -> pl.DataFrame:
    """A table without a column of classes counts one class, so it must have one row for each image and model."""
    if "class" in frame.schema:
        return frame
    if pl.DataFrame([Column.of(frame, key, "/id").series for key in keys if key]).is_duplicated().any():
        raise InputError(
            "unknown_column", "An image has several rows. Set y_true to the column of classes.", "/y_true"
        )
    return frame.with_columns(pl.lit(1, pl.Int64).alias("class"))


def _has_class_counts(names: list[str]) -> bool:
    return bool(class_counts(list({name.partition(".")[0] for name in names})))


def applies(request: PredictionsRequest, names: Names) -> bool:
    """Whether the request asks for an overlap, or counts the rows of images and states no design."""
    columns, asked = list(next(iter(names.values()))), _NAMES.intersection(metric_names(request))
    if request.task == "segmentation" or asked - {"dice"}:
        return True
    counted = request.count and _called(_IMAGE, columns) and not (request.states_design or request.id)
    if counted or request.task or not asked:
        return bool(counted)
    return bool(request.count or _has_class_counts(columns) or _called(_COUNT, columns))


def apply(request: PredictionsRequest, tables: Tables, limits: Limits) -> tuple[PredictionsRequest, Tables]:
    """With the task `segmentation`; or, for other metrics of such counts, with the images as clusters."""
    columns = next(iter(tables.values())).frame.columns
    clusters = [names[0] for names in request.groupings if isinstance(names, list)]
    stated = stated_ids(request)[:1] + clusters[:1]
    image = (stated[0] if request.id else None) or _called(_IMAGE, columns) or next(iter(stated), None)
    image = image or _called(re.compile("id"), columns)
    if request.task != "segmentation" and not _NAMES.intersection(metric_names(request)):
        note = "design_assumed", f"Rows with the same {quote(image)} were kept together."
        tables = {key: replace(table, notes=[*table.notes, note]) for key, table in tables.items()}
        return request.model_copy(update={"cluster": image}), tables
    by_class, label = _has_class_counts(columns), request.y_true or _called(_CLASS, columns)
    if request.independent and not (image or by_class):
        return with_metrics(request, dict.fromkeys(("mean_iou", "miou"), "jaccard_macro")), tables
    if not image and (label or not by_class):
        detail = (
            "The pixels of an image are not independent. Set id to the column that names each row's image."
        )
        raise InputError("id_required", detail, "/id")
    changes: dict[str, Any] = {"task": "segmentation", "id": image or "image", "count": None}
    if stated and stated[-1] == image and request.cluster in (image, [image]):
        changes["cluster"] = None
    arranged = {}
    for key, table in tables.items():
        frame = table.frame if image else table.frame.with_row_index("image").cast({"image": pl.Int64})
        if by_class:
            frame = _by_class(frame)
            frame = frame if label else _with_class(frame, [changes["id"], request.model_column])
        elif count := request.count or _called(_COUNT, columns):
            frame = frame.with_columns(Column.of(frame, count, "/count").series.alias(PIXELS))
        arranged[key] = replace(table, frame=frame)
    if by_class:
        request = for_models(request, {"y_pred": label or "class"})
        changes["y_true"] = label or "class"
    return request.model_copy(update=changes), arranged
