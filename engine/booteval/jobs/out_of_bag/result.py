"""From an out-of-bag job's merged chunks to its result."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import polars as pl

from booteval.arrays import Floats
from booteval.comparison.corrections import differences
from booteval.intervals.differences import apart
from booteval.intervals.interval import Interval, finite, undefined
from booteval.intervals.replicates import Replicates
from booteval.intervals.worst_cases import averages_classes, worst_classes
from booteval.jobs.conclusions import Contrast, conclude
from booteval.jobs.metric_choice import threshold_used
from booteval.jobs.notices import SMALL_SLICE
from booteval.jobs.out_of_bag import importance
from booteval.jobs.out_of_bag.curves import curves_of
from booteval.jobs.out_of_bag.estimates import (
    Blend,
    Scores,
    blend,
    difference_interval,
    fair_estimate,
    long_run_spread,
    score_interval,
)
from booteval.jobs.out_of_bag.estimators.trainer import Trainer
from booteval.jobs.out_of_bag.row_sums import RowMeans
from booteval.jobs.out_of_bag.scoring import VIEWS, has_row_loss, score_rows
from booteval.jobs.out_of_bag.setup import Setup
from booteval.jobs.out_of_bag.warnings import require_usable, warnings_of
from booteval.jobs.provenance import digest_of_test_set, provenance
from booteval.jobs.steps import SUM, Chunk, Outcome
from booteval.jobs.subsets import shown
from booteval.jobs.worse_slices import worse_slices
from booteval.metrics.sample import Sample
from booteval.schema.out_of_bag import OutOfBagEstimate, OutOfBagResult, ResampleCounts, SplitScores
from booteval.tables.table import Tables


class _Model:
    """One learner's share of the merged chunks, on some of the rows. Arrays and lists run over the metrics."""

    def __init__(self, setup: Setup, merged: Chunk, number: int, index: int) -> None:
        self.setup, self.merged, self.subset, self.key = (
            setup,
            merged,
            setup.subsets[index],
            f"{number}/{index}",
        )
        self.target = setup.target.on(self.subset.rows)
        self.units = max(self.subset.size.units / (setup.splitter.scheme.block_length or 1), 1)
        """How many independent rows, clusters or blocks it has."""
        self.means = RowMeans.of(self.target, merged, self.key)
        self.scores: Floats = merged[f"{self.key}:scores"].transpose(1, 2, 0)  # [metrics, views, resamples]
        self.apparent, self.no_information = (
            merged[f"{self.key}:apparent"],
            merged[f"{self.key}:no_information"],
        )
        self.replicates = [Replicates(views[0]) for views in self.scores]
        self.leave_one_out = np.array([replicates.mean for replicates in self.replicates])
        self.scored = len(self.means.rows) > 0
        """Whether any of the rows was ever left out."""
        if self.scored:
            self.leave_one_out[list(map(has_row_loss, setup.metrics))] = self.means.leave_one_out()
        self.influence = merged.get(f"{SUM}influence:{self.key}")
        if self.influence is not None:
            self.influence = self.influence / np.array([[max(each.n_valid, 1)] for each in self.replicates])
        parts = (self.apparent.tolist(), self.leave_one_out.tolist(), self.no_information.tolist())
        self.blends: list[Blend] = list(map(blend, setup.metrics, *parts))

    @cached_property
    def rows(self) -> Sample:
        """The rows that were left out at least once, with their averaged predictions."""
        splitter, rows = self.setup.splitter, self.means.rows
        cluster = (
            None
            if splitter.scheme.independent_rows
            else splitter.unit[self.subset.rows][rows].astype(np.int32)
        )
        return replace(
            self.target.sample(self.means.bagged(), rows), cluster=cluster, in_time=splitter.ordered
        )

    def fair(self, m: int) -> float:
        """The estimate that comparisons and gates go by."""
        return fair_estimate(
            self.setup.metrics[m], float(self.apparent[m]), float(self.leave_one_out[m]), self.blends[m]
        )

    def scores_of(self, m: int, baseline: "_Model | None" = None) -> Scores:
        estimate, leave_one_out, replicates = (
            self.blends[m].point632_plus,
            self.leave_one_out[m],
            self.replicates[m],
        )
        influence = None
        if baseline:
            if self.influence is not None and baseline.influence is not None:
                influence = self.influence[m] - baseline.influence[m]
            estimate = self.fair(m) - baseline.fair(m)
            leave_one_out -= baseline.leave_one_out[m]
            replicates = Replicates(replicates.values - baseline.replicates[m].values)
        in_time = None
        if self.setup.splitter.ordered and self.scored and (not baseline or baseline.scored):
            in_time = long_run_spread(
                self.setup.metrics[m],
                self.setup.splitter.scheme,
                self.rows,
                baseline.rows if baseline else None,
            )
        return Scores(
            estimate, float(leave_one_out), replicates, self.merged["shares"], self.units, influence, in_time
        )

    def interval(self, m: int, baseline: "_Model | None" = None) -> Interval:
        metric, scores, method = (
            self.setup.metrics[m],
            self.scores_of(m, baseline),
            self.setup.request.method,
        )
        if not self.scored or (baseline and not baseline.scored):
            return undefined()
        if baseline:
            return difference_interval(metric, scores, method, self.interval(m), baseline.interval(m))
        interval = score_interval(metric, scores, method, self.rows)
        if method != "auto" or not averages_classes(metric, lambda: self.rows):
            return interval
        listed = bool(self.setup.request.labels) or self.target.positive is not None
        return interval.guarded(
            worst_classes(metric, interval.estimate, self.rows, listed, not self.subset.scorer)
        )

    def estimates(self, name: str) -> Iterator[OutOfBagEstimate]:
        setup, alpha = self.setup, 1 - self.setup.request.confidence_level
        bagged, rows = np.full(len(setup.metrics), np.nan), len(self.target.values)
        if self.scored:
            bagged = score_rows(self.target, setup.metrics, self.means.bagged(), self.means.rows)[:, 0]
        for m, (metric, blended) in enumerate(zip(setup.metrics, self.blends, strict=True)):
            interval, (_, in_bag, all_rows) = self.interval(m), self.scores[m]
            low, high = interval.at(alpha)
            corrected = np.clip(
                self.apparent[m] - Replicates(in_bag - all_rows).mean, metric.scale.low, metric.scale.high
            )
            yield OutOfBagEstimate(
                model=name,
                metric=metric.key,
                label=None if metric.label is None else setup.target.labels[metric.label],
                slice=self.subset.slice,
                n=rows,
                small_slice=bool(self.subset.slice) and rows < SMALL_SLICE,
                estimate=finite(blended.point632_plus),
                low=finite(low),
                high=finite(high),
                standard_error=finite(self.scores_of(m).standard_error),
                method=interval.method,
                limited_by=interval.limited_by(alpha),
                out_of_bag=self.replicates[m].describe(alpha),
                apparent=finite(self.apparent[m]),
                leave_one_out=finite(self.leave_one_out[m]),
                point632=finite(blended.point632),
                point632_plus=finite(blended.point632_plus),
                no_information=finite(self.no_information[m]),
                relative_overfitting=finite(blended.relative_overfitting),
                optimism_corrected=finite(corrected),
                bagged=finite(bagged[m]),
                cross_validation=self._split_scores("cross_validation", m),
                holdout=self._split_scores("holdout", m),
            )

    def _split_scores(self, kind: str, m: int) -> SplitScores | None:
        scores = self.merged.get(f"{self.key}:{kind}")
        if scores is None:
            return None
        spread = Replicates(scores[:, m])
        std = finite(spread.std) if spread.n_valid > 1 else None
        return SplitScores(mean=finite(spread.mean), std=std, scores=list(map(finite, scores[:, m])))


class _Board:
    """The job's `Scoreboard`."""

    def __init__(self, setup: Setup, models: dict[str, dict[int, _Model]]) -> None:
        self._alpha, self._models = 1 - setup.request.confidence_level, models
        self.models, self.metrics, self._shown = list(models), setup.metrics, shown(setup.subsets)
        self.parts = [(setup.subsets[index].slice, setup.subsets[index].size.rows) for index in self._shown]

    def decisive(self, model: str, metric: int, part: int) -> Interval:
        """The estimate's own limits, around the value that does not flatter a model that memorises."""
        scored = self._models[model][self._shown[part]]
        interval = scored.interval(metric)
        if math.isnan(interval.estimate):
            return interval
        return Interval(scored.fair(metric), interval.method, interval.at, interval.floor, interval.ceiling)

    def resampled(self, metric: int) -> Floats:
        return np.array([model[0].scores[metric, 0] for model in self._models.values()])

    def contrast(self, model: str, baseline: str, metric: int, part: int) -> Contrast:
        first, second = (self._models[name][self._shown[part]] for name in (model, baseline))
        scores = first.scores_of(metric, second)
        details = {
            "standard_error": finite(scores.standard_error),
            "bootstrap": scores.replicates.describe(self._alpha),
        }
        return Contrast(first.interval(metric, second), lambda: details)


def _estimates(setup: Setup, name: str, by_subset: dict[int, _Model]) -> Iterator[OutOfBagEstimate]:
    """Metric by metric: on all rows, and then on each slice, with its difference from the remaining rows."""
    request, places = setup.request, shown(setup.subsets)
    for m, estimates in enumerate(zip(*(by_subset[index].estimates(name) for index in places), strict=True)):
        family = [
            apart(by_subset[index].interval(m), by_subset[rest].interval(m))
            for index, rest in setup.rests.items()
        ]
        corrected = differences(family, 1 - request.confidence_level, request.correction)
        for index, difference in zip(setup.rests, corrected, strict=True):
            estimates[places.index(index)].versus_rest = difference
        yield from estimates


def finish(setup: Setup, merged: Chunk, tables: Tables) -> Outcome[OutOfBagResult]:
    require_usable(setup, merged)
    request, target, splitter = setup.request, setup.target, setup.splitter
    by_subset = {
        name: {index: _Model(setup, merged, number, index) for index in setup.scored}
        for number, name in enumerate(setup.learners)
    }
    models = {name: scored[0] for name, scored in by_subset.items()}
    estimates = [
        estimate for name, scored in by_subset.items() for estimate in _estimates(setup, name, scored)
    ]
    used = int(np.all([merged[f"{number}:used"] for number in range(len(models))], axis=0).sum())
    result = OutOfBagResult(
        task=target.task.name,
        rows=splitter.rows,
        positive_label=None if target.positive is None else target.labels[target.positive],
        events=None if target.positive is None else int(np.sum(target.values == target.positive)),
        labels=target.labels or None,
        threshold=threshold_used(
            {
                k: request.threshold if v.threshold is None else v.threshold
                for k, v in request.learners().items()
            }
        ),
        estimates=estimates,
        curves=[
            curve
            for number, (name, model) in enumerate(models.items() if setup.curves else ())
            for curve in curves_of(setup, merged, number, name, model.rows)
        ],
        resamples=ResampleCounts(
            requested=setup.n_resamples,
            used=used,
            skipped=setup.n_resamples - used,
            out_of_bag_share=merged["shares"].mean(),
        ),
        estimators={k: v.described() for k, v in request.learners().items() if v.estimator is not None},
        feature_columns=setup.features.names if setup.features else [],
        features=[
            feature
            for number, name in enumerate(models)
            if request.feature_importance
            for feature in importance.summarize(setup, name, merged[f"{number}:importance"])
        ],
        warnings=warnings_of(setup, merged, estimates),
        provenance=provenance(
            request,
            tables,
            splitter.scheme,
            setup.n_resamples,
            *_packages(setup),
            assumed=splitter.sampling.assumed,
        ).model_copy(update={"test_set": digest_of_test_set(target.values)}),
        **conclude(
            request,
            _Board(setup, by_subset),
            empty_slices=setup.empty_slices,
            clusters=splitter.sampling.n_clusters,
        ),
    )
    result.worse_slices = worse_slices(request, result, setup.metrics)
    return Outcome(
        result,
        replicates=partial(_replicates, setup, models),
        rows=lambda: pl.concat(
            (model.means.frame(name, splitter.source) for name, model in models.items()), how="diagonal"
        ),
    )


def _packages(setup: Setup) -> list[str]:
    return ["scikit-learn"] if any(isinstance(one, Trainer) for one in setup.learners.values()) else []


def _replicates(setup: Setup, models: dict[str, _Model]) -> pl.DataFrame:
    """A line per model, metric and resample."""
    lines = len(models) * len(setup.metrics)
    labels = [None if m.label is None else str(setup.target.labels[m.label]) for m in setup.metrics]
    names = pl.DataFrame(
        {
            "model": [name for name in models for _ in setup.metrics],
            "metric": [metric.key for metric in setup.metrics] * len(models),
            "label": pl.Series(labels * len(models), dtype=pl.String),
        }
    )
    scores = np.concatenate([model.scores for model in models.values()])
    columns = [pl.Series(view, scores[:, v].reshape(-1), nan_to_null=True) for v, view in enumerate(VIEWS)]
    resample = pl.Series("resample", np.tile(np.arange(setup.n_resamples), lines))
    return names[np.repeat(np.arange(lines), setup.n_resamples)].hstack([resample, *columns])
