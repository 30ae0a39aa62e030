"""Hashes of a table's values that are the same in every process. Polars' own may change with its version."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from booteval.arrays import Hashes, Indices
from booteval.kernels.bits import random_bits
from booteval.kernels.compiler import kernel


@kernel
def _fnv(text: Indices, ends: Indices, hashes: Hashes) -> None:
    """Fowler, Noll and Vo's 1a hash of each piece of `text`."""
    start = 0
    for row in range(len(ends)):
        value = np.uint64(0xCBF29CE484222325)
        for place in range(start, ends[row]):
            value = (value ^ np.uint64(text[place])) * np.uint64(0x100000001B3)
        hashes[row], start = value, ends[row]


def text_hashes(text: pl.Series) -> Hashes:
    """Of text without empty cells."""
    content = np.frombuffer(text.str.join("").item().encode(), np.uint8)
    hashes = np.empty(len(text), np.uint64)
    _fnv(content, np.cumsum(text.str.len_bytes().to_numpy(), dtype=np.int64), hashes)
    return hashes


@kernel
def scrambled(numbers: Hashes, salt: np.uint64) -> Hashes:
    """64 random bits for each of some unsigned numbers. Another salt gives independent ones."""
    bits = np.empty(len(numbers), np.uint64)
    for row in range(len(numbers)):
        bits[row] = random_bits(numbers[row] + salt)
    return bits


def row_hashes(columns: Iterable[pl.Series]) -> Hashes:
    """Of each row's values in some columns. 7 and 7.0 are one value, since files may differ in their types."""
    hashes: Hashes = np.zeros(1, np.uint64)
    for column in columns:
        if column.dtype == pl.String:
            bits = text_hashes(column.fill_null(""))
        elif column.dtype.is_float():
            numbers = column.cast(pl.Float64).fill_null(0).to_numpy()
            whole = column.cast(pl.Int64, strict=False).fill_null(0).to_numpy()
            bits = np.where(numbers == whole, whole, numbers.view(np.int64)).view(np.uint64)
        else:
            bits = column.to_physical().cast(pl.Int64).fill_null(0).to_numpy().view(np.uint64)
        hashes = scrambled(bits ^ hashes, np.uint64(1))
    return hashes
