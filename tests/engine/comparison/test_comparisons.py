"""Differences between models and slices, several runs, and sample sizes."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from metric_cases import make
from scipy import optimize, stats
from sklearn import metrics as sk
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.power import TTestPower

import booteval
from booteval import InputError, evaluate
from booteval.intervals.paired_tests import tango

LABEL_METRICS = ["accuracy", "f1", "mcc", "roc_auc", "brier", "average_precision"]


def rivals(seed, n_models=2, rows=120):
    rng = np.random.default_rng(seed)
    y, shared = rng.integers(2, size=rows), rng.standard_normal(rows)
    scores = [
        stats.norm.cdf(shared + rng.standard_normal(rows) + (1 + 0.3 * k) * (2 * y - 1))
        for k in range(n_models)
    ]
    return {"y_true": y, "models": {f"m{k}": {"y_score": score} for k, score in enumerate(scores)}}


def two(first, second, **fields):
    models = {"a": {"y_pred": first}, "b": {"y_pred": second}}
    return evaluate(
        y_true=np.ones(len(first), int), models=models, metrics=["accuracy"], **fields
    ).comparisons[0]


@pytest.mark.parametrize("method", ["auto", "percentile", "bca"])
def test_identical_models(method):
    fields = rivals(0)
    fields["models"]["m1"] = fields["models"]["m0"]
    result = evaluate(**fields, metrics=LABEL_METRICS, method=method)
    assert {(c.difference, c.p_value) for c in result.comparisons} == {(0, 1)}
    limits = [(e.low, e.high) for e in result.estimates]
    assert limits[:6] == limits[6:]
    assert {r.chance_first for r in result.ranking} == {0.5}


def test_each_model_alone_is_right_on_three_rows():
    found = two([1, 1, 1, 0, 0, 0, 1], [0, 0, 0, 1, 1, 1, 1])
    assert (
        found.p_value,
        found.mcnemar.exact_p,
        found.mcnemar.mid_p,
        found.mcnemar.chi2_corrected_p,
    ) == pytest.approx([1] * 4)


def test_fifty_against_forty_six():
    found = two([1] * 50, [1] * 46 + [0] * 4)
    assert (found.high < 0) == (found.p_value < 0.05)
    assert found.p_value == pytest.approx(2 * stats.norm.sf(2))


@given(st.integers(1, 30), st.integers(1, 30), st.integers(1, 300))
def test_tangos_limits_are_where_the_score_test_rejects(gains, losses, alike):
    n = gains + losses + alike
    for delta in tango(gains, losses, n)(0.05):

        def deviance(lost, delta=delta):
            return -(
                gains * np.log(lost + delta) + losses * np.log(lost) + alike * np.log(1 - 2 * lost - delta)
            )

        lost = optimize.minimize_scalar(
            deviance, bounds=(max(0, -delta), (1 - delta) / 2), options={"xatol": 1e-12}
        ).x
        z = (gains - losses - n * delta) / np.sqrt(n * (2 * lost + delta * (1 - delta)))
        assert abs(z) == pytest.approx(1.959964, abs=1e-4)


@pytest.mark.parametrize("rows", [120, 3000])
@pytest.mark.parametrize("metrics", [LABEL_METRICS, ["accuracy", "f1"]])
def test_swapping_the_models_flips_the_sign_and_keeps_p(rows, metrics):
    fields = rivals(1, rows=rows) | {"metrics": metrics, "n_resamples": 1000}
    swapped = fields | {"models": dict(reversed(fields["models"].items()))}
    for a, b in zip(evaluate(**fields).comparisons, evaluate(**swapped).comparisons, strict=True):
        assert (a.difference, a.low, a.high, a.p_value) == pytest.approx(
            (-b.difference, -b.high, -b.low, b.p_value)
        )


@settings(max_examples=25)
@given(
    st.integers(0, 10_000),
    st.sampled_from(["auto", "percentile", "bca", "normal"]),
    st.sampled_from(["holm", "bonferroni", "fdr_bh"]),
    st.sampled_from([{}, {"cluster": np.arange(120) // 4}, {"block": {}}]),
)
def test_intervals_and_p_values_agree(seed, method, correction, design):
    fields = {"method": method, "correction": correction, "compare": "all_pairs", "n_resamples": 1000}
    result = evaluate(**rivals(seed, 3), metrics=["accuracy", "f1", "roc_auc", "brier"], **fields | design)
    for metric in ("accuracy", "f1", "roc_auc", "brier"):
        family = [c for c in result.comparisons if c.metric == metric]
        assert [c.p_adjusted for c in family] == pytest.approx(
            multipletests([c.p_value for c in family], method=correction)[1]
        )
        for c in family:
            assert 0 < c.p_value <= c.p_adjusted <= 1
            assert (c.p_value < 0.05) != (c.low <= 0 <= c.high)
            assert (c.p_adjusted < 0.05) != (c.simultaneous_low <= 0 <= c.simultaneous_high)
        assert sum(r.chance_first for r in result.ranking if r.metric == metric) == pytest.approx(1)


def test_a_slice_of_one_row_is_flagged():
    result = evaluate(
        y_true=[0, 1, 1, 0, 1, 1], y_score=[0.1, 0.8, 0.4, 0.3, 0.9, 0.7], slices={"s": list("aaaaab")}
    )
    lone = [e for e in result.estimates if e.slice == {"s": "b"}]
    assert all(e.small_slice and e.n == 1 for e in lone)
    assert "small_slice" in {warning.code for warning in result.warnings}


def test_equal_slices_do_not_differ():
    result = evaluate(value=np.arange(200) % 50 < 40, slices={"s": np.arange(200) // 50})
    assert [(e.versus_rest.difference, e.versus_rest.p_adjusted) for e in result.estimates[1:]] == [
        (0, 1)
    ] * 4


@pytest.mark.parametrize("design", [{}, {"cluster": np.arange(900) // 6}])
def test_a_slice_is_compared_with_the_remaining_rows(design):
    columns, site = make("binary", rows=900), np.arange(900) % 3
    y, score = columns["y_true"], np.where(site == 2, columns["y_score"][::-1], columns["y_score"])
    result = evaluate(y_true=y, y_score=score, slices={"site": site}, metrics=["roc_auc"], **design)
    for k, e in enumerate(result.estimates[1:]):
        inside, rest = (sk.roc_auc_score(y[rows], score[rows]) for rows in (site == k, site != k))
        assert (e.slice, e.estimate, e.versus_rest.difference) == (
            {"site": str(k)},
            pytest.approx(inside),
            pytest.approx(inside - rest),
        )
    assert result.estimates[3].versus_rest.simultaneous_high < 0


def test_runs_add_their_variation():
    rng = np.random.default_rng(0)
    y = rng.standard_normal(4000)
    runs = [y + size * rng.standard_normal(4000) for size in (0.9, 1.0, 1.2)]
    result = evaluate(y_true=y, runs=[{"y_pred": run} for run in runs], metrics=["mae"])
    (found,), scores = result.estimates, [sk.mean_absolute_error(y, run) for run in runs]
    rows_error = stats.sem(np.mean([abs(run - y) for run in runs], axis=0))
    assert (found.estimate, *found.runs.scores) == pytest.approx((np.mean(scores), *scores))
    assert (found.high - found.low) / 2 == pytest.approx(
        np.hypot(stats.t.ppf(0.975, 2) * stats.sem(scores), 1.96 * rows_error), rel=1e-3
    )
    assert found.runs.variance_share_rows == pytest.approx(
        rows_error**2 / (rows_error**2 + stats.sem(scores) ** 2), rel=0.06
    )
    assert found.runs.ensemble == pytest.approx(sk.mean_absolute_error(y, np.mean(runs, axis=0)))
    assert found.rows_to_halve_width is None
    np.testing.assert_allclose(result.per_row()["disagreement"], np.std(runs, axis=0, ddof=1))


def test_runs_of_labels_vote():
    runs = [{"y_pred": list(labels)} for labels in ("aab", "abb", "acc")]
    result = evaluate(y_true=list("aab"), runs=runs, metrics=["accuracy"])
    assert result.estimates[0].runs.ensemble == 1
    assert result.per_row().select("ensemble", "disagreement").rows() == [
        ("a", 0),
        ("a", 2 / 3),
        ("b", 1 / 3),
    ]


def test_four_times_the_rows_halve_the_width():
    small = evaluate(value=[1] * 300 + [0] * 100).estimates[0]
    large = booteval.proportion(successes=small.rows_to_halve_width * 3 // 4, n=small.rows_to_halve_width)
    assert large.high - large.low == pytest.approx((small.high - small.low) / 2, rel=0.01)


def test_rows_for_a_margin():
    rows = booteval.sample_size(expected=0.9, margin=0.02).rows
    assert rows == pytest.approx(1.96**2 * 0.09 / 0.02**2, rel=0.01)
    assert np.ptp(
        stats.binomtest(round(0.9 * rows), rows).proportion_ci(method="wilson")
    ) / 2 == pytest.approx(0.02, abs=1e-4)


def test_rows_for_an_auc_margin_give_that_margin():
    rows = booteval.sample_size(metric="roc_auc", expected=0.8, margin=0.02, prevalence=0.3).rows
    y = np.arange(rows) < 0.3 * rows
    score = np.random.default_rng(0).standard_normal(rows) + stats.norm.ppf(0.8) * np.sqrt(2) * y
    (found,) = evaluate(y_true=y, y_score=score, metrics=["roc_auc"]).estimates
    assert (found.high - found.low) / 2 == pytest.approx(0.02, rel=0.1)


def test_rows_for_a_paired_mean_match_statsmodels_where_the_guard_is_short():
    rows = booteval.sample_size(metric="mean", std=2, difference=0.1, power=0.9, max_change=2).rows
    assert 0 < rows - TTestPower().solve_power(0.05, power=0.9, alpha=0.05) < 3  # of 4,205


@pytest.mark.parametrize("fields", [{}, {"max_change": 8}])
def test_planned_rows_give_the_default_interval_its_power(fields):
    rows = booteval.sample_size(metric="mean", std=1, difference=0.3, **fields).rows
    scores = stats.norm.ppf((np.arange(rows) + 0.5) / rows)
    at_the_edge = 0.3 - stats.t.ppf(0.8, rows - 1) / np.sqrt(rows)  # 80% of samples show a larger gain
    models = {"old": {"value": scores / 100}, "new": {"value": scores + at_the_edge}}
    (comparison,) = evaluate(models=models, baseline="old", better="higher", **fields).comparisons
    assert comparison.low == pytest.approx(0, abs=0.01)


@pytest.mark.parametrize(
    "fields",
    [
        {"metric": "roc_auc", "margin": 0.1},
        {"difference": 0.2, "disagreement": 0.1},
        {"margin": 1e-9},
        {"difference": 0.2, "expected": 0.9},
        {"metric": "mean", "std": 1, "margin": 0.1, "max_change": 1},
    ],
)
def test_an_impossible_study_is_refused(fields):
    with pytest.raises(InputError):
        booteval.sample_size(**fields)


@pytest.mark.parametrize("seed", range(8))
def test_ranks_and_the_chance_of_being_first_follow_from_the_comparison(seed):
    rng = np.random.default_rng(seed)
    item = rng.uniform(0.3, 0.7, 60)

    def runs(gain):
        return {
            "runs": [{"value": item + gain + rng.normal(0, 0.03) + rng.normal(0, 0.02, 60)} for _ in range(3)]
        }

    result = evaluate(
        models={"a": runs(0), "b": runs(0.02 * seed)}, better="higher", range=[0, 1], n_resamples=500
    )
    (difference,), (first, second) = result.comparisons, result.ranking
    assert (first.chance_first, second.chance_first) == pytest.approx(
        (1 - difference.p_value / 2, difference.p_value / 2)
    )
    assert (first.rank_high == 1) == (second.rank_low == 2) == (difference.p_value < 0.05)
