"""One finding per model, metric and view: its evidence and its interval, each worked out when first needed."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property

from booteval.arrays import Floats
from booteval.intervals.evidence import Evidence
from booteval.intervals.interval import Interval
from booteval.intervals.methods import interval_for
from booteval.jobs.predictions.data import JobData
from booteval.jobs.predictions.runs import with_run_variance
from booteval.jobs.predictions.scoring import Scoring, Units
from booteval.schema.predictions import PredictionsRequest


@dataclass(frozen=True)
class Finding:
    """The evidence about one estimate, and the value of each of the model's runs."""

    evidence: Evidence
    runs: Floats
    method: str

    @cached_property
    def default(self) -> Interval:
        """By `auto`, from the rows alone."""
        return interval_for(self.evidence, "auto")

    @cached_property
    def from_rows(self) -> Interval:
        """By the request's method, from the rows alone."""
        return self.default if self.method == "auto" else interval_for(self.evidence, self.method)

    @cached_property
    def interval(self) -> Interval:
        """The interval to use."""
        return with_run_variance(self.from_rows, self.runs)

    @cached_property
    def decisive(self) -> Interval:
        """The interval that a gate judges."""
        return with_run_variance(self.from_rows.for_decisions(), self.runs)


class Findings:
    """All findings of a job."""

    def __init__(
        self,
        request: PredictionsRequest,
        data: JobData,
        units: Units,
        scoring: Scoring,
        drawn: Mapping[str, Floats],
    ) -> None:
        self.request, self.data, self.units = request, data, units
        self.alpha = 1 - request.confidence_level
        self.values = drawn["values"]
        """`[models, metrics, views, resamples]`."""
        self.shown = [index for index, view in enumerate(units.views) if view.slice or not index]
        """The views that a result lists: all rows and the slices."""
        self._scoring, self._drawn = scoring, drawn
        self._found: dict[tuple[str, int, int], Finding] = {}

    def at(self, model: str, metric: int, view: int) -> Finding:
        """The finding for a model's name, and a metric's and a view's index."""
        if (model, metric, view) not in self._found:
            self._found[model, metric, view] = self._find(model, metric, view)
        return self._found[model, metric, view]

    def _find(self, model: str, metric_index: int, view_index: int) -> Finding:
        runs, metric, view = (
            self.data.runs[model],
            self.data.metrics[metric_index],
            self.units.views[view_index],
        )
        where = list(self.data.runs).index(model), metric_index, view_index
        by_run = self._scoring.run_estimates[runs, metric_index, view_index]
        summaries = [self._scoring.scorers[run][view.scorer].summary(metric) for run in runs]
        sample, scheme, trials = self.units.samples[runs[0]], self.units.scheme, math.nan
        if metric.trials:
            trials = sum(float(metric.trials(summary)[view.group, 0]) for summary in summaries) / len(runs)
        if len(runs) > 1 and metric.shape == "quantile":  # a mean of quantiles is no order statistic
            metric = replace(metric, shape="smooth")
        alike = scheme.independent_rows and scheme.n_strata == 1 and sample.weight is None
        evidence = Evidence(
            metric=metric,
            estimate=float(by_run.sum() / len(runs)),
            values=self.values[where],
            leave_outs=self._drawn["leave_outs"][where],
            scheme=scheme,
            size=view.size,
            statistic=summaries[0].observed[view.group, ..., 0],
            sample=cache(lambda: view.select(sample)),
            trials=trials,
            plain=alike and len(runs) == 1,
            errors=self._drawn["errors"][where] if "errors" in self._drawn else None,
            seed=self.request.seed,
        )
        return Finding(evidence, by_run, self.request.method)
