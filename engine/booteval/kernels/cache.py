"""Compiled kernels on disk: in NUMBA_CACHE_DIR, beside the source, or in the home folder."""

import hashlib
import marshal
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite

from booteval.kernels.machine_code import NUMBA, PROCESSOR, MachineCode, Signature

_DIGEST_BYTES = 32


@cache
def _toolchain() -> bytes:
    """What shapes every kernel's code: the compiler, the layout of Python's objects, and this folder."""
    files = [NUMBA / "_version.py", *sorted(Path(__file__).parent.glob("*.py"))]
    versions = f"{llvmlite.__version__} {object.__basicsize__}".encode()
    return hashlib.sha256(versions + b"".join(map(Path.read_bytes, files))).digest()


@cache
def _origin(source: Path) -> bytes:
    """Read when the kernel is defined, so that it is of the code that runs even if the file then changes."""
    return hashlib.sha256(_toolchain() + source.read_bytes()).digest()


class Cache:
    """One function's files, one for each signature and processor. A stale or damaged one counts as absent."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._source = Path(function.__code__.co_filename)
        self._name, self._origin = f"{function.__module__}.{function.__name__}", _origin(self._source)

    def read(self, signature: Signature) -> MachineCode | None:
        """The code from the first folder that has it."""
        for path in self._paths(signature):
            with suppress(OSError):
                content = path.read_bytes()
                if content[:_DIGEST_BYTES] == self._digest(body := content[_DIGEST_BYTES:]):
                    return MachineCode(*marshal.loads(body))
        return None

    def write(self, signature: Signature, code: MachineCode) -> None:
        """Into the first folder that takes it. If none does, each process compiles for itself."""
        body = marshal.dumps(tuple(code))
        for path in self._paths(signature):
            with suppress(OSError):
                path.parent.mkdir(parents=True, exist_ok=True)
                draft = path.with_suffix(f".{os.getpid()}")
                draft.write_bytes(self._digest(body) + body)
                draft.replace(path)
                return

    def _digest(self, body: bytes) -> bytes:
        return hashlib.sha256(self._origin + body).digest()

    def _paths(self, signature: Signature) -> list[Path]:
        variant = hashlib.sha256(f"{signature} {PROCESSOR}".encode()).hexdigest()[:16]
        home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
        folders = [os.environ.get("NUMBA_CACHE_DIR"), self._source.with_name("__pycache__")]
        folders.append(Path(home, "booteval") if os.path.isabs(home) else None)
        return [Path(folder, f"{self._name}.{variant}.kernel") for folder in folders if folder]
