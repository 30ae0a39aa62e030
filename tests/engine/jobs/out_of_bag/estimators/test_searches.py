"""Searches as specs give what scikit-learn's own objects do, within the service's bounds."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV
from sklearn.naive_bayes import GaussianNB

import booteval
from booteval.errors import InputError

X = np.random.default_rng(0).normal(size=(80, 2))


def scores(estimator, target, **fields):
    result = booteval.out_of_bag(
        {"x": X[:, 0], "target": target}, estimator=estimator, n_resamples=3, **fields
    )
    return [(each.apparent, each.estimate) for each in result.estimates]


def search(grid, inner="Ridge"):
    return {"type": "GridSearchCV", "params": {"estimator": {"type": inner}, "param_grid": grid, "cv": 2}}


def test_a_grid_search():
    target, grid = X.sum(axis=1).round() * 10, {"alpha": [1000, 1.0, 30]}
    assert scores(search(grid), target) == scores(GridSearchCV(Ridge(), grid, cv=2), target)


def test_a_tuned_threshold_decides_the_labels():
    target, params = np.where(X.sum(axis=1) > 1, "ill", "well"), {"cv": 2, "thresholds": 8}
    spec = {"type": "TunedThresholdClassifierCV", "params": params | {"estimator": {"type": "GaussianNB"}}}
    fields = {"metrics": ["recall", "roc_auc"], "positive_label": "ill"}
    tuned = scores(spec, target, **fields)
    assert tuned == scores(TunedThresholdClassifierCV(GaussianNB(), **params), target, **fields)
    assert tuned[0][0] > scores({"type": "GaussianNB"}, target, **fields)[0][0]
    spec["params"]["scoring"] = "f1"
    assert scores(spec, target, **fields)[0][0] > 0


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        (search({"n_estimators": [10, 10**6]}, "RandomForestRegressor"), "between 0 and 5,000"),
        (search({"n_jobs": [8]}, "RandomForestRegressor"), "takes no 'n_jobs'"),
        (search({"alpha": list(range(201))}), "at most 200"),
        (search({"alpha": 1}), "list of values"),
        (search({"estimator": [{"type": "Ridge"}]}, "BaggingRegressor"), "not objects"),
    ],
)
def test_a_grid_keeps_to_the_bounds(spec, words):
    with pytest.raises(InputError, match=words):
        scores(spec, X[:, 1])
