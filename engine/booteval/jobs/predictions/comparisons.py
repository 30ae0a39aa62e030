"""Differences in a predictions job: between models, and between a slice and the remaining rows."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from booteval.comparison.difference import (
    combine,
    correlation_of,
    named_difference,
    paired,
    paired_proportions,
    subtract,
)
from booteval.comparison.family import differences, pairs_of
from booteval.comparison.paired_tests import mcnemar, paired_delong
from booteval.intervals.evidence import Evidence
from booteval.intervals.interval import Interval, finite, symmetric, undefined
from booteval.jobs.predictions.inference import Finding, Findings
from booteval.jobs.predictions.runs import run_variance, with_run_variance
from booteval.schema.result import Comparison, DeLong, Difference, McNemar


@dataclass(frozen=True)
class Contrast:
    """One model minus another, on the same rows."""

    model: Finding
    baseline: Finding
    alpha: float

    @cached_property
    def evidence(self) -> Evidence:
        return subtract(self.model.evidence, self.baseline.evidence)

    @property
    def _single_runs(self) -> bool:
        return len(self.model.runs) == len(self.baseline.runs) == 1

    @cached_property
    def _discordant(self) -> tuple[float, float] | None:
        """For a share of all rows: the weight of the rows that only the model, and only the baseline, scores."""
        metric = self.model.evidence.metric
        if metric.shape != "proportion" or metric.loss is None or not self._single_runs:
            return None
        first, second = self.model.evidence.sample(), self.baseline.evidence.sample()
        ours, theirs = metric.loss(first, metric.arguments), metric.loss(second, metric.arguments)
        gains, losses = (
            float(np.average(only, weights=first.mass)) for only in (ours > theirs, ours < theirs)
        )
        return gains, losses

    @cached_property
    def mcnemar(self) -> McNemar | None:
        if not self.evidence.plain or self._discordant is None:
            return None
        gains, losses = (round(share * self.evidence.size.rows) for share in self._discordant)
        return (
            mcnemar(gains, losses) if self.evidence.metric.direction == "higher" else mcnemar(losses, gains)
        )

    @cached_property
    def delong(self) -> DeLong | None:
        first, second, e = self.model.evidence, self.baseline.evidence, self.evidence
        if first.metric.shape != "auc" or not e.plain or math.isnan(e.estimate):
            return None
        ours, theirs = first.delong_terms, second.delong_terms
        return None if ours is None or theirs is None else paired_delong(e.estimate, ours, theirs, self.alpha)

    @cached_property
    def interval(self) -> Interval:
        return with_run_variance(self._from_rows(), self.model.runs, self.baseline.runs)

    def _from_rows(self) -> Interval:
        e, method = self.evidence, self.model.method
        if math.isnan(e.estimate):
            return undefined()
        if method == "delong" and self.delong:
            return e.interval("delong", symmetric(e.estimate, self.delong.standard_error))
        if chosen := named_difference(e, method):
            return chosen
        if self._discordant:
            return paired_proportions(e, *self._discordant)
        return paired(
            e, self.model.evidence, self.baseline.evidence, (self.model.default, self.baseline.default)
        )

    def report(self, difference: Difference, **names: object) -> Comparison:
        """The contrast as a result lists it."""
        variance = (
            self.evidence.replicates.std**2 + run_variance(self.model.runs) + run_variance(self.baseline.runs)
        )
        return Comparison.model_validate(
            vars(difference)
            | names
            | {
                "standard_error": finite(math.sqrt(variance)),
                "bootstrap": self.evidence.replicates.describe(self.alpha),
                "mcnemar": self.mcnemar,
                "delong": self.delong,
            }
        )


def compare_models(findings: Findings) -> tuple[list[Comparison], dict[tuple[str, str, str], list[Interval]]]:
    """Every comparison; and by model, baseline and metric, the intervals on all rows and each slice.

    A metric's comparisons on all rows are one family for the correction, and those on slices another.
    """
    request, reports = findings.request, []
    intervals: dict[tuple[str, str, str], list[Interval]] = {}
    pairs = pairs_of(request, list(findings.data.runs))
    for index, metric in enumerate(findings.data.metrics):
        for views in (findings.shown[:1], findings.shown[1:]) if pairs and metric.label is None else ():
            family = [(model, baseline, view) for model, baseline in pairs for view in views]
            contrasts = [
                Contrast(findings.at(m, index, v), findings.at(b, index, v), findings.alpha)
                for m, b, v in family
            ]
            found = differences(
                [contrast.interval for contrast in contrasts], findings.alpha, request.correction
            )
            for (model, baseline, view), contrast, difference in zip(family, contrasts, found, strict=True):
                where = findings.units.views[view].slice
                reports.append(
                    contrast.report(
                        difference, model=model, baseline=baseline, metric=metric.key, slice=where
                    )
                )
                intervals.setdefault((model, baseline, metric.key), []).append(contrast.interval)
    return reports, intervals


def compare_slices(findings: Findings, model: str, metric: int) -> dict[int, Difference]:
    """By view, each slice minus the remaining rows. A model's slices on one metric are one family."""
    family = {}
    for index, view in enumerate(findings.units.views):
        if view.rest is None or not findings.units.views[view.rest].size.rows:
            continue
        inside, rest = findings.at(model, metric, index), findings.at(model, metric, view.rest)
        e = subtract(inside.evidence, rest.evidence)
        interval = None if math.isnan(e.estimate) else named_difference(e, inside.method)
        if interval is None:
            correlation = (
                0 if e.scheme.independent_rows else correlation_of(e, inside.evidence, rest.evidence)
            )
            interval = combine(e, inside.default, rest.default, correlation)
        family[index] = with_run_variance(interval, inside.runs - rest.runs)
    if not family:
        return {}
    return dict(
        zip(
            family,
            differences(list(family.values()), findings.alpha, findings.request.correction),
            strict=True,
        )
    )
