"""A sample may lack the rare bad row or class, and the default leaves room for it."""

import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.proportion import proportion_confint

from benchmarks import wrong_passes
from booteval import InputError, evaluate, out_of_bag
from booteval.intervals.differences import Pair, resampled
from booteval.intervals.evidence import Evidence
from booteval.intervals.worst_cases import tail_value
from booteval.metrics.registry import REGISTRY
from booteval.metrics.sample import Size
from booteval.resampling.independent import Rows

RNG = np.random.default_rng(0)


def half_a_row(size):
    """Jeffreys' upper limit for no event in so many trials, but for the prior's other half."""
    return stats.beta.isf(0.025, 0.5, size)


def compared(old, new, **fields):
    (found,) = evaluate(models={"old": {"value": old}, "new": {"value": new}}, **fields).comparisons
    return found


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
    assert (ranged.low, ranged.high) == pytest.approx(
        (1 + 4 * proportion_confint(6, 6, method="wilson")[0], 5)
    )
    inside = only(value=[4] * 6, range=[1, 5])
    assert (inside.low, inside.high) == pytest.approx((4 - 3 * half_a_row(6), 4 + half_a_row(6)))
    assert inside.limited_by.model_dump() == {"low": "unseen_row", "high": "unseen_row"}


def test_nothing_but_zeros_may_be_costs():
    assert only(value=[0.0] * 50).high is None
    assert only(value=[0.0] * 50, range=[0, None], better="lower").high is None
    assert only(value=[0.0] * 50, range=[0, 1]).high == pytest.approx(0.0713, abs=1e-4)
    one_claim = only(value=[0.0] * 49 + [500.0], range=[0, None])
    assert one_claim.high > 10 + half_a_row(50) * (14 * 500 - 10)  # the heaviest tail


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
    folder = reference_dir.parent
    cases = wrong_passes.all_cases(folder)
    case = next(c for c in cases if (c["population"], c["size"], c["metric"]) == (population, size, metric))
    assert wrong_passes.study(folder, 60, 7, case)["pass"] <= 0.1 < case["wrong_pass_before"]


def test_the_seed_does_not_decide_between_close_models_on_a_rare_class():
    rng, truth = np.random.default_rng(5), np.arange(12_000) < 200
    score = rng.normal(size=12_000) + 5 * truth
    models = {"a": {"y_score": score}, "b": {"y_score": score + rng.normal(0, 0.3, 12_000)}}
    fields = {"y_true": truth, "models": models, "metrics": ["roc_auc"], "n_resamples": 500}
    found = [evaluate(**fields, seed=seed).comparisons[0] for seed in range(12)]
    widths = [each.high - each.low for each in found]
    assert max(widths) < 1.1 * min(widths)


def test_the_guard_is_close_to_the_dirichlet_draw_that_it_stands_for():
    rng = np.random.default_rng(1)
    scores = np.append(rng.beta(40, 2, 97), [0.1, 0.3, 0.5])
    weights = rng.dirichlet(np.append(np.ones(100), 0.5), 40_000)
    drawn = np.quantile(weights @ np.append(scores, 0), 0.025)
    found = only(value=scores, range=[0, 1])
    assert 1 < (found.estimate - found.low) / (found.estimate - drawn) < 1.3


@pytest.mark.parametrize("noise", [0, 1e-6, 1e-3, 1e-2])
def test_a_retrained_model_gets_the_guard_of_a_copy(noise):
    old = np.random.default_rng(2).uniform(0.6, 0.9, 100)
    found = compared(old, old + noise * (-1) ** np.arange(100), range=[0, 1])
    assert found.low == pytest.approx(-half_a_row(100) * old.mean(), rel=0.01)
    assert found.limited_by.low == "unseen_row"


def test_the_width_does_not_go_by_the_size_of_a_gain():
    old = np.random.default_rng(3).normal(30, 6, 100)
    widths = [(found := compared(old, old - gain)).high - found.low for gain in (0.01, 0.3, 0.35, 3)]
    assert widths == pytest.approx([widths[0]] * 4, rel=1e-6)


def test_max_change_replaces_the_worst_case():
    old = np.random.default_rng(3).normal(30, 6, 100)
    found = compared(old, old - 0.3, max_change=1)
    assert (found.low, found.high) == pytest.approx(
        (-0.3 - 0.7 * half_a_row(100), -0.3 + 1.3 * half_a_row(100))
    )
    with pytest.raises(InputError, match=r"row 8, 'old' and 'new' differ by 2 .* max_change, 1\.") as refused:
        compared(old, old + 2 * (np.arange(100) == 7), max_change=1)
    assert refused.value.code == "max_change_exceeded"


def test_max_change_bounds_the_squared_error_of_an_rmse():
    same = {"y_pred": np.tile([2.0, -2.0], 50)}
    fields = {
        "y_true": np.zeros(100),
        "task": "regression",
        "models": {"a": same, "b": same},
        "max_change": 8,
    }
    (found,) = evaluate(**fields, metrics=["rmse"]).comparisons
    assert found.high == pytest.approx(np.sqrt(4 + 8 * half_a_row(100)) - 2)
    for unused in ({"metrics": ["spearman"]}, {"models": {"a": same}}):
        with pytest.raises(InputError, match="max_change would go unused"):
            evaluate(**fields | unused)


def test_a_rule_that_only_the_guard_holds_back_says_so():
    old = np.random.default_rng(3).normal(30, 6, 100)
    models = {"old": {"value": old}, "new": {"value": old - 0.3}}
    fields = {"baseline": "old", "better": "lower", "gate": [{"metric": "mean", "versus_baseline": "better"}]}
    (rule,) = evaluate(models=models, **fields).gate[0].rules
    assert (rule.verdict, rule.limited_by.high) == ("inconclusive", "unseen_row")
    for words in ("The rows seen alone would pass (-0.300 to -0.300)", "one bad row", "state max_change"):
        assert words in rule.message
    assert evaluate(models=models, max_change=2, **fields).verdict == "pass"
    assert rule.rows_needed == pytest.approx(
        100 * (rule.high + 0.3) / 0.3, rel=0.05
    )  # the guard falls as 1 / n


def test_ordinary_limits_are_set_by_the_rows_seen():
    assert only(value=RNG.normal(size=500)).limited_by is None
    assert only(y_true=[0, 1] * 20, y_pred=[0, 1] * 20, metrics=["accuracy"]).limited_by is None


def test_a_heavier_tail_moves_the_worst_value_further_out():
    def beyond_the_largest(distribution, rows):
        values = distribution.ppf((np.arange(rows) + 0.5) / rows)
        return tail_value(values, None) / values.max()

    assert 1.2 < beyond_the_largest(stats.expon, 400) < 1.7
    assert 5 < beyond_the_largest(stats.lomax(1.5), 400) < 14
    assert beyond_the_largest(stats.norm, 12) < 2  # a few rows are not taken for a heavy tail


def test_an_unseen_row_may_weigh_as_much_as_the_heaviest():
    weight = np.where(np.arange(200) == 0, 21.0, 1.0)
    found = only(value=np.full(200, 0.5), range=[0, 1], weight=weight)
    assert found.low == pytest.approx(0.5 - 0.5 * half_a_row(220 / 21))


def test_an_unseen_cluster_may_lie_beyond_those_seen():
    cluster = np.arange(4000) // 1000
    found = only(value=0.9 + 0.001 * cluster, range=[0, 1], cluster=cluster)
    assert found.limited_by.low == "unseen_cluster"
    assert found.estimate - found.low == pytest.approx(half_a_row(4) * 0.9 / 5, rel=0.02)


def test_one_more_row_of_the_smallest_class_changes_little():
    def lower_limit(sizes):
        truth = np.repeat(np.arange(10), sizes)
        guess = np.where((np.arange(len(truth)) % 20 == 7) & (truth < 9), 0, truth)
        return only(y_true=truth, y_pred=guess, metrics=["f1_macro"]).low

    for common in ([100] * 9, [400, 200, 150, 100, 60, 40, 30, 25, 20]):
        ten, eleven = (lower_limit([*common, rows]) for rows in (10, 11))
        assert 0 < eleven - ten < 0.2 * (1 - ten)


def test_a_small_class_hints_at_unseen_ones_only_among_uneven_classes():
    def cause(sizes):
        truth = np.repeat(np.arange(len(sizes)), sizes)
        found = only(y_true=truth, y_pred=np.where(np.arange(len(truth)) % 3, truth, 0), metrics=["f1_macro"])
        return found.limited_by and found.limited_by.low

    assert cause([70, 20, 18, 17, 15, 13, 10, 8, 6, 5]) == "unseen_class"
    assert cause([6] * 10) is None
    assert cause([700, 200, 180, 170, 150, 130, 100, 80, 60, 30]) is None


@pytest.mark.parametrize("compare", [False, True])
def test_a_false_rate_that_the_negatives_cannot_show_proves_nothing(compare):
    rng, truth = np.random.default_rng(4), np.arange(4000) < 1000
    score = rng.normal(size=4000) + 5 * truth
    models = (
        {"a": {"y_score": score}} | {"b": {"y_score": score + 0.1 * rng.normal(size=4000)}}
        if compare
        else None
    )
    rates = [f"recall_at_specificity(specificity={s})" for s in (0.999999, 0.99)]
    result = evaluate(y_true=truth, metrics=rates, **{"models": models} if compare else {"y_score": score})
    beyond, within = result.comparisons or result.estimates
    assert beyond.high - beyond.low > 0.8
    assert within.high - within.low < 0.03


@pytest.mark.parametrize("metric", ["f1_macro", "recall_macro", "precision_macro", "fbeta_macro(beta=2)"])
def test_a_perfect_macro_average_of_equal_classes_is_as_sure_as_its_rows(metric):
    truth = np.arange(60) % 3
    assert only(y_true=truth, y_pred=truth, metrics=[metric]).low == pytest.approx(1 - half_a_row(60))


def test_a_perfect_auc_rests_on_the_rarer_class():
    truth = np.arange(1000) < 20
    assert only(y_true=truth, y_score=1.0 * truth, metrics=["roc_auc"]).low == pytest.approx(
        1 - half_a_row(20)
    )


@pytest.mark.parametrize("metric", ["ks", "ece"])
def test_noise_alone_is_seldom_taken_for_a_gap(metric):
    rng, clear = np.random.default_rng(6), 0
    for _ in range(60):
        score = rng.random(300)
        truth = rng.random(300) < (score if metric == "ece" else 0.5)
        clear += only(y_true=truth, y_score=score, metrics=[metric], n_resamples=300).low > 0
    assert clear <= 7


@pytest.mark.parametrize("metric", ["f1_micro", "balanced_accuracy", "recall_macro"])
def test_equal_labels_may_differ_by_a_whole_row(metric):
    truth = np.arange(100) % 2
    same = {"y_pred": np.where(np.arange(100) < 60, truth, 1 - truth)}
    (found,) = evaluate(y_true=truth, models={"a": same, "b": same}, metrics=[metric]).comparisons
    assert found.low == pytest.approx(-half_a_row(100))


def test_the_bins_of_a_huge_table_cannot_part_two_equal_rankings():
    def evidence(auc):
        values, size = auc + np.linspace(-1e-5, 1e-5, 100), Size(10**9, 1e9, 1e9)
        return Evidence(
            REGISTRY["roc_auc"], auc, values, values, Rows(100), size, None, None, 5e8, in_passes=True
        )

    low, high = resampled(Pair(evidence(0.8 + 5e-7), evidence(0.8), None))[1](0.05)
    assert low < 0 < high
