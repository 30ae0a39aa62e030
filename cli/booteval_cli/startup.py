"""What makes a command start sooner. It changes the whole process, so it is no part of the library."""

import atexit
import dataclasses
import gc
import marshal
import os
import sys
from contextlib import suppress
from importlib import import_module
from importlib.util import cache_from_source, find_spec, module_from_spec
from pathlib import Path
from types import CodeType
from typing import Any

from booteval_workers.runtime.startup import ONE_THREAD

_exit_codes: list[int] = []


def hurry() -> None:
    """Half of a small job's time would go to idle BLAS threads and to garbage collection during imports."""
    if "numpy" not in sys.modules:
        os.environ.update(dict.fromkeys(ONE_THREAD, "1"))
        os.environ.setdefault(
            "PYDANTIC_DISABLE_PLUGINS", "__all__"
        )  # the search reads every installed package
        gc.set_threshold(1_000_000)
        atexit.register(_leave)  # registered first, so it runs last
        _keep_dataclass_code()


def note_exit(code: object) -> None:
    """The code with which the process is about to end."""
    if isinstance(code, int):
        _exit_codes.append(code)


def _leave() -> None:
    """Without taking apart every object and module first."""
    gc.freeze()
    with suppress(OSError, ValueError):  # Python's own exit reports output that could not be written
        for code in _exit_codes:
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(code)


def _keep_dataclass_code() -> None:
    """Each dataclass compiles its methods from text at every start. This keeps their code, as a .pyc file would."""
    path = Path(cache_from_source(str(Path(__file__).with_name("dataclass_methods.py")))).with_suffix(
        ".marshal"
    )
    known: dict[str, CodeType] = {}
    with suppress(OSError, ValueError, EOFError, TypeError):
        known = marshal.loads(path.read_bytes())
    stored = len(known)

    def run(source: str, *scopes: Any) -> None:
        if source not in known:
            known[source] = compile(source, "<string>", "exec", dont_inherit=True)
        exec(known[source], *scopes)

    def save() -> None:
        if len(known) > stored:
            with suppress(OSError):
                (draft := path.with_suffix(f".{os.getpid()}")).write_bytes(marshal.dumps(known))
                draft.replace(path)

    vars(dataclasses)["exec"] = run
    atexit.register(save)


def defer(package: str, core: str) -> None:
    """Run a package's own file only when a name is wanted that its compiled `core` lacks.

    That of `scipy.special` imports every part of NumPy, and takes thirty times as long as its functions do.
    """
    if package in sys.modules:
        return
    spec = find_spec(package)
    assert spec is not None
    module = sys.modules[package] = module_from_spec(spec)
    compiled = import_module(f"{package}.{core}")

    def find(name: str) -> Any:
        if name in compiled.__all__:
            return getattr(compiled, name)
        if name.startswith("_") and find_spec(f"{package}.{name}"):
            return import_module(f"{package}.{name}")
        assert spec.loader is not None
        del module.__getattr__
        spec.loader.exec_module(module)
        return getattr(module, name)

    vars(module)["__getattr__"] = find
