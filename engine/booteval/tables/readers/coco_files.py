"""COCO's annotations and results: a row for each object or detection, and one for each image without any."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from pydantic_core import to_json

from booteval.errors import InputError, quote
from booteval.limits import Limits
from booteval.tables.frames import require_shape
from booteval.tables.inline import to_frame, transpose

_REQUIRED, _SHAPES = {"image_id", "category_id", "score"}, {"bbox", "segmentation"}
_RESULT_KEYS = _REQUIRED | _SHAPES | {"area", "id", "iscrowd", "file_name"}
_FIRST_BOX = re.compile(
    r"""\s*\[\s*\{(?:\s*"(?:image_id|category_id|score|bbox)":\s*(?:[-\d.eE]+|\[[-\d.eE,\s]+\])\s*,?){4}\}"""
)


def is_coco(document: Any) -> bool:
    """Whether parsed JSON is a file of annotations, or a list of results."""
    if isinstance(document, dict):
        return all(isinstance(document.get(key), list) for key in ("images", "annotations", "categories"))
    first = document[0] if isinstance(document, list) and document else None
    keys = set(first) if isinstance(first, dict) else set()
    return _REQUIRED <= keys <= _RESULT_KEYS and bool(keys & _SHAPES)


def read_boxes(text: str, limits: Limits) -> pl.DataFrame | None:
    """A list of results that all spell the same four keys in one order, or else None.

    Without its brackets such a list is CSV, which Polars reads several times as fast as any parser reads JSON.
    """
    if not (start := _FIRST_BOX.match(text)) or not re.search(r"}\s*]\s*$", text[-64:]):
        return None
    keys = re.findall(r'"(\w+)"', start[0])
    if len(set(keys)) < 4:
        return None
    require_shape(text.count("}"), 7, limits)
    fields = {key: [f"bbox.{side}" for side in range(4)] if key == "bbox" else [key] for key in keys}
    schema: dict[str, Any] = {"start": pl.String}
    for key, names in fields.items():
        schema |= {f"key {key}": pl.Enum([key])} | dict.fromkeys(
            names, pl.Int64 if "_id" in key else pl.Float64
        )
    lines = b"," + text.encode().translate(bytes.maketrans(b":}", b",\n"), b'[]{" \t\r\n')
    try:
        frame = pl.read_csv(lines, has_header=False, quote_char=None, schema=schema).drop("start")
    except pl.exceptions.PolarsError:
        return None
    return None if any(column.has_nulls() for column in frame) else frame.drop("^key .*$")


def _objects(objects: Sequence[dict[str, Any]], limits: Limits) -> pl.DataFrame:
    require_shape(len(objects), 10, limits)
    shown = {"image_id", "category_id", *objects[0], *([] if "score" in objects[0] else ["iscrowd"])}
    keys = [key for key in ("image_id", "category_id", "score", "area", "iscrowd") if key in shown]
    columns: dict[str, Any] = {key: [each.get(key) for each in objects] for key in keys}
    if len(objects[0].get("bbox", ())):
        boxes = [each.get("bbox", ()) for each in objects]
        if set(map(len, boxes)) != {4}:
            odd = next(box for box in boxes if len(box) != 4)
            raise InputError("invalid_data", f"A bbox is {quote(odd)}, but must be [x, y, width, height].")
        columns["bbox"] = np.array(boxes, np.float64)
    if objects[0].get("segmentation"):
        masks = (each.get("segmentation") for each in objects)
        columns["segmentation"] = [
            to_json(mask, fallback=np.ndarray.tolist).decode() if mask else None for mask in masks
        ]
    return to_frame(columns.items(), limits)


def read_coco(document: Any, limits: Limits) -> pl.DataFrame:
    """The frame of a `Table`. Each row of annotations also has its class's name and its image's fields."""
    if isinstance(document, list):
        return _objects(document, limits)
    if not document["annotations"]:
        raise InputError("empty_data", "The COCO file has no annotations.")
    objects = _objects(document["annotations"], limits)
    names = {category["id"]: str(category.get("name", category["id"])) for category in document["categories"]}
    objects = objects.with_columns(
        category=pl.Series([names.get(each) for each in objects["category_id"]], dtype=pl.String)
    )
    fields = transpose(document["images"], limits)
    ids = fields.pop("id")
    renamed = ((f"image.{key}" if key in objects.schema else key, values) for key, values in fields.items())
    images = to_frame([("image_id", ids), *renamed], limits).unique(
        "image_id", keep="last", maintain_order=True
    )
    objects = objects.with_columns(pl.col("image_id").cast(images["image_id"].dtype))
    return images.join(objects, "image_id", "left", maintain_order="left_right")
