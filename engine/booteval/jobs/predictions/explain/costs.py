"""Cost against quality: the best of the models that pass, and the models that nothing beats on both."""

import re

import numpy as np

from booteval.intervals.interval import finite
from booteval.jobs.metric_choice import as_gated
from booteval.jobs.predictions.inference import Inferences
from booteval.metrics.metric import Metric
from booteval.metrics.registry import resolve
from booteval.schema.base import Verdict
from booteval.schema.explanation import TradeOff
from booteval.schema.result import GateOutcome
from booteval.schema.selection import Candidate, ChosenScore, Selection

_COST = re.compile(
    r"(?i)cost|price|latenc|duration|second|token|(?<![a-z])(usd|eur|dollars?|ms|time)(?![a-z])"
)


def best_that_passes(inferences: Inferences, gate: list[GateOutcome]) -> tuple[Selection | None, Verdict]:
    """The result's `selection` and `verdict`. One pass is enough, since the gate shares alpha among the models.

    The choice becomes the winner. Its intervals hold for all the gate's models at once, and so for any choice.
    """
    passing = [outcome.model for outcome in gate if outcome.verdict == "pass"]
    whole = [i for i, metric in enumerate(inferences.metrics) if metric.label is None]
    chosen_by = _selected_metric(inferences)
    assert chosen_by is not None
    merits = dict(zip(inferences.models, _merits(inferences, chosen_by), strict=True))
    if not passing:
        return None, "fail" if all(outcome.verdict == "fail" for outcome in gate) else "inconclusive"
    model = max(passing, key=merits.__getitem__)
    for outcome in gate:
        outcome.winner = outcome.model == model

    def score(metric: int) -> ChosenScore:
        interval = inferences.decisive(model, metric, 0)
        low, high = map(finite, interval.at(inferences.alpha / len(gate)))
        estimate, key = finite(interval.estimate), inferences.metrics[metric].key
        return ChosenScore(metric=key, apparent=estimate, estimate=estimate, low=low, high=high)

    resampled = inferences.resampled(chosen_by)[[inferences.models.index(name) for name in passing]]
    best = np.nan_to_num(_sign(inferences, chosen_by) * resampled, nan=-np.inf).argmax(axis=0)
    shares = np.bincount(best, minlength=len(passing)) / len(best)
    selection = Selection(
        **vars(score(chosen_by)),
        model=model,
        among="passed",
        candidates=[Candidate(model=passing[i], share=shares[i]) for i in np.argsort(-shares, kind="stable")],
        others=[score(metric) for metric in whole if metric != chosen_by],
    )
    return selection, "pass"


def trade_offs(inferences: Inferences) -> list[TradeOff]:
    """Each cost against the gate's first other metric, or else the job's.

    A cost is what `select` chooses by among the models that pass, or a formula that is named like one, or whose
    column is. Unless it says otherwise, the lower is better.
    """
    request = inferences.request
    metrics = [as_gated(request, metric) for metric in inferences.metrics]
    whole = {metric.key: i for i, metric in enumerate(metrics) if metric.label is None}
    costs = [i for i in whole.values() if i == _selected_metric(inferences) or _is_cost(metrics[i])]
    order = [*(whole[resolve(rule.metric, request=request).key] for rule in request.gate), *whole.values()]
    quality = next((i for i in order if i not in costs and metrics[i].scale.direction != "neither"), None)
    if quality is None or len(inferences.models) < 2:
        return []
    results = []
    for cost in costs:
        merits = np.column_stack([_merits(inferences, cost), _merits(inferences, quality)])
        unbeaten = [
            model
            for model, ours in zip(inferences.models, merits, strict=True)
            if np.isfinite(ours).all()
            and not ((merits >= ours).all(axis=1) & (merits > ours).any(axis=1)).any()
        ]
        results.append(TradeOff(cost=metrics[cost].key, quality=metrics[quality].key, unbeaten=unbeaten))
    return results


def _selected_metric(inferences: Inferences) -> int | None:
    request = inferences.request
    if not request.select or request.select.among != "passed":
        return None
    key = resolve(request.select.metric, request=request).key
    return next(
        i for i, metric in enumerate(inferences.metrics) if metric.key == key and metric.label is None
    )


def _is_cost(metric: Metric) -> bool:
    names = " ".join([metric.name, *metric.reads.columns])
    return metric.family == "own" and metric.scale.direction != "higher" and bool(_COST.search(names))


def _sign(inferences: Inferences, metric: int) -> int:
    return 1 if as_gated(inferences.request, inferences.metrics[metric]).scale.direction == "higher" else -1


def _merits(inferences: Inferences, metric: int) -> list[float]:
    """For each model. The higher is better, and one without a value is the worst."""
    estimates = np.array([inferences.decisive(model, metric, 0).estimate for model in inferences.models])
    return list(np.where(np.isnan(estimates), -np.inf, _sign(inferences, metric) * estimates))
