"""The decorator of the engine's kernels."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile with Numba and cache on disk: in NUMBA_CACHE_DIR, beside the source, or in the home folder.

    The cache does not notice a change in another file, so kernels share only what is in this folder.
    Without `fastmath`, every processor computes the same bits.
    """
    compiled = numba.njit(function, nogil=True, error_model="numpy")
    with suppress(RuntimeError):  # no folder can be written to, so each process compiles for itself
        compiled.enable_caching()
    return cast(F, compiled)
