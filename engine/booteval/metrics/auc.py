"""The area under the ROC curve: the share of pairs of a positive and a negative row that the score orders right."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from booteval.arrays import Array, Bools, Counts, Floats, Indices, Ints, Reducer
from booteval.kernels.compiler import kernel
from booteval.kernels.lanes import AHEAD, LANES, filled, fused, load, prefetch, store
from booteval.metrics.labels import ABSENT_CLASS, mean_of_classes_trials, true_classes
from booteval.metrics.metric import (
    CORRELATION,
    Arguments,
    Computation,
    IntervalFamily,
    Metric,
    Reads,
    Summary,
)
from booteval.metrics.sample import Layout, Sample
from booteval.metrics.statistics.histograms import OnHistogram
from booteval.metrics.statistics.roc_functionals import AreaOfPairs, AreaUnderRoc
from booteval.metrics.statistics.sums import sum_of_others
from booteval.metrics.statistics.sweeps import group_by_group, run_kernel, sorted_scores


class _SortedRows(NamedTuple):
    row: Ints
    unit: Ints
    mass: Floats
    positive: Bools
    ends: Ints


def _entries(sample: Sample, label: int, layout: Layout) -> _SortedRows:
    """The rows by rising score. Where the classes tie, half of each negative goes before and half after."""
    order, positive = group_by_group(*sorted_scores(sample, label), layout), sample.against_rest(label)[0]
    entries = _SortedRows(order.row, order.unit, order.mass, positive[order.row], order.ends)
    mixed = (entries.positive[1:] != entries.positive[:-1]) & ~order.closes[:-1]
    return _around_ties(entries, order.closes) if mixed.any() else entries


@kernel
def _around_ties(given: _SortedRows, closes: Bools) -> _SortedRows:
    room = 2 * len(closes) - np.count_nonzero(given.positive)
    row, unit, ends = np.empty(room, np.int32), np.empty(room, np.int32), np.empty_like(given.ends)
    mass, positive = np.empty(room), np.empty(room, np.bool_)
    start = positives = group = to = 0
    for last in range(len(closes)):
        positives += given.positive[last]
        if closes[last]:
            negatives = last + 1 - start - positives
            before, between = to, to + negatives
            again = (
                negatives + positives if positives and negatives else 0
            )  # how far on the second halves lie
            for entry in range(start, last + 1):
                is_positive = given.positive[entry]
                at = between if is_positive else before
                for place in (at, at if is_positive else at + again):
                    row[place], unit[place], positive[place] = (
                        given.row[entry],
                        given.unit[entry],
                        is_positive,
                    )
                    mass[place] = given.mass[entry] * (0.5 if again and not is_positive else 1)
                between, before = between + is_positive, before + 1 - is_positive
            start, positives, to = last + 1, 0, between + (negatives if again else 0)
            if start == given.ends[group]:
                ends[group], group = to, group + 1
    return _SortedRows(row[:to], unit[:to], mass[:to], positive[:to], ends)


@kernel
def _pairs(counts: Counts, entries: _SortedRows, out: Floats) -> None:
    """Per group: the pairs ordered right, the positives and the negatives."""
    _, unit, mass, positive, ends = entries
    for first in range(0, counts.shape[1], LANES):
        start = 0
        for group, end in enumerate(ends):
            right = positives = negatives = filled(0)
            for entry in range(start, end):
                prefetch(counts, unit[min(entry + AHEAD, len(unit) - 1)], first)
                count = load(counts, unit[entry], first)
                if positive[entry]:
                    count *= mass[entry]
                    right = fused(count, negatives, right)
                    positives += count
                else:
                    negatives = fused(mass[entry], count, negatives)
            store(out, 3 * group, first, right)
            store(out, 3 * group + 1, first, positives)
            store(out, 3 * group + 2, first, negatives)
            start = end


@kernel
def _opposites_below(counts: Counts, entries: _SortedRows, bucket: Ints, out: Floats) -> None:
    """Per bucket: the pairs of one of its rows with a row of the other class that scores lower."""
    _, unit, mass, positive, ends = entries
    for first in range(0, counts.shape[1], LANES):
        start = 0
        for end in ends:
            positives = negatives = filled(0)
            for entry in range(start, end):
                prefetch(counts, unit[min(entry + AHEAD, len(unit) - 1)], first)
                count, into = mass[entry] * load(counts, unit[entry], first), bucket[entry]
                if positive[entry]:
                    store(out, into, first, fused(count, negatives, load(out, into, first)))
                    positives += count
                else:
                    store(out, into, first, fused(count, positives, load(out, into, first)))
                    negatives += count
            start = end


def _entries_by_class(sample: Sample, layout: Layout) -> list[_SortedRows]:
    return [_entries(sample, label, layout) for label in range(sample.score[:1].size)]


def _one_versus_rest(sample: Sample, layout: Layout, _: Arguments) -> Reducer:
    """`[groups, classes, (right, positives, negatives), resamples]`."""
    classes = _entries_by_class(sample, layout)
    shape = (layout.n_groups, 3)
    return lambda counts: np.stack(
        [run_kernel(_pairs, counts, shape, entries) for entries in classes], axis=1
    )


class _Pairs(OnHistogram):
    """One more pass gives the rest of every group: all pairs, less those that touch the group."""

    def with_rests(self, inside: Reducer, sample: Sample, layout: Layout, arguments: Arguments) -> Reducer:
        assert layout.group is not None
        classes = _entries_by_class(sample, replace(layout, group=None, n_groups=1))
        inputs = [(entries, 2 * layout.group[entries.row] + entries.positive) for entries in classes]

        def reduce(counts: Counts) -> Floats:
            within = inside(counts)
            right, positives, negatives = np.moveaxis(within, 2, 0)
            below = np.stack(
                [run_kernel(_opposites_below, counts, (layout.n_groups, 2), *i) for i in inputs], 1
            )
            with_its_negatives = negatives * positives.sum(axis=0) - below[:, :, 0]
            rest_right = sum_of_others(below[:, :, 1]) - with_its_negatives + right
            rest = np.stack([rest_right, sum_of_others(positives), sum_of_others(negatives)], axis=2)
            return np.concatenate([within, rest])

        return reduce

    def passes(self, sample: Sample, rests: int) -> float:
        return super().passes(sample, min(rests, 2))


def _areas(summary: Summary) -> Floats:
    pairs = summary.values
    total = pairs[:, :, 1] * pairs[:, :, 2]
    return np.where(total > 0, np.clip(pairs[:, :, 0] / total, 0, 1), np.nan)


def over_classes(summary: Summary, values: Floats, weighted: bool = False) -> Floats:
    """Of per-class `values`: the only class's, or the mean over the classes that the data themselves hold.

    A `weighted` mean goes by the classes' positives, which the statistic holds second.
    """
    if summary.sample.score.ndim == 1:
        return values[:, 0]
    weights = summary.values[:, :, 1] if weighted else summary.observed[:, :, 1] > 0
    mean: Floats = np.where(weights > 0, values * weights, 0).sum(axis=1) / weights.sum(axis=1)
    return mean


def _auc(summary: Summary, weighted: bool = False) -> Floats:
    return over_classes(summary, _areas(summary), weighted)


def _one_versus_one(sample: Sample, layout: Layout, _: Arguments) -> Reducer:
    """`[groups, classes, classes, resamples]`: under class k's score, its pairs with class j ordered wrongly.

    The diagonal holds each class's weight.
    """
    classes = _entries_by_class(sample, layout)
    bucket: Indices = sample.truth if layout.group is None else layout.group * sample.n_classes + sample.truth
    buckets = [bucket[entries.row].astype(np.int32) for entries in classes]

    def reduce(counts: Counts) -> Floats:
        tables = []
        for k, entries in enumerate(classes):
            table = run_kernel(_opposites_below, counts, (layout.n_groups, len(classes)), entries, buckets[k])
            table[:, k] = run_kernel(_pairs, counts, (layout.n_groups, 3), entries)[:, 1]
            tables.append(table)
        return np.stack(tables, axis=1)

    return reduce


class _PairsByClass(OnHistogram):
    """Its histograms grow with the square of the classes, so only passes use them."""

    def combined(self, reducers: Sequence[Reducer], sample: Sample, layout: Layout) -> Reducer:
        by_pair, classes = super().combined(reducers, sample, layout), sample.n_classes

        def reduce(counts: Counts) -> Floats:
            right, positives, negatives = np.moveaxis(by_pair(counts), 2, 0)
            same = np.eye(classes, dtype=bool)
            table = np.empty((len(right), classes, classes, counts.shape[1]))
            table[:, ~same] = positives * negatives - right
            table[:, same] = positives[:, :: classes - 1]
            return table

        return reduce


def _hand_till(summary: Summary, weighted: bool = False) -> Floats:
    weight, observed = (np.einsum("gkkr->gkr", table) for table in (summary.values, summary.observed))
    pairs = (observed[:, :, None] * observed[:, None] > 0) & ~np.eye(weight.shape[1], dtype=bool)[..., None]
    areas = np.clip(1 - summary.values / (weight[:, :, None] * weight[:, None]), 0, 1)
    shares = pairs * (weight[:, :, None] + weight[:, None]) if weighted else pairs
    mean: Floats = np.where(pairs, areas * shares, 0).sum(axis=(1, 2)) / shares.sum(axis=(1, 2))
    return mean


def score_keys(sample: Sample, _: Arguments) -> list[Array]:
    """The columns that a metric of scores reads."""
    return [sample.truth, sample.score]


BINARY_SCORES = Reads(("binary",), "y_score")


def rarer_class(sample: Sample, metric: Metric) -> Bools:
    """The positive rows or the negative ones, whichever are fewer. One of them moves a metric of scores most."""
    positive = sample.members(metric.label)
    return positive if np.average(positive, weights=sample.count) <= 0.5 else ~positive


def _rarer_rows(summary: Summary) -> Floats:
    rarer: Floats = summary.values[:, summary.metric.label or 0, 1:].min(axis=1)
    return rarer


of_scores = partial(
    Metric,
    family="scores",
    reads=BINARY_SCORES,
    interval=IntervalFamily("bounded"),
    undefined_since=ABSENT_CLASS,
)
_PAIRS = _Pairs(_one_versus_rest, score_keys, cost=1.5, fewest=0, functional=AreaUnderRoc())
_PAIRS_BY_CLASS = _PairsByClass(
    _one_versus_one, score_keys, cost=4, by_pair=True, bundles=False, functional=AreaOfPairs()
)
_macro = partial(IntervalFamily, "bounded", averaged=true_classes, within_classes=True)
_binary = partial(of_scores, reads=replace(BINARY_SCORES, symmetric=True))
_by_class = partial(of_scores, reads=Reads(("multiclass", "multilabel"), "y_score"), per_class="roc_auc")
_by_pair = partial(of_scores, reads=Reads(("multiclass",), "y_score"))

METRICS = [
    _binary(
        "roc_auc",
        "ROC AUC",
        "The chance that a positive row scores above a negative one; ties count half.",
        computation=Computation(_PAIRS, _auc, each_class=_areas),
        interval=IntervalFamily("auc", trials=_rarer_rows, counted=rarer_class),
        per_class="roc_auc",
    ),
    _binary(
        "gini",
        "Gini coefficient",
        "2 · `roc_auc` − 1; also called the accuracy ratio, or Somers' D.",
        computation=Computation(_PAIRS, lambda summary: 2 * _auc(summary) - 1),
        scale=CORRELATION,
        interval=IntervalFamily("gini", trials=_rarer_rows, counted=rarer_class),
    ),
    _by_class(
        "roc_auc_ovr",
        "ROC AUC, one vs rest",
        "The mean AUC of each class against the others.",
        computation=Computation(_PAIRS, _auc),
        interval=_macro(trials=lambda summary: mean_of_classes_trials(summary.values[:, :, 1])),
    ),
    _by_class(
        "roc_auc_ovr_weighted",
        "ROC AUC, one vs rest, weighted",
        "`roc_auc_ovr` with the classes weighted by their true rows.",
        computation=Computation(_PAIRS, partial(_auc, weighted=True)),
    ),
    _by_pair(
        "roc_auc_ovo",
        "ROC AUC, one vs one",
        "The mean AUC of each pair of classes (Hand and Till).",
        computation=Computation(_PAIRS_BY_CLASS, _hand_till),
        interval=_macro(
            trials=lambda summary: mean_of_classes_trials(np.einsum("gkkr->gkr", summary.values))
        ),
    ),
    _by_pair(
        "roc_auc_ovo_weighted",
        "ROC AUC, one vs one, weighted",
        "`roc_auc_ovo` with the pairs weighted by their true rows.",
        computation=Computation(_PAIRS_BY_CLASS, partial(_hand_till, weighted=True)),
    ),
]
