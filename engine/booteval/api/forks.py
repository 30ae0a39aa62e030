"""Work in a forked process, such as one of a `multiprocessing.Pool` on Linux.

A fork copies Polars' pool of threads without the threads, so whatever waits for them there waits for ever.
Such a process hands its work to a fresh interpreter, which ends when its input closes.
Each piece of work brings the caller's folder, environment and import path of that moment.
"""

import io
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

T = TypeVar("T")
Progress = Callable[[int, int], object]

_START = (
    "import pickle, sys; sys.path[:] = pickle.load(sys.stdin.buffer); "
    "from booteval.api.forks import serve; serve()"
)


@dataclass
class _Delegate:
    lock: threading.Lock = field(default_factory=threading.Lock)
    process: "subprocess.Popen[bytes] | None" = None

    def call(self, work: bytes, progress: Progress | None) -> tuple[str, Any]:
        if self.process is None:
            command = [sys.executable, "-c", _START]
            self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            work = pickle.dumps(sys.path) + work
        process = self.process
        assert process.stdin is not None
        assert process.stdout is not None
        try:
            process.stdin.write(work)
            process.stdin.flush()
            while (message := pickle.load(process.stdout))[0] == "progress":
                if progress:
                    progress(*message[1])
        except BaseException as error:
            self.process = None
            with process:
                process.kill()
            if isinstance(error, EOFError):
                raise ChildProcessError("The process that ran the job ended without an answer.") from None
            raise
        return cast(tuple[str, Any], message)


_delegate: _Delegate | None = None


def _after_fork() -> None:
    global _delegate
    _delegate = _Delegate() if "polars" in sys.modules else None


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def is_forked() -> bool:
    """Whether this process was forked from one that had loaded Polars."""
    return _delegate is not None


def in_fresh_process(function: Callable[[Progress], T], progress: Progress | None = None) -> T:
    """What `function` returns or raises, when it is given something to report its progress to."""
    from joblib import wrap_non_picklable_objects  # for what the caller's own script defines

    assert _delegate is not None
    surroundings = os.getcwd(), dict(os.environ), sys.path
    pickled = pickle.dumps(wrap_non_picklable_objects(function, keep_wrapper=False))
    with _delegate.lock:
        ending, value = _delegate.call(pickle.dumps((surroundings, pickled)), progress)
    if ending == "raised":
        raise value
    return cast(T, value)


def fork_safe(function: Callable[..., T], *arguments: Any) -> T:
    """Call a function that uses Polars."""
    return in_fresh_process(lambda _: function(*arguments)) if is_forked() else function(*arguments)


def serve() -> None:
    """The fresh interpreter's loop. What the work prints goes to standard error."""
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)

    def send(*message: object) -> None:
        answers.write(pickle.dumps(message))
        answers.flush()

    while cast(io.BufferedReader, sys.stdin.buffer).peek(1):
        try:
            (folder, environment, sys.path[:]), function = pickle.load(sys.stdin.buffer)
            os.chdir(folder)
            os.environ.clear()
            os.environ.update(environment)
            send("returned", pickle.loads(function)(lambda *done: send("progress", done)))
        except Exception as error:
            send("raised", error)
