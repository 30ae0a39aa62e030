"""The warnings of a predictions job."""

import math

import numpy as np

from booteval.errors import quote, quote_all
from booteval.intervals.evidence import Evidence
from booteval.jobs.notices import FEW_BLOCKS, FEW_CLUSTERS, SMALL_CLASS, Notices
from booteval.jobs.predictions.inference import Finding, Findings
from booteval.jobs.predictions.scoring import loss_series
from booteval.metrics import Sample
from booteval.metrics.probabilities import of_true_class
from booteval.schema.predictions import Estimate

SMALL_SLICE = 30
_TAIL_RESAMPLES = 25
_UNDEFINED_SHARE = 0.05
_HEAVY_ACCELERATION = 0.05  # a skewness of 0.3·√n
_FEW_COSTLY_ROWS = 5
_MATERIAL_GAP = 0.2  # of the wider interval
_SERIES_ROWS = 10_000


def check_job(findings: Findings, notices: Notices) -> None:
    """What holds for the whole job."""
    data, scheme, sample = findings.data, findings.units.scheme, findings.data.samples[0]
    if data.labels:
        members = sample.class_sizes()
        small = [label for label, size in zip(data.labels, members, strict=False) if 0 < size < SMALL_CLASS]
        if small:
            message = f"Under {SMALL_CLASS} rows belong to {'each of ' * (len(small) > 1)}{quote_all(small)}"
            notices.add("small_class", f"{message}, so metrics that depend on a single class are imprecise.")
        for model, runs in data.runs.items() if sample.task == "multiclass" and not members.all() else ():
            unknown = np.intersect1d(data.samples[runs[0]].prediction, np.flatnonzero(members == 0))
            if len(unknown):
                names = quote_all(data.labels[int(k)] for k in unknown)
                notices.add(
                    "unknown_class",
                    f"{quote(model)} predicts {names}, which the truth never holds. Check the spelling.",
                )
    small_slices = [
        view.slice for view in findings.units.views if view.slice and view.size.rows < SMALL_SLICE
    ]
    if small_slices:
        names = quote_all(f"{column}={value}" for where in small_slices for column, value in where.items())
        notices.add(
            "small_slice", f"These slices have under {SMALL_SLICE} rows, which is too few to judge: {names}."
        )
    if scheme.block_length:
        if scheme.units < FEW_BLOCKS * scheme.block_length:
            message = f"The series is only {scheme.units / scheme.block_length:.0f} blocks long"
            notices.add("few_clusters", f"{message}, so the width of each interval is itself uncertain.")
    elif not scheme.independent_rows and scheme.units < FEW_CLUSTERS:
        notices.add(
            "few_clusters",
            f"There are only {scheme.units} clusters, so the width of each interval is itself uncertain.",
        )
    if findings.values.shape[-1] < (wanted := round(2 * _TAIL_RESAMPLES / findings.alpha)):
        message = f"Limits from {findings.values.shape[-1]:,} resamples move with the seed."
        notices.add("too_few_resamples", f"{message} This level takes {wanted:,} or more.")
    for model, runs in data.runs.items() if scheme.independent_rows and sample.count is None else ():
        if correlation := _serial_correlation(data.samples[runs[0]], findings):
            notices.add(
                "serial_dependence",
                f"The errors of {quote(model)} on neighbouring rows are correlated ({correlation:.2f}). If rows follow "
                "each other in time or share a subject, the intervals are too narrow: set block or cluster. "
                "If they are merely sorted, nothing is wrong.",
            )


def _serial_correlation(sample: Sample, findings: Findings) -> float | None:
    head = sample if len(sample) <= _SERIES_ROWS else sample.take(np.arange(_SERIES_ROWS))
    for series in loss_series(head, findings.data.metrics) if len(head) >= 20 else ():
        centred = series - series.mean()
        if (total := float(centred @ centred)) > 1e-20 * float(series @ series):
            correlation = float(centred[1:] @ centred[:-1]) / total
            if correlation > max(0.1, 3 / math.sqrt(len(series))):
                return correlation
    return None


def check_estimate(estimate: Estimate, finding: Finding, findings: Findings, notices: Notices) -> None:
    """What holds for one estimate."""
    e, subject = finding.evidence, estimate.metric
    subject += "" if estimate.label is None else f" for {quote(estimate.label)}"
    subject += f" of {quote(estimate.model)}" if len(findings.data.runs) > 1 else ""
    subject += "".join(
        f" where {column} is {quote(value)}" for column, value in (estimate.slice or {}).items()
    )
    if estimate.estimate is None:
        reason = (
            "a class is absent or never predicted"
            if e.metric.family in ("labels", "scores")
            else "the rows do not determine it"
        )
        notices.add("undefined_metric", f"{subject} has no value, since {reason}.")
        return
    if finding.method != "auto" and finding.from_rows.method != finding.method:
        notices.add(
            "method_replaced", f"{finding.method} does not work for {subject}, so {estimate.method} was used."
        )
    if (left_out := len(e.values) - e.replicates.n_valid) > _UNDEFINED_SHARE * len(e.values):
        message = f"{subject} has no value on {left_out:,} of {len(e.values):,} resamples"
        notices.add(
            "undefined_resamples", f"{message}, as when a rare class is not drawn. They were left out."
        )
    if estimate.low is None or estimate.high is None or estimate.low == estimate.high:
        notices.add(
            "no_variation", f"These rows cannot show how uncertain {subject} is: too few of them differ."
        )
    elif finding.from_rows.proven and finding.decisive.at(findings.alpha) != finding.interval.at(
        findings.alpha
    ):
        notices.add("too_few_rows", f"There are too few rows to bound {subject} at this level.")
    if estimate.slice:
        return
    if e.metric.shape == "auc" and e.estimate < 0.5:
        message = f"{subject} is below 0.5, so the scores may be reversed."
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
    if e.metric.shape != "smooth":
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
    if e.metric.shape in ("proportion", "f1", "auc"):
        return "there are few rows, or few errors, and then the percentiles are too narrow"
    return "there are few rows, or their errors are far from normal"
