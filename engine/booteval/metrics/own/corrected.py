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
"""The sample's columns: the trusted score or 0; and 0 without one, or else the row's weight among those that have."""


def _terms(sample: Sample, _: Arguments) -> list[Floats]:
    trusted, gold = sample[TRUSTED], sample[TRUSTED] * sample[GOLD]
    judge = sample["value"] - sample["value"].mean()  # centring keeps the products from cancelling
    of_all = [np.ones(len(judge)), 1.0 * (trusted == 0), judge, judge * judge]
    return [trusted, gold, trusted * judge, gold * judge, *of_all]


def _parts(totals: Floats) -> tuple[Floats, Floats]:
    """The estimate, and its slope in the judge's mean on all rows, which gives the least variance."""
    few, gold, judge, both, rows, others, everywhere, squares = totals
    variance = (squares - everywhere**2 / rows) / (rows - 1)
    covariance = both / few - gold * judge / few**2
    slope = np.where((variance > 0) & (others > 0), np.clip(covariance / variance, 0, rows / others), 0)
    return gold / few + slope * (everywhere / rows - judge / few), slope


def _moves_with(sample: Sample, arguments: Arguments) -> Floats:
    terms, mass = _terms(sample, arguments), np.ones(len(sample)) if sample.mass is None else sample.mass
    totals = np.array(terms) @ mass
    (trusted, gold, judge, *_, every_judge, _), few, rows = terms, totals[0], totals[4]
    with np.errstate(all="ignore"):
        estimate, slope = _parts(totals)
    errors = gold - slope * judge - trusted * (totals[1] - slope * totals[2]) / few
    values: Floats = estimate + rows * errors / few + slope * (every_judge - totals[6] / rows)
    return values


def _totals(summary: Summary) -> Floats:
    return np.moveaxis(summary.values[:, 0], 1, 0)


_CORRECTION = Sums(lambda *given: Terms(_terms(*given)), cost=4)
_BIAS = Sums(lambda sample, _: Terms([sample[TRUSTED], sample[TRUSTED] * (sample["value"] - sample[GOLD])]))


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
