"""The calls that need no data: an interval for a proportion, and the rows that a study needs."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Unpack

import numpy as np
from scipy import special

from booteval.api.signatures import takes
from booteval.errors import InputError
from booteval.intervals.guard import Guard, Unseen
from booteval.intervals.interval import Interval, critical
from booteval.intervals.proportion import NAMED, corrected_wilson, wilson
from booteval.intervals.worst_cases import tail_value
from booteval.schema.calculators import (
    ProportionRequest,
    ProportionResult,
    SampleSizeRequest,
    SampleSizeResult,
)
from booteval.schema.validation import validate

if TYPE_CHECKING:
    from booteval.api.keywords import ProportionKeywords, SampleSizeKeywords

_MOST_ROWS = 10**12
_EXACT_POWER_ROWS = 20_000


@takes(ProportionRequest)
def proportion(
    request: ProportionRequest | None = None, /, **fields: "Unpack[ProportionKeywords]"
) -> ProportionResult:
    """An interval for `successes` in `n` trials. Takes a request, or its fields."""
    request = request or validate(ProportionRequest, dict(fields))
    method = "wilson_corrected" if request.method == "auto" else request.method
    estimate = request.successes / request.n
    limits = NAMED.get(method, corrected_wilson)(estimate, request.n)
    low, high = Interval(estimate, method, limits, 0, 1).at(1 - request.confidence_level)
    return ProportionResult(estimate=estimate, low=low, high=high, method=method)


@takes(SampleSizeRequest)
def sample_size(
    request: SampleSizeRequest | None = None, /, **fields: "Unpack[SampleSizeKeywords]"
) -> SampleSizeResult:
    """The rows needed for a `margin`, or to detect a paired `difference`. Takes a request, or its fields."""
    request = request or validate(SampleSizeRequest, dict(fields))
    level = f"{request.confidence_level:.4g}"
    if request.margin is not None:
        method, half_width, margin = *_half_width(request), request.margin
        rows = _fewest(lambda n: half_width(n) <= margin)
        message = f"{rows:,} rows give an interval of about ± {margin:g} at the level {level}."
    else:
        method, power = _power(request, request.difference or 0)
        rows = _fewest(lambda n: power(n) >= request.power)
        goal = f"a difference of {request.difference:g} with power {request.power:g}"
        message = f"{rows:,} rows detect {goal} at the level {level}."
    return SampleSizeResult(rows=rows, method=method, message=message)


def _fewest(enough: Callable[[int], bool]) -> int:
    if not enough(_MOST_ROWS):
        raise InputError("limit_exceeded", "That takes over 10¹² rows. Allow a larger margin or difference.")
    too_few, rows = 1, 2
    while not enough(rows):
        too_few, rows = rows, 2 * rows
    while rows - too_few > 1:
        middle = (too_few + rows) // 2
        too_few, rows = (too_few, middle) if enough(middle) else (middle, rows)
    return rows


def _stated(request: SampleSizeRequest, field: str) -> float:
    value: float | None = getattr(request, field)
    if value is None:
        raise InputError("invalid_request", f"Sizing a study of {request.metric} needs {field}.", f"/{field}")
    return value


def _auc_variance(auc: float, prevalence: float, n: int) -> float:
    positives, negatives = n * prevalence, n * (1 - prevalence)
    return newcombe_variance(float(auc), positives, negatives) if min(positives, negatives) >= 2 else math.inf


def _guarded(arm: float, alpha: float, size: float, distance: float) -> float:
    """An arm of the default interval, if an unseen row beside `size` others may lie at this `distance`."""
    unseen = Unseen.among("unseen_row", size, lambda share, _: share * distance)
    return Guard((unseen,)).lengthen(arm, alpha, -1)


def _arm_of_mean(request: SampleSizeRequest, n: int) -> float:
    """Without `max_change`, the worst row lies on the tail of normal scores whose deviation is `std`."""
    alpha, std, scores = 1 - request.confidence_level, _stated(request, "std"), min(n, _EXACT_POWER_ROWS)
    if request.max_change is None:
        distance = std * tail_value(special.ndtri(np.linspace(0.5, scores - 0.5, scores) / scores), None)
    else:
        distance = request.max_change + (request.difference or 0)
    return _guarded(critical(alpha, n - 1) * std / math.sqrt(n), alpha, n, distance)


def _half_width(request: SampleSizeRequest) -> tuple[str, Callable[[int], float]]:
    alpha = 1 - request.confidence_level
    if request.metric == "mean":
        return "student_t", lambda n: _arm_of_mean(request, n)
    if request.metric == "roc_auc":
        auc = min(max(_stated(request, "expected"), 0.001), 0.999)
        return "newcombe", lambda n: critical(alpha) * math.sqrt(_auc_variance(auc, request.prevalence, n))
    p = 0.5 if request.expected is None else request.expected
    return "wilson", lambda n: float(np.ptp(wilson(p, n)(alpha))) / 2


def _power(request: SampleSizeRequest, delta: float) -> tuple[str, Callable[[int], float]]:
    alpha = 1 - request.confidence_level
    if request.metric == "mean":
        std = _stated(request, "std")
        return "paired_t", lambda n: float(
            special.stdtr(n - 1, (delta - _arm_of_mean(request, n)) * math.sqrt(n) / std)
        )
    worse = _stated(request, "expected") if request.metric == "roc_auc" else request.expected
    if worse is not None and worse + delta > 1:
        raise InputError(
            "invalid_request", "expected, the baseline's value, plus difference exceeds 1.", "/difference"
        )
    if request.metric == "roc_auc":
        aucs = (worse or 0, (worse or 0) + delta)

        def auc_power(n: int) -> float:
            a, b = (_auc_variance(auc, request.prevalence, n) for auc in aucs)
            variance = a + b - 2 * request.correlation * math.sqrt(a * b)
            if not 0 < variance < math.inf:
                return 0
            error, rarer = math.sqrt(variance), n * min(request.prevalence, 1 - request.prevalence)
            arm = _guarded(critical(alpha, rarer - 1) * error, alpha, 2 * rarer, max(aucs[1], 1 - aucs[0]))
            return float(special.ndtr((delta - arm) / error))

        return "newcombe", auc_power
    disagreement = request.disagreement
    if disagreement is None:
        p = max(0.5 - delta / 2, 0) if worse is None else worse
        q = min(p + delta, 1)
        covariance = request.correlation * math.sqrt(p * (1 - p) * q * (1 - q))
        disagreement = max(p + q - 2 * (p * q + covariance), q - p)
    if delta > disagreement + 1e-12:
        raise InputError("invalid_request", "difference cannot exceed disagreement.", "/difference")
    return "tango", lambda n: _tango_power(n, disagreement, delta, critical(alpha))


def _tango_power(n: int, disagreement: float, delta: float, z: float) -> float:
    """The chance that gains − losses exceeds z·√(gains + losses): exact, or Connor's (1987) for many rows."""
    if n > _EXACT_POWER_ROWS:
        spread = math.sqrt(max(disagreement - delta**2, 1e-300))
        return float(special.ndtr((delta * math.sqrt(n) - z * math.sqrt(disagreement)) / spread))
    discordant = np.arange(n + 1)
    chance = np.diff(special.bdtr(discordant, n, min(disagreement, 1)), prepend=0)
    too_few_gains = np.minimum(np.floor((discordant + z * np.sqrt(discordant)) / 2), discordant)
    return float(chance @ special.bdtrc(too_few_gains, discordant, min((1 + delta / disagreement) / 2, 1)))


def newcombe_variance(auc: float, positives: float, negatives: float) -> float:
    """The variance of an AUC as a function of its true value (Newcombe 2006, method 5)."""
    pairs_per_row = max((positives + negatives) / 2 - 1, 0.0)
    shared = (1 - auc) / (2 - auc) + auc / (1 + auc)
    return auc * (1 - auc) * (1 + pairs_per_row * shared) / (positives * negatives)
