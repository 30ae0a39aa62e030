"""The report that SWE-bench's harness writes at the end of a run: a row for each instance."""

from typing import Any

from booteval.tables.readers.log_rows import Rows

_SUBMITTED = ("resolved_ids", "unresolved_ids", "error_ids", "empty_patch_ids", "completed_ids")


def swebench_rows(report: Any) -> Rows | None:
    """Of a JSON document, if it is a report. An error, an empty patch and no submission all count as unresolved."""
    if not (isinstance(report, dict) and {"resolved_ids", "unresolved_ids"} <= report.keys()):
        return None
    submitted = {name for key in _SUBMITTED for name in report.get(key, ())}
    resolved = set(report["resolved_ids"])
    return (
        {
            "doc_id": name,
            "submitted": name in submitted,
            "resolved": float(name in resolved),
            "metadata.repository": name.rpartition("-")[0].replace("__", "/"),
        }
        for name in sorted(submitted.union(report.get("incomplete_ids", ())))
    )
