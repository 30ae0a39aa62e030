"""Names for the array types of the engine, and the decorator of its kernels."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Ints = NDArray[np.int32]
Bools = NDArray[np.bool_]
Counts = NDArray[Any]
"""`[units, resamples]`, C-ordered, uint8 or float64: how often each resample holds each unit."""

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile with Numba and cache on disk.

    The cache does not notice a change in another file, so kernels share only `lanes.py` and
    `resampling/bits.py`. Without `fastmath`, every processor computes the same bits.
    """
    return cast(F, numba.njit(function, nogil=True, cache=True, error_model="numpy"))
