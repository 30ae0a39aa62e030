"""What a metric reads: one model's rows, and how those rows lie among units and groups."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar, cast

import numpy as np

from booteval.arrays import Array, Bools, Counts, Floats, Indices, Ints
from booteval.metrics.ragged import Ragged
from booteval.tables.columns import tally

_Rows = TypeVar("_Rows", bound=Indices)
_ABSENT: Array = np.empty(0)


@dataclass(frozen=True)
class Size:
    """How much data something rests on."""

    rows: int
    kish: float
    """The rows' worth after weighting."""
    units: float
    """The rows, clusters or points in time."""


@dataclass(frozen=True)
class Sample:
    """One model's rows, as named columns. A column that the model lacks reads as empty.

    Classes are indices. With several labels per row, `y_true` and `y_pred` are bool `[rows, classes]`.
    `y_score` is the positive class's score, or else `[rows, classes]`.
    """

    columns: Mapping[str, Array]
    n_classes: int = 0
    positive: int = 1
    weight: Floats | None = None
    count: Floats | None = None
    cluster: Ints | None = None
    """Each row's cluster or point in time, where rows are not independent."""
    in_time: bool = False
    """Whether those are points in time."""
    precision: type[np.floating[Any]] = np.float64
    """What the scores were stored as, which decides how they are clipped and compared with a threshold."""

    ragged: Mapping[str, Ragged] = field(default_factory=dict)
    """Further columns, in which a row holds any number of entries."""

    labels: Array | None = None
    """The classes as the caller spells them."""
    pilot: "Sample | None" = None
    """Where this is one batch of a large table: that table's pilot sample."""
    is_pilot: bool = False
    """Whether these are a pilot sample: some rows of a large table, whose counts make up for the others."""

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def __getitem__(self, name: str) -> Array:
        return self.columns.get(name, _ABSENT)

    @property
    def truth(self) -> Array:
        return self["y_true"]

    @property
    def prediction(self) -> Array:
        return self["y_pred"]

    @property
    def score(self) -> Array:
        return self["y_score"]

    @property
    def basis(self) -> "Sample":
        """The rows to take a centre or a cut from, which must be the same in every batch of a table."""
        return self if self.pilot is None else self.pilot

    def spelled(self, name: str) -> Array:
        """A column as the caller knows it: classes by their labels."""
        column = self[name]
        if self.labels is None or name not in ("y_true", "y_pred"):
            return column
        return column.astype(np.int64) if column.ndim == 2 else self.labels[column]

    def with_columns(self, **columns: Array) -> "Sample":
        """The sample with these columns added or replaced."""
        return replace(self, columns={**self.columns, **columns})

    def take(self, rows: Indices | slice) -> "Sample":
        """Some of the rows."""
        design: dict[str, Any] = {name: getattr(self, name) for name in ("weight", "count", "cluster")}
        columns = {name: column[rows] for name, column in self.columns.items()}
        ragged = {name: column.take(rows) for name, column in self.ragged.items()}
        return replace(
            self,
            columns=columns,
            ragged=ragged,
            **{name: v[rows] for name, v in design.items() if v is not None},
        )

    @cached_property
    def mass(self) -> Floats | None:
        """Weight times count, or None where all rows are alike."""
        if self.weight is None or self.count is None:
            return self.count if self.weight is None else self.weight
        return self.weight * self.count

    @cached_property
    def memo(self) -> dict[object, Any]:
        """For what several statistics or methods derive from these very rows at some cost, such as a sort."""
        return {}

    @property
    def n(self) -> int:
        """The rows that the sample stands for."""
        return len(self) if self.count is None else round(self.count.sum())

    @property
    def events(self) -> int:
        """The rows of the positive class or, in survival, those that end in an event."""
        positive = self["event"] == 1 if "event" in self.columns else self.truth == self.positive
        return int(np.count_nonzero(positive)) if self.count is None else round(self.count[positive].sum())

    @cached_property
    def kish_size(self) -> float:
        """The number of equally weighted rows that would be as informative."""
        if self.weight is None or self.mass is None:
            return self.n
        return float(self.mass.sum() ** 2 / (self.mass * self.weight).sum())

    def size_of(self, members: Bools) -> Size:
        """The size of some of the rows."""
        if not members.any():
            return Size(0, 0, 0)
        part = self.take(np.flatnonzero(members))
        return Size(part.n, part.kish_size, part.n if part.cluster is None else len(np.unique(part.cluster)))

    def members(self, label: int | None = None) -> Bools:
        """The rows that truly belong to a class, by default the positive one."""
        label = self.positive if label is None else label
        members: Bools = self.truth[:, label] if self.truth.ndim == 2 else self.truth == label
        return members

    def class_sizes(self) -> Array:
        """The rows that truly belong to each class."""
        if self.truth.ndim == 2:
            sizes: Array = self.truth.sum(axis=0) if self.count is None else self.count @ self.truth
            return sizes
        return tally(self.truth, self.n_classes, self.count)

    def against_rest(self, label: int | None = None) -> tuple[Bools, Floats]:
        """Which rows belong to a class, and its score. Where there is one score, the class is the positive one."""
        if self.score.ndim == 1:
            return self.members(), self.score
        return self.members(label or 0), self.score[:, label or 0]

    def one_versus_rest(self) -> list[tuple[Bools, Floats]]:
        """`against_rest` for each class that has a score."""
        return [self.against_rest(k) for k in range(self.score[:1].size)]


@dataclass(frozen=True)
class Layout:
    """Where each row finds its count, what multiplies that count, and the group that the row is scored in."""

    observed: Counts
    unit: Ints | None = None
    mass: Floats | None = None
    group: Ints | None = None
    n_groups: int = 1
    with_rest: bool = False
    """Whether the groups are followed by the rows outside each group."""
    bundled: bool = False
    first_order_rests: bool = False
    siblings: int = 1
    """How many such layouts must share the memory that a statistic may take."""

    @cached_property
    def memo(self) -> dict[str, Any]:
        """For what several statistics derive from it."""
        return {}

    def units_of(self, rows: Indices) -> Ints:
        """The row of the count matrix for each of these rows."""
        if len(self.observed) == 1:
            return np.zeros(len(rows), np.int32)
        return rows.astype(np.int32, copy=False) if self.unit is None else self.unit[rows]

    def mass_of(self, rows: Indices) -> Floats:
        """What multiplies each of these rows' counts."""
        return np.ones(len(rows)) if self.mass is None else self.mass[rows]

    def rows_in_groups(self, positive: Bools) -> Indices:
        """`[groups, (negative, positive)]`."""
        cell = positive.view(np.uint8) if self.group is None else 2 * self.group + positive
        return tally(cell, 2 * self.n_groups).reshape(-1, 2)

    def by_group(self, rows: _Rows) -> tuple[_Rows, Ints]:
        """The rows again, group by group but otherwise in order, and where each group ends."""
        if self.group is None:
            return rows, np.array([len(rows)], np.int32)
        order, ends = sort_by_slot(self.group[rows], self.n_groups)
        return cast(_Rows, rows[order]), ends


def sort_by_slot(slot: Indices, n_slots: int) -> tuple[Indices, Ints]:
    """The stable order of small integers, and where each one's run ends."""
    narrow = slot.astype(np.min_scalar_type(n_slots), copy=False)  # NumPy sorts up to 16 bits by radix
    return np.argsort(narrow, kind="stable"), np.cumsum(np.bincount(slot, minlength=n_slots), dtype=np.int32)
