"""The default for the calibration error, a sum of absolute gaps that noise alone makes positive."""

import math

import numpy as np

from booteval.intervals.constants import CLEAR_GAP, FOLDED_VARIANCE
from booteval.intervals.evidence import Evidence
from booteval.intervals.interval import Interval, critical
from booteval.metrics.probabilities import calibration_rows

_DRAWS = 1000


def for_gaps(e: Evidence) -> Interval:
    """The upper limit ignores the bias, which only makes it safer. The lower limit takes off what noise adds.

    That is simulated with normal noise in each bin, around a gap of 0 unless the bin's gap is clear.
    """
    sample, bins = e.sample(), int(e.metric.arguments["bins"])
    outcome, probability, bin_of_row = calibration_rows(sample, bins)
    total = float(e.statistic[:, 0].sum())
    gaps = np.abs(e.statistic[:, 1]) / total
    squared_mass = np.ones(len(sample)) if sample.mass is None else sample.mass
    if sample.weight is not None:
        squared_mass = squared_mass * sample.weight
    # In a sparse bin the outcomes may happen to agree, so the variance is at least that of a calibrated one.
    seen, calibrated = (
        np.bincount(bin_of_row, squared_mass * squares, bins) / total**2
        for squares in ((outcome - probability) ** 2, probability * (1 - probability))
    )
    variances = np.maximum(
        seen - gaps**2 * e.size.rows / np.maximum(e.statistic[:, 0], 1e-300) / e.size.kish, calibrated
    )
    variances = variances[e.statistic[:, 0] > 0] + 1 / e.size.kish**2 / bins
    gaps = gaps[e.statistic[:, 0] > 0]
    if not e.scheme.independent_rows:
        variances *= max(e.spread.variance / (variances.sum() * FOLDED_VARIANCE), 1)
    errors = np.sqrt(variances)
    centres = np.where(gaps > CLEAR_GAP * errors, gaps, 0)
    noise = np.random.default_rng(e.seed).standard_normal((_DRAWS, len(gaps))) * errors
    excess = np.abs(centres + noise).sum(axis=1) - centres.sum()
    bias, deviation = float(excess.mean()), float(excess.std())
    error = math.sqrt(max(float(variances.sum()), e.spread.variance))

    def limits(alpha: float) -> tuple[float, float]:
        z = critical(alpha, math.inf if e.scheme.independent_rows else e.spread.df)
        return e.estimate - bias * min(z, 1) - z * max(
            deviation, math.sqrt(e.spread.variance)
        ), e.estimate + z * error

    return e.interval("debiased", limits)
