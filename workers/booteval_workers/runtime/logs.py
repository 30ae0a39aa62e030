"""One JSON object per line on standard error, with no secret and no value from a caller's data."""

import logging
import sys
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

import orjson

from booteval_workers.runtime import tracing

USUAL_LEVEL = logging.INFO
logger = logging.getLogger("booteval")


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            "pid": record.process,
            **tracing.log_fields(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info and (error := record.exc_info[1]):
            # An exception's text may quote data, unless it is about the installation.
            line["exception"] = repr(error) if isinstance(error, ImportError) else type(error).__name__
            frames = traceback.extract_tb(error.__traceback__)
            line["traceback"] = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames]
        return orjson.dumps(line, default=str).decode(errors="replace")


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
    if logger.isEnabledFor(level):  # `log` would also search the stack for a line number that is never shown
        logger.handle(
            logger.makeRecord(logger.name, level, "", 0, message, (), None, extra={"fields": fields})
        )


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
