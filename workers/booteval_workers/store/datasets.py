"""Uploads, stored by column so that a job reads only what it needs."""

import math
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
from booteval_workers.store.scan import Scan

CACHE_BYTES = 128 * MIB
CACHE_COLUMNS = 2_000
PAGE_COLUMNS = 20_000
SAMPLE_COLUMNS, SAMPLE_ROWS, FIRST_ROWS = 200, 1_000, 10
WHOLE_SAMPLE_BYTES = 4 * MIB
"""A larger table's sample is stored beside it, so that a preview need not read it."""


def add(store: Store, owner: str, table: Table) -> Dataset:
    """Store a table as a new dataset."""
    dataset_id = f"ds_{secrets.token_hex(12)}"
    described = summarize(table)
    about = [("summary", described.model_dump_json().encode()), ("sha256", table.sha256.encode())]
    if table.frame.estimated_size() > WHOLE_SAMPLE_BYTES:
        about.append(("sample", blobs.pack_frame(_sampled(table.frame))))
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


def sample(store: Store, owner: str, dataset_id: str) -> tuple[Dataset, pl.DataFrame]:
    """One of the owner's datasets, with some of its rows and columns to show and to guess its task from."""
    dataset, key = get(store, owner, dataset_id), f"dataset:{dataset_id}"
    if store.read(key, "sample") != [None]:
        return dataset, blobs.unpack_frame(*blobs.read(store, key, ["sample"]))
    names = [column.name for column in dataset.columns[:SAMPLE_COLUMNS]]
    return dataset, _sampled(Loader(store).table(dataset_id, names).frame)


def _sampled(frame: pl.DataFrame) -> pl.DataFrame:
    """The first rows, and then some from all over the table, which may be sorted by its classes."""
    frame = frame[:, :SAMPLE_COLUMNS]
    step = math.ceil(max(frame.height / SAMPLE_ROWS, frame.estimated_size() / MIB, 1))
    return pl.concat([frame.head(FIRST_ROWS), frame.gather_every(step, FIRST_ROWS)])


def page(store: Store, owner: str, limit: int, cursor: str | None = None) -> DatasetList:
    """The owner's datasets, newest first. A page of very wide tables ends early."""
    items, columns = list[Dataset](), 0
    scan = Scan(store, f"{PREFIX}datasets:{owner}", "dataset", ["owner"], cursor)
    for dataset_id, _ in scan:
        if len(items) == limit or columns > PAGE_COLUMNS:
            break
        with suppress(InputError):  # it has just been deleted
            items.append(get(store, owner, dataset_id))
            columns += len(items[-1].columns)
    return DatasetList(items=items, next_cursor=scan.cursor)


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
