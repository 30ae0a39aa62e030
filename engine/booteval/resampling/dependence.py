"""Signs that rows are not independent, for a request that states no design."""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import reduce

import numpy as np
from scipy import special

from booteval.arrays import Array, Floats, Ints
from booteval.tables.columns import Column, distinct

_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uid|uuid|guid)$|^id[\W_])|[a-z0-9](Id|ID|Uuid|UUID)$")
SERIES_ROWS = 20_000
_CLEAR = 3.5  # standard errors, which independent rows pass once in some thousands
_LEAST_CORRELATION, _LEAST_RATIO = 0.1, 1.5  # below these, an interval is too narrow by little
_FEWEST_EVENTS = 10
_POOLING_LEVEL = 0.25
_ROUNDING = 0.05  # of the way that a sorted column travels, the share that may go back and forth
_COPIES_OVER_CHANCE = 3


def names_an_id(name: str) -> bool:
    """Whether a column is called as ids are: `id`, `patient_id` or `taskId`, but not `valid`."""
    return bool(_ID_NAME.search(name))


def _repeats_of(column: Column) -> Ints | None:
    """Each row's group of equal values, if any value repeats and not all are one. An empty cell stands alone."""
    series = column.series
    if (
        not 1 < series.drop_nulls().hash().n_unique() < series.count()
    ):  # hashes are quicker to count than text
        return None
    codes, values = column.codes()
    alone = codes < 0
    codes[alone] = len(values) + np.arange(alone.sum())
    return codes


def restates(group: Ints, column: Array) -> bool:
    """Whether the groups are just the values of a column."""
    if not len(column):
        return False
    first = np.zeros(int(group.max()) + 1, np.intp)
    first[group] = np.arange(len(group))
    return bool((column[first][group] == column).all()) and len(np.unique(column[first], axis=0)) == len(
        first
    )


def repeated_ids(ids: Sequence[Column], labels: Sequence[Array]) -> dict[str, Ints]:
    """The groups of each column whose values repeat, unless they just restate one of the `labels`."""
    repeated = {column.series.name: group for column in ids if (group := _repeats_of(column)) is not None}
    return {name: group for name, group in repeated.items() if not any(restates(group, c) for c in labels)}


def strongest_id(groups: Mapping[str, Ints], losses: Callable[[], Iterable[Floats]]) -> str | None:
    """The grouping that adds most to the variance of a mean loss, if that is more than chance.

    Chance must add as much under a quarter of the time. That is the usual level for pooling variances (Bancroft 1944).
    """
    ratios: dict[str, float] = {}
    for series in losses() if groups else ():
        centred = _centred(series)
        for name, group in groups.items() if centred.any() else ():
            totals = np.bincount(group, centred)
            df = len(totals) - 1
            ratio = float(totals @ totals) / float(centred @ centred) * len(totals) / df
            if special.chdtrc(df, df * ratio) < _POOLING_LEVEL:
                ratios[name] = max(ratio, ratios.get(name, 0))
    return max(ratios, key=ratios.__getitem__, default=None)


def _centred(series: Floats) -> Floats:
    """Around its mean, and scaled so that no square underflows. A flat or undefined series gives zeros."""
    low, high = float(series.min()), float(series.max())
    if not 1e-10 * max(-low, high) < high - low < math.inf:
        return np.zeros(len(series))
    centred: Floats = series - series.mean()
    centred /= high - low
    return centred


def _beyond_chance(centred: Floats) -> bool:
    """Whether neighbours are correlated, or runs of √n rows differ, by more than chance allows."""
    n, length = len(centred), math.isqrt(len(centred))
    if n < 20 or not (total := float(centred @ centred)):
        return False
    runs = centred[: n - n % length].reshape(-1, length).sum(axis=1)
    correlated = float(centred[1:] @ centred[:-1]) / total > max(_LEAST_CORRELATION, _CLEAR / math.sqrt(n))
    # The cube root of a χ² ratio is nearly normal (Wilson and Hilferty 1931).
    chance = (1 + _CLEAR * math.sqrt(2 / (9 * len(runs)))) ** 3
    return float(runs @ runs) / total > (1 if correlated else max(_LEAST_RATIO, chance))


def _alike(series: Floats) -> bool:
    """Whether neighbouring values are alike, and not just a few outliers that happen to lie together."""
    centred = _centred(series)
    if not _beyond_chance(centred):
        return False
    centred = _centred(centred.clip(*np.array([-3, 3]) * centred.std()))
    squares = centred * centred
    return float(squares.sum()) ** 2 >= _FEWEST_EVENTS * float(squares @ squares) and _beyond_chance(centred)


def is_time_series(losses: Callable[[], Iterable[Floats]], keys: Callable[[], Iterable[Array]]) -> bool:
    """Whether neighbouring rows have similar losses, and not because the file is sorted by those or by `keys`."""
    if not any(map(_alike, losses())):
        return False
    series = list(losses())
    columns = [
        key for whole in keys() for key in (whole.T if whole.ndim == 2 else [whole]) if len(key)
    ] + series
    steps, rows = [np.diff(key.astype(np.float64)) for key in columns], len(series[0])
    starts, sorted_by = np.zeros(rows - 1, bool), set[int]()
    while True:  # each round finds the keys that are in order within the runs of those found before
        run = np.concatenate([[0], np.cumsum(starts)])
        ordered = [
            i for i, key in enumerate(columns) if i not in sorted_by and _in_order(key, steps[i], starts, run)
        ]
        if not ordered:
            break
        sorted_by.update(ordered)
        starts |= np.any([steps[i] != 0 for i in ordered], axis=0)
    if run[-1] > rows // 10:
        return False
    return any(_alike(loss - (np.bincount(run, loss) / np.bincount(run))[run]) for loss in series)


def _in_order(key: Array, steps: Floats, starts: Array, run: Array) -> bool:
    """Whether a column only rises or only falls within each run, or keeps its equal values together there.

    So does one that is sorted within stratified folds, where all stretches of a value are equally long.
    """
    inside = steps[~starts]
    if abs(inside.sum()) >= (1 - _ROUNDING) * np.abs(inside).sum():
        return True
    if key.dtype.kind == "f" or (changes := np.count_nonzero(inside)) > len(key) // 10:
        return False
    if len(np.unique(run * (int(key.max()) + 1) + key)) == changes + int(run[-1]) + 1:
        return True
    ends = np.append(np.flatnonzero(steps), len(key) - 1)
    lengths = np.diff(ends, prepend=-1)
    return all(np.ptp(lengths[key[ends] == value]) <= 1 for value in np.unique(key[ends]))


def copies_of(columns: Sequence[Array]) -> Ints | None:
    """Each row's set of identical rows, where there are more of them than chance explains.

    Among columns of few values, identical rows are natural. Then rows that differ in one column are common too.
    """
    rng = np.random.default_rng(0)
    terms = []
    for column in columns:
        code, values = distinct(np.nan_to_num(column, nan=np.inf))
        if len(values) == len(column):
            return None
        terms.append(rng.integers(2**63, size=len(values), dtype=np.uint64)[code])
    whole = reduce(np.add, terms)
    _, first, group = np.unique(whole, return_index=True, return_inverse=True)
    identical, pairs = _equal_pairs(whole), len(whole) * (len(whole) - 1) / 2
    if not identical or len(first) < _FEWEST_EVENTS:
        return None
    alike = [_equal_pairs(term[first]) / (len(first) * (len(first) - 1) / 2) for term in terms]
    near = ((_equal_pairs(whole - term) - identical, p) for term, p in zip(terms, alike, strict=True))
    expected = max([pairs * math.prod(alike), *(count * p / (1 - p) for count, p in near if p < 1)])
    return (
        group.astype(np.int32)
        if identical > _COPIES_OVER_CHANCE * expected + _CLEAR * math.sqrt(expected)
        else None
    )


def _equal_pairs(values: Array) -> float:
    sizes = np.unique(values, return_counts=True)[1].astype(np.float64)
    return float(sizes @ (sizes - 1)) / 2
