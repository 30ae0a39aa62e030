"""A disk or a bucket of S3: what its folders hold, and its files as they were when a job first saw them."""

import errno
import logging
import math
import os
import posixpath
import re
import time
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple, TypeVar
from urllib.parse import quote, urlencode

from booteval.errors import InputError
from booteval.tables.addresses import Address, is_url

T = TypeVar("T")

PAUSES = (0.5, 1, 2, 4, 8, 16)
"""In seconds, between the tries of a storage that fails."""
PATIENCE_SECONDS = 30
"""From the first failure. A storage that hangs makes each try long."""
_LASTING = {errno.EACCES, errno.EPERM, errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.ENAMETOOLONG}
_S3_OUTAGE = re.compile(
    r"AWS Error (NETWORK_CONNECTION|REQUEST_TIMEOUT|SLOW_DOWN|THROTTLING|INTERNAL_FAILURE|SERVICE_UNAVAILABLE)"
    r"|HTTP status (5\d\d|408|429)"
)
_S3_REMEDIES = {
    r"curlCode: (60|77)\b": "If your own authority signed the certificate, name its PEM file in AWS_CA_BUNDLE.",
    r"not valid for the object's (storage class|access tier)": "An object is archived. Restore it first.",
    # PyArrow does not always pass on S3's reason for refusing a download.
    r"ACCESS_DENIED during GetObject": "The credentials may not read an object, or it is archived.",
}


class Entry(NamedTuple):
    """A file or a folder. Of a link, it describes the target."""

    path: PurePosixPath
    is_folder: bool = False
    size: int = 0
    is_link: bool = False


class Storage(ABC):
    """Where one table lies. Paths are absolute on a disk, and start with the bucket in S3."""

    remote: bool

    def __init__(self, name: str, path: str, allowed: Sequence[str] | None) -> None:
        self.name = name
        """The path, pattern or URL, as the caller wrote it."""
        self.path = PurePosixPath(path)
        self._allowed = allowed

    @abstractmethod
    def entry(self, path: PurePosixPath) -> Entry | None:
        """What is at a path, if anything."""

    @abstractmethod
    def entries(self, folder: PurePosixPath) -> list[Entry]:
        """What a folder holds. Nothing, if there is no such folder."""

    def entries_below(self, root: PurePosixPath) -> Callable[[PurePosixPath], list[Entry]]:
        """`entries`, for a caller who will ask for many of the folders under `root`."""
        return self.entries

    @abstractmethod
    def resolve(self, path: PurePosixPath) -> PurePosixPath:
        """Where a path leads once its links and its `..` are followed."""

    @abstractmethod
    def locate(self, url: str) -> PurePosixPath | None:
        """The path of a URL in a table's log, unless it lies on another kind of storage."""

    @abstractmethod
    def _open(self, path: PurePosixPath) -> tuple[Any, str]:
        """The open file of PyArrow, and what tells this version of it from any other."""

    def allows(self, path: PurePosixPath) -> bool:
        """Whether a path, with its links resolved, is in one of the places that the operator has listed."""
        return self._allowed is None or any(map(path.is_relative_to, self._allowed))

    def permitted(self, path: PurePosixPath, name: str) -> PurePosixPath:
        """The resolved path, which must be allowed. An error shows only the `name`."""
        if not self.allows(resolved := self.resolve(path)):
            detail = f"{name!r} leads out of the places in BOOTEVAL_SOURCES."
            raise InputError("source_not_allowed", detail, "/dataset")
        return resolved

    def read(self, path: PurePosixPath) -> bytes:
        """A small file, such as one of a table's log."""
        with self._open(self.permitted(path, self.name))[0] as file:
            return bytes(file.read())

    @contextmanager
    def opened(self, path: str, name: str, version: str | None = None) -> Iterator[tuple[Any, str]]:
        """A file and its version, which must be the one given, and still be so once the file has been read."""
        file, version = self._open_version(path, name, version)
        try:
            with file:
                yield file, version
        except Exception:  # which a change may have caused
            self._open_version(path, name, version)[0].close()
            raise
        self._open_version(path, name, version)[0].close()

    def _open_version(self, path: str, name: str, version: str | None) -> tuple[Any, str]:
        try:
            file, current = self._open(self.permitted(PurePosixPath(path), name))
            if version in (None, current):
                return file, current
            file.close()
            fate = "has changed"
        except FileNotFoundError:
            if version is None:
                detail = f"{name!r} is listed as a part of the table, but is missing. Restore it."
                raise InputError("unreadable_source", detail, "/dataset") from None
            fate = "is gone"
        detail = f"{name!r} {fate} since the job began. Send it again once the files are at rest."
        raise InputError("source_changed", detail, "/dataset", 409)


class Disk(Storage):
    """Folders are listed by Python, since PyArrow's listing hides which names are links, and omits dead ones."""

    remote = False

    def entry(self, path: PurePosixPath) -> Entry | None:
        if not os.path.exists(path):
            return None
        return Entry(path, os.path.isdir(path), os.path.getsize(path))

    def entries(self, folder: PurePosixPath) -> list[Entry]:
        if not os.path.isdir(folder):
            return []
        with os.scandir(folder) as children:
            return [
                Entry(folder / e.name, e.is_dir(), e.is_file() and e.stat().st_size, e.is_symlink())
                for e in children
                if e.is_symlink() or e.is_dir() or e.is_file()
            ]

    def resolve(self, path: PurePosixPath) -> PurePosixPath:
        return PurePosixPath(os.path.realpath(path))

    def locate(self, url: str) -> PurePosixPath | None:
        match = re.fullmatch(r"(?:file:)?/+(.*)", url)
        return self.resolve(PurePosixPath("/", match[1])) if match else None

    def _open(self, path: PurePosixPath) -> tuple[Any, str]:
        import pyarrow as pa

        file = pa.OSFile(str(path))
        status = os.fstat(file.fileno())
        if self.resolve(path) != path or not os.path.samestat(status, os.lstat(path)):
            file.close()  # a link was swapped in after the path was checked
            raise FileNotFoundError(path)
        return file, f"{status.st_size} {status.st_mtime_ns}"


class Bucket(Storage):
    """S3, or a store that speaks its protocol."""

    remote = True

    def entry(self, path: PurePosixPath) -> Entry | None:
        from pyarrow.fs import FileType

        try:
            info = self._file_system(path).get_file_info(str(path))
        except OSError as error:  # S3 says of no key that it is missing to those who may list only a prefix
            if _is_refused(error) and self.entries(path):
                return Entry(path, is_folder=True)
            raise
        if info.type == FileType.NotFound:
            return None
        if path == self.path and (self.name.endswith("/") or not info.size):  # an object may mark a folder
            return Entry(path, is_folder=True)
        return Entry(path, not info.is_file, info.size or 0)

    def entries(self, folder: PurePosixPath) -> list[Entry]:
        return self._list(folder, recursive=False)

    def entries_below(self, root: PurePosixPath) -> Callable[[PurePosixPath], list[Entry]]:
        """One request lists a thousand objects, in however many folders."""
        folders: dict[PurePosixPath, set[Entry]] = defaultdict(set)
        for entry in self._list(root, recursive=True):
            while entry.path != root and entry not in folders[entry.path.parent]:
                folders[entry.path.parent].add(entry)
                entry = Entry(entry.path.parent, is_folder=True)
        return lambda folder: list(folders[folder])

    def resolve(self, path: PurePosixPath) -> PurePosixPath:
        return PurePosixPath(posixpath.normpath(path))

    def locate(self, url: str) -> PurePosixPath | None:
        match = re.fullmatch(r"s3[an]?://([\w.-]+/.+)", url)
        return PurePosixPath(match[1]) if match else None

    def _list(self, folder: PurePosixPath, recursive: bool) -> list[Entry]:
        from pyarrow.fs import FileSelector

        selector = FileSelector(str(folder), allow_not_found=True, recursive=recursive)
        listed = self._file_system(folder).get_file_info(selector)
        for info in listed:
            if info.size and {"", ".", ".."} & set(info.path.split("/")):
                detail = f"The key of {f's3://{info.path}'!r} has a step that is empty, . or .., so it cannot be read."
                raise InputError("unreadable_source", f"{detail} Copy it to a key without one.", "/dataset")
        return [Entry(PurePosixPath(info.path), not info.is_file, info.size or 0) for info in listed]

    def _open(self, path: PurePosixPath) -> tuple[Any, str]:
        file = self._file_system(path).open_input_file(str(path))
        headers = file.metadata()
        return file, f"{file.size()} {headers.get('ETag', headers.get('Last-Modified', b'')).decode()}"

    def _file_system(self, path: PurePosixPath) -> Any:
        settings = frozenset(item for item in os.environ.items() if item[0].startswith("AWS_"))
        return _connect(path.parts[0], settings, os.getpid())


@lru_cache(maxsize=16)
def _connect(bucket: str, settings: frozenset[tuple[str, str]], _process: int) -> Any:
    """PyArrow finds the credentials, the region and the endpoint as AWS's tools do, but not the authority."""
    from pyarrow.fs import FileSystem

    options = {"tls_ca_file_path": bundle} if (bundle := dict(settings).get("AWS_CA_BUNDLE")) else {}
    return FileSystem.from_uri(f"s3://{bucket}?{urlencode(options, quote_via=quote)}")[0]


def storage_at(name: str, allowed: Sequence[str] | None = None) -> Storage:
    """That of a path, a pattern or a URL. Nothing outside the `allowed` URLs is read, if there are such."""
    places = [Address.of(url) for url in allowed or ()]
    if is_url(name) and (address := Address.of(name)).bucket:
        return Bucket(name, address.path, None if allowed is None else [p.path for p in places if p.bucket])
    folders = [os.path.realpath(place.path) for place in places if not place.bucket]
    path = Address.of(name).path if is_url(name) else str(Path(name).absolute())
    return Disk(name, path, None if allowed is None else folders)


def unless_refused(look: Callable[[PurePosixPath], T], path: PurePosixPath) -> T | None:
    """None if the caller may not look there. Their rights need not reach beyond the place that they name."""
    try:
        return look(path)
    except OSError as error:
        if _is_refused(error):
            return None
        raise


def _is_refused(error: OSError) -> bool:
    return isinstance(error, PermissionError) or "ACCESS_DENIED" in str(error)


def may_pass(error: OSError) -> bool:
    """Whether a storage's error is an outage, and no answer that would be the same next time."""
    if error.errno:
        return error.errno not in _LASTING
    return bool(_S3_OUTAGE.search(str(error))) and not _remedies(error)


def _remedies(error: OSError) -> list[str]:
    return [remedy for sign, remedy in _S3_REMEDIES.items() if re.search(sign, str(error))]


def persistently(storage: Storage, read: Callable[[], T]) -> T:
    """Start `read` again, for about half a minute, while the storage fails in a way that may pass."""
    pauses, deadline = iter(PAUSES), math.inf
    while True:
        try:
            return read()
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno else error
            detail = " ".join([f"Cannot read {storage.name!r}: {cause}", *_remedies(error)])
            if not may_pass(error):
                raise InputError("unreadable_source", detail, "/dataset") from None
            deadline = min(deadline, time.monotonic() + PATIENCE_SECONDS)
            if (pause := next(pauses, None)) is None or time.monotonic() > deadline:
                raise InputError("source_unavailable", detail, "/dataset", 503) from None
            # The log names no path, which may be data.
            logging.getLogger("booteval").warning("the storage failed, and is tried again")
            time.sleep(pause)
