"""A spec means the same under each release of scikit-learn."""

import numpy as np
import pytest
from scipy.optimize import minimize

from booteval import InputError, out_of_bag
from booteval.jobs.out_of_bag.estimators.releases import as_installed


def apparent(data, name, **params):
    estimator = {"type": name, "params": params}
    result = out_of_bag(data[0], target=data[1], estimator=estimator, metrics="log_loss", n_resamples=3)
    assert "fit_warning" not in [warning.code for warning in result.warnings]
    return result.estimates[0].apparent


@pytest.mark.parametrize(
    ("params", "strength"),
    [({}, 1), ({"C": 1}, 1), ({"C": 0.1}, 10), ({"alpha": 10}, 10), ({"C": "inf"}, 0), ({"alpha": 0}, 0),
     ({"penalty": None}, 0), ({"penalty": "l2", "C": 0.5, "solver": "auto"}, 2)],
    ids=str,
)  # fmt: skip
def test_either_name_sets_the_penalty(binary, params, strength):
    x, y = binary

    def losses(w):
        return np.logaddexp(0, (1 - 2 * y) * (w[0] + x @ w[1:]))

    best = minimize(lambda w: losses(w).sum() + strength / 2 * w[1:] @ w[1:], np.zeros(5)).x
    assert apparent(binary, "LogisticRegression", **params) == pytest.approx(losses(best).mean(), abs=1e-3)


def test_either_name_sets_the_grid(binary):
    expected = pytest.approx(apparent(binary, "LogisticRegression", C=0.1), abs=1e-3)
    assert apparent(binary, "LogisticRegressionCV", Cs=[0.1], cv=2) == expected
    assert apparent(binary, "LogisticRegressionCV", alphas=[10], cv=2) == expected


def test_both_names_at_once_are_refused(binary):
    with pytest.raises(InputError, match="not both"):
        apparent(binary, "LogisticRegression", C=1, alpha=1)


def test_a_lasso_penalty_gets_a_solver_that_has_it():
    given = {"penalty": "l1", "C": 4}
    assert as_installed("LogisticRegression", given, {"C": 1}) == {"C": 4, "l1_ratio": 1, "solver": "saga"}
    assert as_installed("LogisticRegression", given, {"alpha": 1}) == {"alpha": 0.25, "l1_ratio": 1}
