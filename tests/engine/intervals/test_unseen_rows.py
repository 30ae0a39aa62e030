"""A sample may lack the rare bad row or class, and the default leaves room for it."""

import json

import numpy as np
import pytest
from scipy import stats

from benchmarks import wrong_passes
from booteval import InputError, evaluate, out_of_bag

RNG = np.random.default_rng(0)


def only(**fields):
    (found,) = evaluate(**fields).estimates
    return found


def test_equal_ratings_give_no_limit_without_a_range():
    gate = [{"metric": "mean", "at_least": 4.999}]
    for rows in (6, 600):
        result = evaluate(value=[5] * rows, gate=gate)
        assert (result.verdict, result.estimates[0].low, result.estimates[0].high) == (
            "inconclusive",
            None,
            None,
        )
    ranged = only(value=[5] * 6, range=[1, 5])
    assert (ranged.low, ranged.high) == pytest.approx((1 + 4 * stats.beta.ppf(0.025, 6, 1), 5))


def test_nothing_but_zeros_may_be_costs():
    assert only(value=[0.0] * 50).high is None
    assert only(value=[0.0] * 50, range=[0, None], better="lower").high is None
    assert only(value=[0.0] * 50, range=[0, 1]).high == pytest.approx(0.0713, abs=1e-4)
    assert only(value=[0.0] * 49 + [500.0], range=[0, None]).high > 500


def test_a_value_outside_the_range_is_refused():
    with pytest.raises(InputError, match=r"row 3.*outside the range from 1 to 5"):
        evaluate(value=[1, 5, 7], range=[1, 5])
    with pytest.raises(InputError, match="lowest value and then its highest"):
        evaluate(value=[1, 5], range=[5, 1])


def test_normal_data_keep_about_students_interval():
    ratios = []
    for _ in range(20):
        found = only(value=RNG.normal(size=200), n_resamples=2000)
        ratios.append((found.high - found.low) / (found.analytic.high - found.analytic.low))
    assert 1 < np.median(ratios) < 1.07


def test_a_quantile_of_too_few_rows_is_open():
    values = RNG.exponential(size=50)
    found = only(value=values, metrics=["quantile(q=0.99)"])
    assert (found.high, found.analytic.high) == (None, None)
    models = {"a": {"value": values}, "b": {"value": values * 1.01}}
    (difference,) = evaluate(models=models, metrics=["quantile(q=0.99)"]).comparisons
    assert (difference.low, difference.high, difference.p_value) == (None, None, 1)


@pytest.mark.parametrize("metric", ["mae", "rmse", "r2", "pearson"])
@pytest.mark.parametrize("rows", [2, 30])
def test_a_few_rows_do_not_show_that_models_are_alike(metric, rows):
    truth = RNG.normal(size=rows)
    same = {"y_pred": truth + RNG.normal(size=rows)}
    gate = [{"metric": metric, "versus_baseline": "not_worse", "margin": 0.02}]
    assert (
        evaluate(y_true=truth, models={"a": same, "b": same}, baseline="a", gate=gate).verdict
        == "inconclusive"
    )


def test_many_rows_do():
    truth = RNG.normal(size=5000)
    same = {"y_pred": truth + RNG.normal(size=5000)}
    gate = [{"metric": "mae", "versus_baseline": "not_worse", "margin": 0.02}]
    assert evaluate(y_true=truth, models={"a": same, "b": same}, baseline="a", gate=gate).verdict == "pass"


@pytest.mark.parametrize("metric", ["f1_macro", "balanced_accuracy", "precision_macro"])
def test_a_listed_class_that_the_rows_lack_may_score_nothing(metric):
    truth = np.arange(600) % 3
    fields = {"y_true": truth, "y_pred": np.where(RNG.random(600) < 0.9, truth, 0), "metrics": [metric]}
    seen, listed = only(**fields), only(**fields, labels=list(range(6)))
    assert (listed.estimate, listed.low) == pytest.approx((seen.estimate, seen.low / 2), rel=0.01)


def test_rare_classes_hint_at_unseen_ones_unless_all_are_listed():
    truth = RNG.permutation(np.repeat(np.arange(10), [80, 40, 30, 20, 12, 8, 4, 2, 1, 1]))
    fields = {"y_true": truth, "y_pred": truth, "metrics": ["f1_macro"]}
    assert only(**fields).low < 0.6 * only(**fields, labels=list(range(10))).low


@pytest.mark.parametrize("metric", ["rmse", "mse", "mae", "r2", "pearson"])
def test_tiny_numbers_give_the_same_interval(metric):
    truth = RNG.normal(size=80)
    guess = truth + RNG.normal(size=80)
    plain, tiny = (only(y_true=truth * unit, y_pred=guess * unit, metrics=[metric]) for unit in (1, 1e-100))
    unit = {"rmse": 1e-100, "mse": 1e-200, "mae": 1e-100}.get(metric, 1)
    for field in ("estimate", "low", "high", "standard_error"):
        assert getattr(tiny, field) / unit == pytest.approx(getattr(plain, field))
    with pytest.raises(InputError, match="too small"):
        evaluate(y_true=truth * 1e-200, y_pred=guess * 1e-200, metrics=[metric])


def test_a_large_error_is_never_given_a_lower_limit_of_zero():
    errors = np.where(np.arange(120) // 10 == 5, 90.0, 2.0) * RNG.normal(size=120)
    found = only(y_true=np.zeros(120), y_pred=errors, metrics=["rmse"], block={})
    assert 0.15 * found.estimate < found.low < found.estimate


def test_out_of_bag_intervals_allow_for_heavy_tails():
    held, truth = 0, np.sqrt(1 + (np.e - 1) * np.e)  # about, for a linear fit
    for seed in range(60):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(200, 1))
        y = x[:, 0] + rng.normal(size=200) + rng.lognormal(size=200)
        (found,) = out_of_bag(
            x, target=y, estimator={"type": "Ridge"}, metrics="rmse", n_resamples=60
        ).estimates
        held += found.high >= truth
    assert held >= 55


@pytest.mark.parametrize(
    ("population", "size", "metric"),
    [
        ("ceiling", 50, "mean"),
        ("species", 200, "f1_macro"),
        ("claims", 50, "mean"),
        ("games", 40, "accuracy"),
    ],
)
def test_real_populations_seldom_pass_wrongly(reference_dir, population, size, metric):
    folder = reference_dir.parent / "populations"
    cases = map(json.loads, (folder / "cases.jsonl").read_text().splitlines())
    case = next(c for c in cases if (c["population"], c["size"], c["metric"]) == (population, size, metric))
    assert wrong_passes.study(folder, 60, 7, case)["pass"] <= 0.1 < case["wrong_pass_before"]


def test_the_seed_does_not_decide_between_close_models_on_a_rare_class():
    rng, truth = np.random.default_rng(5), np.arange(12_000) < 200
    score = rng.normal(size=12_000) + 5 * truth
    models = {"a": {"y_score": score}, "b": {"y_score": score + rng.normal(0, 0.3, 12_000)}}
    fields = {"y_true": truth, "models": models, "metrics": ["roc_auc"], "n_resamples": 500}
    found = [evaluate(**fields, seed=seed).comparisons[0] for seed in range(12)]
    widths = np.sort([each.high - each.low for each in found])
    assert (widths[1:] / widths[:-1]).max() < 4
