"""Several training runs of one model: the variation between them, their ensemble, and where they disagree."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from booteval.arrays import Array, Floats
from booteval.intervals.interval import Interval, critical, finite
from booteval.jobs.predictions.data import JobData
from booteval.metrics import Sample
from booteval.schema.predictions import RunSpread


def run_variance(runs: Floats) -> float:
    """What the runs add to the variance of their mean."""
    return float(runs.var(ddof=1)) / len(runs) if len(runs) > 1 else 0.0


def run_margin(alpha: float, *models: Floats) -> float:
    """What the runs of one model, or of two that are compared, add to each arm of an interval."""
    repeated = [(run_variance(runs), len(runs) - 1) for runs in models if len(runs) > 1]
    total = sum(variance for variance, _ in repeated)
    if not total > 0:
        return 0.0
    welch_df = 1 / sum((variance / total) ** 2 / df for variance, df in repeated)
    return critical(alpha, welch_df) * math.sqrt(total)


def with_run_variance(interval: Interval, *models: Floats) -> Interval:
    """Each arm becomes √(t²·s²/R + arm²), for the mean over all runs that could have been trained."""
    if all(len(runs) == 1 for runs in models) or math.isnan(interval.estimate):
        return interval

    def limits(alpha: float) -> tuple[float, float]:
        (low, high), margin, centre = interval.at(alpha), run_margin(alpha, *models), interval.estimate
        return centre - math.hypot(centre - low, margin), centre + math.hypot(high - centre, margin)

    return replace(interval, limits=limits, method=f"{interval.method}+runs")


def run_spread(runs: Floats, row_variance: float, ensemble: float) -> RunSpread:
    """How the runs differ, and how much of the estimate's variance they cause."""
    total = run_variance(runs) + row_variance
    return RunSpread(
        scores=[finite(score) for score in runs],
        std=finite(runs.std(ddof=1)),
        variance_share_runs=finite(run_variance(runs) / total) if total else None,
        variance_share_rows=finite(row_variance / total) if total else None,
        ensemble=finite(ensemble),
    )


def ensemble_of(data: JobData, model: str) -> Sample:
    """The runs averaged: their scores and numbers; for labels the averaged score decides, or else a vote."""
    runs = [data.samples[index] for index in data.runs[model]]
    first, threshold = runs[0], data.thresholds[data.runs[model][0]]
    if all(len(run.score) for run in runs):
        first = replace(first, score=np.mean([run.score for run in runs], axis=0))
    if not all(len(run.prediction) for run in runs):
        return first
    if not first.n_classes:
        return replace(first, prediction=np.mean([run.prediction for run in runs], axis=0))
    if threshold is None or first.score is runs[0].score:
        return replace(first, prediction=_vote([run.prediction for run in runs]))
    if first.task == "multiclass":
        return replace(first, prediction=first.score.argmax(axis=1).astype(np.int32))
    above = first.score >= threshold
    return replace(
        first, prediction=above if first.task == "multilabel" else (above == first.positive).astype(np.int32)
    )


def _vote(predictions: Sequence[Array]) -> Array:
    """The most frequent prediction; in a tie, the earliest run's."""
    stacked = np.array(predictions)
    votes = np.array([(stacked == prediction).sum(axis=0) for prediction in stacked])
    winner: Array = np.take_along_axis(stacked, votes.argmax(axis=0)[None], axis=0)[0]
    return winner


def disagreement_table(data: JobData) -> pl.DataFrame:
    """Per row and multi-run model: the ensemble's output, and how far the runs are from agreeing.

    For labels that is the share of runs that differ from the ensemble, and for numbers their deviation.
    """
    kept, frames = data.sampling.kept, []
    for model, indices in data.runs.items():
        if len(indices) == 1:
            continue
        runs, ensemble = [data.samples[index] for index in indices], ensemble_of(data, model)
        has_labels = ensemble.n_classes > 0 and all(len(run.prediction) for run in runs)
        field = "score" if ensemble.n_classes and not has_labels else "prediction"
        outputs, combined = np.array([getattr(run, field) for run in runs]), getattr(ensemble, field)
        apart = (outputs != combined).mean(axis=0) if has_labels else outputs.std(axis=0, ddof=1)
        columns: dict[str, object] = {
            "row": np.arange(len(ensemble)) if kept is None else kept,
            "model": model,
        }
        if combined.ndim == 1:
            names = pl.Series([str(label) for label in data.labels or ()])
            columns["ensemble"] = names.gather(combined) if has_labels else combined
        frames.append(pl.DataFrame(columns | {"disagreement": apart.reshape(len(ensemble), -1).mean(axis=1)}))
    return pl.concat(frames)
