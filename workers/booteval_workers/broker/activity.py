"""What the pool processes are doing, as they tell it to their worker's node through a pipe.

A note is one write that wakes nobody and never waits, so watching the workers does not slow a job.
"""

import fcntl
import os
import time
import zlib
from contextlib import suppress
from typing import NamedTuple

import orjson

from booteval.limits import MIB
from booteval_workers.runtime import processes


class Note(NamedTuple):
    """A unit has begun or, with an `outcome`, ended."""

    task: str
    pid: int
    time: float
    outcome: str
    """The kind of the unit's commit, such as `chunk` or `failed`."""
    error: str


def task_id(job: str, unit: str, holder: str, ticket: int) -> str:
    """Celery's name for one try at a unit."""
    return f"{job}.{unit}.{zlib.crc32(f'{holder} {ticket}'.encode()):08x}"


def job_and_unit(task: str) -> list[str]:
    """The job and the unit in a `task_id`."""
    return task.rpartition(".")[0].split(".", 1)


class Activity:
    """The pipe that carries the notes. A worker makes it, and its processes inherit it."""

    def __init__(self) -> None:
        self._reader, self._writer = processes.context.Pipe(duplex=False)
        self._rest = b""
        for end in (self._reader, self._writer):
            os.set_blocking(end.fileno(), False)
        with suppress(AttributeError, OSError):  # only Linux can do this
            fcntl.fcntl(self._writer.fileno(), fcntl.F_SETPIPE_SZ, MIB)

    def tell(self, task: str, outcome: str = "", error: object = "") -> None:
        """Write a note, unless the node is so far behind that the pipe is full."""
        with suppress(BlockingIOError):
            os.write(
                self._writer.fileno(), orjson.dumps([task, os.getpid(), time.time(), outcome, error]) + b"\n"
            )

    def read(self) -> list[Note]:
        """The notes since the last call."""
        with suppress(BlockingIOError):
            self._rest += os.read(self._reader.fileno(), MIB)
        *lines, self._rest = self._rest.split(b"\n")
        return [Note(*orjson.loads(line)) for line in lines]
