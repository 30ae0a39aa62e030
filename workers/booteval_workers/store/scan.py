"""Going through an owner's list of jobs or summaries, a page at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from booteval_workers.store.connection import PREFIX, Store

CURSOR = "^[0-9]{1,15}$"
BATCH = 200
LIMIT = 5_000


@dataclass
class Scan:
    """Yields the ids in the sorted set `index`, each with some `fields` of its hash `KIND:ID`, up to `LIMIT` of them.

    Afterwards `cursor` says where the next scan goes on, or is None at the end. An entry at which the loop was left
    comes again.
    """

    store: Store
    index: str
    kind: str
    fields: Sequence[str]
    cursor: str | None = None
    newest_first: bool = True

    def __iter__(self) -> Iterator[tuple[str, list[Any]]]:
        redis = self.store.redis
        between = redis.zrevrangebyscore if self.newest_first else redis.zrangebyscore
        start, stop = ("+inf", "-inf") if self.newest_first else ("-inf", "+inf")
        for _ in range(LIMIT // BATCH):
            entries = between(
                self.index, f"({self.cursor}" if self.cursor else start, stop, 0, BATCH, withscores=True
            )
            reads = redis.pipeline(transaction=False)
            for name, _score in entries:
                reads.hmget(f"{PREFIX}{self.kind}:{name.decode()}", self.fields)
            for (name, score), values in zip(entries, reads.execute(), strict=True):
                if values[0] is not None:  # or else it has just been deleted
                    yield name.decode(), values
                self.cursor = str(int(score))
            if len(entries) < BATCH:
                self.cursor = None
                return
