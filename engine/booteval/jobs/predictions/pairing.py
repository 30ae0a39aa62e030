"""Rows of several datasets, paired by their ids or by line."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from booteval.arrays import Bools, Floats, Indices
from booteval.errors import InputError, quote_all
from booteval.tables.columns import Column
from booteval.tables.ids import comparable_ids, one_to_one
from booteval.tables.labels import label_key
from booteval.tables.table import Table


@dataclass(frozen=True)
class Pairing:
    """For each row of the job, the row of each table; -1 where a table lacks the item."""

    partners: dict[str, Indices]
    base_rows: Indices | None = None
    """None if they are the base table's own, in order."""
    shares: Floats | None = None
    """Each row's part of its item, where the tables repeat an item unequally often."""
    ids_differ: bool = False
    """Whether pairing has shown that no id repeats."""


def pair(base: Table, others: Mapping[str, Table], ids: Sequence[str], drop: bool, scored: bool) -> Pairing:
    """Without `ids`, by line. `scored` says whether the base table holds predictions, and not only the truth."""
    if not ids:
        return Pairing({key: _by_line(base, other) for key, other in others.items()})
    keys = comparable_ids([base, *others.values()], ids)
    alike = [_in_same_order(keys[0], theirs) for theirs in keys[1:]]  # even where ids repeat
    partners = [
        np.arange(len(other_keys)) if same else _matches(keys[0], other_keys)
        for other_keys, same in zip(keys[1:], alike, strict=True)
    ]
    single = {key: rows for key, rows in zip(others, partners, strict=True) if rows is not None}
    if len(single) == len(others):
        matched = (
            rows.min(initial=0) >= 0 for rows, same in zip(single.values(), alike, strict=True) if not same
        )
        pairing = Pairing(single, ids_differ=any(matched))
    else:
        pairing = _item_by_item(keys, list(others), scored)
    for (key, other), theirs in zip(others.items(), keys[1:], strict=True) if not drop else ():
        rows = pairing.partners[key]
        ours = np.flatnonzero(rows < 0)
        _require_none(keys[0][ours if pairing.base_rows is None else pairing.base_rows[ours]], base, other)
        _require_none(theirs[np.flatnonzero(np.bincount(rows, minlength=theirs.height) == 0)], other, base)
    return pairing


def _by_line(base: Table, other: Table) -> Indices:
    if base.frame.height != other.frame.height:
        raise InputError(
            "unequal_lengths",
            f"{base.name!r} has {base.frame.height:,} values and {other.name!r} has {other.frame.height:,}. "
            "Without an id, they are paired line by line.",
            "/id",
        )
    return np.arange(base.frame.height)


def _matches(ours: pl.DataFrame, theirs: pl.DataFrame) -> Indices | None:
    """For each of our rows, theirs with its id or -1. None where an id or its hash repeats."""
    rows = one_to_one(*(ids.hash_rows().to_numpy() for ids in (ours, theirs)))
    if rows is None:
        return None
    matched = rows >= 0
    same = theirs.rechunk()[rows[matched]].equals(ours if matched.all() else ours.filter(matched))
    return rows if same else None


def _in_same_order(ours: pl.DataFrame, theirs: pl.DataFrame) -> bool:
    return ours.slice(0, 8).equals(theirs.slice(0, 8)) and ours.equals(theirs)


def _item_by_item(keys: Sequence[pl.DataFrame], names: Sequence[str], scored: bool) -> Pairing:
    """Lay each table's repeats of an item evenly over the same span, and cut it wherever a table's row ends.

    Three repeats against two give the pieces ⅓, ⅙, ⅙ and ⅓, so that each table's rows weigh alike.
    """
    stacked = pl.concat(keys).with_row_index("row")
    first = stacked.select(pl.col("row").min().over(keys[0].columns)).to_series().to_numpy().astype(np.int64)
    items = np.split(first, np.cumsum([of_table.height for of_table in keys[:-1]]))
    size = keys[0].height  # an item is numbered by its first row in the base table
    counts = [np.bincount(of_table[of_table < size], minlength=size) for of_table in items]
    orders = [np.argsort(of_table, kind="stable") for of_table in items]
    offsets = [np.cumsum(count) - count for count in counts]
    pieces = []
    for of_table, count, order, offset in zip(items, counts, orders, offsets, strict=True):
        item = of_table[order][: count.sum()]
        pieces.append(
            pl.DataFrame({"item": item, "start": (np.arange(len(item)) - offset[item]) / count[item]})
        )
    item, start = (column.to_numpy() for column in pl.concat(pieces).unique().sort("item", "start"))
    end = np.where(np.append(item[1:] == item[:-1], False), np.roll(start, -1), 1)
    rows = []
    for count, order, offset in zip(counts, orders, offsets, strict=True):
        place = offset[item] + ((start + end) / 2 * count[item]).astype(np.int64)
        rows.append(np.where(count[item] > 0, order[np.minimum(place, len(order) - 1)], -1))
    most = np.bincount(item, minlength=size)
    even = all(((count == most) | (count == 0)).all() for count in counts[not scored :])
    return Pairing(dict(zip(names, rows[1:], strict=True)), rows[0], None if even else end - start)


def _require_none(alone: pl.DataFrame, holder: Table, lacker: Table) -> None:
    if alone.height:
        alone = alone.unique(maintain_order=True)
        shown = quote_all(", ".join(map(str, row)) for row in alone.head(11).iter_rows())
        raise InputError(
            "missing_id",
            f"{lacker.name!r} lacks {alone.height:,} of the ids in {holder.name!r}: {shown}. "
            'Add the rows, or set missing to "drop".',
            "/id",
        )


def require_agreement(ours: Column, theirs: Column, paired: Bools, dataset: str) -> None:
    """Ids alone would also pair two different test sets that are both numbered from 1.

    A true value that only the other dataset has differs too, or a model could blank the rows that it gets wrong.
    """
    if ours.series.dtype == theirs.series.dtype and ours.series.filter(paired).equals(
        theirs.series.filter(paired)
    ):
        return
    try:
        first, second = ours.numbers(), theirs.numbers()
        whole = (first == np.rint(first)) & (second == np.rint(second))
        known = first[~np.isnan(first)]
        rounding = 1e-3 * (known.std() if len(known) else 0) + 1e-7 * np.abs(first)
        differs = np.abs(first - second) > np.where(whole, 0, rounding)
        differs |= np.isnan(first) & ~np.isnan(second)
    except InputError:
        keys: dict[object, int] = {}
        coded = [
            column.mapped(lambda value: keys.setdefault(label_key(value), len(keys)), -1)
            for column in (ours, theirs)
        ]
        differs = (coded[0] != coded[1]) & (coded[1] >= 0)
    problem = f"is not what {dataset!r} has for this id. Evaluate all models on one test set."
    ours.refuse(differs & paired, "truth_differs", problem)
