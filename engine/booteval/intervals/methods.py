"""The registry of methods: the named ones, the rule behind `auto`, and the closed forms beside them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from booteval.errors import InputError, quote, quote_all, suggest
from booteval.intervals import (
    auc,
    bootstrap,
    calibration_error,
    dirichlet,
    effective_size,
    order_statistics,
    proportion,
    skew_t,
)
from booteval.intervals.evidence import Evidence
from booteval.intervals.interval import Interval, Limits, mapped, span, symmetric, undefined
from booteval.metrics.metric import Metric, Shape


@dataclass(frozen=True)
class Method:
    """A named method. `limits` gives None where it breaks down on the data, and `auto` takes over."""

    limits: Callable[[Evidence], Limits | None]
    shape: Shape | None = None
    """The only kind of metric that it suits."""
    from_resamples: bool = False
    """Whether it can reach no further than the most extreme resample."""

    def suits(self, metric: Metric) -> bool:
        return self.shape in (None, metric.shape)


def _for_proportions(formula: Callable[[float, float], Limits]) -> Method:
    def limits(e: Evidence) -> Limits:
        return formula(e.estimate, effective_size.effective_size(e, e.estimate, e.spread.variance))

    return Method(limits, "proportion")


NAMED: dict[str, Method] = {
    **{name: _for_proportions(formula) for name, formula in proportion.NAMED.items()},
    "normal": Method(bootstrap.normal),
    "percentile": Method(bootstrap.percentile, from_resamples=True),
    "basic": Method(bootstrap.basic, from_resamples=True),
    "bca": Method(bootstrap.bca, from_resamples=True),
    "studentized": Method(bootstrap.studentized, from_resamples=True),
    "delong": Method(lambda e: auc.delong(e) if e.scheme.independent_rows else None, "auc"),
}

_AUTO: dict[Shape, Callable[[Evidence], Interval]] = {
    "proportion": effective_size.for_proportion,
    "f1": effective_size.for_f1,
    "table": dirichlet.for_table,
    "bounded": effective_size.for_bounded,
    "maximum": effective_size.for_maximum,
    "auc": auc.for_auc,
    "correlation": skew_t.for_correlation,
    "quantile": order_statistics.for_quantile,
    "gaps": calibration_error.for_gaps,
    "smooth": skew_t.for_smooth,
}


def require_known(method: str) -> None:
    """Refuse a name that is no method's."""
    if method != "auto" and method not in NAMED:
        detail = f"There is no method {quote(method)}.{suggest(method, NAMED)} Use auto or one of {quote_all(NAMED)}."
        raise InputError("unknown_method", detail, "/method")


def named(e: Evidence, method: str) -> Interval | None:
    """A named method's interval, or None where it does not apply or breaks down."""
    limits = NAMED[method].limits(e) if method in NAMED and NAMED[method].suits(e.metric) else None
    return limits and e.interval(method, limits)


def interval_for(e: Evidence, method: str) -> Interval:
    """The interval by that method if it works, and otherwise the default, which always holds the estimate."""
    if math.isnan(e.estimate):
        return undefined()
    if chosen := named(e, method):
        return chosen
    default = _AUTO[e.metric.shape](e)

    def point(_: float) -> tuple[float, float]:
        return e.estimate, e.estimate

    return replace(
        default, limits=span(default.limits, point), proven=default.proven and span(default.proven, point)
    )


def closed_form(e: Evidence) -> Interval | None:
    """The textbook interval that needs no resamples, where there is one. It takes the rows as independent."""
    metric, kish = e.metric, e.size.kish
    if math.isnan(e.estimate):
        return None
    if metric.shape == "proportion":
        return e.interval("wilson", proportion.wilson(e.estimate, e.denominator.kish))
    if metric.shape == "f1":
        jaccard = proportion.wilson(e.estimate / (2 - e.estimate), e.denominator.kish)
        return e.interval("wilson_jaccard", mapped(jaccard, lambda j: 2 * j / (1 + j)))
    if metric.shape == "auc":
        limits = auc.delong(e)
        return limits and e.interval("delong", limits)
    if metric.shape == "quantile":
        return e.interval("order_statistics", order_statistics.order_statistics(e, kish))
    if metric.name == "pearson" and kish > 3 and abs(e.estimate) < 1:
        return e.interval("fisher", mapped(symmetric(math.atanh(e.estimate), (kish - 3) ** -0.5), math.tanh))
    if metric.loss is not None and kish >= 2:
        sample, mean = e.sample(), float(metric.unlink(np.array(e.estimate)))
        squares = (metric.loss(sample, metric.arguments) - mean) ** 2
        if sample.weight is not None:
            squares *= (sample.weight / float(np.average(sample.weight, weights=sample.count))) ** 2
        total = float(squares.sum() if sample.count is None else squares @ sample.count)
        error = math.sqrt(total / (sample.n * (sample.n - 1)))
        limits = mapped(
            symmetric(mean, error, kish - 1), lambda m: float(metric.link(np.array(max(m, metric.low))))
        )
        return e.interval("student_t", limits)
    return None
