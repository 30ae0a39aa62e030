"""Columns of text, which are quick to handle where they hold only a handful of values, as labels do."""

import numpy as np
import polars as pl

from booteval.arrays import Array

_GLANCE = 512
_HANDFUL = 6


def few_texts(texts: pl.Series | Array) -> tuple[Array, list[str]] | None:
    """Each row's index among the sorted distinct texts, and those; or None unless the first rows show them all."""
    if isinstance(texts, pl.Series) and texts.has_nulls():
        return None
    head = texts.head(_GLANCE).to_list() if isinstance(texts, pl.Series) else texts[:_GLANCE].tolist()
    index = {text: code for code, text in enumerate(sorted(set(head)))}
    if len(index) > _HANDFUL:
        return None
    if len(head) == len(texts):
        return np.array([index[text] for text in head], np.uint8), list(index)
    found = np.zeros(len(texts), np.uint8)
    for text, code in index.items():
        found += np.asarray(texts == text) * np.uint8(code + 1)
    return (found - 1, list(index)) if found.all() else None


def stripped(text: pl.Series) -> pl.Series:
    """Text without surrounding spaces, and null where nothing is left."""
    if (few := few_texts(text)) and all(value and value == value.strip() for value in few[1]):
        return text
    column = pl.first().str.strip_chars()
    return text.to_frame().select(pl.when(column != "").then(column)).to_series()
