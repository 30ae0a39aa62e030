"""From how much each row's label matters, to its chance of being chosen, and to the rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from booteval.arrays import Floats, Indices
from booteval.intervals.guard import unseen_share
from booteval.intervals.interval import critical

UNIFORM = 0.15
"""The part of the budget that all rows share alike, in case the models' probabilities are wrong."""
_FLOORS = (0, 0.1, 0.2, 0.3, 0.45, 0.65, 1)
_TRIAL_ROWS = 20_000


@dataclass(frozen=True)
class Stakes:
    """What each row's label may do to one estimate or difference."""

    expected: Floats
    """Its mean influence under the models' probabilities."""
    deviation: Floats
    bounds: Floats
    """`[2, rows]`: how far below and above the mean it can be."""

    def take(self, rows: slice) -> "Stakes":
        """Of some rows."""
        return Stakes(self.expected[rows], self.deviation[rows], self.bounds[:, rows])

    def width(self, chance: Floats, rows: float, alpha: float) -> float:
        """Of the interval and its guard, if these rows, which stand for so many, are labelled with these chances."""
        variance = (np.mean(self.deviation**2 / chance) + self.expected.var()) / rows
        labels, weight = rows * float(chance.mean()), 1 / chance
        guards = unseen_share(alpha, labels) * labels / rows * (self.bounds * weight).max(axis=1)
        return float(np.hypot(critical(alpha) * math.sqrt(variance), guards).sum())


def capped(need: Floats, total: float, among: slice = slice(None)) -> Floats:
    """Chances in proportion to the `need`, but at most 1, that add up to the `total` `among` some rows."""
    ours, full = need[among], 0
    if total >= len(ours):
        return np.ones(len(need))
    scale = total / ours.sum()
    while (certain := int(np.count_nonzero(scale * ours >= 1))) > full:
        full, scale = certain, (total - certain) / ours[scale * ours < 1].sum()
    chances: Floats = np.minimum(scale * need, 1)
    return chances


def need_for(questions: Sequence[Stakes], labels: float, rows: float, alpha: float) -> Floats:
    """What the rows' chances should be in proportion to, if so many `labels` are spread over so many `rows`.

    The variance is least with chances in proportion to the deviations, and the guard with chances in proportion to
    the bounds. So a row's need is its deviation or a part of its bound, and that part gives the narrowest intervals.
    """

    def need(of: Sequence[Stakes], floor: float) -> Floats:
        each = [np.maximum(stakes.deviation, floor * stakes.bounds.max(axis=0)) for stakes in of]
        joint = np.sqrt(sum(((one / one.mean()) ** 2 for one in each if one.any()), np.zeros(len(each[0]))))
        return (1 - UNIFORM) * joint / (joint.mean() or 1) + UNIFORM

    some = [stakes.take(slice(None, None, 1 + len(stakes.expected) // _TRIAL_ROWS)) for stakes in questions]
    size = len(some[0].expected)

    def widths(of: Floats) -> Floats:
        return np.array([stakes.width(capped(of, labels * size / rows), rows, alpha) for stakes in some])

    at_random = np.maximum(widths(np.ones(size)), 1e-300)
    costs = [float(np.mean((widths(need(some, floor)) / at_random) ** 2)) for floor in _FLOORS]
    return (
        need(questions, _FLOORS[np.argmin(costs)]) if min(costs) < 1 else np.ones(len(questions[0].expected))
    )


def drawn(chance: Floats, rng: np.random.Generator) -> Indices:
    """Each row with exactly its chance, and as many as those add up to: a systematic sample in the order of chance."""
    order = rng.permutation(len(chance))
    order = order[np.argsort(chance[order], kind="stable")]
    ends = np.cumsum(chance[order])
    points = (rng.random() + np.arange(round(ends[-1]))) * (ends[-1] / round(ends[-1]))
    return np.unique(order[ends.searchsorted(points)])


def after_two_rounds(first: Floats, second: Floats, recorded: Floats) -> tuple[Floats, Floats]:
    """The chances to write down: of any row that is chosen now, and of the earlier rows, which come first.

    A row that was not chosen before has no `recorded` chance, so `first` is a guess at every row's. The estimate is
    unbiased whatever that guess. Where it is right, each chance is that of being chosen in either round.
    """
    either, earlier = first + (1 - first) * second, slice(len(recorded))
    weight = first[earlier] * (1 - second[earlier]) / recorded + second[earlier]
    return either, np.minimum(either[earlier] / weight, 1)
