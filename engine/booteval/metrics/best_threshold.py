"""The threshold at which a label metric is best."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from booteval.arrays import Array, Floats
from booteval.metrics.metric import Arguments, Metric, Summary
from booteval.metrics.sample import Sample
from booteval.metrics.scorer import Scorer
from booteval.metrics.statistics.sums import Sums, Terms

MOST_CUTS = 512
"""A resample chooses among so many thresholds at most."""
_TABLES = 1 << 14  # scored at once, which then stay in the cache


def cuts_of(runs: Sequence[Sample], most: int | None = None) -> Floats:
    """The lowest score, and the points midway between neighbouring ones. Of too many, each class sets half."""
    scores = np.unique(np.concatenate([run.score for run in runs]))
    middles = (scores[:-1] + np.diff(scores) / 2).astype(runs[0].precision)
    cuts = np.concatenate([scores[:1], np.where(middles > scores[:-1], middles, scores[1:])])
    if most is None or len(cuts) <= most:
        return cuts
    classes = (np.sort(runs[0].score[rows]) for rows in (runs[0].members(), ~runs[0].members()))
    spread = [own[np.linspace(0, len(own) - 1, most // 2).astype(np.intp)] for own in classes if len(own)]
    return cuts[np.unique(scores.searchsorted(np.concatenate(spread)))]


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
        passed = np.cumsum(summary.values[0], axis=0).swapaxes(0, 1)
        tables = np.concatenate([passed[:, -1:] - passed[:, :-1], passed[:, :-1]]).reshape(4, -1)
        values = [of_table(tables[:, i : i + _TABLES])[0, 0] for i in range(0, tables.shape[1], _TABLES)]
        merit: Floats = np.concatenate(values).reshape(len(cuts), -1)
        return merit if metric.direction == "higher" else -merit

    return replace(metric, statistic=Sums(terms), formula=formula)


def peak(merit: Floats) -> tuple[Array, Floats]:
    """For each column of `[cuts, resamples]`: the middle of the first run of best cuts, and their merit."""
    merit = np.where(np.isnan(merit), -np.inf, merit)
    highest = merit.max(axis=0)
    best = merit >= highest - 1e-12
    first = best.argmax(axis=0)
    past = ~best & (np.arange(len(merit))[:, None] > first)
    return (first + np.where(past.any(axis=0), past.argmax(axis=0), len(merit)) - 1) // 2, highest


def best_threshold(metric: Metric, runs: Sequence[Sample]) -> float:
    """Among all thresholds, for the mean over a model's runs."""
    cuts = cuts_of(runs)
    merit = np.mean([Scorer(run, [along_cuts(metric, cuts, run)]).estimates[0] for run in runs], axis=0)
    return float(cuts[peak(merit[:, None])[0][0]])
