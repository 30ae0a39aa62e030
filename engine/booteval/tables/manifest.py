"""A table as pinned files, from which any process reads only the row groups and columns that it needs."""

import hashlib
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import pyarrow.parquet as pq

from booteval.errors import InputError, quote_all
from booteval.limits import MIB, Limits
from booteval.schema.base import Label
from booteval.tables.columns import look_up
from booteval.tables.frames import column_name, no_rows, require_bytes
from booteval.tables.paths import PARQUET_MARK, naming
from booteval.tables.readers.arrow_files import read_row_groups
from booteval.tables.readers.files import blaming_damage
from booteval.tables.readers.parts import (
    aligned,
    as_one_table,
    partition_columns,
    partition_of,
    require_one_table,
    stacked,
)
from booteval.tables.selection import matching, may_match
from booteval.tables.sources import read_source
from booteval.tables.storage import Storage, persistently
from booteval.tables.table import Table

_GLANCE = 1024
_BATCH_ROWS, _BATCH_BYTES = 1 << 19, 32 * MIB
_FETCHED_BYTES = 256 * MIB
_LISTERS = 16


class Part(NamedTuple):
    """One file, as it was."""

    path: str
    version: str
    size: int
    groups: list[int] | None
    """The rows of each row group, or None unless it is Parquet."""


@dataclass(frozen=True)
class Manifest:
    """The files in the order of their names. Their row groups are numbered through, and so are their rows."""

    storage: Storage
    parts: Sequence[Part]
    columns: Sequence[str] = ()
    """Those to read, by their names in a `Table`."""
    row_bytes: float = 8.0

    @classmethod
    def of(
        cls, storage: Storage, limits: Limits, where: Mapping[str, Label | list[Label]]
    ) -> tuple["Manifest", list[str]]:
        """Pin the files, leaving out the partitions that `where` excludes. Also names the conditions thus met."""
        found = persistently(storage, lambda: list(islice(storage.files(), limits.max_source_files + 1)))
        limits.require(
            "max_source_files", len(found), "files", "/dataset", "Name a part of them, or merge some."
        )
        if not found:
            hint = " A URL takes no pattern: name a folder, and choose partitions with where." * (
                "*" in storage.name
            )
            raise InputError(
                "unreadable_source", f"There is no data file at {storage.name!r}.{hint}", "/dataset"
            )
        paths = sorted(found, key=lambda path: path.split("/"))
        folders = partition_columns(list(map(Path, paths)))
        everywhere = [  # a folder for empty values has the name too
            column.name
            for column in folders
            if all(column.name in partition_of(Path(paths[index])) for index in column.is_null().arg_true())
        ]
        met = {
            name: values
            for name, values in where.items()
            if (key := look_up(everywhere, name))
            and _files_agree(storage, paths, folders.select(key), values, limits)
        }
        paths = [paths[index] for index in np.flatnonzero(matching(folders, met))] if met else paths
        with ThreadPoolExecutor(_LISTERS if storage.remote else 1) as pool:
            pinned = list(pool.map(lambda path: persistently(storage, lambda: _pin(storage, path)), paths))
        filled = {part.path: names for part, names in pinned if part.groups is None or any(part.groups)}
        if not filled:
            raise no_rows()
        require_one_table({storage.shown(path): names for path, names in filled.items()})
        widest = max(filled.values(), key=len)
        columns = list(dict.fromkeys([*widest, *folders.columns]))
        return cls(storage, [part for part, _ in pinned if part.path in filled], columns), list(met)

    @property
    def is_parquet(self) -> bool:
        return all(part.groups is not None for part in self.parts)

    @cached_property
    def groups(self) -> list[tuple[int, int, int]]:
        """Each row group's file, its number there, and its rows."""
        return [(i, j, rows) for i, part in enumerate(self.parts) for j, rows in enumerate(part.groups or ())]

    @cached_property
    def rows(self) -> int:
        return sum(rows for _, _, rows in self.groups)

    def rows_before(self, group: int) -> int:
        """The number of a row group's first row."""
        return sum(rows for _, _, rows in self.groups[:group])

    @property
    def files(self) -> list[tuple[str, int]]:
        """As a `Table` has them."""
        return [(self.storage.shown(part.path), sum(part.groups or ())) for part in self.parts]

    @property
    def sha256(self) -> str:
        """Of the files' names and versions, since nobody reads all of their bytes."""
        return hashlib.sha256(repr([tuple(part) for part in self.parts]).encode()).hexdigest()

    @cached_property
    def _folders(self) -> pl.DataFrame:
        return partition_columns([Path(part.path) for part in self.parts])

    def glance(self, limits: Limits) -> pl.DataFrame:
        """The first rows. Where those leave a column empty, some of the last show what it holds."""
        filled = [range(index, index + 1) for index, (_, _, rows) in enumerate(self.groups) if rows]

        def read() -> pl.DataFrame:
            frame = next(self._frames(filled[0], _GLANCE, limits))
            if filled[1:] and frame.height in frame.null_count().row(0):
                last = next(self._frames(filled[-1], _GLANCE, limits))
                frame = stacked([aligned(frame, last.columns), aligned(last, frame.columns)])
            held = _stems(frame.columns)
            return stacked([frame], [name for name in self.columns if name not in held])

        return persistently(self.storage, read)

    def narrowed(self, needed: Sequence[str], glance: pl.DataFrame) -> "Manifest":
        """With only the files' columns that hold these of the `glance`'s."""
        own = _stems(needed) & set(self.columns)
        columns = [name for name in glance.columns if _stems([name]) & own]
        return replace(
            self, columns=columns, row_bytes=max(glance[columns].estimated_size() / glance.height, 1)
        )

    def batches(self, groups: range, limits: Limits) -> Iterator[tuple[int, pl.DataFrame]]:
        """The rows of some row groups, a few megabytes at a time, with the number of each batch's first row."""
        first, size = self.rows_before(groups.start), self._batch_rows
        waiting: list[pl.DataFrame] = []
        rows = 0
        for frame in self._frames(groups, size, limits):
            if extra := [name for name in frame.columns if name not in self.columns]:
                detail = f"Only some rows have {quote_all(extra)}. In so large a table, lists must be equally long."
                raise InputError("unequal_parts", detail, "/dataset")
            waiting.append(frame)
            if (rows := rows + frame.height) >= size // 2:
                yield first, stacked(waiting, self.columns)
                first, waiting, rows = first + rows, [], 0
        if rows:
            yield first, stacked(waiting, self.columns)

    def whole(self, limits: Limits) -> Table:
        """All rows in memory."""
        return persistently(
            self.storage, lambda: self._read(limits) if self.is_parquet else self._copy(limits)
        )

    @property
    def _batch_rows(self) -> int:
        return int(min(_BATCH_ROWS, max(_BATCH_BYTES / self.row_bytes, _GLANCE)))

    def _read(self, limits: Limits) -> Table:
        frames, size = [], 0
        for frame in self._frames(range(len(self.groups)), None, limits):
            frames.append(frame)
            require_bytes(size := size + int(frame.estimated_size()), limits)
        frames = as_one_table(
            {self.storage.shown(p.path): f for p, f in zip(self.parts, frames, strict=True)}
        )
        return Table(stacked(frames), self.sha256, self.storage.name, self.files)

    def _copy(self, limits: Limits) -> Table:
        """Other formats cannot be read in pieces, so the usual readers get a copy."""
        require_bytes(sum(part.size for part in self.parts), limits)
        with tempfile.TemporaryDirectory(prefix="booteval-") as folder:
            root = Path(folder, Path(self.storage.root).name or "data")
            for part in self.parts:
                (root / part.path).parent.mkdir(parents=True, exist_ok=True)
                with (
                    self.storage.opened(part.path, part.version) as (file, _),
                    (root / part.path).open("wb") as copy,
                ):
                    shutil.copyfileobj(file, copy, 16 * MIB)
            try:
                return replace(read_source(root, limits), name=self.storage.name, files=())
            except InputError as error:
                detail = error.detail.replace(str(root), self.storage.name.rstrip("/"))
                raise InputError(error.code, detail, error.pointer, error.status) from None

    def _frames(self, groups: range, size: int | None, limits: Limits) -> Iterator[pl.DataFrame]:
        wanted = _stems(self.columns)
        for index, own in groupby(self.groups[groups.start : groups.stop], lambda group: group[0]):
            part, numbers = self.parts[index], [number for _, number, rows in own if rows]
            rows = sum((part.groups or ())[number] for number in numbers)
            at_once = self.storage.remote and size != _GLANCE and rows * self.row_bytes <= _FETCHED_BYTES
            with _opened(self.storage, part.path, part.version) as (file, _):
                for read in read_row_groups(file, numbers, wanted, size, at_once, limits):
                    frame = aligned(read, self.columns)
                    folders = (c for c in self._folders if c.name not in frame.schema and c.name in wanted)
                    yield frame.hstack([column.new_from_index(index, frame.height) for column in folders])


def _stems(columns: Sequence[str]) -> set[str]:
    """The names that these may have in a file, since `y_score` is spread over `y_score.0` and so on."""
    return {name[:end] for name in columns for end, letter in enumerate(f"{name}.") if letter == "."}


def _files_agree(
    storage: Storage, paths: Sequence[str], folders: pl.DataFrame, values: Label | list[Label], limits: Limits
) -> bool:
    """Whether the folders' one column says what the files do. A file's own column of that name is the one that counts.

    The first rows of one file that has the `values` are taken to show it.
    """
    name, index = folders.columns[0], int(may_match(folders, {folders.columns[0]: values}).argmax())

    def read() -> bool:
        part, names = _pin(storage, paths[index])
        if not any(part.groups or ()) or not look_up(names, name):
            return True
        rows = Manifest(storage, [part], [name]).glance(limits)
        return bool(may_match(rows, {name: str(folders[index, 0])}).all())

    return persistently(storage, read)


def _pin(storage: Storage, path: str) -> tuple[Part, list[str]]:
    with _opened(storage, path) as (file, version):
        if file.read(len(PARQUET_MARK)) != PARQUET_MARK:
            return Part(path, version, file.size(), None if file.size() else []), []
        metadata: Any = pq.read_metadata(file)
        groups = [metadata.row_group(index).num_rows for index in range(metadata.num_row_groups)]
        names = [column_name(name, i) for i, name in enumerate(metadata.schema.to_arrow_schema().names)]
        return Part(path, version, file.size(), groups), names


@contextmanager
def _opened(storage: Storage, path: str, version: str | None = None) -> Iterator[tuple[Any, str]]:
    with storage.opened(path, version) as opened:
        try:
            with blaming_damage("Parquet"):
                yield opened
        except InputError as error:
            raise naming(storage.shown(path), error) from None
