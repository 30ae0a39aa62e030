"""Counts the misses of one scenario."""

import zlib
from importlib import import_module

import numpy as np


def scenarios_of(group):
    return import_module(f"benchmarks.tails.{group}").SCENARIOS


def study(group, repeats, number):
    """A row for each interval. An open limit never misses."""
    scenario, rows = scenarios_of(group)[number], []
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
        rows.append(names | {"truth": float(truth), "gate_side": gate, "other_side": other})
    return rows
