"""A model's labels against its scores. Where they contradict each other, a column was misread."""

import math

import numpy as np

from booteval.arrays import Bools, Floats, Ints

_ROWS = 20_000  # are plenty to see it
_NEARLY_ALL = 0.95  # ties among rounded scores take the rest
_FEWEST_ROWS = 10
_BEYOND_CHANCE = 1000


def spaced(rows: int) -> slice:
    """Enough rows, from all over the table."""
    return slice(None, None, 1 + rows // _ROWS)


def classes_shown(scores: Floats, predicted: Ints) -> list[int] | None:
    """For each column of `scores`, the class that is predicted where it is highest, or -1 if it never is.

    None unless the labels are plainly the highest scores under some order of the classes.
    """
    known = (predicted >= 0) & ~np.isnan(scores).any(axis=1)
    top = scores[known] == scores[known].max(axis=1, keepdims=True)
    clear, width = top.sum(axis=1) == 1, scores.shape[1]
    cells = top[clear].argmax(axis=1) * width + predicted[known][clear]
    table = np.bincount(cells, minlength=width**2).reshape(width, width)
    seen = table.any(axis=1)
    shown = np.where(seen, table.argmax(axis=1), -1)
    is_mixed = (table.max(axis=1) < _NEARLY_ALL * table.sum(axis=1)).any()
    if is_mixed or table.sum() < _FEWEST_ROWS or not 2 <= seen.sum() == len(set(shown[seen])):
        return None
    if seen.sum() == width - 1:
        shown[~seen] = next(iter(set(range(width)) - set(shown)))
    return list(map(int, shown))


def is_confidence(score: Floats, positive: Bools) -> bool:
    """Whether a score is that of whichever class was predicted: never under 0.5, and no threshold gives the labels."""
    if len(score) < _FEWEST_ROWS or positive.all() or not positive.any():
        return False
    return bool(score.min() >= 0.5 and score.max() <= 1 and score[~positive].max() >= score[positive].min())


def is_reversed(score: Floats, positive: Bools) -> bool:
    """Whether every row that is predicted positive scores below every other, in more rows than chance explains."""
    fewer = min(int(positive.sum()), int((~positive).sum()), 20)
    if math.comb(len(score), fewer) < _BEYOND_CHANCE:
        return False
    highest, lowest = score.compress(positive).max(), score.compress(~positive).min()
    return bool(highest <= lowest and score.min() < score.max())
