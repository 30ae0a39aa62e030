"""Every pass over one cell of the grid, each kept on disk once it is done."""

import json
import zlib
from pathlib import Path

import numpy as np

from benchmarks.coverage.grid import GRID
from benchmarks.coverage.simulate import describe, score, simulate

WORK = Path(__file__).parents[1] / ".work/coverage"
OTHER_LEVELS_EVERY = 6


def kept(cell, part, compute):
    path = WORK / f"{zlib.crc32(repr(cell).encode()):08x}-{part}.json"
    if not path.exists():
        path.with_suffix(".part").write_text(json.dumps(compute()))
        path.with_suffix(".part").rename(path)
    return json.loads(path.read_text())


def study(index, repeats):
    """The rows of one cell's scenarios."""
    cell = GRID[index]
    described = kept(cell, "truth", lambda: describe(cell))

    def measure(method, level, name):
        outcomes, rows = simulate(cell, method, level, repeats if name == "auto" else repeats * 2 // 5), []
        for column, scenario in enumerate(described):
            found, truth = outcomes[:, column], scenario["truth"]
            row = dict(zip((name, f"{name}_width"), score(found, truth), strict=True))
            if name == "auto":
                row["percentile"], row["percentile_width"] = score(found, truth, (3, 4))
                row["warned"], row["defined"] = found[:, 5].mean(), np.mean(~np.isnan(found[:, 0]))
                row["above"] = np.mean(found[:, 1] > truth) / row["defined"]
                row["below"] = np.mean(found[:, 2] < truth) / row["defined"]
            rows.append(row)
        return rows

    passes = [("auto", 0.95, "auto"), ("bca", 0.95, "bca")]
    if index % OTHER_LEVELS_EVERY == 0:
        passes += [("auto", 0.8, "auto_80"), ("auto", 0.99, "auto_99")]
    parts = [
        kept(cell, f"{name}-{repeats}", lambda m=m, at=at, name=name: measure(m, at, name))
        for m, at, name in passes
    ]
    rows = [
        {"kind": cell.kind, "setting": str(cell), "rows": cell.design.rows, "metric": metric}
        for metric in cell.metrics
    ]
    for part in (described, *parts):
        rows = [row | more for row, more in zip(rows, part, strict=True)]
    return rows
