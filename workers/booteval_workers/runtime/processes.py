"""Child processes that are restarted when they exit, and that never outlive their parent."""

import ctypes
import logging
import math
import multiprocessing
import os
import signal
import sys
import time
from collections.abc import Callable, Iterable
from multiprocessing.connection import wait

from booteval_workers.runtime import logs
from booteval_workers.runtime.settings import CannotStart
from booteval_workers.runtime.watchdog import Watchdog

PR_SET_PDEATHSIG = 1
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
KEPT_BYTES = 64 * 2**20
RESTART_SECONDS = 1.0
MAX_RESTART_SECONDS = 30.0
CRASHES = (-signal.SIGSEGV, -signal.SIGILL, -signal.SIGABRT, -signal.SIGBUS, -signal.SIGFPE)
"""The exit codes of a process whose own native code failed."""
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

# A fork shares the parent's imports. It is safe only on Linux, and only while Polars has not been used.
context = (
    multiprocessing.get_context("fork") if sys.platform == "linux" else multiprocessing.get_context("spawn")
)


def enter_child(parent: int, target: Callable[[], None], log_level: int = logs.USUAL_LEVEL) -> None:
    """Run `target` out of the terminal's reach, so that the parent alone decides when it stops."""
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
    os.setsid()
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        return
    logs.configure(log_level)
    try:
        target()
    except CannotStart as error:
        logs.event(str(error), logging.ERROR)
        sys.exit(2)
    except Exception:
        logs.failure("process failed")
        sys.exit(1)


def keep_freed_memory() -> None:
    """Have glibc reuse one job's arrays for the next. It would give them back, and fault on every page again."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(M_MMAP_THRESHOLD, KEPT_BYTES // 4)
        mallopt(M_TRIM_THRESHOLD, KEPT_BYTES)


class StopRequest:
    """True once this process has been asked to stop."""

    def __init__(self) -> None:
        self._asked = False
        for number in STOP_SIGNALS:
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # respect nohup
                signal.signal(number, self.ask)

    def ask(self, *_: object) -> None:
        """Ask this process to stop, as the signals do."""
        self._asked = True

    def __bool__(self) -> bool:
        return self._asked


class Child:
    """A function kept running in a child process."""

    def __init__(self, name: str, target: Callable[[], None], max_bytes: float = math.inf) -> None:
        self._max_bytes = max_bytes
        self.name = name
        self.target = target
        self._pause = RESTART_SECONDS
        self.start()

    def start(self) -> None:
        arguments = (os.getpid(), self.target, logs.logger.level or logs.USUAL_LEVEL)
        self.process = context.Process(target=enter_child, args=arguments, name=self.name)
        # Until the child has dropped the handlers that it inherits, they would swallow a signal to it.
        signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        try:
            self.process.start()
        finally:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
        self.watchdog = Watchdog(self.process.pid, self._max_bytes)
        self._started = time.monotonic()
        logs.event("part started", part=self.name, child=self.process.pid)

    def revive(self) -> None:
        """Start again after an exit, and ever more slowly while it keeps failing of itself."""
        if self.process.is_alive():
            self.watchdog.check()
        elif time.monotonic() - self._started > self._pause:
            failed = (self.process.exitcode or 0) > 0
            self._pause = min(2 * self._pause, MAX_RESTART_SECONDS) if failed else RESTART_SECONDS
            logs.event("part exited", logging.WARNING, part=self.name, exit_code=self.process.exitcode)
            self.process.close()
            self.start()


def stop(children: Iterable[Child], seconds: float, while_waiting: Callable[[], None] = lambda: None) -> None:
    """Ask the children to stop, and kill those that are still there after `seconds`."""
    processes = [child.process for child in children]
    for process in processes:
        process.terminate()
        if process.pid and process.is_alive():
            os.kill(process.pid, signal.SIGCONT)
    deadline = time.monotonic() + seconds
    while (
        living := [process for process in processes if process.is_alive()]
    ) and time.monotonic() < deadline:
        while_waiting()
        wait([process.sentinel for process in living], 0.02)
        time.sleep(0.005)
    for process in processes:
        process.kill()
        process.join()
