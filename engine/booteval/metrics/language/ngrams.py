"""The n-grams that an output shares with its references."""

import numpy as np

from booteval.arrays import Floats, Indices
from booteval.kernels.compiler import kernel
from booteval.metrics.language.coded import Coded


def shared_ngrams(coded: Coded, references: int, orders: int) -> Floats:
    """`[outputs, segments, references + 1, orders]`, where the columns of `coded` start with the references.

    An n-gram counts at most as often as a reference has it. The last entry takes the most that any one has.
    """
    columns, segments = coded.lengths.shape
    shared = np.zeros((columns - references, segments, references + 1, orders))
    _count(coded.tokens, coded.starts, coded.lengths, references, shared)
    return shared


@kernel
def _count(tokens: Indices, starts: Indices, lengths: Indices, references: int, shared: Floats) -> None:
    """Within a segment, an n-gram is numbered by the pair of its first n − 1 tokens' number and its last token."""
    columns, longest = len(lengths), lengths.sum(axis=0).max()
    keys, numbers = np.empty(4 * longest + 2, np.int64), np.empty(4 * longest + 2, np.int64)
    grams, times = np.empty(longest, np.int64), np.zeros((longest + 1, columns), np.int32)
    for segment in range(lengths.shape[1]):
        total, size = 0, 2
        for column in range(columns):
            total += lengths[column, segment]
        while size < 2 * total:
            size *= 2
        grams[:total] = 0
        for order in range(shared.shape[3]):
            keys[:size] = -1
            different = first = 0
            for column in range(columns):
                for place in range(lengths[column, segment] - order):
                    key = grams[first + place] << 32 | tokens[starts[column, segment] + place + order]
                    slot = (key ^ key >> 19) * 0x2545F4914F6CDD1D >> 32 & size - 1
                    while keys[slot] != key and keys[slot] >= 0:
                        slot = slot + 1 & size - 1
                    if keys[slot] < 0:
                        keys[slot], numbers[slot] = key, different
                        different += 1
                    grams[first + place] = numbers[slot]
                    times[numbers[slot], column] += 1
                first += lengths[column, segment]
            for output in range(columns - references):
                for gram in range(different):
                    most, written = 0, times[gram, references + output]
                    for reference in range(references if written else 0):
                        common = min(written, times[gram, reference])
                        shared[output, segment, reference, order] += common
                        most = max(most, common)
                    shared[output, segment, references, order] += most
            times[:different] = 0
