"""A value, inside kernels, that holds one number for each of many resamples, in vector registers.

A kernel written with it reads like the code for one resample and runs `LANES` at once. Arithmetic
works as on a float and mixes with floats. LLVM maps the vector onto whatever registers the processor has.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from booteval.arrays import Counts
from booteval.kernels.machine_code import PROCESSOR

WIDTH = 64
"""The resamples in a batch are a multiple of this, so that a unit's counts fill cache lines."""
LANES = WIDTH if "+avx512f" in PROCESSOR else WIDTH // 2
"""Smaller registers spill less with fewer lanes. Lanes never mix, so their number changes no result."""


def padded_width(resamples: int) -> int:
    """The next multiple of `WIDTH`."""
    return -(-resamples // WIDTH) * WIDTH


def empty_counts(units: int, resamples: int, dtype: type = np.uint8) -> Counts:
    """A count matrix that starts on a cache line and has room for `load` to read past its last row."""
    size = units * resamples * np.dtype(dtype).itemsize
    memory = np.empty(size + 9 * WIDTH, np.uint8)
    start = -memory.ctypes.data % 64
    memory[start + size :] = 0
    return memory[start : start + size].view(dtype).reshape(units, resamples)


@dataclass(frozen=True)
class Operation:
    """The name of a function on lanes. `intrinsics` defines it when a kernel is compiled."""

    name: str

    def __call__(self, *_: Any) -> Any:
        raise TypeError(f"{self.name} works only inside a kernel.")


load = Operation("load")
"""`load(matrix, row, first)`: `LANES` columns of a row. Those past the row's end hold meaningless numbers."""
store = Operation("store")
"""`store(matrix, row, first, lanes)`, into a float matrix whose width is a multiple of `WIDTH`."""
prefetch = Operation("prefetch")
"""`prefetch(matrix, row, first)`: start fetching what a later `load` needs."""
filled = Operation("filled")
"""`filled(number)`: the same number in every lane."""
if_at_most = Operation("if_at_most")
"""`if_at_most(value, bound, then, otherwise)`, lane by lane."""
fused = Operation("fused")
"""`fused(a, b, c)`: a·b + c in one step, rounded once on every processor."""
