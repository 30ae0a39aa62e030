"""Signs that rows are not independent, for a request that states no design."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from functools import reduce

import numpy as np

from booteval.arrays import Array, Floats, Ints
from booteval.kernels.compiler import kernel
from booteval.tables.columns import Column, distinct

_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uid|uuid|guid)$|^id[\W_])|[a-z0-9](Id|ID|Uuid|UUID)$")
SERIES_ROWS = 20_000
_CLEAR = 3.5  # standard errors, which independent rows pass once in some thousands
_LEAST_CORRELATION, _LEAST_RATIO = 0.1, 1.5  # below these, an interval is too narrow by little
_FEWEST_EVENTS = 10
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


def _cluster_variance(group: Ints, series: Floats) -> float:
    """The variance of a series' total, were whole groups drawn."""
    totals = np.bincount(group, series - series.mean())
    return float(totals @ totals) * len(totals) / (len(totals) - 1)


def strongest_id(
    ids: Sequence[Column], labels: Sequence[Array], loss: Callable[[], Floats]
) -> tuple[str, Ints] | None:
    """Of the columns whose values repeat and do not just restate the `labels`: that which most affects the loss."""
    repeated = {column.series.name: group for column in ids if (group := _repeats_of(column)) is not None}
    repeated = {
        name: group for name, group in repeated.items() if not any(restates(group, c) for c in labels)
    }
    if not repeated:
        return None
    series = loss()
    return max(repeated.items(), key=lambda item: (_cluster_variance(item[1], series), -item[1].max()))


@kernel
def _likeness(series: Floats, length: int) -> tuple[float, float]:
    """The variance of runs of that `length` over what chance gives, and the correlation of neighbours.

    Both are 0 where the series is flat, or a few rows make up its spread.
    """
    n, low, high, mean = len(series), series[0], series[0], 0.0
    for value in series:
        low, high, mean = min(low, value), max(high, value), mean + value
    largest, mean = max(-low, high), mean / n
    if not (math.isfinite(mean) and high - low > 1e-10 * largest):
        return 0.0, 0.0
    scale, total, shift = 1 / largest, 0.0, 0.0
    for value in series:
        total += ((value - mean) * scale) ** 2
    bound = 3 * math.sqrt(total / n)  # two outliers must not decide
    for value in series:
        shift += min(max((value - mean) * scale, -bound), bound) / n
    total = fourth = runs = run = products = last = 0.0
    left = length
    for value in series:
        centred = min(max((value - mean) * scale, -bound), bound) - shift
        total, fourth, products = total + centred**2, fourth + centred**4, products + centred * last
        run, last, left = run + centred, centred, left - 1
        if not left:
            runs, run, left = runs + run * run, 0.0, length
    return (0.0, 0.0) if total**2 < _FEWEST_EVENTS * fourth else (runs / total, products / total)


def _alike(series: Floats) -> bool:
    """Whether neighbours are correlated, or runs of √n rows differ, by more than chance allows."""
    if (n := len(series)) < 20:
        return False
    ratio, correlation = _likeness(np.ascontiguousarray(series, np.float64), length := math.isqrt(n))
    # The cube root of a χ² ratio is nearly normal (Wilson and Hilferty 1931).
    chance = (1 + _CLEAR * math.sqrt(2 / (9 * (n // length)))) ** 3
    correlated = correlation > max(_LEAST_CORRELATION, _CLEAR / math.sqrt(n))
    return ratio > (1 if correlated else max(_LEAST_RATIO, chance))


def neighbours_alike(losses: Callable[[int], Iterable[Floats]], keys: Sequence[Array]) -> bool:
    """Whether neighbouring rows have similar losses, and not just because the file is sorted.

    `losses(n)` gives the series of the first n rows. `keys` are the columns that a file may be sorted by.
    """
    rows = len(keys[0])
    if not any(map(_alike, losses(min(rows, SERIES_ROWS)))):
        return False
    columns = [key for whole in keys for key in (whole.T if whole.ndim == 2 else [whole])]
    columns += [whole.max(axis=1) for whole in keys if whole.ndim == 2]
    steps = [np.diff(key.astype(np.float64)) for key in columns]
    starts, sorted_by = np.zeros(rows - 1, bool), set[int]()
    while True:  # each round finds the keys that are in order within the runs of those found before
        run = np.concatenate([[0], np.cumsum(starts)])
        found = [
            i for i, key in enumerate(columns) if i not in sorted_by and _in_order(key, steps[i], starts, run)
        ]
        if not found:
            break
        sorted_by.update(found)
        starts |= np.any([steps[i] != 0 for i in found], axis=0)
    series = list(losses(rows))
    if any(_in_order(loss, np.diff(loss), starts, run) for loss in series) or run[-1] > rows // 10:
        return False
    return any(_alike(loss - (np.bincount(run, loss) / np.bincount(run))[run]) for loss in series)


def _in_order(key: Array, steps: Floats, starts: Array, run: Array) -> bool:
    """Whether a column only rises or only falls within each run, or keeps its equal values together there.

    So does one that is sorted within stratified folds, where all stretches of a value are equally long.
    """
    inside = steps[~starts]
    if (inside >= 0).all() or (inside <= 0).all():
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
