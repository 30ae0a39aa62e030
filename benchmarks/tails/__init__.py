"""How often each limit of the default interval misses the truth, for a group of metrics per file.

    python -m benchmarks.tails GROUP [--repeats 1000]

A group is a file of this folder that lists `SCENARIOS`. Its figures go to benchmarks/results/tails_GROUP.csv.
"""

from collections.abc import Callable
from dataclasses import dataclass


def intervals(result):
    """A scenario is about its comparisons where it has any, and else about its estimates."""
    return [(each.metric, each.low, each.high) for each in result.comparisons or result.estimates]


@dataclass(frozen=True)
class Scenario:
    """A setting. Each interval of its result counts as one scenario, and they share the simulated samples."""

    name: str
    evaluate: Callable
    """From a random generator to the result on one sample."""
    truths: Callable
    """Gives the true value for each interval."""
    better: tuple
    """For each interval, `higher` or `lower`. A gate relies on the limit on the other side."""
    intervals: Callable = intervals
