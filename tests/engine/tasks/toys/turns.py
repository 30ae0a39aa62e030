"""A toy metric, which reads a column of its own."""

import math

import numpy as np

from booteval.metrics.metric import Metric
from booteval.metrics.statistics.sums import mean_of

METRICS = [
    Metric(
        "costly_turn",
        "Costly turn",
        "The mean of cost × (1 − the cosine of the error).",
        family="toys",
        tasks=("angles",),
        needs="y_pred",
        reads=("cost",),
        direction="lower",
        high=math.inf,
        **mean_of(lambda sample, _: sample["cost"] * (1 - np.cos(sample.prediction - sample.truth))),
    )
]
