"""Columns in which a row holds any number of entries, as an image holds detections."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from booteval.arrays import Array, Indices


def spans(starts: Indices, sizes: Indices) -> Indices:
    """The ranges of so many numbers from each start, one after another."""
    numbers: Indices = np.arange(sizes.sum()) + np.repeat(starts - (np.cumsum(sizes) - sizes), sizes)
    return numbers


@dataclass(frozen=True)
class Ragged:
    """Entries with named values, row after row."""

    sizes: Indices
    """How many entries each row has."""
    values: Mapping[str, Array]

    @classmethod
    def of(cls, rows: int, row: Indices, **values: Array) -> "Ragged":
        """From each entry's `row` among so many `rows`."""
        order = np.argsort(row, kind="stable")
        return cls(np.bincount(row, minlength=rows), {name: column[order] for name, column in values.items()})

    def __getitem__(self, name: str) -> Array:
        return self.values[name]

    @property
    def row(self) -> Indices:
        """Each entry's row."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    def take(self, rows: Indices | slice) -> "Ragged":
        """The entries of some rows."""
        entries = spans((np.cumsum(self.sizes) - self.sizes)[rows], self.sizes[rows])
        return Ragged(self.sizes[rows], {name: column[entries] for name, column in self.values.items()})
