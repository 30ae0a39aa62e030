"""The current version of a Delta table."""

import json
import tempfile
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
from deltalake import DeltaTable

from booteval.tables.commit_logs.snapshot import Snapshot, StoredColumns, refusal
from booteval.tables.storage import Storage

_KIND = "a Delta"
_READER_FEATURES = {
    "columnMapping",
    "deletionVectors",  # as long as no file has one
    "timestampNtz",
    "typeWidening",
    "v2Checkpoint",
    "vacuumProtocolCheck",
    "variantType",
}
"""Those with which the Parquet files can still be read as they are."""


def read_snapshot(storage: Storage, root: PurePosixPath) -> Snapshot:
    """`deltalake` gets a copy of the log, so that only `storage` holds credentials and decides what may be read."""
    with tempfile.TemporaryDirectory(prefix="booteval-") as folder:
        _copy_log(storage, root / "_delta_log", Path(folder, "_delta_log"))
        table = DeltaTable(folder)
        features = set(table.protocol().reader_features or ())
        if unknown := sorted(features - _READER_FEATURES):
            raise refusal(storage.name, _KIND, f"with the feature {unknown[0]}, which is not read")
        actions = pa.table(table.get_add_actions())
        version, columns = table.version(), _columns(table)
    if "deletionVectors" in features and actions["deletion_vector"].null_count < len(actions):
        remedy = "Apply them with REORG TABLE … APPLY (PURGE), or export the table as plain Parquet."
        raise refusal(storage.name, _KIND, "with deletion vectors, which are not read", remedy)
    files = {}
    needed = actions.select({"modification_time", "path", "partition"}.intersection(actions.column_names))
    for action in sorted(
        needed.to_pylist(), key=lambda action: (action["modification_time"], action["path"])
    ):
        url = unquote(action["path"])
        if not (path := storage.locate(url) if ":/" in url or url.startswith("/") else root / url):
            raise refusal(storage.name, _KIND, "whose files lie on another storage")
        files[path] = {name: _text(value) for name, value in action.get("partition", {}).items()}
    return Snapshot(f"Delta version {version}", files, columns)


def _copy_log(storage: Storage, log: PurePosixPath, copy: Path) -> None:
    """From the last checkpoint on, which sums up all before it."""
    names, last = {entry.path.name for entry in storage.entries(log)}, "_last_checkpoint"
    first = json.loads(storage.read(log / last))["version"] if last in names else 0
    paths = [log / name for name in names if name[:1].isdigit() and name >= f"{first:020}"]
    if "_sidecars" in names:
        paths += [entry.path for entry in storage.entries(log / "_sidecars")]
    (copy / "_sidecars").mkdir(parents=True)
    for path in paths:
        if path.suffix in (".json", ".parquet"):
            (copy / path.relative_to(log)).write_bytes(storage.read(path))


def _columns(table: DeltaTable) -> StoredColumns:
    metadata, fields = table.metadata(), json.loads(table.schema().to_json())["fields"]
    fields = [field for field in fields if field["name"] not in metadata.partition_columns]
    mode = metadata.configuration.get("delta.columnMapping.mode", "none")
    if mode == "none":
        return StoredColumns({field["name"]: field["name"] for field in fields})
    return StoredColumns(
        {field["metadata"]["delta.columnMapping.physicalName"]: field["name"] for field in fields},
        {field["metadata"]["delta.columnMapping.id"]: field["name"] for field in fields if mode == "id"},
        {
            field["name"]: "its inner fields have other names in the files"
            for field in fields
            if _is_renamed(field["type"])
        },
    )


def _is_renamed(dtype: Any) -> bool:
    """Whether a type holds a field whose name differs from that in the files."""
    if not isinstance(dtype, dict):
        return False
    return any(
        field["metadata"]["delta.columnMapping.physicalName"] != field["name"] or _is_renamed(field["type"])
        for field in dtype.get("fields", ())
    ) or any(map(_is_renamed, dtype.values()))


def _text(value: object) -> str | None:
    """As a folder's name would spell it."""
    return None if value is None else str(value).lower() if isinstance(value, bool) else str(value)
