"""Python functions as metrics."""

import numpy as np
import pytest
from sklearn import metrics as sk

import booteval
from booteval import InputError, evaluate

RNG = np.random.default_rng(0)
SCORE = RNG.random(240)
TRUTH = np.where(RNG.random(240) < SCORE, "yes", "no")
FIELDS = {"y_true": TRUTH, "y_score": SCORE, "positive_label": "yes", "n_resamples": 100}


def hits(y_true, y_pred, sample_weight=None):
    assert set(y_true) <= {"yes", "no"}
    return np.average(y_true == y_pred, weights=sample_weight)


@pytest.mark.parametrize(
    "design",
    [
        {},
        {"weight": 1 + SCORE},
        {"count": 1 + np.arange(240) % 9},
        {"cluster": np.arange(240) // 3, "count": 1 + np.arange(240) % 2},
        {"block": {}},
    ],
)
def test_it_sees_the_very_resamples_that_the_catalogue_does(design):
    result = evaluate(**FIELDS, **design, metrics=["accuracy", hits], slices={"s": np.arange(240) % 2})
    values = result.replicates().to_numpy()[:, 1:]
    np.testing.assert_allclose(values[:, 3:], values[:, :3])
    assert result.estimates[4].versus_rest.difference == pytest.approx(
        result.estimates[1].versus_rest.difference
    )


def test_it_may_need_scores_and_be_gated():
    mine = booteval.metric(
        lambda y, s: s[y == "yes"].mean(), name="lift", needs="y_score", better="higher", range=(0, 1)
    )
    result = evaluate(**FIELDS, metrics=[mine], gate=[{"metric": "lift", "at_least": 0.5}])
    assert (result.verdict, result.estimates[0].estimate) == (
        "pass",
        pytest.approx(SCORE[TRUTH == "yes"].mean()),
    )


def test_scikit_learns_functions_run_as_the_catalogues():
    assert evaluate(**FIELDS, metrics=[sk.f1_score, sk.roc_auc_score]) == evaluate(
        **FIELDS, metrics=["f1", "roc_auc"]
    )
    (found,) = evaluate(y_true=SCORE, y_pred=SCORE**2, metrics=sk.max_error, n_resamples=20).estimates
    assert (found.metric, found.estimate) == ("max_error", pytest.approx((SCORE - SCORE**2).max()))


def test_out_of_bag():
    fields = {"target": TRUTH, "estimator": {"type": "GaussianNB"}, "n_resamples": 20}
    built, mine = booteval.out_of_bag(SCORE[:, None], metrics=["accuracy", hits], **fields).estimates
    assert (mine.apparent, mine.out_of_bag.mean, mine.no_information) == pytest.approx(
        (built.apparent, built.out_of_bag.mean, built.no_information)
    )


def test_a_function_that_fails_or_would_be_sent_says_so():
    with pytest.raises(InputError, match="ZeroDivisionError"):
        evaluate(**FIELDS, metrics=[lambda y_true, y_pred: 1 / 0])
    with booteval.Client() as client, pytest.raises(InputError, match="cannot be sent"):
        client.evaluate(**FIELDS, metrics=[hits])
