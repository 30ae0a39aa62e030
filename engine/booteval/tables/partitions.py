"""The columns that a table keeps in the names of its folders, such as `split=test`."""

import math
from collections.abc import Container, Sequence
from contextlib import suppress

import polars as pl

from booteval.tables.paths import Partition


def partition_columns(partitions: Sequence[Partition]) -> pl.DataFrame:
    """A row for each file. A column holds numbers if that loses the spelling of none of its values."""
    columns = []
    for name in dict.fromkeys(name for partition in partitions for name in partition):
        text = pl.Series(name, [partition.get(name) for partition in partitions], pl.String)
        types = {_number_type(value) for value in text.drop_nulls().unique()}
        columns.append(text if None in types else text.cast(pl.Float64 if float in types else pl.Int64))
    return pl.DataFrame(columns)


def with_partition(
    frame: pl.DataFrame, values: pl.DataFrame, file: int, skip: Container[str] = ()
) -> pl.DataFrame:
    """A file's rows with its row of `partition_columns`. Where it has such a column itself, that one counts."""
    added = (column for column in values if column.name not in frame.schema and column.name not in skip)
    return frame.hstack([column.new_from_index(file, frame.height) for column in added])


def _number_type(text: str) -> type | None:
    """None unless a number would be written just so, which `007`, `1.10` and `12e3456` would not."""
    with suppress(ValueError):
        if str(int(text)) == text:
            return int if abs(int(text)) < 2**63 else None
    with suppress(ValueError):
        if str(float(text)) == text and math.isfinite(float(text)):
            return float
    return None
