"""Weka's and OpenML's ARFF files."""

from collections.abc import Callable
from typing import Any, TextIO

import arff  # unlike SciPy's reader, it takes text and sparse rows
import polars as pl

from booteval.errors import InputError
from booteval.limits import Limits
from booteval.tables.frames import require_shape
from booteval.tables.inline import to_frame
from booteval.tables.options import ReadOptions


def read_arff(open_text: Callable[[], TextIO], limits: Limits, options: ReadOptions) -> pl.DataFrame:
    """The frame of a `Table`."""
    rows: list[list[object]] = []
    with open_text() as file:
        try:
            document = arff.load(file, return_type=arff.DENSE_GEN)
            names = [name for name, _ in document["attributes"]]
            kept = options.positions(names)
            if (columns := _bare_columns(open_text, document["attributes"])) is not None:
                return to_frame(((names[i], columns[i]) for i in kept), limits, names)
            for row in document["data"]:
                rows.append([row[i] for i in kept])
                if len(rows) % 1000 == 0:
                    require_shape(len(rows), len(kept), limits)
        except arff.ArffException as error:
            raise InputError("malformed_arff", f"The ARFF file is not valid: {str(error)[:200]}") from None
    return to_frame(zip((names[i] for i in kept), zip(*rows, strict=True), strict=False), limits, names)


def _bare_columns(open_text: Callable[[], TextIO], attributes: list[Any]) -> list[pl.Series] | None:
    """Rows that are bare CSV with values of the declared kinds, which Polars reads far faster; or None."""
    with open_text() as file:
        next(line for line in file if line.strip().lower().startswith("@data"))
        body = file.read().strip()
    if any(sign in body for sign in " \t'\"%{\\") or any(
        gap in f",{body}," for gap in (",,", "\n,", ",\n", "\n\n")
    ):
        return None
    kinds = [
        pl.Float64 if kind in ("NUMERIC", "REAL") else pl.Int64 if kind == "INTEGER" else pl.String
        for _, kind in attributes
    ]
    try:
        frame = pl.read_csv(
            body.encode(), has_header=False, null_values="?", schema={str(i): k for i, k in enumerate(kinds)}
        )
    except pl.exceptions.PolarsError:
        return None
    columns = frame.get_columns()
    declared = (
        column.is_in(kind).all()
        for column, (_, kind) in zip(columns, attributes, strict=True)
        if isinstance(kind, list)
    )
    complete = body.count(",") == frame.height * (frame.width - 1)  # Polars pads a short row
    return columns if complete and all(declared) else None
