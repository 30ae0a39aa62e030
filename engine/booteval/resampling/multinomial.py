"""The draw: exactly multinomial counts, without a random index per row.

Independent Poisson counts are multinomial given their total. So each unit gets a Poisson count with
a mean slightly under 1, and uniform draws top the total up to n. The rare resample whose total
overshoots is drawn again from nothing. The Poisson counts come from comparing 16 random bits with
six thresholds, which vectorises. What the thresholds round away is put back exactly: the Poisson law is
a mixture of the rounded law and a remainder, and a small random share of the counts is drawn from that.
"""

import math

import numpy as np

from booteval.arrays import Array, Counts, Floats, Ints
from booteval.kernels.bits import random_bits, uniform
from booteval.kernels.compiler import kernel

_TILE = 4096  # counts per pass, so that the random bits stay in the L1 cache
_LEVELS = 1 << 16
_SIGN = np.uint16(1 << 15)  # before AVX-512, vectors compare only signed numbers
_LARGEST = 24  # the Poisson mass beyond is below the precision of a double
_PLAIN_BELOW = 12  # so few units are drawn faster one by one


@kernel
def split_poisson(mean: float) -> tuple[Array, float, Floats]:
    """Poisson(mean) as thresholds on 16 bits, the remainder's share, and the remainder's distribution."""
    exact = np.empty(_LARGEST)
    exact[0] = math.exp(-mean)
    for k in range(1, _LARGEST):
        exact[k] = exact[k - 1] * mean / k
    rounded = np.zeros(_LARGEST)
    rounded[1:7] = np.floor(exact[1:7] * _LEVELS)
    rounded[0] = _LEVELS - rounded.sum()
    kept = exact[0] * _LEVELS / rounded[0]
    remainder = np.cumsum(exact - kept * rounded / _LEVELS)
    return (np.cumsum(rounded[:6]) - 1).astype(np.uint16), 1 - kept, remainder / remainder[-1]


@kernel
def _fill_poisson(flat: Counts, lanes: int, mean: float, counter: np.uint64, totals: Array) -> np.uint64:
    thresholds, share, remainder = split_poisson(mean)
    t0, t1, t2, t3, t4, t5 = (thresholds ^ _SIGN).view(np.int16)
    tile = min(flat.size, max(1, _TILE // lanes) * lanes)
    words = np.empty(tile // 4 + 1, np.uint64)
    bits = words.view(np.uint16)
    running = np.zeros(tile, np.int16)
    for tiles, start in enumerate(range(0, flat.size, tile), 1):
        for i in range(words.size):
            words[i] = random_bits(counter + np.uint64(i))
        counter += np.uint64(words.size)
        part = flat[start : start + tile]
        for i in range(part.size):
            u = np.int16(bits[i] ^ _SIGN)
            count = np.int16((u > t0) + (u > t1) + (u > t2) + (u > t3) + (u > t4) + (u > t5))
            part[i] = count
            running[i] += count
        if tiles % (2**15 // 6) == 0 or start + tile >= flat.size:
            for row in running.reshape(-1, lanes):
                for lane in range(lanes):
                    totals[lane] += row[lane]
            running[:] = 0

    at, gap_scale = -1, 1 / math.log1p(-share)
    while True:
        at += 1 + int(math.log(uniform(counter)) * gap_scale)
        redrawn = np.searchsorted(remainder, uniform(counter + np.uint64(1)))
        counter += np.uint64(2)
        if at >= flat.size:
            return counter
        totals[at % lanes] += redrawn - np.int64(flat[at])
        flat[at] = redrawn


@kernel
def _top_up(counts: Counts, totals: Array, counter: np.uint64) -> np.uint64:
    n = np.uint64(len(counts))
    unfair = np.uint64(1 << 32) % n  # Lemire's rejection makes the index exactly uniform
    for lane in range(counts.shape[1]):
        missing = len(counts) - totals[lane]
        if missing < 0:
            counts[:, lane] = 0
            missing = len(counts)
        while missing:
            scaled = (random_bits(counter) >> np.uint64(32)) * n
            counter += np.uint64(1)
            if scaled & np.uint64(0xFFFFFFFF) >= unfair:
                counts[scaled >> np.uint64(32), np.uint64(lane)] += 1
                missing -= 1
    return counter


@kernel
def fill_multinomial(counts: Counts, ends: Ints, counter: np.uint64) -> None:
    """Resample each stratum of units, which stops before `ends[i]`, in each column of `counts`."""
    lanes = counts.shape[1]
    totals = np.empty(lanes, np.int64)
    start = 0
    for end in ends:
        stratum, n = counts[start:end], end - start
        totals[:] = 0
        if n < _PLAIN_BELOW:
            stratum[:] = 0
        else:
            # The slack trades the cost of topping up against that of overshooting.
            slack = math.sqrt(0.8 * math.log(n) / n)
            counter = _fill_poisson(stratum.reshape(-1), lanes, 1 - slack, counter, totals)
        counter = _top_up(stratum, totals, counter)
        start = end
