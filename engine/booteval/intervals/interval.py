"""An interval at every level at once, so that its limits, its p-value and a verdict never disagree."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from scipy import special

from booteval.intervals.guard import Guard, Unseen
from booteval.schema.result import LimitedBy

LimitsAt = Callable[[float], tuple[float, float]]
"""From alpha, which is 1 − the confidence level, to the lower and upper limit."""

BY_DEFINITION = "by_definition"
_LARGEST_Z = 12.0


def critical(alpha: float, df: float = math.inf) -> float:
    """The two-sided critical value of Student's t, or of the normal distribution."""
    t = 0.0 if df > 1e6 else special.stdtrit(df, alpha / 2)  # next to the centre, SciPy may round it to 0
    return -float(t or special.ndtri(alpha / 2))


def two_sided_p(z: float) -> float:
    """The inverse of `critical` for the normal distribution."""
    return math.erfc(abs(z) / math.sqrt(2))


def finite(value: float | None) -> float | None:
    """A number as results give it: null unless it is finite."""
    return float(value) if value is not None and math.isfinite(value) else None


@dataclass(frozen=True)
class Interval:
    """An estimate, the limits that the rows seen give it, the range that they stay in, and the guard."""

    estimate: float
    method: str
    limits: LimitsAt
    floor: float = -math.inf
    ceiling: float = math.inf
    guard: Guard = field(default_factory=Guard)
    """What the sample may lack. It is applied here and nowhere else."""

    @property
    def unguarded(self) -> "Interval":
        """What the rows seen show by themselves."""
        return replace(self, guard=Guard())

    def guarded(self, *unseen: Unseen) -> "Interval":
        """With these terms added to its guard."""
        return replace(self, guard=Guard((*self.guard.terms, *unseen)))

    def at(self, alpha: float) -> tuple[float, float]:
        """The limits at one level; NaN where the estimate is undefined."""
        if math.isnan(self.estimate):
            return math.nan, math.nan
        low, high = map(self._in_range, self.limits(alpha))
        if not self.guard.terms:
            return low, high
        below, above = (
            self.guard.lengthen(abs(limit - self.estimate), alpha, side)
            for side, limit in ((-1, low), (1, high))
        )
        return self._in_range(self.estimate - below), self._in_range(self.estimate + above)

    def limited_by(self, alpha: float) -> LimitedBy | None:
        """For each limit, the part of the guard that reaches further than the rows seen do, if any."""
        if math.isnan(self.estimate) or not self.guard.terms:
            return None
        low, high = (
            self.guard.cause(abs(limit - self.estimate), alpha, side) if limit != end else None
            for side, limit, end in zip(
                (-1, 1), map(self._in_range, self.limits(alpha)), (self.floor, self.ceiling), strict=True
            )
        )
        return LimitedBy(low=low, high=high) if low or high else None

    def __neg__(self) -> "Interval":
        limits = mapped(self.limits, lambda limit: -limit)
        return Interval(-self.estimate, self.method, limits, -self.ceiling, -self.floor, Guard() - self.guard)

    def __sub__(self, constant: float) -> "Interval":
        estimate, floor, ceiling = (value - constant for value in (self.estimate, self.floor, self.ceiling))
        limits = mapped(self.limits, lambda limit: limit - constant)
        return Interval(estimate, self.method, limits, floor, ceiling, self.guard)

    def _in_range(self, limit: float) -> float:
        return min(max(limit, self.floor), self.ceiling)

    def p_value(self, null: float = 0.0, alpha: float = 0.05) -> float:
        """The alpha from which the interval excludes `null`, never 0. It is searched for from this `alpha`."""
        from scipy.optimize import brentq

        def clearance(z: float) -> float:
            low, high = self.at(two_sided_p(z))
            distance = low - null if self.estimate > null else null - high
            return math.atan(distance) if distance > 0 else math.atan(distance) - 1e-300

        if math.isnan(self.estimate):
            return math.nan
        start, usual = 1e-9, critical(alpha)
        if self.estimate == null or not (clearance(usual) > 0 or clearance(start) > 0):
            return 1.0
        for stop in (usual, 2 * usual, _LARGEST_Z):
            if not clearance(stop) > 0:
                return two_sided_p(float(brentq(clearance, start, stop, xtol=1e-11, disp=False)))
            start = stop
        return two_sided_p(_LARGEST_Z)


def undefined(method: str = "none") -> Interval:
    """The interval of a metric that has no value."""
    return Interval(math.nan, method, lambda _: (math.nan, math.nan))


def by_definition(value: float) -> Interval:
    """The interval of a value that no rows could change."""
    return Interval(value, BY_DEFINITION, lambda _: (value, value), value, value)


def span(*parts: LimitsAt) -> LimitsAt:
    """From the lowest to the highest limit of several."""

    def limits(alpha: float) -> tuple[float, float]:
        lows, highs = zip(*(part(alpha) for part in parts), strict=True)
        return min(lows), max(highs)

    return limits


def mapped(limits: LimitsAt, function: Callable[[float], float]) -> LimitsAt:
    """Limits through a monotone function."""

    def through(alpha: float) -> tuple[float, float]:
        first, second = (float(function(limit)) for limit in limits(alpha))
        return min(first, second), max(first, second)

    return through


def symmetric(estimate: float, error: float, df: float = math.inf) -> LimitsAt:
    """The estimate ± so many standard errors."""

    def limits(alpha: float) -> tuple[float, float]:
        half = critical(alpha, df) * error
        return estimate - half, estimate + half

    return limits
