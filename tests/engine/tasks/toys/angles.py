"""A toy task: predicting a direction in degrees."""

import numpy as np

from booteval.metrics.sample import Sample
from booteval.tasks.task import Task


class Angles(Task):
    name = "angles"
    defaults = ("costly_turn",)

    def read(self, reading):
        true = np.radians(reading.numbers(None, reading.truth))
        return [
            Sample({"y_true": true, "y_pred": np.radians(reading.numbers(run.model, run.outputs["y_pred"]))})
            for run in reading.runs
        ]


TASKS = [Angles()]
