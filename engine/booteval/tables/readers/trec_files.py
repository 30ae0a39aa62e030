"""Relevance judgments (qrels) and runs whose columns have no names: TREC's, MS MARCO's and ranx's."""

import io
import re
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import polars as pl

from booteval.errors import InputError, quote
from booteval.limits import Limits
from booteval.tables.frames import assemble, require_shape
from booteval.tables.logs import QUERY_AND_DOCUMENT

_NUMBER = r"(?:[-+]?(?:[\d.]+(?:[eE][-+]?\d+)?|inf))"
_ID, _GRADE = r"[^\s,;]+", r"-?\d+(?:\.0)?"
_SAMPLE_LINES = 20


@dataclass(frozen=True)
class TrecLayout:
    """What each line holds. Further fields at its end are ignored, as in trec_eval."""

    fields: tuple[str, ...]
    column: str
    """The name of the last field that is read."""
    shape: str


_RUN = TrecLayout(
    ("query", "Q0", "document", "rank", "score"),
    "y_score",
    rf"{_ID} (?:[Qq]0 \S+ {_NUMBER} {_NUMBER}(?: .*)?|\S+ \S+ \d+ {_NUMBER} \S*[A-Za-z].*|0 \S+ \d+ {_NUMBER} \S+)",
)
_QRELS = TrecLayout(
    ("query", "iteration", "document", "grade"), "y_true", rf"{_ID} \S+ \S+ {_GRADE}(?: [^\d\s+-].*)?"
)
_RANKS = TrecLayout(("query", "document", "rank"), "rank", rf"{_ID} {_ID} \d+(?: {_NUMBER})?")
_SCORES = TrecLayout(("query", "document", "score"), "y_score", rf"{_ID} {_ID} -?\d+\.\d+(?:[eE][-+]?\d+)?")


def trec_layout(start: str) -> TrecLayout | None:
    """The layout of a file that starts so, if it is one of these."""
    lines = [
        line for line in start.split("\n")[: -1 if len(start) > 1000 else None] if not line.startswith("#")
    ]
    rows = [[field.strip('"') for field in line.split()] for line in lines if line.strip()][:_SAMPLE_LINES]

    def fits(layout: TrecLayout) -> bool:
        return bool(rows) and all(re.fullmatch(layout.shape, " ".join(row)) for row in rows)

    if not rows or min(map(len, rows)) < 3:
        return None
    seconds = {row[1] for row in rows}
    neighbours = [(row, following) for row, following in pairwise(rows) if row[0] == following[0]]
    lists_documents = bool(neighbours) and len({(row[0], row[1]) for row in rows}) == len(rows)
    is_iteration = seconds <= {"0", "Q0", "q0"} or (len(seconds) == 1 and bool(neighbours))
    if fits(_RUN) and is_iteration:
        return _RUN
    if lists_documents and fits(_RANKS) and all(int(a[2]) < int(b[2]) for a, b in neighbours):
        return _RANKS if int(rows[0][2]) <= 1 else None
    if lists_documents and fits(_SCORES) and all(float(a[2]) >= float(b[2]) for a, b in neighbours):
        return _SCORES
    if not fits(_QRELS):
        return None
    names_documents = all(re.search("[A-Za-z]", row[2]) for row in rows)
    judged_once = bool(neighbours) and len({(row[0], row[2]) for row in rows}) == len(rows)
    in_rounds = all(re.fullmatch(_NUMBER, second) for second in seconds) and (names_documents or judged_once)
    return _QRELS if is_iteration or in_rounds else None


def read_trec(text: str, layout: TrecLayout, limits: Limits) -> pl.DataFrame:
    """The frame of a `Table`. Ids stay text. Where a run has scores its ranks are not read, as in trec_eval."""
    content, width = text.encode().replace(b"\t", b" ").strip(), len(layout.fields)
    require_shape(content.count(b"\n"), 3, limits)
    expected = ", ".join(layout.fields)
    parts = None if b"#" in content else _evenly_spaced(content, width)
    if parts is None:
        lines = pl.read_lines(io.BytesIO(content), name="line", row_index_name="number", row_index_offset=1)
        lines = lines.filter(pl.col("line").str.contains(r"^\s*[^\s#]"))
        fields = lines["line"].str.extract_all(r"\S+")
        if (short := lines.filter(fields.list.len() < width)).height:
            detail = (
                f"Line {short['number'][0]:,} is {quote(short['line'][0])}, but each must hold {expected}."
            )
            raise InputError("invalid_data", detail)
        parts = pl.DataFrame({name: fields.list.get(i) for i, name in enumerate(layout.fields)})
    parts.columns = list(layout.fields)
    if b'"' in content:  # as R and spreadsheets may save the file
        parts = parts.select(pl.all().str.replace(r'^"(.*)"$', "${1}"))
    numbers = parts[:, -1].cast(pl.Float64, strict=False)
    if numbers.has_nulls():
        row = parts.filter(numbers.is_null()).row(0)
        raise InputError("not_a_number", f"The line {quote(' '.join(row))} must hold {expected}.")
    columns = zip(
        (*QUERY_AND_DOCUMENT, layout.column), (parts["query"], parts["document"], numbers), strict=True
    )
    return assemble([column.alias(name) for name, column in columns], limits)


def _evenly_spaced(content: bytes, width: int) -> pl.DataFrame | None:
    """The first fields, by Polars' far faster CSV reader. None where columns are padded or lines are blank."""
    try:
        parts = pl.read_csv(content, has_header=False, separator=" ", quote_char=None, infer_schema=False)
    except pl.exceptions.PolarsError:
        return None
    return None if parts.width < width or any(column.has_nulls() for column in parts) else parts[:, :width]


def is_ranx(document: dict[str, Any]) -> bool:
    """Whether JSON gives each query's documents a number, as ranx and pytrec_eval do.

    pandas nests a table alike, but there all objects have the same keys, and one level holds the columns' names.
    """
    if not all(isinstance(scores, dict) for scores in document.values()):
        return False
    documents = [set(scores) for scores in document.values()]
    if all(ids == documents[0] for ids in documents):
        return False
    return all(type(score) in (int, float) for scores in document.values() for score in scores.values()) and (
        not set.intersection(*documents)
        or all(re.search(r"\d", key) for key in set(document).union(*documents))
    )


def read_ranx(document: dict[str, dict[str, float]], limits: Limits) -> pl.DataFrame:
    """The frame of a `Table`. Judgments and runs look alike here, so the job decides what `score` is."""
    require_shape(sum(map(len, document.values())), 3, limits)
    columns = [
        pl.Series(QUERY_AND_DOCUMENT[0], [query for query, scores in document.items() for _ in scores]),
        pl.Series(QUERY_AND_DOCUMENT[1], [name for scores in document.values() for name in scores]),
        pl.Series("score", [score for scores in document.values() for score in scores.values()], pl.Float64),
    ]
    return assemble(columns, limits)
