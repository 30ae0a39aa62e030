"""Which folders are tables with a log, and who reads each kind of log."""

import errno
from collections.abc import Container
from pathlib import PurePosixPath

from booteval.errors import InputError
from booteval.tables.commit_logs.snapshot import ICEBERG_METADATA, Snapshot, refusal
from booteval.tables.storage import Storage, unless_refused

LOGS = {
    ".hoodie": "a Hudi",
    ".hoodie_partition_metadata": "a Hudi",
    "_delta_log": "a Delta",
    "metadata": "an Iceberg",
    "_spark_metadata": "a Spark streaming",
}
"""What marks a table's folder. Where there are several, the first counts."""


def log_in(storage: Storage, folder: PurePosixPath, names: Container[str] | None = None) -> str | None:
    """The key in `LOGS` of the folder's log, if it has one. `names` are what it holds, where that is known."""
    for log in LOGS:
        if names is not None and log not in names:
            continue
        if log == "metadata":
            entries = unless_refused(storage.entries, folder / log) or ()
            if any(ICEBERG_METADATA.fullmatch(entry.path.name) for entry in entries):
                return log
        elif names is not None or unless_refused(storage.entry, folder / log) is not None:
            return log
    return None


def read_log(storage: Storage, root: PurePosixPath, log: str) -> Snapshot:
    """The current version of the table at `root`."""
    if not storage.allows(root):
        remedy = "The operator must list the table's top folder there."
        raise refusal(storage.name, LOGS[log], "whose log lies outside BOOTEVAL_SOURCES", remedy)
    try:
        match log:
            case "_delta_log":
                from booteval.tables.commit_logs.delta import read_snapshot
            case "metadata":
                from booteval.tables.commit_logs.iceberg import read_snapshot
            case "_spark_metadata":
                from booteval.tables.commit_logs.spark import read_snapshot
            case _:
                raise refusal(
                    storage.name, LOGS[log], "that also keeps replaced rows, and whose log is not read"
                )
        return read_snapshot(storage, root)
    except ImportError:
        remedy = "Install booteval with its extra lakehouse."
        raise refusal(storage.name, LOGS[log], "that needs a further library", remedy) from None
    except InputError:
        raise
    except Exception as error:  # the libraries fail on a damaged log with errors of every class
        if isinstance(error, OSError) and (error.errno not in (None, errno.ENOENT) or "AWS" in str(error)):
            raise  # the disk or S3 has failed
        cause = "whose log is damaged, incomplete or of a later version"
        raise refusal(storage.name, LOGS[log], cause) from error
