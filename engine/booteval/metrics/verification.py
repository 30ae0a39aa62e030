"""The equal error rate of a score that tells genuine pairs from impostors."""

import numpy as np

from booteval.arrays import Bools, Counts, Floats
from booteval.kernels.compiler import kernel
from booteval.kernels.lanes import AHEAD, LANES, filled, if_at_most, load, prefetch, store
from booteval.metrics.auc import of_scores
from booteval.metrics.metric import Computation, IntervalFamily, Scale
from booteval.metrics.statistics.roc_functionals import EqualErrors
from booteval.metrics.statistics.sweeps import Order
from booteval.metrics.thresholds import down_the_scores


@kernel
def _equal_errors(counts: Counts, order: Order, positive: Bools, _: float, out: Floats) -> None:
    """Per group: the rate, and the smaller class's rows.

    Of the two thresholds between which the rates of false matches and of false non-matches cross, it takes the one
    with the lower mean of both, as FVC2000 (Maio and others 2002) and pyeer do.
    """
    _row, unit, mass, closes, ends = order
    for first in range(0, counts.shape[1], LANES):
        start = 0
        for group, end in enumerate(ends):
            genuine = impostors = accepted = false_matches = filled(0)
            for entry in range(start, end):
                prefetch(counts, unit[min(entry + AHEAD, len(unit) - 1)], first)
                if positive[entry]:
                    genuine += mass[entry] * load(counts, unit[entry], first)
                else:
                    impostors += mass[entry] * load(counts, unit[entry], first)
            pairs, slack = genuine * impostors, 1e-12 * genuine * impostors
            before, after, gap_before = pairs, filled(np.inf), pairs  # both rates, times the pairs
            for entry in range(start, end):
                prefetch(counts, unit[min(entry + AHEAD, len(unit) - 1)], first)
                if positive[entry]:
                    accepted += mass[entry] * load(counts, unit[entry], first)
                else:
                    false_matches += mass[entry] * load(counts, unit[entry], first)
                if closes[entry]:
                    missed, matched = (genuine - accepted) * impostors, false_matches * genuine
                    gap = missed - matched + slack
                    before, gap_before = (
                        if_at_most(0, gap, missed + matched, before),
                        if_at_most(0, gap, gap, gap_before),
                    )
                    after = if_at_most(0, gap, after, if_at_most(after, 3 * pairs, after, missed + matched))
            errors = if_at_most(gap_before, 2 * slack, before, if_at_most(before, after, before, after))
            store(out, 2 * group, first, errors / (2 * pairs))
            store(out, 2 * group + 1, first, if_at_most(genuine, impostors, genuine, impostors))
            start = end


METRICS = [
    of_scores(
        "eer",
        "Equal error rate",
        "The rate of false matches at the threshold where it equals that of false non-matches.",
        computation=Computation(
            down_the_scores(_equal_errors, EqualErrors(), cost=6), lambda s: np.clip(s.values[:, 0, 0], 0, 1)
        ),
        scale=Scale("lower"),
        interval=IntervalFamily("bounded", trials=lambda summary: summary.values[:, 0, 1]),
    )
]
