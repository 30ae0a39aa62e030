"""The summaries that outlive jobs: making one, and listing them."""

import hashlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from datetime import datetime

import orjson
from pydantic import TypeAdapter

from booteval.errors import InputError
from booteval.schema.base import Verdict
from booteval.schema.history import History, HistoryItem, ResultSummary
from booteval.schema.kinds import AnyResult
from booteval_workers.runtime.settings import Settings
from booteval_workers.store import jobs
from booteval_workers.store.connection import PREFIX, Store, milliseconds
from booteval_workers.store.record import moment
from booteval_workers.store.scan import Scan

PAGE_BYTES = 4_000_000


def summary_of(result: AnyResult, settings: Settings, baseline: str | None = None) -> dict[str, object]:
    """A summary as the scripts take it. A challenger that is run again on the same data is the same try."""
    summary = ResultSummary.of(result, baseline)
    models = summary.challengers if summary.test_set else ()
    tried = (hashlib.sha256(f"{summary.data_sha256} {model}".encode()).hexdigest()[:16] for model in models)
    return {
        "body": summary.model_dump_json(),
        "verdict": summary.verdict or "",
        "test_set": summary.test_set or "",
        "tried": " ".join(tried),
        "ttl": milliseconds(settings.history_ttl_seconds),
    }


def catch_up(store: Store, _: object = None) -> None:
    """Summarise the jobs, and list the datasets, that an earlier release stored. It is safe to repeat."""
    cursor, results = "0", TypeAdapter[AnyResult](AnyResult)
    while True:
        following, due = store.run("history.catch_up", {"cursor": cursor})
        for job_id, owner in ((each.decode() for each in pair) for pair in due):
            with suppress(InputError):  # deleted meanwhile
                result = results.validate_json(jobs.get(store, owner, job_id).result_json())
                store.run("history.summarize", {"id": job_id, "summary": summary_of(result, store.settings)})
        if (cursor := following.decode()) == "0":
            return


def page(
    store: Store,
    owner: str,
    metadata: Sequence[tuple[str, str]],
    metrics: Collection[str],
    limit: int,
    cursor: str | None = None,
    latest: bool = False,
) -> History:
    """The first or the `latest` summaries with these pairs and, if any are named, one of the `metrics`."""
    whole = f"{PREFIX}history:{owner}"
    indexes = [f"{whole}:{hashlib.sha1('='.join(pair).encode()).hexdigest()}" for pair in metadata]
    index = min(indexes or [whole], key=store.redis.zcard)
    items: list[HistoryItem] = []
    size = 0
    tried: dict[str | None, int | None] = {None: None}
    scan = Scan(store, index, "summary", ("created", "metadata", "body"), cursor, newest_first=latest)
    for job_id, (created, pairs, body) in scan:
        if not set(metadata) <= (pairs := orjson.loads(pairs)).items():
            continue
        fields = orjson.loads(body)
        fields["estimates"] = [e for e in fields["estimates"] if not metrics or e["metric"] in metrics]
        if not fields["estimates"]:
            continue
        if len(items) == limit or size > PAGE_BYTES:
            break
        if (test_set := fields["test_set"]) not in tried:
            tried[test_set] = store.redis.hlen(f"{PREFIX}tried:{owner}:{test_set}")
        about = {"id": job_id, "created_at": moment(created), "metadata": pairs, "job_stored": False}
        items.append(HistoryItem(**fields, **about, challengers_tried=tried[test_set]))
        size += len(body)
    reads = store.redis.pipeline(transaction=False)
    for item in items:
        reads.exists(f"{PREFIX}job:{item.id}")
    for item, stored in zip(items, reads.execute(), strict=True):
        item.job_stored = bool(stored)
    return History(items=items[::-1] if latest else items, next_cursor=scan.cursor)


def recent_metadata(store: Store, owner: str) -> Iterator[tuple[datetime, dict[str, str]]]:
    """The date and the metadata of the owner's latest summaries, newest first."""
    for _, (created, pairs) in Scan(store, f"{PREFIX}history:{owner}", "summary", ("created", "metadata")):
        yield moment(created), orjson.loads(pairs)


def verdicts(store: Store, job_id: str) -> list[Verdict]:
    """The verdict on each model that a job's gate judged."""
    (body,) = store.read(f"summary:{job_id}", "body")
    return list(orjson.loads(body)["verdicts"].values()) if body else []
