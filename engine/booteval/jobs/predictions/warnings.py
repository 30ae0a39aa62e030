"""The warnings of a predictions job."""

import math

import numpy as np

from booteval.errors import quote, quote_all
from booteval.intervals.evidence import Evidence
from booteval.intervals.shapes import SHAPES
from booteval.intervals.skew_t import for_smooth
from booteval.jobs.notices import Notices, subject_of
from booteval.jobs.predictions.inference import Inference, Inferences
from booteval.jobs.predictions.scoring import loss_series
from booteval.metrics.probabilities import of_true_class
from booteval.metrics.sample import Sample
from booteval.schema.predictions import Estimate

SMALL_SLICE = 30
_TAIL_RESAMPLES = 25
_HEAVY_ACCELERATION = 0.05  # a skewness of 0.3·√n
_FEW_COSTLY_ROWS = 5
_MATERIAL_GAP = 0.2  # of the wider interval
_SERIES_ROWS = 10_000


def check_job(inferences: Inferences, notices: Notices) -> None:
    """What holds for the whole job."""
    data, scheme, sample = inferences.data, inferences.units.scheme, inferences.data.samples[0]
    if data.labels:
        members = sample.class_sizes()
        notices.check_classes(data.labels, members)
        for model, runs in (
            data.runs.items() if sample.truth.ndim == 1 and len(members) > 2 and not members.all() else ()
        ):
            unknown = np.intersect1d(data.samples[runs[0]].prediction, np.flatnonzero(members == 0))
            if len(unknown):
                names = quote_all(data.labels[int(k)] for k in unknown)
                notices.add(
                    "unknown_class",
                    f"{quote(model)} predicts {names}, which the truth never holds. Check the spelling.",
                )
    small_slices = [
        subset.slice for subset in inferences.units.subsets if subset.slice and subset.size.rows < SMALL_SLICE
    ]
    if small_slices:
        names = quote_all(f"{column}={value}" for where in small_slices for column, value in where.items())
        notices.add(
            "small_slice", f"These slices have under {SMALL_SLICE} rows, which is too few to judge: {names}."
        )
    notices.check_scheme(scheme)
    notices.check_resamples(inferences.values.shape[-1], round(2 * _TAIL_RESAMPLES / inferences.alpha))
    for model, runs in data.runs.items() if scheme.independent_rows and sample.count is None else ():
        if correlation := _serial_correlation(data.samples[runs[0]], inferences):
            notices.add(
                "serial_dependence",
                f"The errors of {quote(model)} on neighbouring rows are correlated ({correlation:.2f}). If rows follow "
                "each other in time or share a subject, the intervals are too narrow: set block or cluster. "
                "If they are merely sorted, nothing is wrong.",
            )


def _serial_correlation(sample: Sample, inferences: Inferences) -> float | None:
    head = sample if len(sample) <= _SERIES_ROWS else sample.take(np.arange(_SERIES_ROWS))
    for series in loss_series(inferences.data, head) if len(head) >= 20 else ():
        centred = series - series.mean()
        if (total := float(centred @ centred)) > 1e-20 * float(series @ series):
            correlation = float(centred[1:] @ centred[:-1]) / total
            if correlation > max(0.1, 3 / math.sqrt(len(series))):
                return correlation
    return None


def check_estimate(
    estimate: Estimate, inference: Inference, inferences: Inferences, notices: Notices
) -> None:
    """What holds for one estimate."""
    e, subject = inference.evidence, subject_of(estimate, len(inferences.models) > 1, estimate.slice)
    notices.check_estimate(subject, e.metric, estimate, e.replicates.n_valid, len(e.values))
    if estimate.estimate is None:
        return
    if inference.method != "auto" and inference.from_rows.method != inference.method:
        notices.add(
            "method_replaced",
            f"{inference.method} does not work for {subject}, so {estimate.method} was used.",
        )
    if inference.from_rows.proven and inference.decisive.at(inferences.alpha) != inference.interval.at(
        inferences.alpha
    ):
        notices.add("too_few_rows", f"There are too few rows to bound {subject} at this level.")
    if estimate.slice:
        return
    if (chance := SHAPES[e.metric.shape].chance) is not None and e.estimate < chance:
        message = f"{subject} is below {chance}, so the scores may be reversed."
        notices.add("reversed_scores", f"{message} A higher y_score must mean the positive class.")
    if tails := _heavy_tails(e):
        notices.add("heavy_tails", f"{subject} {tails}, so its true value may lie outside the interval.")
    plain, analytic = estimate.bootstrap, estimate.analytic
    if analytic and plain.low is not None and plain.high is not None:
        gap = max(abs(plain.low - analytic.low), abs(plain.high - analytic.high))
        if gap > _MATERIAL_GAP * max(plain.high - plain.low, analytic.high - analytic.low) + 1e-12 * abs(
            e.estimate
        ):
            notices.add(
                "methods_disagree",
                f"For {subject} the percentiles ({plain.low:.4g} to {plain.high:.4g}) and {analytic.method} "
                f"({analytic.low:.4g} to {analytic.high:.4g}) differ, probably because {_likely_reason(e)}.",
            )


def _heavy_tails(e: Evidence) -> str | None:
    if SHAPES[e.metric.shape].default is not for_smooth:
        return None
    if e.metric.needs == "probabilities" and e.metric.is_mean:
        sample = e.sample()
        if np.average(of_true_class(sample) < 0.5, weights=sample.count) * sample.n < _FEW_COSTLY_ROWS:
            return "is decided by rare confident errors, and these rows hold almost none"
    return "is dominated by a few rows or clusters" if abs(e.acceleration) > _HEAVY_ACCELERATION else None


def _likely_reason(e: Evidence) -> str:
    if not e.scheme.independent_rows:
        return "the rows depend on each other, which the closed form ignores"
    if not e.plain:
        return "the closed form ignores strata, and allows for weights only roughly"
    if e.replicates.n_valid < 500:
        return "there are few resamples"
    if e.metric.bounded:
        return "there are few rows, or few errors, and then the percentiles are too narrow"
    return "there are few rows, or their errors are far from normal"
