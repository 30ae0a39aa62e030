"""Choosing the few rows that stand for many: a random sample, and a witness of everything that the rows hold."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import polars as pl

from booteval.arrays import Bools, Floats, Hashes, Indices, Ints
from booteval.jobs.large.table import LargeTable
from booteval.jobs.slicing import binned
from booteval.kernels.bits import random_bits, start_counter
from booteval.kernels.compiler import kernel
from booteval.schema.breakdown import Cut
from booteval.tables.columns import MISSING_MARKS, ROW, Column, combinations, find
from booteval.tables.selection import may_match

CHANCE = "\0chance"
"""The column of each row's chance of being in the sample. It is 0 for a witness that was not drawn."""
_FIRST_ROWS = 2048
_MOST_VALUES = 20_000
_SALT = 1


@kernel
def _firsts(cell: Ints, weight: Floats, cells: int) -> tuple[Indices, Floats]:
    """Each cell's first row, or -1, and its weight. A single weight is every row's."""
    first, size, step = np.full(cells, -1), np.zeros(cells), len(weight) > 1
    for row in range(len(cell) - 1, -1, -1):
        at = np.uint32(cell[np.uint64(row)])
        first[at] = row
        size[at] += weight[np.uint64(row * step)]
    return first, size


@kernel
def _drawn(numbers: Hashes, salt: np.uint64, cell: Ints, chance: Floats) -> Indices:
    """The rows whose random share lies under their cell's chance. A row's share goes by its number alone."""
    rows, many, under = np.empty(len(numbers), np.int32), 0, (chance * 2.0**53).astype(np.uint64)
    for row in range(len(numbers)):
        if random_bits(numbers[row] + salt) >> np.uint64(11) < under[np.uint32(cell[row])]:
            rows[many] = row
            many += 1
    return rows[:many].copy()


def _equal_share(sizes: Floats, budget: int) -> float:
    """The most that a cell may keep, so that all keep `budget` rows together."""
    ordered = np.sort(sizes)
    shares = (budget - np.cumsum(ordered) + ordered) / np.arange(len(ordered), 0, -1)
    return float(shares.max())


class Thinning:
    """Draws the pilot sample, batch by batch. Its witnesses are a row for each class, slice, stratum and extreme."""

    def __init__(self, table: LargeTable) -> None:
        self._table, self._request = table, table.request
        self._salt = salt_of(table.request.seed, _SALT)

    def matching(self, frame: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The rows that `where` may keep; and of the others, one for each value, so that a message can list them."""
        if not self._request.where:
            return frame, frame.clear()
        kept = may_match(frame, self._request.where)
        cells = [cell for name in self._request.where if (cell := self._cells(frame, name)) is not None]
        shown = np.unique(np.concatenate([[0], *(self._first_rows(cell)[0] for cell in cells)]))
        return frame.filter(kept), frame[shown[~kept[shown]]].with_columns(pl.lit(0.0).alias(CHANCE))

    def thinned(self, frame: pl.DataFrame, budget: int) -> pl.DataFrame:
        """About `budget` rows, with their chances. They may be thinned again. An item goes where its first row does."""
        if not (keys := self._table.item_columns) or frame.is_empty():
            return self._thinned_rows(frame, budget)
        firsts = self._table.first_of_items(frame := frame.sort(ROW))
        drawn = self._thinned_rows(firsts, max(budget * firsts.height // frame.height, 2))
        witnesses = frame[self._witnesses(frame, None)[0]].with_columns(pl.lit(0.0).alias(CHANCE))
        chances = pl.concat([each[[*keys, CHANCE]] for each in (drawn, witnesses)]).unique(keys, keep="first")
        return frame.drop(CHANCE, strict=False).join(chances, keys, nulls_equal=True, maintain_order="left")

    def _thinned_rows(self, frame: pl.DataFrame, budget: int) -> pl.DataFrame:
        """Each class in each slice gets an equal share of the `budget`."""
        if frame.is_empty():
            return frame.with_columns(pl.lit(0.0).alias(CHANCE))
        before = frame[CHANCE].to_numpy() if CHANCE in frame.schema else None
        witnesses, sampled = self._witnesses(frame, None if before is None else counts_of(before, 0))
        numbers, chosen, chances = frame[ROW].to_numpy().view(np.uint64), [witnesses], []
        for cell, sizes in sampled:
            share = _equal_share(sizes[sizes > 0], budget // len(sampled)) if sizes.any() else 0
            chances.append((cell, share / np.maximum(sizes, max(share, 1))))
            chosen.append(_drawn(numbers, self._salt, *chances[-1]))
        rows: Indices = np.sort(np.concatenate(chosen))
        rows = rows[np.append(True, rows[1:] != rows[:-1])]
        chance = np.max([by_cell[cell[rows]] for cell, by_cell in chances], axis=0)
        chance = chance if before is None else np.minimum(chance, before[rows])
        kept = np.zeros(len(rows))
        drawn = _drawn(numbers[rows], self._salt, np.arange(len(rows), dtype=np.int32), chance)
        kept[drawn] = chance[drawn]
        thinned: pl.DataFrame = frame[rows].with_columns(pl.Series(CHANCE, kept))
        return thinned

    def _witnesses(
        self, frame: pl.DataFrame, count: Floats | None
    ) -> tuple[Indices, list[tuple[Ints, Floats]]]:
        """Also each row's cell and the cells' sizes, for each grouping to sample within."""
        broken, rows, cells = self._broken(frame), list(self._extremes(frame)), []
        sampled, others = self._keys(frame)
        for cell in (*sampled, *others):
            cell = cell if broken is None else 2 * cell + broken
            first, sizes = self._first_rows(cell, count)
            rows += first[:_MOST_VALUES].tolist()
            cells.append((cell, sizes))
        return np.unique(rows), cells[: len(sampled)]

    def _first_rows(self, cell: Ints, count: Floats | None = None) -> tuple[Indices, Floats]:
        first, sizes = _firsts(cell, np.ones(1) if count is None else count, int(cell.max()) + 1)
        return first[first >= 0], sizes

    def _keys(self, frame: pl.DataFrame) -> tuple[list[Ints], list[Ints]]:
        """The groupings to sample within, and those that only need witnesses."""
        request, roles, cells = self._request, self._table.roles, self._cells
        names = (name for role in roles.shared.values() for name in role.names())
        truths = [cells(frame, name) for name in names if name not in self._table.item_columns]
        classes = [each for each in truths if each is not None]
        by_class = classes[:1] if len(truths) == 1 else []
        groupings = request.sliced_by()
        groupings += [[request.average_over]] if request.average_over else []
        sliced = [[cells(frame, part, labels=False) for part in parts] for parts in groupings]
        sampled = [
            combinations([*by_class, *known])
            for each in sliced
            if (known := [c for c in each if c is not None])
        ]
        sampled = sampled or by_class or [np.zeros(frame.height, np.int32)]
        labels = [
            role for run in roles.runs for role in (run.outputs.get("y_pred"), run.unread_labels) if role
        ]
        others = [cells(frame, name) for role in labels for name in role.names()]
        grouping = [
            *request.where,
            *self._table.split_columns,
            request.strata,
            request.average_over,
            request.block and request.block.order_by,
        ]
        others += [cells(frame, name, labels=False) for name in grouping if name]
        return sampled, [each for each in (*others, *([] if by_class else classes)) if each is not None]

    def _cells(self, frame: pl.DataFrame, part: str | Cut, labels: bool = True) -> Ints | None:
        """Each row's value as a number from 0, or None for a column of amounts or of very many values."""
        column = Column.of(frame, part if isinstance(part, str) else part.column, "/slices")
        series = column.series
        if isinstance(part, Cut) and part.bins:
            return binned(column, part.bins)[0] + 1
        if isinstance(part, Cut):
            day = (
                series.dt.date()
                if series.dtype.is_temporal()
                else series.cast(pl.String).str.replace(r"[T ]\d+:.*", "")
            )
            series = day.to_physical()
        head = series.head(_FIRST_ROWS)
        amounts = labels and head.dtype.is_float() and (head != head.round()).any()
        if amounts or head.n_unique() > (self._table.limits.max_classes if labels else 0.9 * _FIRST_ROWS):
            return None
        codes = Column(series.to_physical() if series.dtype.is_temporal() else series, "").codes()[0]
        return codes + 1 if series.has_nulls() else codes

    @cached_property
    def _in_roles(self) -> list[str]:
        names = [name for role in self._table.roles.all() for name in role.names()]
        weight = self._request.weight and find(self._table.manifest.columns, self._request.weight, "/weight")
        return list(dict.fromkeys([*names, weight] if weight else names))

    def _broken(self, frame: pl.DataFrame) -> Bools | None:
        """The rows that may be left out, and so cannot be the only witnesses of their slices."""
        tests = []
        for column in map(frame.get_column, self._in_roles):
            if column.has_nulls():
                tests.append(column.is_null())
            if column.dtype == pl.String and column.head(_FIRST_ROWS).n_unique() < _FIRST_ROWS / 2:
                values = column.unique().drop_nulls()
                if len(marks := values.filter(values.str.to_lowercase().is_in(MISSING_MARKS))):
                    tests.append(column.is_in(marks.implode()).fill_null(True))
        if self._request.weight:
            tests.append(pl.Series(Column.of(frame, self._request.weight, "/weight").numbers() == 0))
        return np.logical_or.reduce([test.to_numpy() for test in tests]) if tests else None

    def _extremes(self, frame: pl.DataFrame) -> Iterator[int]:
        """Of each column of numbers: the lowest, the highest, and one that is not whole."""
        for column in map(frame.get_column, self._in_roles):
            if column.dtype.is_numeric() and column.count():
                yield from (column.arg_min() or 0, column.arg_max() or 0)
            for some in (column.head(_FIRST_ROWS), column) if column.dtype.is_float() else ():
                if (fractions := some != some.round()).any():
                    yield fractions.fill_null(False).arg_max() or 0
                    break


def counts_of(chance: Floats, undrawn: float) -> Floats:
    """How many rows each sampled row stands for (Horvitz and Thompson 1952)."""
    counts: Floats = np.divide(1, chance, where=chance > 0, out=np.full(len(chance), float(undrawn)))
    return counts


def salt_of(seed: int, purpose: int) -> np.uint64:
    """A start for the counters of `random_bits`, apart from the seeds of the resamples."""
    return start_counter(np.random.default_rng([seed, 2**32 + purpose]))
