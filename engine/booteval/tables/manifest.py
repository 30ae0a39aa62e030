"""A table as pinned files, from which any process reads only the row groups and columns that it needs."""

import hashlib
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress, groupby
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from booteval.errors import InputError, quote, quote_all
from booteval.limits import MIB, Limits
from booteval.schema.request import Where
from booteval.tables.columns import look_up, spellings
from booteval.tables.frames import column_name, no_rows, require_bytes, require_shape
from booteval.tables.labels import label_key
from booteval.tables.listing import DataFile, TableFiles
from booteval.tables.options import USUAL, ReadOptions
from booteval.tables.partitions import partition_columns, with_partition
from booteval.tables.paths import PARQUET_MARK, Partition, naming
from booteval.tables.readers.arrow_files import read_row_groups
from booteval.tables.readers.files import blaming_damage, read_file
from booteval.tables.readers.parts import aligned, aligned_with_widest, read_parts, renamed_columns, stacked
from booteval.tables.selection import matching
from booteval.tables.storage import Storage, may_pass, persistently
from booteval.tables.table import Table

T = TypeVar("T")

_FIRST_ROWS = 1024
_BATCH_ROWS, _BATCH_BYTES = 1 << 19, 32 * MIB
_FETCHED_BYTES = 256 * MIB
_CONCURRENT_REQUESTS = 16


class PinnedFile(NamedTuple):
    """One file as it was when the job began, in values that JSON can hold. The first fields are a `DataFile`'s."""

    steps: Sequence[str]
    name: str
    path: str
    partition: Partition
    version: str
    size: int
    groups: list[int] | None
    """The rows of each row group, or None unless it is Parquet."""
    renames: dict[str, str] | None = None
    """Where a table's log renames or drops columns: the current name of each that counts."""


@dataclass(frozen=True)
class Manifest:
    """The files in the order of their listing. Their row groups are numbered through, and so are their rows."""

    storage: Storage
    parts: Sequence[PinnedFile]
    columns: Sequence[str] = ()
    """Those to read, by their names in a `Table`."""
    row_bytes: float = 8.0
    versions: Mapping[str, str] = field(default_factory=dict)
    faulty_columns: Mapping[str, InputError] = field(default_factory=dict)
    """These two are as in a `Table`."""

    @classmethod
    def of(cls, storage: Storage, listed: TableFiles) -> "Manifest":
        """Pin the listed files. Those without rows are left out."""
        pinned = _for_each(storage, listed.files, lambda file: _pin(storage, file))
        pinned = [(part, names) for part, names in pinned if part.groups is None or any(part.groups)]
        if not pinned:
            raise no_rows()
        logs = {id(file.columns): file.columns for file in listed.files}.values()
        faulty = {} if all(logs) else renamed_columns({part.name: names for part, names in pinned})
        for name, reason in (item for log in logs if log for item in log.unreadable.items()):
            detail = f"Column {quote(name)} of {storage.name!r} cannot be read exactly, since {reason}."
            faulty[name] = InputError("versioned_table", f"{detail} Export it as plain Parquet.", "/dataset")
        widest = max((names for _, names in pinned), key=len)
        others = (name for _, names in pinned if names != widest for name in spellings(names, widest))
        columns = dict.fromkeys([*widest, *others, *(name for part, _ in pinned for name in part.partition)])
        parts = [part for part, _ in pinned]
        return cls(storage, parts, list(columns), versions=listed.versions, faulty_columns=faulty)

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
        return [(part.name, sum(part.groups or ())) for part in self.parts]

    def table(self, frame: pl.DataFrame) -> Table:
        """Some of the rows, with their origin. The digest is of the files' names and versions, not of their bytes."""
        pins = [("/".join(part.steps), part.version, part.size, part.groups) for part in self.parts]
        digest = hashlib.sha256(repr(pins).encode()).hexdigest()
        return Table(frame, digest, self.storage.name, self.files, self.versions, self.faulty_columns)

    @cached_property
    def _partitions(self) -> pl.DataFrame:
        values = partition_columns([part.partition for part in self.parts])
        return values.select(pl.selectors.by_name(set(values.columns) & _stems(self.columns)))

    def first_rows(self, limits: Limits) -> pl.DataFrame:
        """Enough to show the columns' types. Where they leave a column empty, some of the last rows are added."""
        filled = [range(index, index + 1) for index, (_, _, rows) in enumerate(self.groups) if rows]

        def read() -> pl.DataFrame:
            frame = next(self._frames(filled[0], _FIRST_ROWS, limits))
            if filled[1:] and frame.height in frame.null_count().row(0):
                last = next(self._frames(filled[-1], _FIRST_ROWS, limits))
                frame = stacked([aligned(frame, last.columns), aligned(last, frame.columns)])
            held = _stems(frame.columns)
            return stacked([frame], [name for name in self.columns if name not in held])

        return persistently(self.storage, read)

    def narrowed(self, needed: Sequence[str], first_rows: pl.DataFrame) -> "Manifest":
        """With only those of the files' columns that hold the `needed` columns of its `first_rows`."""
        stored = _stems(needed) & set(self.columns)
        columns = [name for name in first_rows.columns if _stems([name]) & stored]
        row_bytes = max(first_rows[columns].estimated_size() / first_rows.height, 1)
        return replace(self, columns=columns, row_bytes=row_bytes)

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

    def whole(self, limits: Limits, options: ReadOptions = USUAL) -> Table:
        """All rows in memory."""
        if not self.is_parquet:
            return persistently(self.storage, lambda: self._read_copies(limits, options))
        wanted = [self.columns[index] for index in options.positions(self.columns)]
        require_shape(self.rows, len(wanted), limits)
        frame = persistently(self.storage, lambda: replace(self, columns=wanted)._read_all(limits))
        return self.table(
            frame.with_columns(pl.lit(None).alias(name) for name in self.columns if name not in wanted)
        )

    @property
    def _batch_rows(self) -> int:
        return int(min(_BATCH_ROWS, max(_BATCH_BYTES / self.row_bytes, _FIRST_ROWS)))

    def _read_all(self, limits: Limits) -> pl.DataFrame:
        frames, size = [], 0
        for frame in self._frames(range(len(self.groups)), None, limits):
            frames.append(frame)
            require_bytes(size := size + int(frame.estimated_size()), limits)
        return stacked(aligned_with_widest(frames))

    def _read_copies(self, limits: Limits, options: ReadOptions) -> Table:
        """Other formats cannot be read in pieces, so the usual readers get a copy of each file."""
        require_bytes(sum(part.size for part in self.parts), limits)
        with tempfile.TemporaryDirectory(prefix="booteval-") as folder:
            copies = []
            for index, part in enumerate(self.parts):
                path = Path(folder, str(index), *Path(part.path).parts[-2:])  # a log's names hold its task
                path.parent.mkdir(parents=True)
                with (
                    self.storage.opened(part.path, part.name, part.version) as (file, _),
                    path.open("wb") as copy,
                ):
                    shutil.copyfileobj(file, copy, 16 * MIB)
                copies.append(DataFile(tuple(part.steps), part.name, str(path), part.partition))
            table = (
                read_parts(copies, limits, options) if copies[0].steps else read_file(path, limits, options)
            )
        return replace(table, name=self.storage.name, versions=self.versions)

    def _frames(self, groups: range, size: int | None, limits: Limits) -> Iterator[pl.DataFrame]:
        wanted = _stems(self.columns)
        for index, in_file in groupby(self.groups[groups.start : groups.stop], lambda group: group[0]):
            part, numbers = self.parts[index], [number for _, number, rows in in_file if rows]
            rows = sum((part.groups or ())[number] for number in numbers)
            at_once = self.storage.remote and size != _FIRST_ROWS and rows * self.row_bytes <= _FETCHED_BYTES
            renames = part.renames
            stored = wanted if renames is None else {old for old, new in renames.items() if new in wanted}
            with _opened(self.storage, part.path, part.name, part.version) as (file, _):
                for frame in read_row_groups(file, numbers, stored, size, at_once, limits):
                    current = frame if renames is None else _renamed(frame, renames)
                    yield with_partition(aligned(current, self.columns), self._partitions, index)


def keep_partitions(storage: Storage, listed: TableFiles, where: Where) -> tuple[TableFiles, list[str]]:
    """Without the files whose partition `where` excludes. Also names the conditions that all rows then meet."""
    files = listed.files
    values = partition_columns([file.partition for file in files])
    everywhere = [name for name in values.columns if all(name in file.partition for file in files)]

    def all_agree(column: str) -> bool:
        return all(_for_each(storage, files, lambda file: _agrees_with_folder(storage, file, column)))

    met = {name: where[name] for name in where if (column := look_up(everywhere, name)) and all_agree(column)}
    return replace(listed, files=list(compress(files, matching(values, met)))) if met else listed, list(met)


def _for_each(storage: Storage, files: Sequence[DataFile], read: Callable[[DataFile], T]) -> list[T]:
    with ThreadPoolExecutor(_CONCURRENT_REQUESTS if storage.remote else 1) as pool:
        return list(pool.map(lambda file: persistently(storage, lambda: read(file)), files))


def _renamed(frame: pl.DataFrame, renames: Mapping[str, str]) -> pl.DataFrame:
    """The columns that count, under their current names. One that was spread out keeps its ending, such as `.0`."""
    stems = {name: max(_stems([name]) & renames.keys(), key=len, default=None) for name in frame.columns}
    columns = [frame[name].alias(renames[stem] + name[len(stem) :]) for name, stem in stems.items() if stem]
    return pl.DataFrame(columns, height=frame.height)


def _stems(columns: Sequence[str]) -> set[str]:
    """The names that these may have in a file, since `y_score` is spread over `y_score.0` and so on."""
    return {name[:end] for name in columns for end, letter in enumerate(f"{name}.") if letter == "."}


def _agrees_with_folder(storage: Storage, file: DataFile, column: str) -> bool:
    """Whether all of a file's rows have its partition's value. A column of that name in the file counts first."""
    if file.columns:  # a table's log vouches for that
        return True
    try:
        with _opened(storage, file.path, file.name) as (content, _):
            if not _is_parquet(content):
                return False
            names = pq.read_schema(content).names
            if not (name := look_up(names, column)):
                return True
            batches = pq.ParquetFile(content, read_dictionary=[name]).iter_batches(
                _BATCH_ROWS, columns=[name]
            )
            values = (value for batch in batches for value in batch[name].unique().to_pylist())
            return all(_key(value) == _key(file.partition[column]) for value in values)
    except InputError:  # it has only its folder to go by, and fails the job if that is kept
        return True
    except OSError as error:
        if may_pass(error):
            raise
        return True


def _is_parquet(content: Any) -> bool:
    """PyArrow puts S3's error into the buffer of the read. In one of four bytes, any refusal looks like an outage."""
    return bool(content.read(4096).startswith(PARQUET_MARK))


def _key(value: object) -> object:
    return None if value is None else label_key(str(value))


def _pin(storage: Storage, file: DataFile) -> tuple[PinnedFile, list[str]]:
    """A file as it is now, and the current names of its columns."""
    with _opened(storage, file.path, file.name) as (content, version):
        part = PinnedFile(file.steps, file.name, file.path, file.partition, version, content.size(), None)
        if not _is_parquet(content) and not file.columns:
            return part, []
        metadata = pq.read_metadata(content)
        part = part._replace(groups=[metadata.row_group(i).num_rows for i in range(metadata.num_row_groups)])
        fields = {column_name(each.name, i): each for i, each in enumerate(metadata.schema.to_arrow_schema())}
    if not file.columns:
        return part, list(fields)
    current = {name: file.columns.current_name(each.name, _field_id(each)) for name, each in fields.items()}
    renames = {old: new for old, new in current.items() if new}
    is_unchanged = all(old == new for old, new in current.items())
    return part if is_unchanged else part._replace(renames=renames), list(renames.values())


def _field_id(column: pa.Field) -> int | None:
    stored = (column.metadata or {}).get(b"PARQUET:field_id")
    return None if stored is None else int(stored)


@contextmanager
def _opened(storage: Storage, path: str, name: str, version: str | None = None) -> Iterator[tuple[Any, str]]:
    with storage.opened(path, name, version) as opened:
        try:
            with blaming_damage("Parquet"):
                yield opened
        except InputError as error:
            raise naming(name, error) from None
