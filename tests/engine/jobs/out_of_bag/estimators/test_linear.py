"""The batched solvers against scikit-learn's own fits."""

import numpy as np
import pytest
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler

from booteval import out_of_bag
from booteval.jobs.out_of_bag.estimators.fitting import Template
from booteval.jobs.out_of_bag.estimators.linear import LinearSolver, linear_model

pytestmark = pytest.mark.filterwarnings("ignore:.*C.* deprecated:FutureWarning")  # from scikit-learn 1.10
EXACT = {"solver": "newton-cholesky", "tol": 1e-10}
SCALERS = [
    None,
    StandardScaler(),
    StandardScaler(with_std=False),
    MinMaxScaler((-1, 2)),
    MaxAbsScaler(),
    RobustScaler(),
]


@pytest.fixture
def own_fits(monkeypatch):
    """The fits that scikit-learn itself was asked for."""
    calls, fit = [], Template.fit
    monkeypatch.setattr(Template, "fit", lambda *given: calls.append(1) or fit(*given))
    return calls


@pytest.mark.parametrize("scaler", SCALERS, ids=str)
@pytest.mark.parametrize(
    ("model", "data"),
    [
        (LinearRegression(), "regression"),
        (Ridge(alpha=3), "regression"),
        (RidgeClassifier(class_weight="balanced"), "binary"),
        (RidgeClassifier(), "three_classes"),
        (LogisticRegression(C=0.3, class_weight="balanced", **EXACT), "binary"),
        (LogisticRegression(C=np.inf, **EXACT), "binary"),
        (LogisticRegression(**EXACT), "three_classes"),
    ],
    ids=str,
)
def test_a_batch_equals_scikit_learn(request, draw, scaler, model, data):
    x, y = request.getfixturevalue(data)
    x = x * [1, 3, 0.5, 10] + [0, 5, 0, -2]
    estimator, resamples = make_pipeline(scaler, model) if scaler else model, draw(len(y), 3)
    classes = y.max() + 1 if is_classifier(model) else 0
    solver = LinearSolver(linear_model(estimator, 4, classes), x, y, classes)
    solution = solver.solve(np.array([np.bincount(rows, minlength=len(y)) for rows in resamples], float))
    assert solution.solved.all()
    for rows, found in zip(resamples, solver.decisions(solution.coefficients), strict=True):
        fit = clone(estimator).fit(x[rows], y[rows])
        expected = fit.decision_function(x) if classes else fit.predict(x)
        np.testing.assert_allclose(found.T.squeeze(), expected, atol=2e-5)


def test_default_logistic_regression_is_batched_and_agrees(own_fits, draw):
    x, y = load_breast_cancer(return_X_y=True)
    estimator, resamples = make_pipeline(StandardScaler(), LogisticRegression()), draw(len(y), 20)
    result = out_of_bag(x, target=y, estimator=estimator, resamples=resamples, metrics="accuracy")
    assert len(own_fits) == 1
    expected = [clone(estimator).fit(x[rows], y[rows]).score(x, y) for rows in resamples]
    assert np.abs(result.replicates()["all_rows"].to_numpy() - expected).sum() * len(y) < 3.5


def test_a_solver_that_stops_short_is_not_replaced(own_fits):
    x, y = load_breast_cancer(return_X_y=True)
    result = out_of_bag(x, target=y, estimator=LogisticRegression(), n_resamples=3)
    assert len(own_fits) == 4
    assert [w.code for w in result.warnings].count("not_converged") == 1


@pytest.mark.parametrize("model", [LinearRegression(), Ridge(), LogisticRegression(C=np.inf)], ids=str)
def test_an_unseen_category_leaves_no_trace_of_the_full_fit(rng, model):
    kind = np.array(["a", "b"] * 18 + ["c"] * 4)
    x, y = rng.standard_normal(40), np.append(rng.integers(2, size=36), [1, 1, 1, 0])
    resamples = [np.arange(36), np.arange(2, 36)]
    metric = "brier" if is_classifier(model) else "mse"
    result = out_of_bag(
        {"x": x, "kind": kind, "target": y}, estimator=model, resamples=resamples, metrics=metric
    )
    table = np.column_stack([x, kind == "a", kind == "b"])
    fit = clone(model).fit(table[:36], y[:36])
    expected = fit.predict_proba(table[36:])[:, 1] if is_classifier(model) else fit.predict(table[36:])
    assert result.replicates()["out_of_bag"][0] == pytest.approx(np.mean((expected - y[36:]) ** 2))


def test_a_separated_resample_is_left_to_scikit_learn(own_fits):
    x, y = np.arange(12.0)[:, None] / 4, np.array([0, 0, 0, 0, 1, 0, 1, 0, 1, 1, 1, 1])
    resamples = [[0, 1, 2, 3, 8, 9, 10, 11], [0, 1, 4, 5, 6, 7, 10, 11]]
    out_of_bag(x, target=y, estimator=LogisticRegression(C=np.inf), resamples=resamples)
    assert len(own_fits) == 2
