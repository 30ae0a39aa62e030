"""A toy metric, which reads a column of its own."""

import numpy as np

from booteval.metrics.metric import (
    LOSS,
    Metric,
    Reads,
)
from booteval.metrics.statistics.sums import mean_of

METRICS = [
    Metric(
        "costly_turn",
        "Costly turn",
        "The mean of cost × (1 − the cosine of the error).",
        family="toys",
        reads=Reads(("angles",), "y_pred", columns=("cost",)),
        scale=LOSS,
        computation=mean_of(
            lambda sample, _: sample["cost"] * (1 - np.cos(sample.prediction - sample.truth))
        ),
    )
]
