"""Writing a file whole or not at all."""

import os
import shutil
import uuid
from pathlib import Path


def save(path: str | os.PathLike[str], content: str | bytes) -> None:
    """If it fails, as on a full disk, the file stays as it was."""
    content = content.encode() if isinstance(content, str) else content
    if os.path.exists(path) and not os.path.isfile(path):  # a pipe or a device
        Path(path).write_bytes(content)
        return
    target = Path(path).resolve()
    draft = target.with_name(f".booteval-{uuid.uuid4().hex}")
    try:
        draft.write_bytes(content)
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        draft.unlink(missing_ok=True)
