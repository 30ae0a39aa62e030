"""The default interval, `auto`, of an estimate and of a difference: the base interval of its shape, then the guard."""

import math
from dataclasses import replace

import numpy as np

from booteval.intervals.differences import Pair
from booteval.intervals.evidence import Evidence
from booteval.intervals.guard import Unseen
from booteval.intervals.interval import Interval, span, undefined
from booteval.intervals.shapes import SHAPES
from booteval.intervals.worst_cases import rows_of_difference, to_value, worst_cluster, worst_row


def default(e: Evidence) -> Interval:
    """Of one estimate, which it always holds."""
    if math.isnan(e.estimate):
        return undefined()
    shape = SHAPES[e.metric.interval.shape]
    e = e.winsorized() if shape.has_outliers else e
    limits, size = shape.base(e)
    name = shape.name if e.simple_random else shape.name_with_design or shape.name
    row, *others = _unseen_rows(e)
    rows = [replace(row, allowed_for=size), *others]
    return e.interval(
        name, span(limits, lambda _: (e.estimate, e.estimate)), *rows, *_unseen_clusters(e, rows, size)
    )


def default_difference(pair: Pair) -> Interval:
    """Of two models on the same rows."""
    if SHAPES[pair.first.metric.interval.shape].has_outliers:
        pair = replace(pair, first=pair.first.winsorized(), second=pair.second.winsorized())
    e = pair.e
    if math.isnan(e.estimate):
        return undefined()
    name, limits, size = SHAPES[e.metric.interval.shape].difference(pair)
    if pair.worst_change:
        rows = [_known_change(pair, *pair.worst_change)]
    else:
        rows = rows_of_difference(pair.first.metric, *(each.guard for each in pair.defaults()))
    rows = [replace(row, allowed_for=size) for row in rows]
    return e.interval(name, limits, *rows, *_unseen_clusters(e, rows, size))


def _unseen_rows(e: Evidence) -> list[Unseen]:
    """The ways in which one unseen row may move an estimate. The base interval may allow for the first."""
    shape = SHAPES[e.metric.interval.shape]
    rows = (
        []
        if e.metric.computation.ranked
        else [worst_row(e.metric, e.estimate, e.spread.error, e.worst_rows, e.tails or e.sample)]
    )
    return [*rows, shape.shifted(e)] if shape.shifted else rows


def _known_change(pair: Pair, lowest: float, highest: float) -> Unseen:
    metric, first, second = pair.first.metric, pair.first.estimate, pair.second.estimate
    change = float(
        metric.computation.link.back(np.array(first)) - metric.computation.link.back(np.array(second))
    )
    move = to_value(metric, first, lambda side: highest - change if side > 0 else change - lowest)
    return Unseen.among("unseen_row", pair.e.worst_rows, move)


def _unseen_clusters(e: Evidence, rows: list[Unseen], allowed_for: float) -> list[Unseen]:
    if e.overlap:
        terms = [term for each in e.groupings for term in _unseen_clusters(each, rows, allowed_for)]
        if not e.by_evidence:
            return terms
        # The share of the variance that the clusters add is also how sure it is that they matter.
        added = 1 - (e.overlap.spread.error / e.spread.error) ** 2 if e.spread.error else 0
        return [term.times(added**2) for term in terms]
    if e.scheme.independent_rows or (e.scheme.block_length and e.spread.error > 0):
        return []

    def as_a_row(share: float, side: int) -> float:
        return max(row.move(share, side) for row in rows)

    if e.spread.error > 0:
        return [worst_cluster(e.cluster_deviations, e.denominator.units, as_a_row)]
    # Where nothing varies, a score interval already takes the clusters as its trials.
    return [
        replace(worst_cluster(e.cluster_deviations, e.independent_units, as_a_row), allowed_for=allowed_for)
    ]
