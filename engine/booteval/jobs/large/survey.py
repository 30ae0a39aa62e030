"""The second pass: see what the table holds, and draw a pilot sample of it."""

from collections.abc import Iterator

import polars as pl

from booteval.jobs.large.assignment import Grouping, groupings
from booteval.jobs.large.packing import packed, unpacked
from booteval.jobs.large.pilot import Pilot
from booteval.jobs.large.scan import ScanPass
from booteval.jobs.large.sketch import Sketch
from booteval.jobs.large.table import LargeTable
from booteval.jobs.large.thinning import Thinning
from booteval.jobs.steps import Chunk, Pass
from booteval.limits import MIB
from booteval.resampling.dependence import SERIES_ROWS
from booteval.tables.columns import ROW
from booteval.tables.readers.parts import stacked

SHARE = 0.25
"""Of the job's progress."""
_ROWS, _BYTES, _FEWEST_OF_A_CHUNK, _FEWEST_OF_A_BATCH = 1 << 18, 16 * MIB, 1024, 4096


class SurveyPass(Pass):
    """Each chunk leaves its thinned rows and a sketch of each grouping. The table's first rows are left too."""

    def __init__(self, table: LargeTable, start: float = 0) -> None:
        """It stands for the job's progress from `start` on."""
        self._table, self._chunks, self._groupings = table, table.chunks(), groupings(table)
        self.before, self.chunk_sizes = table.progress(self._chunks, start, SHARE)
        self.total, self.seconds = table.manifest.rows, 3 * table.seconds
        rows = min(_ROWS, _BYTES / table.manifest.row_bytes, table.limits.max_rows)
        self._thinning, self._budget = Thinning(table), max(int(rows / len(self._chunks)), _FEWEST_OF_A_CHUNK)
        self._per_row = 2 * rows / self.total

    def run(self, index: int) -> Chunk:
        head_rows = SERIES_ROWS - round(sum(self._table.sizes(self._chunks[:index])))
        return self._table.read(self._chunks[index], lambda batches: self._summary(batches, head_rows))

    def _summary(self, batches: Iterator[pl.DataFrame], head_rows: int) -> Chunk:
        thinned, unmatched, head = (list[pl.DataFrame]() for _ in range(3))
        sketches = [Sketch() for _ in self._groupings]
        for batch in batches:
            frame, others = self._thinning.matching(batch)
            budget = min(max(int(self._per_row * batch.height), _FEWEST_OF_A_BATCH), self._budget)
            thinned.append(self._thinning.thinned(frame, budget))
            unmatched = [*unmatched[:1], others]
            if len(thinned) > 32:
                thinned = [self._thinning.thinned(stacked(thinned), self._budget)]
            if (left := head_rows - sum(each.height for each in head)) > 0:
                head.append(self._head(frame, left))
            firsts = self._table.first_of_items(frame)
            sketches = [
                sketch.including(grouping.hashes(frame if grouping.is_stated else firsts))
                for sketch, grouping in zip(sketches, self._groupings, strict=True)
            ]
        rows = [self._thinning.thinned(stacked(thinned), self._budget), *unmatched] if thinned else []
        chunk = packed("rows", rows) | packed("head", head)
        for index, sketch in enumerate(sketches):
            chunk |= {f"hashes {index}": sketch.hashes, f"repeats {index}": sketch.rows}
        return chunk

    def _head(self, frame: pl.DataFrame, rows: int) -> pl.DataFrame:
        """So many first rows, and any others of their items."""
        keys = self._table.item_columns
        return frame.join(frame.head(rows), keys, "semi", maintain_order="left") if keys else frame.head(rows)

    def following(self, merged: Chunk) -> Pass:
        sketches: dict[Grouping, Sketch] = {
            grouping: Sketch().including(merged[f"hashes {index}"], merged[f"repeats {index}"])
            for index, grouping in enumerate(self._groupings)
        }
        rows, head = stacked(unpacked("rows", merged)), unpacked("head", merged)
        if keys := self._table.item_columns:
            rows = rows.sort(ROW)
        for grouping in [each for each in sketches if keys and not each.is_stated]:
            if rows.n_unique(list({*keys, *grouping.columns})) > rows.n_unique(keys):
                del sketches[grouping]  # what differs within an item cannot group the items
        with self._table.naming_files():
            return ScanPass.first(Pilot(self._table, rows, head), sketches, SHARE)
