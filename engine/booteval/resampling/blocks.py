"""Moving, circular and stationary blocks of neighbouring points in time."""

import math
from collections.abc import Iterable
from functools import cached_property

import numpy as np
from scipy import special

from booteval.arrays import Array, Counts, Floats, Ints
from booteval.errors import InputError
from booteval.kernels.bits import random_bits, start_counter, uniform
from booteval.kernels.compiler import kernel
from booteval.kernels.lanes import empty_counts
from booteval.resampling.scheme import JACKKNIFE_GROUPS, Scheme, Spread
from booteval.schema.request import Block

_COSINES_PER_BLOCK, _MIN_COSINES = 0.5, 4  # set by trial on the time series of benchmarks/coverage
_CELLS = 1 << 12


def _require_short(length: int, times: int) -> None:
    if length > max(times // 2, 1):
        detail = f"block.length is {length}, more than half of the {times} points in time."
        raise InputError("block_too_long", f"{detail} Shorten it, or leave it out.", "/block/length")


def in_runs(block: Block, times: int, length: int, runs: int) -> Block:
    """For a series of so many `times` that is cut into `runs` of about that `length`."""
    if not block.length:
        return block
    _require_short(block.length, times)
    return block.model_copy(update={"length": min(-(-block.length // length), max(runs // 2, 1))})


class Blocks(Scheme):
    """Runs of neighbours, joined until the resample is as long as the series."""

    independent_rows = False
    block_length: int

    def __init__(self, block: Block, rows: int, time: Ints | None, series: Iterable[Floats]) -> None:
        """`time` ranks the rows, and `series` are per-row losses whose memory the blocks must span."""
        self.name = f"{block.scheme}_blocks"
        self.unit_of_row = time
        self.units = rows if time is None else int(time.max()) + 1
        self._kind = block.scheme
        totals = (loss if time is None else np.bincount(time, loss - loss.mean()) for loss in series)
        self._memory = max((politis_white_length(loss) for loss in totals), default=1.0)
        suited = self._memory * (1 if block.scheme == "stationary" else 1.5 ** (1 / 3))
        self.block_length = block.length or max(1, min(math.ceil(suited), self.units // 3))
        _require_short(self.block_length, self.units)

    @property
    def seconds(self) -> float:
        return self.units * (1e-10 + 6e-9 / self.block_length) + 4e-8

    def draw(self, rng: np.random.Generator, resamples: int) -> Counts:
        counts = empty_counts(self.units, -(-resamples // 8) * 8)
        starts = self.units - self.block_length + 1 if self._kind == "moving" else self.units
        _fill_blocks(counts.view(np.int64), start_counter(rng), starts, self._lengths, self.block_length)
        return np.ascontiguousarray(counts[:, :resamples])

    @cached_property
    def _lengths(self) -> Ints:
        """A block's length in each of equally likely cells; 0 where it takes more random bits to tell."""
        if self._kind == "stationary":
            return _geometric_by_cell(self.block_length)
        return np.full(_CELLS, self.block_length, np.int32)

    def _jackknife_groups(self, rng: np.random.Generator) -> Ints:
        return (np.arange(self.units) * min(self.units, JACKKNIFE_GROUPS) // self.units).astype(np.int32)

    def spread(self, variance: float, influence: Floats, units: float) -> Spread:
        """Blocks cut the dependence at their ends, so their variance is too small, and few blocks know it poorly.

        The slowest cosine waves of the influence series do not: their mean square estimates the long-run
        variance, with one degree of freedom each (Lazarus, Lewis, Stock and Watson 2018). That holds only while
        they are all about as strong. Under drift the slower half is stronger, and then the faster half is left out.
        """
        groups = len(influence)
        blocks = self.units / max(self._memory, self.block_length / 2, 1)
        df = max(1, min(max(round(_COSINES_PER_BLOCK * blocks), _MIN_COSINES), groups // 2))
        waves = np.cos(np.outer(np.arange(1, df + 1), np.arange(groups) + 0.5) * (np.pi / groups))
        power = 2 * (waves @ influence) ** 2
        while (half := df // 2) and _falls(power[:half], power[half:df]):
            df = half
        long_run = float(power[:df].mean())
        return Spread(max(variance, long_run), min(df, max(units - 1, 1)))


def _falls(slower: Floats, faster: Floats) -> bool:
    """By the F test at the 5% level."""
    return bool(slower.mean() > special.fdtri(len(slower), len(faster), 0.95) * faster.mean())


@kernel
def _geometric(share: float, mean: int) -> int:
    """The length that this share of the stationary blocks exceed or reach."""
    return 1 + int(math.log(share) / math.log1p(-1 / mean)) if mean > 1 else 1


@kernel
def _geometric_by_cell(mean: int) -> Ints:
    lengths = np.zeros(_CELLS, np.int32)
    longer = 0
    for cell in range(_CELLS):
        shorter = _geometric((cell + 1) / _CELLS, mean)
        lengths[cell], longer = shorter * (shorter == longer), shorter
    return lengths


@kernel
def _fill_blocks(words: Array, counter: np.uint64, starts: int, lengths: Ints, mean: int) -> None:
    """Mark where each block starts and ends, then add up along time.

    A word holds eight resamples' counts, so their marks stay in the cache. A mark of -1 borrows from the next
    byte, and the sum along time, which is never negative, pays that back.
    """
    n = len(words)
    marks = np.zeros(n, np.int64)
    for column in range(words.shape[1]):
        running = 0
        for one in 1 << np.arange(0, 64, 8):
            left = n
            while left:
                bits = random_bits(counter)
                start = int(float(np.int64(bits >> np.uint64(12))) / 2.0**52 * starts)
                cell = bits & np.uint64(_CELLS - 1)
                length = lengths[cell] or _geometric((cell + uniform(counter + np.uint64(1))) / _CELLS, mean)
                counter += np.uint64(2)
                length = min(length, left)
                left -= length
                wraps = start + length >= n
                running += wraps * one
                marks[np.uint64(start)] += one
                marks[np.uint64(start + length - wraps * n)] -= one
        for row in range(n):
            running += marks[row]
            words[row, column], marks[row] = running, 0


def politis_white_length(series: Array) -> float:
    """The best mean length of stationary blocks (Politis and White 2004; Patton, Politis and White 2009)."""
    n = len(series)
    centred = series - series.mean()
    if n < 8 or not centred.any():
        return 1.0
    quiet_run = max(5, int(math.log10(n)))
    most = min(math.ceil(math.sqrt(n)) + quiet_run, n - 1)
    noise = 2 * math.sqrt(math.log10(n) / n)

    # The window reaches twice as far as the lag from which the correlations stay within the noise.
    covariances: list[float] = []
    window, quiet = most, 0
    while len(covariances) <= window:
        lag = len(covariances)
        covariances.append(float(centred[lag:] @ centred[: n - lag]))
        quiet = quiet + 1 if abs(covariances[-1]) < noise * covariances[0] else 0
        if quiet == quiet_run:
            window = min(window, 2 * (lag - quiet_run + 1))
    lags = np.arange(1, window + 1)
    tapered = 2 * np.minimum(1, 2 * (1 - lags / window)) * covariances[1 : window + 1]
    long_run = covariances[0] + float(tapered.sum())
    longest = math.ceil(min(3 * math.sqrt(n), n / 3))
    return float(
        min((n * (float(lags @ tapered) / long_run) ** 2) ** (1 / 3), longest) if long_run else longest
    )
