"""What a request need not say about other tools' files, since their layout says it."""

from collections.abc import Mapping
from typing import Protocol

from booteval.jobs.predictions.conventions import (
    cases,
    detection,
    forecasts,
    logs,
    named_columns,
    pixels,
    search,
)
from booteval.jobs.predictions.roles import Names, check_predictions
from booteval.limits import Limits
from booteval.schema.datasets import TableSummary
from booteval.schema.predictions import PredictionsRequest
from booteval.tables.table import Tables


class Convention(Protocol):
    """A module of this folder, for one family of files."""

    def applies(self, request: PredictionsRequest, names: Names) -> bool:
        """Whether tables with these columns are of the family."""

    def apply(
        self, request: PredictionsRequest, tables: Tables, limits: Limits
    ) -> tuple[PredictionsRequest, Tables]:
        """The request with what it leaves open filled in, and the tables that go with that."""


_CONVENTIONS: tuple[Convention, ...] = (forecasts, logs, detection, cases, pixels, search, named_columns)


def check_with_conventions(
    request: PredictionsRequest, summaries: Mapping[str, TableSummary], limits: Limits
) -> dict[str, list[str]]:
    """As `check_predictions`. Where a convention applies, the rows decide what the job is, so all are loaded."""
    names = {key: [column.name for column in summary.columns] for key, summary in summaries.items()}
    if names and any(convention.applies(request, names) for convention in _CONVENTIONS):
        return names
    return check_predictions(request, summaries, limits)


def with_conventions(
    request: PredictionsRequest, tables: Tables, limits: Limits
) -> tuple[PredictionsRequest, Tables]:
    """The request and the tables after the first convention that applies."""
    names = {key: table.frame.columns for key, table in tables.items()}
    for convention in _CONVENTIONS:
        if names and convention.applies(request, names):
            return convention.apply(request, tables, limits)
    return request, tables
