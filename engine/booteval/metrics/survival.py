"""Metrics of a risk score against times to an event, of which some are censored.

All four are one pass through the rows in order of time. It estimates G(t), the chance of not yet being censored,
anew in each resample and slice (Kaplan and Meier 1958). At equal times, events come before censorings.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from booteval.arrays import Array, Bools, Counts, Floats, Ints, Reducer
from booteval.kernels.compiler import kernel
from booteval.kernels.lanes import AHEAD, LANES, WIDTH, filled, fused, if_at_most, load, prefetch, store
from booteval.metrics.metric import (
    Arguments,
    Computation,
    IntervalFamily,
    Metric,
    Parameter,
    Reads,
    Scale,
    Summary,
)
from booteval.metrics.sample import Layout, Sample
from booteval.metrics.statistics.sweeps import Sweeps, run_kernel

_TINY = 1e-100
_RIGHT, _PAIRS, _LOSS, _CASES, _SURVIVORS, _UNCENSORED = range(6)


class _Timeline(NamedTuple):
    """The rows group by group, in order of time. A case has its event by the horizon; a survivor outlasts it."""

    unit: Ints
    mass: Floats
    closes: Bools
    """Whether the row is the last with its time and its kind of end."""
    ends: Ints
    case: Bools
    survivor: Bools
    compared: Bools
    """Whether it is paired with the cases before it."""
    above: Ints
    """How many of the cases' distinct scores are higher."""
    tied: Bools
    """Whether the next of those scores equals its own."""
    loss: Floats


@kernel
def _follow(counts: Counts, rows: _Timeline, power: int, scratch: Floats, out: Floats) -> None:
    """Cases weigh 1 / G to the `power`. A Fenwick tree over their scores finds those above a row in log n steps."""
    unit, mass, closes, ends, case, survivor, compared, above, tied, loss = rows
    size = len(scratch) // 2
    tree, exact = scratch[:size], scratch[size:]
    for first in range(0, counts.shape[1], LANES):
        scratch[:] = 0
        start = 0
        for group, end in enumerate(ends):
            left = filled(0)
            for entry in range(start, end):
                prefetch(counts, unit[min(entry + AHEAD, len(unit) - 1)], first)
                left = fused(mass[entry], load(counts, unit[entry], first), left)
            right = pairs = losses = cases = weighted = survivors = run = filled(0)
            inverse, run_start = filled(1), start
            for entry in range(start, end):
                prefetch(counts, unit[min(entry + AHEAD, len(unit) - 1)], first)
                count = mass[entry] * load(counts, unit[entry], first)
                run += count
                losses = fused(count * loss[entry], inverse, losses)
                if compared[entry]:
                    node = above[entry]
                    higher = load(exact, node + 1, 0) * 0.5 if tied[entry] else filled(0)
                    while node > 0:
                        higher += load(tree, node, 0)
                        node &= node - 1
                    right, pairs = fused(count, higher, right), fused(count, weighted, pairs)
                if not closes[entry]:
                    continue
                if case[entry]:
                    weight = filled(1) if power == 0 else inverse if power == 1 else inverse * inverse
                    cases, weighted = cases + run, fused(run, weight, weighted)
                    for member in range(run_start, entry + 1 if size > 1 else 0):
                        added, node = (
                            weight * mass[member] * load(counts, unit[member], first),
                            above[member] + 1,
                        )
                        store(exact, node, 0, load(exact, node, 0) + added)
                        while node < size:
                            store(tree, node, 0, load(tree, node, 0) + added)
                            node += node & -node
                elif survivor[entry]:
                    survivors += run
                elif power:
                    share = if_at_most(run, 0, 1, if_at_most(left - run, 1e-9 * left, _TINY, 1 - run / left))
                    inverse = if_at_most(inverse / share, 1 / _TINY, inverse / share, 1 / _TINY)
                left, run, run_start = left - run, filled(0), entry + 1
            store(out, 6 * group + _RIGHT, first, right)
            store(out, 6 * group + _PAIRS, first, pairs)
            store(out, 6 * group + _LOSS, first, losses / (weighted + survivors * inverse))
            store(out, 6 * group + _CASES, first, cases)
            store(out, 6 * group + _SURVIVORS, first, survivors)
            store(out, 6 * group + _UNCENSORED, first, 1 / inverse)
            start = end


def _in_time(power: int, pairs: str | None) -> Sweeps:
    """`pairs` says which rows are compared with earlier cases: all, the survivors, or none."""

    def build(sample: Sample, layout: Layout, arguments: Arguments) -> Reducer:
        row, ends = layout.by_group(np.lexsort((-sample["event"], sample.truth)))
        time, event, score = sample.truth[row], sample["event"][row] > 0, sample.score[row]
        survivor = time > arguments.get("horizon", math.inf)
        case = event & ~survivor
        closes = np.append((time[1:] != time[:-1]) | (event[1:] != event[:-1]), True)
        closes[ends - 1] = True
        # A later group's scores count as higher, so that no row meets the cases of the groups before its own.
        key: Array = -np.unique(score, return_inverse=True)[1].astype(np.int64)
        if layout.group is not None:
            key -= layout.group[row].astype(np.int64) * len(row)
        known = np.unique(key[case]) if pairs else key[:0]
        above = known.searchsorted(key)
        timeline = _Timeline(
            layout.units_of(row),
            layout.mass_of(row),
            closes,
            ends,
            case,
            survivor,
            survivor if pairs == "survivors" else np.full(len(row), bool(pairs)),
            above.astype(np.int32),
            known.searchsorted(key, "right") > above,
            np.zeros(len(row)) if pairs else (case | survivor) * (case - score) ** 2,
        )
        shape, room = (layout.n_groups, 6), (2 * len(known) + 2, LANES)
        return lambda counts: run_kernel(_follow, counts, shape, timeline, power, np.empty(room))

    return Sweeps(build, cost=60 if pairs else 10, scratch_bytes=16 * WIDTH if pairs else 0)


def _concordance(summary: Summary) -> Floats:
    return np.clip(summary.values[:, _RIGHT] / summary.values[:, _PAIRS], 0, 1)


def _brier(summary: Summary) -> Floats:
    """Where everyone left is censored before the horizon, nothing shows what happens by then."""
    return np.where(summary.values[:, _UNCENSORED] > 1e3 * _TINY, summary.values[:, _LOSS], np.nan)


_HORIZON = {"horizon": Parameter(None, 0, math.inf)}
_metric = partial(Metric, family="survival")
_ordering = partial(
    _metric,
    reads=Reads(("survival",), "y_score"),
    interval=IntervalFamily("concordance", trials=lambda summary: 2 * summary.values[:, _CASES]),
    undefined_since="no event is known to come before another row's time",
)

METRICS = [
    _ordering(
        "c_index",
        "Harrell's C",
        "Of the pairs whose order in time is known, the share where the earlier event has the higher score.",
        computation=Computation(_in_time(0, "all"), _concordance),
    ),
    _ordering(
        "c_index_uno",
        "Uno's C",
        "`c_index` on the events up to `horizon`, weighted so that it does not depend on the censoring.",
        computation=Computation(_in_time(2, "all"), _concordance),
        parameters=_HORIZON,
    ),
    _ordering(
        "auc_at",
        "AUC at a horizon",
        "The chance that a row with an event by `horizon` scores above one that outlasts it.",
        computation=Computation(_in_time(1, "survivors"), _concordance),
        parameters=_HORIZON,
        interval=IntervalFamily(
            "concordance", trials=lambda summary: 2 * summary.values[:, [_CASES, _SURVIVORS]].min(axis=1)
        ),
        undefined_since="no row has an event by the horizon, or none is followed past it",
    ),
    _metric(
        "brier_at",
        "Brier score at a horizon",
        "The mean squared error of the risk of an event by `horizon`.",
        reads=Reads(("survival",), "probabilities"),
        computation=Computation(_in_time(1, None), _brier),
        interval=IntervalFamily("bounded"),
        scale=Scale("lower"),
        parameters=_HORIZON,
        undefined_since="no row is followed past the horizon",
    ),
]
