"""Room for the rare bad row that a sample happens to lack, which makes it look both good and certain.

After Gaffke (2005), and Learned-Miller and Thomas (2019). Where the values have a range, the row lies at its
end. Where they have none, it lies on a Pareto tail fitted to the most extreme values.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from booteval.arrays import Floats
from booteval.intervals.constants import (
    ARM_NORM,
    FEW_DIFFERING,
    FURTHEST_TAIL,
    MATERIAL_CHANGE,
    SHORT_SAMPLE,
    TAIL_CLUSTERS,
    UNSEEN_CLUSTER,
)
from booteval.intervals.interval import LimitsAt, critical
from booteval.metrics.metric import Metric
from booteval.metrics.sample import Sample

Arm = Callable[[float], float]
"""From alpha to how far unseen rows may move a mean to one side."""
ByGroup = Callable[[], tuple[Floats, float]]
"""`Evidence.by_group`."""

_GLANCE = 2048  # rows that are enough to place a quartile


def unseen_share(alpha: float, size: float) -> float:
    """The largest share of a population that so many draws miss with a chance of alpha / 2."""
    return -math.expm1(math.log(alpha / 2) / size)


def _top(values: Floats, count: Floats | None, k: int) -> Floats:
    """The `k` largest values in rising order, each as often as it counts."""
    if count is None:
        return np.sort(np.partition(values, -k)[-k:] if len(values) > k else values)
    places = np.argsort(values)[-k:]
    return np.repeat(values[places], np.rint(count[places].clip(1, k)).astype(np.intp))[-k:]


def tail_rows(rows: float) -> int:
    """How many of so many rows a tail is fitted to."""
    return int(max(min(max(math.sqrt(rows) / 2, 3), rows // 3, 1000), 1))


def _tail(values: Floats, count: Floats | None, most: float = math.inf) -> tuple[float, float, float]:
    """The lower quartile, how far the largest value lies above it, and Hill's (1975) index measured from there.

    Where too few values lie above it, as when most are 0, the missing ones count as of the heaviest tail that
    has a mean.
    """
    rows = len(values) if count is None else float(count.sum())
    if count is None:
        some = values[:: 1 + len(values) // _GLANCE]
        origin = float(np.partition(some, len(some) // 4)[len(some) // 4])
    else:
        origin = float(np.quantile(values, 0.25, weights=count, method="inverted_cdf"))
    k = int(min(tail_rows(rows), most))
    top = _top(values, count, k + 1) - origin
    top = top[top > 1e-12 * abs(origin)]
    if not len(top):
        return origin, 0.0, 0.0
    seen = float(np.log(top[1:] / top[0]).sum()) * rows / (rows + SHORT_SAMPLE)
    return origin, float(top[-1]), min((seen + k + 1 - len(top)) / k, 1)


def upper_tail(
    values: Floats,
    count: Floats | None,
    mean: float,
    size: float,
    end: float,
    heaviest: float,
    most: float = math.inf,
) -> Arm:
    """One row, or up to three as the tail gets heavier, at the value that it passes with a chance of alpha / 2."""
    origin, largest, index = _tail(values, count, most)
    index = min(index, heaviest)

    def arm(alpha: float) -> float:
        value = min(origin + largest * (max(alpha, FURTHEST_TAIL) / 2) ** -index, end)
        return (1 + 2 * index) * (value - mean) / size * max(critical(alpha) / critical(FURTHEST_TAIL), 1)

    return arm


@dataclass(frozen=True)
class Values:
    """A value per row, whose weighted mean an estimate is, and the range that the values lie in."""

    values: Floats
    rows: Sample
    """For the weights, counts and clusters."""
    low: float
    high: float
    capped: bool = False
    """Whether the range only keeps the values finite, so that its ends say nothing about an unseen row."""
    heaviest: float = 1.0
    """A bound on the tails' index."""
    excess: float = 0.0
    """The metric's `unseen_excess`."""

    @classmethod
    def of(cls, metric: Metric, sample: Sample) -> "Values | None":
        """For a metric that is a mean, or moves as one."""
        by_row = metric.computation.loss or metric.computation.moves_with
        if by_row is None:
            return None
        values = by_row(sample, metric.arguments).astype(np.float64, copy=False)
        heaviest = 1.0
        if metric.interval.terms:  # a combination's tails are no heavier than those of its terms
            terms = metric.interval.terms(sample, metric.arguments)
            heaviest = max(_tail(np.abs(term), sample.count)[2] for term in terms)
        excess = (
            metric.interval.unseen_excess(sample, metric.arguments) if metric.interval.unseen_excess else 0
        )
        return cls(
            values, sample, metric.scale.low, metric.scale.high, metric.interval.capped, heaviest, excess
        )

    def widen(self, limits: LimitsAt, centre: float, by_group: ByGroup | None = None) -> LimitsAt:
        """Limits around a `centre` with room for unseen rows. Where all values are equal, that is the whole range.

        A pilot holds too little of each cluster to show its mean, so the deviations `by_group` stand in.
        """
        values, sample = self.values, self.rows
        smallest, largest = float(values.min()), float(values.max())
        constant = largest - smallest <= 1e-14 * max(-smallest, largest)
        mean = float(np.average(values, weights=sample.mass))
        size = sample.kish_size
        by_cluster, clusters = None, 0.0
        if sample.cluster is not None and not sample.in_time:
            mass = np.bincount(sample.cluster, sample.mass)
            totals = np.bincount(sample.cluster, values if sample.mass is None else values * sample.mass)
            by_cluster = (totals - mean * mass)[mass > 0] / mass[mass > 0].mean()
            size = min(size, len(by_cluster)) if constant else size
            by_cluster, clusters = (
                by_group() if sample.is_pilot and by_group else (by_cluster, len(by_cluster))
            )

        def side(sign: int, end: float) -> Callable[[float, float], float]:
            room = end - sign * mean
            if math.isfinite(end) and not (self.capped and end):
                return lambda alpha, arm: max(arm, unseen_share(alpha, size) * room)
            if constant:
                return lambda _, __: room
            arms = [upper_tail(sign * values, sample.count, sign * mean, size, end, self.heaviest)]
            if by_cluster is not None:
                arms.append(upper_tail(sign * by_cluster, None, 0, clusters, room, 1, TAIL_CLUSTERS))
            return lambda alpha, arm: _joined(arm, max(each(alpha) for each in arms))

        below, above = side(-1, -self.low), side(1, self.high)

        def widened(alpha: float) -> tuple[float, float]:
            low, high = limits(alpha)
            arm = max(above(alpha, high - centre), unseen_share(alpha, size) * self.excess)
            return centre - below(alpha, centre - low), centre + arm

        return widened


def _joined(first: float, second: float) -> float:
    longer, shorter = max(first, second), max(min(first, second), 0)
    return (
        longer * (1 + (shorter / longer) ** ARM_NORM) ** (1 / ARM_NORM) if 0 < longer < math.inf else longer
    )


def widen_difference(
    metric: Metric,
    first: Sample,
    second: Sample,
    limits: LimitsAt,
    centre: float,
    by_group: ByGroup | None = None,
) -> LimitsAt:
    """The same for two models. Where few rows differ, unseen ones may, by as much as two rows' values can."""
    ours, theirs, size = Values.of(metric, first), Values.of(metric, second), first.kish_size
    width = metric.scale.high - metric.scale.low
    if ours and theirs:
        a, b = ours.values, theirs.values
    else:
        output = next(
            (name for name in ("y_score", "y_pred") if name in first.columns and name in second.columns), ""
        )
        if not output or not math.isfinite(width):
            return limits
        output = "y_pred" if metric.reads.output == "y_pred" else output
        a, b = (sample[output].astype(np.float64).reshape(len(sample), -1) for sample in (first, second))
        width /= 2  # a row moves such a metric by about half as much as it does a mean
    seen = float(max(a.max(), b.max()) - min(a.min(), b.min()))
    changed = (
        np.abs(a - b) > MATERIAL_CHANGE * seen * float((a / seen).std()) if seen else np.zeros(len(a), bool)
    )
    changed = changed if changed.ndim == 1 else changed.sum(axis=1) > 0
    differing = float(changed.sum() if first.count is None else first.count @ changed)
    level = float(np.average(b, weights=first.mass)) if ours else 0.0
    unbounded = metric.interval.capped or not math.isfinite(width)
    if ours and unbounded and differing >= FEW_DIFFERING:
        # Near the second model's mean, the link only changes the scale.
        slope = (
            float(np.diff(metric.computation.link.forward(level * np.array([1, 1.001])))[0]) / (0.001 * level)
            if level
            else 1
        )
        limits = Values((a - b) * slope, first, -math.inf, math.inf).widen(limits, centre, by_group)
    if not differing and first.cluster is not None:
        size = min(size, len(np.unique(first.cluster)))
    fading = min(FEW_DIFFERING / max(differing, 1), 1) ** 2

    def widened(alpha: float) -> tuple[float, float]:
        reach = width
        if unbounded:
            # So few rows would not even bound the median of the values.
            reach = seen if seen and 0.5**size <= alpha / 2 else width
        moved = fading * unseen_share(alpha, size) * reach
        arm = float(np.diff(metric.computation.link.forward(np.array([level, level + moved])))[0])
        low, high = limits(alpha)
        return min(low, centre - arm), max(high, centre + arm)

    return widened


def unseen_cluster(estimate: float, metric: Metric, clusters: float) -> LimitsAt:
    """Few clusters may all be easy ones. An unseen one may lie part of the way to the end of the range."""

    if not metric.scale.bounded or metric.interval.capped or metric.computation.ranked:
        return lambda _: (estimate, estimate)

    def limits(alpha: float) -> tuple[float, float]:
        share = UNSEEN_CLUSTER * unseen_share(alpha, clusters)
        return estimate - share * (estimate - metric.scale.low), estimate + share * (
            metric.scale.high - estimate
        )

    return limits


def unseen_weight(limits: LimitsAt, metric: Metric, sample: Sample) -> LimitsAt:
    """A sample may lack the rows that weigh most. Half of one as heavy as its heaviest may lie at either end."""
    if (
        sample.weight is None
        or sample.mass is None
        or not metric.scale.bounded
        or metric.interval.capped
        or metric.computation.ranked
    ):
        return limits
    total = float(sample.mass.sum())
    share = (float(sample.weight.max()) - total / sample.n) / total / 2

    def widened(alpha: float) -> tuple[float, float]:
        low, high = limits(alpha)
        return low - share * (low - metric.scale.low), high + share * (metric.scale.high - high)

    return widened
