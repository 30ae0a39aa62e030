"""A test set's texts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import polars as pl

from booteval.arrays import Bools


@dataclass(frozen=True)
class Segments:
    """The references and each run's outputs, for all rows or some. No text is null."""

    references: Sequence[pl.Series]
    outputs: Sequence[pl.Series]
    present: Bools
    """`[references, rows]`: rows may have different numbers of references, and each has at least one."""
    writing: str
    """Of the whole test set, as `writing_of` names it."""

    @property
    def columns(self) -> list[pl.Series]:
        """The references and then the outputs."""
        return [*self.references, *self.outputs]

    def changed(self, change: Callable[[pl.Series], pl.Series]) -> "Segments":
        """With each column changed."""
        return Segments(
            [*map(change, self.references)], [*map(change, self.outputs)], self.present, self.writing
        )

    def part(self, start: int, stop: int) -> "Segments":
        """A run of the rows."""
        part = self.changed(lambda column: column[start:stop])
        return Segments(part.references, part.outputs, self.present[:, start:stop], self.writing)
