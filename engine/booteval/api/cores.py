"""A local job's use of this machine's cores: threads for kernels, processes for slow fits, and BLAS kept out."""

import sys
import threading
import uuid
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from booteval.jobs.steps import Chunk, Plan, Step
from booteval.limits import count_cores
from booteval.tables.background import result_of, start

T = TypeVar("T")
Replan = Callable[[], Any]
"""Makes a step again, in another process."""

_PROCESSES_ABOVE_SECONDS = 4.0


def interruptibly(work: Callable[[], T]) -> T:
    """Native code is deaf to Ctrl-C, so it runs in another thread, and the caller's only waits."""

    def run() -> T:
        _limit_openmp()
        return work()

    with one_thread():
        return result_of(start(run))


def run_chunks(plan: Step, replan: Replan) -> Generator[Chunk, None, None]:
    """In index order. Kernels run in threads; fits hold the interpreter's lock, so slow ones get processes."""
    indices, cores = range(len(plan.chunk_sizes)), count_cores()
    if plan.holds_interpreter and plan.seconds > _PROCESSES_ABOVE_SECONDS:
        from joblib import Parallel, delayed

        job = uuid.uuid4()
        tasks = (delayed(_run_in_process)(job, replan, index) for index in indices)
        yield from Parallel(max(cores, 2), return_as="generator", max_nbytes=None)(tasks)  # Ctrl-C kills them
    elif len(indices) == 1 and not plan.holds_interpreter:
        yield plan.run(0)
    else:
        yield from _in_threads(plan, min(cores, len(indices)))


def _in_threads(plan: Step, threads: int) -> Iterator[Chunk]:
    """Unlike an executor's threads, these do not keep an interrupted program from ending."""
    futures = deque(Future[Chunk]() for _ in plan.chunk_sizes)
    waiting = deque(enumerate(futures))

    def work() -> None:
        _limit_openmp()
        with suppress(IndexError):
            while True:
                index, future = waiting.popleft()
                try:
                    future.set_result(plan.run(index))
                except BaseException as error:
                    future.set_exception(error)

    try:
        for _ in range(threads):
            start(work)
        while futures:
            yield result_of(futures.popleft())
    finally:
        waiting.clear()


_process_plan: dict[uuid.UUID, Plan[Any]] = {}


def _run_in_process(job: uuid.UUID, replan: Replan, index: int) -> Chunk:
    if job not in _process_plan:
        _process_plan.clear()
        with one_thread():
            _process_plan[job] = replan()
    with one_thread():
        return _process_plan[job].run(index)


@lru_cache(maxsize=1)
def _libraries(_modules_loaded: int) -> Any:
    """Finding the thread pools takes milliseconds, and only an import can add one."""
    return ThreadpoolController()


def _limit_openmp() -> None:
    """OpenMP's limit belongs to the thread that sets it, and ends with it."""
    _libraries(len(sys.modules)).limit(limits=1, user_api="openmp")


_callers_lock = threading.Lock()
_callers = 0
_limited: list[tuple[Any, int]] = []


@contextmanager
def one_thread() -> Iterator[None]:
    """BLAS on one thread, as in the workers, until the last of any concurrent callers is done."""
    global _callers
    with _callers_lock:
        _callers += 1
        for library in _libraries(len(sys.modules)).lib_controllers:
            if (threads := library.num_threads) != 1:
                _limited.append((library, threads))
                library.set_num_threads(1)
    try:
        yield
    finally:
        with _callers_lock:
            _callers -= 1
            while _limited and not _callers:
                library, threads = _limited.pop()
                library.set_num_threads(threads)
