"""Child processes that are restarted when they exit, and that never outlive their parent."""

import ctypes
import logging
import multiprocessing
import os
import signal
import sys
import time
from collections.abc import Callable, Iterable
from multiprocessing.connection import wait

import psutil

from booteval_workers.runtime import logs

PR_SET_PDEATHSIG = 1
RESTART_SECONDS = 1.0
MAX_RESTART_SECONDS = 30.0
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

# A fork shares the parent's imports. It is safe only on Linux, and only while Polars has not been used.
context = (
    multiprocessing.get_context("fork") if sys.platform == "linux" else multiprocessing.get_context("spawn")
)


def enter_child(parent: int, target: Callable[[], None]) -> None:
    """Run `target` out of the terminal's reach, so that the parent alone decides when it stops."""
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
    os.setsid()
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        return
    logs.configure()
    try:
        target()
    except Exception:
        logs.failure("process failed")
        sys.exit(1)


# CPython maps and unmaps a chunk of its stack at every call that crosses a chunk's end, which costs fits a
# tenth of their time at an unlucky depth. A frame this large gets a chunk with room for all calls under it.
enter_child.__code__ = enter_child.__code__.replace(co_stacksize=1 << 14)


def resident_bytes(pid: int | None) -> int:
    """The memory that a process holds; 0 once it has gone."""
    try:
        return int(psutil.Process(pid).memory_info().rss)
    except psutil.NoSuchProcess:
        return 0


class StopRequest:
    """True once this process has been asked to stop."""

    def __init__(self) -> None:
        self._asked = False
        for number in STOP_SIGNALS:
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # respect nohup
                signal.signal(number, self._ask)

    def _ask(self, *_: object) -> None:
        self._asked = True

    def __bool__(self) -> bool:
        return self._asked


class Part:
    """A function kept running in a child process."""

    def __init__(self, name: str, target: Callable[[], None]) -> None:
        self.name = name
        self.target = target
        self._pause = RESTART_SECONDS
        self.start()

    def start(self) -> None:
        self.process = context.Process(target=enter_child, args=(os.getpid(), self.target), name=self.name)
        # Until the child has dropped the handlers that it inherits, they would swallow a signal to it.
        signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        try:
            self.process.start()
        finally:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
        self._started = time.monotonic()
        logs.event("part started", part=self.name, child=self.process.pid)

    def revive(self) -> None:
        """Start again after an exit, and ever more slowly while it keeps failing of itself."""
        if not self.process.is_alive() and time.monotonic() - self._started > self._pause:
            failed = (self.process.exitcode or 0) > 0
            self._pause = min(2 * self._pause, MAX_RESTART_SECONDS) if failed else RESTART_SECONDS
            logs.event("part exited", logging.WARNING, part=self.name, exit_code=self.process.exitcode)
            self.process.close()
            self.start()


def stop(parts: Iterable[Part], seconds: float, meanwhile: Callable[[], None] = lambda: None) -> None:
    """Ask the parts to stop, and kill those that are still there after `seconds`."""
    processes = [part.process for part in parts]
    for process in processes:
        process.terminate()
    deadline = time.monotonic() + seconds
    while (
        living := [process for process in processes if process.is_alive()]
    ) and time.monotonic() < deadline:
        meanwhile()
        wait([process.sentinel for process in living], 0.02)
        time.sleep(0.005)
    for process in processes:
        process.kill()
        process.join()
