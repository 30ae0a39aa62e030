"""The named slices that are clearly worse, which a verdict on all rows would hide."""

from collections.abc import Iterator, Sequence

from booteval.comparison.group_words import change_in_words, where_in_words
from booteval.jobs.metric_choice import as_gated
from booteval.metrics.metric import Metric
from booteval.schema.kinds import JobResult
from booteval.schema.request import JobFields
from booteval.schema.result import Difference, Slice, WorseSlice


def worse_slices(request: JobFields, result: JobResult, metrics: Sequence[Metric]) -> list[WorseSlice]:
    """For each model that the gate judges, each such slice once. The gate's metrics lead, and then the worst."""
    metrics = [as_gated(request, metric) for metric in metrics if metric.label is None] if result.gate else []
    signs = {metric.key: {"higher": -1, "lower": 1}.get(metric.scale.direction, 0) for metric in metrics}
    alpha, worse = 1 - result.provenance.confidence_level, dict[tuple[str, str], WorseSlice]()
    for outcome in result.gate:
        order = list(dict.fromkeys([*(rule.metric for rule in outcome.rules), *signs]))
        bounded = {r.metric for r in outcome.rules if r.condition and r.condition.on != "difference"}
        clear = [
            (metric, where, baseline, gap)
            for metric, where, baseline, gap in _gaps(result, outcome.model, bounded)
            if signs[metric] * (gap.difference or 0) > 0 and (gap.p_adjusted or 1) < alpha
        ]
        clear.sort(key=lambda each: (order.index(each[0]), not each[2], -abs(each[3].difference or 0)))
        for metric, where, baseline, gap in clear:
            change = change_in_words(outcome.model, baseline, metric, gap.difference or 0, gap.low, gap.high)
            name = where_in_words(dict(where))
            entry = WorseSlice(
                model=outcome.model, metric=metric, slice=where, message=f"For {name}, {change}."
            )
            worse.setdefault((outcome.model, name), entry)
    return list(worse.values())


def _gaps(
    result: JobResult, model: str, bounded: set[str]
) -> Iterator[tuple[str, Slice, str | None, Difference]]:
    """A slice against the baseline; and against the other rows, if a rule bounds the metric or there is no baseline."""
    compared = [each for each in result.comparisons if each.model == model]
    yield from (
        (c.metric, c.slice, c.baseline, c) for c in compared if c.slice and c.baseline == compared[0].baseline
    )
    for each in result.estimates:
        is_judged = each.model == model and each.label is None and (each.metric in bounded or not compared)
        if is_judged and (rest := getattr(each, "versus_rest", None)):
            yield each.metric, getattr(each, "slice", {}), None, rest
