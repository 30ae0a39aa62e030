"""nnU-Net's `summary.json`, of its first or second version: a row for each case and structure."""

import re
from typing import Any

from booteval.tables.readers.log_rows import Rows


def nnunet_rows(document: Any) -> Rows | None:
    """Of a JSON document, if nnU-Net wrote it. A case goes by its reference's file. The background is no structure."""
    if not isinstance(document, dict):
        return None
    results = document.get("results")
    cases = document.get("metric_per_case") or (results.get("all") if isinstance(results, dict) else None)
    first = cases[0] if isinstance(cases, list) and cases else None
    if not (cases and isinstance(first, dict) and first.keys() & {"reference_file", "reference"}):
        return None
    return (
        {
            "case": re.split(r"[/\\]", case.get("reference_file") or case["reference"])[-1],
            "structure": name,
            **scores,
        }
        for case in cases
        for name, scores in case.get("metrics", case).items()
        if isinstance(scores, dict) and name != "0"
    )
