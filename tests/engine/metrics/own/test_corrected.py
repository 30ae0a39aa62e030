"""A judge's mean, corrected by some trusted labels."""

import numpy as np
import pytest
from scipy import stats

from booteval import InputError, evaluate

RNG = np.random.default_rng(0)


def judged(quality, kindness, rows=4000):
    right = RNG.random(rows) < quality
    return {
        "value": right | (RNG.random(rows) < kindness),
        "gold": np.where(np.arange(rows) % 8, np.nan, right),
    }


def test_it_equals_ppi_python(reference_dir):
    result = evaluate(reference_dir / "relevance_judge.csv", value="judge", gold="human", independent=True)
    corrected, judge, bias = result.estimates
    assert (corrected.estimate, judge.estimate) == (
        pytest.approx(0.27304, abs=1e-5),
        pytest.approx(0.194, abs=1e-3),
    )
    assert (corrected.low, corrected.high) == pytest.approx((0.22548, 0.32060), abs=0.006)
    assert (bias.metric, bias.high < 0) == ("judge_bias", True)
    assert "judge_bias" in result.report()


def test_a_judge_that_favours_the_worse_model_does_not_pass_it():
    models = {"old": judged(0.7, 0), "new": judged(0.55, 0.6)}
    fields = {
        "baseline": "old",
        "better": "higher",
        "gate": [{"metric": "mean", "versus_baseline": "better"}],
    }
    assert evaluate(models={k: {"value": m["value"]} for k, m in models.items()}, **fields).verdict == "pass"
    result = evaluate(models=models, **fields)
    assert result.verdict == "fail"
    assert result.comparisons[0].low < -0.15 < result.comparisons[0].high


def test_a_few_trusted_rows_that_all_agree_prove_little():
    value = RNG.random(5000) < 0.9
    found = evaluate(value=value, gold=np.where(np.arange(5000) < 20, value, np.nan)).estimates[0]
    assert found.low <= stats.beta.ppf(0.025, 20, 0.5) + 1e-9  # half an unseen row


def test_it_corrects_only_the_mean_of_a_value():
    with pytest.raises(InputError, match="mean alone"):
        evaluate(**judged(0.5, 0.1), metrics=["median"])
    with pytest.raises(InputError, match="no trusted score"):
        evaluate(value=[1, 0, 1], gold=[np.nan] * 3)
