"""Models on samples of their own."""

import os
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from statsmodels.stats.proportion import confint_proportions_2indep

import booteval
from booteval.errors import InputError

PIMA = Path(os.environ.get("BOOTEVAL_REFERENCE_DIR", "/absent"), "pima_validation.csv")


def sample(rows, right, regions):
    place = np.random.default_rng(rows).permutation(rows)
    return pl.DataFrame(
        {
            "y_true": place % 2,
            "y_pred": (place + (place >= right)) % 2,
            "region": np.resize(list(regions), rows),
        }
    )


def test_two_samples_differ_by_newcombes_interval_and_each_has_its_own_slices():
    before, now = sample(400, 360, "abc"), sample(250, 175, "abd")
    fields = {
        "paired": False,
        "baseline": "before",
        "metrics": ["accuracy"],
        "slices": ["region"],
        "gate": [
            {"metric": "accuracy", "versus_baseline": "not_worse", "margin": 0.05},
            {"metric": "accuracy", "at_least": 0.4, "every_slice": True},
        ],
        "n_resamples": 256,
    }
    result = booteval.evaluate(models={"before": {"dataset": before}, "now": {"dataset": now}}, **fields)
    whole, *sliced = result.comparisons
    expected = confint_proportions_2indep(175, 250, 360, 400, method="newcomb")
    assert (whole.low, whole.high) == pytest.approx(expected)
    assert whole.standard_error == pytest.approx(np.sqrt(0.7 * 0.3 / 250 + 0.9 * 0.1 / 400), rel=0.15)
    assert [each.slice["region"] for each in sliced] == ["a", "b"]
    assert [rule.verdict for rule in result.gate[0].rules] == ["fail", "pass"]
    assert (result.rows, result.paired, {each.code for each in result.warnings}) == (
        650,
        False,
        {"too_few_resamples"},
    )
    assert result.replicates().shape == (256, 9)
    long = pl.concat([before.with_columns(period=pl.lit("before")), now.with_columns(period=pl.lit("now"))])
    assert booteval.evaluate(long, model_column="period", **fields).comparisons == result.comparisons


@pytest.mark.skipif(not PIMA.exists(), reason="BOOTEVAL_REFERENCE_DIR is not set")
def test_the_unpaired_delong_test_is_that_of_proc():
    table = pl.read_csv(PIMA).with_columns(young=pl.col("age") < 30)
    fields = {"y_score": "risk", "metrics": ["roc_auc"], "n_resamples": 128}
    (comparison,) = booteval.evaluate(table, model_column="young", paired=False, **fields).comparisons
    sliced = booteval.evaluate(table, slices=["young"], **fields).estimates[1].versus_rest
    assert [comparison.delong.p_value, sliced.delong.p_value] == pytest.approx([0.154694] * 2, abs=1e-6)


def test_what_cannot_be_two_samples_is_refused():
    table = sample(40, 30, "a")
    with pytest.raises(InputError, match="dataset of its own"):
        booteval.evaluate(table, models={"a": {}, "b": {}}, paired=False)
    other = table.with_columns(y_true=pl.col("y_true") + 0.5)
    with pytest.raises(InputError, match="differ in their task"):
        booteval.evaluate(models={"a": {"dataset": table}, "b": {"dataset": other}}, paired=False)
