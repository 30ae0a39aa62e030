"""A pass over much data on another core, while the caller goes on."""

import threading
from collections.abc import Callable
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
