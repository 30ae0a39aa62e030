"""The logistic regression of the outcome on the logit of its predicted probability (Cox 1958)."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from booteval.arrays import Bools, Counts, Floats, Ints, Reducer
from booteval.kernels.compiler import kernel
from booteval.kernels.lanes import LANES, filled, fused, if_at_most, load, padded_width, store
from booteval.metrics.metric import Arguments
from booteval.metrics.sample import Layout, Sample
from booteval.metrics.statistics.bins import Binned
from booteval.metrics.statistics.histograms import OnHistogram, Series
from booteval.metrics.statistics.sweeps import run_kernel
from booteval.metrics.statistics.two_classes import Smooth

_NEWTON_STEPS = 40
_CONVERGED = 1e-6  # the step after one this small is below 1e-11
_ROWS_TO_START_FROM = 1 << 15


def certain(sample: Sample) -> Bools:
    """The rows whose probability is exactly 0 or 1. They have no logit, so a recalibration leaves them out."""
    rows: Bools = (sample.score == 0) | (sample.score == 1)
    return rows


def _logits(sample: Sample) -> Floats:
    """NaN where a row is certain."""
    if "logits" not in sample.memo:
        with np.errstate(all="ignore"):
            sample.memo["logits"] = np.where(
                certain(sample), np.nan, np.log(sample.score / (1 - sample.score))
            )
    logits: Floats = sample.memo["logits"]
    return logits


def _newton_step(sums: Floats, free_slope: bool) -> Floats:
    """From the gradient and the Hessian `(g0, g1, h00, h01, h11)` to the change in `(intercept, slope)`."""
    g0, g1, h00, h01, h11 = sums
    if not free_slope:
        return np.array([g0 / h00, 0 * g0])
    determinant = np.where(h00 * h11 > h01 * h01 * (1 + 1e-10), h00 * h11 - h01 * h01, np.nan)
    step: Floats = np.array([h11 * g0 - h01 * g1, h00 * g1 - h01 * g0]) / determinant
    return step


def _fit(sums_at: Callable[[Floats], Floats], start: Floats, free_slope: bool) -> Floats:
    """`[(intercept, slope), ...]` by Newton's method. It is NaN where the classes separate, or one is absent."""
    fits = np.array(start)
    with np.errstate(all="ignore"):
        for _ in range(_NEWTON_STEPS):
            step = _newton_step(sums_at(fits), free_slope)
            size = np.abs(step).max(axis=0)
            # A step may at most double the fit, which keeps the method from overshooting.
            fits += step * np.minimum(1, np.maximum(np.abs(fits).max(axis=0), 1) / (2 * size + 1e-300))
            if not (size > _CONVERGED).any():
                break
    return np.where(size <= _CONVERGED, fits, np.nan)


@kernel
def _newton_sums(counts: Counts, unit: Ints, rows: Floats, ends: Ints, fits: Floats, out: Floats) -> None:
    """Per group, for a logistic fit (intercept, slope): the gradient and the Hessian.

    `rows` holds each row's mass, logit and outcome.
    """
    for first in range(0, counts.shape[1], LANES):
        start = 0
        for group, end in enumerate(ends):
            intercept, slope = load(fits, 2 * group, first), load(fits, 2 * group + 1, first)
            g0 = g1 = h00 = h01 = h11 = filled(0)
            for entry in range(start, end):
                mass, x, y = rows[0, entry], rows[1, entry], rows[2, entry]
                # exp(−η) as (exp(−η / 256))²⁵⁶, whose series is short: there is no vector exp.
                t = fused(slope, x, intercept) * (-1 / 256)
                t = if_at_most(t, -0.25, -0.25, if_at_most(t, 0.25, t, 0.25))
                power = filled(1)
                for k in range(10, 0, -1):
                    power = fused(power, t * (1 / k), 1)
                for _ in range(8):
                    power *= power
                p = 1 / (1 + power)
                count = mass * load(counts, unit[entry], first)
                residual, curvature = count * (y - p), count * p * p * power
                g0, g1 = g0 + residual, fused(residual, x, g1)
                h00, h01, h11 = h00 + curvature, fused(curvature, x, h01), fused(curvature, x * x, h11)
            store(out, 5 * group, first, g0)
            store(out, 5 * group + 1, first, g1)
            store(out, 5 * group + 2, first, h00)
            store(out, 5 * group + 3, first, h01)
            store(out, 5 * group + 4, first, h11)
            start = end


@dataclass(frozen=True)
class _Recalibration(Smooth):
    """The slope; or else the intercept, with the slope held at 1."""

    free_slope: bool
    ends = -math.inf, math.inf

    def series(self, sample: Sample, index: int, arguments: Arguments) -> Series:
        return sample.members(), _logits(sample)

    def packed(self, value: Floats, negatives: Floats, positives: Floats) -> Floats:
        return value[None]

    def fit(self, x: Floats, mass: Floats) -> tuple[Floats, Floats]:
        """On logits and their weights by class: the fit, and the Hessian there."""

        def sums_at(fit: Floats) -> Floats:
            p = special.expit(fit[0] + fit[1] * x)
            residual, curvature = mass[1] - p * both, both * p * (1 - p)
            return np.array([residual.sum(), residual @ x, curvature.sum(), curvature @ x, curvature @ x**2])

        both = mass.sum(axis=0)
        fit = _fit(sums_at, self.origin, self.free_slope)
        return fit, sums_at(fit)[2:]

    @property
    def origin(self) -> Floats:
        """Where a fit starts if nothing better is known."""
        return np.array([0.0, 0.0 if self.free_slope else 1.0])

    def measure(self, binned: Binned, arguments: Arguments) -> tuple[float, Floats]:
        """A row's influence is the step of Newton's method that its own gradient calls for."""
        x, which = (binned.low + binned.high) / 2, int(self.free_slope)
        fit, hessian = self.fit(x, binned.mass)
        residuals = np.array([[0], [1]]) - special.expit(fit[0] + fit[1] * x)
        with np.errstate(all="ignore"):
            steps = _newton_step(np.array(np.broadcast_arrays(1.0, x, *hessian)), self.free_slope)[which]
        return float(fit[which]), np.nan_to_num(residuals * steps * binned.mass.sum(axis=1, keepdims=True))

    def bias(self, binned: Binned, arguments: Arguments) -> float:
        """It is of the order of one over the rows, and its interval does not correct for it."""
        return 0.0


def recalibration(free_slope: bool) -> OnHistogram:
    """`[groups, 1, 1, resamples]`: the slope, or the intercept. All resamples take Newton's steps together."""
    functional = _Recalibration(free_slope)

    def build(sample: Sample, layout: Layout, _: Arguments) -> Reducer:
        members, ends = layout.by_group(np.arange(len(sample), dtype=np.int32))
        logit, unit = _logits(sample)[members], layout.units_of(members)
        rows = np.stack([layout.mass_of(members), logit, sample.members()[members]])
        rows[:2, np.isnan(logit)] = 0

        def solve(counts: Counts, start: Floats) -> Floats:
            padded = np.zeros((len(ends), 2, padded_width(counts.shape[1])))

            def sums_at(fits: Floats) -> Floats:
                padded[..., : counts.shape[1]] = fits.swapaxes(0, 1)
                inputs = unit, rows, ends, padded.reshape(2 * len(ends), -1)
                return run_kernel(_newton_sums, counts, (len(ends), 5), *inputs).swapaxes(0, 1)

            return _fit(sums_at, np.broadcast_to(start, (2, len(ends), counts.shape[1])), free_slope)

        start = origin = functional.origin[:, None, None]
        if len(ends) == 1 and len(sample) > _ROWS_TO_START_FROM:
            mass, x, y = rows[:, :: len(sample) // _ROWS_TO_START_FROM]
            start = functional.fit(x, mass * np.array([1 - y, y]))[0][:, None, None]
        observed = solve(layout.observed, np.where(np.isnan(start), origin, start))
        start = np.where(np.isnan(observed), origin, observed)[..., :1]
        return lambda counts: (observed if counts is layout.observed else solve(counts, start))[
            int(free_slope), :, None, None
        ]

    return OnHistogram(build, lambda sample, _: [sample.truth, sample.score], cost=40, functional=functional)
