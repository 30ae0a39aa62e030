"""A client of a booteval service, with the same calls and results as the local functions."""

import io
import math
import os
import random
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, nullcontext, suppress
from dataclasses import replace
from functools import partial
from typing import IO, TYPE_CHECKING, Any, Literal, Self, Unpack, cast, overload
from urllib.parse import quote

import httpx
from pydantic import ValidationError
from pydantic_core import to_json

from booteval.api.arguments import Sources, call
from booteval.api.forks import fork_safe
from booteval.api.payloads import as_it_is, packed, request_fields
from booteval.api.results import (
    ChooseRowsResult,
    Job,
    OutOfBagResult,
    PredictionsResult,
    PreferencesResult,
    Result,
)
from booteval.api.signatures import takes
from booteval.api.transport import is_untrusted, open_http
from booteval.errors import InputError
from booteval.jobs.kinds import DEFAULT_KIND
from booteval.report.progress import OnProgress, progress_bar
from booteval.schema.choose_rows import ChooseRowsRequest
from booteval.schema.history import History, HistoryItem
from booteval.schema.job import Dataset, DatasetList, JobList, Problem, Status
from booteval.schema.kinds import JobRequest
from booteval.schema.out_of_bag import OutOfBagRequest
from booteval.schema.predictions import PredictionsRequest
from booteval.schema.preferences import PreferencesRequest
from booteval.tables.paths import as_file, url_of
from booteval.tables.table import INLINE

if TYPE_CHECKING:
    import polars as pl

    from booteval.api.keywords import (
        ChooseRowsKeywords,
        OutOfBagKeywords,
        PredictionsKeywords,
        PreferencesKeywords,
    )

_PASSING_FAULTS = {429, 502, 503, 504}
_FIRST_CONTACT_SECONDS = 2
_POLL_SECONDS = 1


class ServiceError(OSError):
    """The service was out of reach, failed or did not finish the job. A bad request is an `InputError`."""


class Client:
    """Talks to the service at `url`. Threads can share one.

    `url` and `api_key` default to `BOOTEVAL_URL` and `BOOTEVAL_API_KEY`. A call that meets an outage or
    an overloaded service is repeated for up to `retry_seconds`, and never starts a job twice.

    `headers` go with every call, besides the lines of `BOOTEVAL_HEADERS`. `ca_file`, or `BOOTEVAL_CA_FILE`,
    is a PEM file of the certificate authorities to trust in place of the usual ones.
    """

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        retry_seconds: float = 120,
        *,
        headers: Mapping[str, str] | None = None,
        ca_file: str | os.PathLike[str] | None = None,
    ) -> None:
        self._http = open_http(url, api_key, headers or {}, ca_file)
        self._retry_seconds = retry_seconds
        self._has_answered = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the connections. A result's `replicates()` and `per_row()` need them."""
        self._http.close()

    @takes(PredictionsRequest, "truth")
    def evaluate(
        self, data: Any = None, *, progress: OnProgress | None = None, **fields: "Unpack[PredictionsKeywords]"
    ) -> PredictionsResult:
        """`booteval.evaluate`, on the service. `dataset` may name an upload in place of `data`."""
        return cast(PredictionsResult, self._run(*call("predictions", data, fields), progress))

    @takes(OutOfBagRequest)
    def out_of_bag(
        self, data: Any = None, *, progress: OnProgress | None = None, **fields: "Unpack[OutOfBagKeywords]"
    ) -> OutOfBagResult:
        """`booteval.out_of_bag`, on the service. An estimator object is sent as its class and parameters."""
        return cast(OutOfBagResult, self._run(*call("out_of_bag", data, fields), progress))

    @takes(PreferencesRequest)
    def preferences(
        self, data: Any = None, *, progress: OnProgress | None = None, **fields: "Unpack[PreferencesKeywords]"
    ) -> PreferencesResult:
        """`booteval.preferences`, on the service."""
        return cast(PreferencesResult, self._run(*call("preferences", data, fields), progress))

    @takes(ChooseRowsRequest)
    def choose_rows(
        self, data: Any = None, *, progress: OnProgress | None = None, **fields: "Unpack[ChooseRowsKeywords]"
    ) -> ChooseRowsResult:
        """`booteval.choose_rows`, on the service."""
        return cast(ChooseRowsResult, self._run(*call("choose_rows", data, fields), progress))

    @overload
    def submit(
        self, data: Any = None, *, kind: Literal["predictions"] = ..., **fields: "Unpack[PredictionsKeywords]"
    ) -> Job: ...
    @overload
    def submit(
        self, data: Any = None, *, kind: Literal["out_of_bag"], **fields: "Unpack[OutOfBagKeywords]"
    ) -> Job: ...
    @overload
    def submit(
        self, data: Any = None, *, kind: Literal["preferences"], **fields: "Unpack[PreferencesKeywords]"
    ) -> Job: ...
    @overload
    def submit(
        self, data: Any = None, *, kind: Literal["choose_rows"], **fields: "Unpack[ChooseRowsKeywords]"
    ) -> Job: ...
    def submit(self, data: Any = None, *, kind: str = DEFAULT_KIND, **fields: Any) -> Job:
        """Queue a job without waiting. The keywords are those of `evaluate`, `out_of_bag` or `preferences`."""
        return self._submit(*call(kind, data, fields), wait=0)

    def wait(self, job_id: str, *, timeout: float = math.inf, progress: OnProgress | None = None) -> Result:
        """A job's result, once it has one. After `timeout` seconds, a `TimeoutError`; the job goes on."""
        return self._result(self.job(job_id), timeout, progress)

    def job(self, job_id: str) -> Job:
        """A job as it stands."""
        return self._job(self._send("GET", _job_path(job_id)))

    def jobs(self, status: Status | None = None, metadata: Mapping[str, str] | None = None) -> Iterator[Job]:
        """Your jobs, newest first and without their results. Pages are fetched as they are needed."""
        for job in self._pages("/v1/jobs", JobList, metadata, status=status):
            yield Job.model_construct(**vars(job))

    def history(
        self, metadata: Mapping[str, str] | None = None, metric: str | None = None
    ) -> Iterator[HistoryItem]:
        """The summaries of your jobs that succeeded, oldest first. They outlive the jobs."""
        return self._pages("/v1/history", History, metadata, metric=metric)

    def datasets(self) -> Iterator[Dataset]:
        """Your uploads, newest first."""
        return self._pages("/v1/datasets", DatasetList, None)

    def request(self, job_id: str) -> dict[str, Any]:
        """A job's request as it was resolved, without inline data."""
        return dict(self._send("GET", f"{_job_path(job_id)}/request").json())

    def _pages(
        self,
        path: str,
        kind: type[JobList | History | DatasetList],
        metadata: Mapping[str, str] | None,
        **filters: str | None,
    ) -> Iterator[Any]:
        query: dict[str, Any] = {name: value for name, value in filters.items() if value}
        query["metadata"] = [f"{key}={value}" for key, value in (metadata or {}).items()]
        while True:
            page = kind.model_validate_json(self._send("GET", path, params=query).content)
            yield from page.items
            if page.next_cursor is None:
                return
            query["cursor"] = page.next_cursor

    def cancel(self, job_id: str) -> Job:
        """Stop a job. One that has ended stays as it is."""
        return self._job(self._send("POST", f"{_job_path(job_id)}/cancel"))

    def delete_job(self, job_id: str) -> None:
        """Remove a job that has ended."""
        self._send("DELETE", _job_path(job_id))

    def upload(self, data: Any, charset: str | None = None) -> Dataset:
        """Store a file, a folder or data in memory, for several jobs to use."""
        source = replace(file, charset=charset or file.charset) if (file := as_file(data)) else data
        return self._upload(as_it_is(source) or cast(bytes, fork_safe(packed, source, False)))

    def _upload(self, content: bytes | tuple[IO[bytes], Mapping[str, Any]]) -> Dataset:
        file, query = (io.BytesIO(content), {}) if isinstance(content, bytes) else content
        with file:
            response = self._send("POST", "/v1/datasets", file, params=query)
        return Dataset.model_validate_json(response.content)

    def dataset(self, dataset_id: str) -> Dataset:
        """An upload's columns, and when it expires."""
        return Dataset.model_validate_json(self._send("GET", _dataset_path(dataset_id)).content)

    def delete_dataset(self, dataset_id: str) -> None:
        """Remove an upload. Jobs that already use it still finish."""
        self._send("DELETE", _dataset_path(dataset_id))

    def _run(self, request: JobRequest, sources: Sources, progress: OnProgress | None) -> Result:
        job = self._submit(request, sources, wait=_POLL_SECONDS)
        try:
            return self._result(job, math.inf, progress)
        except KeyboardInterrupt:
            with suppress(httpx.HTTPError):
                self._http.post(f"{_job_path(job.id)}/cancel", timeout=2)
            raise

    def _submit(self, request: JobRequest, sources: Sources, wait: int) -> Job:
        body = request_fields(request)
        with ExitStack() as uploads:  # the service keeps a removed dataset for the jobs that use it
            for key, source in sources.items():
                if not (dataset_id := url_of(source)):
                    content = as_it_is(source) or fork_safe(packed, source, key == INLINE, request)
                    if isinstance(content, dict):
                        body["data"] = content
                        continue
                    dataset_id = self._upload(content).id
                    uploads.callback(self._discard, dataset_id)
                if body.get("history") == key:
                    body["history"] = dataset_id
                models = (body, *(body.get("models") or {}).values())
                for holder in (run for model in models for run in (model, *(model.get("runs") or ()))):
                    if holder.get("dataset") == key or (holder is body and key == INLINE):
                        holder["dataset"] = dataset_id
            headers = {"Idempotency-Key": uuid.uuid4().hex, "Content-Type": "application/json"}
            return self._job(
                self._send("POST", "/v1/jobs", to_json(body, fallback=repr), headers | _prefer(wait))
            )

    def _discard(self, dataset_id: str) -> None:
        with suppress(httpx.HTTPError):  # it expires anyway
            self._http.delete(_dataset_path(dataset_id), timeout=10)

    def _result(self, job: Job, timeout: float, progress: OnProgress | None) -> Result:
        deadline = time.monotonic() + timeout
        with nullcontext(progress) if progress else progress_bar() as report:
            while not job.done:
                report(job.progress.completed, job.progress.total)
                if time.monotonic() >= deadline:
                    raise TimeoutError(f"Job {job.id} is still {job.status}.")
                earliest = time.monotonic() + _POLL_SECONDS / 4  # in case a proxy drops the header
                job = self._job(self._send("GET", _job_path(job.id), headers=_prefer(_POLL_SECONDS)))
                time.sleep(0 if job.done else max(earliest - time.monotonic(), 0))
            report(job.progress.completed, job.progress.total)
        if job.result is None:
            raise _error(job.error) if job.error else ServiceError(f"Job {job.id} was {job.status}.")
        return job.result

    def _job(self, response: httpx.Response) -> Job:
        job = Job.model_validate_json(response.content)
        if job.result is not None:
            replicates, rows = (partial(self._download, job.id, name) for name in ("replicates", "rows"))
            job.result.attach(replicates, rows, (job.id, job.created_at))
        return job

    def _download(self, job_id: str, name: str) -> "pl.DataFrame":
        response = self._send("GET", f"{_job_path(job_id)}/{name}", params={"format": "parquet"})
        return fork_safe(_frame, response.content)

    def _send(
        self,
        method: str,
        path: str,
        content: bytes | IO[bytes] | None = None,
        headers: Mapping[str, str] | None = None,
        params: Mapping[str, Any] | None = None,
    ) -> httpx.Response:
        first_fault, pause = math.inf, 0.1
        while True:
            patience, asked = self._retry_seconds, ""
            if isinstance(content, io.IOBase):
                content.seek(0)
            try:
                response = self._http.request(method, path, content=content, headers=headers, params=params)
            except httpx.TransportError as cause:
                address = self._http.base_url.copy_with(username=None, password=None)
                error: Exception = ServiceError(f"Cannot reach the service at {address}: {cause}")
                if is_untrusted(cause):
                    remedy = "If your own authority signed it, name its certificate in BOOTEVAL_CA_FILE."
                    raise ServiceError(f"{error} {remedy}") from None
                if isinstance(cause, httpx.ConnectError | httpx.ConnectTimeout) and not self._has_answered:
                    patience = min(patience, _FIRST_CONTACT_SECONDS)  # the address is likely wrong
            else:
                self._has_answered = True
                if response.is_success and "text/html" not in response.headers.get("content-type", ""):
                    return response
                error, asked = _refusal(response), response.headers.get("retry-after", "")
                if response.status_code not in _PASSING_FAULTS:
                    raise error
            first_fault = min(first_fault, time.monotonic())
            delay = (int(asked) if asked.isdecimal() else 0) + pause * random.uniform(0.5, 1)
            if time.monotonic() + delay > first_fault + patience:
                raise error
            time.sleep(delay)
            pause = min(2 * pause, 4)


def _frame(parquet: bytes) -> "pl.DataFrame":
    import polars as pl

    return pl.read_parquet(parquet)


def _job_path(job_id: str) -> str:
    return f"/v1/jobs/{quote(job_id, safe='')}"


def _dataset_path(dataset_id: str) -> str:
    return f"/v1/datasets/{quote(dataset_id, safe='')}"


def _prefer(wait: int) -> dict[str, str]:
    return {"Prefer": f"wait={wait}"} if wait else {}


def _error(problem: Problem) -> Exception:
    if problem.status >= 500 or problem.status in _PASSING_FAULTS:
        return ServiceError(problem.detail)
    return InputError(
        problem.code, problem.detail, problem.errors[0].pointer if problem.errors else "", problem.status
    )


def _refusal(response: httpx.Response) -> Exception:
    try:
        return _error(Problem.model_validate_json(response.content))
    except ValidationError:
        answer = f"{response.status_code} {response.reason_phrase}"
        return ServiceError(
            f"{response.url.host} answered {answer}, and not as booteval does. Check the address."
        )
