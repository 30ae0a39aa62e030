"""The page that takes a user from files to a report. It sends the same request as `POST /v1/jobs`."""

import hashlib
import json
import secrets
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl

import orjson
from fastapi import APIRouter, Request, Response
from starlette.concurrency import run_in_threadpool

from booteval.errors import InputError
from booteval.jobs.kinds import job_request
from booteval.metrics.registry import catalogue
from booteval.schema.job import Problem
from booteval.tasks.registry import TASKS
from booteval_service import bodies
from booteval_service.backend import context, in_subprocess, in_thread
from booteval_service.form import prefill, snippets
from booteval_service.form.draft import CONDITIONS, ROLES, Draft, DraftColumn, DraftFile, DraftRule
from booteval_service.pages import page, redirect
from booteval_service.routes.jobs import submit_body
from booteval_workers import submission
from booteval_workers.store import datasets, jobs

router = APIRouter(include_in_schema=False)

MAX_FILES = 50
SHOWN_ROWS = 5
WAIT_SECONDS = 3.0
"""A job whose data is refused within this time leads back to the form, and any other to its report."""


@router.get("/new")
async def new_job(request: Request, job: str = "", dataset: str = "") -> Response:
    """An empty form, one with an uploaded `dataset`, or one that holds an earlier `job`."""
    draft, faults = Draft(), list[tuple[str, str]]()
    if job:
        faults = await _take_job(request, draft, job)
    elif dataset:
        await _add_file(request, draft, {"id": dataset})
        _guess(request, draft, draft.files)
    return await _show(request, draft, faults)


@router.post("/new")
async def change_or_run(request: Request) -> Response:
    """Run the job if that button was pressed, and otherwise show the form again with its changes."""
    form = dict(parse_qsl((await bodies.read(request)).decode("latin-1"), keep_blank_values=True))
    draft, faults, added, action = Draft(), list[tuple[str, str]](), list[DraftFile](), form.get("action", "")
    for key in [name[:-3] for name in form if name.startswith("file.") and name.endswith(".id")][:MAX_FILES]:
        parts = {part: form.get(f"{key}.{part}", "") for part in ("id", "name", "charset", "no_header")}
        try:
            if action != f"remove {key}":
                await _add_file(request, draft, parts)
                added += draft.files[-1:] * (f"{key}.new" in form)
        except InputError as error:
            faults.append(("/dataset", f"{parts['name']}: {error.detail}"))
    faults += [("/dataset", form["refused"])] if form.get("refused") else []  # files that the upload refused
    draft.fill(form)
    try:
        if added and len(added) == len(draft.files):
            prefill.take_request(draft, draft.more())
        _guess(request, draft, added)
        if action == "run" and not faults:
            return await _run(request, draft, form.get("token", ""))
    except InputError as error:
        faults += error.faults or [("", error.detail)]
    focus = {"add rule": f"rule.{len(draft.rules)}.metric"}.get(action, "")
    return await _show(request, draft, faults, f"role.{added[0].columns[0].key}" if added else focus)


def _guess(request: Request, draft: Draft, added: Sequence[DraftFile]) -> None:
    settings = context(request)[0].settings
    for file in added:
        prefill.guess_roles(draft, file, by_other_names=not prefill.is_understood(file, settings))


async def _add_file(request: Request, draft: Draft, parts: Mapping[str, str]) -> None:
    dataset, sample = await in_subprocess(request, datasets.sample, parts["id"])
    name = parts.get("name") or f"data{len(draft.files) + 1 if draft.files else ''}.csv"
    columns = [DraftColumn(f"{dataset.id}.{place}", column) for place, column in enumerate(sample.columns)]
    reading = parts.get("charset", ""), not parts.get("no_header")
    draft.files.append(
        DraftFile(dataset.id, name, *reading, dataset.rows, len(dataset.columns), sample, columns)
    )


async def _take_job(request: Request, draft: Draft, job_id: str) -> list[tuple[str, str]]:
    """Fill the form from a job. Returns what the job failed with, and whether its data must be chosen again."""
    backend, _ = context(request)
    record = await in_thread(request, jobs.get, job_id)
    stored = job_request(orjson.loads(await backend.call(jobs.stored_request, job_id)))
    fields = stored.model_dump(mode="json", exclude_defaults=True)
    fields |= {"kind": stored.kind} if stored.kind != "predictions" else {}
    holders = [fields, *fields.get("models", {}).values()]
    lacking = not stored.dataset_ids()
    for holder in (each for each in holders if each.get("dataset", "").startswith("ds_")):
        try:
            if all(file.id != holder["dataset"] for file in draft.files):
                await _add_file(request, draft, {"id": holder["dataset"]})
        except InputError as error:
            if error.code != "dataset_not_found":
                raise
            del holder["dataset"]
            lacking = True
    prefill.take_request(draft, fields)
    for file in draft.files[:1]:
        prefill.guess_roles(draft, file, by_other_names=False)
    if lacking:
        detail = "This job's data is no longer stored. Choose its file, and the rest stays as it was."
        return [("/dataset", detail)]
    return _faults(record.error) if record.error else []


def _faults(stored: bytes) -> list[tuple[str, str]]:
    problem = Problem.model_validate_json(stored)
    return [(each.pointer, each.detail) for each in problem.errors] or [("", problem.detail)]


async def _run(request: Request, draft: Draft, token: str) -> Response:
    """The form's `token` makes a second click on the button return the first one's job."""
    backend, owner = context(request)
    body = json.dumps(draft.request()).encode()
    key = f"form {token} {hashlib.sha256(body).hexdigest()}" if token else None
    job_id, record = await submit_body(request, body, key, submission.new_id())
    request.scope["job_id"] = job_id
    record = await backend.watcher.wait(owner, job_id, WAIT_SECONDS, record)
    if record.error and orjson.loads(record.error)["status"] < 500:
        with suppress(InputError):
            await in_thread(request, jobs.delete, job_id)
        return await _show(request, draft, _faults(record.error))
    return redirect(request, f"/v1/jobs/{job_id}/report")


async def _show(
    request: Request, draft: Draft, faults: Sequence[tuple[str, str]], focus: str = ""
) -> Response:
    settings = context(request)[0].settings
    errors: dict[str, list[str]] = {}
    for pointer, detail in faults:
        for file in draft.files:
            detail = detail.replace(file.id, file.name)
        if (control := draft.control_at(pointer)) == "columns" and pointer[1:] in ROLES:
            role = "of a prediction or a score" if pointer == "/y_pred" else f"“{ROLES[pointer[1:]]}”"
            detail = f"Give a column the role {role}. {detail}"
        errors.setdefault(control, []).append(detail)

    def render() -> Response:
        derived: dict[str, Any] = {}
        with suppress(InputError):  # it is shown when the user runs the job
            fields = draft.request()
            derived["command"] = snippets.as_command(fields, draft.files)
            derived["python"] = snippets.as_python(fields, draft.files)
            derived["guessed_task"] = prefill.guess_task(draft, fields, settings) if draft.files else None
        task = draft.values.get("task") or derived.get("guessed_task")
        return page(
            request,
            "new.html",
            422 if errors and request.method == "POST" else 200,
            draft=draft,
            rules=[*draft.rules, DraftRule()],
            model_of={column.key: name for name, _, column in draft.outputs()},
            errors=errors,
            focus=next(iter(errors), focus),
            token=secrets.token_hex(8),
            roles=ROLES,
            conditions=CONDITIONS,
            tasks=list(TASKS),
            usual_metrics=TASKS[task].defaults if task in TASKS else (),
            metrics=[metric for metric in catalogue() if task not in TASKS or task in metric.tasks],
            shown_rows=SHOWN_ROWS,
            most_bytes=settings.max_upload_bytes,
            **derived,
        )

    return await run_in_threadpool(render)
