"""Times a group of works beside their peers, and writes benchmarks/results/speed_GROUP.csv."""

from pathlib import Path

import polars as pl


def record(group, works):
    """A work is its name, its rows, its peer, a function from the rows to both sides' seconds, and its goal."""
    found = []
    for work, rows, peer, measure, goal in works:
        ours, theirs = measure(rows)
        found.append((work, rows, peer, 1000 * ours, 1000 * theirs, theirs / ours, goal))
        print(*found[-1], flush=True)
    table = pl.DataFrame(found, ["work", "rows", "peer", "ours_ms", "peer_ms", "ratio", "goal"], orient="row")
    table.write_csv(Path(__file__).parents[1] / f"results/speed_{group}.csv", float_precision=2)
