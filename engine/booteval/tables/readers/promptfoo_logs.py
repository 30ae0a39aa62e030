"""promptfoo's results, as JSON or JSON Lines: a row for each test case, provider and prompt."""

from collections.abc import Iterable
from typing import Any

from booteval.tables.readers.log_rows import Rows, as_text, content_id, score_name, short_fields

_LONGEST_LABEL = 60


def is_promptfoo_row(row: Any) -> bool:
    """Whether an object is one test case's result."""
    return isinstance(row, dict) and {"provider", "prompt", "success", "score", "namedScores"} <= row.keys()


def promptfoo_rows(document: Any) -> Rows | None:
    """Of a JSON document, if promptfoo wrote it."""
    rows = document
    while isinstance(rows, dict) and not is_promptfoo_row(rows):
        rows = rows.get("results")
    rows = [rows] if isinstance(rows, dict) else rows
    return by_model(rows) if isinstance(rows, list) and rows and is_promptfoo_row(rows[0]) else None


def _row(result: dict[str, Any]) -> dict[str, Any]:
    case, provider, prompt = result.get("testCase") or {}, result["provider"], result["prompt"]
    label = prompt.get("label") or prompt.get("display") or prompt["raw"]
    inputs = case.get("vars") or result.get("vars")
    return {
        "doc_id": content_id(inputs, case.get("description"), case.get("assert")),
        "provider": provider.get("label") or provider["id"],
        "prompt": " ".join(label.split())[:_LONGEST_LABEL],
        "success": float(result["success"]),
        "score": result["score"],
        "cost": result.get("cost"),
        "latency_ms": result.get("latencyMs"),
        **{score_name(name): score for name, score in result["namedScores"].items()},
        "error": as_text(result.get("error")),
        **short_fields("vars", inputs),
        **short_fields("metadata", case.get("metadata")),
    }


def by_model(results: Iterable[dict[str, Any]]) -> Rows:
    """A row for each result. A model is a column of promptfoo's own table, and an error counts as a failure."""
    placed = [((result.get("promptIdx", 0), result.get("testIdx", 0)), _row(result)) for result in results]
    placed.sort(key=lambda pair: pair[0])
    models = dict.fromkeys((place[0], row["provider"], row["prompt"]) for place, row in placed)
    varying = [part for part in (1, 2) if len({model[part] for model in models}) > 1] or [1]
    names = {model: " / ".join(model[part] for part in varying) for model in models}
    if len(set(names.values())) < len(names):  # as where one provider is listed with two settings
        names = {model: f"{model[0] + 1}: {name}" for model, name in names.items()}
    return ({"model": names[place[0], row["provider"], row["prompt"]], **row} for place, row in placed)
