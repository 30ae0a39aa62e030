"""Several differences at once: which models are paired, and the correction for their number."""

import math
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from booteval.errors import InputError, quote, quote_all
from booteval.intervals.interval import Interval, finite
from booteval.schema.base import Correction
from booteval.schema.request import JobFields
from booteval.schema.result import Difference


def baseline_of(request: JobFields, models: Sequence[str]) -> str:
    """The reference model."""
    if request.baseline is not None and request.baseline not in models:
        detail = f"baseline {quote(request.baseline)} is not among the models {quote_all(models)}."
        raise InputError("unknown_model", detail, "/baseline")
    return request.baseline or models[0]


def pairs_of(request: JobFields, models: Sequence[str]) -> list[tuple[str, str]]:
    """Each (model, baseline) to compare."""
    baseline = baseline_of(request, models)
    others = [model for model in models if model != baseline]
    among_others = combinations(others, 2) if request.compare == "all_pairs" else ()
    return [(model, baseline) for model in others] + [(later, earlier) for earlier, later in among_others]


def correction_factors(p_values: Sequence[float], correction: Correction) -> list[float]:
    """What the correction multiplies each p-value by, and so divides its alpha by. NaN takes no part."""
    p = np.array(p_values, float)
    factors = np.ones(len(p))
    order = np.argsort(p, kind="stable")[: np.count_nonzero(~np.isnan(p))]
    m, rank, ordered = len(order), np.arange(len(order)), p[order]
    if correction == "bonferroni":
        factors[order] = m
    elif correction == "holm":
        factors[order] = np.maximum.accumulate((m - rank) * ordered) / ordered
    elif correction == "fdr_bh":
        factors[order] = np.minimum.accumulate((m / (rank + 1) * ordered)[::-1])[::-1] / ordered
    return [float(factor) for factor in factors]


def differences(family: Sequence[Interval], alpha: float, correction: Correction) -> list[Difference]:
    """Each difference with its interval and p-value, plain and corrected for the whole family."""
    p_values = [interval.p_value(alpha=alpha) for interval in family]
    results = []
    for interval, p, factor in zip(family, p_values, correction_factors(p_values, correction), strict=True):
        low, high = interval.at(alpha)
        wide_low, wide_high = (low, high) if factor == 1 else interval.at(alpha / factor)
        results.append(
            Difference(
                difference=finite(interval.estimate),
                low=finite(low),
                high=finite(high),
                p_value=finite(p),
                p_adjusted=None if math.isnan(p) else min(p * factor, 1),
                simultaneous_low=finite(wide_low),
                simultaneous_high=finite(wide_high),
                method=interval.method,
                limited_by=interval.limited_by(alpha),
            )
        )
    return results
