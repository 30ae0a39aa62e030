"""A progress bar, for a person who is watching."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

OnProgress = Callable[[int, int], object]
"""Called with the resamples completed, or a large table's rows, and their total, which is 0 while a job is queued."""

_QUIET_SECONDS = 0.3
_WIDTH = 30


@contextmanager
def progress_bar() -> Iterator[OnProgress]:
    """Draws on standard error, if that is a terminal or a notebook, and wipes the line afterwards."""
    watched = (sys.stderr and sys.stderr.isatty()) or "ipykernel" in sys.modules
    started, drawn = time.monotonic(), ""

    def draw(line: str) -> None:
        nonlocal drawn
        if line != drawn:
            print(f"\r{line.ljust(len(drawn))}\r", end="", file=sys.stderr, flush=True)
            drawn = line

    def update(completed: int, total: int) -> None:
        seconds = time.monotonic() - started
        if watched and seconds > _QUIET_SECONDS:
            bar = ("#" * (_WIDTH * completed // max(total, 1))).ljust(_WIDTH, ".")
            state = f"{completed:,} of {total:,}" if total else "queued"
            draw(f"[{bar}] {state}, {seconds:.0f} s")

    try:
        yield update
    finally:
        draw("")
