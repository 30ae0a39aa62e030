"""Fine bins that follow a sample's values. Each knot is a bin of its own, so frequent values keep their ties."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from booteval.arrays import Array, Bools, Floats, Ints
from booteval.kernels.compiler import kernel

_KNOTS = 508
_FEW_VALUES = 4000
_TILE, _GUIDES = 256, 1 << 15


class Entries(NamedTuple):
    """A distribution in rising order: single values, and ranges over which some weight is spread."""

    low: Floats
    high: Floats
    mass: Floats
    """`[sides, entries]`."""


@dataclass(frozen=True)
class Bins:
    """After each knot come `steps` equally wide bins. The first and the last knot take what lies beyond them."""

    knots: Floats
    steps: int

    @classmethod
    def following(cls, sides: Sequence[Floats], most: int) -> "Bins":
        """About `most` bins, which hold equal shares of each side's values.

        Every value of a rare side is a knot, and so are those that repeat most, as rounded scores do.
        """
        found = [np.zeros(1)] if not any(map(len, sides)) else []
        for values in map(np.sort, sides):
            wanted = _KNOTS // len(sides) if len(values) > min(_FEW_VALUES, most // 8) else len(values)
            found.append(values[np.linspace(0, len(values) - 1, wanted).astype(np.intp)])
        seen, times = np.unique(np.concatenate(sides), return_counts=True)
        frequent = np.flatnonzero(times > 1)
        found.append(seen[frequent[np.argsort(-times[frequent], kind="stable")[: most // 4]]])
        knots = np.unique(np.concatenate(found))
        span = (knots[-1] - knots[0]) + abs(knots[0]) + abs(knots[-1]) or 1.0
        return cls(
            np.concatenate([[knots[0] - span], knots, [knots[-1] + span]]),
            max(most // (len(knots) + 1) - 1, 1),
        )

    def __len__(self) -> int:
        return (len(self.knots) - 1) * (self.steps + 1) + 1

    def of(self, values: Floats) -> Ints:
        """Each value's bin."""
        return _place(np.ascontiguousarray(values, np.float64), self._search, self.steps)

    @cached_property
    def _search(self) -> "_Search":
        low, last = float(self.knots[0]), len(self.knots) - 1
        scale = _GUIDES / float(self.knots[-1] - low)
        cell = ((self.knots - low) * scale).astype(np.int64)  # as `_place` rounds, so that the two agree
        guide = np.maximum(cell.searchsorted(np.arange(_GUIDES + 1)) - 1, 0).astype(np.uint32)
        reach = 1 << int(np.bincount(cell).max()).bit_length()
        knots = np.pad(self.knots, (0, reach), constant_values=np.inf)
        with np.errstate(over="ignore"):
            per_step = np.append(np.minimum(self.steps / np.diff(self.knots), 1e300), 0)
        return _Search(knots, per_step, guide, scale, reach, last)

    @cached_property
    def edges(self) -> tuple[Floats, Floats]:
        """Each bin's lowest and highest value."""
        cuts = self.knots[:-1, None] + np.diff(self.knots)[:, None] * np.arange(self.steps + 1) / self.steps
        low = np.column_stack([cuts[:, 0], cuts[:, :-1]])
        return np.append(low, self.knots[-1]), np.append(cuts, self.knots[-1])

    @cached_property
    def tied(self) -> Bools:
        """The bins that hold one value alone."""
        tied: Bools = np.arange(len(self)) % (self.steps + 1) == 0
        tied[[0, -1]] = False
        return tied

    def evened(self, mass: Floats) -> Floats:
        """A sample's histogram, with the weight between two knots spread evenly. That takes out most of its noise."""
        spread = mass[..., :-1].reshape(*mass.shape[:-1], -1, self.steps + 1).copy()
        spread[..., 1:] = spread[..., 1:].mean(axis=-1, keepdims=True)
        return np.concatenate([spread.reshape(*mass.shape[:-1], -1), mass[..., -1:]], axis=-1)


class _Search(NamedTuple):
    knots: Floats
    per_step: Floats
    guide: Array
    """For each of equally wide cells, the last knot before it. Under `reach` knots follow within the cell."""
    scale: float
    reach: int
    last: int


@kernel
def _place(values: Floats, search: _Search, steps: int) -> Ints:
    """A tile's binary searches go step by step together, so that none waits for its own last comparison."""
    knots, per_step, guide, scale, reach, last = search
    found, knot, low = np.empty(len(values), np.int32), np.empty(_TILE, np.uint32), knots[0]
    for start in range(0, len(values), _TILE):
        tile, into = values[start : start + _TILE], found[start : start + _TILE]
        for row in range(len(tile)):
            cell = (tile[row] - low) * scale
            knot[row] = guide[np.uint32(min(cell, float(_GUIDES)) if cell > 0 else 0.0)]
        half = np.uint32(reach // 2)
        while half:
            for row in range(len(tile)):
                knot[row] += half * np.uint32(knots[knot[row] + half] <= tile[row])
            half >>= np.uint32(1)
        for row in range(len(tile)):
            own = knot[row]
            past = tile[row] - knots[own]
            step = np.int32(min(past * per_step[own], steps - 1.0) if past > 0 else -1.0)
            into[row] = own * (steps + 1) + (step + 1) * (own < last)
    return found
