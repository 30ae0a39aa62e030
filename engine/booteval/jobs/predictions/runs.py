"""Several training runs of one model: the variation between them, their ensemble, and where they disagree."""

import math
from dataclasses import replace

import numpy as np
import polars as pl

from booteval.arrays import Floats
from booteval.intervals.guard import Guard
from booteval.intervals.interval import Interval, critical, finite
from booteval.jobs.predictions.data import JobData
from booteval.metrics.sample import Sample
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
        (low, high) = interval.unguarded.at(alpha)
        margin = run_margin(alpha, *models)
        centre = interval.estimate
        return centre - math.hypot(centre - low, margin), centre + math.hypot(high - centre, margin)

    return replace(interval, limits=limits, method=f"{interval.method}+runs")


def with_paired_runs(
    interval: Interval, runs: Floats, resampled: Floats, df: float
) -> tuple[Interval, float]:
    """For the differences of runs that serve both models, and their `[runs, resamples]`. Also gives the standard error.

    The runs' variance already holds each run's own noise on the rows, so the rows add only the part that the runs
    share (Obuchowski and Rockette 1995), with Hillis's (2007) degrees of freedom. A bad row counts the less in the
    guard, the more independently the runs err.
    """
    resampled = resampled[:, ~np.isnan(resampled).any(axis=0)]
    if math.isnan(interval.estimate) or resampled.shape[1] < 2:
        return with_run_variance(interval, runs), math.nan
    of_runs, of_mean = run_variance(runs), float(resampled.mean(axis=0).var())
    independent = min(max(float(resampled.var(axis=1).mean()) / of_mean, 1), len(runs)) if of_mean else 1
    shared = 1 - (independent - 1) / (len(runs) - 1)

    def arm(alpha: float, of_rows: float) -> float:
        variance = of_runs + (shared and shared * (of_rows / critical(alpha, df)) ** 2)
        hillis_df = (len(runs) - 1) * (variance / of_runs) ** 2 if of_runs else math.inf
        return critical(alpha, hillis_df) * math.sqrt(variance)

    def limits(alpha: float) -> tuple[float, float]:
        (low, high), centre = interval.unguarded.at(alpha), interval.estimate
        return centre - arm(alpha, centre - low), centre + arm(alpha, high - centre)

    guard = Guard(tuple(term.times(1 / independent) for term in interval.guard.terms))
    paired = replace(interval, limits=limits, method=f"{interval.method}+paired_runs", guard=guard)
    return paired, math.sqrt(of_runs + shared * of_mean)


def run_spread(data: JobData, model: str, runs: Floats, row_variance: float, ensemble: float) -> RunSpread:
    """How the runs differ, and how much of the estimate's variance they cause."""
    total = run_variance(runs) + row_variance
    return RunSpread(
        column=data.run_column,
        names=data.run_names.get(model),
        scores=[finite(score) for score in runs],
        std=finite(runs.std(ddof=1)),
        variance_share_runs=finite(run_variance(runs) / total) if total else None,
        variance_share_rows=finite(row_variance / total) if total else None,
        ensemble=finite(ensemble),
    )


def ensemble_of(data: JobData, model: str) -> Sample:
    """A model's runs as one."""
    runs = data.runs[model]
    return data.task.ensemble([data.samples[index] for index in runs], data.thresholds[runs[0]])


def disagreement_table(data: JobData) -> pl.DataFrame:
    """Per row and multi-run model: the ensemble's output, and how far the runs are from agreeing.

    For labels that is the share of runs that differ from the ensemble, and for numbers their deviation.
    """
    rows, frames = np.arange(data.sampling.rows) if data.sampling.kept is None else data.sampling.kept, []
    for model, indices in data.runs.items():
        if len(indices) == 1:
            continue
        runs, ensemble = [data.samples[index] for index in indices], ensemble_of(data, model)
        has_labels = ensemble.n_classes > 0 and all(len(run.prediction) for run in runs)
        fields = (*data.task.outputs, *runs[0].columns)
        field = next(name for name in fields if all(name in run.columns for run in runs))
        outputs, combined = np.array([run[field] for run in runs]), ensemble[field]
        voted = has_labels or data.task.voted
        apart = (outputs != combined).mean(axis=0) if voted else outputs.std(axis=0, ddof=1)
        columns: dict[str, object] = {"row": rows, "model": model}
        if combined.ndim == 1 and not data.task.voted:
            names = pl.Series([str(label) for label in data.labels or ()])
            columns["ensemble"] = names.gather(combined) if has_labels else combined
        frames.append(pl.DataFrame(columns | {"disagreement": apart.reshape(len(ensemble), -1).mean(axis=1)}))
    return pl.concat(frames)
