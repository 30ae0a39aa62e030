"""The `samples_*.jsonl` files of lm-evaluation-harness: a row for each document and filter."""

from collections.abc import Iterable
from typing import Any

import polars as pl

from booteval.limits import Limits
from booteval.tables.logs import HARNESS_FILE
from booteval.tables.readers.log_rows import as_text, log_frame, short_fields

_KEPT = ("doc_id", "filter", "doc_hash", "target_hash", "prompt_hash")
_BY_LENGTH = ("word_perplexity", "byte_perplexity", "bits_per_byte")
_OF_PAIRS = ("f1", "mcc", "bleu", "chrf", "chrf++", "ter")


def is_harness_row(row: Any) -> bool:
    """Whether the first line of a file is one of these."""
    return isinstance(row, dict) and {"doc_id", "resps", "filtered_resps"} <= row.keys()


def _score(name: str, value: Any) -> dict[str, Any]:
    """A metric's columns. One that is no mean of the documents' scores logs its inputs, which become its parts."""
    match value:
        case -1 if name.isdecimal():  # RULER's mark for a document of another context length
            return {name: None}
        case None | int() | float():
            return {name: None if value is None else float(value)}
        case [total, length] if name in _BY_LENGTH:
            return {f"{name}.log_likelihood": float(total), f"{name}.length": length}
        case [true, predicted] if name in _OF_PAIRS:
            return {f"{name}.true": as_text(true), f"{name}.predicted": as_text(predicted)}
        case [int(true), list(chances)] if name == "brier_score":
            return {name: sum((chance - (k == true)) ** 2 for k, chance in enumerate(chances))}
        case list() if name.startswith("inst_level_"):
            return {f"{name}.followed": sum(value), f"{name}.instructions": len(value)}
    return {}


def _row(row: dict[str, Any]) -> dict[str, Any]:
    flat = {key: row[key] for key in _KEPT if key in row}
    for name in row.get("metrics") or [name for name in row if name not in (*_KEPT, "target", "metrics")]:
        flat |= _score(name, row.get(name))
    flat |= {name: as_text(row.get(name)) for name in ("target", "filtered_resps")}
    return flat | short_fields("doc", row.get("doc"))


def read_harness(rows: Iterable[dict[str, Any]], file_name: str, limits: Limits) -> pl.DataFrame:
    """The frame of a `Table`."""
    named = HARNESS_FILE.fullmatch(file_name)
    about = {
        "task": named[1] if named else "unnamed",
        "run": (named and named[2]) or "unnamed",
        "filter": "none",
    }
    return log_frame("lm-evaluation-harness", (about | _row(row) for row in rows), limits)
