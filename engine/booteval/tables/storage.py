"""Files on a disk or in S3: listing them, and reading them only as they were when they were first seen."""

import errno
import logging
import math
import os
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from booteval.errors import InputError
from booteval.tables.addresses import Address, is_url
from booteval.tables.paths import (
    folders_around,
    is_data,
    names_parts,
    parts_of,
    require_no_dead_link,
    require_plain,
    require_unversioned,
)

T = TypeVar("T")

PAUSES = (0.5, 1, 2, 4, 8, 16)
"""In seconds, between the tries of a storage that fails."""
PATIENCE_SECONDS = 30
"""From the first failure. A storage that hangs makes each try long."""
_LASTING = {errno.EACCES, errno.EPERM, errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.ENAMETOOLONG}
_S3_REFUSALS = re.compile(
    r"ACCESS_DENIED|NO_SUCH_BUCKET|INVALID_ACCESS_KEY|SIGNATURE_DOES_NOT|status 40[0-4]"
)


class Storage(ABC):
    """The files of one table. Each goes by its path below `root`."""

    name: str
    """As the caller wrote it."""
    root: str
    remote = False

    @abstractmethod
    def files(self) -> Iterator[str]:
        """The data files, in any order."""

    @abstractmethod
    def _open(self, path: str) -> tuple[Any, str]:
        """The open file, and what tells this version of it from any other."""

    def shown(self, path: str) -> str:
        """A file's name, for messages."""
        return f"{self.name.rstrip('/')}/{path}" if path and self.root else path or self.name

    def _full(self, path: str) -> str:
        return os.path.join(self.root, path) if path else self.root

    @contextmanager
    def opened(self, path: str, version: str | None = None) -> Iterator[tuple[Any, str]]:
        """A file and its version, which must be the one given, and still be so once the file has been read."""
        file, version = self._pinned(path, version)
        try:
            with file:
                yield file, version
        except Exception:  # which a change may have caused
            self._pinned(path, version)[0].close()
            raise
        self._pinned(path, version)[0].close()

    def _pinned(self, path: str, version: str | None) -> tuple[Any, str]:
        try:
            file, found = self._open(path)
            if version in (None, found):
                return file, found
            file.close()
            fate = "has changed"
        except FileNotFoundError:
            fate = "is gone"
        detail = f"{self.shown(path)!r} {fate} since the job began. Send it again once the files are at rest."
        raise InputError("source_changed", detail, "/dataset", 409)


class _Disk(Storage):
    def __init__(self, name: str, fences: Sequence[str] | None) -> None:
        self.name, self._fences = name, None if fences is None else [Path(each).resolve() for each in fences]
        self._is_pattern = not is_url(name) and names_parts(name) and not os.path.isdir(name)
        self.root = Address.of(name).path if is_url(name) else "" if self._is_pattern else name

    def _is_allowed(self, real: Path) -> bool:
        return self._fences is None or any(map(real.is_relative_to, self._fences))

    def _inside(self, path: str) -> str:
        """Where a path leads once its links are followed."""
        real = os.path.realpath(self._full(path))
        if not self._is_allowed(Path(real)):
            detail = f"{self.shown(path)!r} is a link that leads out of the places in BOOTEVAL_SOURCES."
            raise InputError("source_not_allowed", detail, "/dataset")
        return real

    def files(self) -> Iterator[str]:
        if self._is_pattern:
            yield from map(str, parts_of(self.name))
            return
        waiting, seen = [""], set()
        while waiting:
            real = self._inside(path := waiting.pop())
            if os.path.isfile(real):
                yield path
            elif path and not os.path.exists(real):
                require_no_dead_link(Path(self._full(path)), self.shown(path))
            elif os.path.isdir(real) and real not in seen:  # links may run in a circle
                seen.add(real)
                around = [Path(real)] if path else folders_around(Path(real, "file"))
                require_unversioned(filter(self._is_allowed, around), self.name)
                names = {each.name: each.is_dir() for each in os.scandir(real)}
                waiting += [
                    os.path.join(path, name) for name in names if is_data([name, *[""] * names[name]])
                ]

    def _open(self, path: str) -> tuple[Any, str]:
        import pyarrow as pa

        file = pa.OSFile(self._inside(path))
        found = os.fstat(file.fileno())
        if not os.path.samestat(found, os.lstat(self._inside(path))):  # a link was swapped in meanwhile
            file.close()
            raise FileNotFoundError(path)
        return file, f"{found.st_size} {found.st_mtime_ns}"


class _Bucket(Storage):
    remote = True

    def __init__(self, url: str, address: Address) -> None:
        self.name, self.root, self._bucket = url, address.path, address.bucket

    def files(self) -> Iterator[str]:
        from pyarrow.fs import FileSelector

        s3 = _s3(self._bucket, os.getpid())
        if not self.name.endswith("/") and s3.get_file_info(self.root).is_file:
            yield ""
            return
        for found in s3.get_file_info(FileSelector(self.root, allow_not_found=True, recursive=True)):
            path = found.path.removeprefix(f"{self.root}/")
            require_plain(path, self.name)
            if found.is_file and is_data(path.split("/")):
                yield path

    def _open(self, path: str) -> tuple[Any, str]:
        file = _s3(self._bucket, os.getpid()).open_input_file(self._full(path))
        facts = file.metadata()
        return file, f"{file.size()} {facts.get('ETag', facts.get('Last-Modified', b'')).decode()}"


@lru_cache(maxsize=16)
def _s3(bucket: str, _process: int) -> Any:
    """With the credentials, the region and the endpoint that the environment gives, as AWS's tools read them."""
    from pyarrow.fs import FileSystem

    return FileSystem.from_uri(f"s3://{bucket}")[0]


def storage_at(name: str, allowed: Sequence[str] | None = None) -> Storage:
    """A URL's files, or a path's or pattern's. No link may lead out of the `allowed` URLs, if there are such."""
    if is_url(name) and (address := Address.of(name)).bucket:
        return _Bucket(name, address)
    places = None if allowed is None else map(Address.of, allowed)
    return _Disk(name, None if places is None else [place.path for place in places if not place.bucket])


def persistently(storage: Storage, read: Callable[[], T]) -> T:
    """Start `read` again, for about half a minute, while the storage fails in a way that may pass."""
    pauses, deadline = iter(PAUSES), math.inf
    while True:
        try:
            return read()
        except OSError as error:
            lasting = error.errno in _LASTING or _S3_REFUSALS.search(str(error))
            detail = f"Cannot read {storage.name!r}: {os.strerror(error.errno) if error.errno else error}"
            if lasting:
                raise InputError("unreadable_source", detail, "/dataset") from None
            deadline = min(deadline, time.monotonic() + PATIENCE_SECONDS)
            if (pause := next(pauses, None)) is None or time.monotonic() > deadline:
                raise InputError("source_unavailable", detail, "/dataset", 503) from None
            logging.getLogger("booteval").warning(
                "the storage failed, and is tried again"
            )  # a path may be data
            time.sleep(pause)
