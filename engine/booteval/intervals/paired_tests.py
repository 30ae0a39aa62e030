"""Closed-form tests of two models on the same rows: Tango's, McNemar's and DeLong's."""

import math

import numpy as np
from scipy import special

from booteval.arrays import Floats
from booteval.intervals.interval import LimitsAt, critical, symmetric, two_sided_p
from booteval.kernels.compiler import kernel
from booteval.schema.result import DeLong, McNemar


def tango(gains: float, losses: float, n: float, df: float = math.inf) -> LimitsAt:
    """The score interval for (gains − losses) / n, a paired difference of proportions (Tango 1998)."""

    def limits(alpha: float) -> tuple[float, float]:
        given = float(gains), float(losses), float(n), critical(alpha, df)
        return _tango_limit(*given, -1.0), _tango_limit(*given, 1.0)

    return limits


@kernel
def _tango_limit(gains: float, losses: float, n: float, z: float, end: float) -> float:
    """By bisection, the last difference toward `end` that the score test accepts."""
    estimate = inside = (gains - losses) / n
    outside = end
    for _ in range(53):
        delta = (inside + outside) / 2
        b = delta * (2 * n - gains + losses) - gains - losses
        likeliest_losses = (math.sqrt(max(b * b + 8 * n * losses * delta * (1 - delta), 0.0)) - b) / (4 * n)
        if n * (delta - estimate) ** 2 < z * z * (2 * likeliest_losses + delta * (1 - delta)):
            inside = delta
        else:
            outside = delta
    return inside


def mcnemar(gains: int, losses: int) -> McNemar:
    """McNemar's tests, from the rows that only the model, and only the baseline, gets right."""
    discordant, fewer, gap = gains + losses, min(gains, losses), abs(gains - losses)

    def at_most(k: int) -> float:
        return (
            0.0 if k < 0 else 1.0 if k >= discordant else float(special.betainc(discordant - k, k + 1, 0.5))
        )

    chi2, corrected = (excess**2 / discordant if discordant else 0.0 for excess in (gap, max(gap - 1, 0)))
    return McNemar(
        only_model_correct=gains,
        only_baseline_correct=losses,
        exact_p=min(2 * at_most(fewer), 1),
        mid_p=min(at_most(fewer) + at_most(fewer - 1), 1),
        chi2=chi2,
        chi2_p=two_sided_p(math.sqrt(chi2)),
        chi2_corrected=corrected,
        chi2_corrected_p=two_sided_p(math.sqrt(corrected)),
    )


def paired_delong(difference: float, model: Floats, baseline: Floats, alpha: float) -> DeLong | None:
    """DeLong's test from two models' terms; None where it has no variance to divide by."""
    error = float(np.linalg.norm(model - baseline))
    if difference and not error:
        return None
    z = difference / error if difference else 0.0
    low, high = symmetric(difference, error)(alpha)
    return DeLong(
        standard_error=error,
        z=z,
        p_value=two_sided_p(z),
        low=max(low, -1),
        high=min(high, 1),
        covariance=float(model @ baseline),
    )
