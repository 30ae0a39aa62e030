"""What is known of a table without loading it."""

from typing import Literal

from booteval.schema.base import Output


class ColumnSummary(Output):
    """One column, and how many of its cells are empty or NaN."""

    name: str
    type: Literal["integer", "number", "boolean", "text", "date"]
    missing: int


class TableSummary(Output):
    """A table's shape."""

    rows: int
    columns: list[ColumnSummary]
    sha256: str
