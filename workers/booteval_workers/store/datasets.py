"""Uploads, stored by column so that a job reads only what it needs."""

import secrets
from collections import OrderedDict
from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import chain

import polars as pl

from booteval.errors import InputError
from booteval.limits import MIB
from booteval.schema.datasets import TableSummary
from booteval.schema.job import Dataset, DatasetList
from booteval.tables.summary import summarize
from booteval.tables.table import Table
from booteval.tables.texts import coded
from booteval_workers.store import blobs
from booteval_workers.store.connection import PREFIX, Store, milliseconds, refusal, require_format
from booteval_workers.store.record import moment

CACHE_BYTES = 128 * MIB
CACHE_COLUMNS = 2_000
PAGE_COLUMNS = 20_000


def add(store: Store, owner: str, table: Table) -> Dataset:
    """Store a table as a new dataset."""
    dataset_id = f"ds_{secrets.token_hex(12)}"
    described = summarize(table)
    about = [("summary", described.model_dump_json().encode()), ("sha256", table.sha256.encode())]
    columns = ((_blob(column.name), blobs.pack_frame(column.to_frame())) for column in table.frame)
    arguments = {"id": dataset_id, "owner": owner, "ttl": milliseconds(store.settings.dataset_ttl_seconds)}
    expires = blobs.admit(
        store, "intake.add_dataset", arguments, f"dataset:{dataset_id}", chain(columns, about)
    )
    return Dataset(id=dataset_id, expires_at=moment(expires), **dict(described))


def get(store: Store, owner: str, dataset_id: str) -> Dataset:
    """One of the owner's datasets."""
    key = f"dataset:{dataset_id}"
    stored_owner, deleted, version, expires = store.read(key, "owner", "deleted", "format", "expires")
    if stored_owner != owner.encode() or deleted:
        raise refusal("dataset_not_found")
    require_format(version)
    return Dataset(id=dataset_id, expires_at=moment(expires), **dict(summary(store, dataset_id)))


def summary(store: Store, dataset_id: str) -> TableSummary:
    """The rows and columns of a dataset, whoever owns it."""
    return TableSummary.model_validate_json(*blobs.read(store, f"dataset:{dataset_id}", ["summary"]))


def page(store: Store, owner: str, limit: int, cursor: str | None = None) -> DatasetList:
    """The owner's datasets, newest first. A page of very wide tables ends early."""
    before, items, columns = f"({cursor}" if cursor else "+inf", list[Dataset](), 0
    entries = store.redis.zrevrangebyscore(
        f"{PREFIX}datasets:{owner}", before, 0, 0, limit + 1, withscores=True
    )
    for place, (dataset_id, arrival) in enumerate(entries):
        if place == limit or columns > PAGE_COLUMNS:
            return DatasetList(items=items, next_cursor=cursor)
        with suppress(InputError):  # deleted meanwhile
            items.append(get(store, owner, dataset_id.decode()))
            columns += len(items[-1].columns)
        cursor = str(int(arrival))
    return DatasetList(items=items, next_cursor=None)


def delete(store: Store, owner: str, dataset_id: str) -> None:
    """Remove a dataset. Jobs that already use it keep it until they end."""
    store.run("intake.delete_dataset", {"id": dataset_id, "owner": owner})


def _blob(column: str) -> str:
    return f"column:{column.encode().hex()}"


class Loader:
    """Reads datasets for one thread, and keeps the columns that it read last."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._columns: OrderedDict[tuple[str, str, bool], tuple[pl.Series, str]] = OrderedDict()
        self._bytes = 0.0

    def table(self, dataset_id: str, names: Sequence[str], labels: Collection[str] = ()) -> Table:
        """The named columns of a dataset, whoever owns it. `labels` are as in `ReadOptions`."""
        key, sha256, columns = f"dataset:{dataset_id}", "", []
        for name in names:
            if (kept := (dataset_id, name, name in labels)) not in self._columns:
                sha256 = sha256 or next(blobs.read(self._store, key, ["sha256"])).decode()
                column = blobs.unpack_frame(*blobs.read(self._store, key, [_blob(name)])).to_series()
                if name in labels and (ready := coded(column.name, column)) is not None:
                    column = ready
                self._columns[kept] = column, sha256
                self._bytes += column.estimated_size()
            self._columns.move_to_end(kept)
            column, sha256 = self._columns[kept]
            columns.append(column)
        while self._bytes > CACHE_BYTES or len(self._columns) > CACHE_COLUMNS:
            self._bytes -= self._columns.popitem(last=False)[1][0].estimated_size()
        return Table(pl.DataFrame(columns), sha256)
