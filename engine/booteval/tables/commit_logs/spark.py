"""The files that Spark's streams and Databricks' jobs have committed. Failed attempts leave others beside them."""

import json
import re
from collections.abc import Callable, Sequence
from itertools import takewhile
from pathlib import PurePosixPath
from urllib.parse import unquote

from booteval.errors import InputError
from booteval.tables.commit_logs.snapshot import Snapshot
from booteval.tables.paths import partition_of
from booteval.tables.storage import Storage

_BATCH = re.compile(r"(\d+)(\.compact)?")
_MARKER = re.compile(r"_(?P<state>started|committed)_(?P<vacuum>vacuum)?(?P<transaction>\d+)")
_TRANSACTION = re.compile(r"tid-(\d+)-")


def read_snapshot(storage: Storage, root: PurePosixPath) -> Snapshot:
    """A stream's `_spark_metadata` has a file for each batch. A compact one repeats all before it."""
    log = root / "_spark_metadata"
    names = (_BATCH.fullmatch(entry.path.name) for entry in storage.entries(log))
    batches = {int(name[1]): name[0] for name in names if name}
    first = max(
        (number for number, name in batches.items() if name.endswith(".compact")), default=min(batches)
    )
    files = {}
    for number in range(first, max(batches) + 1):
        for line in storage.read(log / batches[number]).splitlines()[1:]:  # after the format's version
            record = json.loads(line)
            # The path is absolute, and the table may have been moved since. Below its root there are only partitions.
            *above, name = unquote(record["path"]).split("/")
            partitions = takewhile(lambda step: "=" in step and step not in root.parts, reversed(above))
            folders = list(partitions)[::-1]
            files[root.joinpath(*folders, name)] = partition_of(folders)
            if record.get("action") == "delete":
                del files[root.joinpath(*folders, name)]
    return Snapshot(f"Spark batch {max(batches)}", files)


def committed_in(storage: Storage, paths: Sequence[PurePosixPath]) -> Callable[[str], bool]:
    """Tells by its name whether a file counts, given the `paths` of all that its folder holds.

    Databricks writes `_started_N` and then `_committed_N`, which lists the files added and removed. Its
    VACUUM clears old markers away, so after that a file also counts if its transaction has no marker left.
    """
    markers = {path: match for path in paths if (match := _MARKER.fullmatch(path.name))}
    commits = [path for path, marker in markers.items() if marker["state"] == "committed"]
    added, removed = set(), set()
    for path in commits:
        try:
            commit = json.loads(storage.read(path))
            added.update(commit["added"])
            removed.update(commit["removed"])
        except (ValueError, KeyError, TypeError):
            detail = f"{path.name!r} in {storage.name!r} is damaged, so it is unknown which files count."
            raise InputError("damaged_file", f"{detail} Copy the folder again.", "/dataset") from None
    marked = {marker["transaction"] for marker in markers.values()}
    lists_all = bool(commits) and not any(marker["vacuum"] for marker in markers.values())

    def counts(name: str) -> bool:
        unlisted_counts = not lists_all and marked.isdisjoint(_TRANSACTION.findall(name))
        return name not in removed and (name in added or unlisted_counts)

    return counts
