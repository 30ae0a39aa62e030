"""How much each feature matters to each fit, and how stable that is over the resamples."""

import math
from collections.abc import Iterator
from typing import Literal

import numpy as np

from booteval.arrays import Floats
from booteval.intervals.replicates import Replicates
from booteval.jobs.out_of_bag.estimators.inputs import Inputs
from booteval.jobs.out_of_bag.learner import Fit
from booteval.jobs.out_of_bag.scoring import score_rows
from booteval.jobs.out_of_bag.setup import Setup
from booteval.jobs.out_of_bag.splits import SHUFFLES, Splits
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
        if own := fit.own_importance():
            self.values[place, KINDS.index(own.kind)] = own.values, own.sizes
        rows, metric = np.flatnonzero(self.splits.test[place]), permuted_metric(self.setup)
        if metric is None or len(rows) < 2:
            return
        rng = np.random.default_rng([self.setup.splitter.seed, SHUFFLES, self.numbers[place]])
        donors, features = rng.permutation(rows), self.values.shape[-1]
        width = int(self.inputs.features.widths.sum()) + len(self.setup.target.labels)
        run = max(1, _CELLS // (len(rows) * width))
        scores = []
        for first in range(-1, features, run):  # -1 shuffles nothing
            shuffled = range(first, min(first + run, features))
            predicted = fit.predict(self.inputs.shuffled(rows, donors, shuffled)).cut(len(shuffled))
            scores.append(score_rows(self.setup.target, [metric], predicted, rows)[0])
        intact, *worse = np.concatenate(scores)
        self.values[place, 0] = (
            intact - np.array(worse) if metric.scale.direction == "higher" else np.array(worse) - intact
        )


def summarize(setup: Setup, model: str, values: Floats) -> Iterator[FeatureImportance]:
    """From all resamples' `Importances.values`; within a kind, the most important feature first."""
    from scipy.stats import rankdata

    assert setup.features is not None
    alpha, top_k, metric = (
        1 - setup.request.confidence_level,
        setup.request.top_k,
        permuted_metric(setup),
    )
    for kind, own in zip(KINDS, values.transpose(1, 0, 2, 3), strict=True):
        own = own[~np.isnan(own).any(axis=(1, 2))]
        if not len(own):
            continue
        # Features that tie share the places at stake, so a run of zeros does not fill the top.
        best, worst = (rankdata(-own[:, 1], method, axis=1) for method in ("min", "max"))
        in_top = np.clip((top_k + 1 - best) / (worst + 1 - best), 0, 1).mean(axis=0)
        for j in np.argsort(-own[:, 1].mean(axis=0), kind="stable"):
            yield FeatureImportance(
                model=model,
                feature=setup.features.columns[j].series.name,
                kind=kind,
                metric=metric.key if metric and kind == "permutation" else None,
                importance=Replicates(own[:, 0, j]).describe(alpha),
                standardized=Replicates(np.copysign(own[:, 1, j], own[:, 0, j])).describe(alpha)
                if kind == "coefficient"
                else None,
                rank_median=float(np.median(best[:, j] + worst[:, j])) / 2,
                rank_low=math.floor(np.quantile(best[:, j], alpha / 2)),
                rank_high=math.ceil(np.quantile(worst[:, j], 1 - alpha / 2)),
                top_k=top_k,
                top_k_share=in_top[j],
            )
