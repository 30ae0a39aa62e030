"""A statistic in the form that adds up over the parts of a table that no process can hold."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field

import numpy as np

from booteval.arrays import Array, Floats, Reducer
from booteval.metrics.sample import Layout, Sample


@dataclass(frozen=True)
class Totals:
    """What some parts come to. All of it grows in proportion with the rows' weights."""

    by_unit: Floats
    """The units are its last axis."""
    overall: Floats
    rows: list[Floats] = field(default_factory=list)
    """Tables of the few rows that are kept as they are. Their weights are the last column."""

    def on(self, units: Array, scale: float) -> "Totals":
        """With only these units, in this order, and all weights multiplied by `scale`."""
        rows = [np.column_stack([own[:, :-1], own[:, -1] * scale]) for own in self.rows]
        return Totals(self.by_unit.take(units, axis=-1) * scale, self.overall * scale, rows)


class Tally(ABC):
    """How one statistic of one model adds up."""

    shape: tuple[int, ...]
    """Of one unit's totals."""
    overall: tuple[int, ...] = (0,)

    def empty(self, units: int) -> Totals:
        """The totals of no rows."""
        return Totals(np.zeros((*self.shape, units)), np.zeros(self.overall))

    @abstractmethod
    def add(self, part: Sample, layout: Layout, totals: Totals) -> None:
        """Add a part's rows."""

    def again(self, totals: Totals) -> "Tally | None":
        """A better tally, where the totals of the whole table show that it must be read once more."""
        return None

    @abstractmethod
    def reducer(self, totals: Totals) -> Reducer:
        """From the totals of the whole table. Groups are followed by the rows outside each."""

    def distribution(self, totals: Totals, subset: int) -> tuple[Floats, Floats]:
        """Of a quantile: a group's or a rest's values in order, and the share of its weight up to each."""
        raise NotImplementedError
