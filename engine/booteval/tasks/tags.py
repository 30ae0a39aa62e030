"""Tagging the tokens of a sentence, so that runs of them are entities."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from booteval.arrays import Bools, Indices
from booteval.errors import InputError, quote
from booteval.metrics.sample import Sample
from booteval.metrics.statistics.tallies import tally_column
from booteval.tables.columns import Column
from booteval.tables.logs import TAG
from booteval.tasks.reading import Reading
from booteval.tasks.roles import Role
from booteval.tasks.tallied import Tallied, digests

_TAG = re.compile(TAG)
_FIRST_ROWS = 200
_PADDING = "-100"  # the label that PyTorch's losses ignore


def _tags(reading: Reading, role: Role, rows: int | None = None) -> pl.Series:
    """Each row's tags, from a list in any spelling or from words with spaces between them."""
    columns = [reading.column(role, name).series[:rows].cast(pl.String) for name in role.names()]
    if columns[1:]:
        return pl.DataFrame(columns).select(pl.concat_list(pl.all()).list.drop_nulls()).to_series()
    cells = columns[0].fill_null("")
    if cells.str.contains(r"""^\S*\[\s*["']""").any():  # quoted, so a type may hold a space
        quoted = cells.str.replace(r"dtype=.*$", "").str.extract_all(r""""[^"]*"|'[^']*'""")
        return quoted.list.eval(pl.element().str.strip_chars("\"'"))
    return cells.str.extract_all(r"""[^\s,"'\[\]]+""")


def _without_padding(tags: pl.Series, truth: pl.Series) -> pl.Series:
    """Without the places where the truth is padded. Lists of another length may have lost those already."""
    if not truth.list.contains(_PADDING).any():
        return tags
    kept = [
        [tag for tag, true in zip(row, padded, strict=True) if true != _PADDING]
        if len(row) == len(padded)
        else row
        for row, padded in zip(tags.to_list(), truth.to_list(), strict=True)
    ]
    return pl.Series(kept, dtype=pl.List(pl.String))


def _flat(tags: pl.Series) -> pl.Series:
    return tags.filter(tags.list.len() > 0).explode()


@dataclass(frozen=True)
class _Entities:
    """By token."""

    starts: Bools
    last: Indices
    """Where an entity starts: the place of its last token."""
    kind: Indices


def _entities(
    column: Column, tags: pl.Series, row: Indices, labels: dict[str, str], kinds: dict[str, int]
) -> _Entities:
    """As conlleval finds them: an I that follows no entity of its type starts one."""
    flat = _flat(tags)
    known = flat.unique(maintain_order=True).to_list()
    codes = flat.cast(pl.Enum(known)).to_physical().to_numpy().astype(np.intp)
    prefixes, numbers = [], []
    for code, tag in enumerate(known):
        if not (match := _TAG.fullmatch(labels.get(tag, tag))):
            problem = f"{quote(tag)} is no tag such as O, B-PER or I-PER. Where tags are numbered, list them in labels."
            raise column.error("not_a_label", int(row[(codes == code).argmax()]), problem)
        prefixes.append(match[1] or "O")
        numbers.append(kinds.setdefault(match[2] or "", len(kinds)) if match[1] else -1)
    opens, closes = (np.isin(prefixes, list(letters))[codes] for letters in ("BSUW", "ESLUW"))
    kind = np.array(numbers, np.int64)[codes]
    breaks = opens | (np.diff(kind, prepend=-2) != 0) | (np.diff(row, prepend=-1) != 0) | np.roll(closes, 1)
    last = np.zeros(len(kind), np.int64)
    last[breaks] = np.append(np.flatnonzero(breaks)[1:], len(kind))[: breaks.sum()] - 1
    return _Entities(breaks & (kind >= 0), last, kind)


class Tags(Tallied):
    """A row is a sentence. Its tags follow IOB1, IOB2, IOBES, BILOU or BMES."""

    name = "tags"
    defaults = ("entity_f1",)
    options = ("labels",)
    order = 4

    def recognises(self, reading: Reading) -> bool:
        truth = reading.truth
        first = reading.first(truth).head(_FIRST_ROWS).series
        if any("y_pred" not in run.outputs for run in reading.runs):
            return False
        labels = list(map(str, reading.request.labels or ()))
        if "O" in labels and all(map(_TAG.fullmatch, labels)) and any("-" in label for label in labels):
            return _tags(reading, truth, _FIRST_ROWS).list.len().gt(1).any()
        if first.dtype != pl.String:
            return False
        if not first.str.contains(r"\b[BIS]-\w").any() and not truth.positional:
            return False
        tags = _tags(reading, truth, _FIRST_ROWS)
        # No set of labels holds one twice, or holds O.
        in_order = (
            (tags.list.n_unique() < tags.list.len()) | (tags.list.contains("O") & (tags.list.len() > 1))
        ).any()
        return in_order and all(map(_TAG.fullmatch, _flat(tags).unique()))

    def read(self, reading: Reading) -> list[Sample]:
        labels = {str(place): str(label) for place, label in enumerate(reading.request.labels or ())}
        truth, padded = reading.first(reading.truth), _tags(reading, reading.truth)
        tags = _without_padding(padded, padded)
        lengths, kinds = tags.list.len().to_numpy().astype(np.intp), dict[str, int]()
        row = np.repeat(np.arange(len(tags)), lengths)
        single = reading.is_learning and lengths.max() == 1
        if single and _flat(tags).replace(labels).str.contains("^[IELM]").any():
            detail = "Each row holds one tag, which cuts entities apart. Give a sentence's tags as one list."
            raise InputError("invalid_columns", detail, reading.truth.pointer)
        true, samples = _entities(truth, tags, row, labels, kinds), []
        shared = digests(tags.list.join(" "))
        for run in reading.runs:
            role = run.outputs["y_pred"]
            column, output = reading.first(role), _without_padding(_tags(reading, role), padded)
            if (unequal := output.list.len().to_numpy() != lengths).any():
                absent = unequal & (output.list.len().to_numpy() == 0)
                column.refuse(unequal & ~absent, "unequal_lengths", "has not as many tags as the truth.")
                reading.gaps.append((run.model, column, absent))
                output = output.zip_with(pl.Series(~absent), tags)
            predicted = _entities(column, output, row, labels, kinds)
            right = (
                true.starts & predicted.starts & (true.last == predicted.last) & (true.kind == predicted.kind)
            )
            counts = [
                np.bincount(row, each, len(tags)) for each in (right, 1.0 * true.starts + predicted.starts)
            ]
            counts.append(counts[1] ** 2)
            columns = {"y_true": shared, "y_pred": digests(output.list.join(" "))}
            samples.append(Sample(columns | {tally_column("entity_f1", {}): np.column_stack(counts)}))
        return samples


TASKS = [Tags()]
