"""The rows that fits are scored on: all, each slice, and the rest of each slice. The fits are the same for all."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from booteval.arrays import Array, Ints
from booteval.jobs.out_of_bag.splits import Splits, Splitter
from booteval.jobs.out_of_bag.target import Predicted, Target
from booteval.jobs.slicing import Slicing
from booteval.schema.result import Slice


@dataclass(frozen=True)
class Part:
    """Some of the rows."""

    tag: str = ""
    """What its keys in a chunk have after the model's number."""
    members: tuple[Ints, int, bool] | None = None
    """Each row's slice, this slice, and whether the part is inside it."""
    name: Slice | None = None
    rest: "Part | None" = None

    @property
    def rows(self) -> Array | slice:
        if self.members is None:
            return slice(None)
        group, which, inside = self.members
        return np.flatnonzero((group == which) == inside)

    def target(self, whole: Target) -> Target:
        if self.members is None:
            return whole
        rows = self.rows
        return replace(
            whole, values=whole.values[rows], weight=None if whole.weight is None else whole.weight[rows]
        )

    def predicted(self, whole: Predicted) -> Predicted:
        rows = self.rows
        return Predicted(
            *(None if output is None else output[:, rows] for output in (whole.values, whole.scores))
        )

    def splits(self, whole: Splits) -> Splits:
        rows = self.rows
        return Splits(whole.train[:, rows], whole.test[:, rows])

    def units(self, splitter: Splitter) -> float:
        """How many independent rows, clusters or blocks it has."""
        if self.members is None:
            return splitter.independent_units
        return max(len(np.unique(splitter.unit[self.rows])) / (splitter.scheme.block_length or 1), 1)


def list_parts(slicings: Sequence[Slicing]) -> list[Part]:
    """All rows, and then the slices, which hold their rests. Of two slices, each is the other's rest."""
    parts = [Part()]
    for number, slicing in enumerate(slicings):
        own = [Part(f"/{number}/{i}", (slicing.group, i, True), name) for i, name in enumerate(slicing.names)]
        rests = [Part(f"{part.tag}/rest", (slicing.group, i, False)) for i, part in enumerate(own)]
        rests = own[::-1] if len(own) == 2 else rests
        parts += [replace(part, rest=rest) for part, rest in zip(own, rests, strict=True)] if own[1:] else own
    return parts


def with_rests(parts: Sequence[Part]) -> list[Part]:
    """Everything that is scored, each once."""
    return list({part.tag: part for part in (*(p.rest for p in parts if p.rest), *parts)}.values())
