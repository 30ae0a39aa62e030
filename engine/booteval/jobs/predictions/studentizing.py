"""The standard error of each resample, which the studentized method divides by."""

import numpy as np

from booteval.arrays import Counts, Floats
from booteval.jobs.predictions.scoring import Scoring, Units
from booteval.kernels.lanes import WIDTH
from booteval.metrics.metric import Metric
from booteval.metrics.statistics.sums import standard_error_of


class Studentizer:
    """Maps counts to standard errors, shaped as `Scoring`'s values.

    A mean has a closed form. Any other metric gets an inner bootstrap of each resample, whose counts c ± √c
    have the mean and the variance of a draw from it.
    """

    def __init__(self, units: Units, metrics: list[Metric]) -> None:
        self._units = units
        self._is_mean = np.array([metric.is_mean for metric in metrics])
        means = [standard_error_of(metric) for metric in metrics if metric.is_mean]
        others = [metric for metric in metrics if not metric.is_mean]
        self._closed, self._nested = (Scoring(units, part) if part else None for part in (means, others))

    @property
    def seconds(self) -> float:
        """About how long one resample takes."""
        inner = WIDTH * (self._nested.seconds + 2e-9 * self._units.scheme.units) + 1e-4 if self._nested else 0
        return inner + (3 * self._closed.seconds if self._closed else 0)

    @property
    def bytes(self) -> float:
        """About how much memory it needs."""
        inner = self._nested.bytes + 20 * WIDTH * self._units.scheme.units if self._nested else 0
        return inner + (3 * self._closed.bytes if self._closed else 0)

    def __call__(self, counts: Counts, rng: np.random.Generator) -> Floats:
        errors = np.empty(
            (len(self._units.runs), len(self._is_mean), len(self._units.subsets), counts.shape[1])
        )
        if self._closed:
            errors[:, self._is_mean] = self._closed(counts)
        if self._nested:
            signs = 2 * rng.integers(2, size=(len(counts), WIDTH), dtype=np.int8) - 1
            for index in range(counts.shape[1]):
                column = counts[:, index : index + 1].astype(np.float64)
                errors[..., index][:, ~self._is_mean] = _deviation(
                    self._nested(column + np.sqrt(column) * signs)
                )
        return errors

    def on_the_data(self, values: Floats) -> Floats:
        """The standard errors of the estimates themselves, given their `values` on all resamples."""
        errors = _deviation(values)
        if self._closed:
            errors[:, self._is_mean] = self._closed(self._units.scheme.observed)[..., 0]
        return errors


def _deviation(values: Floats) -> Floats:
    valid = ~np.isnan(values)
    n = valid.sum(axis=-1)
    with np.errstate(all="ignore"):
        centred = values - (values.sum(axis=-1, where=valid) / n)[..., None]
        deviation: Floats = np.sqrt((centred**2).sum(axis=-1, where=valid) / (n - 1))
    return deviation
