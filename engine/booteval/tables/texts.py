"""Columns of text, which are quick to handle where they hold only a handful of values, as labels do."""

import sys
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from booteval.arrays import Indices
from booteval.kernels.compiler import kernel

FIRST_ROWS = 512
_MOST_TEXTS = 6
_CODED_FROM = 50_000  # rows; on fewer, handling an Enum costs more than it saves

CodedTexts = tuple[Indices, list[str]]
"""Each row's index among the sorted distinct texts, and those."""


def few_texts(texts: pl.Series) -> CodedTexts | None:
    """A column of very few different texts, coded. None unless its first rows show them all."""
    if texts.has_nulls():
        return None
    if isinstance(dtype := texts.dtype, pl.Enum):  # which `coded` made
        codes, known = texts.to_physical().to_numpy(), dtype.categories.to_list()
        if all(code in codes[:FIRST_ROWS] for code in range(len(known))):  # rows may have been left out since
            return codes, known
    head = texts.slice(0, FIRST_ROWS).to_list()
    if len(known := sorted(set(head))) > _MOST_TEXTS:
        return None
    if len(head) == len(texts):
        return np.frombuffer(bytes(map(known.index, head)), np.uint8), known
    matches = [texts == text for text in known]
    if sum(each.sum() for each in matches) < len(texts):
        return None
    codes = np.zeros(len(texts), np.uint8)
    for code, each in enumerate(matches[1:], 1):
        codes += each.to_numpy().view(np.uint8) * np.uint8(code)
    return codes, known


def few_in_array(texts: NDArray[np.str_]) -> CodedTexts | None:
    """As `few_texts`, for NumPy's texts of fixed width."""
    texts = np.ascontiguousarray(texts, texts.dtype.newbyteorder("="))
    _require_unicode(texts[:FIRST_ROWS])
    if 0 < len(known := sorted(set(texts[:FIRST_ROWS].tolist()))) <= _MOST_TEXTS and texts.itemsize:
        word = np.uint32 if texts.itemsize % 8 else np.uint64
        rows, patterns = (
            each.view(word).reshape(len(each), -1) for each in (texts, np.array(known, texts.dtype))
        )
        telling = max(range(rows.shape[1]), key=lambda place: len(set(patterns[:, place].tolist())))
        codes = np.empty(len(texts), np.uint8)
        if _match(rows, patterns, telling, codes):
            return codes, known
    _require_unicode(texts)
    return None


def _require_unicode(texts: NDArray[np.str_]) -> None:
    if texts.view(np.uint32).max(initial=0) > sys.maxunicode:
        raise UnicodeError  # NumPy would make strings of it that Python itself cannot handle


@kernel
def _match(rows: NDArray[Any], patterns: NDArray[Any], telling: int, codes: Indices) -> bool:
    """Whether each row is one of the patterns. Its word at `telling` gives a guess, without a branch to mispredict."""
    count, width, place = np.uint64(len(patterns)), np.uint64(rows.shape[1]), np.uint64(telling)
    for row in range(len(rows)):
        guess = np.uint64(0)
        for code in range(np.uint64(1), count):
            guess = max(guess, code * np.uint64(rows[row, place] == patterns[code, place]))
        while True:
            differs = np.uint64(0)
            for word in range(width):
                differs |= rows[row, word] ^ patterns[guess, word]
            if not differs:
                break
            if not guess:
                return False
            guess -= np.uint64(1)
        codes[row] = guess
    return True


def coded(name: str, values: object) -> pl.Series | None:
    """Many clean labels as an Enum, which keeps their indices so that nobody has to find them again; or None."""
    few = None
    if type(values) is np.ndarray and values.dtype.kind == "U" and values.ndim == 1:
        few = few_in_array(values) if len(values) >= _CODED_FROM else None
    elif isinstance(values, pl.Series) and values.dtype == pl.String:
        few = few_texts(values) if len(values) >= _CODED_FROM else None
    if few is None or not _are_stripped(few[1]):
        return None
    return pl.Series(name, few[0]).cat.to(pl.Enum(few[1]))


def _are_stripped(texts: list[str]) -> bool:
    return all(text and text == text.strip() for text in texts)


def stripped(text: pl.Series) -> pl.Series:
    """Text without surrounding spaces, and null where nothing is left."""
    known = text.to_list() if len(text) <= FIRST_ROWS else (few := few_texts(text)) and few[1]
    if known and _are_stripped(known):
        return text
    column = pl.first().str.strip_chars()
    return text.to_frame().select(pl.when(column != "").then(column)).to_series()
