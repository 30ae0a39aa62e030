"""Metrics that look at every threshold of a score, and top-k accuracy."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from booteval.arrays import Array, Bools, Counts, Floats, Reducer
from booteval.kernels.compiler import kernel
from booteval.kernels.lanes import AHEAD, LANES, filled, fused, if_at_most, load, prefetch, store
from booteval.metrics.auc import of_scores, over_classes, rarer_class, score_keys
from booteval.metrics.labels import true_classes
from booteval.metrics.metric import (
    WITH_LABELS,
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
from booteval.metrics.statistics.histograms import Functional, OnHistogram
from booteval.metrics.statistics.roc_functionals import (
    AveragePrecision,
    LargestGap,
    PartialArea,
    PrecisionAtRecall,
    RecallAtShare,
    RecallAtSpecificity,
)
from booteval.metrics.statistics.sums import SHARE, mean_of
from booteval.metrics.statistics.sweeps import Order, group_by_group, run_kernel, sorted_scores

_TINY = 1e-300


@kernel
def _precision_sum(counts: Counts, order: Order, positive: Bools, _: float, out: Floats) -> None:
    """Per group: average precision, and the positives."""
    _row, unit, mass, closes, ends = order
    for first in range(0, counts.shape[1], LANES):
        start = 0
        for group, end in enumerate(ends):
            total = tp = tp_before = fp = filled(0)
            gained = False
            for entry in range(start, end):
                prefetch(counts, unit[min(entry + AHEAD, len(unit) - 1)], first)
                if positive[entry]:
                    tp = fused(mass[entry], load(counts, unit[entry], first), tp)
                    gained = True
                else:
                    fp = fused(mass[entry], load(counts, unit[entry], first), fp)
                if gained and closes[entry]:
                    total = fused(tp - tp_before, tp / (tp + fp + _TINY), total)
                    tp_before, gained = tp, False
            store(out, 2 * group, first, if_at_most(tp, total, tp, total) / tp)
            store(out, 2 * group + 1, first, tp)
            start = end


@kernel
def _best_threshold(counts: Counts, order: Order, positive: Bools, specificity: float, out: Floats) -> None:
    """Per group: the best recall at that `specificity` or, if it is NaN, the KS distance; and the positives."""
    _row, unit, mass, closes, ends = order
    for first in range(0, counts.shape[1], LANES):
        start = 0
        for group, end in enumerate(ends):
            positives = negatives = filled(0)
            for entry in range(start, end):
                prefetch(counts, unit[min(entry + AHEAD, len(unit) - 1)], first)
                if positive[entry]:
                    positives = fused(mass[entry], load(counts, unit[entry], first), positives)
                else:
                    negatives = fused(mass[entry], load(counts, unit[entry], first), negatives)
            allowed = negatives * (1 - specificity + 1e-12)
            best = tp = fp = filled(0)
            for entry in range(start, end):
                prefetch(counts, unit[min(entry + AHEAD, len(unit) - 1)], first)
                if positive[entry]:
                    tp = fused(mass[entry], load(counts, unit[entry], first), tp)
                else:
                    fp = fused(mass[entry], load(counts, unit[entry], first), fp)
                if closes[entry] and np.isnan(specificity):
                    gap = tp * negatives - fp * positives
                    gap = if_at_most(gap, 0, 0 - gap, gap)
                    best = if_at_most(gap, best, best, gap)
                elif closes[entry]:
                    best = if_at_most(fp, allowed, tp * negatives, best)
            store(out, 2 * group, first, best / (positives * negatives))
            store(out, 2 * group + 1, first, positives)
            start = end


@kernel
def _best_precision(counts: Counts, order: Order, positive: Bools, recall: float, out: Floats) -> None:
    """Per group: the best precision at that `recall`, and the positives."""
    _row, unit, mass, closes, ends = order
    for first in range(0, counts.shape[1], LANES):
        start = 0
        for group, end in enumerate(ends):
            positives = best = tp = flagged = filled(0)
            for entry in range(start, end):
                if positive[entry]:
                    positives = fused(mass[entry], load(counts, unit[entry], first), positives)
            needed = positives * (recall - 1e-12)
            for entry in range(start, end):
                prefetch(counts, unit[min(entry + AHEAD, len(unit) - 1)], first)
                count = mass[entry] * load(counts, unit[entry], first)
                flagged += count
                if positive[entry]:
                    tp += count
                if closes[entry]:
                    precision = if_at_most(needed, tp, tp / (flagged + _TINY), 0)
                    best = if_at_most(precision, best, best, precision)
            store(out, 2 * group, first, best * (positives / positives))
            store(out, 2 * group + 1, first, positives)
            start = end


@kernel
def _up_to(counts: Counts, order: Order, positive: Bools, share: float, of_all: bool, out: Floats) -> None:
    """Per group, with tied rows taken in equal parts: a value, and the positives.

    The value is the mean recall up to a `share` of the negatives, or else the recall at that share `of_all` rows.
    """
    _row, unit, mass, closes, ends = order
    for first in range(0, counts.shape[1], LANES):
        start = 0
        for group, end in enumerate(ends):
            positives = total = filled(0)
            for entry in range(start, end):
                prefetch(counts, unit[min(entry + AHEAD, len(unit) - 1)], first)
                count = mass[entry] * load(counts, unit[entry], first)
                if positive[entry]:
                    positives += count
                if of_all or not positive[entry]:
                    total += count
            room, value, tp, gained, step = total * share, filled(0), filled(0), filled(0), filled(0)
            for entry in range(start, end):
                prefetch(counts, unit[min(entry + AHEAD, len(unit) - 1)], first)
                count = mass[entry] * load(counts, unit[entry], first)
                if positive[entry]:
                    gained += count
                if of_all or not positive[entry]:
                    step += count
                if closes[entry]:
                    used = if_at_most(step, room, step, room)
                    part = gained * (used / (step + _TINY))
                    value += part if of_all else used * fused(0.5, part, tp)
                    room, tp, gained, step = room - used, tp + gained, filled(0), filled(0)
            store(out, 2 * group, first, value / (positives if of_all else positives * total * share))
            store(out, 2 * group + 1, first, positives)
            start = end


def down_the_scores(
    sweep: Callable[..., None], functional: Functional, cost: float, *flags: bool, swapped: bool = False
) -> OnHistogram:
    """A statistic whose kernel passes each class's rows from the highest score to the lowest.

    The kernel takes the metric's one argument, or NaN. `swapped`, the negative class plays the positive's part.
    """

    def build(sample: Sample, layout: Layout, arguments: Arguments) -> Reducer:
        argument, way, inputs = next(iter(arguments.values()), math.nan), 1 if swapped else -1, []
        for label, (positive, _) in enumerate(sample.one_versus_rest()):
            rows, scores = sorted_scores(sample, label)
            order = group_by_group(rows[::way], scores[::way], layout)
            inputs.append((order, positive[order.row] ^ swapped, argument, *flags))
        return lambda counts: np.stack(
            [run_kernel(sweep, counts, (layout.n_groups, 2), *i) for i in inputs], 1
        )

    return OnHistogram(build, score_keys, cost, functional=functional)


def _value(summary: Summary) -> Floats:
    return over_classes(summary, summary.values[:, :, 0])


_PRECISIONS = down_the_scores(_precision_sum, AveragePrecision(), cost=3)


def _standardised(summary: Summary) -> Floats:
    """So that chance is 0.5 and the best is 1 (McClish 1989)."""
    chance = summary.metric.arguments["max_fpr"] / 2
    return (1 + (np.minimum(summary.values[:, 0, 0], 1) - chance) / (1 - chance)) / 2


def _lift(summary: Summary) -> Floats:
    return np.minimum(summary.values[:, 0, 0], 1) / summary.metric.arguments["share"]


def _from_no_area(metric: Metric, _: Sequence[Sample]) -> Metric:
    chance = metric.arguments["max_fpr"] / 2
    return metric.with_range(low=(1 - chance / (1 - chance)) / 2)


def _positives(summary: Summary) -> Floats:
    """Average precision varies about as a share of the positive rows does (Boyd, Eng and Page 2013)."""
    positives, label = summary.values[:, :, 1], summary.metric.label
    trials: Floats = positives.sum(axis=1) if label is None else positives[:, label]
    return trials


def _in_top_k(sample: Sample, arguments: Arguments) -> Array:
    """Among tied scores the later class ranks first, as in scikit-learn."""
    true = np.take_along_axis(sample.score, sample.truth[:, None], axis=1)
    later = np.arange(sample.n_classes) > sample.truth[:, None]
    hit: Bools = ((sample.score > true) | ((sample.score == true) & later)).sum(axis=1) < arguments["k"]
    return hit


_OF_POSITIVES = IntervalFamily("operating_point", counted=lambda sample, _: sample.members())

METRICS = [
    of_scores(
        "average_precision",
        "Average precision",
        "The precision at each positive row's score, averaged; with several classes, their mean.",
        reads=Reads(WITH_LABELS, "y_score"),
        computation=Computation(_PRECISIONS, _value, each_class=lambda summary: summary.values[:, :, 0]),
        interval=IntervalFamily("bounded", trials=_positives, averaged=true_classes),
        per_class="average_precision",
    ),
    of_scores(
        "ks",
        "Kolmogorov-Smirnov distance",
        "The largest gap between the two classes' distributions of the score.",
        interval=IntervalFamily("maximum", counted=rarer_class),
        computation=Computation(down_the_scores(_best_threshold, LargestGap(), cost=5), _value),
    ),
    of_scores(
        "recall_at_specificity",
        "Recall at a specificity",
        "The best recall among the thresholds that reach `specificity`.",
        parameters={"specificity": Parameter(0.9, 0, 1)},
        interval=_OF_POSITIVES,
        computation=Computation(down_the_scores(_best_threshold, RecallAtSpecificity(), cost=4), _value),
    ),
    of_scores(
        "specificity_at_recall",
        "Specificity at a recall",
        "The best specificity among the thresholds that reach `recall`.",
        parameters={"recall": Parameter(0.9, 0, 1)},
        interval=IntervalFamily("operating_point", counted=lambda sample, _: ~sample.members()),
        computation=Computation(
            down_the_scores(_best_threshold, RecallAtSpecificity(swapped=True), cost=4, swapped=True), _value
        ),
    ),
    of_scores(
        "precision_at_recall",
        "Precision at a recall",
        "The best precision among the thresholds that reach `recall`.",
        parameters={"recall": Parameter(0.9, 0, 1)},
        interval=_OF_POSITIVES,
        computation=Computation(down_the_scores(_best_precision, PrecisionAtRecall(), cost=5), _value),
    ),
    of_scores(
        "partial_auc",
        "Partial AUC",
        "The area under the ROC curve up to the false positive rate `max_fpr`, scaled so that chance is 0.5.",
        parameters={"max_fpr": Parameter(0.1, 0, 1)},
        interval=IntervalFamily("bounded", trials=_positives),
        computation=Computation(down_the_scores(_up_to, PartialArea(), 7, False), _standardised),
        adapt=_from_no_area,
    ),
    of_scores(
        "lift",
        "Lift",
        "How many times as common positives are in the top `share` of the scores as in all rows.",
        parameters={"share": Parameter(0.1, 0, 1)},
        computation=Computation(down_the_scores(_up_to, RecallAtShare(), 7, True), _lift),
        scale=Scale(high=math.inf),
        interval=IntervalFamily("bounded", trials=_positives),
        adapt=lambda metric, _: metric.with_range(high=1 / metric.arguments["share"]),
    ),
    of_scores(
        "top_k_accuracy",
        "Top-k accuracy",
        "The share of rows whose class is among the `k` with the highest scores.",
        reads=Reads(("multiclass",), "y_score"),
        parameters={"k": Parameter(2, 0, 1e6, whole=True)},
        computation=mean_of(_in_top_k),
        interval=SHARE,
    ),
]
