"""The edits of TER (Snover and others 2006): moves of whole phrases, chosen greedily, and then single words.

The search has the bounds and breaks ties in the ways of tercom and sacrebleu, so the counts are theirs.
"""

import math

import numpy as np

from booteval.arrays import Floats, Indices
from booteval.kernels.compiler import kernel

_LONGEST_PHRASE, _FARTHEST_MOVE, _BEAM, MOST_TRIES = 10, 50, 25, 1000
_FAR = 1 << 30


@kernel
def _cost(table: Indices, bands: Indices, row: int, column: int) -> int:
    return table[row, column - bands[row, 0]] if bands[row, 0] <= column < bands[row, 1] else _FAR


@kernel
def _fill(output: Indices, reference: Indices, table: Indices, bands: Indices, first: int) -> int:
    """The edit distance within a band around the diagonal. The rows up to `first` are filled already."""
    for row in range(first + 1, len(output) + 1):
        left = _FAR
        for column in range(bands[row, 0], bands[row, 1]):
            left = min(left, _cost(table, bands, row - 1, column)) + 1
            if column:
                differs = output[row - 1] != reference[column - 1]
                left = min(left, _cost(table, bands, row - 1, column - 1) + differs)
            table[row, column - bands[row, 0]] = left
    return _cost(table, bands, len(output), len(reference))


@kernel
def _align(
    output: Indices, reference: Indices, table: Indices, bands: Indices
) -> tuple[Indices, Indices, Indices]:
    """For each word of the reference, the output's place after its partner; and the wrong words of both."""
    after = np.zeros(len(reference), np.int64)
    ours, theirs = np.ones(len(output), np.int64), np.ones(len(reference), np.int64)
    row, column = len(output), len(reference)
    while row and column:
        here, differs = _cost(table, bands, row, column), output[row - 1] != reference[column - 1]
        if here == _cost(table, bands, row - 1, column - 1) + differs:
            after[column - 1], ours[row - 1], theirs[column - 1] = row, differs, differs
            row, column = row - 1, column - 1
        elif here == _cost(table, bands, row - 1, column) + 1:
            row -= 1
        else:
            after[column - 1] = row
            column -= 1
    return after, ours, theirs


@kernel
def _move(words: Indices, start: int, length: int, target: int, moved: Indices) -> None:
    landing = min(target - length if target > start + length else target, len(words) - length)
    for place in range(len(words)):
        if landing <= place < landing + length:
            moved[place] = words[start + place - landing]
        else:
            other = place if place < landing else place - length
            moved[place] = words[other if other < start else other + length]


@kernel
def _edits(output: Indices, reference: Indices) -> int:
    rows, columns = len(output), len(reference)
    if not rows or not columns:
        return rows + columns
    slope = columns / rows
    beam = math.ceil(slope / 2 + _BEAM) if slope / 2 > _BEAM else _BEAM
    bands, width = np.empty((rows + 1, 2), np.int64), 0
    for row in range(rows + 1):
        middle = math.floor(row * slope)
        bands[row, 0] = max(middle - beam, 0)
        bands[row, 1] = min(middle + beam if row else math.floor(slope) + beam, columns + 1)
        width = max(width, bands[row, 1] - bands[row, 0])
    table, trial = np.zeros((rows + 1, width), np.int64), np.zeros((rows + 1, width), np.int64)
    for column in range(bands[0, 1]):
        table[0, column] = column
    words, moved, moves, tries = output.copy(), output.copy(), 0, 0
    while True:
        distance = _fill(words, reference, table, bands, bands[0, 0])
        after, ours, theirs = _align(words, reference, table, bands)
        best = (0, 0, 0, 0)
        for start in range(rows):
            for there in range(max(start - _FARTHEST_MOVE, 0), min(start + _FARTHEST_MOVE + 1, columns)):
                wrong = lacking = 0
                for length in range(1, min(_LONGEST_PHRASE, rows - start, columns - there) + 1):
                    if words[start + length - 1] != reference[there + length - 1]:
                        break
                    wrong, lacking = wrong + ours[start + length - 1], lacking + theirs[there + length - 1]
                    if not wrong or not lacking or start < after[there] <= start + length:
                        continue
                    last = -1
                    for neighbour in range(there - 1, there + length):
                        target = after[neighbour] if neighbour >= 0 else 0
                        if target != last:
                            _move(words, start, length, target, moved)
                            same = min(start, target)
                            for column in range(width):
                                trial[same, column] = table[same, column]
                            gain = distance - _fill(moved, reference, trial, bands, same)
                            if (gain, length, -start, -target) > best:
                                best = (gain, length, -start, -target)
                            last, tries = target, tries + 1
                    if tries >= MOST_TRIES:
                        return moves + distance
        if best[0] <= 0:
            return moves + distance
        _move(words, -best[2], best[1], -best[3], moved)
        words, moved, moves = moved, words, moves + 1


@kernel
def edits_with_moves(
    tokens: Indices, starts: Indices, lengths: Indices, output: int, reference: int
) -> Floats:
    """For each segment, between two columns of a `Coded`."""
    edits = np.empty(lengths.shape[1])
    for i in range(len(edits)):
        ours, theirs = starts[output, i], starts[reference, i]
        edits[i] = _edits(
            tokens[ours : ours + lengths[output, i]], tokens[theirs : theirs + lengths[reference, i]]
        )
    return edits
