"""What the service answers with: jobs, uploads and problems."""

from datetime import datetime
from typing import Any, Literal, Self

from pydantic import Field

from booteval.errors import InputError
from booteval.schema.base import Output
from booteval.schema.datasets import TableSummary
from booteval.schema.kinds import AnyResult

Status = Literal["queued", "running", "succeeded", "failed", "canceled"]


class FieldError(Output):
    """One fault, at a JSON pointer into the request."""

    pointer: str
    detail: str


class Problem(Output):
    """An error, as RFC 9457 lays it out."""

    type: str = Field("about:blank", description="`urn:booteval:problem:` and the code.")
    title: str = Field(description="The same for every problem of a type.")
    status: int
    code: str = Field(description="Stable, for programs to branch on.")
    detail: str = Field(description="The cause and the remedy.")
    errors: list[FieldError] = Field(default_factory=list)

    @classmethod
    def of(cls, error: InputError) -> Self:
        """The document for an error that a check raised."""
        return cls(
            type=f"urn:booteval:problem:{error.code}",
            title=error.code.replace("_", " ").capitalize(),
            status=error.status,
            code=error.code,
            detail=error.detail,
            errors=[FieldError(pointer=pointer, detail=detail) for pointer, detail in error.faults],
        )


class Dataset(TableSummary):
    """An upload. Each use puts `expires_at` off."""

    id: str
    expires_at: datetime


class DatasetList(Output):
    """A page of uploads, newest first."""

    items: list[Dataset]
    next_cursor: str | None = Field(description="Pass it as `cursor` for the next page; null on the last.")


class Progress(Output):
    """Resamples done, or the rows of a large table. `total` is 0 until a worker has planned the job."""

    completed: int
    total: int


class Delivery(Output):
    """How the call to the job's webhook stands."""

    status: Literal["pending", "delivered", "failed"]
    attempts: int
    last_error: str | None = None


class Job(Output):
    """One evaluation. `result` is set once it has succeeded, and `error` once it has failed."""

    id: str
    kind: str
    status: Status
    done: bool
    progress: Progress
    created_at: datetime
    started_at: datetime | None = None
    finished_at: datetime | None = None
    expires_at: datetime | None = Field(None, description="Set when the job ends.")
    metadata: dict[str, str] = Field(default_factory=dict)
    webhook: Delivery | None = None
    result: AnyResult | None = None
    error: Problem | None = None


class JobList(Output):
    """A page of jobs, newest first and without their results."""

    items: list[Job]
    next_cursor: str | None = Field(description="Pass it as `cursor` for the next page; null on the last.")


class MlflowEvent(Output):
    """A registry webhook. Only `model_version` `created` leads to anything."""

    entity: str
    action: str
    data: dict[str, Any]
    workspace: str | None = Field(None, max_length=256, description="Set by a server that has workspaces.")
