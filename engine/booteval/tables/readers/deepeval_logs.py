"""DeepEval's saved test runs: a row for each test case."""

from typing import Any

from booteval.tables.readers.log_rows import Rows, content_id, score_name, short_fields


def _row(case: dict[str, Any]) -> dict[str, Any]:
    """A name may only number the cases as they finished, so the question identifies a case where there is one."""
    opening = [turn.get("content") for turn in case.get("turns", ())[:1]]
    question = case.get("input") or case.get("scenario") or opening or case["name"]
    return {
        "doc_id": content_id(question, case.get("expectedOutput")),
        "success": None if case.get("success") is None else float(case["success"]),
        **{score_name(metric["name"]): metric.get("score") for metric in case.get("metricsData") or ()},
        **short_fields("metadata", case.get("metadata") or case.get("additionalMetadata")),
    }


def deepeval_rows(document: Any) -> Rows | None:
    """Of a JSON document, if DeepEval wrote it."""
    run = document.get("testRunData", document) if isinstance(document, dict) else None
    if not isinstance(run, dict) or not {"testCases", "metricsScores"} <= run.keys():
        return None
    return map(_row, [*run["testCases"], *run.get("conversationalTestCases", ())])
