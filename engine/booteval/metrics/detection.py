"""COCO's average precision and recall (Lin and others 2014), from detections that were matched once.

A resample weighs each detection and object by its image's count. So it is one pass down each class's detections,
which gives the area under the precision-recall curve at all thresholds of overlap.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from booteval.arrays import Counts, Floats, Indices, Ints, Reducer
from booteval.kernels.compiler import kernel
from booteval.kernels.lanes import LANES, filled, if_at_most, load, store
from booteval.metrics.labels import mean_of_classes_trials
from booteval.metrics.metric import (
    Arguments,
    Computation,
    Formula,
    IntervalFamily,
    Metric,
    Parameter,
    Reads,
    Summary,
)
from booteval.metrics.sample import Layout, Sample
from booteval.metrics.statistics.sweeps import Sweeps, run_kernel
from booteval.metrics.statistics.tallies import tally_column

AREAS = {"all": (0, 1e10), "small": (0, 32**2), "medium": (32**2, 96**2), "large": (96**2, 1e10)}
"""In square pixels, with both ends."""
MOST_DETECTIONS = 100
"""Of each class in each image."""

_WHOLE = 1.5 * 2.0**52  # adding this and taking it away rounds to a whole number
_HITS, _MISSES, _BEST, _REACHED, _AREA = range(5)
_PRECISION, _RECALL, _OBJECTS = range(3)


def overlap_thresholds(arguments: Arguments) -> Floats:
    """The least intersections over union at which a detection matches."""
    return np.array([arguments["iou"]]) if arguments.get("iou") else np.linspace(0.5, 0.95, 10)


def ragged_names(name: str, arguments: Arguments) -> tuple[str, str]:
    """A sample's ragged columns for a metric.

    Objects have a `label`. So have detections, beside their `place` among all by score, and a bit for each threshold
    in `hit` and in `ignored`.
    """
    return tally_column(f"{name} objects", arguments), tally_column(f"{name} detections", arguments)


class _Entries(NamedTuple):
    """Objects or detections, by group and then by class."""

    unit: Ints
    mass: Floats
    ends: Indices


@kernel
def _levels_reached(hits: Floats, per_object: Floats) -> Floats:
    """How many of the recalls 0, 0.01, … 1 so many hits reach, in the very arithmetic of pycocotools.

    The recall is rounded to twelve decimals, since sums of weights are not exact.
    """
    recall = (hits * per_object + _WHOLE - _WHOLE) / 1e12
    nearest = recall * 100 + _WHOLE - _WHOLE
    reached: Floats = if_at_most(nearest * 0.01, recall, nearest + 1, nearest)
    return reached


@kernel
def _sweep(
    counts: Counts,
    objects: _Entries,
    boxes: _Entries,
    hit: Ints,
    ignored: Ints,
    curves: bool,
    state: Floats,
    out: Floats,
) -> None:
    """Add up a class's detections, then take them away from the lowest score up, with the best precision so far."""
    thresholds = len(state) // 5
    for first in range(0, counts.shape[1], LANES):
        start = object_start = 0
        for slot in range(len(boxes.ends)):
            true = wrong = precision = recall = filled(0)  # the wrong detections miss at every threshold
            state[:] = 0
            for entry in range(object_start, objects.ends[slot]):
                true += objects.mass[entry] * load(counts, objects.unit[entry], first)
            for entry in range(start, boxes.ends[slot]):
                count = boxes.mass[entry] * load(counts, boxes.unit[entry], first)
                if not hit[entry] | ignored[entry]:
                    wrong += count
                    continue
                for t in range(thresholds):
                    if not ignored[entry] >> t & 1:
                        row = 5 * t + (_HITS if hit[entry] >> t & 1 else _MISSES)
                        store(state, row, 0, load(state, row, 0) + count)
            per_object = 1e12 / true
            for t in range(thresholds):
                recall += load(state, 5 * t + _HITS, 0)
                store(state, 5 * t + _REACHED, 0, _levels_reached(load(state, 5 * t + _HITS, 0), per_object))
            for entry in range(boxes.ends[slot] - 1, start - 1 if curves else boxes.ends[slot], -1):
                count = boxes.mass[entry] * load(counts, boxes.unit[entry], first)
                if not hit[entry] | ignored[entry]:
                    wrong -= count
                    continue
                for t in range(thresholds):
                    at = 5 * t
                    if hit[entry] >> t & 1:
                        hits, best = load(state, at + _HITS, 0), load(state, at + _BEST, 0)
                        here = if_at_most(count, 0, 0, hits / (hits + load(state, at + _MISSES, 0) + wrong))
                        best, reached = (
                            if_at_most(here, best, best, here),
                            _levels_reached(hits - count, per_object),
                        )
                        gained = best * (load(state, at + _REACHED, 0) - reached)
                        store(state, at + _AREA, 0, load(state, at + _AREA, 0) + gained)
                        store(state, at + _HITS, 0, hits - count)
                        store(state, at + _BEST, 0, best)
                        store(state, at + _REACHED, 0, reached)
                    elif not ignored[entry] >> t & 1:
                        store(state, at + _MISSES, 0, load(state, at + _MISSES, 0) - count)
            for t in range(thresholds):  # the recall 0 has the best precision of all
                precision += load(state, 5 * t + _AREA, 0) + load(state, 5 * t + _BEST, 0)
            store(out, 3 * slot + _PRECISION, first, precision / (101 * thresholds))
            store(out, 3 * slot + _RECALL, first, recall / (true * thresholds))
            store(out, 3 * slot + _OBJECTS, first, true)
            start, object_start = boxes.ends[slot], objects.ends[slot]


def _build(name: str, sample: Sample, layout: Layout, arguments: Arguments) -> Reducer:
    """`[groups, classes, (average precision, recall, objects), resamples]`."""
    objects, boxes = (sample.ragged[column] for column in ragged_names(name, arguments))
    slots, curves = layout.n_groups * sample.n_classes, name == "coco_ap"

    def slot_of(row: Indices, label: Indices) -> Indices:
        return label if layout.group is None else layout.group[row] * sample.n_classes + label

    def entries(row: Indices, slot: Indices) -> _Entries:
        return _Entries(
            layout.units_of(row), layout.mass_of(row), np.cumsum(np.bincount(slot, minlength=slots))
        )

    object_slot, slot = slot_of(objects.row, objects["label"]), slot_of(boxes.row, boxes["label"])
    is_hit, last_hit = boxes["hit"] > 0, np.full(slots, -1)
    np.maximum.at(last_hit, slot[is_hit], boxes["place"][is_hit])
    kept = np.flatnonzero(boxes["place"] <= last_hit[slot] if curves else is_hit)  # later ones change nothing
    kept = kept[np.lexsort((boxes["place"][kept], slot[kept]))]
    true = entries(objects.row[np.argsort(object_slot, kind="stable")], object_slot)
    inputs = true, entries(boxes.row[kept], slot[kept]), boxes["hit"][kept], boxes["ignored"][kept], curves
    shape, room = (layout.n_groups, sample.n_classes, 3), (5 * len(overlap_thresholds(arguments)), LANES)
    return lambda counts: run_kernel(_sweep, counts, shape, *inputs, np.empty(room))


class _Curves(Sweeps):
    def passes(self, sample: Sample, rests: int) -> float:
        """The work goes by an image's detections."""
        most = max(entries.sizes.mean() for entries in sample.ragged.values())
        return float(self.cost * (1 + rests) * (1 + most))


def _computation(name: str, part: int) -> Computation:
    def each_class(summary: Summary) -> Floats:
        return np.where(summary.values[:, :, _OBJECTS] > 0, np.clip(summary.values[:, :, part], 0, 1), np.nan)

    def formula(summary: Summary) -> Floats:
        if summary.metric.label is not None:
            return each_class(summary)[:, summary.metric.label]
        present = summary.values[:, :, _OBJECTS] > 0
        mean: Floats = each_class(summary).sum(axis=1, where=present) / present.sum(axis=1)
        return mean

    statistic = _Curves(partial(_build, name), lambda sample, _: [np.arange(len(sample))], cost=5)
    return Computation(statistic, formula, each_class=each_class)


def by_class_size(sizes: Formula) -> IntervalFamily:
    """For a mean over classes, which rests on the harmonic mean of their `sizes`, `[groups, classes, resamples]`.

    A small class tends to score high, and all do so alike. So more classes do not make up for small ones.
    """

    def trials(summary: Summary) -> Floats:
        each, label = sizes(summary), summary.metric.label
        mean: Floats = mean_of_classes_trials(each) / np.maximum((each > 0).sum(axis=1), 1)
        return mean if label is None else each[:, label]

    return IntervalFamily("bounded", trials=trials)


_OF_OBJECTS = {"area": Parameter.among(*AREAS), "shape": Parameter.among("box", "mask")}
_metric = partial(
    Metric,
    family="vision",
    reads=Reads(("detection",), "y_pred"),
    interval=by_class_size(lambda summary: summary.values[:, :, _OBJECTS]),
    undefined_since="there is no object of that class and size",
)

METRICS = [
    _metric(
        "coco_ap",
        "COCO average precision",
        "The classes' mean precision over all recalls, at an overlap of `iou`; by default, of 0.5 to 0.95.",
        parameters={"iou": Parameter(0, 0, 1, quiet=True), **_OF_OBJECTS},
        computation=_computation("coco_ap", _PRECISION),
        per_class="coco_ap",
    ),
    _metric(
        "coco_ar",
        "COCO average recall",
        "The classes' mean recall at overlaps of 0.5 to 0.95, with so many `detections` of each class in an image.",
        parameters={"detections": Parameter(MOST_DETECTIONS, 0, 1e6, whole=True, quiet=True), **_OF_OBJECTS},
        computation=_computation("coco_ar", _RECALL),
        per_class="coco_ar",
    ),
]
