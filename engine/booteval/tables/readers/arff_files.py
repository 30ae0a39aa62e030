"""Weka's and OpenML's ARFF files."""

from collections.abc import Callable
from typing import TextIO

import polars as pl
from sklearn.externals import _arff as arff  # unlike SciPy's reader, it takes text and sparse rows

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
            for row in document["data"]:
                rows.append([row[i] for i in kept])
                if len(rows) % 1000 == 0:
                    require_shape(len(rows), len(kept), limits)
        except arff.ArffException as error:
            raise InputError("malformed_arff", f"The ARFF file is not valid: {str(error)[:200]}") from None
    return to_frame(zip((names[i] for i in kept), zip(*rows, strict=True), strict=False), limits, names)
