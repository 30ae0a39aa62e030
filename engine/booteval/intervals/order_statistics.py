"""The third base family: order statistics, which bound a quantile whatever the distribution."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
from scipy import special

from booteval.arrays import Floats
from booteval.intervals.evidence import Evidence
from booteval.intervals.guard import Move, Unseen
from booteval.intervals.interval import LimitsAt, critical, two_sided_p
from booteval.intervals.score import size_of_proportion


def _distribution(e: Evidence) -> tuple[Floats, Floats]:
    """The sorted values, and the share of the weight up to and including each."""
    if e.distribution:
        return e.distribution()
    sample = e.sample()
    assert e.metric.computation.ranked is not None
    values = e.metric.computation.ranked(sample, e.metric.arguments)
    if sample.mass is None:
        return np.sort(values), np.arange(1, len(values) + 1) / len(values)
    order = np.argsort(values)
    return values[order], np.cumsum(sample.mass[order]) / sample.mass.sum()


def order_statistics(e: Evidence, size: float, df: float = math.inf) -> LimitsAt:
    """The values between which the quantile lies, by the binomial distribution of `size` rows below it.

    Where there are too few rows for that, a limit is open.
    """
    (ordered, shares), q, n = _distribution(e), e.metric.arguments.get("q", 0.5), max(round(size), 1)

    def depth(tail: float, share: float) -> float:
        """How far in the largest rank r lies for which P(fewer than r rows fall below) ≤ tail."""
        if (1 - share) ** n > tail:
            return 0
        return (math.floor(float(special.bdtrik(tail, n, share)) + 1e-9) + 0.5) / n

    def limits(alpha: float) -> tuple[float, float]:
        tail = max(two_sided_p(critical(alpha, df)) / 2, 1e-100)
        low, high = np.minimum(
            shares.searchsorted([depth(tail, q), 1 - depth(tail, 1 - q)]), len(ordered) - 1
        )
        return (
            -math.inf if (1 - q) ** n > tail else float(ordered[low]),
            math.inf if q**n > tail else float(ordered[high]),
        )

    return limits


def for_quantile(e: Evidence) -> tuple[LimitsAt, float]:
    """With weights or dependent rows, at the size that the share below the quantile implies (Woodruff 1952)."""
    if e.size.units < 2:
        return lambda _: (-math.inf, math.inf), e.worth
    if e.simple_random:
        return order_statistics(e, e.worth), e.worth
    ordered, shares = _distribution(e)
    of_share = e.on_scale(lambda values: np.interp(values, ordered, shares))
    size = size_of_proportion(e, e.metric.arguments.get("q", 0.5), of_share.spread.variance)
    return order_statistics(e, size, of_share.df_of_design), min(size, e.worth)


def _along(share: float, curve: Callable[[], tuple[Floats, Floats]], beyond: tuple[float, float]) -> Move:
    """An unseen row moves the point at a `share` of a `curve` of shares and values, or past its last one."""
    curve = cache(curve)

    def move(unseen: float, side: int) -> float:
        shares, values = curve()
        here = float(np.interp(share, shares, values))
        reached = share + (side if values[0] <= values[-1] else -side) * unseen
        return abs(
            (float(np.interp(reached, shares, values)) if 0 < reached < 1 else beyond[side > 0]) - here
        )

    return move


def row_beyond_quantile(e: Evidence) -> Unseen:
    """However bad an unseen row is, it moves a quantile only to the next values."""
    move = _along(
        e.metric.arguments.get("q", 0.5),
        lambda: _distribution(e)[::-1],
        (e.metric.scale.low, e.metric.scale.high),
    )
    return Unseen.among("unseen_row", e.worth, move)


def row_beyond_threshold(e: Evidence) -> Unseen:
    """For a metric at the threshold that reaches a recall or a specificity, which is a quantile of one class's scores.

    Where the class has too few rows to place that quantile, the metric may be as bad as it can be.
    """
    sample, by_recall = e.sample(), "recall" in e.metric.arguments
    positive = sample.members()

    def curve() -> tuple[Floats, Floats]:
        order, mass = np.argsort(-sample.score), np.ones(len(sample)) if sample.mass is None else sample.mass
        ends = np.append(np.diff(sample.score[order]) != 0, True)
        tp, fp = (np.append(0, np.cumsum((mass * rows)[order])[ends]) for rows in (positive, ~positive))
        recall, specificity = tp / tp[-1], 1 - fp / (fp[-1] or 1)
        precision = np.append(0, tp[1:] / (tp + fp)[1:])
        other = precision if e.metric.name == "precision_at_recall" else specificity
        reached, values = (recall, other) if by_recall else (specificity[::-1], recall[::-1])
        shares, first = np.unique(reached, return_index=True)
        return shares, np.maximum.accumulate(values[::-1])[::-1][first]

    move = _along(e.metric.arguments["recall" if by_recall else "specificity"], curve, (0, 1))
    return Unseen.among("unseen_row", sample.size_of(positive == by_recall).kish, move)
