"""The textbook bootstrap intervals. Each gives None where it breaks down."""

import math

import numpy as np
from scipy import special

from booteval.intervals.evidence import Evidence
from booteval.intervals.interval import LimitsAt, critical, mapped, symmetric
from booteval.intervals.replicates import Replicates


def percentile(e: Evidence) -> LimitsAt | None:
    """The middle of the bootstrap distribution."""
    return e.replicates.percentiles if e.replicates.n_valid > 1 else None


def basic(e: Evidence) -> LimitsAt | None:
    """The percentiles, reflected in the estimate."""
    limits = percentile(e)
    return limits and mapped(limits, lambda limit: 2 * e.estimate - limit)


def normal(e: Evidence) -> LimitsAt | None:
    """The estimate ± z of the bootstrap's standard errors."""
    return symmetric(e.estimate, e.replicates.std) if e.replicates.n_valid > 1 else None


def bca(e: Evidence) -> LimitsAt | None:
    """Bias-corrected and accelerated percentiles (Efron 1987). Ties with the estimate count one half."""
    ordered, rounding = e.replicates.sorted, 1e-12 * abs(e.estimate)
    twice_below = int(
        ordered.searchsorted(e.estimate - rounding) + ordered.searchsorted(e.estimate + rounding, "right")
    )
    if math.isnan(e.acceleration) or not 0 < twice_below < 2 * len(ordered):
        return None
    bias = float(special.ndtri(twice_below / (2 * len(ordered))))

    def limit(z: float) -> float:
        shrink = 1 - e.acceleration * (bias + z)
        return e.replicates.quantile(float(special.ndtr(bias + (bias + z) / shrink)) if shrink > 0 else z > 0)

    return lambda alpha: (limit(-critical(alpha)), limit(critical(alpha)))


def studentized(e: Evidence) -> LimitsAt | None:
    """The bootstrap-t: percentiles of each resample's error over its own standard error."""
    if e.errors is None or not e.errors[0] > 0:
        return None
    centre, error = float(e.metric.computation.link.back(np.array(e.estimate))), float(e.errors[0])
    with np.errstate(all="ignore"):
        # A resample without spread has an infinite ratio, and counts as the most extreme of all.
        ratios = Replicates(
            np.clip((e.metric.computation.link.back(e.values) - centre) / e.errors[1:], -1e100, 1e100)
        )
    if ratios.n_valid < 2:
        return None

    def limit(ratio: float) -> float:
        value = centre - ratio * error if abs(ratio) < 1e50 else -math.copysign(math.inf, ratio)
        return e.metric.from_mean(value)

    return mapped(ratios.percentiles, limit)
