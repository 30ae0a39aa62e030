"""From an out-of-bag job's merged chunks to its result."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl

from booteval.arrays import Floats
from booteval.comparison.family import differences, pairs_of, ranking
from booteval.comparison.gate import Claim, judge, worst
from booteval.intervals.interval import Interval, finite
from booteval.intervals.replicates import Replicates
from booteval.jobs.out_of_bag import importance
from booteval.jobs.out_of_bag.estimates import Blend, Evidence, blend, difference_interval, score_interval
from booteval.jobs.out_of_bag.estimators.trainer import Trainer
from booteval.jobs.out_of_bag.row_sums import RowMeans
from booteval.jobs.out_of_bag.scoring import VIEWS, has_row_loss, score_rows
from booteval.jobs.out_of_bag.setup import Problem
from booteval.jobs.out_of_bag.warnings import require_usable, review
from booteval.jobs.provenance import provenance
from booteval.jobs.steps import SUM, Chunk, Outcome
from booteval.schema.out_of_bag import OutOfBagEstimate, OutOfBagResult, ResampleCounts, SplitScores
from booteval.schema.result import Comparison
from booteval.tables.table import Tables


class _Model:
    """One learner's part of the merged chunks. Arrays and lists run over the metrics."""

    def __init__(self, problem: Problem, merged: Chunk, number: int) -> None:
        self.problem, self.merged, self.number = problem, merged, number
        self.means = RowMeans.of(problem.target, merged, number)
        self.scores: Floats = merged[f"{number}:scores"].transpose(1, 2, 0)  # [metrics, views, resamples]
        self.apparent, self.no_information = merged[f"{number}:apparent"], merged[f"{number}:no_information"]
        self.replicates = [Replicates(views[0]) for views in self.scores]
        self.leave_one_out = np.array([replicates.mean for replicates in self.replicates])
        self.leave_one_out[list(map(has_row_loss, problem.metrics))] = self.means.leave_one_out()
        self.influence = merged.get(f"{SUM}influence:{number}")
        if self.influence is not None:
            self.influence = self.influence / np.array([[max(each.n_valid, 1)] for each in self.replicates])
        parts = (self.apparent.tolist(), self.leave_one_out.tolist(), self.no_information.tolist())
        self.blends: list[Blend] = list(map(blend, problem.metrics, *parts))

    def evidence(self, m: int, baseline: "_Model | None" = None) -> Evidence:
        estimate, leave_one_out, replicates = (
            self.blends[m].point632_plus,
            self.leave_one_out[m],
            self.replicates[m],
        )
        influence = None
        if baseline:
            if self.influence is not None and baseline.influence is not None:
                influence = self.influence[m] - baseline.influence[m]
            estimate -= baseline.blends[m].point632_plus
            leave_one_out -= baseline.leave_one_out[m]
            replicates = Replicates(replicates.values - baseline.replicates[m].values)
        units = self.problem.splitter.independent_units
        return Evidence(estimate, float(leave_one_out), replicates, self.merged["shares"], units, influence)

    def interval(self, m: int, baseline: "_Model | None" = None) -> Interval:
        metric, evidence, method = (
            self.problem.metrics[m],
            self.evidence(m, baseline),
            self.problem.request.method,
        )
        if baseline:
            return difference_interval(metric, evidence, method)
        trials, target = evidence.units, self.problem.target
        if target.classes and not metric.is_mean:
            members = np.bincount(target.values)
            trials = min(trials, members[members > 0].min())
        return score_interval(metric, evidence, method, float(trials))

    def estimates(self, name: str) -> Iterator[OutOfBagEstimate]:
        problem, alpha = self.problem, 1 - self.problem.request.confidence_level
        bagged = score_rows(problem.target, problem.metrics, self.means.bagged(), self.means.rows)[:, 0]
        for m, (metric, blended) in enumerate(zip(problem.metrics, self.blends, strict=True)):
            interval, (_, in_bag, all_rows) = self.interval(m), self.scores[m]
            low, high = interval.at(alpha)
            corrected = np.clip(
                self.apparent[m] - Replicates(in_bag - all_rows).mean, metric.low, metric.high
            )
            yield OutOfBagEstimate(
                model=name,
                metric=metric.key,
                label=None if metric.label is None else problem.target.labels[metric.label],
                estimate=finite(blended.point632_plus),
                low=finite(low),
                high=finite(high),
                standard_error=finite(self.evidence(m).standard_error),
                method=interval.method,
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
        scores = self.merged.get(f"{self.number}:{kind}")
        if scores is None:
            return None
        spread = Replicates(scores[:, m])
        std = finite(spread.std) if spread.n_valid > 1 else None
        return SplitScores(mean=finite(spread.mean), std=std, scores=list(map(finite, scores[:, m])))


def finish(problem: Problem, merged: Chunk, tables: Tables) -> Outcome[OutOfBagResult]:
    require_usable(problem, merged)
    request, target, splitter = problem.request, problem.target, problem.splitter
    models = {name: _Model(problem, merged, number) for number, name in enumerate(problem.learners)}
    whole = {metric.key: m for m, metric in enumerate(problem.metrics) if metric.label is None}

    def claims(model: str, key: str, baseline: str | None) -> list[Claim]:
        return [
            Claim(models[model].interval(whole[key], models[baseline] if baseline else None), splitter.rows)
        ]

    estimates = [estimate for name, model in models.items() for estimate in model.estimates(name)]
    gate = judge(request, list(models), claims)
    used = int(np.all([merged[f"{number}:used"] for number in range(len(models))], axis=0).sum())
    result = OutOfBagResult(
        task=target.task,
        rows=splitter.rows,
        positive_label=None if target.positive is None else target.labels[target.positive],
        labels=target.labels or None,
        estimates=estimates,
        resamples=ResampleCounts(
            requested=problem.n_resamples,
            used=used,
            skipped=problem.n_resamples - used,
            out_of_bag_share=merged["shares"].mean(),
        ),
        feature_columns=problem.features.names if problem.features else [],
        features=[
            feature
            for number, name in enumerate(models)
            if request.feature_importance
            for feature in importance.summarize(problem, name, merged[f"{number}:importance"])
        ],
        comparisons=[comparison for m in whole.values() for comparison in _compare(problem, models, m)],
        ranking=[
            rank
            for m in whole.values()
            for rank in ranking(
                problem.metrics[m], list(models), np.array([x.scores[m, 0] for x in models.values()])
            )
        ],
        gate=gate,
        verdict=worst(outcome.verdict for outcome in gate),
        warnings=review(problem, merged, estimates),
        provenance=provenance(request, tables, splitter.scheme, problem.n_resamples, *_packages(problem)),
    )
    return Outcome(
        result,
        replicates=partial(_replicates, problem, models),
        rows=lambda: pl.concat(
            (model.means.frame(name, splitter.source) for name, model in models.items()), how="diagonal"
        ),
    )


def _compare(problem: Problem, models: dict[str, _Model], m: int) -> Iterator[Comparison]:
    """The comparisons on one metric, which are one family."""
    alpha, pairs = 1 - problem.request.confidence_level, pairs_of(problem.request, list(models))
    family = [models[model].interval(m, models[baseline]) for model, baseline in pairs]
    results = differences(family, alpha, problem.request.correction) if pairs else []
    for (model, baseline), difference in zip(pairs, results, strict=True):
        evidence = models[model].evidence(m, models[baseline])
        yield Comparison(
            **dict(difference),
            model=model,
            baseline=baseline,
            metric=problem.metrics[m].key,
            standard_error=finite(evidence.standard_error),
            bootstrap=evidence.replicates.describe(alpha),
        )


def _packages(problem: Problem) -> list[str]:
    return ["scikit-learn"] if any(isinstance(one, Trainer) for one in problem.learners.values()) else []


def _replicates(problem: Problem, models: dict[str, _Model]) -> pl.DataFrame:
    """A line per model, metric and resample."""
    lines = len(models) * len(problem.metrics)
    labels = [None if m.label is None else str(problem.target.labels[m.label]) for m in problem.metrics]
    names = pl.DataFrame(
        {
            "model": [name for name in models for _ in problem.metrics],
            "metric": [metric.key for metric in problem.metrics] * len(models),
            "label": pl.Series(labels * len(models), dtype=pl.String),
        }
    )
    scores = np.concatenate([model.scores for model in models.values()])
    columns = [pl.Series(view, scores[:, v].reshape(-1), nan_to_null=True) for v, view in enumerate(VIEWS)]
    resample = pl.Series("resample", np.tile(np.arange(problem.n_resamples), lines))
    return names[np.repeat(np.arange(lines), problem.n_resamples)].hstack([resample, *columns])
