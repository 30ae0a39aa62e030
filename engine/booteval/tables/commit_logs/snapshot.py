"""What a table's log says of its current version."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from booteval.errors import InputError
from booteval.tables.paths import Partition

ICEBERG_METADATA = re.compile(r"v?(?P<number>\d+)(-[\w-]+)?(\.gz)?\.metadata\.json(\.gz)?")
"""The name of the file that each commit adds to an Iceberg table's `metadata/`."""


@dataclass(frozen=True)
class StoredColumns:
    """A table's columns, by what its files call them. A file's other columns have been dropped."""

    by_name: Mapping[str, str]
    by_id: Mapping[int, str] = field(default_factory=dict)
    """Parquet's field ids. They count before names, where the table and the file have them."""
    unreadable: Mapping[str, str] = field(default_factory=dict)
    """The columns that cannot be read exactly, each with the reason."""

    def current_name(self, stored: str, field_id: int | None) -> str | None:
        """What a file's column is called today."""
        return self.by_id.get(field_id) if self.by_id and field_id is not None else self.by_name.get(stored)


@dataclass(frozen=True)
class Snapshot:
    """The files of one version in the order in which they were written, each with its partition."""

    version: str
    """Such as `Delta version 3`."""
    files: Mapping[PurePosixPath, Partition]
    columns: StoredColumns | None = None


def refusal(name: str, kind: str, cause: str, remedy: str = "") -> InputError:
    """The error for a table of which the current rows cannot be told exactly. `kind` is such as "a Delta"."""
    remedy = remedy or "Export its current version as plain Parquet."
    return InputError("versioned_table", f"{name!r} belongs to {kind} table {cause}. {remedy}", "/dataset")
