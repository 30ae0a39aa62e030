"""TREC's relevance judgments (qrels) and runs, whose columns have no names."""

import io
import re
from collections.abc import Callable
from typing import TextIO

import polars as pl

from booteval.errors import InputError, quote
from booteval.limits import Limits
from booteval.tables.frames import assemble, require_shape
from booteval.tables.logs import QRELS, RUN

_NUMBER = r"[-+]?[\d.]+(?:[eE][-+]?\d+)?"
_QRELS = re.compile(rf"[^\s,;]+\s+(?:[Qq]?0\s+\S+|{_NUMBER}\s+\S*[A-Za-z]\S*)\s+-?\d+(?:\.0)?")
_RUN = re.compile(rf"[^\s,;]+\s+[Qq]?0\s+\S+\s+\d+\s+{_NUMBER}\s+\S+")
_GLANCE = 20
_LAYOUTS = {4: (QRELS, 3, "query, 0, document, grade"), 6: (RUN, 4, "query, Q0, document, rank, score, name")}


def trec_width(start: str) -> int | None:
    """The fields on a line, if a file that starts so is one of these."""
    lines = list(filter(None, map(str.strip, start.split("\n")[:-1] or [start])))[:_GLANCE]
    shapes = {4: _QRELS, 6: _RUN}
    return next(
        (width for width, shape in shapes.items() if lines and all(map(shape.fullmatch, lines))), None
    )


def read_trec(open_text: Callable[[], TextIO], width: int, limits: Limits) -> pl.DataFrame:
    """The frame of a `Table`. Ids stay text, and a run's ranks are not read, as in trec_eval."""
    with open_text() as file:
        content = file.read().encode().replace(b"\t", b" ").strip()
    require_shape(content.count(b"\n"), 3, limits)
    names, place, fields = _LAYOUTS[width]
    parts = _fields(content, width)
    if parts is None or parts.null_count().sum_horizontal().item():  # padded columns, or blank lines
        lines = pl.read_lines(io.BytesIO(content), name="line", row_index_name="number", row_index_offset=1)
        lines = lines.with_columns(parts=pl.col("line").str.extract_all(r"\S+"))
        sizes = lines["parts"].list.len()
        if (odd := lines.filter((sizes != width) & (sizes > 0))).height:
            detail = f"Line {odd['number'][0]:,} is {quote(odd['line'][0])}, but each must hold {fields}."
            raise InputError("invalid_data", detail)
        parts = lines.filter(sizes > 0).select(
            pl.col("parts").list.get(i).alias(str(i)) for i in range(width)
        )
    numbers = parts[str(place)].cast(pl.Float64, strict=False)
    if numbers.has_nulls():
        row = parts.filter(numbers.is_null()).row(0)
        raise InputError("not_a_number", f"The line {quote(' '.join(row))} must hold {fields}.")
    return assemble(
        [c.alias(name) for c, name in zip((parts["0"], parts["2"], numbers), names, strict=True)], limits
    )


def _fields(content: bytes, width: int) -> pl.DataFrame | None:
    schema = dict.fromkeys(map(str, range(width)), pl.String)
    try:
        return pl.read_csv(content, has_header=False, separator=" ", quote_char=None, schema=schema)
    except pl.exceptions.PolarsError:
        return None
