"""Runs one group of scenarios."""

import argparse
import zlib
from importlib import import_module
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks import tails


def study(scenario, repeats):
    """A row for each interval. An open limit never misses."""
    found = [
        scenario.intervals(
            scenario.evaluate(np.random.default_rng([zlib.crc32(scenario.name.encode()), repeat]))
        )
        for repeat in range(repeats)
    ]
    for index, (truth, better) in enumerate(zip(scenario.truths(), scenario.better, strict=True)):
        low, high = np.array([each[index][1:] for each in found], float).T
        above, below = np.mean(low > truth), np.mean(high < truth)
        gate, other = (above, below) if better == "higher" else (below, above)
        names = {"setting": scenario.name, "metric": found[0][index][0], "samples": repeats}
        yield names | {"truth": float(truth), "gate_side": gate, "other_side": other}


def main():
    parser = argparse.ArgumentParser(description=tails.__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("group")
    parser.add_argument("--repeats", type=int, default=1000)
    arguments, rows = parser.parse_args(), []
    for scenario in import_module(f"benchmarks.tails.{arguments.group}").SCENARIOS:
        for row in study(scenario, arguments.repeats):
            rows.append(row)
            print(*row.values(), flush=True)
    pl.DataFrame(rows).write_csv(
        Path(__file__).parents[1] / f"results/tails_{arguments.group}.csv", float_precision=4
    )


if __name__ == "__main__":
    main()
