"""A pass over much data on another core, while the caller goes on."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")

_WORTH_A_THREAD = 1 << 20


def meanwhile(work: Callable[[], T], size: float) -> Callable[[], T]:
    """What waits for the result of a `work` on `size` bytes. Only native code gains, such as a hash or a kernel."""
    if size < _WORTH_A_THREAD:
        result = work()
        return lambda: result
    future = Future[T]()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run).start()
    return future.result


def in_pairs(works: Sequence[Callable[[], T]]) -> list[T]:
    """The results of large works, two of which run at a time."""
    results: list[T] = []
    for first in range(0, len(works), 2):
        second = [meanwhile(work, _WORTH_A_THREAD) for work in works[first + 1 : first + 2]]
        results += [works[first](), *(wait() for wait in second)]
    return results
