"""What an owner does with a job: read, list, cancel and delete it."""

from collections.abc import Callable, Sequence
from typing import Any

import orjson

from booteval.errors import InputError
from booteval_workers.store.connection import PREFIX, Store, refusal, require_format
from booteval_workers.store.record import FIELDS, Record
from booteval_workers.store.scan import Scan


def dump(view: object) -> bytes:
    """JSON of anything that holds views of jobs."""
    return orjson.dumps(view, option=orjson.OPT_UTC_Z)


def owned(values: Sequence[Any], owner: str) -> Record:
    """The record in the values of `FIELDS`. Another owner's job is as absent as one that never was."""
    record = Record(*values)
    if record.owner != owner.encode():
        raise refusal("job_not_found")
    require_format(record.format)
    return record


def get(store: Store, owner: str, job_id: str) -> Record:
    """One of the owner's jobs."""
    return owned(store.read(f"job:{job_id}", *FIELDS), owner)


def stored_request(store: Store, job_id: str) -> bytes:
    """A job's request as JSON, without its inline data, whoever owns it."""
    stored: bytes | None = store.read(f"job:{job_id}", "request")[0]
    if stored is None:
        detail = "This job was accepted by a release that did not keep requests."
        raise InputError("request_not_stored", detail, status=410)
    return stored


def cancel(store: Store, owner: str, job_id: str) -> None:
    """End a job, unless it has ended."""
    store.run("intake.cancel", {"id": job_id, "owner": owner})


def delete(store: Store, owner: str, job_id: str) -> None:
    """Remove a job that has ended, and its summary."""
    store.run("intake.delete_job", {"id": job_id, "owner": owner})


def page(
    store: Store,
    owner: str,
    limit: int,
    cursor: str | None = None,
    status: str | None = None,
    metadata: Sequence[tuple[str, str]] = (),
    where: Callable[[str, Record], bool] | None = None,
) -> dict[str, Any]:
    """The fields of `schema.job.JobList`. A filter that matches rarely may give a short page and a cursor."""
    items: list[dict[str, Any]] = []
    scan = Scan(store, f"{PREFIX}jobs:{owner}", "job", FIELDS[:-1], cursor)
    for job_id, values in scan:
        record = Record(*values)
        wanted = (
            status in (None, record.status.decode())
            and set(metadata) <= orjson.loads(record.metadata).items()
        )
        if wanted and (where is None or where(job_id, record)):
            if len(items) == limit:
                break
            items.append(record.view(job_id))
    return {"items": items, "next_cursor": scan.cursor}
