"""Writing a text, which one or several references judge."""

from functools import partial
from itertools import pairwise

import numpy as np
import polars as pl

from booteval.errors import InputError, quote, rows_in_words
from booteval.metrics.language.segments import Segments
from booteval.metrics.language.shifts import MOST_TRIES
from booteval.metrics.language.tokens import normalized, writing_of
from booteval.metrics.rouge import rouge_scores
from booteval.metrics.sample import Sample
from booteval.metrics.statistics.tallies import tally_column
from booteval.metrics.text import COUNTS, signature
from booteval.tables.background import in_pairs
from booteval.tables.frames import require_shape
from booteval.tables.lists import quoted_texts
from booteval.tables.options import ONLY_COLUMN
from booteval.tasks.reading import Reading
from booteval.tasks.roles import Role
from booteval.tasks.tallied import Tallied, digests

_PART_BYTES = 1 << 21  # of text, whose tokens are in memory at once
_SECONDS_PER_PAIR = 1e-10  # of characters
_SECONDS_PER_MOVED_WORD, _WORD_BYTES = 2e-6, 5
_FIRST_ROWS = 200
_SENTENCE = r"\S \S+ \S|[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]{5}"
_OBJECT = r"""^\[*\{["']\w+["']: """
_BETWEEN_TOKENS = "\x1f"  # a space to the tokenizers, yet in no token


def _spelled(reading: Reading, role: Role, name: str) -> pl.Series:
    """A column as text. A whole number has no decimals, even where other rows of its column do."""
    column = reading.column(role, name)
    text = column.series.cast(pl.String)
    if not column.series.dtype.is_float():
        return text
    if role.table.startswith("ds_"):
        detail = (
            f"The upload's column {quote(name)} was read as numbers, so 12.50 and 12.5 are no longer told apart. "
            "Send the texts as strings, in JSON or Parquet."
        )
        raise InputError("invalid_columns", detail, role.pointer)
    return text.str.strip_suffix(".0")


def _lists(reading: Reading, role: Role) -> list[pl.Series] | None:
    """A column for each place in a role's lists, whether the readers spread them or kept them as text.

    None unless most cells are lists.
    """
    if not isinstance(role.columns, str):
        return [_spelled(reading, role, name) for name in role.names()]
    cells = reading.one(role).series
    question = f"{role.pointer} holds lists"
    if cells.dtype != pl.String or not reading.learn(
        f"{question} at first sight",
        lambda: 2 * cells.str.contains(r"^(array\(|c)?[\[(]").sum() >= cells.count(),
    ):
        return None
    lists = [quoted_texts(cell or "[]") for cell in cells]
    if not reading.learn(question, lambda: any(lists) and 2 * lists.count(None) <= cells.count()):
        return None
    items = [[cell] if texts is None else texts for cell, texts in zip(cells, lists, strict=True)]
    width, parsed = max(map(len, items)), pl.Series(items, dtype=pl.List(pl.String))
    require_shape(len(items), width, reading.limits)
    return [parsed.list.get(place, null_on_oob=True) for place in range(max(width, 1))]


def _joined(columns: list[pl.Series], separator: str) -> pl.Series:
    frame = pl.DataFrame({str(place): column for place, column in enumerate(columns)})
    return frame.select(pl.concat_str(pl.all(), separator=separator, ignore_nulls=True)).to_series()


def _output(reading: Reading, role: Role, beside_lists: bool) -> tuple[pl.Series, bool]:
    """A model's texts, and whether they came as lists of tokens. A list of one text is that text."""
    listed = _lists(reading, role) if role.positional or isinstance(role.columns, str) else None
    if listed is None:
        return _spelled(reading, role, reading.one(role).series.name), False
    if reading.learn(f"{role.pointer} lists one text", lambda: len(listed) == 1):
        if listed[1:]:
            raise _several_texts(role)
        return listed[0], False
    compared_whole = beside_lists and {metric.name for metric in reading.metrics} == {"exact_match"}
    are_phrases = reading.is_learning and 2 * listed[0].str.contains(r"\S \S").sum() > listed[0].count()
    if are_phrases and not compared_whole:
        raise _several_texts(role)
    return _joined(listed, _BETWEEN_TOKENS if beside_lists else " "), True


def _several_texts(role: Role) -> InputError:
    detail = (
        f"{quote(role.names()[0])} lists several texts in a row, but a model has one output. Keep the best."
    )
    return InputError("invalid_columns", detail, role.pointer)


def _refuse_objects(reading: Reading, references: pl.Series, outputs: list[pl.Series]) -> None:
    """Saved objects such as `[{'generated_text': …}]` would be scored with their keys."""
    for run, output in zip(reading.runs, outputs, strict=True):
        are_objects = output.count() and output.str.contains(_OBJECT).all()
        if are_objects and not references.str.contains("{", literal=True).any():
            role = run.outputs["y_pred"]
            detail = f"{quote(role.names()[0])} holds objects, and the references do not. Send the text inside them."
            raise InputError("invalid_columns", detail, role.pointer)


def _segments(reading: Reading) -> Segments:
    """A list in the truth holds references, unless the outputs are lists too: then both hold tokens."""
    references, outputs, tokens = _lists(reading, reading.truth), [], []
    for run in reading.runs:
        output, is_tokens = _output(reading, run.outputs["y_pred"], references is not None)
        outputs.append(output)
        tokens.append(is_tokens)
        if empty := outputs[-1].null_count():
            message = (
                f"{quote(run.model)} has no output in {rows_in_words(empty)}. That counts as an empty text."
            )
            reading.notices.append(("empty_text", message))
    if references is None:
        references = [_spelled(reading, reading.truth, reading.truth.names()[0])]
    elif any(tokens) and (isinstance(reading.truth.columns, str) or reading.truth.positional):
        references = [_joined(references, _BETWEEN_TOKENS)]
    if reading.is_learning:
        _refuse_objects(reading, references[0], outputs)
    reading.limits.require("max_classes", len(references), "references", reading.truth.pointer)
    present = np.array([column.is_not_null().to_numpy() for column in references])
    if (blank := ~present.any(axis=0)).any():
        present[0] |= blank
        message = f"There is no reference in {rows_in_words(int(blank.sum()))}. What a model wrote there is an error."
        reading.notices.append(("empty_text", message))
    writing = reading.learn("writing", lambda: writing_of(pl.concat(references).drop_nulls()))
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
        if metric.name in ("wer", "cer", "rouge_l"):
            seconds += _SECONDS_PER_PAIR * float(np.dot(references, outputs))
        elif metric.name == "ter":
            moves = np.minimum(references / _WORD_BYTES, MOST_TRIES)
            seconds += _SECONDS_PER_MOVED_WORD * float(np.dot(moves, outputs / _WORD_BYTES))
    return seconds


class TextTask(Tallied):
    """An empty cell is an empty text, since a system may write nothing and a recording may be silent."""

    name = "text"
    defaults = ("bleu", "chrf")
    order = 5

    def recognises(self, reading: Reading) -> bool:
        """Sentences that are no labels. A classifier errs with another row's label, and a writer with a new text."""
        request, truth = reading.request, reading.truth
        has_scores = any(list(run.outputs) != ["y_pred"] for run in reading.runs)
        if has_scores or request.labels or request.per_class:
            return False
        true, output = reading.first(truth), reading.runs[0].outputs["y_pred"]
        first = true.head(_FIRST_ROWS).series.drop_nulls()
        if first.dtype != pl.String or not isinstance(output.columns, str):
            return False
        if 2 * first.str.contains(_SENTENCE).sum() <= len(first) or first.str.contains(r"[\])}]$").all():
            return False
        known, written = (c.series.cast(pl.String).str.to_lowercase() for c in (true, reading.one(output)))
        wrong = written.filter(written != known)
        if wrong.is_empty():
            return known.name == ONLY_COLUMN or 2 * known.n_unique() > len(known)
        return 2 * wrong.is_in(known.unique().implode()).sum() < len(wrong)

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
            how = metric.word("normalize") if "normalize" in metric.parameters else "none"
            cleaned = texts.changed(partial(normalized, how=how))
            count = COUNTS.get(metric.name, rouge_scores)
            parts = in_pairs([partial(count, cleaned.part(*ends), metric) for ends in pairwise(cuts)])
            for of_run, counts in zip(columns, np.concatenate(parts, axis=1), strict=True):
                of_run[tally_column(metric.name, metric.arguments)] = counts
        return list(map(Sample, columns))


TASKS = [TextTask()]
