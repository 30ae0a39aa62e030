"""How many distinct values some columns hold, from the smallest of their hashes (Bar-Yossef and others 2002)."""

from dataclasses import dataclass, field

import numpy as np

from booteval.arrays import Hashes, Indices

SKETCHED = 8192


@dataclass(frozen=True)
class Sketch:
    """The smallest hashes in order, and how many rows have each."""

    hashes: Hashes = field(default_factory=lambda: np.empty(0, np.uint64))
    rows: Indices = field(default_factory=lambda: np.empty(0, np.int64))

    def including(self, hashes: Hashes, rows: Indices | None = None) -> "Sketch":
        """With further hashes, each of one row or of so many `rows`."""
        if rows is None:
            hashes, rows = np.unique(
                hashes if self.is_whole else hashes[hashes <= self.hashes[-1]], return_counts=True
            )
        merged, entry = np.unique(np.concatenate([self.hashes, hashes]), return_inverse=True)
        totals = np.bincount(entry, np.concatenate([self.rows, rows]), len(merged))
        return Sketch(merged[:SKETCHED], totals[:SKETCHED].astype(np.int64))

    @property
    def is_whole(self) -> bool:
        """Whether it holds every value's hash."""
        return len(self.hashes) < SKETCHED

    @property
    def values(self) -> int:
        """Exact if it is whole, and otherwise off by about 1%."""
        return len(self.hashes) if self.is_whole else round((SKETCHED - 1) * 2.0**64 / float(self.hashes[-1]))

    @property
    def repeats(self) -> bool:
        """Whether values repeat, without all being one."""
        return len(self.hashes) > 1 and bool(self.rows.max() > 1)
