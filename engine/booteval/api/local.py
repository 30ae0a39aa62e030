"""The kinds of job as Python functions, on this machine's cores."""

import os
import pickle
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING, Any, Unpack, cast

from booteval.api.arguments import Sources, call
from booteval.api.cores import Replan, interruptibly, one_thread, run_chunks
from booteval.api.forks import Progress, in_fresh_process, is_forked
from booteval.api.needs import Needs
from booteval.api.results import (
    ChooseRowsResult,
    OutOfBagResult,
    PredictionsResult,
    PreferencesResult,
    Result,
    presentable,
)
from booteval.api.signatures import takes
from booteval.errors import InputError, TooLarge, quote
from booteval.jobs import kinds
from booteval.jobs.steps import Chunk, Divisible, Outcome, Pass, Plan, Step, merge, progress_of
from booteval.limits import Limits, count_cores, local_limits
from booteval.schema.choose_rows import ChooseRowsRequest
from booteval.schema.kinds import JobRequest
from booteval.schema.out_of_bag import OutOfBagRequest
from booteval.schema.predictions import PredictionsRequest
from booteval.schema.preferences import PreferencesRequest
from booteval.tables.addresses import is_url
from booteval.tables.columns import NotRead
from booteval.tables.listing import list_files
from booteval.tables.options import USUAL, ReadOptions
from booteval.tables.paths import File, is_parquet, named_file
from booteval.tables.sources import read_sources
from booteval.tables.storage import storage_at
from booteval.tables.table import Tables

if TYPE_CHECKING:
    from booteval.api.keywords import (
        ChooseRowsKeywords,
        OutOfBagKeywords,
        PredictionsKeywords,
        PreferencesKeywords,
    )

_THREADS_ABOVE_SECONDS = 0.01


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


@takes(ChooseRowsRequest)
def choose_rows(
    data: Any = None,
    *,
    progress: Progress | None = None,
    limits: Limits | None = None,
    **fields: "Unpack[ChooseRowsKeywords]",
) -> ChooseRowsResult:
    """The `budget` rows whose labels would tell most about a gate or, without one, about the metrics.

    It takes what `evaluate` does, but the rows need no true values yet. Label the result's `rows`, and give
    `evaluate` all rows and the result's `label_chance()`:

        choose_rows(y_score=scores, metrics=["f1"], budget=200)
    """
    return cast(ChooseRowsResult, run(*call("choose_rows", data, fields, limits), progress, limits))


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
            step.divide(count_cores())
        with one_thread(), closing(run_chunks(step, replan)) as chunks:
            merged = merge(_reported(chunks, step, progress) if progress else chunks)
            replan = partial(step.following if isinstance(step, Pass) else step.finish, merged)
            is_quick = not isinstance(step, Pass) and step.seconds <= _THREADS_ABOVE_SECONDS
            step = replan() if is_quick else interruptibly(replan)
    return step


def _first_step(request: JobRequest, sources: Sources, limits: Limits) -> tuple[Step | Outcome[Any], Replan]:
    """Parquet that is too large for memory is read where it lies, as a URL always is."""
    named = {key: named_file(sources.get(key, key)) for key in (*sources, *request.dataset_ids())}
    places = {key: file for key, file in named.items() if file and is_url(file.source)}
    if not places:
        try:
            tables, plan = _planned(request, sources, limits)
            return plan, partial(kinds.plan, request, tables, limits)
        except TooLarge:
            (key, file), *others = named.items()
            if others or not file or not _is_all_parquet(file, limits):
                raise
            places = {key: file}
    replan = partial(_listing, request, sources, places, limits)
    return replan(), replan


def _is_all_parquet(table: File, limits: Limits) -> bool:
    files = list_files(storage_at(os.fspath(table.source)), limits).files
    others = [file.name for file in files if not is_parquet(file.path)]
    if 0 < len(others) < len(files):
        detail = f"So large a table must be all Parquet, which {others[0]!r} is not."
        remedy = "Name its parts with a pattern, such as '*.parquet'."
        raise InputError("unsupported_combination", f"{detail} {remedy}", "/dataset") from None
    return not others


def _listing(request: JobRequest, sources: Sources, places: dict[str, File], limits: Limits) -> Pass:
    """The first step of a job that reads these `places` where they lie, and its other sources as usual."""
    from booteval.jobs.large.listing import ListingPass

    tables = read_sources(
        {key: source for key, source in sources.items() if key not in places}, limits, USUAL
    )
    storages = {key: storage_at(os.fspath(file.source)) for key, file in places.items()}
    return ListingPass(
        request, storages, tables, limits, {key: file.options() for key, file in places.items()}
    )


def _planned(request: JobRequest, sources: Sources, limits: Limits) -> tuple[Tables, Plan[Any]]:
    needs = Needs(request)
    while True:
        tables = read_sources(
            sources, limits, ReadOptions(wanted=needs, labels=kinds.label_columns(request, len(sources)))
        )
        try:
            return tables, interruptibly(partial(kinds.plan, request, tables, limits))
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
