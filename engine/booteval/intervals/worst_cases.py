"""How bad an unseen row, cluster or class may be: the terms of the guard."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from booteval.arrays import Bools, Floats
from booteval.intervals.constants import RARITY, SHORT_SAMPLE, TAIL_FACTOR, TAIL_POWER, UNSEEN_PER_SINGLETON
from booteval.intervals.guard import Guard, Move, Unseen
from booteval.intervals.interval import critical
from booteval.metrics.metric import IDENTITY, Metric
from booteval.metrics.sample import Sample

QUARTILE_ROWS, MOST_TAIL_ROWS = 2048, 1000  # more would cost time, and change next to nothing


def row_values(metric: Metric, sample: Sample) -> Floats | None:
    """Each row's loss or, for a metric that is no mean, the value whose mean it follows to first order."""
    of_rows = metric.computation.loss or metric.computation.moves_with
    return None if of_rows is None else of_rows(sample, metric.arguments).astype(np.float64, copy=False)


def heaviest_rows(metric: Metric, rows: Sample, trials: float) -> float:
    """How many of its heaviest row a metric rests on. `trials` is the weight that it rests on, where it states one."""

    def of(members: Bools) -> tuple[float, float]:
        """The weight of some rows, and that of the heaviest of them."""
        total = float(np.count_nonzero(members) if rows.mass is None else rows.mass @ members)
        return total, 1.0 if rows.weight is None or not total else float(rows.weight[members].max())

    if metric.interval.within_classes:
        classes = [of(rows.members(label)) for label in np.flatnonzero(rows.class_sizes()).tolist()]
        return max(len(classes) * min((total / heaviest for total, heaviest in classes), default=0), 1)
    counted = metric.interval.counted
    total, heaviest = of(counted(rows, metric) if counted else np.ones(len(rows), np.bool_))
    return max((trials if trials > 0 and not counted else total) / heaviest, 1)


def to_the_end(metric: Metric, estimate: float) -> Move:
    """The worst value is the end of the metric's range."""
    return lambda share, side: (
        share * (metric.scale.high - estimate if side > 0 else estimate - metric.scale.low)
    )


def to_value(metric: Metric, estimate: float, distance: Callable[[int], float]) -> Move:
    """The worst value lies at a `distance` from the mean loss, of which the metric may be a function, as RMSE is."""
    if metric.computation.link is IDENTITY:
        return lambda share, side: share * distance(side)
    mean = float(metric.computation.link.back(np.array(estimate)))
    return lambda share, side: abs(metric.from_mean(mean + side * share * distance(side)) - estimate)


def worst_row(
    metric: Metric, estimate: float, error: float, size: float, rows: Callable[[], Sample]
) -> Unseen:
    """At the end of the range or, on a side that has none, on the tail of the model's own losses.

    A metric without a loss per row has no tail to show. Its rows are taken as normal, with this standard `error`.
    """

    @cache
    def distance(side: int) -> float:
        ends = np.array([metric.scale.high if side > 0 else metric.scale.low, estimate])
        end, mean = map(float, side * metric.computation.link.back(ends))
        if math.isfinite(end) and not (metric.interval.capped and side > 0):
            return end - mean
        if (values := row_values(metric, rows())) is None:
            return error * math.sqrt(size) * critical(1 / (size + 1)) if error > 0 else math.inf
        per_row = (
            min(size / rows().kish_size, 1) if metric.interval.trials else 1
        )  # the values spread over all rows
        beyond = (min(tail_value(side * values, rows().count), end) - mean) * per_row
        runaway = metric.interval.unseen_excess if side > 0 else None
        return max(beyond, runaway(rows(), metric.arguments)) if runaway else beyond

    may_state = not metric.scale.bounded and (metric.reads.output == "value" or metric.family == "own")
    return Unseen.among(
        "unseen_row", size, to_value(metric, estimate, distance), "range" if may_state else None
    )


def rows_of_difference(metric: Metric, first: Guard, second: Guard) -> list[Unseen]:
    """Either of two models may be at its worst on the unseen row, while the other does as it does on average.

    A wrong label beside a wrong one shows no difference, so there the other is taken to be right.
    """
    width, field = metric.scale.high - metric.scale.low, "max_change" if metric.is_mean else None
    rows = [
        replace(t, allowed_for=math.inf, narrowed_by=field)
        for t in (first - second).terms
        if t.cause == "unseen_row"
    ]
    if metric.family == "labels" and math.isfinite(width):
        return [replace(row, move=lambda share, _: share * width) for row in rows]
    return rows


def worst_cluster(deviations: Floats, clusters: float, row: Move) -> Unseen:
    """Beyond the most extreme of the G clusters seen, by 1 / (G + 1) of the way to the worst `row`.

    That is the next step, were they evenly spaced. If all are equal they show no tail, and it is that row.
    """
    extremes = {-1: -float(deviations.min()), 1: float(deviations.max())}
    beyond = 1 / (clusters + 1) if deviations.any() else 1

    def move(share: float, side: int) -> float:
        return (1 - beyond) * share * extremes[side] + row(beyond * share, side)

    return Unseen.among("unseen_cluster", clusters, move)


def averages_classes(metric: Metric, rows: Callable[[], Sample]) -> bool:
    """Whether a metric is a plain mean over several classes."""
    return (
        metric.interval.averaged is not None
        and metric.label is None
        and (metric.reads.output == "y_pred" or rows().score.ndim == 2)
    )


def worst_classes(metric: Metric, estimate: float, sample: Sample, listed: bool, whole: bool) -> Unseen:
    """A plain mean over the classes seen leaves out the unseen ones, which may score anything.

    They are those that are `listed` and absent from the `whole` sample. Otherwise the sample hints at them: each class
    seen once at about one more (Good 1953), and each small class at several if the classes' sizes are uneven
    (after Chao and Lee 1992). Such rare classes are the hardest, so they move only the lower limit.
    """
    assert metric.interval.averaged is not None
    seen, sizes = int(metric.interval.averaged(sample).sum()), sample.class_sizes()
    absent, sizes = sample.n_classes - seen, sizes[sizes > 0]
    known = absent if whole else 0
    unevenness = max(float((sizes.var() - sizes.mean()) / sizes.mean() ** 2), 0) if len(sizes) else 0
    hint = float(np.sum(sizes == 1) + UNSEEN_PER_SINGLETON * unevenness * np.sum(RARITY ** (sizes - 1)))

    def share(alpha: float, side: int) -> float:
        hinted = min(hint * critical(alpha), absent if listed else math.inf)
        unseen = max(known, hinted) if side < 0 else known
        return unseen / (seen + unseen) if unseen else 0.0

    return Unseen("unseen_class", share, to_the_end(metric, estimate), None if listed else "labels")


def tail_rows(rows: float) -> float:
    """How many of so many rows a tail is fitted to: √n, but at most a third of them."""
    return min(math.sqrt(rows), rows / 3, MOST_TAIL_ROWS)


def tail_value(values: Floats, count: Floats | None) -> float:
    """A value beyond the largest, by the index of a Pareto tail from the lower quartile. Equal values show no tail.

    The index is Hill's (1975), as a mean of scaled log spacings, whose last one counts in part so that it is smooth in
    the number of rows. Where too few values lie above the quartile, as when most are 0, the missing spacings are those
    of the heaviest tail that has a mean.
    """
    rows = len(values) if count is None else float(count.sum())
    k = tail_rows(rows)
    spacings = math.ceil(k)
    if count is None:
        some = values[:: 1 + len(values) // QUARTILE_ROWS]
        origin = float(np.partition(some, len(some) // 4)[len(some) // 4])
        top = np.sort(np.partition(values, -min(spacings + 1, len(values)))[-spacings - 1 :])
    else:
        origin = float(np.quantile(values, 0.25, weights=count, method="inverted_cdf"))
        places = np.argsort(values)[-spacings - 1 :]
        top = np.repeat(values[places], np.rint(count[places].clip(1, spacings + 1)).astype(np.intp))
    excess = top[::-1][: spacings + 1] - origin
    excess = excess[excess > 1e-12 * abs(origin)]
    if not len(excess):
        return origin if origin - values.min() > 1e-12 * abs(origin) else math.inf
    scaled = np.ones(spacings)
    scaled[: len(excess) - 1] = np.arange(1, len(excess)) * np.log(excess[:-1] / excess[1:])
    scaled[: len(excess) - 1] *= rows / (rows + SHORT_SAMPLE)
    index = float(scaled @ np.minimum(k - np.arange(spacings), 1)) / k
    return origin + float(excess[0]) * (1 + TAIL_FACTOR * min(index, 1) ** TAIL_POWER)
