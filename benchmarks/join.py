"""Two files of a million rows, joined on a text id: python -m benchmarks.join.

The goal is at most twice Polars' own read and join, plus the job on rows that are joined already.
"""

import csv
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

import booteval

RESULTS = Path(__file__).with_name("results") / "join.csv"
ROWS = 1_000_000


def best(work):
    times = []
    for _ in range(3):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def measure(folder, format):
    rng = np.random.default_rng(0)
    ids = pl.Series("id", rng.permutation(10 * ROWS)[:ROWS]).cast(pl.String).str.pad_start(12, "x")
    joined = pl.DataFrame({"id": ids, "y_true": rng.integers(2, size=ROWS), "y_score": rng.random(ROWS)})
    truth, predictions = Path(folder, "truth"), Path(folder, "predictions")
    getattr(joined.drop("y_score"), f"write_{format}")(truth)
    getattr(joined.drop("y_true").sample(fraction=1, shuffle=True, seed=0), f"write_{format}")(predictions)
    read = getattr(pl, f"read_{format}")
    polars = best(lambda: read(truth).join(read(predictions), "id", "left", maintain_order="left"))
    job = best(lambda: booteval.evaluate(joined.drop("id"), metrics="accuracy"))
    ours = best(lambda: booteval.evaluate(predictions, truth=truth, id="id", metrics="accuracy"))
    figures = {"polars": polars, "job": job, "booteval": ours, "times_polars": (ours - job) / polars}
    return {"format": format} | {name: round(figure, 3) for name, figure in figures.items()}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        rows = [measure(folder, format) for format in ("csv", "parquet")]
    with RESULTS.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
    print(RESULTS.read_text())
