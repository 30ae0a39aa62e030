"""nnU-Net's `summary.json`, of its first or second version: a row for each case and structure."""

import re
from typing import Any

import polars as pl

from booteval.limits import Limits
from booteval.tables.inline import to_frame, transpose


def nnunet_cases(document: Any) -> list[dict[str, Any]] | None:
    """The cases in a JSON document, if nnU-Net wrote it."""
    if not isinstance(document, dict):
        return None
    results = document.get("results")
    cases = document.get("metric_per_case") or (results.get("all") if isinstance(results, dict) else None)
    first = cases[0] if isinstance(cases, list) and cases else None
    return cases if isinstance(first, dict) and first.keys() & {"reference_file", "reference"} else None


def read_nnunet(cases: list[dict[str, Any]], limits: Limits) -> pl.DataFrame:
    """The frame of a `Table`. A case goes by its reference's file, and the background is no structure."""
    rows = (
        {
            "case": re.split(r"[/\\]", case.get("reference_file") or case["reference"])[-1],
            "structure": name,
            **scores,
        }
        for case in cases
        for name, scores in case.get("metrics", case).items()
        if isinstance(scores, dict) and name != "0"
    )
    return to_frame(transpose(rows, limits).items(), limits)
