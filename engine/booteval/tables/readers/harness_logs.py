"""The `samples_*.jsonl` files of lm-evaluation-harness: a row for each document and filter."""

import json
from collections.abc import Iterable
from typing import Any

import polars as pl

from booteval.limits import Limits
from booteval.tables.inline import to_frame, transpose
from booteval.tables.logs import HARNESS_FILE, TOOL

_LONGEST_NOTE = 100
_NUMBERS = (int, float)
_KEPT = ("doc_id", "filter", "doc_hash", "target_hash", "prompt_hash")


def is_harness_row(row: Any) -> bool:
    """Whether the first line of a file is one of these."""
    return isinstance(row, dict) and {"doc_id", "resps", "filtered_resps"} <= row.keys()


def short_fields(prefix: str, members: Any) -> dict[str, Any]:
    """The members that one may slice or cluster by, without the prompts."""
    if not isinstance(members, dict):
        return {}
    return {
        f"{prefix}.{key}": value
        for key, value in members.items()
        if (len(value) <= _LONGEST_NOTE if isinstance(value, str) else isinstance(value, _NUMBERS))
    }


def as_text(value: Any) -> str | None:
    """A target or an answer, whichever type a task gives it. A list of one is its item."""
    value = value[0] if isinstance(value, list) and len(value) == 1 else value
    return value if value is None or isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _scores(row: dict[str, Any]) -> dict[str, float | None]:
    """Corpus metrics such as BLEU log their inputs, which are no scores. IFEval's lists are left out too."""
    names = row.get("metrics") or [name for name in row if name not in (*_KEPT, "target", "metrics")]
    return {
        name: None if value is None else float(value)
        for name in names
        if (value := row.get(name)) is None or isinstance(value, _NUMBERS)
    }


def read_harness(rows: Iterable[dict[str, Any]], name: str, limits: Limits) -> pl.DataFrame:
    """The frame of a `Table`."""
    named = HARNESS_FILE.fullmatch(name)
    about = {TOOL: "lm-evaluation-harness", "task": named[1] if named else "unnamed"}
    about |= {"run": (named and named[2]) or "unnamed", "filter": "none"}
    flat = (
        {
            **about,
            **{key: row[key] for key in _KEPT if key in row},
            **_scores(row),
            "target": as_text(row.get("target")),
            "filtered_resps": as_text(row.get("filtered_resps")),
            **short_fields("doc", row.get("doc")),
        }
        for row in rows
    )
    return to_frame(transpose(flat, limits).items(), limits)
