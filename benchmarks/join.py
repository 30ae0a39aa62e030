"""Two files of a million rows, joined on a text id: python -m benchmarks.join.

The goal is at most twice Polars' own read and join, plus the job on rows that are joined already.
"""

import tempfile
from pathlib import Path

import booteval
from benchmarks.speed.files import read_joined
from benchmarks.speed.inputs import paths
from benchmarks.speed.results import record
from benchmarks.speed.timing import once

RESULTS = Path(__file__).with_name("results") / "join.csv"
ROWS = 1_000_000


def measure(folder, format):
    files = paths(folder, "scores", ROWS, f"joined {format}")
    joined = read_joined(files).drop("id")
    works = {
        "polars": lambda: read_joined(files),
        "job": lambda: booteval.evaluate(joined, metrics="accuracy"),
        "booteval": lambda: booteval.evaluate(
            files["model"], truth=files["truth"], id="id", metrics="accuracy"
        ),
    }
    seconds = {name: min(once(work) for _ in range(3)) for name, work in works.items()}
    return {
        "work": format,
        **seconds,
        "times_polars": (seconds["booteval"] - seconds["job"]) / seconds["polars"],
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        record(RESULTS, (measure(folder, format) for format in ("CSV", "Parquet")), complete=True)
