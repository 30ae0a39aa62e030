"""Intervals that draw on a pool's unlabelled rows: to measure the guard, and to estimate from chosen rows."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from booteval.arrays import Floats
from booteval.intervals.guard import Guard, Unseen, unseen_share
from booteval.intervals.interval import Interval, LimitsAt, critical
from booteval.intervals.skew_t import RangeLink
from booteval.intervals.worst_cases import tail_value, worst_cluster
from booteval.jobs.labelling.outcomes import Effects, Outcomes
from booteval.jobs.labelling.pool import Pool
from booteval.metrics.metric import Metric
from booteval.metrics.sample import Sample

_ALPHA = 0.05  # at which a guard's arm is read, to learn the worst value that it assumes


class PooledIntervals:
    """On all of a job's `rows`, which are the pool's labelled ones. Chosen rows have a `weight`: 1 / their chance."""

    def __init__(
        self, pool: Pool, rows: Sequence[Sample], runs: Mapping[str, list[int]], weight: Floats | None
    ) -> None:
        self._pool, self._rows, self._runs, self._chosen = pool, rows, runs, weight is not None
        weight = np.ones(pool.labelled) if weight is None else weight
        self._share: Floats = (
            weight / (pool.mass if self._chosen and len(pool) > pool.labelled else weight).sum()
        )
        """Of the pool, that each labelled row stands for."""
        self._outcomes = Outcomes(pool.samples, pool.labelled)
        self._known: dict[tuple[str, str], Effects | None] = {}

    def estimate(self, interval: Interval, metric: Metric, model: str) -> Interval:
        """In the place of a model's default `interval`."""
        effects = self._effects(metric, model) if self._chosen else None
        if effects is None or math.isnan(interval.estimate):
            return interval
        return self._assisted(interval, effects)

    def difference(self, interval: Interval, metric: Metric, model: str, baseline: str) -> Interval:
        """In the place of the default `interval` of a model minus its baseline."""
        ours, theirs = self._effects(metric, model), self._effects(metric, baseline)
        if ours is None or theirs is None or math.isnan(interval.estimate):
            return interval
        return (self._assisted if self._chosen else self._measured)(interval, ours - theirs)

    def _effects(self, metric: Metric, model: str) -> Effects | None:
        if metric.label is not None:
            return None
        if (metric.key, model) not in self._known:
            self._known = dict(list(self._known.items())[-3:])  # each is as large as the pool
            runs = self._runs[model]
            self._known[metric.key, model] = self._outcomes.effects(
                metric, runs, [self._rows[i] for i in runs]
            )
        return self._known[metric.key, model]

    def _measured(self, interval: Interval, effects: Effects) -> Interval:
        """The rows are a random sample, so only the guard's worst value changes.

        The assumed one keeps the chance that all unlabelled rows miss a kind of row as common as one labelled row.
        """
        n, assumed = self._pool.labelled, self._assumed(interval)
        kept = math.exp(1 - len(self._pool) / n)
        worst = {
            side: (kept and kept * assumed(side))
            + (1 - kept) * _mean_of_largest((side * effects.possible).max(axis=0), 1 / n, assumed(side))
            for side in (-1, 1)
        }
        rows = [term for term in interval.guard.terms if term.cause == "unseen_row"]
        row = Unseen.among("unseen_row", n, lambda share, side: share * worst[side])
        if rows and rows[0].allowed_for < math.inf:  # a score interval has room for a whole unseen row
            row = replace(row, allowed_for=rows[0].allowed_for)
        others = (term for term in interval.guard.terms if term.cause != "unseen_row")
        return replace(interval, guard=Guard((row, *others)))

    def _assisted(self, interval: Interval, effects: Effects) -> Interval:
        """What the models expect of all rows, plus each labelled row's residual over its chance.

        That is unbiased however wrong the models are (Zrnic and Candès 2024). The pool's own variance counts too.
        """
        pool, n, ours, assumed = self._pool, self._pool.labelled, self._share, self._assumed(interval)
        expected = self._outcomes.expected(effects.possible) * (len(pool) > n)
        share, residuals = pool.mass / pool.mass.sum(), ours * (effects.seen - expected[:n])
        step = float(share @ expected + residuals.sum())
        estimate = min(max(interval.estimate + step, interval.floor), interval.ceiling)
        errors = share * (expected - step)
        errors[:n] += residuals

        def worst(side: int) -> float:
            """The most that one label can move the estimate: among the chosen, or as the pool's worst rows would."""
            bounds, as_expected = (side * (effects.possible - expected)).max(axis=0), side * expected
            one_row = 1 / float(pool.mass.sum())  # it adds what is expected of it, and its weighted residual
            like_the_worst = float(ours[bounds[:n].argmax()])
            pulls = bounds + as_expected * (one_row / like_the_worst)
            unchosen = like_the_worst * _mean_of_largest(pulls, like_the_worst, assumed(side))
            return max(float((ours * bounds[:n] + one_row * as_expected[:n]).max()), unchosen)

        steps = {side: n * worst(side) for side in (-1, 1)}
        terms, units = [Unseen.among("unseen_row", n, lambda part, side: part * steps[side])], n
        if pool.cluster is not None:
            errors, units = np.bincount(pool.cluster, errors).astype(float), len(np.unique(pool.cluster[:n]))
            terms.append(worst_cluster(errors * units, units, terms[0].move))
        limits = _skewed_t(RangeLink(estimate, interval.floor, interval.ceiling), estimate, errors, units)
        return Interval(
            estimate, "model_assisted", limits, interval.floor, interval.ceiling, Guard(tuple(terms))
        )

    def _assumed(self, interval: Interval) -> Callable[[int], float]:
        """By side, the influence of the worst row that an interval's guard assumes."""
        rows = [
            replace(term, allowed_for=math.inf) for term in interval.guard.terms if term.cause == "unseen_row"
        ]
        share = unseen_share(_ALPHA, 1 / float(self._share.max()))
        return cache(lambda side: max((term.arm(_ALPHA, side) for term in rows), default=math.inf) / share)


def _skewed_t(link: RangeLink, estimate: float, errors: Floats, units: int) -> LimitsAt:
    """Student's interval for a sum of independent `errors`. Skewness γ lengthens an arm to t + γ (2t² + 1) / 6."""
    norm, df = float(np.linalg.norm(errors)), max(units - 1, 1)
    error, skewness = norm * math.sqrt(units / df), float(np.sum((errors / (norm or 1)) ** 3))

    def limits(alpha: float) -> tuple[float, float]:
        t, (low, high) = critical(alpha, df), link.around(error, df)(alpha)
        far = estimate + math.copysign(error * (t + abs(skewness) * (2 * t * t + 1) / 6), skewness)
        return min(low, far), max(high, far)

    return limits


def _mean_of_largest(bounds: Floats, one_row: float, assumed: float) -> float:
    """Over the share of the rows that half a labelled row stands for, where a whole one stands for `one_row`.

    The pool lacks half a row too. That lies on the tail of the bounds or, if they show none, at the `assumed` worst.
    """
    rows = max(one_row * len(bounds) / 2, 0.5)
    whole = min(math.ceil(rows - 0.5) + 1, len(bounds))
    largest = np.sort(np.partition(bounds, -whole)[-whole:])[::-1]
    beyond = min(tail_value(bounds, None), max(assumed, float(largest[0])))
    return (beyond / 2 + float(largest @ np.clip(rows - 0.5 - np.arange(whole), 0, 1))) / rows
