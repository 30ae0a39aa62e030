"""One JSON object per line on standard error, with no secret and no value from a caller's data."""

import logging
import os
import sys
import traceback
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Any

import orjson

from booteval_workers.runtime import tracing

USUAL_LEVEL = logging.INFO
logger = logging.getLogger("booteval")


def _line(message: str, level: int, fields: Mapping[str, object]) -> dict[str, object]:
    name = logging.getLevelName(level).lower()
    line = {"time": datetime.now(UTC), "level": name, "message": message, "pid": os.getpid()}
    return {**line, **tracing.log_fields(), **fields}


def _text(line: Mapping[str, object]) -> str:
    return orjson.dumps(line, default=str).decode(errors="replace")


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = _line(record.getMessage(), record.levelno, getattr(record, "fields", {}))
        if record.exc_info and (error := record.exc_info[1]):
            # An exception's text may quote data, unless it is about the installation.
            line["exception"] = repr(error) if isinstance(error, ImportError) else type(error).__name__
            frames = traceback.extract_tb(error.__traceback__)
            line["traceback"] = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames]
        return _text(line)


def _warn(message: Any, category: type[Warning], filename: str, lineno: int, *_: Any, **__: Any) -> None:
    event("library warning", logging.WARNING, category=category.__name__, at=f"{filename}:{lineno}")


def configure(level: int = USUAL_LEVEL) -> None:
    """Send this process's log, and its libraries' warnings without their text, to standard error."""
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Json())
    logging.basicConfig(handlers=[handler], level=max(level, logging.WARNING), force=True)
    logger.setLevel(level)
    warnings.showwarning = _warn


def event(message: str, level: int = logging.INFO, **fields: object) -> None:
    """Log something that happened."""
    if logger.isEnabledFor(level):  # a record of `logging` would take longer to make than the line does
        with suppress(OSError, ValueError):  # a full disk or a closed pipe stops no job
            sys.stderr.write(f"{_text(_line(message, level, fields))}\n")


def failure(message: str, **fields: object) -> None:
    """Log the exception that is being handled."""
    logger.exception(message, extra={"fields": fields})


@contextmanager
def survived(message: str) -> Iterator[None]:
    """Log an exception of the block, and carry on. A native library's panic is no `Exception`."""
    try:
        yield
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException:
        failure(message)
