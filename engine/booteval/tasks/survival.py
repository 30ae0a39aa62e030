"""Times to an event, of which some are censored."""

import numpy as np

from booteval.arrays import Array
from booteval.metrics.metric import Metric
from booteval.metrics.sample import Sample
from booteval.tasks.classification import outside_unit_range
from booteval.tasks.reading import Reading
from booteval.tasks.task import Task


class Survival(Task):
    """The truth is a time, `event` says whether it ends in an event, and a higher score is a higher risk."""

    name = "survival"
    defaults = ("c_index",)
    shared = ("y_true", "event")
    outputs = ("y_score",)
    order = 60

    def read(self, reading: Reading) -> list[Sample]:
        time, event = (reading.numbers(None, reading.shared[field]) for field in self.shared)
        reading.one(reading.truth).refuse(
            time < 0, "out_of_range", "is no time to an event, which is 0 or more."
        )
        reading.one(reading.shared["event"]).refuse(
            (event != 0) & (event != 1) & ~np.isnan(event),
            "out_of_range",
            "is neither 1, for an event, nor 0, for a censored time. Recode the column.",
        )
        samples = []
        for run in reading.runs:
            score = reading.numbers(run.model, run.outputs["y_score"])
            improbable = outside_unit_range(score)
            reading.probabilities &= not improbable.any()
            if reading.needs("probabilities"):
                problem = "is not a probability. Send the risk of an event by the horizon, from 0 to 1."
                reading.one(run.outputs["y_score"]).refuse(improbable, "not_a_probability", problem)
            samples.append(Sample({"y_true": time, "event": event, "y_score": score}))
        return samples

    def errors(self, sample: Sample, metric: Metric) -> Array:
        """The score times the martingale residual under a constant hazard."""
        event, time = sample["event"], sample.truth
        errors: Array = (sample.score - sample.score.mean()) * (
            event - time * event.sum() / (time.sum() or 1)
        )
        return errors


TASKS = [Survival()]
