"""How much each feature matters to each fit, and how stable that is over the resamples."""

import math
from collections.abc import Iterator
from typing import Literal

import numpy as np

from booteval.arrays import Floats, Indices
from booteval.intervals.replicates import Replicates
from booteval.jobs.out_of_bag.estimators.inputs import Inputs
from booteval.jobs.out_of_bag.learner import Fit
from booteval.jobs.out_of_bag.scoring import score_rows
from booteval.jobs.out_of_bag.setup import Setup
from booteval.jobs.out_of_bag.splits import SHUFFLES, Splits
from booteval.jobs.out_of_bag.target import Predicted, Target
from booteval.metrics.metric import Metric
from booteval.schema.out_of_bag import FeatureImportance

Kind = Literal["permutation", "coefficient", "importance"]
KINDS: tuple[Kind, ...] = ("permutation", "coefficient", "importance")
_CELLS = 1 << 21  # in one call of predict


def permuted_metric(setup: Setup) -> Metric | None:
    """The first metric that can get worse."""
    return next((metric for metric in setup.metrics if metric.scale.direction != "neither"), None)


class Importances:
    """Visits a batch's fits, and fills `values`: `[fits, kinds, (value, size to rank by), features]`."""

    def __init__(self, setup: Setup, inputs: Inputs, splits: Splits, numbers: range) -> None:
        self.setup, self.inputs, self.splits, self.numbers = setup, inputs, splits, numbers
        self.values = np.full((len(splits), len(KINDS), 2, len(inputs.features.columns)), np.nan)

    def __call__(self, place: int, fit: Fit) -> None:
        rows, metric = np.flatnonzero(self.splits.test[place]), permuted_metric(self.setup)
        if len(rows) < 2:
            return
        rng = np.random.default_rng([self.setup.splitter.seed, SHUFFLES, self.numbers[place]])
        donors, features, target = rng.permutation(rows), self.values.shape[-1], self.setup.target
        width = int(self.inputs.features.widths.sum()) + len(target.labels)
        run = max(1, _CELLS // (len(rows) * width))
        intact = fit.predict(self.inputs.take(rows))
        scores, confirmed = [], []
        for first in range(0, features, run):
            shuffled = range(first, min(first + run, features))
            predicted = fit.predict(self.inputs.shuffled(rows, donors, shuffled)).cut(len(shuffled))
            confirmed.append(_confirmed_shares(target, rows, intact, predicted))
            if metric:
                scores.append(score_rows(target, [metric], predicted, rows)[0])
        if metric:
            change = np.concatenate(scores) - score_rows(target, [metric], intact, rows)[0]
            self.values[place, 0] = -change if metric.scale.direction == "higher" else change
        if stated := fit.model_importance():
            share = np.where(stated.signed, 1, np.concatenate(confirmed))
            self.values[place, KINDS.index(stated.kind)] = share * stated.values, share * stated.sizes


def _confirmed_shares(target: Target, rows: Indices, intact: Predicted, shuffled: Predicted) -> Floats:
    """For each shuffled feature, the share of its effect on the predictions that the left-out `rows` bear out.

    Shuffling moves the predictions by d. If the fitted effect is the true one, the mean squared error rises by the
    mean of d², and if the feature is noise, by nothing. The share is the ratio of the two, kept from −1 to 1.
    """
    truth, before, after = (
        _numbers(target, each) for each in (Predicted(target.values[None, rows]), intact, shuffled)
    )
    axes = tuple(range(1, after.ndim))
    rise = ((after - truth) ** 2 - (before - truth) ** 2).sum(axis=axes)
    moved = ((after - before) ** 2).sum(axis=axes)
    shares: Floats = np.divide(rise, moved, out=np.zeros(len(moved)), where=moved > 0)
    return shares.clip(-1, 1)


def _numbers(target: Target, predicted: Predicted) -> Floats:
    """The predicted numbers, or each class's chance. A label gives 0 or 1, and a margin runs from −1 to 1."""
    if target.classes and (scores := predicted.scores) is not None:
        return scores if 0 <= scores.min() <= scores.max() <= 1 else np.clip((scores + 1) / 2, 0, 1)
    assert predicted.values is not None
    if not target.classes:
        return predicted.values
    one_hot: Floats = np.eye(len(target.labels))[predicted.values]
    return one_hot[..., target.scored_class] if target.one_score else one_hot


def summarize(setup: Setup, model: str, values: Floats) -> Iterator[FeatureImportance]:
    """From all resamples' `Importances.values`; within a kind, the most important feature first."""
    from scipy.stats import rankdata

    assert setup.features is not None
    alpha, top_k, metric = (
        1 - setup.request.confidence_level,
        setup.request.top_k,
        permuted_metric(setup),
    )
    for kind, fits in zip(KINDS, values.transpose(1, 0, 2, 3), strict=True):
        fits = fits[~np.isnan(fits).any(axis=(1, 2))]
        if not len(fits):
            continue
        # Features that tie share the places at stake, so a run of zeros does not fill the top.
        best, worst = (rankdata(-fits[:, 1], method, axis=1) for method in ("min", "max"))
        in_top = np.clip((top_k + 1 - best) / (worst + 1 - best), 0, 1).mean(axis=0)
        for j in np.argsort(-fits[:, 1].mean(axis=0), kind="stable"):
            yield FeatureImportance(
                model=model,
                feature=setup.features.columns[j].series.name,
                kind=kind,
                metric=metric.key if metric and kind == "permutation" else None,
                importance=Replicates(fits[:, 0, j]).describe(alpha),
                standardized=Replicates(np.copysign(fits[:, 1, j], fits[:, 0, j])).describe(alpha)
                if kind == "coefficient"
                else None,
                rank_median=float(np.median(best[:, j] + worst[:, j])) / 2,
                rank_low=math.floor(np.quantile(best[:, j], alpha / 2)),
                rank_high=math.ceil(np.quantile(worst[:, j], 1 - alpha / 2)),
                top_k=top_k,
                top_k_share=in_top[j],
            )
