"""From a job's inferences to its result and its downloads."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
import polars as pl

from booteval.arrays import Floats
from booteval.intervals.interval import finite
from booteval.intervals.methods import closed_form
from booteval.jobs.conclusions import conclude
from booteval.jobs.metric_choice import threshold_used
from booteval.jobs.notices import SMALL_SLICE, Notices
from booteval.jobs.predictions.chosen import Chosen
from booteval.jobs.predictions.explain.costs import best_that_passes, trade_offs
from booteval.jobs.predictions.explain.rows import row_changes, rows_table
from booteval.jobs.predictions.inference import Inference, Inferences
from booteval.jobs.predictions.runs import (
    ensemble_of,
    run_margin,
    run_spread,
    run_variance,
)
from booteval.jobs.predictions.versus_rest import compare_slices
from booteval.jobs.predictions.warnings import check_estimate, check_job
from booteval.jobs.provenance import digest_of_test_set
from booteval.jobs.steps import Outcome
from booteval.jobs.worse_slices import worse_slices
from booteval.metrics.scorer import Scorer
from booteval.schema.breakdown import Curve
from booteval.schema.predictions import Estimate, PredictionsResult
from booteval.schema.result import Analytic, Provenance
from booteval.tables.background import in_background


def build_outcome(
    inferences: Inferences, curves: list[Curve], provenance: Provenance, chosen: Chosen | None
) -> Outcome[PredictionsResult]:
    """The result of a predictions job."""
    request, data, subsets = inferences.request, inferences.data, inferences.units.subsets
    truth, ids, in_passes = data.samples[0].truth, data.ids, data.samples[0].is_pilot
    test_set = in_background(
        partial(digest_of_test_set, truth[:0] if in_passes else truth, ids), truth.nbytes
    )
    models, notices = list(data.runs), Notices()
    notices.extend(data.notices.collected())
    check_job(inferences, notices)
    estimates = [estimate for model in models for estimate in _estimates(inferences, model, notices)]
    result = PredictionsResult(
        task=data.task.name,
        rows=subsets[0].size.rows,
        positive_label=None if data.positive is None or data.labels is None else data.labels[data.positive],
        events=data.samples[0].events if data.positive is not None or data.task.name == "survival" else None,
        labels=data.labels,
        threshold=threshold_used({model: data.thresholds[runs[0]] for model, runs in data.runs.items()})
        if "threshold" in data.task.options
        and any(metric.reads.output == "y_pred" for metric in data.metrics)
        else None,
        estimates=estimates,
        curves=curves,
        selection=chosen and chosen.selection(),
        changes=row_changes(request, data),
        trade_offs=trade_offs(inferences),
        warnings=notices.collected(),
        provenance=provenance.model_copy(update={"test_set": test_set(), "in_passes": in_passes}),
        **conclude(
            request,
            inferences,
            data.omitted,
            data.empty_slices,
            inferences.linked,
            judged=chosen,
            biased=data.labelling.biased,
            clusters=round(subsets[0].size.units) if in_passes else data.sampling.n_clusters,
        ),
    )
    result.worse_slices = worse_slices(request, result, data.metrics)
    if request.select and not chosen:
        result.selection, result.verdict = best_that_passes(inferences, result.gate)
    replicates = partial(replicates_table, estimates, inferences.values, inferences.shown)
    has_rows = (len(data.samples) > 1 or request.explain) and not in_passes
    return Outcome(result, replicates, partial(rows_table, request, data) if has_rows else None)


def _estimates(inferences: Inferences, model: str, notices: Notices) -> list[Estimate]:
    data, subsets, estimates = inferences.data, inferences.units.subsets, []
    ensemble = _ensemble_scores(inferences, model) if len(data.runs[model]) > 1 else None
    for index, metric in enumerate(data.metrics):
        versus_rest = compare_slices(inferences, model, index)
        for position, subset in enumerate(inferences.shown):
            inference = inferences.at(model, index, subset)
            e, (low, high) = inference.evidence, inference.interval.at(inferences.alpha)
            error = e.standard_error(inference.method)
            analytic = closed_form(e) if ensemble is None and inference.left_out is None else None
            analytic_low, analytic_high = analytic.at(inferences.alpha) if analytic else (0, 0)
            estimate = Estimate(
                model=model,
                metric=metric.key,
                label=None if metric.label is None or data.labels is None else data.labels[metric.label],
                slice=subsets[subset].slice,
                n=e.size.rows,
                estimate=finite(inference.interval.estimate),
                low=finite(low),
                high=finite(high),
                standard_error=finite(math.hypot(error, math.sqrt(run_variance(inference.runs)))),
                method=inference.interval.method,
                limited_by=inference.interval.limited_by(inferences.alpha),
                bootstrap=e.replicates.describe(inferences.alpha),
                analytic=analytic
                and Analytic(method=analytic.method, low=finite(analytic_low), high=finite(analytic_high)),
                rows_to_halve_width=_rows_to_halve(inference, (high - low) / 2, inferences.alpha),
                small_slice=subset > 0 and e.size.rows < SMALL_SLICE,
                versus_rest=versus_rest.get(subset),
                runs=None
                if ensemble is None
                else run_spread(data, model, inference.runs, error**2, ensemble[index, position]),
            )
            check_estimate(estimate, inference, inferences, notices)
            estimates.append(estimate)
    return estimates


def _ensemble_scores(inferences: Inferences, model: str) -> Floats:
    """`[metrics, shown subsets]`."""
    data = inferences.data
    if data.samples[0].is_pilot:
        return np.full((len(data.metrics), len(inferences.shown)), np.nan)
    sample, groups = ensemble_of(data, model), [None, *(slicing.group for slicing in data.slicings)]
    return np.concatenate([Scorer(sample, data.metrics, group).estimates for group in groups], axis=1)


def _rows_to_halve(inference: Inference, half_width: float, alpha: float) -> int | None:
    """By the 1/√n law. The part of the width that comes from training runs does not shrink with rows."""
    fixed = run_margin(alpha, inference.runs) ** 2
    if not 4 * fixed < half_width**2 < math.inf:
        return None
    return math.ceil(
        4 * inference.evidence.size.rows * ((half_width**2 - fixed) / (half_width**2 - 4 * fixed))
    )


def replicates_table(estimates: Sequence[Estimate], values: Floats, shown: list[int]) -> pl.DataFrame:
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
