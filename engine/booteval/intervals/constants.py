"""The tuned constants of the default intervals, each with its source or its evidence.

"The grid" is the scenarios of `benchmarks/coverage`. A constant set on it was chosen there by trial, and has
no other source.
"""

AUC_PRIOR_DF = 10
"""How many degrees of freedom Newcombe's variance counts for beside the data's. Set on the grid."""

AUC_RARE_CLASS_SPREAD = 0.8
"""How much larger an AUC's variance may be than a few rows of a rare class show.

Set on the grid's worlds whose positive scores are spread two to three times as widely as the negative ones.
"""

FEW_EVENTS = 5
"""Below so many expected events a variance is unreliable: the usual rule for a normal approximation (Cochran 1954)."""

MAXIMUM_BIAS = 2.2
"""The true bias of a maximum over thresholds, in units of the bootstrap's estimate of it.

The bootstrap is inconsistent for such a maximum. Set on the grid's `ks` scenarios.
"""

PRECISION_BIAS = 2.0
"""The same for average precision, which runs high on few positives. Set on `defaults`."""

CLEAR_GAP = 1.5
"""In standard errors: a calibration bin's gap that is taken as real. Set on the grid's `ece` scenarios."""

FOLDED_VARIANCE = 0.6
"""The share of a gap's variance that its absolute value keeps: from 1 − 2/π around 0, to 1 far from it."""

LARGE_CELL = 100
"""From so many rows in each cell of a 2 × 2 table, half a row of prior no longer matters. Set on the grid."""

CLOSE_MODELS = 0.4, 0.6
"""Between these correlations, a difference of ranked scores passes to the paired resamples.

The middle was set on the grid.
"""

FEW_DF = 12, 36
"""Between these degrees of freedom, it ceases to take the wider of two intervals. The middle was set on `caravan`.

The ends span the noise in the degrees of freedom.
"""

BINNED_ERROR = 1e-6
"""The least arm of such a difference in passes: the error that their bins are meant to stay under."""

TAIL_CLUSTERS = 32
"""The most clusters that a tail is fitted to, as many as `tail_rows` gives for 4,096 bundles. Not tuned.

More would span the gap between some large clusters and many small ones.
"""

OUT_OF_BAG_ROWS, OUT_OF_BAG_NOISE = 1.5, 1 / 3
"""In the variance of an out-of-bag difference: the weights of the scored rows, and of the noise of single fits.

A row also acts through the fits that it trains, so it counts more than once. Set on the settings of
`benchmarks/oob_coverage.py`, with other seeds.
"""

# The next ones were set on the populations that benchmarks/wrong_passes.py lists as tuned on, and on the grid.

ARM_NORM = 3
"""The arm from the rows seen and that from an unseen one are joined as this norm.

At 2, intervals of normal data grow by a tenth; at 4, heavy tails pass wrongly a third more often.
"""

SHORT_SAMPLE = 10
"""A tail's index is scaled by n / (n + this), since Hill's estimate runs high on very few rows."""

FURTHEST_TAIL = 0.01
"""Below this alpha a tail fitted to a few values says nothing, and its arm grows as a normal one does."""

FEW_DIFFERING = 10
"""Up to so many rows that differ between two models, unseen ones may differ by the whole range. Then that fades."""

MATERIAL_CHANGE = 0.05
"""In standard deviations of a row's value: less than this is no difference between two models."""

UNSEEN_CLUSTER = 0.4
"""How much of the way to the end of a metric's range an unseen cluster may lie."""

RARE_SHARE, RARE_ROWS = 0.6, 10
"""A class is rare under this share of the mean size, and with at most so many rows."""

UNSEEN_PER_RARE_CLASS, MANY_CLASSES = 3.0, 10
"""Among many classes, a rare one of m rows hints at this over √m unseen ones per standard error; among fewer, less."""

SPARSE_TAIL = 10
"""With fewer rows beyond a quantile, its resamples take too few values to bound a difference."""

FEW_VOTES = 10
"""With fewer wins or losses than this, a rating's resamples vary too little. Twice Cochran's rule, and not tuned."""
