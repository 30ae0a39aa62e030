"""The current snapshot of an Iceberg table."""

import gzip
import io
from pathlib import PurePosixPath
from typing import NoReturn

from pyiceberg.io import FileIO, InputFile
from pyiceberg.manifest import DataFile, DataFileContent, FileFormat
from pyiceberg.schema import index_name_by_id
from pyiceberg.table.metadata import TableMetadata, TableMetadataUtil
from pyiceberg.transforms import IdentityTransform

from booteval.tables.commit_logs.snapshot import ICEBERG_METADATA, Snapshot, StoredColumns, refusal
from booteval.tables.paths import Partition
from booteval.tables.storage import Storage

_KIND = "an Iceberg"


class _Content(InputFile):
    """A file that has been read, as `pyiceberg` takes it."""

    def __init__(self, location: str, content: bytes) -> None:
        super().__init__(location)
        self._content = content

    def __len__(self) -> int:
        return len(self._content)

    def exists(self) -> bool:
        return True

    def open(self, seekable: bool = True) -> io.BytesIO:
        return io.BytesIO(self._content)


class _StorageIO(FileIO):
    """Reads through `storage`. The default would import, and connect to, whatever a table's properties name."""

    def __init__(self, storage: Storage, root: PurePosixPath, written_at: str) -> None:
        super().__init__()
        self._storage, self._root, self._prefix = storage, root, f"{written_at.rstrip('/')}/"

    def path(self, location: str) -> PurePosixPath:
        """Locations are absolute, so those of a table that was copied or mounted are moved to where it is now."""
        if location.startswith(self._prefix):
            return self._root / location.removeprefix(self._prefix).lstrip("/")
        if not (path := self._storage.locate(location)):
            raise refusal(self._storage.name, _KIND, "whose files lie on another storage")
        return path

    def new_input(self, location: str) -> InputFile:
        return _Content(location, self._storage.read(self.path(location)))

    def new_output(self, location: str) -> NoReturn:
        raise io.UnsupportedOperation("A table is only read.")

    def delete(self, location: object) -> NoReturn:
        raise io.UnsupportedOperation("A table is only read.")


def read_snapshot(storage: Storage, root: PurePosixPath) -> Snapshot:
    """That of the metadata file which the caller names, or else of the table's latest."""
    is_named = ICEBERG_METADATA.fullmatch(storage.path.name)
    path = storage.path if is_named else _latest_metadata(storage, root / "metadata")
    content = storage.read(path)
    metadata = TableMetadataUtil.parse_raw(
        (gzip.decompress(content) if ".gz" in path.suffixes else content).decode()
    )
    table, snapshot, files = _StorageIO(storage, root, metadata.location), metadata.current_snapshot(), {}
    manifests = snapshot.manifests(table) if snapshot else []
    entries = [
        (entry, manifest)
        for manifest in reversed(manifests)
        for entry in manifest.fetch_manifest_entry(table)
    ]
    for entry, manifest in sorted(entries, key=lambda pair: pair[0].sequence_number or 0):
        file = entry.data_file
        if file.content != DataFileContent.DATA:
            remedy = "Rewrite its data files, or export the table as plain Parquet."
            raise refusal(
                storage.name, _KIND, "with delete files or deletion vectors, which are not read", remedy
            )
        if file.file_format != FileFormat.PARQUET:
            raise refusal(storage.name, _KIND, f"of {file.file_format.value} files, which are not read")
        files[table.path(file.file_path)] = _partition(file, manifest.partition_spec_id, metadata)
    return Snapshot(f"Iceberg snapshot {metadata.current_snapshot_id}", files, _columns(metadata))


def _latest_metadata(storage: Storage, folder: PurePosixPath) -> PurePosixPath:
    """Each commit writes a file with the next number. Two with the first or the last number leave it open."""
    names = (ICEBERG_METADATA.fullmatch(entry.path.name) for entry in storage.entries(folder))
    numbered = sorted((int(name["number"]), name[0]) for name in names if name)
    numbers = [number for number, _ in numbered]
    if numbers.count(numbers[-1]) > 1 or numbers.count(0) > 1:
        remedy = "Name the file in metadata/ that its catalog points to."
        raise refusal(storage.name, _KIND, "whose folder does not show which version is current", remedy)
    return folder / numbered[-1][1]


def _partition(file: DataFile, spec_id: int, metadata: TableMetadata) -> Partition:
    """The columns of which a whole file has one value. A file that was adopted from Hive lacks them itself."""
    columns, partition = {column.field_id: column for column in metadata.schema().fields}, {}
    for position, field in enumerate(metadata.specs()[spec_id].fields):
        if isinstance(field.transform, IdentityTransform) and (column := columns.get(field.source_id)):
            value = file.partition[position]
            partition[column.name] = (
                None if value is None else field.transform.to_human_string(column.field_type, value)
            )
    return partition


def _columns(metadata: TableMetadata) -> StoredColumns:
    columns, mapping = metadata.schema().fields, metadata.name_mapping()
    by_id = {column.field_id: column.name for column in columns}
    by_name = {
        name: by_id[field.field_id]
        for field in mapping or ()
        if field.field_id in by_id
        for name in field.names
    }
    unreadable = {
        c.name: "older files leave it to a default" for c in columns if c.initial_default is not None
    }
    for earlier in (
        column for schema in metadata.schemas for column in schema.fields if column.field_id in by_id
    ):
        now = metadata.schema().find_field(earlier.field_id)
        if not index_name_by_id(earlier.field_type).items() <= index_name_by_id(now.field_type).items():
            unreadable[now.name] = "its inner fields have been renamed or dropped"
    return StoredColumns(by_name or {name: name for name in by_id.values()}, by_id, unreadable)
