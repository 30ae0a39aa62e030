"""One inference per model, metric and subset: its evidence and its interval, each worked out when first needed."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

import numpy as np

from booteval.arrays import Floats
from booteval.comparison.corrections import baseline_of
from booteval.intervals.after_choice import after_choice
from booteval.intervals.default import default, default_difference
from booteval.intervals.differences import Pair
from booteval.intervals.evidence import Evidence, crossed
from booteval.intervals.guard import Unseen
from booteval.intervals.interval import Interval, by_definition, finite, symmetric
from booteval.intervals.methods import named, named_difference
from booteval.intervals.shapes import SHAPES
from booteval.intervals.worst_cases import averages_classes, worst_classes
from booteval.jobs.conclusions import Contrast
from booteval.jobs.labelling.pooled import PooledIntervals
from booteval.jobs.predictions.data import JobData
from booteval.jobs.predictions.rest_tails import RestTails
from booteval.jobs.predictions.runs import run_variance, with_paired_runs, with_run_variance
from booteval.jobs.predictions.scoring import Scoring, Units
from booteval.jobs.subsets import shown
from booteval.metrics.metric import IntervalFamily, Metric
from booteval.metrics.sample import Sample
from booteval.schema.predictions import PredictionsRequest


@dataclass(frozen=True)
class Inference:
    """The evidence about one estimate, and the value of each of the model's runs."""

    evidence: Evidence
    runs: Floats
    method: str
    classes: Callable[[Metric, float, Sample], Unseen]
    """The guard's term for unseen classes. In a difference they would only dilute the gap, so that has none."""
    left_out: Floats | None = None
    """Where these rows chose the threshold: the score of each resample's choice on the rows that it left out."""
    pooled: Callable[[Interval], Interval] = lambda interval: interval
    """What the unlabelled rows make of the default interval."""
    is_fixed: bool = False
    """Whether the metric measures against the baseline, and this is the baseline's own value."""

    @cached_property
    def default(self) -> Interval:
        """By `auto`, from the rows alone."""
        return default(self.evidence)

    @cached_property
    def from_rows(self) -> Interval:
        """By the request's method, from the rows alone."""
        e = self.evidence
        if self.is_fixed:
            return by_definition(e.estimate)
        if chosen := named(e, self.method):
            return chosen
        interval = self.pooled(self.default)
        if not averages_classes(e.metric, e.sample):
            return interval
        return interval.guarded(self.classes(e.metric, e.estimate, e.sample()))

    @cached_property
    def as_given(self) -> Interval:
        """Had nothing been chosen on these rows."""
        return with_run_variance(self.from_rows, self.runs)

    @cached_property
    def interval(self) -> Interval:
        """The interval to use."""
        if self.left_out is None:
            return self.as_given
        return after_choice(self.as_given, self.left_out, self.evidence.metric.scale.direction)

    def minus(self, other: "Inference", correlated: bool = True) -> Pair:
        """This estimate and another, for their difference."""
        return Pair(
            self.evidence,
            other.evidence,
            lambda: (self.default, other.default),
            correlated and not SHAPES[self.evidence.metric.interval.shape].stepped,
            len(self.runs) == len(other.runs) == 1,
        )


class Inferences:
    """All inferences of a job, which are its `Scoreboard`."""

    def __init__(
        self,
        request: PredictionsRequest,
        data: JobData,
        units: Units,
        scoring: Scoring,
        drawn: Mapping[str, Floats],
        tuned: Sequence[int] = (),
        others: Sequence["Inferences"] = (),
    ) -> None:
        """The `others` are those of `Units.others`."""
        self.request, self.data, self.units = request, data, units
        self.alpha = 1 - request.confidence_level
        self._others, self.values = others, drawn["values"]
        """`[models, metrics, subsets, resamples]`."""
        if others[1:]:
            low, high = np.array([(m.scale.low, m.scale.high) for m in data.metrics]).T[..., None, None]
            self.values = scoring.summed([self.values, *(other.values for other in others[:-1])]).clip(
                low, high
            )
        self.shown = shown(units.subsets)
        """The subsets that a result lists: all rows and the slices."""
        self.models, self.metrics = list(data.runs), data.metrics
        self.parts = [(units.subsets[index].slice, units.subsets[index].size.rows) for index in self.shown]
        self._scoring, self._drawn, self._tuned = scoring, drawn, tuned
        self._tails: dict[tuple[str, int], RestTails] = {}
        self._found: dict[tuple[str, int, int], Inference] = {}
        pool, chosen = data.labelling.pool, data.labelling.chosen
        if pool and chosen and (pool.cluster is None) != units.scheme.independent_rows:
            pool = None  # the data show a dependence that the request, and so the pool, does not
        self._pooled = pool and PooledIntervals(pool, data.samples, data.runs, data.labelling.weight)

    def at(self, model: str, metric: int, subset: int) -> Inference:
        """The inference for a model's name, and a metric's and a subset's index."""
        if (model, metric, subset) not in self._found:
            self._found[model, metric, subset] = self._find(model, metric, subset)
        return self._found[model, metric, subset]

    def decisive(self, model: str, metric: int, part: int) -> Interval:
        return self.at(model, metric, self.shown[part]).interval

    def resampled(self, metric: int) -> Floats:
        return self.values[:, metric, 0]

    def linked(self, model: str, metric: int) -> Floats | None:
        """`[parts, resamples]`, where the design makes the slices depend on each other."""
        scheme, values = self.units.scheme, self.values[self.models.index(model), metric]
        return (
            None
            if scheme.independent_rows or SHAPES[self.metrics[metric].interval.shape].stepped
            else values[self.shown]
        )

    def contrast(self, model: str, baseline: str, metric: int, part: int) -> Contrast:
        given = self.as_given(model, baseline, metric, part)
        ours, theirs = (self.at(name, metric, self.shown[part]).left_out for name in (model, baseline))
        if ours is None or theirs is None:
            return given
        return replace(given, interval=after_choice(given.interval, ours - theirs, "neither"))

    def as_given(self, model: str, baseline: str, metric: int, part: int) -> Contrast:
        """The contrast, had nothing been chosen on these rows."""
        first, second = (self.at(name, metric, self.shown[part]) for name in (model, baseline))
        runs, subset = (
            (self.data.runs[name][0] for name in (model, baseline)),
            self.units.subsets[self.shown[part]],
        )
        counted = self.units.discordant(next(runs), next(runs), self.metrics[metric], subset)
        most, method = self.request.max_change, self.request.method
        known = (-most, most) if most and self.metrics[metric].is_mean else None
        pair = replace(first.minus(second), counted=counted, worst_change=known)
        e, tests = (
            pair.e,
            cache(partial(SHAPES[first.evidence.metric.interval.shape].tests, pair, self.alpha)),
        )
        if first.is_fixed or second.is_fixed:
            interval = (
                first.from_rows - second.evidence.estimate
                if second.is_fixed
                else -(second.from_rows - first.evidence.estimate)
            )
        elif method != "auto" and (test := tests().get(method)):  # the named method is a test of its own
            interval = e.interval(method, symmetric(e.estimate, test.standard_error))
        else:
            interval = named_difference(e, method) or default_difference(pair)
        if self._pooled and method == "auto" and not part:
            interval = self._pooled.difference(interval, self.metrics[metric], model, baseline)

        if self.request.paired_runs:
            ours, theirs = (
                self._drawn["runs"][self.data.runs[name], metric, self.shown[part]]
                for name in (model, baseline)
            )
            interval, error = with_paired_runs(interval, first.runs - second.runs, ours - theirs, e.df)
        else:
            interval = with_run_variance(interval, first.runs, second.runs)
            error = math.hypot(
                e.standard_error(method), math.sqrt(run_variance(first.runs) + run_variance(second.runs))
            )
        return Contrast(
            interval,
            lambda: (
                {"standard_error": finite(error), "bootstrap": e.replicates.describe(self.alpha)} | tests()
            ),
        )

    def _find(self, model: str, metric_index: int, subset_index: int) -> Inference:
        runs, metric, subset = (
            self.data.runs[model],
            self.data.metrics[metric_index],
            self.units.subsets[subset_index],
        )
        where = list(self.data.runs).index(model), metric_index, subset_index
        by_run = self._scoring.run_estimates[runs, metric_index, subset_index]
        summaries = [self._scoring.scorers[run][subset.scorer].summary(metric) for run in runs]
        sample, scheme, trials = self.units.samples[runs[0]], self.units.scheme, math.nan
        if metric.interval.trials:
            trials = sum(
                float(metric.interval.trials(summary)[subset.group, 0]) for summary in summaries
            ) / len(runs)
        if len(runs) > 1 and metric.computation.ranked:  # a mean of quantiles is no quantile
            metric = replace(
                metric, interval=IntervalFamily(), computation=replace(metric.computation, ranked=None)
            )
        tails = self._tails.setdefault((model, metric_index), RestTails(metric, sample))
        weighted = sample.weight is not None or subset.size.kish < subset.size.rows
        alike = scheme.independent_rows and scheme.n_strata == 1 and not weighted
        evidence = Evidence(
            metric=metric,
            estimate=float(by_run.sum() / len(runs)),
            values=self._drawn["values"][where],
            leave_outs=self._drawn["leave_outs"][where],
            scheme=scheme,
            size=subset.size,
            statistic=summaries[0].observed[subset.group, ..., 0],
            sample=cache(lambda: subset.select(sample)),
            tails=cache(partial(tails.of, subset)) if tails.suits(subset) else None,
            trials=trials,
            simple_random=alike and len(runs) == 1,
            weighted=weighted,
            in_passes=sample.is_pilot,
            errors=self._drawn["errors"][where] if "errors" in self._drawn else None,
            distribution=self.units.distribution(runs[0], metric, subset),
        )
        if self._others:
            *groupings, overlap = (
                other.at(model, metric_index, subset_index).evidence for other in self._others
            )
            evidence = crossed(
                [evidence, *groupings], overlap, self.values[where], self.data.sampling.by_evidence
            )
        listed = (
            bool(self.request.labels)
            or self.data.positive is not None
            or sample.score.ndim == 2
            or sample.truth.ndim == 2
        )
        classes = partial(worst_classes, listed=listed, whole=not subset_index)
        left_out = None
        if metric_index in self._tuned:
            left_out = self._drawn["tuned"][where[0], self._tuned.index(metric_index), subset_index]
        is_fixed = bool(metric.reads.against_baseline) and model == baseline_of(self.request, self.models)
        inference = Inference(evidence, by_run, self.request.method, classes, left_out, is_fixed=is_fixed)
        if self._pooled and not subset_index:
            return replace(inference, pooled=partial(self._pooled.estimate, metric=metric, model=model))
        return inference
