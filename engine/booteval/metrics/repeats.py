"""Metrics of several trials of each item. Every row of an item holds the item's `TRIALS`."""

from functools import partial

import numpy as np

from booteval.arrays import Floats
from booteval.metrics.metric import (
    Arguments,
    IntervalFamily,
    Metric,
    Parameter,
    Reads,
)
from booteval.metrics.sample import Sample
from booteval.metrics.statistics.tallies import of_totals

TRIALS = "\0trials"
"""`[rows, 3]`: the row's share of its item, the item's trials, and those of them that passed."""


def _all_among(some: Floats, trials: Floats, k: float) -> Floats:
    """C(some, k) / C(trials, k)."""
    chance = np.ones(len(trials))
    for drawn in range(int(k)):
        chance *= np.maximum(some - drawn, 0) / (trials - drawn)
    return chance


def _any_passes(sample: Sample, arguments: Arguments) -> Floats:
    share, trials, passed = sample[TRIALS].T
    return np.column_stack([share * (1 - _all_among(trials - passed, trials, arguments["k"])), share])


def _all_pass(sample: Sample, arguments: Arguments) -> Floats:
    share, trials, passed = sample[TRIALS].T
    return np.column_stack([share * _all_among(passed, trials, arguments["k"]), share])


def _mean_of_items(totals: Floats) -> Floats:
    mean: Floats = np.minimum(totals[0] / totals[1], 1)
    return mean


_metric = partial(
    Metric,
    family="repeats",
    reads=Reads(("scores",), "value"),
    interval=IntervalFamily("proportion"),
    parameters={"k": Parameter(1, 0, 10_001, whole=True)},
)

METRICS = [
    _metric(
        "pass_at",
        "pass@k",
        "The chance that at least one of `k` trials of an `id` passes.",
        computation=of_totals(_any_passes, _mean_of_items),
    ),
    _metric(
        "pass_all",
        "pass^k",
        "The chance that all of `k` trials of an `id` pass.",
        computation=of_totals(_all_pass, _mean_of_items),
    ),
]
