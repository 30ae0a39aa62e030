"""The decorator of the engine's kernels: the loops that Numba compiles."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


@cache
def _digest(source: Path) -> str:
    """Changes whenever this source file does, or a file of this folder."""
    files = [source, *sorted(Path(__file__).parent.glob("*.py"))]
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()[:8]


def kernel(function: F) -> F:
    """Compile at the first call, to run without the interpreter's lock, and keep the machine code on disk.

    Numba's cache notices a change only in a kernel's own file, and names its files after the kernel. So the name
    gets a digest of this folder, and kernels take functions and constants from nowhere else.
    Without `fastmath`, every processor computes the same bits.
    """
    function.__qualname__ += f"_{_digest(Path(function.__code__.co_filename))}"
    try:
        return cast(F, numba.njit(function, cache=True, nogil=True, error_model="numpy"))
    except RuntimeError:  # no cache folder can be written, so each process compiles for itself
        return cast(F, numba.njit(function, nogil=True, error_model="numpy"))
