"""A statistic in the form that merges: totals by unit, to which any batch of rows can be added."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field

import numpy as np

from booteval.arrays import Floats, Indices, Reducer
from booteval.metrics.sample import Layout, Sample


@dataclass(frozen=True)
class Totals:
    """What some batches add up to. All of it grows in proportion with the rows' weights."""

    by_unit: Floats
    """The units are its last axis."""
    overall: Floats
    """What is not kept by unit, such as a histogram."""
    rows: list[Floats] = field(default_factory=list)
    """Tables of the few rows that are kept as they are. Their weights are the last column."""

    def on(self, units: Indices, scale: float) -> "Totals":
        """With only these units, in this order, and all weights multiplied by `scale`."""
        rows = [np.column_stack([table[:, :-1], table[:, -1] * scale]) for table in self.rows]
        return Totals(self.by_unit.take(units, axis=-1) * scale, self.overall * scale, rows)


class Accumulator(ABC):
    """Adds batches of one model's rows to totals, and computes a statistic from those."""

    shape: tuple[int, ...]
    """Of one unit's totals."""
    overall: tuple[int, ...] = (0,)
    """The shape of the totals that are not kept by unit."""

    def empty(self, units: int) -> Totals:
        """The totals of no rows."""
        return Totals(np.zeros((*self.shape, units)), np.zeros(self.overall))

    @abstractmethod
    def add(self, batch: Sample, layout: Layout, totals: Totals) -> None:
        """Add a batch's rows."""

    def refined(self, totals: Totals) -> "Accumulator | None":
        """A better accumulator, where the totals of the whole table show that it must be read once more."""
        return None

    @abstractmethod
    def reducer(self, totals: Totals) -> Reducer:
        """The statistic as a function of the units' counts. Groups are followed by the rows outside each."""

    def distribution(self, totals: Totals, subset: int) -> tuple[Floats, Floats]:
        """For a quantile: one group's or rest's values in order, and the share of its weight up to each."""
        raise NotImplementedError
