"""The shapes. A metric's shape says how its estimates are distributed, and so which intervals suit it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from booteval.intervals import (
    auc,
    bootstrap,
    calibration_error,
    closed_forms,
    differences,
    dirichlet,
    effective_size,
    operating_points,
    order_statistics,
    proportion,
    ratios,
    skew_t,
)
from booteval.intervals.constants import PRECISION_BIAS
from booteval.intervals.differences import Pair
from booteval.intervals.evidence import Evidence
from booteval.intervals.interval import Interval, LimitsAt

Method = Callable[[Evidence], LimitsAt | None]
"""It gives None where it breaks down on the data."""


@dataclass(frozen=True)
class Shape:
    """The intervals of one kind of metric."""

    default: Callable[[Evidence], Interval]
    difference: Callable[[Pair], Interval]
    """The default for two models on the same rows."""
    closed_form: Callable[[Evidence], Interval | None] = closed_forms.student_t
    methods: Mapping[str, Method] = field(default_factory=dict)
    """The named methods that suit only this shape, or take another form for it."""
    tests: Callable[[Pair, float], dict[str, Any]] = lambda pair, alpha: {}
    """The textbook tests that a comparison reports, by field."""
    of_runs: str | None = None
    """The shape of a mean over training runs, where that is another."""
    of_rows: bool = False
    """Whether single rows with extreme values can decide it."""
    stepped: bool = False
    """Whether its limits move in steps. A correlation would then make a difference's shrink as they grow."""
    only_biased_up: bool = False
    """Whether noise only ever adds to it, so that small test sets cannot rule out the bottom of its range."""
    chance: float | None = None
    """The value below which a score is worse than none."""


def _at_effective_size(formula: Callable[[float, float], LimitsAt]) -> Method:
    return lambda e: formula(e.estimate, effective_size.effective_size(e, e.estimate, e.spread.variance))


_CORRELATION = Shape(skew_t.for_correlation, differences.resampled)

SHAPES = {
    "smooth": Shape(skew_t.for_smooth, differences.resampled, of_rows=True),
    "proportion": Shape(
        effective_size.for_proportion,
        differences.of_proportions,
        closed_forms.wilson,
        {name: _at_effective_size(formula) for name, formula in proportion.NAMED.items()}
        | {
            "normal": lambda e: (
                proportion.wald(e.estimate, e.denominator.rows) if e.plain else bootstrap.normal(e)
            )
        },
        tests=lambda pair, _: {"mcnemar": differences.mcnemar_of(pair)},
    ),
    "corrected": Shape(skew_t.for_corrected, differences.of_corrected),
    "f1": Shape(effective_size.for_f1, differences.of_counts, closed_forms.wilson_jaccard),
    "table": Shape(dirichlet.for_table, differences.of_counts),
    "label_share": Shape(effective_size.for_bounded, differences.of_counts),
    "ranked": Shape(effective_size.for_bounded, differences.of_ranks),
    "average_precision": Shape(
        partial(effective_size.for_bounded, bias_factor=PRECISION_BIAS), differences.of_ranks
    ),
    "maximum": Shape(effective_size.for_maximum, differences.of_ranks),
    "auc": Shape(
        auc.for_auc,
        differences.of_ranks,
        closed_forms.delong,
        {"delong": lambda e: auc.delong(e) if e.scheme.independent_rows else None},
        tests=lambda pair, alpha: {"delong": differences.delong_of(pair, alpha)},
        chance=0.5,
    ),
    "at_recall": Shape(operating_points.for_reached_recall, differences.of_ranks),
    "gini": Shape(auc.for_gini, differences.of_ranks, chance=0),
    "concordance": Shape(effective_size.for_bounded, differences.of_ranks, chance=0.5),
    "lr_positive": Shape(partial(ratios.for_likelihood_ratio, True), differences.joined),
    "lr_negative": Shape(partial(ratios.for_likelihood_ratio, False), differences.joined),
    "observed_expected": Shape(ratios.for_observed_expected, differences.resampled),
    "correlation": _CORRELATION,
    "linear_correlation": replace(_CORRELATION, closed_form=closed_forms.fisher),
    "quantile": Shape(
        order_statistics.for_quantile,
        differences.of_quantiles,
        closed_forms.binomial_ranks,
        of_runs="smooth",
        stepped=True,
    ),
    "calibration_error": Shape(calibration_error.for_gaps, differences.joined, only_biased_up=True),
}
