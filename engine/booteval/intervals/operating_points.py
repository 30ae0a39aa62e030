"""The default for a metric at the threshold that reaches a recall. Few positive rows place that threshold."""

from dataclasses import replace

import numpy as np

from booteval.intervals.effective_size import for_bounded, independent_size
from booteval.intervals.evidence import Evidence
from booteval.intervals.interval import Interval, span
from booteval.intervals.proportion import jeffreys


def for_reached_recall(e: Evidence) -> Interval:
    """No narrower than the metric between the recalls that the sample's threshold may truly have.

    Resamples hold no positive below the lowest one seen, so alone they cannot show how low the threshold may be.
    """
    sample, recall, interval = e.sample(), e.metric.arguments["recall"], for_bounded(e)
    order, mass = np.argsort(-sample.score), np.ones(len(sample)) if sample.mass is None else sample.mass
    ends = np.append(np.diff(sample.score[order]) != 0, True)
    tp, fp = (np.cumsum((mass * rows)[order])[ends] for rows in (sample.members(), ~sample.members()))
    values = tp / (tp + fp) if e.metric.name == "precision_at_recall" else 1 - fp / fp[-1]
    best = np.maximum.accumulate(values[::-1])[::-1]
    size = sample.size_of(sample.members())
    positives = size.kish if e.spread.variance > 0 else independent_size(e, size)

    def limits(alpha: float) -> tuple[float, float]:
        low, high = jeffreys(recall, positives)(alpha)
        beyond = recall**positives > alpha / 2  # every positive seen may lie above the true threshold
        lowest = -1 if beyond else min(int(tp.searchsorted(high * tp[-1])), len(tp) - 1)
        return float(best[lowest]), float(best[tp.searchsorted(low * tp[-1])])

    return replace(interval, limits=span(interval.limits, limits))
