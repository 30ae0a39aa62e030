"""The decorator of the engine's kernels."""

import struct
import threading
from collections.abc import Callable
from functools import update_wrapper
from typing import Any, TypeVar, cast

import numpy as np

from booteval.kernels.cache import Cache
from booteval.kernels.machine_code import Loaded, Signature

F = TypeVar("F", bound=Callable[..., Any])

_HALF = 1 << 63  # an unsigned number travels as the signed one with its bits
_lock = threading.Lock()
_bits_of = struct.Struct("q").unpack
_bytes_of = struct.Struct("d").pack


class Kernel:
    """A function that runs as machine code, without the interpreter's lock."""

    def __init__(self, function: Callable[..., Any]) -> None:
        update_wrapper(self, function)
        self.function, self._cache = function, Cache(function)
        self._loaded: dict[Signature, Loaded] = {}

    def __call__(self, *arguments: Any) -> Any:
        words: list[int] = []
        signature = _encode(arguments, words)
        return (self._loaded.get(signature) or self._load(signature))(words)

    def _load(self, signature: Signature) -> Loaded:
        with _lock:
            if signature not in self._loaded:
                if (code := self._cache.read(signature)) is None:
                    from booteval.kernels.translation import translate

                    self._cache.write(signature, code := translate(self.function, signature, _function_of))
                self._loaded[signature] = Loaded(code)
            return self._loaded[signature]


def _function_of(value: object) -> Callable[..., Any] | None:
    return value.function if isinstance(value, Kernel) else None


def _encode(values: tuple[Any, ...], words: list[int]) -> Signature:
    """The values' types. Each adds a word: an array its address, and a number its bits."""
    kinds: list[Any] = []
    for value in values:
        if isinstance(value, np.ndarray):
            kinds.append((value.dtype, value.ndim, value.flags.c_contiguous))
            words.append(id(value))
        elif isinstance(value, tuple):
            kinds.append((type(value), _encode(value, words)))
        elif isinstance(value, float | np.floating):
            kinds.append(type(value))
            words += _bits_of(_bytes_of(value))
        else:
            kinds.append(type(value))
            words.append(0 if value is None else (int(value) + _HALF) % (2 * _HALF) - _HALF)
    return tuple(kinds)


def kernel(function: F) -> F:
    """Compile with Numba at the first call, and keep the machine code on disk.

    Later processes load that code without importing Numba, which would take longer than most jobs do.
    Arguments are arrays, numbers and tuples of them; so are results, whose arrays must be new ones.
    The cache notices a change only in the kernel's own file and in this folder, so kernels share nothing else.
    Without `fastmath`, every processor computes the same bits.
    """
    return cast(F, Kernel(function))
