"""From a job's findings to its result and its downloads."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
import polars as pl

from booteval.arrays import Floats
from booteval.comparison.family import ranking
from booteval.comparison.gate import Claim, judge, worst
from booteval.intervals.interval import finite, undefined
from booteval.intervals.methods import closed_form
from booteval.jobs.notices import Notices
from booteval.jobs.predictions.comparisons import compare_models, compare_slices
from booteval.jobs.predictions.inference import Finding, Findings
from booteval.jobs.predictions.runs import (
    disagreement_table,
    ensemble_of,
    run_margin,
    run_spread,
    run_variance,
)
from booteval.jobs.predictions.warnings import SMALL_SLICE, check_estimate, check_job
from booteval.jobs.steps import Outcome
from booteval.metrics import Scorer
from booteval.schema.predictions import Curve, Estimate, PredictionsResult
from booteval.schema.result import Analytic, Provenance


def build_outcome(
    findings: Findings, curves: list[Curve], provenance: Provenance
) -> Outcome[PredictionsResult]:
    """The result of a predictions job."""
    request, data, views = findings.request, findings.data, findings.units.views
    models, notices = list(data.runs), Notices()
    notices.extend(data.notices.collected())
    check_job(findings, notices)
    estimates = [estimate for model in models for estimate in _estimates(findings, model, notices)]
    comparisons, contrasts = compare_models(findings)
    whole = {metric.key: index for index, metric in enumerate(data.metrics) if metric.label is None}

    def claims(model: str, metric: str, baseline: str | None) -> list[Claim]:
        if baseline is None:
            intervals = [findings.at(model, whole[metric], view).decisive for view in findings.shown]
        else:
            intervals = contrasts[model, baseline, metric]
        return [
            Claim(i, views[v].size.rows, views[v].slice)
            for i, v in zip(intervals, findings.shown, strict=True)
        ] + [Claim(undefined(), 0, empty) for empty in data.empty_slices]

    gate = judge(request, models, claims, data.omitted)
    result = PredictionsResult(
        task=data.samples[0].task,
        rows=views[0].size.rows,
        positive_label=None if data.positive is None or data.labels is None else data.labels[data.positive],
        labels=data.labels,
        verdict=worst(outcome.verdict for outcome in gate),
        estimates=estimates,
        comparisons=comparisons,
        ranking=[
            r for i in whole.values() for r in ranking(data.metrics[i], models, findings.values[:, i, 0])
        ],
        gate=gate,
        curves=curves,
        warnings=notices.collected(),
        provenance=provenance,
    )
    replicates = partial(_replicates_table, estimates, findings.values, findings.shown)
    return Outcome(
        result, replicates, partial(disagreement_table, data) if len(data.samples) > len(models) else None
    )


def _estimates(findings: Findings, model: str, notices: Notices) -> list[Estimate]:
    data, views, estimates = findings.data, findings.units.views, []
    ensemble = _ensemble_scores(findings, model) if len(data.runs[model]) > 1 else None
    for index, metric in enumerate(data.metrics):
        versus_rest = compare_slices(findings, model, index)
        for position, view in enumerate(findings.shown):
            finding = findings.at(model, index, view)
            e, (low, high) = finding.evidence, finding.interval.at(findings.alpha)
            variance = e.spread.variance if finding.method == "auto" and not e.plain else e.replicates.std**2
            analytic = closed_form(e) if ensemble is None else None
            analytic_low, analytic_high = analytic.at(findings.alpha) if analytic else (0, 0)
            estimate = Estimate(
                model=model,
                metric=metric.key,
                label=None if metric.label is None or data.labels is None else data.labels[metric.label],
                slice=views[view].slice,
                n=e.size.rows,
                estimate=finite(e.estimate),
                low=finite(low),
                high=finite(high),
                standard_error=finite(math.sqrt(variance + run_variance(finding.runs))),
                method=finding.interval.method,
                bootstrap=e.replicates.describe(findings.alpha),
                analytic=analytic and Analytic(method=analytic.method, low=analytic_low, high=analytic_high),
                rows_to_halve_width=_rows_to_halve(finding, (high - low) / 2, findings.alpha),
                small_slice=view > 0 and e.size.rows < SMALL_SLICE,
                versus_rest=versus_rest.get(view),
                runs=None
                if ensemble is None
                else run_spread(finding.runs, variance, ensemble[index, position]),
            )
            check_estimate(estimate, finding, findings, notices)
            estimates.append(estimate)
    return estimates


def _ensemble_scores(findings: Findings, model: str) -> Floats:
    """`[metrics, shown views]`."""
    data = findings.data
    sample, groups = ensemble_of(data, model), [None, *(slicing.group for slicing in data.slicings)]
    return np.concatenate([Scorer(sample, data.metrics, group).estimates for group in groups], axis=1)


def _rows_to_halve(finding: Finding, half_width: float, alpha: float) -> int | None:
    """By the 1/√n law. The part of the width that comes from training runs does not shrink with rows."""
    fixed = run_margin(alpha, finding.runs) ** 2
    if not 4 * fixed < half_width**2 < math.inf:
        return None
    return math.ceil(4 * finding.evidence.size.rows * ((half_width**2 - fixed) / (half_width**2 - 4 * fixed)))


def _replicates_table(estimates: Sequence[Estimate], values: Floats, shown: list[int]) -> pl.DataFrame:
    """A row per resample, and a column per estimate, named as `model/metric/label/column=value`."""
    columns: dict[str, pl.Series] = {"resample": pl.Series(np.arange(values.shape[-1]))}
    for estimate, series in zip(estimates, values[:, :, shown].reshape(len(estimates), -1), strict=True):
        where = [f"{column}={value}" for column, value in (estimate.slice or {}).items()]
        name = "/".join(
            str(part)
            for part in (estimate.model, estimate.metric, estimate.label, *where)
            if part is not None
        )
        while name in columns:
            name += "'"
        columns[name] = pl.Series(series, nan_to_null=True)
    return pl.DataFrame(columns)
