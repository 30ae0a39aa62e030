"""The query parameters that the lists of jobs and of summaries share."""

from collections.abc import Iterable, Sequence
from typing import Annotated

from fastapi import Query, Request
from pydantic import Field

from booteval.errors import InputError, quote, quote_all, suggest
from booteval_workers.store import scan

Metadata = Annotated[
    list[Annotated[str, Field(pattern="=")]] | None, Query(description="`KEY=VALUE`; repeat it for several.")
]
Limit = Annotated[int, Query(ge=1, le=200)]
Cursor = Annotated[str | None, Query(pattern=scan.CURSOR, description="A page's `next_cursor`.")]


def require_known(request: Request, filters: Sequence[str]) -> None:
    """Refuse a filter that would be ignored, and so give more than was asked for: an unknown or repeated one."""
    for name in request.query_params:
        if name not in filters:
            detail = f"There is no filter {quote(name)}.{suggest(name, filters)} The list takes {quote_all(filters)}."
            raise InputError("invalid_request", f"{detail} Filter on your own pairs as metadata=KEY=VALUE.")
        if name != "metadata" and len(request.query_params.getlist(name)) > 1:
            raise InputError("invalid_request", f"Give {name} once.", f"/{name}")


def pairs_of(metadata: Iterable[str]) -> list[tuple[str, str]]:
    """Each `KEY=VALUE` as a pair."""
    return [pair.partition("=")[::2] for pair in metadata]
