"""A result's lists as data frames."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from booteval.comparison.group_words import where_in_words
from booteval.errors import InputError, quote
from booteval.report.wording import label_name, slice_name
from booteval.schema.kinds import JobResult
from booteval.schema.result import ResultList


def to_frame(result: JobResult, part: ResultList) -> pl.DataFrame:
    """A row per item, and a column per single value in it; histograms and other lists are left out."""
    items = getattr(result, part, None)
    if not isinstance(items, list):
        raise InputError("not_available", f"A result of kind {result.kind} has no list called {quote(part)}.")
    rows = [dict(_cells("", item.model_dump())) for item in items]
    frame = pl.DataFrame(rows, infer_schema_length=None)
    # A nested object that some items lack has its parts as columns, and needs no empty one of its own.
    parents = {key for item in items for key, value in item if hasattr(value, "model_dump")}
    return frame.drop(parents, strict=False)


def _cells(prefix: str, fields: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in fields.items():
        if key in ("slice", "highest", "lowest"):
            yield key, slice_name(value) or None
        elif key == "where":
            yield key, where_in_words(value)
        elif key == "columns":
            yield key, ", ".join(value)
        elif key == "label":
            yield key, None if value is None else label_name(value)
        elif isinstance(value, dict) and key != "histogram":
            yield from _cells(f"{prefix}{key}_", value)
        elif key not in {"histogram", "quartiles"} and not isinstance(value, list):
            yield prefix + key, value
