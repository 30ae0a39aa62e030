"""Closed-form tests of two models on the same rows: Tango's, McNemar's and DeLong's."""

import math

from scipy import special

from booteval.arrays import Bools, Floats
from booteval.intervals.auc import delong_covariance
from booteval.intervals.interval import Limits, critical, root, symmetric, two_sided_p
from booteval.schema.result import DeLong, McNemar


def tango(gains: float, losses: float, n: float, df: float = math.inf) -> Limits:
    """The score interval for (gains − losses) / n, a paired difference of proportions (Tango 1998)."""
    estimate = (gains - losses) / n

    def variance(delta: float) -> float:
        """At the likeliest share of losses, given that difference."""
        b = delta * (2 * n - gains + losses) - gains - losses
        lost = (math.sqrt(max(b * b + 8 * n * losses * delta * (1 - delta), 0)) - b) / (4 * n)
        return max(2 * lost + delta * (1 - delta), 0) / n

    def limits(alpha: float) -> tuple[float, float]:
        z = critical(alpha, df)

        def limit(end: float) -> float:
            def excess(delta: float) -> float:
                return abs(delta - estimate) - z * math.sqrt(variance(delta))

            near = estimate + (end - estimate) * 1e-12
            return (
                root(excess, near, end)
                if excess(near) < 0 < excess(end)
                else near
                if excess(near) >= 0
                else end
            )

        return limit(-1), limit(1)

    return limits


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


def paired_delong(
    difference: float, model: Floats, baseline: Floats, positive: Bools, count: Floats | None, alpha: float
) -> DeLong | None:
    """DeLong's test from two models' placements; None where it has no variance to divide by."""
    gap = model - baseline
    error = math.sqrt(delong_covariance(gap, gap, positive, count))
    if math.isnan(error) or (difference and not error):
        return None
    z = difference / error if difference else 0.0
    low, high = symmetric(difference, error)(alpha)
    covariance = delong_covariance(model, baseline, positive, count)
    return DeLong(
        standard_error=error,
        z=z,
        p_value=two_sided_p(z),
        low=max(low, -1),
        high=min(high, 1),
        covariance=covariance,
    )
