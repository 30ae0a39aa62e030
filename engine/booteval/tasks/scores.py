"""A ready score per row."""

from booteval.arrays import Floats
from booteval.metrics.metric import Metric
from booteval.metrics.sample import Sample
from booteval.schema.request import ends_of
from booteval.tables.columns import OUTCOMES
from booteval.tasks.reading import Reading
from booteval.tasks.task import Task


class ScoresTask(Task):
    """There is no truth: each model's `value` says how well it did on a row."""

    name = "scores"
    defaults = ("mean",)
    shared = ()
    outputs = ("value",)
    options = ("better", "range")
    order = 50

    def recognises(self, reading: Reading) -> bool:
        return True

    def read(self, reading: Reading) -> list[Sample]:
        low, high = ends_of(reading.value_range)
        samples = [
            Sample({"value": reading.numbers(run.model, run.outputs["value"], words=OUTCOMES)})
            for run in reading.runs
        ]
        for run, sample in zip(reading.runs, samples, strict=True) if reading.value_range else ():
            outside = (sample["value"] < low) | (sample["value"] > high)
            problem = f"is outside the range from {low:g} to {high:g}. Correct the value, or range."
            reading.one(run.outputs["value"]).refuse(outside, "out_of_range", problem)
        for run, sample in zip(reading.runs, samples, strict=True):
            if any(metric.name == "perplexity" and metric.family == "text" for metric in reading.metrics):
                problem = "is no log-likelihood, which is 0 or less. Send minus the loss times the tokens."
                reading.one(run.outputs["value"]).refuse(sample["value"] > 0, "out_of_range", problem)
        return samples

    def errors(self, sample: Sample, metric: Metric) -> Floats:
        return sample["value"]


TASKS = [ScoresTask()]
