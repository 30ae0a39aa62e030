"""The kinds of job as Python functions, on this machine's cores."""

import os
import pickle
import sys
import threading
import uuid
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, wait
from contextlib import closing, contextmanager, suppress
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any, Unpack, cast

from threadpoolctl import ThreadpoolController

from booteval.api.arguments import Sources, call
from booteval.api.forks import Progress, in_fresh_process, is_forked
from booteval.api.needs import Needs
from booteval.api.places import listing, only_parquet, urls_among
from booteval.api.results import OutOfBagResult, PredictionsResult, PreferencesResult, Result, presentable
from booteval.api.signatures import takes
from booteval.errors import InputError, TooLarge, quote
from booteval.jobs import kinds
from booteval.jobs.steps import Chunk, Divisible, Outcome, Pass, Plan, Step, merge, progress_of
from booteval.limits import Limits, local_limits
from booteval.schema.kinds import JobRequest
from booteval.schema.out_of_bag import OutOfBagRequest
from booteval.schema.predictions import PredictionsRequest
from booteval.schema.preferences import PreferencesRequest
from booteval.tables.addresses import is_url
from booteval.tables.columns import NotRead
from booteval.tables.options import ReadOptions
from booteval.tables.sources import read_sources
from booteval.tables.table import Tables

if TYPE_CHECKING:
    from booteval.api.keywords import OutOfBagKeywords, PredictionsKeywords, PreferencesKeywords

_THREADS_ABOVE_SECONDS, _PROCESSES_ABOVE_SECONDS = 0.01, 4.0

Replan = Callable[[], Any]
"""Makes a step again, in another process."""


@takes(PredictionsRequest, "truth")
def evaluate(
    data: Any = None,
    *,
    progress: Progress | None = None,
    limits: Limits | None = None,
    **fields: "Unpack[PredictionsKeywords]",
) -> PredictionsResult:
    """Intervals, comparisons and verdicts for predictions that were already made.

    `data` is a file, a folder, a data frame, a mapping of columns or a list of rows. The keywords are the fields of
    a predictions job, and any that names a column may hold the column itself:

        evaluate(y_true=[1, 0, 1], y_pred=[1, 0, 0], metrics=["accuracy"])

    `truth` is a table or file of true values, where `data` holds only the predictions. `progress` is called with
    the resamples completed and their total. `limits` bounds the job's size. Bad input raises `InputError`.

    Print the result, or read its `estimates`, `comparisons` and `verdict`. Its `report(path)` writes a page.
    """
    return cast(PredictionsResult, run(*call("predictions", data, fields, limits), progress, limits))


@takes(OutOfBagRequest)
def out_of_bag(
    data: Any = None,
    *,
    progress: Progress | None = None,
    limits: Limits | None = None,
    **fields: "Unpack[OutOfBagKeywords]",
) -> OutOfBagResult:
    """How a model fitted on all rows will do on new data, from fits on resamples of them.

    `data`, `progress` and `limits` are as for `evaluate`, and `data` may also be a matrix of features.
    `estimator` may be any scikit-learn-compatible object:

        out_of_bag(X, target=y, estimator=LogisticRegression())
    """
    return cast(OutOfBagResult, run(*call("out_of_bag", data, fields, limits), progress, limits))


@takes(PreferencesRequest)
def preferences(
    data: Any = None,
    *,
    progress: Progress | None = None,
    limits: Limits | None = None,
    **fields: "Unpack[PreferencesKeywords]",
) -> PreferencesResult:
    """Ratings and a leaderboard from votes on pairs of models.

    `data`, `progress` and `limits` are as for `evaluate`. Each row is one vote:

        preferences("votes.csv", model_a="left", model_b="right", cluster="prompt")
    """
    return cast(PreferencesResult, run(*call("preferences", data, fields, limits), progress, limits))


def run(request: JobRequest, sources: Sources, progress: Progress | None, limits: Limits | None) -> Result:
    """The three steps of a job, which give the very numbers that the service gives."""
    for dataset in request.dataset_ids():
        if dataset not in sources and not is_url(dataset):
            raise InputError(
                "no_data", f"The upload {quote(dataset)} is on a server. Use booteval.Client.", "/dataset"
            )
    limits = limits or local_limits()
    if is_forked():
        result, *frames = in_fresh_process(partial(_run_to_pickles, request, sources, limits), progress)
        replicates, rows = (partial(pickle.loads, frame) if frame else None for frame in frames)
        assert replicates is not None
        return result.attach(replicates, rows)
    outcome = run_here(request, sources, limits, progress)
    return presentable(outcome.result).attach(outcome.replicates, outcome.rows)


def _run_to_pickles(
    request: JobRequest, sources: Sources, limits: Limits, progress: Progress
) -> tuple[Result, bytes, bytes | None]:
    outcome = run_here(request, sources, limits, progress)
    rows = pickle.dumps(outcome.rows()) if outcome.rows else None
    return presentable(outcome.result), pickle.dumps(outcome.replicates()), rows


def run_here(
    request: JobRequest, sources: Sources, limits: Limits, progress: Progress | None
) -> Outcome[Any]:
    """The job, in this very process."""
    step, replan = _first_step(request, sources, limits)
    while not isinstance(step, Outcome):
        if step.seconds > _THREADS_ABOVE_SECONDS and isinstance(step, Divisible):
            step.divide(_cores())
        with _one_thread(), closing(_chunks(step, replan)) as chunks:  # planning may have loaded another BLAS
            merged = merge(_reported(chunks, step, progress) if progress else chunks)
            replan = partial(step.following if isinstance(step, Pass) else step.finish, merged)
            step = replan()
    return step


def _first_step(request: JobRequest, sources: Sources, limits: Limits) -> tuple[Step | Outcome[Any], Replan]:
    """Parquet that is too large for memory is read where it lies, as a URL always is."""
    if not (places := urls_among(request, sources)):
        try:
            tables, plan = _planned(request, sources, limits)
            return plan, partial(kinds.plan, request, tables, limits)
        except TooLarge:
            if not (places := only_parquet(sources, limits)):
                raise
    replan = partial(listing, request, sources, places, limits)
    return replan(), replan


def _planned(request: JobRequest, sources: Sources, limits: Limits) -> tuple[Tables, Plan[Any]]:
    needs = Needs(request)
    while True:
        tables = read_sources(
            sources, limits, ReadOptions(wanted=needs, labels=kinds.label_columns(request, len(sources)))
        )
        try:
            with _one_thread():
                return tables, kinds.plan(request, tables, limits)
        except NotRead as unread:
            if unread.args[0] in needs.further:
                raise
            needs.further.add(unread.args[0])


def _reported(chunks: Iterator[Chunk], plan: Step, progress: Progress) -> Iterator[Chunk]:
    completed, total = progress_of(plan)
    progress(completed, total)
    for chunk, size in zip(chunks, plan.chunk_sizes, strict=True):
        completed += size
        progress(completed, total)
        yield chunk


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _chunks(plan: Step, replan: Replan) -> Generator[Chunk, None, None]:
    """In index order. Kernels run in threads; fits hold the interpreter's lock, so slow ones get processes."""
    indices, cores = range(len(plan.chunk_sizes)), _cores()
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
    """Native code is deaf to Ctrl-C, so the caller's thread only waits. Unlike an executor's threads,
    these do not keep the program from ending."""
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
            threading.Thread(target=work, daemon=True).start()
        while futures:
            if wait([futures[0]], timeout=0.1).done:  # with Polars' signal handler, nothing ends a wait early
                yield futures.popleft().result()
    finally:
        waiting.clear()


_process_plan: dict[uuid.UUID, Plan[Any]] = {}


def _run_in_process(job: uuid.UUID, replan: Replan, index: int) -> Chunk:
    if job not in _process_plan:
        _process_plan.clear()
        with _one_thread():
            _process_plan[job] = replan()
    with _one_thread():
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
def _one_thread() -> Iterator[None]:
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
