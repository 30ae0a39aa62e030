"""The decorator of the engine's kernels: the loops that Numba compiles."""

import hashlib
from collections.abc import Callable
from functools import cache, partial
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
    Every processor computes the same bits.
    """
    return _compiled(function)


def reordering_kernel(function: F) -> F:
    """A kernel that may add in any order, as BLAS does, so that a sum along the rows fills the vector registers.

    Its last bits depend on the processor.
    """
    return _compiled(function, fastmath={"reassoc", "contract"})


def _compiled(function: F, **options: Any) -> F:
    function.__qualname__ += f"_{_digest(Path(function.__code__.co_filename))}"
    compiler = partial(numba.njit, function, nogil=True, error_model="numpy", **options)
    try:
        return cast(F, compiler(cache=True))
    except RuntimeError:  # no cache folder can be written, so each process compiles for itself
        return cast(F, compiler())
