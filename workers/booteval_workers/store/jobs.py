"""What an owner does with a job: read, list, cancel and delete it."""

from collections.abc import Callable, Sequence
from typing import Any

import orjson

from booteval_workers.store.connection import PREFIX, Store, refusal, require_format
from booteval_workers.store.record import FIELDS, Record

CURSOR = "^[0-9]{1,15}$"
SCAN_BATCH = 200
SCAN_LIMIT = 5_000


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
    batch = SCAN_BATCH if status or metadata or where else limit + 1
    for _ in range(max(1, SCAN_LIMIT // batch)):
        before = f"({cursor}" if cursor else "+inf"
        entries = store.redis.zrevrangebyscore(f"{PREFIX}jobs:{owner}", before, 0, 0, batch, withscores=True)
        reads = store.redis.pipeline(transaction=False)
        for job_id, _serial in entries:
            reads.hmget(f"{PREFIX}job:{job_id.decode()}", FIELDS[:-1])
        for (job_id, serial), values in zip(entries, reads.execute(), strict=True):
            record = Record(*values)
            wanted = record.owner is not None and _matches(record, status, metadata)
            if wanted and (where is None or where(job_id.decode(), record)):
                if len(items) == limit:
                    return {"items": items, "next_cursor": cursor}
                items.append(record.view(job_id.decode()))
            cursor = str(int(serial))
        if len(entries) < batch:
            return {"items": items, "next_cursor": None}
    return {"items": items, "next_cursor": cursor}


def _matches(record: Record, status: str | None, metadata: Sequence[tuple[str, str]]) -> bool:
    if status and record.status.decode() != status:
        return False
    return not metadata or set(metadata) <= orjson.loads(record.metadata).items()
