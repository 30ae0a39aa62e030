"""The model that is evaluated is the one that was described."""

import pytest
from sklearn import metrics as sk
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from booteval import InputError, out_of_bag


def test_early_stopping_stays_on_and_does_not_leak(rng):
    x = rng.normal(size=(3400, 4))
    y = (x[:, 0] + 2 * rng.logistic(size=3400) > 0).astype(int)
    model = HistGradientBoostingClassifier(early_stopping=True, max_iter=300, random_state=0)
    (found,) = out_of_bag(
        x[:400], target=y[:400], estimator=model, metrics="log_loss", n_resamples=12
    ).estimates
    model.fit(x[:400], y[:400])
    assert found.apparent == pytest.approx(sk.log_loss(y[:400], model.predict_proba(x[:400])))
    assert found.leave_one_out == pytest.approx(sk.log_loss(y[400:], model.predict_proba(x[400:])), abs=0.08)


def test_weights_reach_the_fits_on_request(regression, rng):
    (x, y), weight = regression, rng.uniform(0.1, 9, 70)
    fields = {"target": y, "weight": weight, "metrics": "mse", "n_resamples": 5}
    model = make_pipeline(StandardScaler(), Ridge(30))
    for passed in ({}, {"ridge__sample_weight": weight}):
        (found,) = out_of_bag(x, estimator=model, weighted_fits=bool(passed), **fields).estimates
        expected = sk.mean_squared_error(y, model.fit(x, y, **passed).predict(x), sample_weight=weight)
        assert found.apparent == pytest.approx(expected)
    with pytest.raises(InputError, match="sample_weight"):
        out_of_bag(x, estimator=KNeighborsRegressor(), weighted_fits=True, **fields)
