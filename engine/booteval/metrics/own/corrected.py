"""A judge's mean score, corrected by the rows that also have a trusted one (Angelopoulos and others 2023)."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from booteval.arrays import Floats
from booteval.errors import InputError
from booteval.metrics.metric import (
    Arguments,
    Computation,
    IntervalFamily,
    Metric,
    Scale,
    Summary,
)
from booteval.metrics.sample import Sample
from booteval.metrics.statistics.sums import Sums, Terms

GOLD, TRUSTED = "gold", "trusted"
"""The sample's columns: the trusted score or 0, and whether the row has one."""


def _terms(sample: Sample, _: Arguments) -> list[Floats]:
    trusted, gold = sample[TRUSTED], sample[GOLD]
    judge = sample["value"] - sample["value"].mean()  # centring keeps the products from cancelling
    return [trusted, gold, trusted * judge, gold * judge, 1 - trusted, (1 - trusted) * judge, judge * judge]


def _parts(totals: Floats) -> tuple[Floats, Floats]:
    """The estimate, and the judge's weight λ in it, which gives the least variance."""
    few, gold, judge, both, others, rest, squares = totals
    rows = few + others
    variance = (squares - (judge + rest) ** 2 / rows) / (rows - 1)
    covariance = both / few - gold * judge / few**2
    useful = (variance > 0) & (others > 0)
    weight = np.where(useful, np.clip(covariance / (variance * rows / others), 0, 1), 0)
    return gold / few + np.where(useful, weight * (rest / others - judge / few), 0), weight


def _moves_with(sample: Sample, arguments: Arguments) -> Floats:
    terms, mass = _terms(sample, arguments), np.ones(len(sample)) if sample.mass is None else sample.mass
    totals = np.array(terms) @ mass
    (trusted, gold, judge, _, other, rest, _), (few, *_, others, _, _) = terms, totals
    with np.errstate(all="ignore"):
        estimate, weight = _parts(totals)
    errors = gold - weight * judge - trusted * (totals[1] - weight * totals[2]) / few
    spread = weight * (rest - other * totals[5] / others) / others if others else 0
    values: Floats = estimate + (few + others) * (errors / few + spread)
    return values


def _totals(summary: Summary) -> Floats:
    return np.moveaxis(summary.values[:, 0], 1, 0)


_CORRECTION = Sums(lambda *given: Terms(_terms(*given)), cost=4)
_BIAS = Sums(lambda sample, _: Terms([sample[TRUSTED], sample[TRUSTED] * sample["value"] - sample[GOLD]]))


def corrected(metrics: Sequence[Metric], mean: Metric, samples: Sequence[Sample]) -> list[Metric]:
    """The corrected mean; the judge's own; and its bias, on the trusted rows. `mean` is the catalogue's."""
    if [metric.statistic for metric in metrics] != [mean.statistic]:
        raise InputError(
            "metric_unsuited", "gold corrects the mean alone. Leave the other metrics out.", "/metrics"
        )
    judged, low, high = metrics[0], mean.scale.low, mean.scale.high
    if math.isinf(low) and math.isinf(high) and all(np.isin(s[GOLD], (0, 1)).all() for s in samples):
        low, high = judged.scale.low, judged.scale.high
    estimate = replace(
        judged,
        computation=Computation(
            _CORRECTION,
            lambda summary: np.clip(_parts(_totals(summary))[0], low, high),
            moves_with=_moves_with,
        ),
        scale=Scale(judged.scale.direction, low, high),
        interval=IntervalFamily(trials=lambda summary: _totals(summary)[0]),
        undefined_since="no row has a trusted score",
    )
    bias = replace(
        estimate,
        name="judge_bias",
        computation=Computation(_BIAS, lambda summary: _totals(summary)[1] / _totals(summary)[0]),
        scale=Scale("neither", low - high, high - low),
    )
    return [
        estimate,
        replace(judged, name="judge_mean", scale=replace(judged.scale, direction="neither")),
        bias,
    ]
