"""Equal ids, found by their 64-bit hashes in one pass. Different ids may share a hash, so callers check."""

import numpy as np

from booteval.arrays import Array
from booteval.kernels.compiler import kernel

_EMPTY = -1


def _slots(hashes: Array) -> Array:
    """A table that is at most half full."""
    return np.full(1 << (2 * len(hashes)).bit_length(), _EMPTY, np.int32)


@kernel
def _enter(hashes: Array, slots: Array) -> bool:
    """Put each row in the first free slot from its hash on. False at the first hash that is there already."""
    mask = np.uint64(len(slots) - 1)
    for row in range(len(hashes)):
        slot = hashes[row] & mask
        while slots[slot] != _EMPTY:
            if hashes[slots[slot]] == hashes[row]:
                return False
            slot = (slot + np.uint64(1)) & mask
        slots[slot] = row
    return True


@kernel
def _look_up(wanted: Array, hashes: Array, slots: Array, rows: Array) -> bool:
    """False at the first row that is wanted twice."""
    mask, taken = np.uint64(len(slots) - 1), np.zeros(len(hashes), np.bool_)
    for place in range(len(wanted)):  # a loop of its own, so that its reads overlap
        rows[place] = slots[wanted[place] & mask]
    for place in range(len(wanted)):
        slot, row = wanted[place] & mask, rows[place]
        while row != _EMPTY and hashes[row] != wanted[place]:
            slot = (slot + np.uint64(1)) & mask
            row = slots[slot]
        rows[place] = row
        if row != _EMPTY:
            if taken[row]:
                return False
            taken[row] = True
    return True


def all_differ(hashes: Array) -> bool:
    """Whether no hash repeats."""
    return _enter(hashes, _slots(hashes))


def one_to_one(wanted: Array, hashes: Array) -> Array | None:
    """For each wanted hash, its place among the `hashes` or -1. None if one of those repeats, or is wanted twice."""
    slots, rows = _slots(hashes), np.empty(len(wanted), np.int64)
    return rows if _enter(hashes, slots) and _look_up(wanted, hashes, slots, rows) else None
