"""A formula over sums and means of columns, as a metric."""

from functools import lru_cache

import numpy as np

from booteval.arrays import Array, Floats
from booteval.metrics.metric import (
    Arguments,
    Computation,
    IntervalFamily,
    Metric,
    Reads,
    Scale,
    Summary,
)
from booteval.metrics.own.expressions import Parsed, as_number
from booteval.metrics.sample import Sample
from booteval.metrics.statistics.sums import SHARE, Sums, Terms, mean_of
from booteval.schema.catalogue import Direction

TASK = "formulas"
RAW = "="
"""Before a name, in a sample: the column as it stands in the table, whatever the task makes of it."""
_STEP = 1e-6  # of a total's size, for its slope


def _column(sample: Sample, name: str) -> Array:
    """Where the table lacks an output, as it does a fit's, it is the task's."""
    if RAW + name in sample.columns:
        return sample[RAW + name]
    if name == "y_score" or sample.labels is None:
        return sample[name]
    labels: Floats = np.array([as_number(label) for label in sample.labels.tolist()])[sample[name]]
    return labels


@lru_cache(maxsize=64)
def formula_metric(
    name: str, text: str, better: Direction, ends: tuple[float, float], pointer: str
) -> Metric:
    """The metric that a request defines."""
    parsed = Parsed(" ".join(text.split()), f"{pointer}/formula")

    def terms(sample: Sample, _: Arguments) -> list[Floats]:
        return parsed.of_rows({column: _column(sample, column) for column in parsed.columns}, len(sample))

    def formula(summary: Summary) -> Floats:
        totals = np.moveaxis(summary.values[:, 0], 1, 0)
        return np.broadcast_to(parsed.outer(totals), totals[0].shape)

    def moves_with(sample: Sample, arguments: Arguments) -> Floats:
        """The delta method, with slopes by central differences."""
        rows = np.array([np.ones(len(sample)), *terms(sample, arguments)])
        mass = np.ones(len(sample)) if sample.mass is None else sample.mass
        totals, steps = rows @ mass, np.diag(_STEP * (np.abs(rows) @ mass) + 1e-300)
        with np.errstate(all="ignore"):
            slopes = (
                parsed.outer(totals[:, None] + steps) - parsed.outer(totals[:, None] - steps)
            ) / steps.diagonal()
        values: Floats = parsed.outer(totals) + np.nan_to_num(slopes / 2) @ (
            rows * totals[0] - totals[:, None]
        )
        return values

    some = np.random.default_rng(0).lognormal(size=(1 + len(parsed.terms), 16))
    with np.errstate(all="ignore"):
        is_total = not np.allclose(parsed.outer(some), parsed.outer(2 * some), atol=0, equal_nan=True)
    if parsed.is_mean:
        computation = mean_of(lambda *given: terms(*given)[0])
    else:
        sums = Sums(lambda *given: Terms([1.0, *terms(*given)]), keys=terms, cost=1 + len(parsed.terms) / 2)
        computation = Computation(sums, formula, moves_with=moves_with, is_total=is_total)
    words = tuple(RAW + column for column, compared in parsed.columns.items() if compared)
    return Metric(
        name,
        name,
        parsed.text,
        family="own",
        reads=Reads((TASK,), "columns", tuple(RAW + c for c in parsed.columns), words, any_task=True),
        computation=computation,
        scale=Scale(better) if parsed.is_share else Scale(better, *ends),
        interval=SHARE if parsed.is_share else IntervalFamily(),
        undefined_since="it divides by 0, or takes the logarithm or the root of a number that has none",
    )
