"""Closed-form intervals for a proportion `p` of `n` trials. An effective `n` need not be whole."""

import math
from collections.abc import Callable

from scipy import special

from booteval.intervals.interval import LimitsAt, critical, symmetric


def wald(p: float, n: float) -> LimitsAt:
    """The estimate ± z standard errors."""
    return symmetric(p, math.sqrt(p * (1 - p) / n))


def wilson(p: float, n: float, df: float = math.inf) -> LimitsAt:
    """Wilson's score interval, with Student's t where the size is itself estimated."""

    def limits(alpha: float) -> tuple[float, float]:
        k = critical(alpha, df) ** 2 / n
        half = math.sqrt(k * p * (1 - p) + k * k / 4)
        return (p + k / 2 - half) / (1 + k) if p > 0 else 0.0, (p + k / 2 + half) / (1 + k) if p < 1 else 1.0

    return limits


def corrected_wilson(p: float, n: float, df: float = math.inf) -> LimitsAt:
    """Wilson's interval with a Poisson limit for the first few events (Brown, Cai and DasGupta 2001, 4.1.1)."""
    plain, few = wilson(p, n, df), (2 if n <= 50 else 3) + 1e-6

    def limits(alpha: float) -> tuple[float, float]:
        low, high = plain(alpha)
        if 0 < p * n <= few:
            low = min(low, float(special.gammaincinv(p * n, alpha)) / n)
        if 0 < (1 - p) * n <= few:
            high = max(high, 1 - float(special.gammaincinv((1 - p) * n, alpha)) / n)
        return low, high

    return limits


def agresti_coull(p: float, n: float) -> LimitsAt:
    """Wald's interval after adding z² / 2 successes and as many failures."""

    def limits(alpha: float) -> tuple[float, float]:
        added = critical(alpha) ** 2
        return wald((p * n + added / 2) / (n + added), n + added)(alpha)

    return limits


def clopper_pearson(p: float, n: float) -> LimitsAt:
    """The exact interval."""
    hits, misses = p * n, (1 - p) * n
    return lambda alpha: (
        float(special.betaincinv(hits, misses + 1, alpha / 2)) if p > 0 else 0.0,
        float(special.betainccinv(hits + 1, misses, alpha / 2)) if p < 1 else 1.0,
    )


def jeffreys(p: float, n: float) -> LimitsAt:
    """The equal-tailed posterior interval under Jeffreys' prior."""
    a, b = p * n + 0.5, (1 - p) * n + 0.5
    return lambda alpha: (
        float(special.betaincinv(a, b, alpha / 2)),
        float(special.betainccinv(a, b, alpha / 2)),
    )


NAMED: dict[str, Callable[[float, float], LimitsAt]] = {
    "normal": wald,
    "wilson": wilson,
    "agresti_coull": agresti_coull,
    "clopper_pearson": clopper_pearson,
    "jeffreys": jeffreys,
}
