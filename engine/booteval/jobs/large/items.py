"""A large table whose rows must be read together: a query's documents, or an id's rows under several models.

It is cut by ranges of the key, and not by row groups. A first pass finds where each range lies, so a table that is
ordered by its key, as a whole or model by model, is still read once in each pass. A shuffled one is read once a chunk.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import polars as pl

from booteval.arrays import Bools
from booteval.errors import InputError, quote
from booteval.jobs.large.packing import packed, unpacked
from booteval.jobs.large.survey import SurveyPass
from booteval.jobs.large.table import LargeTable
from booteval.jobs.steps import MIN_CHUNKS, Chunk, Pass
from booteval.limits import MIB
from booteval.tables.columns import ROW
from booteval.tables.frames import require_bytes
from booteval.tables.readers.parts import stacked

_SHARE = 0.05  # of the job's progress
_KEYS_OF_A_BATCH = 65
_CHUNK_BYTES, _BATCH_ROWS = 64 * MIB, 1 << 19
_START, _STOP = "\0start", "\0stop"


def first_pass(table: LargeTable) -> Pass:
    """After the listing."""
    return KeysPass(table) if table.item_columns else SurveyPass(table)


def _comparable(keys: pl.Series) -> pl.Series:
    return keys.cast(pl.Float64 if keys.dtype.is_numeric() else pl.String).alias(keys.name)


class KeysPass(Pass):
    """Reads only the keys. Each batch leaves some of their quantiles, from the lowest to the highest."""

    def __init__(self, table: LargeTable) -> None:
        self._table, self._chunks = table, table.chunks()
        self._keys = replace(table, manifest=replace(table.manifest, columns=table.item_columns))
        self.before, self.chunk_sizes = table.progress(self._chunks, 0, _SHARE)
        self.total, self.seconds = table.manifest.rows, table.seconds

    def run(self, index: int) -> Chunk:
        return self._keys.read(
            self._chunks[index], lambda batches: packed("keys", list(map(_quantiles, batches)))
        )

    def following(self, merged: Chunk) -> Pass:
        table, frames = self._table, unpacked("keys", merged)
        quantiles = stacked(frames)
        key = max(table.item_columns, key=lambda name: quantiles[name].n_unique())
        if len({frame[key].dtype for frame in frames if frame[key].count()}) > 1:
            detail = f"Column {quote(key)} holds numbers in some files and text in others. Give it one type."
            raise InputError("unequal_parts", detail, "/dataset")
        by_item = ItemTable(
            table.request, table.manifest, table.limits, table.excess, *_ranges(table, key, quantiles)
        )
        remedy = f"Sort the rows by {quote(key)}, so that a chunk need not read all of them."
        table.limits.require("max_job_cost_seconds", 3 * by_item.seconds, "estimated seconds", "", remedy)
        return SurveyPass(by_item, _SHARE)


def _quantiles(batch: pl.DataFrame) -> pl.DataFrame:
    places = np.linspace(0, batch.height - 1, _KEYS_OF_A_BATCH).astype(np.intp)
    keys = pl.DataFrame([_comparable(column).sort().gather(places) for column in batch.drop(ROW)])
    return keys.with_columns(pl.lit(batch[ROW][0]).alias(_START), pl.lit(batch[ROW][-1] + 1).alias(_STOP))


def _ranges(table: LargeTable, key: str, quantiles: pl.DataFrame) -> tuple[str, pl.Series, Bools]:
    """The fields of an `ItemTable`, with about equally many rows in each range."""
    manifest, ordered = table.manifest, quantiles.sort(key)
    passed = (ordered[_STOP] - ordered[_START]).cum_sum().to_numpy()
    shares = np.linspace(0, passed[-1], max(manifest.rows // _BATCH_ROWS, MIN_CHUNKS) + 1)[1:-1]
    cuts = ordered[key].gather(passed.searchsorted(shares)).drop_nulls().unique(maintain_order=True)
    place = cuts.search_sorted(quantiles[key], "right").to_numpy() * quantiles[key].is_not_null().to_numpy()
    ends = np.cumsum([rows for _, _, rows in manifest.groups])
    holds = np.zeros((len(cuts) + 1, len(ends)), np.bool_)
    for first in range(0, quantiles.height, _KEYS_OF_A_BATCH):
        groups = slice(
            ends.searchsorted(quantiles[first, _START], "right"),
            ends.searchsorted(quantiles[first, _STOP]) + 1,
        )
        holds[place[first] : place[first + _KEYS_OF_A_BATCH - 1] + 1, groups] = True
    return key, cuts, holds


@dataclass(frozen=True)
class ItemTable(LargeTable):
    """A batch is a range of the key, and a chunk a run of such ranges."""

    key: str
    cuts: pl.Series
    """The key from which each range but the first starts. Rows without a key are in the first."""
    holds: Bools
    """`[ranges, row groups]`: whether the group may have rows of the range."""

    @property
    def seconds(self) -> float:
        sizes = np.array([rows for _, _, rows in self.manifest.groups])
        read = sum(sizes @ self.holds[chunk.start : chunk.stop].any(axis=0) for chunk in self.chunks())
        return float(super().seconds * read / self.manifest.rows)

    def chunks(self, summary_bytes: float = 0) -> list[range]:
        wanted = max(self.manifest.rows * self.manifest.row_bytes / _CHUNK_BYTES, MIN_CHUNKS)
        ends = np.unique(np.linspace(0, len(self.holds), int(wanted) + 1).astype(np.intp)).tolist()
        return [range(*bounds) for bounds in pairwise(ends)]

    def sizes(self, chunks: Sequence[range]) -> list[float]:
        return [self.manifest.rows * len(chunk) / len(self.holds) for chunk in chunks]

    def batches(self, chunk: range) -> Iterator[pl.DataFrame]:
        needed = np.pad(self.holds[chunk.start : chunk.stop].any(axis=0), 1)
        frames, size = [], 0
        for start, stop in np.flatnonzero(np.diff(needed)).reshape(-1, 2).tolist():
            for frame in super().batches(range(start, stop)):
                frames.append(self._within(frame, chunk))
                require_bytes(size := size + int(frames[-1].estimated_size()), self.limits)
        rows = stacked(frames) if size else pl.DataFrame()
        batches = (self._within(rows, range(place, place + 1)) for place in (chunk if size else ()))
        return (batch for batch in batches if batch.height)

    def _within(self, frame: pl.DataFrame, ranges: range) -> pl.DataFrame:
        keys = _comparable(frame[self.key]).cast(self.cuts.dtype)
        if ranges.start:
            frame, keys = frame.filter(later := keys >= self.cuts[ranges.start - 1]), keys.filter(later)
        if ranges.stop > len(self.cuts):
            return frame
        return frame.filter((keys < self.cuts[ranges.stop - 1]).fill_null(True))
