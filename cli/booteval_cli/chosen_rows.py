"""Writing a table again, with the column that says which of its rows to label."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from booteval_cli.output import save_table

if TYPE_CHECKING:
    from booteval import ChooseRowsResult


def write_chosen(source: Any, result: "ChooseRowsResult", column: str, output: Path | None) -> None:
    """Without an `output`, as CSV to standard output."""
    import polars as pl

    from booteval.limits import local_limits
    from booteval.report.exports import frame_bytes
    from booteval.tables.columns import look_up
    from booteval.tables.sources import read_source

    frame = read_source(source, local_limits()).frame
    chances = pl.Series(look_up(frame.columns, column) or column, result.label_chance(), nan_to_null=True)
    if output:
        save_table(output, frame.with_columns(chances))
    else:
        sys.stdout.buffer.write(frame_bytes(frame.with_columns(chances), "csv"))
