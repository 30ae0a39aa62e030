"""Which files are the table that a path, a pattern or a URL names. Every reader of several files asks here."""

import glob
import os
import posixpath
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cache, reduce
from itertools import takewhile
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from booteval.errors import InputError
from booteval.limits import Limits
from booteval.tables.addresses import is_url
from booteval.tables.commit_logs.formats import LOGS, log_in, read_log
from booteval.tables.commit_logs.snapshot import ICEBERG_METADATA, StoredColumns, refusal
from booteval.tables.commit_logs.spark import committed_in
from booteval.tables.logs import HARNESS_FILE, LOG_FILE
from booteval.tables.paths import Partition, partition_of
from booteval.tables.storage import Disk, Entry, Storage, persistently, unless_refused

_NO_DATA = (".crc", ".md", ".log", ".yaml", ".yml", "._COPYING_", "_$folder$")
_BESIDE_EVALUATION_LOGS = (".json", ".txt", ".html", "")
_LINE_FORMATS = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson")

Steps = tuple[str, ...]
"""The names that lead from the folder which the caller named to a file or folder."""
Patterns = frozenset[Steps]
"""What is left to match of a pattern. `**` leaves several possibilities."""
_MATCHED: Steps = ()


class DataFile(NamedTuple):
    """One of a table's files."""

    steps: Steps
    name: str
    """For messages: as the caller would write it."""
    path: str
    """As its storage takes it."""
    partition: Partition
    columns: StoredColumns | None = None
    """Set if a Delta or Iceberg table's log lists it."""


@dataclass
class TableFiles:
    """A table's files in the order of their names or of its log, and the version of each log that was read."""

    files: list[DataFile] = field(default_factory=list)
    versions: dict[str, str] = field(default_factory=dict)


def list_files(storage: Storage, limits: Limits) -> TableFiles:
    """There is at least one."""
    return persistently(storage, lambda: _Walk(storage, limits).run())


def is_one_file(path: str | os.PathLike[str]) -> bool:
    """Whether a path needs no listing: it is no folder, no pattern and no part of a table with a log."""
    storage = Disk(os.fspath(path), str(Path(path).absolute()), None)
    if not (entry := storage.entry(storage.path)):
        return is_url(path) or not _is_pattern(storage.name)
    target = entry._replace(path=storage.resolve(entry.path))
    return not target.is_folder and not _table_around(storage, target)


class _Walk:
    """Goes through the folders. Links wait until the end, so that what has a name of its own goes by that."""

    def __init__(self, storage: Storage, limits: Limits) -> None:
        self._storage, self._limits = storage, limits
        self._files: dict[PurePosixPath, DataFile] = {}
        self._empty: list[DataFile] = []
        self._finished: set[Steps] = set()
        self._written: dict[str, Steps] = {}
        self._versions: dict[str, str] = {}
        self._visited: set[tuple[PurePosixPath, Patterns]] = set()
        self._links: deque[tuple[Entry, Steps, Patterns]] = deque()
        self._read_log = cache(lambda root, log: read_log(storage, root, log))
        self._root, self._pattern = _split(storage)
        written = storage.name.rstrip("/") or "/"
        self._shown_root = reduce(lambda name, _: posixpath.dirname(name), self._pattern, written)
        self._entries: Callable[[PurePosixPath], list[Entry]] = storage.entries

    def run(self) -> TableFiles:
        storage = self._storage
        if root := storage.entry(storage.permitted(self._root, storage.name)):
            self._enter(root, (), frozenset([self._pattern]), self._root)
        while self._links:
            link, steps, patterns = self._links.popleft()
            target = storage.entry(storage.permitted(link.path, self._shown(steps)))
            if not target:
                detail = f"{self._shown(steps)!r} is a link to nothing. Restore its target, or remove it."
                raise InputError("unreadable_file", detail)
            if target.path not in self._files:
                self._enter(target, steps, patterns, link.path)
        files = sorted(self._files.values(), key=lambda file: self._written.get(file.path, file.steps))
        if any(_is_evaluation_log(file.steps) for file in files):  # beside which the tools keep summaries
            files = [
                f for f in files if _is_evaluation_log(f.steps) or _suffix(f) not in _BESIDE_EVALUATION_LOGS
            ]
        if not files:
            code = "unreadable_source" if is_url(storage.name) else "unreadable_file"
            raise InputError(code, f"There is no data file in {storage.name!r}.", "/dataset")
        self._require_no_empty_part(files)
        return TableFiles(files, self._versions)

    def _enter(self, entry: Entry, steps: Steps, patterns: Patterns, named: PurePosixPath) -> None:
        """Add what the root or a link, whose own path is `named`, leads to. It may lie anywhere in a table."""
        if table := _table_around(self._storage, entry):
            whole = ICEBERG_METADATA.fullmatch(entry.path.name)
            if not self._add_logged(*table, table[0] if whole else entry.path, steps, patterns):
                cause = "whose current version has no file there"
                raise refusal(self._storage.name, LOGS[table[1]], cause, "Name the whole table.")
        elif entry.is_folder:
            self._entries = self._storage.entries_below(entry.path)
            self._add_folder(entry.path, steps, patterns)
        elif _MATCHED in patterns:
            self._add_file(entry._replace(path=named), steps)

    def _add_folder(
        self, folder: PurePosixPath, steps: Steps, patterns: Patterns, hidden: bool = False
    ) -> None:
        """In a `hidden` one, only evaluation logs count: their folders have models' names, which may start with _."""
        if (folder, patterns) in self._visited:  # links may run in a circle
            return
        self._visited.add((folder, patterns))
        entries = sorted(self._entries(folder), key=lambda entry: ("=" not in entry.path.name, entry))
        names = {entry.path.name for entry in entries}
        if not hidden and (log := log_in(self._storage, folder, names)):
            self._add_logged(folder, log, folder, steps, patterns)
            return
        if "_SUCCESS" in names:
            self._finished.add(steps)
        is_committed = committed_in(self._storage, [] if hidden else [entry.path for entry in entries])
        folders = {entry.path for entry in entries if entry.is_folder}
        for entry in entries:
            name, left = entry.path.name, _after(patterns, entry.path.name)
            is_named = entry.is_folder and any(pattern[:1] == (name,) for pattern in patterns)
            skipped = hidden or (name.startswith(("_", ".")) and "=" not in name and not is_named)
            if not left or (skipped and name.startswith(".")):
                continue
            if entry.is_folder and not entry.is_link:
                self._add_folder(entry.path, (*steps, name), left, skipped)
            elif skipped and not _is_evaluation_log((name,)):
                continue
            elif entry.is_folder or (_is_data(name) and entry.path not in folders and is_committed(name)):
                if entry.is_link and (entry.is_folder or _MATCHED in left or not entry.size):
                    self._links.append((entry, (*steps, name), left))
                elif _MATCHED in left:
                    self._add_file(entry, (*steps, name))

    def _add_logged(
        self, root: PurePosixPath, log: str, place: PurePosixPath, steps: Steps, patterns: Patterns
    ) -> bool:
        """The current files of the table at `root` that lie at `place`. Says whether there are any."""
        snapshot, is_any = self._read_log(root, log), False
        for order, (path, partition) in enumerate(snapshot.files.items()):
            below = PurePosixPath(posixpath.relpath(f"/{path}", f"/{place}")).parts
            if (place == root or below[:1] != ("..",)) and _MATCHED in reduce(_after, below, patterns):
                file = self._data_file(path, (*steps, *below))
                above = file.partition if not snapshot.columns else partition_of(steps)
                self._keep(file._replace(partition=above | partition, columns=snapshot.columns))
                self._written[file.path] = (*steps, f"{order:012}")  # their names are random
                is_any = True
        if is_any:
            self._versions[self._shown(steps)] = snapshot.version
        return is_any

    def _add_file(self, entry: Entry, steps: Steps) -> None:
        file = self._data_file(entry.path, steps)
        if entry.size or not steps:
            self._keep(file)
        else:
            self._empty.append(file)

    def _keep(self, file: DataFile) -> None:
        self._files.setdefault(PurePosixPath(file.path), file)
        remedy = "Name a part of them, or merge some."
        self._limits.require("max_source_files", len(self._files), "files", "/dataset", remedy)

    def _data_file(self, path: PurePosixPath, steps: Steps) -> DataFile:
        """A pattern spells out its partitions, as in `split=test/*.csv`, so those before its first `*` count too."""
        name = self._shown(steps)
        return DataFile(
            steps, name, str(path), partition_of(name.split("/")[:-1] if self._pattern else steps[:-1])
        )

    def _shown(self, steps: Steps) -> str:
        return posixpath.join(self._shown_root, *steps)

    def _require_no_empty_part(self, files: Sequence[DataFile]) -> None:
        """A file of no bytes is a marker, unless it is named like the parts. Only lines of text can be that short."""
        suffixes = {".parquet", *map(_suffix, files)}
        for file in self._empty:
            is_finished = any(file.steps[:depth] in self._finished for depth in range(len(file.steps)))
            if _suffix(file) in suffixes and not (_suffix(file) in _LINE_FORMATS and is_finished):
                detail = f"{file.name!r} has no bytes, so its rows may be lost. Copy it again, or remove it."
                raise InputError("damaged_file", detail, "/dataset")


def _split(storage: Storage) -> tuple[PurePosixPath, Steps]:
    """The path before the first wildcard, and the pattern from there on. A name that exists is no pattern."""
    written = storage.path.parts if is_url(storage.name) else PurePosixPath(storage.name).parts
    pattern = written[len(list(takewhile(lambda step: not _is_pattern(step), written))) :]
    if not pattern or unless_refused(storage.entry, storage.path) is not None:
        return storage.path, ()
    return storage.path.parents[len(pattern) - 1], pattern


def _table_around(storage: Storage, entry: Entry) -> tuple[PurePosixPath, str] | None:
    """The root and the log of the table that a folder, or one of a table's kinds of file, is in."""
    if entry.is_folder or entry.path.suffix == ".parquet" or ICEBERG_METADATA.fullmatch(entry.path.name):
        for folder in [entry.path] * entry.is_folder + list(entry.path.parents):
            if folder.parts and (log := log_in(storage, folder)):
                return folder, log
    return None


def _is_pattern(text: str) -> bool:
    return glob.escape(text) != text


def _after(patterns: Patterns, name: str) -> Patterns:
    """What is left to match below a file or folder of this name. All that a matched folder holds is matched."""
    left: set[Steps] = set()
    for pattern in patterns:
        if not pattern:
            left.add(pattern)
        elif pattern[0] == "**":
            left |= {pattern, *_after(frozenset([pattern[1:]]), name)}
        elif fnmatchcase(name, pattern[0]):
            left.add(pattern[1:])
    return frozenset([_MATCHED] if _MATCHED in left else left)


def _is_data(name: str) -> bool:
    return not name.endswith(_NO_DATA) and PurePosixPath(name).stem.upper() != "README"


def _is_evaluation_log(steps: Steps) -> bool:
    """Whether lm-evaluation-harness or Inspect has named the file."""
    name = steps[-1] if steps else ""
    harness = HARNESS_FILE.fullmatch(name)
    return bool((harness and harness[2]) or LOG_FILE.fullmatch(name))


def _suffix(file: DataFile) -> str:
    return PurePosixPath(file.name).suffix
