"""The columns that a job's metrics read beside those of its task."""

import numpy as np

from booteval.arrays import Floats
from booteval.errors import InputError, quote
from booteval.metrics.own.corrected import GOLD, TRUSTED
from booteval.metrics.own.expressions import as_number
from booteval.schema.request import ends_of
from booteval.tables.columns import OUTCOMES, Column
from booteval.tasks.reading import Reading
from booteval.tasks.roles import RunRoles


def further_columns(reading: Reading, run: RunRoles) -> dict[str, Floats]:
    """One run's, by their names in its sample."""
    columns: dict[str, Floats] = {}
    for name, role in run.further.items():
        column = reading.one(role)
        if name == GOLD:
            columns |= _trusted(reading, column)
            continue
        words = all(name in metric.reads.words for metric in reading.metrics if name in metric.reads.columns)
        is_truth = role == reading.shared.get("y_true") or role.pointer == "/y_true"
        values = _as_numbers(column) if words else column.numbers()
        columns[name] = reading.noted(None if is_truth else run.model, column, values)
    return columns


def _as_numbers(column: Column) -> Floats:
    try:
        return column.numbers()
    except InputError:
        return column.mapped(as_number, np.nan)


def _trusted(reading: Reading, column: Column) -> dict[str, Floats]:
    gold, (low, high) = column.numbers(OUTCOMES), ends_of(reading.value_range)
    column.refuse(
        (gold < low) | (gold > high), "out_of_range", "is outside range. Correct the value, or range."
    )
    if np.isnan(gold).all():
        raise InputError(
            "no_rows", f"Column {quote(column.series.name)} holds no trusted score.", column.pointer
        )
    return {GOLD: np.nan_to_num(gold), TRUSTED: 1.0 - np.isnan(gold)}
