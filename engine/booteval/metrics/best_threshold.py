"""The threshold at which a label metric is best."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from booteval.arrays import Floats, Indices
from booteval.kernels.compiler import kernel
from booteval.metrics.metric import (
    Arguments,
    Computation,
    Metric,
    Summary,
)
from booteval.metrics.sample import Sample
from booteval.metrics.scorer import Scorer
from booteval.metrics.statistics.sums import Sums, Terms

MOST_CUTS = 512
"""A resample chooses among so many thresholds at most."""
_TABLES = 1 << 14  # scored at once, which then stay in the cache


def cuts_of(runs: Sequence[Sample], most: int | None = None) -> Floats:
    """The distinct scores. Of too many, each class sets half."""
    scores = np.unique(np.concatenate([run.score for run in runs]))
    if most is None or len(scores) <= most:
        return scores
    classes = (np.sort(runs[0].score[rows]) for rows in (runs[0].members(), ~runs[0].members()))
    spread = [
        ordered[np.linspace(0, len(ordered) - 1, most // 2).astype(np.intp)]
        for ordered in classes
        if len(ordered)
    ]
    return np.unique(np.concatenate([scores[:1], *spread]))


@kernel
def _tabulate(between: Floats, tables: Floats) -> None:
    """From `[gaps between cuts, classes, resamples]` to `[(TP, FP, FN, TN), cuts, resamples]`."""
    cuts, resamples = tables.shape[1:]
    for side in range(2):
        below = np.zeros(resamples)
        for cut in range(cuts + 1):
            for resample in range(resamples):
                below[resample] += between[cut, side, resample]
            for resample in range(resamples if cut < cuts else 0):
                tables[2 + side, cut, resample] = below[resample]
        for cut in range(cuts):
            for resample in range(resamples):
                tables[side, cut, resample] = below[resample] - tables[2 + side, cut, resample]


def along_cuts(metric: Metric, cuts: Floats, like: Sample) -> Metric:
    """A label metric as one that gives `[cuts, resamples]`, turned so that higher is better."""
    yes, no = like.positive, 1 - like.positive
    cells = {
        "y_true": np.array([yes, no, yes, no], np.int32),
        "y_pred": np.array([yes, yes, no, no], np.int32),
    }
    of_table = Scorer(Sample(cells, 2, like.positive), [metric])

    def terms(sample: Sample, _: Arguments) -> Terms:
        return Terms(
            [sample.members(), ~sample.members()], cuts.searchsorted(sample.score, "right"), len(cuts) + 1
        )

    def formula(summary: Summary) -> Floats:
        tables = np.empty((4, len(cuts) * summary.values.shape[-1]))
        _tabulate(np.ascontiguousarray(summary.values[0]), tables.reshape(4, len(cuts), -1))
        values = [of_table(tables[:, i : i + _TABLES])[0, 0] for i in range(0, tables.shape[1], _TABLES)]
        merit: Floats = np.concatenate(values).reshape(len(cuts), -1)
        return merit if metric.scale.direction == "higher" else -merit

    return replace(metric, computation=Computation(Sums(terms), formula))


def peak(merit: Floats) -> tuple[Indices, Floats]:
    """For each column of `[cuts, resamples]`: the highest of the best cuts, and its merit.

    That is a score which the resample drew, so the rows that it left out have no say in it.
    """
    merit = np.where(np.isnan(merit), -np.inf, merit)
    highest = merit.max(axis=0)
    return len(merit) - 1 - (merit[::-1] >= highest - 1e-12).argmax(axis=0), highest


def best_threshold(metric: Metric, runs: Sequence[Sample]) -> float:
    """Among all thresholds, for the mean over a model's runs."""
    cuts = cuts_of(runs)
    merit = np.mean([Scorer(run, [along_cuts(metric, cuts, run)]).estimates[0] for run in runs], axis=0)
    return float(cuts[peak(merit[:, None])[0][0]])
