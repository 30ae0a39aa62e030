"""Everything that a method may use to put limits around one estimate."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from booteval.arrays import Floats
from booteval.intervals.guard import Guard, Unseen
from booteval.intervals.interval import Interval, LimitsAt
from booteval.intervals.replicates import Replicates
from booteval.intervals.worst_cases import heaviest_rows
from booteval.metrics.delong import delong_terms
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
    simple_random: bool = True
    """Whether the estimate is one model's, on independent rows of equal weight."""
    weighted: bool = False
    in_passes: bool = False
    errors: Floats | None = None
    """For studentizing: the standard error on the data themselves, then on each resample."""
    distribution: Callable[[], tuple[Floats, Floats]] | None = None
    """Where the sample is a pilot: a quantile's values in order, and the share of the weight up to each."""
    tails: Callable[[], Sample] | None = None
    """Fewer rows than the `sample`, whose losses have the same tails."""

    groupings: tuple["Evidence", ...] = ()
    """Where rows are grouped in several ways, or in one that counts by evidence: the evidence under each alone."""
    overlap: "Evidence | None" = None
    """Beside those: the evidence under the design whose variance each of them holds."""
    by_evidence: bool = False

    @cached_property
    def replicates(self) -> Replicates:
        return Replicates(self.values)

    @cached_property
    def denominator(self) -> Size:
        """The rows that a proportion is a share of."""
        if self.metric.interval.counted is None:
            return self.size
        if self.simple_random and self.metric.interval.trials:
            return Size(round(self.trials), self.trials, self.trials)
        return self.sample().size_of(self.metric.interval.counted(self.sample(), self.metric))

    @cached_property
    def worth(self) -> float:
        """How many equally weighted rows the metric rests on."""
        return max(self.trials if self.trials > 0 and not self.weighted else self.denominator.kish, 1)

    @cached_property
    def worst_rows(self) -> float:
        """One row at an end of the metric's range moves it by at most 1 / this of the way there."""
        if self.weighted or self.metric.interval.within_classes:
            return heaviest_rows(self.metric, self.sample(), self.trials)
        return self.worth

    @cached_property
    def independent_units(self) -> float:
        """The size to assume where nothing varies, and so nothing shows how alike a cluster's or block's rows are."""
        if self.scheme.independent_rows:
            return self.worth
        units, sample = self.denominator.units, self.sample()
        if sample.n_classes and not self.metric.interval.counted and not self.in_passes:
            sizes = sample.class_sizes()
            rarest = sample.size_of(sample.members(int(np.where(sizes > 0, sizes, np.inf).argmin())))
            units = min(units, rarest.units * self.worst_rows / max(rarest.kish, 1))
        return max(min(self.worth, units / (self.scheme.block_length or 1)), 1)

    @property
    def df_of_design(self) -> float:
        """How well the variance is known, where it rests on few clusters or blocks. Otherwise infinite."""
        if self.scheme.independent_rows:
            return math.inf
        if self.overlap:
            return self.spread.df
        return min(self.spread.df, max(self.denominator.units - 1, 1))

    @property
    def df(self) -> float:
        """How well the variance is known, from the rows and from the design."""
        return max(min(self.worth - 1, self.spread.df), 1)

    @property
    def defined_share(self) -> float:
        """The share of the resamples that have a value, if they are enough to show a skewness."""
        return self.replicates.n_valid / len(self.values) if self.replicates.n_valid > 2 else 0.0

    @property
    def bias(self) -> float:
        """How far the resamples lie above the estimate on average. One without a value counts as on it."""
        return self.defined_share and self.defined_share * (self.replicates.mean - self.estimate)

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

    @property
    def cluster_deviations(self) -> Floats:
        """How far the value of each cluster that holds any of the rows lies from the estimate (Tukey's pseudo-values).

        Where the jackknife leaves out groups of clusters, a group's pull counts as that of one cluster.
        """
        moved = np.abs(np.nan_to_num(self.leave_outs - self.estimate))
        influence = self.influence[moved >= 1e-9 * moved.max()]
        deviations: Floats = influence * self.denominator.units
        return deviations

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
        size = max(float(np.abs(self.influence).max()), self.replicates.std if self.defined_share else 0)
        return math.ldexp(1, math.frexp(size)[1])

    @cached_property
    def spread(self) -> Spread:
        """The estimate's error under the scheme. The jackknife stands in for the resamples that have no value."""
        if self.overlap:
            return self._crossed_spread(self.overlap)
        influence, defined = self.influence / self._unit, self.defined_share
        variance = defined and defined * (self.replicates.std / self._unit) ** 2
        if defined < 1:
            variance += (1 - defined) * self.scheme.jackknife_variance(influence)
        return replace(self.scheme.spread(variance, influence, self.size.units), unit=self._unit)

    @cached_property
    def delong_variance(self) -> float | None:
        """Of an AUC."""
        terms = delong_terms(self.sample(), self.metric.label or 0, by_row=False)
        return None if terms is None else float(terms @ terms)

    def standard_error(self, method: str) -> float:
        """As results give it: the resamples' deviation, which the default method corrects for the design."""
        return self.spread.error if method == "auto" and not self.simple_random else self.replicates.std

    def _crossed_spread(self, overlap: "Evidence") -> Spread:
        """Each grouping adds what its variance exceeds the overlap's by (after Cameron, Gelbach and Miller 2011).

        The degrees of freedom are Satterthwaite's. Of a grouping that counts by evidence, only that excess is in doubt.
        """
        unit = max(each.spread.error for each in (*self.groupings, overlap)) or 1
        shared, *variances = ((each.spread.error / unit) ** 2 for each in (overlap, *self.groupings))
        excesses, dfs = (
            [max(each - shared, 0) for each in variances],
            [each.df_of_design for each in self.groupings],
        )
        total = shared + sum(excesses)
        doubt = sum(
            v * v / df for v, df in zip(excesses if self.by_evidence else variances, dfs, strict=True)
        )
        return Spread(total, max(total**2 / doubt, min(dfs)) if doubt else math.inf, unit)

    def _with_values(
        self, estimate: float, change: Callable[["Evidence"], tuple[Floats, Floats]]
    ) -> "Evidence":
        """About another quantity. `change` gives its values and leave-outs, here and under each grouping."""
        values, leave_outs = change(self)
        groupings = tuple(each._with_values(estimate, change) for each in self.groupings)
        overlap = self.overlap and self.overlap._with_values(estimate, change)
        return replace(
            self,
            estimate=estimate,
            values=values,
            leave_outs=leave_outs,
            groupings=groupings,
            overlap=overlap,
        )

    @cached_property
    def delong_terms(self) -> Floats | None:
        """Of an AUC, row by row, for its covariance with another."""
        return delong_terms(self.sample(), self.metric.label or 0)

    def interval(self, method: str, limits: LimitsAt, *unseen: Unseen) -> Interval:
        """These limits around the estimate, kept in the metric's range, and guarded against what may be `unseen`."""
        return Interval(
            self.estimate, method, limits, self.metric.scale.low, self.metric.scale.high, Guard(unseen)
        )

    def minus(self, other: "Evidence") -> "Evidence":
        """The evidence about a difference on the same resamples. What differs by rounding alone is taken as equal."""
        width, rounding = (
            self.metric.scale.high - self.metric.scale.low,
            1e-14 * (abs(self.estimate) + abs(other.estimate)),
        )
        estimate = 0.0 if abs(self.estimate - other.estimate) <= rounding else self.estimate - other.estimate
        values, leave_outs = (
            np.where(np.abs(differences - estimate) <= rounding, estimate, differences)
            for differences in (self.values - other.values, self.leave_outs - other.leave_outs)
        )
        return replace(
            min(self, other, key=lambda each: each.worth),
            metric=self.metric.with_range(low=-width, high=width),
            estimate=estimate,
            values=values,
            leave_outs=leave_outs,
            simple_random=self.simple_random and other.simple_random,
            errors=None,
            groupings=tuple(map(Evidence.minus, self.groupings, other.groupings)),
            overlap=self.overlap and other.overlap and self.overlap.minus(other.overlap),
        )

    def winsorized(self) -> "Evidence":
        """With the resamples beyond the middle 99% moved in to its ends."""
        return self._with_values(
            self.estimate, lambda e: (e.values.clip(*e.replicates.percentiles(0.01)), e.leave_outs)
        )

    def on_scale(self, function: Callable[[Floats], Floats]) -> "Evidence":
        """The same evidence about a function of the metric."""
        with np.errstate(all="ignore"):
            estimate = float(function(np.array(self.estimate)))
            return self._with_values(estimate, lambda e: (function(e.values), function(e.leave_outs)))


def crossed(groupings: Sequence[Evidence], overlap: Evidence, values: Floats, by_evidence: bool) -> Evidence:
    """The evidence under all groupings at once, whose resamples are these `values`."""
    return replace(
        groupings[0], values=values, groupings=tuple(groupings), overlap=overlap, by_evidence=by_evidence
    )
