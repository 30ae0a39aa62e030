"""Curves without overfitting: the mean of each fit's curve on the rows that it left out."""

from collections.abc import Iterator

import numpy as np

from booteval.arrays import Bools, Floats
from booteval.intervals.interval import symmetric
from booteval.intervals.replicates import Replicates
from booteval.jobs.curves import banded
from booteval.jobs.out_of_bag.estimates import Scores
from booteval.jobs.out_of_bag.setup import Setup
from booteval.jobs.out_of_bag.target import Predicted
from booteval.jobs.steps import Chunk
from booteval.metrics.curves import CurveMetric
from booteval.metrics.sample import Sample
from booteval.metrics.scorer import Scorer
from booteval.schema.breakdown import Curve

CURVE_FITS = 200
"""The curves rest on the first so many resamples."""


def trace(setup: Setup, predicted: Predicted, test: Bools, key: str) -> Chunk:
    """For each curve `[fits, (x, y, weight), points]`, from as many fits as `test` has."""
    rows, every = test.shape[1], setup.target.sample(predicted)
    samples = [every.take(slice(fit * rows, (fit + 1) * rows)) for fit in range(len(test))]
    return {
        f"{key} {index}": np.array([_points(curve, *each) for each in zip(samples, test, strict=True)])
        for index, curve in enumerate(setup.curves)
    }


def _points(curve: CurveMetric, sample: Sample, test: Bools) -> Floats:
    scorer = Scorer(sample, [curve])
    with np.errstate(all="ignore"):
        x, weight = curve.axis(scorer.summary(curve).observed[0, ..., 0], scorer.estimates[0])
    return np.array([x, scorer(test.astype(np.uint8)[:, None])[0, :, 0], weight])


def curves_of(setup: Setup, merged: Chunk, number: int, name: str, sample: Sample) -> Iterator[Curve]:
    """One model's curves. `sample` holds each row's averaged out-of-bag score."""
    alpha, units = 1 - setup.request.confidence_level, setup.splitter.independent_units
    for index, curve in enumerate(setup.curves):
        fits = merged[f"{number}:curve {index}"]
        used = merged[f"{number}:used"][: len(fits)]
        fits, shares = fits[used], merged["shares"][: len(fits)][used]
        defined = ~np.isnan(fits).any(axis=1, keepdims=True)
        times = defined.sum(axis=0)
        points = fits.sum(axis=0, where=defined) / np.where(2 * times > len(fits), times, np.nan)
        spreads = [
            Scores(y, y, Replicates(by_fit), shares, units)
            for y, by_fit in zip(points[1], fits[:, 1].T, strict=True)
        ]
        bands = [
            symmetric(s.estimate, error, s.df) if (error := s.standard_error) > 0 else None for s in spreads
        ]
        apparent = merged[f"{number}:apparent curve {index}"][0, 1]
        yield banded(name, curve, sample, setup.target.labels, points, bands, alpha, apparent)
