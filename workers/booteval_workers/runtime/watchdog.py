"""Killing a child process that holds too much memory, or that has been stopped."""

import math
import time
from typing import Literal

import psutil

STOPPED_SECONDS = 2.0


class Watchdog:
    """Watches one process, whenever `check` is called."""

    def __init__(self, pid: int | None, max_bytes: float = math.inf) -> None:
        self._process = psutil.Process(pid)
        self._max_bytes = max_bytes
        self._last_awake = time.monotonic()
        self.resident_bytes = 0
        self.processor_seconds = 0.0
        self.killed_for: Literal["memory", "standstill"] | None = None

    def check(self) -> None:
        """Measure the process, and kill it if need be."""
        try:
            self.resident_bytes = self._process.memory_info().rss
            self.processor_seconds = sum(self._process.cpu_times()[:2])
            if self._process.status() != psutil.STATUS_STOPPED:
                self._last_awake = time.monotonic()
            if self.resident_bytes > self._max_bytes:
                self.killed_for = "memory"
            elif time.monotonic() - self._last_awake > STOPPED_SECONDS:
                self.killed_for = "standstill"
            if self.killed_for:
                self._process.kill()
        except psutil.NoSuchProcess:
            self.resident_bytes = 0
