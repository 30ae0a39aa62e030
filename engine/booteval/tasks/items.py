"""For tasks whose unit is an item with several rows, as a query has documents and an image has objects."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from booteval.arrays import Bools, Indices
from booteval.errors import InputError
from booteval.tables.columns import Column
from booteval.tables.ids import comparable_ids, looked_up
from booteval.tables.selection import take
from booteval.tables.table import Table, Tables
from booteval.tasks.roles import Role, RunRoles


@dataclass(frozen=True)
class LongTables:
    """A job's tables before they are paired. The `base` table holds the truth."""

    tables: Tables
    base: str
    shared: Mapping[str, Role]
    runs: Sequence[RunRoles]
    id_columns: Sequence[str]
    item_columns: Sequence[tuple[str, str]]
    """Those that must have one value for a whole item, such as a slice's, each after its pointer."""
    possible_groups: Sequence[str]
    """Those that may show clusters, if they have one value for a whole item."""

    def column(self, role: Role) -> Column:
        """The only column of a role, on all its table's rows."""
        if not isinstance(role.columns, str):
            detail = "This task takes one column here, and a row for each part of an item."
            raise InputError("invalid_columns", detail, role.pointer)
        return Column.of(self.tables[role.table].frame, role.columns, role.pointer)

    def by_item(self, name: str, pointer: str, scored: Bools | None = None) -> "Items":
        """The values of this column are the items, in the order of the base table.

        An item takes part if any of its rows is `scored`. A model's table may lack an item.
        """
        base = self.tables[self.base]
        column = Column.of(base.frame, name, pointer)
        code = column.groups()
        first = np.unique(code, return_index=True)[1]
        for at, other in self.item_columns:
            values = (described := Column.of(base.frame, other, at)).codes()[0]
            problem = (
                f"is not what the first row of its {name} has. Each is scored whole, so give it one value."
            )
            described.refuse(values != values[first][code], "split_item", problem)
        frame = base.frame
        for other in self.possible_groups:  # the id of an item's first row must not group the items
            values = Column.of(frame, other, "/independent").codes()[0]
            if (values != values[first][code]).any():
                frame = frame.with_columns(pl.int_range(pl.len()).alias(other))
        rows = np.sort(first if scored is None else first[np.bincount(code, scored) > 0])
        place = np.full(len(first), -1)
        place[code[rows]] = np.arange(len(rows))
        item_of = {self.base: place[code]}
        for key in {run.table for run in self.runs} - {self.base}:
            item_of[key] = _items_in(self.tables[key], base, name, rows)
        return Items(self, take(frame, rows), column.series.name, item_of)


def _items_in(table: Table, base: Table, name: str, rows: Indices) -> Indices:
    ours, theirs = comparable_ids([base, table], [name])
    item: Indices = looked_up(theirs, ours[rows], np.arange(len(rows)), -1)
    if item.max() < 0:
        detail = f"No {name} in {table.name!r} is among those in {base.name!r}. Spell them alike."
        raise InputError("missing_id", detail, "/id")
    return item


@dataclass(frozen=True)
class Items:
    """What a task has made of `long` tables. The job has a row for each item."""

    long: LongTables
    frame: pl.DataFrame
    """Each item's first row of the base table."""
    id_column: str
    item_of: Mapping[str, Indices]
    """By table, each row's item, or -1 where that takes no part."""

    def __len__(self) -> int:
        return self.frame.height
