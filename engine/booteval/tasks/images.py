"""The base of the tasks whose unit is an image, in which any number of classes may occur."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from booteval.arrays import Bools, Floats, Indices
from booteval.metrics.metric import Metric
from booteval.metrics.ragged import Ragged
from booteval.metrics.sample import Sample
from booteval.tasks.tallied import Tallied

ERRORS = "\0errors"
"""The column of a sample that says how badly each image went."""


def occurring(images: int, classes: int, image: Indices, label: Indices) -> Bools:
    """`[images, classes]`: which classes occur in which images."""
    occurs = np.zeros((images, classes), np.bool_)
    occurs[image, label] = True
    return occurs


class ImageTask(Tallied):
    """A sample's `y_true` and `y_pred` only say which classes occur. Its metrics read ragged columns."""

    options = ("labels", "per_class")

    def ensemble(self, runs: Sequence[Sample], threshold: float | None) -> Sample:
        """Counts do not show what the runs would find together, so the ensemble has no entries and no score."""
        empty = {
            name: Ragged(np.zeros_like(column.sizes), column.take(slice(0)).values)
            for name, column in runs[0].ragged.items()
        }
        return replace(runs[0], ragged=empty)

    def errors(self, sample: Sample, metric: Metric) -> Floats:
        return sample[ERRORS]
