"""The decorator of the engine's kernels."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile with Numba and cache on disk.

    The cache does not notice a change in another file, so kernels share only what is in this folder.
    Without `fastmath`, every processor computes the same bits.
    """
    return cast(F, numba.njit(function, nogil=True, cache=True, error_model="numpy"))
