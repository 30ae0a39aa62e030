"""Finding objects in images, by boxes or by masks."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from booteval.arrays import Bools, Floats, Indices
from booteval.errors import InputError, quote, quote_all
from booteval.metrics.detection import AREAS, MOST_DETECTIONS, overlap_thresholds, ragged_names
from booteval.metrics.metric import Metric
from booteval.metrics.ragged import Ragged
from booteval.metrics.retrieval import places_within
from booteval.metrics.sample import Sample
from booteval.schema.base import Label
from booteval.tables.columns import Column
from booteval.tables.labels import Key, label_key
from booteval.tasks.images import ERRORS, ImageTask, occurring
from booteval.tasks.items import Items, LongTables
from booteval.tasks.matching import Candidates, run_lengths
from booteval.tasks.reading import Reading
from booteval.tasks.roles import Role, RunRoles

_PAIR_BYTES = 150


@dataclass(frozen=True)
class _Objects:
    """A table's objects or detections, sorted by image and then by class."""

    items: Items
    role: Role
    rows: Indices
    image: Indices
    label: Indices

    @property
    def frame(self) -> pl.DataFrame:
        return self.items.long.tables[self.role.table].frame

    def numbers(self, name: str) -> Floats:
        column = Column.of(self.frame, name, self.role.pointer, self.rows)
        column.refuse(np.isnan(values := column.numbers()), "missing_value", "is no number. Fill it in.")
        return values

    @cached_property
    def boxes(self) -> Floats:
        stem = "relative_bbox" if "relative_bbox.0" in self.frame.schema else "bbox"
        if f"{stem}.0" not in self.frame.schema:
            raise InputError(
                "unknown_column", "A file has no boxes. For masks, ask for coco_ap(shape=mask).", "/metrics"
            )
        return np.column_stack([self.numbers(f"{stem}.{place}") for place in range(4)])

    @cached_property
    def masks(self) -> list[Any]:
        column, masks = Column.of(self.frame, "segmentation", "/metrics", self.rows), []
        sides = (
            Column.of(self.items.frame, side, "/metrics", self.image).numbers()
            for side in ("height", "width")
        )
        for position, (text, height, width) in enumerate(zip(column.series, *sides, strict=True)):
            try:
                masks.append(run_lengths(text, int(height), int(width)))
            except (ValueError, TypeError, KeyError, OverflowError) as error:
                problem = error if isinstance(error, ValueError) else "is neither polygons nor run lengths"
                raise column.error("invalid_data", position, f"the mask {problem}.") from None
        return masks

    @cached_property
    def areas(self) -> Floats:
        """As in pycocotools: the stated area of a true object, or else that of the box, or else of the mask."""
        if self.role.table == self.items.long.base and "area" in self.frame.schema:
            return self.numbers("area")
        if "segmentation" not in self.frame.schema or "bbox.0" in self.frame.schema:
            return self.boxes[:, 2] * self.boxes[:, 3]
        from pycocotools.mask import area

        return np.array([area(mask) for mask in self.masks], np.float64)


def _objects(items: Items, role: Role, classes: Mapping[Key, int], order: Indices | None = None) -> _Objects:
    """Those of these classes, in the job's images. Within an image and a class they keep the `order` of the rows."""
    label = items.long.column(role).mapped(lambda value: classes.get(label_key(value), -1), -1)
    image, rows = items.item_of[role.table], np.arange(len(label)) if order is None else order
    rows = rows[(image[rows] >= 0) & (label[rows] >= 0)]
    rows = rows[np.argsort(image[rows] * len(classes) + label[rows], kind="stable")]
    return _Objects(items, role, rows, image[rows], label[rows])


def _classes(reading: Reading) -> dict[Key, int]:
    """The place of each class id that has objects. Results call a class by its name, if all have their own."""
    column = reading.items.long.column(reading.truth)
    codes, ids = column.codes()
    frame, names = reading.items.long.tables[reading.truth.table].frame, list[Label](ids)
    if "category" in frame.schema:
        named = frame["category"].gather(np.unique(codes, return_index=True)[1][-len(ids) :])
        names = named.to_list() if named.drop_nulls().n_unique() == len(ids) else names
    places = {label_key(label): place for labels in (ids, names) for place, label in enumerate(labels)}
    if unknown := [label for label in reading.request.labels or () if label_key(label) not in places]:
        detail = f"No object is of the class {quote(unknown[0])}. The classes are {quote_all(names)}."
        raise InputError("unknown_label", detail, "/labels")
    kept = list(dict.fromkeys(places[label_key(label)] for label in reading.request.labels or names))
    if not kept:
        raise InputError("no_rows", "The truth holds no object.", "/y_true")
    reading.limits.require("max_classes", len(kept), "classes", reading.truth.pointer)
    reading.labels = [names[place] for place in kept]
    return {label_key(ids[place]): index for index, place in enumerate(kept)}


def _detections(reading: Reading, run: RunRoles, classes: Mapping[Key, int]) -> tuple[_Objects, Indices]:
    """A run's detections, and each one's place by falling score. Ties go by the image's id, as in pycocotools."""
    items, role = reading.items, run.outputs["y_pred"]
    table, image = items.long.tables[role.table], items.item_of[role.table]
    score = (column := Column.of(table.frame, "score", role.pointer)).numbers()
    is_detection = items.long.column(role).series.is_not_null().to_numpy()
    column.refuse(np.isnan(score) & is_detection, "missing_prediction", "is no score. Fill it in.")
    by_id = Column.of(items.frame, items.id_column, "/id").groups()[image]
    keys = pl.DataFrame({"score": -score, "image": by_id})
    order = keys.select(pl.arg_sort_by("score", "image", maintain_order=True)).to_series().to_numpy()
    place = np.empty(len(score), np.int64)
    place[order] = np.arange(len(score))
    detections = _objects(items, role, classes, order)
    if outside := np.count_nonzero(is_detection & (image < 0)):
        message = (
            f"{outside:,} detections of {quote(run.model)} are in images without a truth. They were left out."
        )
        reading.notices.append(("rows_not_scored", message))
    inside = np.count_nonzero(is_detection & (image >= 0))
    if not reading.request.labels and 10 * len(detections.rows) < 9 * inside:
        message = f"Over a tenth of the detections of {quote(run.model)} are of classes without any object."
        reading.notices.append(
            ("unknown_class", f"{message} Check that it numbers the classes as the truth does.")
        )
    return detections, place[detections.rows]


class _Matcher:
    """One run's detections against the true objects."""

    def __init__(self, reading: Reading, run: RunRoles, true: _Objects, classes: Mapping[Key, int]) -> None:
        self._true, (self.detections, self._place) = true, _detections(reading, run, classes)
        cells, true_cells = (each.image * len(classes) + each.label for each in (self.detections, true))
        first = true_cells.searchsorted(cells)
        self._candidates = Candidates(first, true_cells.searchsorted(cells, "right") - first)
        self._rank = places_within(np.cumsum(np.diff(cells, prepend=-1) > 0))
        pairs = _PAIR_BYTES * int(self._candidates.size.sum())
        reading.limits.require(
            "max_job_memory_bytes", pairs, "estimated bytes of memory", "/data", "Tile the images."
        )
        flags = (
            Column.of(true.frame, "iscrowd", "", true.rows).numbers() if "iscrowd" in true.frame.schema else 0
        )
        self._crowd: Bools = np.zeros(len(true.rows)) + flags > 0
        self._overlaps: dict[str, Floats] = {}

    def ragged(self, metric: Metric) -> tuple[Ragged, Ragged]:
        """The objects that count for a metric, and the detections with their matches."""
        true, detections, shape = self._true, self.detections, metric.word("shape")
        if metric.word("area") != "all" and "relative_bbox.0" in true.frame.schema:
            raise InputError(
                "invalid_parameter", "YOLO's files hold no sizes in pixels. Leave area out.", "/metrics"
            )
        if shape == "box" and shape not in self._overlaps:
            self._overlaps[shape] = self._candidates.box_overlaps(detections.boxes, true.boxes, self._crowd)
        elif shape not in self._overlaps:
            self._overlaps[shape] = self._candidates.mask_overlaps(detections.masks, true.masks, self._crowd)
        (low, high), thresholds = AREAS[metric.word("area")], overlap_thresholds(metric.arguments)
        counted = ~self._crowd & (low <= true.areas) & (true.areas <= high)
        hit, ignored = self._candidates.match(self._overlaps[shape], self._crowd, ~counted, thresholds)
        everywhere = (1 << len(thresholds)) - 1
        ignored |= np.where((low <= detections.areas) & (detections.areas <= high), 0, everywhere & ~hit)
        kept = (self._rank <= metric.arguments.get("detections", MOST_DETECTIONS)) & (ignored != everywhere)
        matches = {"label": detections.label, "place": self._place, "hit": hit, "ignored": ignored}
        matches = {name: values[kept] for name, values in matches.items()}
        objects = Ragged.of(len(true.items), true.image[counted], label=true.label[counted])
        return objects, Ragged.of(len(true.items), detections.image[kept], **matches)


class Detection(ImageTask):
    """A row is an object or a detection, with COCO's columns. `y_true` and `y_pred` are the classes' ids."""

    name = "detection"
    defaults = ("coco_ap", "coco_ap(iou=0.5)", "coco_ap(iou=0.75)")

    def items(self, long: LongTables) -> Items:
        return long.by_item("image_id", "/id")

    def read(self, reading: Reading) -> list[Sample]:
        items, classes, samples = reading.items, _classes(reading), []
        true = _objects(items, reading.truth, classes)
        truth = occurring(len(items), len(classes), true.image, true.label)
        for run in reading.runs:
            matcher, ragged = _Matcher(reading, run, true, classes), dict[str, Ragged]()
            for metric in self.metrics(reading):
                objects, boxes = matched = matcher.ragged(metric)
                ragged |= zip(ragged_names(metric.name, metric.arguments), matched, strict=True)
            missed = 1 - np.bincount(boxes.row, boxes["hit"] & 1, len(items)) / np.maximum(objects.sizes, 1)
            predicted = occurring(
                len(items), len(classes), matcher.detections.image, matcher.detections.label
            )
            columns = {"y_true": truth, "y_pred": predicted, ERRORS: np.where(objects.sizes > 0, missed, 0)}
            samples.append(Sample(columns, len(classes), ragged=ragged))
        return samples


TASKS = [Detection()]
