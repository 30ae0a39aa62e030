"""A predictions job's curves, with pointwise bands."""

from typing import cast

import numpy as np

from booteval.arrays import Floats
from booteval.intervals.replicates import Replicates
from booteval.jobs.curves import banded
from booteval.jobs.predictions.data import JobData
from booteval.jobs.predictions.scoring import Scoring
from booteval.metrics.curves import CurveMetric
from booteval.schema.breakdown import Curve

CURVE_RESAMPLES = 1024


def with_band(scoring: Scoring, data: JobData, model: str, values: Floats, alpha: float) -> Curve:
    """A model's curve. The band is the percentiles."""
    metric, runs = cast(CurveMetric, scoring.metrics[0]), data.runs[model]
    ys = scoring.run_estimates[runs, 0].mean(axis=0)
    statistics = [scoring.scorers[run][0].summary(metric).observed[0, ..., 0] for run in runs]
    with np.errstate(all="ignore"):
        xs, trials = np.mean([metric.axis(statistic, ys) for statistic in statistics], axis=0)
    bands = [each.percentiles if each.n_valid else None for each in map(Replicates, values)]
    return banded(model, metric, data.samples[runs[0]], data.labels, np.array([xs, ys, trials]), bands, alpha)
