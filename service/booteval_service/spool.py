"""The folder for request bodies, which goes when its API process does, however that ends."""

import fcntl
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from booteval_workers.runtime.settings import CannotStart

PREFIX = "booteval-spool-"
MARK = "made-by-booteval"
# Its input ends when the API process does. The pause lets that process's children die first.
JANITOR = 'read _; sleep 0.2; rm -rf -- "$0"'


@contextmanager
def private_folder(parent: Path | None) -> Iterator[None]:
    """Make this process's temporary files, and its children's, in a new folder in `parent` or in TMPDIR."""
    try:
        parent = parent or Path(tempfile.gettempdir())
        _remove_abandoned(parent)
        folder = tempfile.mkdtemp(prefix=PREFIX, dir=parent)
        in_use = os.open(folder, os.O_RDONLY)
        fcntl.flock(in_use, fcntl.LOCK_EX)
        Path(folder, MARK).touch()
    except OSError as error:
        raise CannotStart(
            f"Cannot make a folder for uploads in {parent or 'TMPDIR'}: {error.strerror}. "
            "Give `api` a writable TMPDIR, or `serve` a writable data folder."
        ) from None
    os.environ["TMPDIR"] = tempfile.tempdir = folder
    with subprocess.Popen(["/bin/sh", "-c", JANITOR, folder], stdin=subprocess.PIPE, start_new_session=True):
        yield


def _remove_abandoned(parent: Path) -> None:
    """What is left when the janitor dies too, as in a power cut."""
    for mark in parent.glob(f"{PREFIX}*/{MARK}"):
        with suppress(OSError):
            folder = os.open(mark.parent, os.O_RDONLY | os.O_NOFOLLOW)
            try:
                fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if os.fstat(folder).st_uid == os.getuid():
                    shutil.rmtree(mark.parent)
            finally:
                os.close(folder)
