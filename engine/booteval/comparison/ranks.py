"""Each model's place among the others, and how sure that is."""

from collections.abc import Sequence

import numpy as np

from booteval.arrays import Floats
from booteval.intervals.interval import Interval, critical
from booteval.metrics.metric import Metric
from booteval.schema.result import Ranking


def ranking(
    metric: Metric, models: Sequence[str], values: Floats, own: Sequence[Interval], alpha: float
) -> list[Ranking]:
    """The models from the best to the worst, from `values[models, resamples]` and their `own` intervals.

    A rank's interval counts the models that are clearly better, and clearly worse, with Bonferroni's correction
    over one model's rivals (Mogstad, Romano, Shaikh and Wilhelm 2024).
    """
    sign = 1 if metric.scale.direction == "higher" else -1
    merit, estimates = sign * values, sign * np.array([interval.estimate for interval in own])
    best = merit.max(axis=0)
    defined = ~np.isnan(best)
    usable, best = (merit, best) if defined.all() else (merit.compress(defined, axis=1), best[defined])
    first = usable >= best - 1e-12 * np.abs(best)
    chances = (first / first.sum(axis=0)).mean(axis=1).tolist() if first.size else [None] * len(models)

    lead = estimates[:, None] - estimates
    clear = np.zeros(lead.shape, bool)
    if usable.shape[1] > 1:
        unit = float(np.abs(usable).max()) or 1
        covariance = np.cov(usable / unit)
        variances = covariance.diagonal()
        errors = unit * np.sqrt(np.maximum(variances[:, None] + variances - 2 * covariance, 0))
        # Where a model's own arm is longer than its resamples imply, as on few rows, its leads are as much less sure.
        low, high = np.sort(sign * np.array([interval.at(alpha) for interval in own]), axis=1).T
        with np.errstate(all="ignore"):
            below, above = (
                arm / (critical(alpha) * unit * np.sqrt(variances))
                for arm in (estimates - low, high - estimates)
            )
            stretch = np.fmax(np.minimum(below[:, None], above), 1)
            clear = (lead > critical(alpha / (len(models) - 1)) * errors * stretch) & (errors > 1e-7 * unit)
            clear |= (errors * stretch <= 1e-7 * unit) & (low[:, None] > high) | (
                np.isinf(stretch) & (low[:, None] > high)
            )
    ranks = 1 + (lead < -1e-12 * np.abs(estimates)).sum(axis=1)
    found = [
        Ranking(model=model, metric=metric.key, chance_first=chances[k])
        if np.isnan(estimates[k])
        else Ranking(
            model=model,
            metric=metric.key,
            chance_first=chances[k],
            rank=int(ranks[k]),
            rank_low=1 + int(clear[:, k].sum()),
            rank_high=len(models) - int(clear[k].sum()),
        )
        for k, model in enumerate(models)
    ]
    return sorted(found, key=lambda each: each.rank or len(models) + 1)
