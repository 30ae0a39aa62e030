"""The query parameters that the lists of jobs and of summaries share."""

from collections.abc import Iterable
from typing import Annotated

from fastapi import Query
from pydantic import Field

from booteval_workers.store import jobs

Metadata = Annotated[
    list[Annotated[str, Field(pattern="=")]] | None, Query(description="`KEY=VALUE`; repeat it for several.")
]
Cursor = Annotated[str | None, Query(pattern=jobs.CURSOR, description="A page's `next_cursor`.")]


def pairs_of(metadata: Iterable[str]) -> list[tuple[str, str]]:
    """Each `KEY=VALUE` as a pair."""
    return [pair.partition("=")[::2] for pair in metadata]
