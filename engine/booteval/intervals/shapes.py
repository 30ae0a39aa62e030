"""The shapes. A metric's shape says how its estimates are distributed, and so which base interval suits it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from booteval.intervals import (
    bootstrap,
    closed_forms,
    differences,
    order_statistics,
    proportion,
    score,
    skew_t,
)
from booteval.intervals.differences import Based, Pair
from booteval.intervals.evidence import Evidence
from booteval.intervals.guard import Unseen
from booteval.intervals.interval import Interval, LimitsAt

Method = Callable[[Evidence], LimitsAt | None]
"""It gives None where it breaks down on the data."""


@dataclass(frozen=True)
class Shape:
    """The intervals of one kind of metric."""

    name: str
    """Of the default's method, as results give it."""
    base: Callable[[Evidence], tuple[LimitsAt, float]]
    """The limits, and the effective size at which they allow for an unseen row by themselves."""
    difference: Callable[[Pair], Based] = differences.resampled
    """The same for two models on the same rows."""
    name_with_design: str | None = None
    """The name where rows are weighted or dependent, if that is another."""
    shifted: Callable[[Evidence], Unseen] | None = None
    """For a metric that is read off at a quantile: how an unseen row moves it by moving that quantile."""
    closed_form: Callable[[Evidence], Interval | None] = closed_forms.student_t
    methods: Mapping[str, Method] = field(default_factory=dict)
    """The named methods that suit only this shape, or take another form for it."""
    tests: Callable[[Pair, float], dict[str, Any]] = lambda pair, alpha: {}
    """The textbook tests that a comparison reports, by field."""
    has_outliers: bool = False
    """Whether a few resamples can be huge, as a fitted slope is where they nearly separate the classes."""
    stepped: bool = False
    """Whether its limits move in steps. A correlation would then make a difference's shrink as they grow."""
    noise_adds: bool = False
    """Whether noise only ever adds to it, so that small test sets cannot rule out the bottom of its range."""
    chance: float | None = None
    """The value below which a score is worse than none."""


def _at_effective_size(formula: Callable[[float, float], LimitsAt]) -> Method:
    return lambda e: closed_forms.of_range(e, lambda p: formula(p, score.for_proportion(e)[1]))


def _wald(e: Evidence) -> LimitsAt | None:
    return _at_effective_size(proportion.wald)(e) if e.simple_random else bootstrap.normal(e)


def _delong(e: Evidence) -> LimitsAt | None:
    interval = closed_forms.delong(e) if e.scheme.independent_rows else None
    return interval.limits if interval else None


_SMOOTH, _BOUNDED = Shape("skew_t", skew_t.for_smooth), Shape("wilson_effective", score.for_bounded)
_NOISE_ADDS = Shape("debiased", skew_t.for_noise_added)

SHAPES = {
    "smooth": _SMOOTH,
    "slope": replace(_SMOOTH, has_outliers=True),
    "linear_correlation": replace(_SMOOTH, closed_form=closed_forms.fisher),
    "maximum": _NOISE_ADDS,
    "calibration_error": replace(_NOISE_ADDS, difference=differences.of_intervals, noise_adds=True),
    "proportion": Shape(
        "wilson_corrected",
        score.for_proportion,
        differences.of_proportions,
        "wilson_effective",
        closed_form=closed_forms.wilson,
        methods={name: _at_effective_size(formula) for name, formula in proportion.NAMED.items()}
        | {"normal": _wald},
        tests=lambda pair, _: {"mcnemar": differences.mcnemar_of(pair)},
    ),
    "f1": Shape("wilson_jaccard", score.for_f1, closed_form=closed_forms.wilson_jaccard),
    "bounded": _BOUNDED,
    "operating_point": replace(_BOUNDED, shifted=order_statistics.row_beyond_threshold),
    "auc": replace(
        _BOUNDED,
        closed_form=closed_forms.delong,
        methods={"delong": _delong},
        tests=lambda pair, alpha: {"delong": differences.delong_of(pair, alpha)},
        chance=0.5,
    ),
    "gini": replace(_BOUNDED, chance=0),
    "concordance": replace(_BOUNDED, chance=0.5),
    "lr_positive": Shape("mover_ratio", partial(score.for_likelihood_ratio, True), differences.of_intervals),
    "lr_negative": Shape("mover_ratio", partial(score.for_likelihood_ratio, False), differences.of_intervals),
    "observed_expected": Shape("poisson_effective", score.for_observed_expected),
    "quantile": Shape(
        "order_statistics",
        order_statistics.for_quantile,
        name_with_design="woodruff",
        shifted=order_statistics.row_beyond_quantile,
        closed_form=closed_forms.binomial_ranks,
        stepped=True,
    ),
}
