"""Bounds on a table and on the work of one job."""

import os

from pydantic import BaseModel, PositiveFloat, PositiveInt, ValidationError

from booteval.errors import InputError, TooLarge, quote

MIB = 1 << 20


class Limits(BaseModel):
    """The service reads each of these from the setting of the same name."""

    max_decompressed_bytes: PositiveInt = 2048 * MIB
    max_rows: PositiveInt = 10_000_000
    max_source_files: PositiveInt = 100_000
    max_columns: PositiveInt = 10_000
    max_nesting: PositiveInt = 32
    max_classes: PositiveInt = 1_000
    max_models: PositiveInt = 200
    max_rated_models: PositiveInt = 500
    max_slices: PositiveInt = 200
    max_resamples: PositiveInt = 1_000_000
    max_job_cost_seconds: PositiveFloat = 4 * 3600.0
    max_job_memory_bytes: PositiveInt = 4096 * MIB

    def require(self, limit: str, amount: float, what: str, pointer: str = "", remedy: str = "") -> None:
        """Refuse an `amount` of `what` (a plural, such as "rows") above the field named `limit`."""
        bound = getattr(self, limit)
        if amount > bound:
            detail = f"{amount:,.0f} {what} exceed the limit of {bound:,.0f} (BOOTEVAL_{limit.upper()})."
            kind = TooLarge if limit in ("max_rows", "max_decompressed_bytes") else InputError
            raise kind("limit_exceeded", f"{detail} {remedy}".strip(), pointer)

    def before_scoring_rows(self, seconds: float, remedy: str) -> None:
        """Planning calls this before it scores the rows by a costly metric, such as an edit distance.

        The service's API checks a job's data up to this call, and leaves the rest to a worker.
        """
        self.require("max_job_cost_seconds", seconds, "estimated seconds", "/metrics", remedy)


_VARIABLES = {name: f"BOOTEVAL_{name.upper()}" for name in Limits.model_fields}


def count_cores() -> int:
    """Those that this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def local_limits() -> Limits:
    """The limits of a job on the caller's own machine: generous ones, unless `BOOTEVAL_MAX_*` says otherwise."""
    given = {name: text for name, variable in _VARIABLES.items() if (text := os.environ.get(variable))}
    try:
        return Limits.model_validate({"max_job_cost_seconds": 1e9, "max_job_memory_bytes": 1 << 36} | given)
    except ValidationError as error:
        name = str(error.errors()[0]["loc"][0])
        detail = f"BOOTEVAL_{name.upper()} must be a positive number, not {quote(given[name])}."
        raise InputError("invalid_setting", detail) from None
