"""The second pass: see what the table holds, and draw a pilot sample of it."""

import io
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from booteval.jobs.large.assignment import Grouping, groupings
from booteval.jobs.large.pilot import Pilot
from booteval.jobs.large.scan import ScanPass
from booteval.jobs.large.sketch import Sketch
from booteval.jobs.large.table import LargeTable
from booteval.jobs.large.thinning import Thinning
from booteval.jobs.steps import Chunk, Pass
from booteval.limits import MIB
from booteval.resampling.dependence import SERIES_ROWS
from booteval.tables.readers.parts import stacked

SHARE = 0.25
"""Of the job's progress."""
_ROWS, _BYTES, _FEWEST_OF_A_CHUNK, _FEWEST_OF_A_BATCH = 1 << 18, 16 * MIB, 1024, 4096


class SurveyPass(Pass):
    """Each chunk leaves its thinned rows and a sketch of each grouping. The table's first rows are left too."""

    def __init__(self, table: LargeTable) -> None:
        self._table, self._chunks, self._groupings = table, table.chunks(), groupings(table)
        self.before, self.chunk_sizes = table.progress(self._chunks, 0, SHARE)
        self.total, self.seconds = table.manifest.rows, 3 * table.seconds
        rows = min(_ROWS, _BYTES / table.manifest.row_bytes, table.limits.max_rows)
        self._thinning, self._budget = Thinning(table), max(int(rows / len(self._chunks)), _FEWEST_OF_A_CHUNK)
        self._per_row = 2 * rows / self.total

    def run(self, index: int) -> Chunk:
        groups = self._chunks[index]
        head_rows = SERIES_ROWS - self._table.manifest.rows_before(groups.start)
        return self._table.read(groups, lambda batches: self._summary(batches, head_rows))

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
                head.append(frame.head(left))
            sketches = [
                each.including(g.hashes(frame)) for each, g in zip(sketches, self._groupings, strict=True)
            ]
        rows = [self._thinning.thinned(stacked(thinned), self._budget), *unmatched] if thinned else []
        chunk = _packed("rows", rows) | _packed("head", head)
        for index, sketch in enumerate(sketches):
            chunk |= {f"hashes {index}": sketch.hashes, f"repeats {index}": sketch.rows}
        return chunk

    def following(self, merged: Chunk) -> Pass:
        sketches: dict[Grouping, Sketch] = {
            grouping: Sketch().including(merged[f"hashes {index}"], merged[f"repeats {index}"])
            for index, grouping in enumerate(self._groupings)
        }
        rows, head = (_unpacked(name, merged) for name in ("rows", "head"))
        with self._table.naming_files():
            return ScanPass.first(Pilot(self._table, stacked(rows), head), sketches, SHARE)


def _packed(name: str, frames: Sequence[pl.DataFrame]) -> Chunk:
    files = [frame.write_ipc_stream(None, compression="zstd").getvalue() for frame in frames if frame.height]
    return {
        name: np.frombuffer(b"".join(files), np.uint8),
        f"{name} sizes": np.array(list(map(len, files)), np.int64),
    }


def _unpacked(name: str, merged: Chunk) -> list[pl.DataFrame]:
    files = np.split(merged[name], np.cumsum(merged[f"{name} sizes"]))[:-1]
    return [pl.read_ipc_stream(io.BytesIO(file.tobytes())) for file in files]
