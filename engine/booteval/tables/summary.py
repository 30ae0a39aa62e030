"""A table's shape and column types."""

from typing import Literal

import polars as pl

from booteval.schema.datasets import ColumnSummary, TableSummary
from booteval.tables.table import Table


def summarize(table: Table) -> TableSummary:
    """What a request can be checked against without loading the table."""
    columns = [
        ColumnSummary(name=column.name, type=_type(column.dtype), missing=column.null_count())
        for column in table.frame.get_columns()
    ]
    return TableSummary(rows=table.frame.height, columns=columns, sha256=table.sha256)


def _type(dtype: pl.DataType) -> Literal["integer", "number", "boolean", "text", "date"]:
    if dtype.is_integer():
        return "integer"
    if dtype.is_float():
        return "number"
    if dtype.is_temporal():
        return "date"
    return "boolean" if dtype == pl.Boolean else "text"
