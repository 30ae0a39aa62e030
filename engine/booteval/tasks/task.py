"""What a task declares."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from booteval.arrays import Floats, Indices
from booteval.metrics.metric import Metric
from booteval.metrics.sample import Sample
from booteval.tasks.items import Items, LongTables
from booteval.tasks.reading import Reading


class Task(ABC):
    """A kind of problem: its columns, how it is recognised and read, and how runs are averaged."""

    name: str
    defaults: tuple[str, ...]
    """The metrics of a request that names none."""
    shared: tuple[str, ...] = ("y_true",)
    """The request's fields that name columns which all models share."""
    outputs: tuple[str, ...] = ("y_pred",)
    """The fields that name a model's own columns."""
    options: tuple[str, ...] = ()
    """The request's fields that only some tasks use, this one among them."""
    order = 100
    """Where several tasks suit a request, they are asked in this order."""
    fitted_by: Literal["classifier", "regressor"] | None = None
    """The estimators that learn it in an out-of-bag job."""
    voted: bool = False
    """Whether its outputs can only be told apart, so that runs vote and are not averaged."""
    by_class: str | None = None
    """The task whose metrics it has for each class, with `per_class`."""

    def recognises(self, reading: Reading) -> bool:
        """Whether the columns are this task's. Otherwise only a request's `task` or metrics select it."""
        return False

    def items(self, long: LongTables) -> Items | None:
        """Where several rows make one item, as an image's objects do: those items. The task then pairs the tables.

        Otherwise the job pairs them row by row, and each model must have a row for each id.
        """
        return None

    @abstractmethod
    def read(self, reading: Reading) -> list[Sample]:
        """A sample for each run, on all rows and with missing values still in."""

    def adapt(self, metric: Metric, samples: Sequence[Sample]) -> Metric:
        """The metric as it is on a job's data."""
        return metric.adapt(metric, samples)

    def target(self, reading: Reading) -> Sample:
        """The true values alone, for an estimator to learn."""
        return Sample({"y_true": reading.numbers(None, reading.truth)})

    def ensemble(self, runs: Sequence[Sample], threshold: float | None) -> Sample:
        """Several runs as one model. `threshold` is set where their labels come from their scores."""
        common = [
            name for name in self.outputs or runs[0].columns if all(name in run.columns for run in runs)
        ]
        return runs[0].with_columns(**{name: np.mean([run[name] for run in runs], axis=0) for name in common})

    def errors(self, sample: Sample, metric: Metric) -> Floats:
        """For a metric without a loss per row: a number per row whose dependence the metric inherits."""
        errors: Floats = (sample.prediction - sample.truth) ** 2
        return errors


def majority(outputs: NDArray[Any]) -> Indices:
    """Given `[runs, ...]`: in each place, the first run whose output the most runs share."""
    first: Indices = np.array([(outputs == output).sum(axis=0) for output in outputs]).argmax(axis=0)
    return first
