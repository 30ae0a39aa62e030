"""Work on another core, while the caller goes on. Only native code gains, such as a hash or a kernel."""

import contextvars
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from functools import partial
from typing import TypeVar

T = TypeVar("T")

_WORTH_A_THREAD = 1 << 20


def start(work: Callable[[], T]) -> Future[T]:
    """In a thread that does not keep the program from ending."""
    future, context = Future[T](), contextvars.copy_context()

    def run() -> None:
        try:
            future.set_result(context.run(work))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def result_of(future: Future[T]) -> T:
    """Waits in short spells, since with Polars' signal handler not even Ctrl-C ends a wait early."""
    while not wait([future], timeout=0.1).done:
        pass
    return future.result()


def in_background(work: Callable[[], T], size: float) -> Callable[[], T]:
    """Begin a `work` on `size` bytes, and give the function that waits for its result."""
    if size < _WORTH_A_THREAD:
        result = work()
        return lambda: result
    return partial(result_of, start(work))


def in_pairs(works: Sequence[Callable[[], T]]) -> list[T]:
    """The results of large works, two of which run at a time."""
    results: list[T] = []
    for first in range(0, len(works), 2):
        second = list(map(start, works[first + 1 : first + 2]))
        results += [works[first](), *map(result_of, second)]
    return results
