"""Giving each pixel a class, judged by counts of pixels in each image."""

import numpy as np
import polars as pl

from booteval.arrays import Floats
from booteval.errors import InputError, quote
from booteval.metrics.ragged import Ragged
from booteval.metrics.sample import Sample
from booteval.metrics.segmentation import OVERLAPS
from booteval.tables.columns import Column, look_up
from booteval.tables.labels import Classes, LabelColumn
from booteval.tasks.images import ERRORS, ImageTask, occurring
from booteval.tasks.items import Items, LongTables
from booteval.tasks.reading import Reading
from booteval.tasks.roles import RunRoles

PIXELS = "\0pixels"
"""The column that says how many pixels a row of a true and a predicted class stands for."""
_BY_CLASS = (("tp", "fp", "fn"), ("intersection", "union"))


def class_counts(names: list[str]) -> list[str]:
    """The columns of a table with a row for each image and class, or nothing for any other table."""
    spelled = ([look_up(names, name) for name in layout] for layout in _BY_CLASS)
    return next((list(filter(None, columns)) for columns in spelled if all(columns)), [])


def _pixels(frame: pl.DataFrame, name: str) -> Floats:
    values = (column := Column.of(frame, name, "/count")).numbers()
    column.refuse(~(values >= 0), "invalid_count", "is not a number of pixels, which is 0 or more.")
    return values


def _overlaps(
    items: Items, run: RunRoles, true: LabelColumn, predicted: LabelColumn, classes: Classes
) -> pl.DataFrame:
    """By image and class. Pixels whose true class is not among the `classes` are void."""
    frame = items.long.tables[run.table].frame
    truth, output = classes.places(true), classes.places(predicted)
    image = np.where(truth >= 0, items.item_of[run.table], -1)
    if names := class_counts(frame.columns):
        common, *others = (_pixels(frame, name) for name in names)
        parts = [(truth, common, common + sum(others) if others[1:] else others[0])]
        Column.of(frame, names[0], "/count").refuse(
            common > parts[0][2], "invalid_count", "exceeds the union."
        )
    else:
        pixels = _pixels(frame, PIXELS) if PIXELS in frame.schema else np.ones(frame.height)
        parts = [
            (truth, pixels * (truth == output), pixels),
            (output, 0 * pixels, pixels * (truth != output)),
        ]
    entries = pl.concat(
        pl.DataFrame([image, *part], ["image", "label", "intersection", "union"]) for part in parts
    )
    entries = entries.filter(pl.col("image") >= 0, pl.col("label") >= 0, pl.col("union") > 0)
    return entries.group_by("image", "label", maintain_order=True).sum()


class Segmentation(ImageTask):
    """A row counts an image's pixels: those of a true and a predicted class, or one class's TP, FP and FN."""

    name = "segmentation"
    defaults = ("mean_iou", "dice")

    def items(self, long: LongTables) -> Items:
        if not long.id_columns:
            raise InputError("id_required", "Set id to the column that names each row's image.", "/id")
        return long.by_item(long.id_columns[0], "/id")

    def read(self, reading: Reading) -> list[Sample]:
        items, columns, samples = reading.items, [], []
        for run in reading.runs:
            truth = Column.of(items.long.tables[run.table].frame, reading.truth.names()[0], "/y_true")
            pair = truth, items.long.column(run.outputs["y_pred"])
            columns.append(
                [LabelColumn.read(each, reading.limits, "Send classes, not scores.") for each in pair]
            )
        classes = Classes([column for pair in columns for column in pair], reading.request.labels)
        reading.labels, size = classes.labels, len(classes.labels)
        for run, (true, predicted) in zip(reading.runs, columns, strict=True):
            if (extra := items.item_of[run.table] < 0).any() and not reading.drops_missing:
                ids = Column.of(items.long.tables[run.table].frame, items.id_column, "/id")
                problem = f'is an image that only {quote(run.model)} has. Set missing to "drop".'
                ids.refuse(extra, "missing_id", problem)
            if (absent := ~np.isin(np.arange(len(items)), items.item_of[run.table])).any():
                reading.gaps.append((run.model, Column.of(items.frame, items.id_column, "/id"), absent))
            image, label, common, union = (
                c.to_numpy() for c in _overlaps(items, run, true, predicted, classes)
            )
            if not len(image):
                raise InputError("no_rows", "No pixel has a true class that counts.", "/labels")
            occurs = occurring(len(items), size, image, label)
            errors = np.bincount(image, union - common, len(items))
            rows = {"y_true": occurs, "y_pred": occurs, ERRORS: errors}
            overlaps = Ragged.of(len(items), image, label=label, intersection=common, union=union)
            samples.append(Sample(rows, size, ragged={OVERLAPS: overlaps}))
        return samples


TASKS = [Segmentation()]
