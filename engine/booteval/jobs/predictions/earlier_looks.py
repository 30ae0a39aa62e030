"""What a gate would have said as the rows came in."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import copy

import numpy as np

from booteval.arrays import Indices
from booteval.errors import InputError
from booteval.jobs.predictions.arrangement import Arrangement
from booteval.schema.predictions import Look, PredictionsResult

_LOOKS = 8


def looks_at(
    table: Arrangement,
    rows: Indices,
    final: PredictionsResult,
    judge: Callable[[Arrangement], PredictionsResult],
) -> Iterator[Look]:
    """At evenly spaced points among the table's `rows` that take part, and in the `final` result."""
    for size in np.unique(np.arange(1, _LOOKS) * len(rows) // _LOOKS):
        first = copy(table)
        first.base = table.base.head(rows[size])
        first.partners = {key: partner[: rows[size]] for key, partner in table.partners.items()}
        with suppress(InputError):  # so few rows may lack a class
            yield from _looks_in(judge(first)) if size else ()
    yield from _looks_in(final)


def _looks_in(result: PredictionsResult) -> Iterator[Look]:
    for outcome in result.gate:
        for place, rule in enumerate(outcome.rules):
            figures = rule.model_dump(include={"estimate", "low", "high"})
            yield Look(rows=result.rows, model=outcome.model, rule=place, **figures)
