"""The area under the ROC curve: the share of pairs of a positive and a negative row that the score orders right."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from booteval.arrays import Array, Bools, Counts, Floats, Ints, Reducer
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
from booteval.metrics.statistics.sums import Sums, Terms, sum_of_others
from booteval.metrics.statistics.sweeps import Sweeps, in_order, run_kernel, sort_rows
from booteval.metrics.statistics.two_classes import MANY_OF_A_CLASS, OfTwoClasses


class _Entries(NamedTuple):
    row: Ints
    unit: Ints
    mass: Floats
    positive: Bools
    ends: Ints


def _entries(positive: Bools, score: Floats, layout: Layout) -> _Entries:
    """The rows by rising score. Where the classes tie, half of each negative goes before and half after."""
    order = sort_rows(score, layout)
    entries = _Entries(order.row, order.unit, order.mass, positive[order.row], order.ends)
    mixed_at = np.flatnonzero((entries.positive[1:] != entries.positive[:-1]) & ~order.closes[:-1])
    if not len(mixed_at):
        return entries
    run: Array = np.cumsum(order.closes) - order.closes
    mixed = np.zeros(run[-1] + 1, np.bool_)
    mixed[run[mixed_at]] = True
    halved = np.flatnonzero(mixed[run] & ~entries.positive)
    entries.mass[halved] /= 2
    place = np.argsort(np.concatenate([3 * run + entries.positive, 3 * run[halved] + 2]), kind="stable")
    source = np.concatenate([np.arange(len(run)), halved])[place]
    ends = (order.ends + np.searchsorted(halved, order.ends)).astype(np.int32)
    return _Entries(
        order.row[source], order.unit[source], entries.mass[source], entries.positive[source], ends
    )


@kernel
def _pairs(counts: Counts, entries: _Entries, out: Floats) -> None:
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
def _opposites_below(counts: Counts, entries: _Entries, bucket: Ints, out: Floats) -> None:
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


def _subsets(layout: Layout, with_rest: bool) -> Iterator[Bools | None]:
    for inside in (True, False) if with_rest else (True,):
        for group in range(layout.n_groups):
            yield None if layout.group is None else (layout.group == group) == inside


def _from_placements(sample: Sample, layout: Layout, subsets: Iterable[Bools | None]) -> Reducer:
    """To first order (Hájek 1968), a resample's AUC is each class's mean placement, added, less the data's AUC.

    What that leaves out is of the order of one over the product of the classes' sizes.
    """
    ungrouped, classes = replace(layout, group=None, n_groups=1), range(sample.score[:1].size)
    reducers = [[_first_order(sample, ungrouped, label, members) for label in classes] for members in subsets]
    return lambda counts: np.array([[each(counts) for each in own] for own in reducers])


def _first_order(sample: Sample, layout: Layout, label: int, members: Bools | None) -> Reducer:
    """`[(right, positives, negatives), resamples]`. Where both classes are large, their sizes hardly vary."""
    positive, placement = sample.against_rest(label)[0], _placements(sample, label, members)
    sides = (positive, ~positive) if members is None else (positive & members, ~positive & members)

    def summed(*terms: Array) -> Reducer:
        reduce = Sums(lambda *_: Terms(terms)).prepare(sample, layout, {})
        return lambda counts: reduce(counts)[0, 0]

    if (
        min(map(np.count_nonzero, sides)) >= MANY_OF_A_CLASS
        and layout.mass is None
        and sample.cluster is None
    ):
        sizes = list(map(np.count_nonzero, sides))
        auc = float(placement @ sides[0]) / sizes[0]
        linear = summed(sides[0], (placement - auc) * (sides[0] / sizes[0] + sides[1] / sizes[1]))

        def reduce(counts: Counts) -> Floats:
            positives, shift = linear(counts)
            return np.array([(auc + shift) * positives * sizes[1], positives, np.full(len(shift), sizes[1])])

        return reduce

    totals = summed(*sides, *(np.where(side, placement, 0) for side in sides))
    positives, _, placed, _ = totals(layout.observed)
    area = placed / np.where(positives > 0, positives, np.nan)

    def reduce_by_class(counts: Counts) -> Floats:
        positives, negatives, of_positives, of_negatives = totals(counts)
        right = of_positives * negatives + of_negatives * positives - area * positives * negatives
        return np.array([right, positives, negatives])

    return reduce_by_class


def _one_versus_rest(sample: Sample, layout: Layout, _: Arguments) -> Reducer:
    """`[groups, classes, (right, positives, negatives), resamples]`."""
    if layout.bundled:
        return _from_placements(sample, layout, _subsets(layout, with_rest=False))
    classes = [_entries(positive, score, layout) for positive, score in sample.one_versus_rest()]
    shape = (layout.n_groups, 3)
    return lambda counts: np.stack(
        [run_kernel(_pairs, counts, shape, entries) for entries in classes], axis=1
    )


class _Pairs(Sweeps):
    """One more pass gives the rest of every group: all pairs, less those that touch the group."""

    def prepare_with_rest(self, sample: Sample, layout: Layout, arguments: Arguments) -> Reducer:
        assert layout.group is not None
        if layout.bundled:
            return _from_placements(sample, layout, _subsets(layout, with_rest=True))
        within = self.build(sample, layout, arguments)
        ungrouped = replace(layout, group=None, n_groups=1)
        classes = [_entries(positive, score, ungrouped) for positive, score in sample.one_versus_rest()]
        inputs = [(entries, 2 * layout.group[entries.row] + entries.positive) for entries in classes]

        def reduce(counts: Counts) -> Floats:
            inside = within(counts)
            right, positives, negatives = np.moveaxis(inside, 2, 0)
            below = np.stack(
                [run_kernel(_opposites_below, counts, (layout.n_groups, 2), *i) for i in inputs], 1
            )
            with_its_negatives = negatives * positives.sum(axis=0) - below[:, :, 0]
            rest_right = sum_of_others(below[:, :, 1]) - with_its_negatives + right
            rest = np.stack([rest_right, sum_of_others(positives), sum_of_others(negatives)], axis=2)
            return np.concatenate([inside, rest])

        return reduce

    def passes(self, sample: Sample, rests: int) -> float:
        return super().passes(sample, min(rests, 2))

    def bundled_work(self, sample: Sample, bundles: int, rests: int) -> float:
        return 2 * bundles * (1 + 2 * rests) * sample.score[:1].size


class _Area(OfTwoClasses):
    def measure(self, mass: Floats, tied: Bools | bool) -> tuple[float, Floats]:
        shares = mass / mass.sum(axis=1, keepdims=True)
        below = np.cumsum(shares, axis=1) - shares / 2
        area = float(shares[1] @ below[0])
        return area, np.array([1 - below[1], below[0]]) - area

    def packed(self, value: Floats, negatives: Floats, positives: Floats) -> list[Floats]:
        return [value * positives * negatives, positives, negatives]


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
    classes = [_entries(positive, score, layout) for positive, score in sample.one_versus_rest()]
    bucket: Array = sample.truth if layout.group is None else layout.group * sample.n_classes + sample.truth
    buckets = [bucket[entries.row].astype(np.int32) for entries in classes]

    def reduce(counts: Counts) -> Floats:
        tables = []
        for k, entries in enumerate(classes):
            table = run_kernel(_opposites_below, counts, (layout.n_groups, len(classes)), entries, buckets[k])
            table[:, k] = run_kernel(_pairs, counts, (layout.n_groups, 3), entries)[:, 1]
            tables.append(table)
        return np.stack(tables, axis=1)

    return reduce


def _hand_till(summary: Summary, weighted: bool = False) -> Floats:
    weight, observed = (np.einsum("gkkr->gkr", table) for table in (summary.values, summary.observed))
    pairs = (observed[:, :, None] * observed[:, None] > 0) & ~np.eye(weight.shape[1], dtype=bool)[..., None]
    areas = np.clip(1 - summary.values / (weight[:, :, None] * weight[:, None]), 0, 1)
    shares = pairs * (weight[:, :, None] + weight[:, None]) if weighted else pairs
    mean: Floats = np.where(pairs, areas * shares, 0).sum(axis=(1, 2)) / shares.sum(axis=(1, 2))
    return mean


def delong_terms(sample: Sample, label: int) -> Floats | None:
    """A term per row, such that the covariance of two AUCs is their dot product (DeLong and others 1988).

    It is the row's placement, the share of the other class on its right side, less the AUC and scaled.
    There are none for weighted rows or a pilot, or with under two rows in a class.
    """
    positive = sample.against_rest(label)[0]
    count = np.ones(len(positive)) if sample.count is None else sample.count
    sizes = np.bincount(positive, count, 2)
    if sample.weight is not None or sample.is_pilot or sizes.min() < 2:
        return None
    placement = _placements(sample, label)
    auc = float((placement * count) @ positive) / sizes[1]
    scale = 1 / np.sqrt(sizes * (sizes - 1))
    terms: Floats = (placement - auc) * np.where(positive, scale[1], scale[0])
    return terms if sample.count is None else terms * np.sqrt(count)


def _placements(sample: Sample, label: int, members: Bools | None = None) -> Floats:
    """Among the `members` or all rows: for each, the share of the other class's weight that is on its right side."""
    if members is None and ("placements", label) in sample.memo:
        known: Floats = sample.memo["placements", label]
        return known
    positive, score = sample.against_rest(label)
    if ("order", label) not in sample.memo:
        sample.memo["order", label] = in_order(score)
    order, ordered = sample.memo["order", label]
    if members is not None:
        inside = members[order]
        order, ordered = order[inside], ordered[inside]
    mass = np.ones(1) if sample.mass is None else sample.mass[order]
    placement = np.zeros(len(score))
    _place(order, ordered, positive[order], mass, placement)
    if members is None:
        sample.memo["placements", label] = placement
    return placement


@kernel
def _place(order: Array, score: Floats, positive: Bools, mass: Floats, placement: Floats) -> None:
    """All but the `placement` stand in the `order` of the scores. A single mass is every row's."""
    step, total = len(mass) > 1, np.zeros(2)  # by class: negatives, positives
    for row in range(len(score)):
        total[np.uint8(positive[row])] += mass[row * step]
    below, tied, share, start = np.zeros(2), np.zeros(2), np.zeros(2), 0
    for row in range(len(score)):
        tied[np.uint8(positive[row])] += mass[row * step]
        if row + 1 == len(score) or score[row + 1] != score[row]:
            share[0], share[1] = 1 - (below[1] + tied[1] / 2) / total[1], (below[0] + tied[0] / 2) / total[0]
            for member in range(start, row + 1):
                placement[np.uint32(order[member])] = share[np.uint8(positive[member])]
            below[0] += tied[0]
            below[1] += tied[1]
            tied[0], tied[1], start = 0, 0, row + 1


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
_PAIRS = _Pairs(_one_versus_rest, score_keys, cost=1.5, bundles=True, ranking=_Area())
_PAIRS_BY_CLASS = Sweeps(_one_versus_one, score_keys, cost=4, by_pair=True)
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
