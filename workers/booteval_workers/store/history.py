"""The summaries that outlive jobs: making one, and listing them."""

import hashlib
from collections.abc import Collection, Sequence
from contextlib import suppress

import orjson
from pydantic import TypeAdapter

from booteval.errors import InputError
from booteval.schema.history import History, HistoryItem, Summary
from booteval.schema.kinds import JobResult
from booteval_workers.runtime.settings import Settings
from booteval_workers.store import jobs
from booteval_workers.store.connection import PREFIX, Store, milliseconds
from booteval_workers.store.record import moment

PAGE_BYTES = 4_000_000


def summary_of(result: JobResult, settings: Settings) -> dict[str, object]:
    """A summary as the scripts take it. A challenger that is run again on the same data is the same try."""
    summary = Summary.of(result)
    tried = []
    for model in summary.challengers if summary.test_set else ():
        tried.append(hashlib.sha256(f"{summary.data_sha256} {model}".encode()).hexdigest()[:16])
    return {
        "body": summary.model_dump_json(),
        "verdict": summary.verdict or "",
        "test_set": summary.test_set or "",
        "tried": " ".join(tried),
        "ttl": milliseconds(settings.history_ttl_seconds),
    }


def catch_up(store: Store, _: object = None) -> None:
    """Summarise the jobs, and list the datasets, that an earlier release stored. It is safe to repeat."""
    cursor, results = "0", TypeAdapter[JobResult](JobResult)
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
    scan = store.redis.zrevrangebyscore if latest else store.redis.zrangebyscore
    start, stop = ("+inf", "-inf") if latest else ("-inf", "+inf")
    items: list[HistoryItem] = []
    size = 0

    def answer(more: str | None) -> History:
        return History(items=items[::-1] if latest else items, next_cursor=more)

    tried: dict[str | None, int | None] = {None: None}
    for _ in range(jobs.SCAN_LIMIT // jobs.SCAN_BATCH):
        entries = scan(index, f"({cursor}" if cursor else start, stop, 0, jobs.SCAN_BATCH, withscores=True)
        reads = store.redis.pipeline(transaction=False)
        for job_id, _serial in entries:
            reads.hmget(f"{PREFIX}summary:{job_id.decode()}", "created", "metadata", "body")
            reads.exists(f"{PREFIX}job:{job_id.decode()}")
        answers = reads.execute()
        for (job_id, serial), (created, pairs, body), stored in zip(
            entries, answers[::2], answers[1::2], strict=True
        ):
            if body and set(metadata) <= (pairs := orjson.loads(pairs)).items():
                fields = orjson.loads(body)
                fields["estimates"] = [
                    e for e in fields["estimates"] if not metrics or e["metric"] in metrics
                ]
                if fields["estimates"]:
                    if len(items) == limit or size > PAGE_BYTES:
                        return answer(cursor)
                    if (test_set := fields["test_set"]) not in tried:
                        tried[test_set] = store.redis.hlen(f"{PREFIX}tried:{owner}:{test_set}")
                    about = {"id": job_id.decode(), "created_at": moment(created), "metadata": pairs}
                    items.append(
                        HistoryItem(**fields, **about, job_stored=stored, challengers_tried=tried[test_set])
                    )
                    size += len(body)
            cursor = str(int(serial))
        if len(entries) < jobs.SCAN_BATCH:
            return answer(None)
    return answer(cursor)
