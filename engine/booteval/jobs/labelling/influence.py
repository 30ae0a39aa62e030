"""A row's influence on a metric: with a share ε of such rows added, the metric moves by ε times that."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from booteval.arrays import Bools, Floats
from booteval.metrics.metric import Metric
from booteval.metrics.sample import Sample
from booteval.metrics.scorer import Scorer
from booteval.metrics.statistics.sums import Sums, Terms

Influence = Callable[[Sample], Floats]
"""Of any rows, with the true values that they are given."""
_OfScores = Callable[[Bools, Floats], Floats]
"""From whether rows are positive, and their scores."""

_STEP = 1e-7
_MOST_SUMS = 2000


def influence_on(metric: Metric, rows: Sample) -> Influence | None:
    """Around the metric's value on these weighted `rows`. None where it has none, jumps, or is not known."""
    if metric.family == "own" or metric.computation.is_total:
        return None
    with np.errstate(all="ignore"):
        if isinstance(metric.statistic, Sums):
            return _on_sums(metric, metric.statistic, rows)
        return _on_ranks(metric, rows) if metric.name in _RANKED else None


def _on_sums(metric: Metric, statistic: Sums, rows: Sample) -> Influence | None:
    """The formula's slope in each sum, times the row's terms."""
    terms = statistic.terms(rows, metric.arguments)
    if terms.n_bins * len(terms.values) > _MOST_SUMS or statistic.per_unit:
        return None
    summary = Scorer(rows, [metric]).summary(metric)
    total = len(rows) if rows.mass is None else rows.mass.sum()
    sums = summary.observed
    size = np.tile([float(np.mean(np.abs(term))) or 1.0 for term in terms.values], terms.n_bins)

    def slopes(step: float) -> Floats:
        moved = sums + np.diag(np.append(step * total * size, 0))[:-1].reshape(*sums.shape[:-1], -1)
        values = metric.computation.formula(replace(summary, values=moved))[0]
        per_step: Floats = (values[:-1] - values[-1]) / step
        return per_step

    slope, check = slopes(_STEP), slopes(10 * _STEP)
    if not np.allclose(slope, check, 0.01, 0.01 * np.abs(slope).max()):
        return None
    by_term = (slope / size).reshape(terms.n_bins, -1).T

    def influence(sample: Sample) -> Floats:
        of: Terms = statistic.terms(replace(sample, pilot=rows), metric.arguments)
        entries = sum(
            each[0 if of.bin is None else of.bin] * term
            for each, term in zip(by_term, of.values, strict=True)
        )
        return np.asarray(entries if of.row is None else np.bincount(of.row, entries, len(sample)), float)

    return influence


def _running(values: Floats) -> Floats:
    return np.append(0, np.cumsum(values))


def _on_auc(scores: Floats, positive: Floats, negative: Floats) -> _OfScores:
    """DeLong's placements, from the distinct scores and each class's share at them."""
    p, q = positive.sum(), negative.sum()
    beaten, beating = _running(negative) / q, 1 - _running(positive) / p
    auc = positive @ (beaten[1:] + beaten[:-1]) / (2 * p)

    def influence(member: Bools, score: Floats) -> Floats:
        below = scores.searchsorted(score)
        up_to = below + (scores.take(below, mode="clip") == score)
        of_positive = ((beaten[below] + beaten[up_to]) / 2 - auc) / p
        values: Floats = np.where(member, of_positive, ((beating[below] + beating[up_to]) / 2 - auc) / q)
        return values

    return influence


def _on_average_precision(scores: Floats, positive: Floats, negative: Floats) -> _OfScores:
    """A row changes the precision at every positive row that it outscores, and a positive one adds its own."""
    hits, false = (np.cumsum(each[::-1])[::-1] for each in (positive, negative))
    flagged, p = np.maximum(hits + false, 1e-100), positive.sum()
    precision, pull = np.append(hits / flagged, 1), positive / flagged**2
    raised, lowered, mean = _running(pull * false), _running(pull * hits), positive @ precision[:-1] / p

    def influence(member: Bools, score: Floats) -> Floats:
        below, up_to = scores.searchsorted(score), scores.searchsorted(score, "right")
        values: Floats = np.where(member, precision[below] - mean + raised[up_to], -lowered[up_to]) / p
        return values

    return influence


_RANKED = {
    "roc_auc": (_on_auc, 1),
    "gini": (_on_auc, 2),
    "roc_auc_ovr": (_on_auc, 1),
    "average_precision": (_on_average_precision, 1),
}
"""By metric: the influence for one class against the rest, and the metric's slope in the mean over classes."""


def _on_ranks(metric: Metric, rows: Sample) -> Influence | None:
    (of_class, slope), classes = _RANKED[metric.name], []
    mass = np.ones(len(rows)) if rows.mass is None else rows.mass
    for member, score in rows.one_versus_rest():
        scores, place = np.unique(score, return_inverse=True)
        positive, negative = (np.bincount(place, mass * each) / mass.sum() for each in (member, ~member))
        if not (positive.any() and negative.any()):
            return None
        classes.append(of_class(scores, positive, negative))

    def influence(sample: Sample) -> Floats:
        each = (of(*columns) for of, columns in zip(classes, sample.one_versus_rest(), strict=True))
        return np.asarray(sum(each) * slope / len(classes))

    return influence
