"""CoNLL's files: a token on each line, with its tags last, and a blank line after each sentence."""

import json
import re
from collections.abc import Iterator

import polars as pl

from booteval.errors import InputError, quote
from booteval.limits import Limits
from booteval.tables.frames import assemble, require_shape
from booteval.tables.logs import TAG
from booteval.tables.options import ONLY_COLUMN

_NO_TOKEN = re.compile(r"\s*(-DOCSTART-|# \w+ ?[=:]|# id |-X-\s)")


def _fields(line: str) -> list[str]:
    return [field.strip() for field in line.strip().split("\t" if "\t" in line else None)]


def is_conll(start: str) -> bool:
    """Whether a file that starts so is one."""
    lines = start.strip().split("\n")[: -1 if len(start) > 1000 else None]
    rows = [_fields(line) for line in lines if line.strip() and not _NO_TOKEN.match(line)]
    return (
        len(rows) > 1
        and all(len(row) == len(rows[0]) and re.fullmatch(TAG, row[-1]) for row in rows)
        and any(row[-1] == "O" or row[-1][1:2] == "-" for row in rows)
        and (
            any(not line.strip() for line in lines)
            if len(rows[0]) < 3
            else not all(re.fullmatch(TAG, row[0]) for row in rows)
        )
        and not any(len(row[-1]) == 1 and row[-1] != "O" and len(rows[0]) == 1 for row in rows)
    )


def _sentences(text: str) -> Iterator[list[list[str]]]:
    sentence: list[list[str]] = []
    for number, line in enumerate([*text.split("\n"), ""], 1):
        if line.strip() and not _NO_TOKEN.match(line):
            sentence.append(_fields(line))
            if not re.fullmatch(TAG, sentence[-1][-1]):
                detail = f"Line {number:,} is {quote(line)}, but each must end with a tag such as O or B-PER."
                raise InputError("invalid_data", detail)
        elif sentence:
            yield sentence
            sentence = []


def _types(sentences: list[list[str]]) -> set[str] | None:
    """The entities' types, or None if some word is no tag."""
    tags = {tag for sentence in sentences for tag in sentence}
    return {tag[2:] for tag in tags - {"O"}} if all(re.fullmatch(TAG, tag) for tag in tags) else None


def read_conll(text: str, limits: Limits) -> pl.DataFrame:
    """The frame of a `Table`, with a row for each sentence.

    The last two fields are the truth and the prediction, as conlleval takes them, unless they share no type of
    entity: CoNLL-2003 has its syntactic chunks before the entities. The file then holds one side.
    """
    sentences = list(_sentences(text))
    require_shape(len(sentences), 3, limits)
    last = [[fields[-1] for fields in sentence] for sentence in sentences]
    before = [[fields[-2] if fields[1:] else "" for fields in sentence] for sentence in sentences]
    true, predicted = _types(before), _types(last)
    has_both = true is not None and (not predicted or true & predicted)
    tags = {"y_true": before, "y_pred": last} if has_both else {ONLY_COLUMN: last}
    columns = [pl.Series(name, list(map(json.dumps, lists))) for name, lists in tags.items()]
    return assemble([pl.int_range(1, len(last) + 1, eager=True).alias("id"), *columns], limits)
