"""Room for the rare classes that a sample lacks. A mean over the classes that it holds leaves out the hardest."""

import math
from dataclasses import replace

from booteval.arrays import Array
from booteval.intervals.constants import MANY_CLASSES, RARE_ROWS, RARE_SHARE, UNSEEN_PER_RARE_CLASS
from booteval.intervals.interval import Interval, critical
from booteval.metrics.metric import Metric
from booteval.metrics.sample import Sample


def with_unseen_classes(
    interval: Interval, metric: Metric, sample: Sample, listed: bool, whole: bool
) -> Interval:
    """An unseen class may score anything. Unless all are `listed`, the rare classes tell how many there are.

    Classes seen once or twice do so in Chao's (1984) estimate, which is a lower bound; this sum over all the
    rare ones is an upper one. A slice, unlike the `whole` sample, need not hold every class.
    """
    if metric.interval.averaged is None or metric.label is not None or math.isnan(interval.estimate):
        return interval
    seen = int(metric.interval.averaged(sample).sum())
    absent, hinted = sample.n_classes - seen, _hinted(sample.class_sizes())
    if listed:
        hinted = min(hinted, absent)
    known = absent if whole else 0
    if not seen or not (known or hinted):
        return interval

    def limits(alpha: float) -> tuple[float, float]:
        low, high = interval.at(alpha)
        unseen = max(known, min(hinted * critical(alpha), absent) if listed else hinted * critical(alpha))
        return (
            metric.scale.low + (low - metric.scale.low) * seen / (seen + unseen),
            metric.scale.high - (metric.scale.high - high) * seen / (seen + known),
        )

    return replace(interval, limits=limits)


def _hinted(sizes: Array) -> float:
    """How many unseen classes the rare ones hint at, per standard error. Classes of about one size hint at none."""
    sizes = sizes[sizes > 0]
    if len(sizes) < 3 or (
        sizes.var(ddof=1) < 2 * sizes.mean() and sizes.min() > 1
    ):  # twice what chance gives
        return 0.0
    rare = sizes[((sizes < RARE_SHARE * sizes.mean()) & (sizes <= RARE_ROWS)) | (sizes == 1)]
    return UNSEEN_PER_RARE_CLASS * float((rare**-0.5).sum()) * min((len(sizes) - 2) / (MANY_CLASSES - 2), 1)
