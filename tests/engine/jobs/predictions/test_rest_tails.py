"""A few rows show the same tails as all rows outside a slice."""

import numpy as np
import pytest

import booteval
from booteval.jobs.predictions.rest_tails import RestTails


@pytest.mark.parametrize("worst_slice", [1, 1000])
def test_a_slice_against_the_rest_has_the_limits_that_all_rows_give(monkeypatch, worst_slice):
    rng = np.random.default_rng(0)
    group = rng.integers(5, size=40_000)
    errors = rng.standard_t(2, len(group)) * np.where(group == 0, worst_slice, 1)

    def limits():
        result = booteval.evaluate(
            y_true=np.zeros(len(group)), y_pred=errors, metrics=["mse"], slices={"g": group}, n_resamples=200
        )
        return np.array([(e.versus_rest.low, e.versus_rest.high) for e in result.estimates if e.slice])

    from_few = limits()
    monkeypatch.setattr(RestTails, "suits", lambda *_: False)
    np.testing.assert_allclose(from_few, limits(), rtol=1e-4)
