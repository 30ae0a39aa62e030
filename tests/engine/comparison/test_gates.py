"""Verdicts."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from booteval import InputError, evaluate, sample_size

SCORES = np.arange(200) % 10 < 8  # 0.8, from 0.739 to 0.850
BETTER = [{"metric": "mean", "versus_baseline": "better"}]


@pytest.mark.parametrize(
    ("bounds", "verdict"),
    [
        ({"at_least": 0.73}, "pass"),
        ({"at_least": 0.75}, "inconclusive"),
        ({"at_least": 0.86}, "fail"),
        ({"at_most": 0.86}, "pass"),
        ({"at_most": 0.73}, "fail"),
        ({"at_least": 0.7, "at_most": 0.9}, "pass"),
        ({"at_least": 0.7, "at_most": 0.82}, "inconclusive"),
    ],
)
def test_bounds(bounds, verdict):
    result = evaluate(value=SCORES, gate=[{"metric": "mean", **bounds}])
    (rule,) = result.gate[0].rules
    assert result.verdict == result.gate[0].verdict == rule.verdict == verdict
    assert (rule.low, rule.high) == (result.estimates[0].low, result.estimates[0].high)
    assert (rule.rows_needed is not None) == (verdict == "inconclusive")


def test_the_rows_needed_settle_the_rule():
    gate = [{"metric": "mean", "at_least": 0.77}]
    rule = evaluate(value=SCORES, gate=gate).gate[0].rules[0]
    assert f"about {rule.rows_needed:,} rows" in rule.message
    assert evaluate(value=np.resize(SCORES, rule.rows_needed), gate=gate).verdict == "pass"
    assert evaluate(value=np.resize(SCORES, rule.rows_needed // 2), gate=gate).verdict == "inconclusive"


@pytest.mark.parametrize(
    ("size", "rule", "verdict"),
    [
        (0.8, {"versus_baseline": "better"}, "pass"),
        (1.2, {"versus_baseline": "better"}, "fail"),
        (1.0, {"versus_baseline": "better"}, "inconclusive"),
        (0.8, {"versus_baseline": "better", "margin": 0.5}, "fail"),
        (1.2, {"versus_baseline": "not_worse", "margin": 0.5}, "pass"),
        (1.2, {"versus_baseline": "not_worse", "margin": 0.05}, "fail"),
    ],
)
def test_the_direction_comes_from_the_registry(size, rule, verdict):
    errors = np.random.default_rng(0).standard_normal(300)
    models = {"old": {"y_pred": errors}, "new": {"y_pred": size * errors}}
    result = evaluate(
        y_true=np.zeros(300),
        models=models,
        baseline="old",
        metrics=["mae"],
        gate=[{"metric": "rmse", **rule}],
    )
    assert [(outcome.model, outcome.verdict) for outcome in result.gate] == [("new", verdict)]


def test_one_bad_slice_fails_and_is_named():
    site = np.where(np.arange(2000) < 200, "north", "south")
    value = np.where(site == "north", np.arange(2000) % 2, np.arange(2000) % 20 > 0)
    rule = {"metric": "mean", "at_least": 0.8}
    result = evaluate(value=value, slices={"site": site}, gate=[rule, rule | {"every_slice": True}])
    overall, sliced = result.gate[0].rules
    assert (overall.verdict, sliced.verdict, sliced.slice) == ("pass", "fail", {"site": "north"})
    assert "north" in sliced.message


def test_an_undefined_metric_never_passes():
    result = evaluate(
        y_true=[1] * 50, y_score=np.linspace(0, 1, 50), gate=[{"metric": "roc_auc", "at_least": 0}]
    )
    assert result.verdict == "inconclusive"


def test_a_model_that_omitted_rows_never_passes():
    models = {"whole": {"value": [1] * 100}, "gappy": {"value": [1] * 99 + [None]}}
    result = evaluate(models=models, missing="drop", gate=[{"metric": "mean", "at_least": 0.5}])
    assert [outcome.verdict for outcome in result.gate] == ["pass", "inconclusive"]


@given(st.integers(0, 10_000), st.sampled_from(["holm", "none"]))
def test_the_verdict_follows_holm_whatever_the_correction(seed, correction):
    rng = np.random.default_rng(seed)
    fields = {
        "models": {f"m{k}": {"value": rng.random(150) < 0.6 + 0.05 * k} for k in range(5)},
        "n_resamples": 64,
        "better": "higher",
    }
    holm = evaluate(**fields).comparisons
    gate = evaluate(**fields, baseline="m0", gate=BETTER, correction=correction).gate
    assert [g.verdict == "pass" for g in gate] == [c.p_adjusted < 0.05 and c.difference > 0 for c in holm]


def test_equal_challengers_rarely_get_through():
    rng, passes, best_is_ahead = np.random.default_rng(0), 0, 0
    for _ in range(400):
        result = evaluate(
            models={name: {"value": rng.random(200) < 0.8} for name in "abcd"},
            baseline="a",
            gate=BETTER,
            better="higher",
            n_resamples=64,
        )
        passes += any(outcome.verdict == "pass" for outcome in result.gate)
        best_is_ahead += max(c.difference for c in result.comparisons) > 0
    assert passes <= 16  # 2.5% and two standard errors
    assert best_is_ahead > 200


@pytest.mark.parametrize(
    "fields",
    [
        {"gate": [{"metric": "mae", "versus_baseline": "better"}]},
        {"gate": [{"metric": "mean_error", "versus_baseline": "better"}], "baseline": "a"},
        {"gate": [{"metric": "mae", "at_most": 1, "every_slice": True}]},
        {"gate": [{"metric": "mae"}]},
        {"baseline": "c"},
    ],
)
def test_a_rule_that_cannot_be_judged_is_refused(fields):
    with pytest.raises(InputError):
        evaluate(y_true=[0.5, 1], models={"a": {"y_pred": [1, 1]}, "b": {"y_pred": [0, 1]}}, **fields)


@pytest.mark.parametrize("gone", [{"y_true": [1, 0] * 100 + [None] * 40}, {"weight": [1] * 200 + [0] * 40}])
def test_a_slice_whose_rows_are_all_left_out_does_not_pass(gone):
    fields = {"y_true": [1, 0] * 120, "y_pred": [1, 0] * 120, "slices": {"region": ["n"] * 200 + ["s"] * 40}}
    rule = {"metric": "accuracy", "at_least": 0.9}
    result = evaluate(**fields | gone, gate=[rule, rule | {"every_slice": True}])
    overall, sliced = result.gate[0].rules
    assert (overall.verdict, sliced.verdict, sliced.slice) == ("pass", "inconclusive", {"region": "s"})
    assert "empty_slice" in {warning.code for warning in result.warnings}


def test_a_sample_size_refuses_a_field_of_another_metric():
    with pytest.raises(ValueError, match="std is for the metric mean"):
        sample_size(std=3, margin=0.1)
