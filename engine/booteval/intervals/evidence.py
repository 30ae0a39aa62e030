"""Everything that a method may use to put limits around one estimate."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from booteval.arrays import Floats
from booteval.intervals.interval import Interval, LimitsAt
from booteval.intervals.replicates import Replicates
from booteval.metrics.auc import delong_terms
from booteval.metrics.metric import Metric
from booteval.metrics.sample import Sample, Size
from booteval.resampling.scheme import Scheme, Spread


@dataclass(frozen=True)
class Evidence:
    """One metric, of one model, on one group of rows."""

    metric: Metric
    estimate: float
    values: Floats
    """On each resample."""
    leave_outs: Floats
    """On each column of the scheme's jackknife."""
    scheme: Scheme
    size: Size
    statistic: Floats
    """The metric's statistic on the data themselves."""
    sample: Callable[[], Sample]
    trials: float = math.nan
    """The weight in a proportion's denominator, or what another metric is worth as one."""
    plain: bool = True
    """Whether the estimate is one model's, on independent rows of equal weight."""
    errors: Floats | None = None
    """For studentizing: the standard error on the data themselves, then on each resample."""
    seed: int = 0
    distribution: Callable[[], tuple[Floats, Floats]] | None = None
    """Where the sample is a pilot: a quantile's values in order, and the share of the weight up to each."""

    @cached_property
    def replicates(self) -> Replicates:
        return Replicates(self.values)

    @cached_property
    def denominator(self) -> Size:
        """The rows that a proportion is a share of."""
        if self.metric.interval.counted is None:
            return self.size
        if self.plain:
            return Size(round(self.trials), self.trials, self.trials)
        return self.sample().size_of(self.metric.interval.counted(self.sample(), self.metric))

    @property
    def mostly_defined(self) -> bool:
        """Whether enough resamples have a value for their distribution to mean something."""
        return 2 * self.replicates.n_valid >= max(len(self.values), 4)

    @property
    def bias(self) -> float:
        """How far the resamples lie above the estimate on average."""
        return self.replicates.mean - self.estimate if self.mostly_defined else 0.0

    @cached_property
    def influence(self) -> Floats:
        """Each jackknife group's part in the estimate's error, scaled to the bootstrap's units."""
        weights, values = self.scheme.jackknife_weights, self.leave_outs
        if np.isnan(values).any():
            values = np.where(np.isnan(values), self.estimate, values)
        groups = float(weights.sum())
        deviations = float(weights @ values) / groups - values
        flat = np.abs(deviations).max() <= 1e-14 * abs(self.estimate)
        return deviations * (0 if flat else (groups - 1) / groups)

    def by_group(self) -> tuple[Floats, float]:
        """The pull of each jackknife group that holds any of the rows, as if one cluster had it; and the clusters."""
        moved = np.abs(np.nan_to_num(self.leave_outs - self.estimate))
        return self.influence[moved >= 1e-9 * moved.max()] * self.size.units, self.size.units

    @cached_property
    def acceleration(self) -> float:
        """A sixth of the skewness of the influence (Efron and Tibshirani 1993, 14.15); NaN where it is flat."""
        influence = self.influence / self._unit
        weighted = self.scheme.jackknife_weights * influence**2
        total = float(weighted.sum())
        return float(weighted @ influence) / total / (6 * math.sqrt(total)) if total else math.nan

    @cached_property
    def _unit(self) -> float:
        """A power of two near the estimate's error. In that unit no square or cube underflows."""
        size = max(float(np.abs(self.influence).max()), self.replicates.std if self.mostly_defined else 0)
        return math.ldexp(1, math.frexp(size)[1])

    @cached_property
    def spread(self) -> Spread:
        """The estimate's error under the scheme. Where most resamples are undefined, the jackknife's."""
        influence, variance = self.influence / self._unit, (self.replicates.std / self._unit) ** 2
        if not self.mostly_defined:
            variance = self.scheme.jackknife_variance(influence)
        return replace(self.scheme.spread(variance, influence, self.size.units), unit=self._unit)

    @cached_property
    def delong_terms(self) -> Floats | None:
        """Of an AUC."""
        return delong_terms(self.sample(), self.metric.label or 0)

    def interval(self, method: str, limits: LimitsAt) -> Interval:
        """These limits around the estimate, kept in the metric's range."""
        return Interval(self.estimate, method, limits, self.metric.scale.low, self.metric.scale.high)

    def on_scale(self, function: Callable[[Floats], Floats]) -> "Evidence":
        """The same evidence about a function of the metric."""
        with np.errstate(all="ignore"):
            estimate = float(function(np.array(self.estimate)))
            return replace(
                self, estimate=estimate, values=function(self.values), leave_outs=function(self.leave_outs)
            )
