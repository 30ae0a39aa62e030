"""Every tuned constant of the default intervals, with what it was set on. Each has a test that fails without it.

The two that set the degrees of freedom of blocks are in `resampling/blocks.py`.
"""

TAIL_FACTOR, TAIL_POWER = 13, 3
"""An unbounded loss's worst value lies 1 + factor · index^power times as far out as the worst seen.

That is 1.3 to 1.5 times for an exponential tail, whose index reads as about a third, and 14 times for the heaviest.
Set on the populations `diamonds`, `wages`, `turnaround` and `deliveries`.
"""

SHORT_SAMPLE = 10
"""A tail's index is scaled by n / (n + this), since Hill's estimate runs high on very few rows. Set on normal data."""

BINNED_ERROR = 1e-6
"""The error that the bins of scores in passes are meant to stay under. Two equal rankings may differ by so much."""

UNSEEN_PER_SINGLETON, RARITY = 10, 0.6
"""Where the classes' sizes vary by as much as their mean, one that is seen once hints at so many unseen ones, per
standard error. Each further row of it multiplies that by `RARITY`. Set on `species` and `destinations`."""

OUT_OF_BAG_ROWS, OUT_OF_BAG_NOISE = 1.5, 1 / 3
"""In the variance of an out-of-bag difference: the weights of the scored rows, and of the noise of single fits.

A row also acts through the fits that it trains, so it counts more than once. Set on the settings of
`benchmarks/oob_coverage.py`, with other seeds.
"""
