"""A ready score per row."""

from booteval.arrays import Array
from booteval.metrics.metric import Metric
from booteval.metrics.sample import Sample
from booteval.tasks.reading import Reading
from booteval.tasks.task import Task


class Scores(Task):
    """There is no truth: each model's `value` says how well it did on a row."""

    name = "scores"
    defaults = ("mean",)
    shared = ()
    outputs = ("value",)
    order = 50

    def read(self, reading: Reading) -> list[Sample]:
        return [Sample({"value": reading.numbers(run.model, run.outputs["value"])}) for run in reading.runs]

    def errors(self, sample: Sample, metric: Metric) -> Array:
        return sample["value"]


TASKS = [Scores()]
