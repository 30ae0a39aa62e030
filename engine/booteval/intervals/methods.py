"""The named methods, which are the textbook ones and have no guard."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace

from booteval.errors import InputError, quote, quote_all, suggest
from booteval.intervals import bootstrap
from booteval.intervals.evidence import Evidence
from booteval.intervals.interval import Interval
from booteval.intervals.shapes import SHAPES, Method
from booteval.metrics.metric import Metric

_FROM_RESAMPLES: dict[str, Method] = {
    "percentile": bootstrap.percentile,
    "basic": bootstrap.basic,
    "bca": bootstrap.bca,
    "studentized": bootstrap.studentized,
}
"""These reach no further than the most extreme resample."""
GENERAL: dict[str, Method] = {"normal": bootstrap.normal, **_FROM_RESAMPLES}
NAMED = list(dict.fromkeys([*GENERAL, *(name for shape in SHAPES.values() for name in shape.methods)]))


def methods_for(metrics: Sequence[Metric]) -> list[str]:
    """The named methods that suit any of the metrics."""
    return list(
        dict.fromkeys([*GENERAL, *(name for m in metrics for name in SHAPES[m.interval.shape].methods)])
    )


def require_method(method: str, suited: Collection[str] = NAMED) -> None:
    """Refuse a name that is no method's, or a method that does not suit the job."""
    if method == "auto" or method in suited:
        return
    remedy = f"Use auto or one of {quote_all(suited)}."
    if method in NAMED:
        raise InputError("method_unsuited", f"{method} suits none of this job's metrics. {remedy}", "/method")
    detail = f"There is no method {quote(method)}.{suggest(method, NAMED)} {remedy}"
    raise InputError("unknown_method", detail, "/method")


def named(e: Evidence, method: str) -> Interval | None:
    """A named method's interval, or None where it does not apply or breaks down."""
    chosen = SHAPES[e.metric.interval.shape].methods.get(method) or GENERAL.get(method)
    limits = chosen(e) if chosen and not math.isnan(e.estimate) else None
    return limits and e.interval(method, limits)


def named_difference(e: Evidence, method: str) -> Interval | None:
    """A named method on a difference. Beyond its resamples it rules nothing out, so p is never 0."""
    interval = named(e, method)
    if interval is None or method not in _FROM_RESAMPLES:
        return interval
    limits, smallest = interval.limits, 2 / (e.replicates.n_valid + 1)
    return replace(
        interval, limits=lambda alpha: limits(alpha) if alpha >= smallest else (-math.inf, math.inf)
    )


def closed_form(e: Evidence) -> Interval | None:
    """The textbook interval that needs no resamples, where there is one."""
    return None if math.isnan(e.estimate) else SHAPES[e.metric.interval.shape].closed_form(e)
