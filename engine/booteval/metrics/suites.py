"""Summaries of a model's scores on a suite of tasks, whose scales differ or whose extremes should not decide."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from booteval.arrays import Counts, Floats, Reducer
from booteval.kernels.compiler import kernel
from booteval.kernels.lanes import LANES, filled, fused, if_at_most, load, store
from booteval.metrics.metric import (
    UNBOUNDED,
    Arguments,
    Computation,
    IntervalFamily,
    Link,
    Metric,
    Reads,
    Scale,
    Summary,
)
from booteval.metrics.sample import Layout, Sample
from booteval.metrics.statistics.sums import mean_of
from booteval.metrics.statistics.sweeps import Order, Sweeps, run_kernel
from booteval.metrics.statistics.tallies import tallied

ALL_RUNS = "\0all runs"
"""`[rows, runs]`: where a model has several runs, all their scores, which the interquartile mean pools."""
_MOST_RATIO = 100  # as in fev


def _log_skill(scores: Floats, baseline: Floats, side: float) -> Floats:
    """The logarithm of how many times as good each score is as the baseline's. `side` is 1 if higher is better."""
    with np.errstate(all="ignore"):
        ratio = np.where(scores == baseline, 1, scores / baseline)
    skill: Floats = side * np.log(np.clip(ratio, 1 / _MOST_RATIO, _MOST_RATIO))
    return skill


def _wins(scores: Floats, baseline: Floats, side: float) -> Floats:
    """1 where a score is better than the baseline's, and ½ where it is equal."""
    return (1 + side * np.sign(scores - baseline)) / 2


def _logarithm(values: Floats) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.log(np.maximum(values, 0))


def _exponential(values: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return np.exp(values)


LOGARITHM = Link(_exponential, _logarithm)
"""For a geometric mean."""


@kernel
def _middle_half(counts: Counts, order: Order, values: Floats, weighted: bool, out: Floats) -> None:
    """Per group. Without weights, a quarter of the rows is rounded down, as in SciPy's `trim_mean`."""
    _row, unit, mass, _closes, ends = order
    for first in range(0, counts.shape[1], LANES):
        start = 0
        for group, end in enumerate(ends):
            total = passed = area = filled(0)
            for entry in range(start, end):
                total = fused(mass[entry], load(counts, unit[entry], first), total)
            low = total * 0.25 if weighted else total * 0.25 - 0.375 + 1.5 * 2.0**52 - 1.5 * 2.0**52
            high, before = total - low, low
            for entry in range(start, end):
                passed = fused(mass[entry], load(counts, unit[entry], first), passed)
                reached = if_at_most(passed, low, low, if_at_most(passed, high, passed, high))
                area, before = fused(values[entry], reached - before, area), reached
            store(out, group, first, area / (high - low))
            start = end


def _pooled(sample: Sample) -> Floats:
    return sample.columns.get(ALL_RUNS, sample["value"][:, None])


def _build(sample: Sample, layout: Layout, _: Arguments) -> Reducer:
    values = _pooled(sample)
    entry = np.argsort(values, axis=None)
    row = entry // values.shape[1]
    if layout.group is not None:
        entry = entry[np.argsort(layout.group[row], kind="stable")]
    row, ends = layout.by_group(row)
    order = Order(row, layout.units_of(row), layout.mass_of(row), np.ones(len(row), np.bool_), ends)
    inputs = order, values.ravel()[entry], sample.weight is not None
    return lambda counts: run_kernel(_middle_half, counts, (layout.n_groups,), *inputs)


def _influence(sample: Sample, values: Floats) -> Floats:
    """Twice the values, cut off at the pooled quartiles: the interquartile mean moves as their mean does."""
    return 2 * np.clip(values, *np.quantile(_pooled(sample), [0.25, 0.75]))


def _iqm(summary: Summary) -> Floats:
    """Each of several runs gets the pooled value plus its influence. Those add up to 0, and show the runs' spread."""
    sample = summary.sample
    if ALL_RUNS not in sample.columns:
        return summary.values
    apart = _influence(sample, sample["value"]) - _influence(sample, _pooled(sample)).mean(axis=1)
    return summary.values + float(np.average(apart, weights=sample.mass))


def _moves_with(sample: Sample, _: Arguments) -> Floats:
    values, (low, high) = _pooled(sample), np.quantile(_pooled(sample), [0.25, 0.75])
    moves: Floats = _influence(sample, values).mean(axis=1) - (low + high) / 2
    return moves


def _from_zero(metric: Metric, _: Sequence[Sample]) -> Metric:
    return metric.with_range(low=max(metric.scale.low, 0))


_metric = partial(Metric, family="suites", reads=Reads(("scores",), "value"))

METRICS = [
    _metric(
        "geometric_mean",
        "Geometric mean",
        "The mean of positive scores on a logarithmic scale, so that each task's unit cancels in a ratio.",
        computation=mean_of(lambda sample, _: np.log(sample["value"]), LOGARITHM),
        scale=Scale("neither", 0, math.inf),
        adapt=_from_zero,
    ),
    _metric(
        "iqm",
        "Interquartile mean",
        "The mean of the middle half of the scores, of all runs together.",
        computation=Computation(Sweeps(_build, cost=5), _iqm, moves_with=_moves_with),
        scale=UNBOUNDED,
    ),
    _metric(
        "skill_score",
        "Skill score",
        "1 minus the geometric mean of the errors over the baseline's, with each ratio kept from 0.01 to 100.",
        reads=Reads(("scores",), "value", against_baseline=_log_skill),
        computation=mean_of(
            tallied("skill_score"), Link(lambda mean: -np.expm1(-mean), lambda s: -_logarithm(1 - s))
        ),
        scale=Scale("higher", -math.inf, 1 - 1 / _MOST_RATIO),
        interval=IntervalFamily(capped=True),
    ),
    _metric(
        "win_rate",
        "Win rate",
        "The share of rows with a better score than the baseline's. A tie counts as half.",
        reads=Reads(("scores",), "value", against_baseline=_wins),
        computation=mean_of(tallied("win_rate")),
    ),
]
