"""Slices, gaps, curves and the table over thresholds, in both kinds of job."""

import datetime
import os
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from statsmodels.nonparametric.smoothers_lowess import lowess
from statsmodels.stats.proportion import confint_proportions_2indep

import booteval
from booteval.errors import InputError

PIMA = Path(os.environ.get("BOOTEVAL_REFERENCE_DIR", "/absent"), "pima_validation.csv")
TREE = {"type": "DecisionTreeClassifier"}


def patients(rows=600, seed=0, intercept=-1):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=rows)
    return pl.DataFrame(
        {
            "y_true": (rng.random(rows) < expit(intercept + 1.5 * x)).astype(int),
            "y_score": expit(intercept + 1.5 * x),
            "age": rng.integers(18, 90, rows),
            "sex": rng.choice(["f", "m"], rows),
            "date": [
                datetime.date(2024, 1, 1) + datetime.timedelta(int(day)) for day in rng.integers(0, 91, rows)
            ],
        }
    )


def sizes(table, *slices):
    result = booteval.evaluate(table, metrics=["accuracy"], slices=list(slices), n_resamples=64)
    return {tuple(e.slice.values()): e.n for e in result.estimates if e.slice}


def test_bins_and_combinations_hold_the_rows_that_they_name():
    table = patients()
    found = sizes(table, ["sex", {"column": "age", "bins": [30, 60, 200]}])
    assert len(found) == 6
    assert found["f", "30 to under 60"] == table.filter(pl.col("age").is_between(30, 59), sex="f").height
    assert found["m", "under 30"] == table.filter(pl.col("age") < 30, sex="m").height


@pytest.mark.parametrize("spelling", [None, "%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%Y%m%d"])
def test_dates_give_the_same_periods_in_any_spelling(spelling):
    table = patients()
    week = table.filter(pl.col("date").dt.week() == 2).height
    table = table.with_columns(pl.col("date").dt.strftime(spelling)) if spelling else table
    assert sizes(table, {"column": "date", "every": "week"})["2024-01-08",] == week
    assert sizes(table, {"column": "date", "every": "quarter"}) == {("2024-Q1",): 600}


def test_doubtful_dates_are_refused_and_blank_ones_are_a_slice():
    table, monthly = patients(3), {"column": "date", "every": "month"}
    with pytest.raises(InputError, match="day or the month"):
        sizes(table.with_columns(date=pl.Series(["01/02/2024", "03/02/2024", "04/02/2024"])), monthly)
    with pytest.raises(InputError, match="not a date"):
        sizes(table, monthly | {"column": "age"})
    found = sizes(table.with_columns(date=pl.Series([None, "2024-02-03", "NA"])), monthly)
    assert found == {("2024-02",): 1, ("(missing)",): 2}


@pytest.mark.skipif(not PIMA.exists(), reason="BOOTEVAL_REFERENCE_DIR is not set")
def test_the_pima_gaps_and_decision_curve_are_those_of_fairlearn_and_dcurves():
    result = booteval.evaluate(
        PIMA,
        y_score="risk",
        threshold=0.2,
        metrics=["recall", "fpr", "roc_auc"],
        slices={"column": "age", "bins": [30]},
        curves=["decision"],
        gate=[{"metric": "fpr", "gap_at_most": 0.2}, {"metric": "recall", "gap_at_most": 0.5}],
    )
    assert [gap.estimate for gap in result.gaps[:2]] == pytest.approx([0.175551, 0.463567], abs=1e-6)
    assert [e.estimate for e in result.estimates[-2:]] == pytest.approx([0.872043, 0.802897], abs=1e-6)
    assert [rule.verdict for rule in result.gate[0].rules] == ["fail", "pass"]
    (curve,) = result.curves
    benefits = [curve.y[curve.x.index(x)] for x in (0.1, 0.2, 0.3, 0.5)]
    assert benefits == pytest.approx([0.279786, 0.241717, 0.192341, 0.129518], abs=1e-6)
    assert curve.treat_all[curve.x.index(0.2)] == pytest.approx(0.160392, abs=1e-6)


def test_a_gap_is_bounded_by_newcombes_intervals_of_all_pairs():
    right, group = [90, 80, 62], np.repeat(list("abc"), 100)
    value = np.concatenate([np.arange(100) < count for count in right]) * 1
    (gap,) = booteval.evaluate(value=value, slices={"group": group}, independent=True).gaps
    expected = confint_proportions_2indep(90, 100, 62, 100, method="newcomb", alpha=0.05 / 3)
    assert (gap.low, gap.high) == pytest.approx(expected)
    assert (gap.highest, gap.lowest) == ({"group": "a"}, {"group": "c"})


def test_a_slice_without_a_value_keeps_a_gap_from_passing():
    table = patients().with_columns(
        sex=pl.when(pl.col("y_true") == 0, pl.col("age") > 80).then(pl.lit("x")).otherwise("sex")
    )
    rule = {"metric": "recall", "gap_at_most": 0.9}
    assert booteval.evaluate(table, slices="sex", gate=[rule], n_resamples=200).verdict == "inconclusive"
    with pytest.raises(InputError, match="needs slices"):
        booteval.evaluate(table, gate=[rule])


@pytest.mark.parametrize("intercept", [-1, -4.5])
def test_the_smooth_calibration_curve_is_lowess(intercept):
    table = patients(1000, intercept=intercept)
    (curve,) = booteval.evaluate(table, curves=["smooth_calibration"], n_resamples=256).curves
    expected = lowess(table["y_true"].to_numpy(), table["y_score"].to_numpy(), it=0, xvals=np.array(curve.x))
    np.testing.assert_allclose(curve.y, expected.clip(0, 1), atol=0.01)
    assert len(curve.x) > 50
    assert sum(curve.histogram.counts) == 1000
    assert all(low <= y <= high for y, low, high in zip(curve.y, curve.low, curve.high, strict=True))


def test_the_report_shows_thresholds_gaps_trends_and_curves():
    result = booteval.evaluate(
        patients(),
        thresholds=[0.2, 0.4],
        slices=["sex", {"column": "date", "every": "month"}],
        curves=["decision", "smooth_calibration"],
        n_resamples=128,
    )
    assert "Threshold" in str(result).partition("Thresholds\n")[2].splitlines()[0]
    assert "net_benefit" in str(result).partition("Thresholds\n")[2].splitlines()[0]
    assert b"Treat all" in result.plot("decision")
    assert b"2024-03" in result.plot("trend")
    assert b"rows at each risk" in result.plot("smooth_calibration")
    assert "gap,model" in result.export("csv")


def test_out_of_bag_curves_and_slices_are_rid_of_overfitting():
    rng = np.random.default_rng(0)
    x, easy = rng.normal(size=400), np.arange(400) % 2 == 0
    table = {
        "x": x,
        "easy": easy,
        "site": np.arange(400) % 3,
        "target": np.where(easy, x > 0, rng.random(400) < 0.5),
    }
    result = booteval.out_of_bag(
        table,
        models={"tree": {"estimator": TREE}, "line": {"estimator": {"type": "LogisticRegression"}}},
        features=["x", "easy"],
        metrics=["accuracy", "recall(threshold=0.3)"],
        slices=["easy", "site"],
        curves=["roc", "decision", "smooth_calibration", "calibration", "precision_recall"],
        gate=[{"metric": "accuracy", "gap_at_most": 0.1}],
        n_resamples=40,
    )
    whole, noise, signal = result.estimates[:3]
    assert (noise.slice, noise.apparent, noise.n) == ({"easy": "false"}, 1, 200)
    assert noise.low < 0.5 < noise.high < 0.9 < signal.estimate
    assert whole.leave_one_out == pytest.approx((noise.leave_one_out + signal.leave_one_out) / 2)
    assert signal.versus_rest.low > 0.2
    assert result.gate[0].verdict == "fail"
    assert len(result.comparisons) == 2 * 6
    decision = result.curves[1]
    half = decision.x.index(0.5)  # there, the net benefit is the accuracy less the share of negatives
    assert decision.y[half] == pytest.approx(whole.leave_one_out - np.mean(~table["target"]), abs=0.02)
    assert decision.high[half] < decision.apparent[half]
    assert b"training rows" in result.plot("roc")
    assert "easy=false" in str(result)
