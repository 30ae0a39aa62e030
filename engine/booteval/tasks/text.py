"""Writing a text, which one or several references judge."""

import ast
import json
from functools import partial
from itertools import pairwise

import numpy as np
import polars as pl

from booteval.errors import quote, rows_in_words
from booteval.metrics.language.segments import Segments
from booteval.metrics.language.shifts import MOST_TRIES
from booteval.metrics.language.tokens import normalized, writing_of
from booteval.metrics.sample import Sample
from booteval.metrics.statistics.tallies import tally_column
from booteval.metrics.text import COUNTS, signature
from booteval.tables.columns import Column
from booteval.tables.frames import require_shape
from booteval.tables.meanwhile import in_pairs
from booteval.tasks.reading import Reading, Role
from booteval.tasks.tallied import Tallied, digests

_PART_BYTES = 1 << 21  # of text, whose tokens are in memory at once
_SECONDS_PER_PAIR = 1e-10  # of characters
_SECONDS_PER_MOVED_WORD, _WORD_BYTES = 2e-6, 5
_GLANCE, _FEWEST_SENTENCES, _SENTENCE_BYTES = 200, 20, 30
_LIST = r"""(?s)^\[\s*(["'].*["']\s*)?\]$"""
_BETWEEN_TOKENS = "\x1f"  # a space to the tokenizers, yet in no token


def _spelled(column: Column) -> pl.Series:
    """A whole number has no decimals, even where other rows of its column do."""
    text = column.series.cast(pl.String)
    return text.str.strip_suffix(".0") if column.series.dtype.is_float() else text


def _list_of_texts(cell: str) -> list[str] | None:
    for parse in (json.loads, ast.literal_eval):
        try:
            items = parse(cell)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
        if isinstance(items, list) and all(isinstance(item, str) for item in items):
            return [item.strip().encode(errors="replace").decode() for item in items]
    return None


def _lists(reading: Reading, role: Role, least: float) -> list[pl.Series] | None:
    """A column for each place in a role's lists, whether the readers spread them or kept them as text.

    None unless the share `least` of the cells are lists.
    """
    if not isinstance(role.columns, str):
        return [_spelled(reading.column(role, name)) for name in role.names()]
    cells = reading.one(role).series
    if cells.dtype != pl.String or cells.str.contains(_LIST).sum() < least * cells.count():
        return None
    lists = [_list_of_texts(cell or "[]") for cell in cells]
    if len(lists) - lists.count(None) < least * len(lists):
        return None
    items = [[cell] if own is None else own for cell, own in zip(cells, lists, strict=True)]
    width, parsed = max(map(len, items)), pl.Series(items, dtype=pl.List(pl.String))
    require_shape(len(items), width, reading.limits)
    return [parsed.list.get(place, null_on_oob=True) for place in range(width)] or None


def _joined(columns: list[pl.Series]) -> pl.Series:
    frame = pl.DataFrame({str(place): column for place, column in enumerate(columns)})
    return frame.select(pl.concat_str(pl.all(), separator=_BETWEEN_TOKENS, ignore_nulls=True)).to_series()


def _segments(reading: Reading) -> Segments:
    """A list in the truth holds references, unless the outputs are lists too: then both hold tokens."""
    references, outputs, tokens = _lists(reading, reading.truth, 1), [], []
    for run in reading.runs:
        role = run.outputs["y_pred"]
        listed = _lists(reading, role, 0.5) if role.positional or references else None
        tokens.append(listed is not None)
        outputs.append(_joined(listed) if listed else _spelled(reading.one(role)))
        if empty := outputs[-1].null_count():
            message = (
                f"{quote(run.model)} has no output in {rows_in_words(empty)}. That counts as an empty text."
            )
            reading.notices.append(("empty_text", message))
    if references is None:
        references = [_spelled(reading.one(reading.truth))]
    elif any(tokens) and (isinstance(reading.truth.columns, str) or reading.truth.positional):
        references = [_joined(references)]
    reading.limits.require("max_classes", len(references), "references", reading.truth.pointer)
    present = np.array([column.is_not_null().to_numpy() for column in references])
    if (blank := ~present.any(axis=0)).any():
        present[0] |= blank
        message = (
            f"There is no reference in {rows_in_words(blank.sum())}. What a model wrote there is an error."
        )
        reading.notices.append(("empty_text", message))
    writing = writing_of(pl.concat(references).drop_nulls())
    return Segments(references, outputs, present, writing).changed(
        lambda column: column.fill_null("") if column.has_nulls() else column
    )


def _estimated_seconds(reading: Reading, texts: Segments) -> float:
    """An edit distance takes time by the product of two lengths, and TER tries a bounded number of moves."""
    references, outputs = (
        sum(column.str.len_bytes().to_numpy().astype(np.float64) for column in columns)
        for columns in (texts.references, texts.outputs)
    )
    seconds = 0.0
    for metric in reading.metrics:
        if metric.name in ("wer", "cer"):
            seconds += _SECONDS_PER_PAIR * float(np.dot(references, outputs))
        elif metric.name == "ter":
            moves = np.minimum(references / _WORD_BYTES, MOST_TRIES)
            seconds += _SECONDS_PER_MOVED_WORD * float(np.dot(moves, outputs / _WORD_BYTES))
    return seconds


class Text(Tallied):
    """An empty cell is an empty text, since a system may write nothing and a recording may be silent."""

    name = "text"
    defaults = ("bleu", "chrf")
    order = 5

    def recognises(self, reading: Reading) -> bool:
        """Sentences, which hardly repeat and so are no labels."""
        request, truth = reading.request, reading.truth
        if (
            request.labels
            or request.per_class
            or any(list(run.outputs) != ["y_pred"] for run in reading.runs)
        ):
            return False
        first = reading.column(truth, truth.names()[0]).head(_GLANCE).series.drop_nulls()
        if (
            first.dtype != pl.String
            or len(first) < _FEWEST_SENTENCES
            or 10 * first.n_unique() < 9 * len(first)
        ):
            return False
        sentences = first.str.contains(r"\S \S+ \S+ \S|[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]{5}")
        return (
            all(isinstance(run.outputs["y_pred"].columns, str) for run in reading.runs)
            and not first.str.contains(r"[\])}]$").all()
            and 2 * sentences.sum() > len(first)
            and first.str.len_bytes().sum() >= _SENTENCE_BYTES * len(first)
        )

    def read(self, reading: Reading) -> list[Sample]:
        texts = _segments(reading)
        remedy = "Cut the texts into shorter segments."
        reading.limits.before_scoring_rows(_estimated_seconds(reading, texts), remedy)
        truth = sum(map(digests, texts.references), np.zeros(texts.present.shape[1]))
        columns = [{"y_true": truth, "y_pred": digests(output)} for output in texts.outputs]
        size = np.cumsum(
            sum(column.str.len_bytes().to_numpy().astype(np.int64) + 8 for column in texts.columns)
        )
        cuts = [0, *(np.flatnonzero(np.diff(size // _PART_BYTES)) + 1).tolist(), len(size)]
        for metric in self.metrics(reading):
            reading.signatures[metric.key] = signature(metric, texts)
            plain = texts.changed(partial(normalized, how=metric.word("normalize")))
            parts = in_pairs(
                [partial(COUNTS[metric.name], plain.part(*ends), metric) for ends in pairwise(cuts)]
            )
            for own, counts in zip(columns, np.concatenate(parts, axis=1), strict=True):
                own[tally_column(metric.name, metric.arguments)] = counts
        return list(map(Sample, columns))


TASKS = [Text()]
