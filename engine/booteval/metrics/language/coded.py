"""Texts as numbers for their tokens. Within a segment, equal tokens have equal numbers in all columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl

from booteval.arrays import Bools, Indices
from booteval.kernels.compiler import kernel

_LAST_SPACE, _LAST_CHARACTER = 0x3000, 0x10FFFF


@dataclass(frozen=True)
class Coded:
    """Several columns of texts."""

    tokens: Indices
    starts: Indices
    """`[columns, segments]`."""
    lengths: Indices

    def sequences(self) -> list[list[Sequence[object]]]:
        """Each column's segments for RapidFuzz, which is fastest on text with a character for each token."""
        whole: Sequence[object]
        if self.tokens.max(initial=0) > _LAST_CHARACTER:
            whole = self.tokens.tolist()
        else:
            whole = self.tokens.astype("<u4").tobytes().decode("utf-32-le", "surrogatepass")
        spans = zip(self.starts.tolist(), (self.starts + self.lengths).tolist(), strict=True)
        return [[whole[start:end] for start, end in zip(*span, strict=True)] for span in spans]


@cache
def _is_space() -> Bools:
    """As for `str.split`. The last entry stands for all higher characters."""
    return np.array([chr(code).isspace() for code in range(_LAST_SPACE + 2)])


def _characters(columns: Sequence[pl.Series]) -> tuple[Indices, Indices, Indices]:
    """All texts' characters, and `[columns, segments]` where each starts and ends."""
    texts = pl.concat([column.alias("") for column in columns])
    sizes = texts.str.len_chars().to_numpy().astype(np.int64).reshape(len(columns), -1)
    ends = np.cumsum(sizes).reshape(sizes.shape)
    return np.frombuffer(texts.str.join("").item().encode("utf-32-le"), "<u4"), ends - sizes, ends


def coded_characters(columns: Sequence[pl.Series]) -> Coded:
    """Without the spaces."""
    characters, starts, ends = _characters(columns)
    kept = ~_is_space().take(characters, mode="clip")
    before = np.concatenate([[0], np.cumsum(kept)])
    return Coded(characters[kept].astype(np.int64), before[starts], before[ends] - before[starts])


def coded_words(columns: Sequence[pl.Series]) -> Coded:
    """Of what spaces set apart."""
    characters, starts, ends = _characters(columns)
    coded = (
        np.empty(len(characters) // 2 + starts.size, np.int64),
        np.empty_like(starts),
        np.empty_like(starts),
    )
    count = _number_words(characters, starts, ends, _is_space(), *coded)
    return Coded(coded[0][:count], *coded[1:])


@kernel
def _number_words(
    text: Indices,
    starts: Indices,
    ends: Indices,
    is_space: Bools,
    tokens: Indices,
    firsts: Indices,
    lengths: Indices,
) -> int:
    """A segment has a hash table of its own, which stays in the cache. Gives the number of tokens."""
    columns, count, highest = len(starts), 0, len(is_space) - 1
    most = (ends - starts).sum(axis=0).max() // 2 + columns
    slots, spans = np.empty(4 * most, np.int64), np.empty((most, 2), np.int64)
    for segment in range(starts.shape[1]):
        characters, size, different = 2 * columns, 2, 0
        for column in range(columns):
            characters += ends[column, segment] - starts[column, segment]
        while size < characters - 1:
            size *= 2
        for slot in range(size):
            slots[slot] = -1
        for column in range(columns):
            firsts[column, segment], place, end = count, starts[column, segment], ends[column, segment]
            while place < end:
                start, key = place, 0
                while place < end and not is_space[min(text[place], highest)]:
                    key, place = (key ^ text[place]) * 0x2545F4914F6CDD1D, place + 1
                length, place = place - start, place + 1
                if not length:
                    continue
                slot = key >> 32 & size - 1
                while slots[slot] >= 0:
                    other, same = spans[slots[slot], 0], 0
                    if spans[slots[slot], 1] == length:
                        while same < length and text[other + same] == text[start + same]:
                            same += 1
                    if same == length:
                        break
                    slot = slot + 1 & size - 1
                if slots[slot] < 0:
                    slots[slot], spans[different, 0], spans[different, 1] = different, start, length
                    different += 1
                tokens[count], count = slots[slot], count + 1
            lengths[column, segment] = count - firsts[column, segment]
    return count
