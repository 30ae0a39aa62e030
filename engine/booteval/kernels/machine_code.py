"""A compiled kernel, and how a process runs it with LLVM's loader alone."""

import ctypes
import pickle
from array import array
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from llvmlite import binding as llvm

from booteval.discovery import import_alone

Signature = tuple[Any, ...]
"""By argument: a number's class, an array's (dtype, dimensions, C order), or a tuple's (class, signature)."""

ENTRY = "booteval_entry"
"""`int64 entry(int64 *words)` reads the arguments from the words and writes the result over them.

It returns 0, or else the length of a pickled exception, whose address is then the first word.
"""
PROCESSOR = f"{llvm.get_process_triple()} {llvm.get_host_cpu_name()} {llvm.get_host_cpu_features().flatten()}"
NUMBA = Path(getattr(find_spec("numba"), "origin", "")).parent

_ENTRY_TYPE = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p)


class MachineCode(NamedTuple):
    """Object files that define `ENTRY`, and how to read the words of its result."""

    objects: list[bytes]
    result: Any
    """None, a number's dtype, an array's (dtype, dimensions), or a list of those for a tuple."""
    result_words: int


@cache
def _memory() -> Any:
    """Numba's runtime, which allocates the arrays inside kernels."""
    runtime = import_alone("numba.core.runtime._nrt_python")
    runtime.memsys_use_cpython_allocator()
    return runtime


@cache
def helpers() -> dict[str, int]:
    """The addresses of the functions that Numba's code may call, beside those of the C library."""
    found = {f"numba_{name}": at for name, at in import_alone("numba._helperlib").c_helpers.items()}
    found |= {name if name[0] == "_" else f"NRT_{name}": at for name, at in _memory().c_helpers.items()}
    for name, address in found.items():
        llvm.add_symbol(name, address)
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return found


class Loaded:
    """Machine code in this process. Each has its own engine, since kernels hold copies of those that they call."""

    def __init__(self, code: MachineCode) -> None:
        helpers()
        machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(jit=True)
        engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
        for content in code.objects:
            engine.add_object_file(llvm.ObjectFileRef.from_data(content))
        engine.finalize_object()
        self._entry = _ENTRY_TYPE(engine.get_function_address(ENTRY))
        engine.detach()  # it is never freed: a thread may still be in a kernel when the program ends
        self._result, self._room = code.result, [0] * (code.result_words + 1)

    def __call__(self, arguments: list[int]) -> Any:
        words = array("q", arguments + self._room)
        if length := self._entry(words.buffer_info()[0]):
            kind, details, _ = pickle.loads(ctypes.string_at(words[0], length))  # a constant of the code
            raise kind(*details or ())
        return self._result and _decode(self._result, iter(words))


def _decode(kind: Any, words: Iterator[int]) -> Any:
    if isinstance(kind, list):
        return tuple(_decode(part, words) for part in kind)
    if isinstance(kind, str):
        number = np.int64(next(words))
        return bool(number) if kind == "bool" else number.view(kind).item()
    dtype, dimensions = kind
    owner, start = _memory()._MemInfo(next(words)), next(words)
    shape, strides = ([next(words) for _ in range(dimensions)] for _ in range(2))
    return np.ndarray(shape, dtype, owner, start - owner.data, strides)
