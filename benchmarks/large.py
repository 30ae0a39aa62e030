"""A billion rows of Parquet through the service, beside a streaming scan of the same columns by Polars.

    python -m benchmarks.large [--rows 1000000000] [--folder FOLDER]

The files take 7 bytes a row. They are written once, into the folder if one is given, and used again from there.
"""

import argparse
import json
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl
import psutil

import booteval
from tests.harness import Caller, serve

FILE_ROWS = 10_000_000
REQUEST = {
    "models": {"a": {"y_score": "a"}, "b": {"y_score": "b"}},
    "metrics": ["accuracy", "brier", "roc_auc"],
}
LOWEST, HIGHEST = np.array([2.0**-16, 1], np.float32).view(np.uint32).tolist()


def write_file(folder, number):
    """Gives the first model's scores as their bits, doubled, with the class as the last."""
    rng = np.random.default_rng([2027, number])
    truth = rng.random(FILE_ROWS, np.float32) < 0.3
    logit = rng.standard_normal(FILE_ROWS, np.float32) + np.float32(1.5) * truth - 1.5
    other = logit + np.float32(0.3) * rng.standard_normal(FILE_ROWS, np.float32)
    a, b = (1 / (1 + np.exp(-own)) for own in (logit, other))
    pl.DataFrame({"y_true": truth.astype(np.int8), "a": a, "b": b}).write_parquet(
        folder / f"part-{number:03}.parquet"
    )
    return np.unique(2 * (a.view(np.uint32) - LOWEST) + truth, return_counts=True)


def exact_values(folder, rows):
    """Write the files, and count the first model's rows at every 32-bit score, which needs no sort of them all."""
    known = folder / f"_exact-{rows}.json"
    if not known.exists():
        counts = np.zeros(2 * (HIGHEST - LOWEST + 1), np.int64)
        with ThreadPoolExecutor(2) as pool:
            for cells, sizes in pool.map(lambda number: write_file(folder, number), range(rows // FILE_ROWS)):
                counts[cells] += sizes
        negatives, positives = counts[::2], counts[1::2]
        right = int(positives @ (2 * np.cumsum(negatives) - negatives))
        tp, fp = np.cumsum(positives[::-1]), np.cumsum(negatives[::-1])
        precision = float(positives[::-1] @ (tp / np.maximum(tp + fp, 1))) / int(tp[-1])
        known.write_text(json.dumps([right / (2 * int(tp[-1]) * int(fp[-1])), precision]))
    return json.loads(known.read_text())


def scan_seconds(folder):
    started = time.perf_counter()
    pl.scan_parquet(folder / "*.parquet").select(pl.all().sum()).collect(engine="streaming")
    return time.perf_counter() - started


def job(folder, workers, kill=False):
    """Its result, its seconds, and the most memory that any process of the service held."""
    with (
        tempfile.TemporaryDirectory() as data,
        serve(data, workers, {"BOOTEVAL_SOURCES": folder.as_uri()}) as service,
        Caller(service.url) as caller,
    ):
        started, state, peak = time.perf_counter(), caller.submit({"dataset": folder.as_uri(), **REQUEST}), 0
        while not state["done"]:
            state = caller.job(state["id"], wait=1)
            for process in service.descendants():
                with suppress(psutil.NoSuchProcess, FileNotFoundError, StopIteration):
                    lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
                    peak = max(peak, next(int(line.split()[1]) for line in lines if line.startswith("VmHWM")))
            if kill and 2 * state["progress"]["completed"] > state["progress"]["total"] > 0:
                service.parts("pool")[0].kill()
                kill = False
        seconds = time.perf_counter() - started
        assert state["status"] == "succeeded", state
        assert not kill, "The job ended before a worker could be killed."
        return state["result"], seconds, peak * 1024


def measure(folder, rows):
    (truth, precision), scans = exact_values(folder, rows), [scan_seconds(folder) for _ in range(2)]
    (result, two, peak), (alone, one, _), (disturbed, _, _) = (
        job(folder, 2),
        job(folder, 1),
        job(folder, 2, kill=True),
    )
    scan = min(*scans, scan_seconds(folder))
    auc = next(each for each in result["estimates"] if each["metric"] == "roc_auc")
    error = abs(auc["estimate"] - truth)
    (found,) = booteval.evaluate(folder, y_score="a", metrics=["average_precision"]).estimates
    return [
        ("Rows", f"{result['rows']:,}", ""),
        ("Seconds with two workers", f"{two:.1f}", ""),
        ("Times Polars' scan", f"{two / scan:.1f}", "At most 6"),
        ("Speed of two workers over one", f"{one / two:.2f}", "At least 1.8"),
        ("Peak memory of any process, in GB", f"{peak / 1e9:.2f}", "Under 1.5"),
        (
            "The same result with one worker, and with one killed",
            "yes" if result == alone == disturbed else "no",
            "yes",
        ),
        ("Error of the AUC", f"{error:.1e}", "Under 1e-6"),
        ("The same in standard errors", f"{error / auc['standard_error']:.1e}", "Under 0.01"),
        (
            "Error of the average precision, from a job of its own",
            f"{abs(found.estimate - precision):.1e}",
            "Under 1e-6",
        ),
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=10**9)
    parser.add_argument("--folder", type=Path)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        (folder := (given.folder or Path(scratch)).resolve()).mkdir(parents=True, exist_ok=True)
        figures = pl.DataFrame(measure(folder, given.rows), ["figure", "measured", "goal"], orient="row")
    print(figures.write_csv())
    figures.write_csv(Path(__file__).parent / "results/large.csv")
