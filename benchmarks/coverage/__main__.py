"""The coverage study of predictions jobs.

    python -m benchmarks.coverage [--repeats 1000] [--processes N]

Finished parts are kept in benchmarks/.work/coverage, so a stopped run resumes. Delete that folder after
changing the engine. The results go to benchmarks/results/coverage.csv and benchmarks/coverage.png.
"""

import argparse
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import polars as pl

from benchmarks.coverage.grid import GRID
from benchmarks.coverage.study import WORK, study
from benchmarks.coverage.summary import overview, plot

ROOT = Path(__file__).parents[2]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--repeats", type=int, default=1000)
    parser.add_argument("--processes", type=int)
    arguments, started, rows = parser.parse_args(), time.monotonic(), []
    WORK.mkdir(parents=True, exist_ok=True)
    with ProcessPoolExecutor(arguments.processes, multiprocessing.get_context("spawn")) as pool:
        for done, found in enumerate(pool.map(study, range(len(GRID)), [arguments.repeats] * len(GRID)), 1):
            rows += found
            print(
                f"{done} of {len(GRID)} settings, {(time.monotonic() - started) / 60:.1f} minutes", flush=True
            )
    table = pl.DataFrame(rows, infer_schema_length=None).with_columns(pl.selectors.float().round_sig_figs(4))
    table.write_csv(ROOT / "benchmarks/results/coverage.csv")
    plot(table, ROOT / "benchmarks/coverage.png")
    for header, lines in overview(table):
        print(header, *lines, sep="\n")


if __name__ == "__main__":
    main()
