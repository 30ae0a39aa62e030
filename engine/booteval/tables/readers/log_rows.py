"""What the readers of evaluation logs share."""

import hashlib
import json
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import polars as pl

from booteval.limits import Limits
from booteval.tables.inline import to_frame, transpose
from booteval.tables.logs import TOOL, score_columns

_LONGEST_FIELD = 100

Rows = Iterable[dict[str, Any]]


def log_frame(tool: str, rows: Rows, limits: Limits) -> pl.DataFrame:
    """The frame of a `Table`, from a row for each scored item. Each row has a `doc_id`."""
    marked = ({TOOL: tool, "task": "unnamed", **row} for row in rows)
    return to_frame(transpose(marked, limits).items(), limits)


@lru_cache(maxsize=1024)
def score_name(name: str) -> str:
    """The column for a score that the user named, which must not be one that describes the item."""
    return name if score_columns([name]) else f"score_{name}"


def short_fields(prefix: str, members: Any) -> dict[str, Any]:
    """The members of an object that one may slice or cluster by: numbers and short texts."""
    if not isinstance(members, dict):
        return {}
    return {
        f"{prefix}.{key}": value
        for key, value in members.items()
        if (len(value) <= _LONGEST_FIELD if isinstance(value, str) else isinstance(value, int | float))
    }


def as_text(value: Any) -> str | None:
    """A target or an answer, whichever type a task gives it. A list of one is its item."""
    value = value[0] if isinstance(value, list) and len(value) == 1 else value
    return value if value is None or isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def content_id(*parts: Any) -> str:
    """An id for a test case that has none, which is the same wherever the case stands in a log."""
    return "case-" + hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]
