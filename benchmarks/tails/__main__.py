"""Runs one group of scenarios."""

import argparse
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import chain
from pathlib import Path

import polars as pl

from benchmarks import tails
from benchmarks.tails.study import scenarios_of, study


def main():
    parser = argparse.ArgumentParser(description=tails.__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("group")
    parser.add_argument("--repeats", type=int, default=1000)
    arguments, rows = parser.parse_args(), []
    numbers = range(len(scenarios_of(arguments.group)))
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        for row in chain.from_iterable(pool.map(partial(study, arguments.group, arguments.repeats), numbers)):
            rows.append(row)
            print(*row.values(), flush=True)
    pl.DataFrame(rows).write_csv(
        Path(__file__).parents[1] / f"results/tails_{arguments.group}.csv", float_precision=4
    )


if __name__ == "__main__":
    main()
