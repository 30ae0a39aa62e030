"""The report that SWE-bench's harness writes at the end of a run: a row for each instance."""

from typing import Any

import polars as pl

from booteval.limits import Limits
from booteval.tables.readers.log_rows import log_frame

_SUBMITTED = ("resolved_ids", "unresolved_ids", "error_ids", "empty_patch_ids", "completed_ids")


def is_swebench_report(document: Any) -> bool:
    """Whether a JSON document is one."""
    return isinstance(document, dict) and {"resolved_ids", "unresolved_ids"} <= document.keys()


def read_swebench(report: dict[str, Any], limits: Limits) -> pl.DataFrame:
    """The frame of a `Table`. An error, an empty patch and an instance without a submission are all unresolved."""
    submitted = {name for key in _SUBMITTED for name in report.get(key, ())}
    resolved = set(report["resolved_ids"])
    rows = (
        {
            "doc_id": name,
            "submitted": name in submitted,
            "resolved": float(name in resolved),
            "metadata.repository": name.rpartition("-")[0].replace("__", "/"),
        }
        for name in sorted(submitted.union(report.get("incomplete_ids", ())))
    )
    return log_frame("swe-bench", rows, limits)
