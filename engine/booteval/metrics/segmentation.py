"""The overlap of predicted and true pixels, summed over all images before it is divided."""

from collections.abc import Callable
from functools import partial

import numpy as np

from booteval.arrays import Floats
from booteval.metrics.detection import by_class_size
from booteval.metrics.metric import Arguments, Computation, Metric, Reads, Summary
from booteval.metrics.sample import Sample
from booteval.metrics.statistics.sums import Sums, Terms

OVERLAPS = "\0overlaps"
"""The ragged column of an image's classes: each one's `label`, and the pixels in its `intersection` and `union`."""


def _terms(sample: Sample, _: Arguments) -> Terms:
    overlaps = sample.ragged[OVERLAPS]
    values = [overlaps["intersection"], overlaps["union"], overlaps["union"] ** 2]
    return Terms(values, overlaps["label"], sample.n_classes, overlaps.row)


def _images(summary: Summary) -> Floats:
    """Each class's images, as Kish's size with their pixels as the weights."""
    union, squares = summary.values[:, :, 1], summary.values[:, :, 2]
    images: Floats = np.divide(union**2, squares, out=np.zeros(union.shape), where=squares > 0)
    return images


_PIXELS = Sums(_terms, keys=lambda sample, _: [np.arange(len(sample))])


def _over_classes(score: Callable[[Floats, Floats], Floats], with_background: bool) -> Computation:
    def each_class(summary: Summary) -> Floats:
        return score(summary.values[:, :, 0], summary.values[:, :, 1])

    def formula(summary: Summary) -> Floats:
        values, label, sample = each_class(summary), summary.metric.label, summary.sample
        if (
            label is None
            and not with_background
            and sample.labels is not None
            and sample.labels.tolist() == [0, 1]
        ):
            label = 1
        present = ~np.isnan(values)
        mean: Floats = (
            values.sum(axis=1, where=present) / present.sum(axis=1) if label is None else values[:, label]
        )
        return mean

    return Computation(_PIXELS, formula, each_class=each_class)


_metric = partial(
    Metric,
    family="vision",
    reads=Reads(("segmentation",), "y_pred"),
    interval=by_class_size(_images),
    undefined_since="no pixel has that class",
)

METRICS = [
    _metric(
        "mean_iou",
        "Mean IoU",
        "The classes' mean of TP / (TP + FP + FN), on the pixels of all images.",
        computation=_over_classes(np.divide, with_background=True),
        per_class="mean_iou",
    ),
    _metric(
        "dice",
        "Dice",
        "The classes' mean of 2 TP / (2 TP + FP + FN); of 0 and 1, only the second counts. In other tasks, `f1`.",
        computation=_over_classes(lambda common, union: 2 * common / (common + union), with_background=False),
        per_class="dice",
    ),
]
