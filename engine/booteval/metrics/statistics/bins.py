"""Fine bins that follow a sample's values. Each knot is a bin of its own, so frequent values keep their ties."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from booteval.arrays import Bools, Floats, Indices, Ints
from booteval.kernels.compiler import kernel
from booteval.tables.columns import tally

_KNOTS = 508
_FEW_VALUES, _FEWEST_OF_A_CELL = 4000, 64
_TILE, _GUIDES = 256, 1 << 15


class Binned(NamedTuple):
    """A distribution in rising order: single values, and ranges over which some weight is spread."""

    low: Floats
    high: Floats
    mass: Floats
    """`[sides, bins]`."""


@dataclass(frozen=True, eq=False)
class Bins:
    """After each knot come `steps` equally wide bins. The first and the last knot take what lies beyond them."""

    knots: Floats
    steps: int

    @classmethod
    def following(cls, values: Floats, cell: Indices, shape: tuple[int, int], most: int) -> "Bins":
        """About `most` bins, which hold equal shares of each side's values.

        `cell` is each row's place in the `shape` of groups and sides, and a single one is every row's.
        Knots are each cell's extremes, every value of a rare side, and those that repeat most, as rounded scores do.
        """
        sizes = tally(cell, shape[0] * shape[1]) * (len(values) // len(cell))
        strides = -(-sizes // max(2 * most // len(sizes), _FEWEST_OF_A_CELL))
        spaced, extremes = _spaced(np.ascontiguousarray(values, np.float64), cell, strides)
        side = cell.take(spaced, mode="clip") % shape[1]
        candidates = [extremes[np.isfinite(extremes)]] if len(spaced) else [np.zeros(1)]
        for ordered in (np.sort(values[spaced[side == each]]) for each in range(shape[1])):
            wanted = _KNOTS // shape[1] if len(ordered) > min(_FEW_VALUES, most // 8) else len(ordered)
            candidates.append(ordered[np.linspace(0, len(ordered) - 1, wanted).astype(np.intp)])
        seen, times = np.unique(values[spaced], return_counts=True)
        frequent = np.flatnonzero(times > 1)
        candidates.append(seen[frequent[np.argsort(-times[frequent], kind="stable")[: most // 4]]])
        knots = np.unique(np.concatenate(candidates))
        span = (knots[-1] - knots[0]) + abs(knots[0]) + abs(knots[-1]) or 1.0
        return cls(
            np.concatenate([[knots[0] - span], knots, [knots[-1] + span]]),
            max(most // (len(knots) + 1) - 1, 1),
        )

    def __len__(self) -> int:
        return (len(self.knots) - 1) * (self.steps + 1) + 1

    def of(self, values: Floats, cell: Indices) -> Ints:
        """Each value's place in `[cells, bins]`. A single cell is every row's."""
        return _place(np.ascontiguousarray(values, np.float64), cell, self._search, self.steps)

    @cached_property
    def _search(self) -> "_KnotIndex":
        low, last = float(self.knots[0]), len(self.knots) - 1
        scale = _GUIDES / float(self.knots[-1] - low)
        cell = ((self.knots - low) * scale).astype(np.int64)  # as `_place` rounds, so that the two agree
        guide = np.maximum(cell.searchsorted(np.arange(_GUIDES + 1)) - 1, 0).astype(np.uint32)
        reach = 1 << int(np.bincount(cell).max()).bit_length()
        knots = np.pad(self.knots, (0, reach), constant_values=np.inf)
        with np.errstate(over="ignore"):
            per_step = np.append(np.minimum(self.steps / np.diff(self.knots), 1e300), 0)
        return _KnotIndex(knots, per_step, guide, scale, reach, last)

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


@kernel
def _spaced(values: Floats, cell: Indices, strides: Indices) -> tuple[Ints, Floats]:
    """Evenly spaced rows of each cell, and each cell's lowest and highest value. NaN is passed over."""
    rows, many, step = np.empty(len(values), np.int32), 0, len(cell) > 1
    wait, extremes = np.zeros(len(strides), np.int64), np.full((2, len(strides)), np.inf)
    extremes[1] = -np.inf
    for row in range(len(values)):
        at, value = np.uint32(cell[np.uint64(row * step)]), values[row]
        if value < extremes[0, at]:
            extremes[0, at] = value
        if value > extremes[1, at]:
            extremes[1, at] = value
        wait[at] -= 1
        if wait[at] <= 0 and not np.isnan(value):
            rows[many], wait[at] = row, strides[at]
            many += 1
    return rows[:many].copy(), extremes.ravel()


class _KnotIndex(NamedTuple):
    knots: Floats
    per_step: Floats
    guide: Indices
    """For each of equally wide cells, the last knot before it. Under `reach` knots follow within the cell."""
    scale: float
    reach: int
    last: int


@kernel
def _place(values: Floats, cells: Indices, search: _KnotIndex, steps: int) -> Ints:
    """A tile's binary searches go step by step together, so that none waits for its own last comparison."""
    knots, per_step, guide, scale, reach, last = search
    bins, has_cells = last * (steps + 1) + 1, len(cells) > 1
    places, knot, low = np.empty(len(values), np.int32), np.empty(_TILE, np.uint32), knots[0]
    for start in range(0, len(values), _TILE):
        tile, into = values[start : start + _TILE], places[start : start + _TILE]
        for row in range(len(tile)):
            cell = (tile[row] - low) * scale
            knot[row] = guide[np.uint32(min(cell, float(_GUIDES)) if cell > 0 else 0.0)]
        half = np.uint32(reach // 2)
        while half:
            for row in range(len(tile)):
                knot[row] += half * np.uint32(knots[knot[row] + half] <= tile[row])
            half >>= np.uint32(1)
        for row in range(len(tile)):
            at = knot[row]
            past = tile[row] - knots[at]
            step = np.int32(min(past * per_step[at], steps - 1.0) if past > 0 else -1.0)
            first = cells[np.uint64((start + row) * has_cells)] * bins
            into[row] = first + at * (steps + 1) + (step + 1) * (at < last)
    return places
