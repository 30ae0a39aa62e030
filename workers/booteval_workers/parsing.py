"""From the bytes of a request to JSON, with errors that never echo the body."""

from typing import Any

import pydantic_core

from booteval.errors import InputError
from booteval_workers.runtime.settings import Settings


def decode(body: bytes, settings: Settings) -> dict[str, Any]:
    """A JSON object. NaN passes here, so that the check of its column can name the row."""
    try:
        document = pydantic_core.from_json(body)
    except ValueError as error:
        raise InputError("invalid_json", f"The body is not valid JSON: {error}.", status=400) from None
    if not isinstance(document, dict):
        raise InputError("invalid_request", "The body must be a JSON object.")
    level = [value for name, value in document.items() if name != "data"]
    depth = 1
    while level := [value for value in level if isinstance(value, dict | list)]:
        depth += 1
        if depth > settings.max_nesting:
            detail = f"The body is nested more than {settings.max_nesting} deep (BOOTEVAL_MAX_NESTING)."
            raise InputError("limit_exceeded", detail)
        level = [item for value in level for item in (value.values() if isinstance(value, dict) else value)]
    return document
