"""Each model's place among the others, and how sure that is. Both follow from the intervals of the differences."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from itertools import combinations

import numpy as np

from booteval.arrays import Floats
from booteval.intervals.interval import Interval, critical
from booteval.metrics.metric import Metric
from booteval.schema.result import Ranking


def ranking(
    metric: Metric,
    intervals: Mapping[str, Interval],
    values: Floats,
    difference: Callable[[str, str], Interval],
    compared: Collection[tuple[str, str]],
    alpha: float,
) -> list[Ranking]:
    """The models from the best to the worst. `values` are `[models, resamples]`, and `difference` subtracts two.

    A rank's interval counts the models that are clearly better, and clearly worse, with Bonferroni's correction over
    one model's rivals (Mogstad, Romano, Shaikh and Wilhelm 2024). Of the pairs that are not `compared` anyway,
    those whose own intervals lie apart are clear, and those that not even a normal interval parts are not.

    A model's odds of being first, against the leader's, are p / 2 to 1 − p / 2 with the p-value of their difference.
    """
    merit = {
        model: interval if metric.scale.direction == "higher" else -interval
        for model, interval in intervals.items()
        if not math.isnan(interval.estimate)
    }
    order, level = sorted(merit, key=lambda model: -merit[model].estimate), alpha / (len(intervals) - 1)

    def lead(model: str, other: str) -> Interval:
        return difference(model, other) if metric.scale.direction == "higher" else difference(other, model)

    limits, beats, beaten = {model: merit[model].at(level) for model in order}, Counter[str](), Counter[str]()
    place = {model: k for k, model in enumerate(intervals)}
    arms = critical(level) * _errors_of_differences(values)

    def is_clear(upper: str, lower: str) -> bool:
        if (upper, lower) not in compared and (lower, upper) not in compared:
            if limits[upper][0] > limits[lower][1]:
                return True
            if merit[upper].estimate - merit[lower].estimate <= arms[place[upper], place[lower]]:
                return False
        return lead(upper, lower).at(level)[0] > 0

    for upper, lower in combinations(order, 2):
        if is_clear(upper, lower):
            beats[upper] += 1
            beaten[lower] += 1

    odds = dict.fromkeys(order, 1.0)
    for model in order[1:]:
        ahead = lead(order[0], model)
        if ahead.estimate > 0:
            p = ahead.p_value(alpha=alpha)
            odds[model] = p / (2 - p)
    ranked = [
        Ranking(
            model=model,
            metric=metric.key,
            chance_first=odds[model] / sum(odds.values()),
            rank=1 + sum(_above(merit[other].estimate, merit[model].estimate) for other in order),
            rank_low=1 + beaten[model],
            rank_high=len(intervals) - beats[model],
        )
        for model in order
    ]
    undefined = [model for model in intervals if model not in merit]
    return ranked + [Ranking(model=model, metric=metric.key, chance_first=None) for model in undefined]


def _errors_of_differences(values: Floats) -> Floats:
    """`[models, models]`, from the resamples on which every model has a value."""
    usable = values[:, ~np.isnan(values).any(axis=0)]
    if usable.shape[1] < 2:
        return np.zeros((len(values), len(values)))
    unit = float(np.abs(usable).max()) or 1
    covariance = np.cov(usable / unit)
    variances = covariance.diagonal()
    errors: Floats = unit * np.sqrt(np.maximum(variances[:, None] + variances - 2 * covariance, 0))
    return errors


def _above(first: float, second: float) -> bool:
    """Beyond rounding."""
    return first - second > 1e-12 * abs(second)
