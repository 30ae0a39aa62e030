"""Interval methods against SciPy and statsmodels, the inputs that other tools get wrong, and the warnings."""

import numpy as np
import pytest
from arch.bootstrap import IIDBootstrap
from hypothesis import given
from hypothesis import strategies as st
from metric_cases import make
from scipy import signal, stats
from sklearn import calibration
from sklearn import metrics as sk
from statsmodels.stats.proportion import proportion_confint

import booteval
from booteval import evaluate
from booteval.intervals.interval import critical, two_sided_p
from booteval.intervals.skew_t import RangeLink


def codes(result):
    return {warning.code for warning in result.warnings}


def one(**fields):
    (estimate,) = evaluate(**fields).estimates
    return estimate


@given(st.integers(1, 3000), st.floats(0, 1), st.sampled_from([0.8, 0.95, 0.999]))
def test_proportions_match_statsmodels(n, share, level):
    successes = round(n * share)
    for ours, theirs in {
        "normal": "normal",
        "wilson": "wilson",
        "agresti_coull": "agresti_coull",
        "clopper_pearson": "beta",
        "jeffreys": "jeffreys",
    }.items():
        found = booteval.proportion(successes=successes, n=n, method=ours, confidence_level=level)
        assert (found.low, found.high) == pytest.approx(
            proportion_confint(successes, n, 1 - level, theirs), abs=1e-9
        )


def test_the_textbook_normal_interval():
    found = booteval.proportion(successes=850, n=1000, method="normal")
    assert (found.low, found.high) == pytest.approx((0.828, 0.872), abs=5e-4)


@pytest.mark.parametrize("n", [20, 50, 300])
def test_the_default_for_a_proportion_has_no_dip_at_the_boundary(n):
    limits = np.array(
        [(r.low, r.high) for r in (booteval.proportion(successes=k, n=n) for k in range(n + 1))]
    )
    for p in np.linspace(0.05, 4, 80) / n:
        assert stats.binom.pmf(np.arange(n + 1), n, p)[(limits[:, 0] <= p) & (p <= limits[:, 1])].sum() > 0.92


@pytest.mark.parametrize("rows", [40, 600], ids=["exact jackknife", "grouped jackknife"])
@pytest.mark.parametrize("method", ["percentile", "basic", "bca"])
def test_bootstrap_methods_match_scipy(method, rows):
    values = np.random.default_rng(rows).lognormal(size=rows)
    expected = stats.bootstrap((values,), np.mean, n_resamples=40_000, method=method, rng=0)
    found = one(value=values, method=method, n_resamples=40_000)
    assert (found.low, found.high) == pytest.approx(
        expected.confidence_interval, abs=0.1 * expected.standard_error
    )


def test_studentized_matches_arch():
    values = np.random.default_rng(5).gamma(2, size=40)
    expected = IIDBootstrap(values, seed=0).conf_int(
        np.mean, 10_000, "studentized", std_err_func=lambda _, x: np.array([x.std() / np.sqrt(len(x))])
    )
    found = one(value=values, method="studentized", n_resamples=40_000)
    assert (found.low, found.high) == pytest.approx(expected.ravel(), abs=0.15 * found.standard_error)


def test_nested_studentizing_agrees_with_the_closed_form():
    fields = make("binary", rows=150) | {"method": "studentized", "n_resamples": 3000}
    closed, nested = (one(**fields, metrics=[name]) for name in ("accuracy", "recall_micro"))
    assert nested.method == "studentized"
    assert (nested.low, nested.high) == pytest.approx(
        (closed.low, closed.high), abs=0.3 * closed.standard_error
    )


def test_closed_forms_match_scipy():
    columns = make("regression")
    error = columns["y_pred"] - columns["y_true"]
    mean, pearson, median = evaluate(
        **columns, metrics=["mean_error", "pearson", "median_absolute_error"]
    ).estimates
    for found, expected in [
        (mean, stats.ttest_1samp(error, 0)),
        (pearson, stats.pearsonr(columns["y_true"], columns["y_pred"])),
        (median, stats.quantile_test(abs(error))),
    ]:
        assert (found.analytic.low, found.analytic.high) == pytest.approx(expected.confidence_interval())


def test_twelve_correct_predictions():
    found = one(y_true=[0, 1] * 6, y_pred=[0, 1] * 6, metrics=["accuracy"])
    assert (found.low, found.high) == pytest.approx((0.7575, 1), abs=5e-5)


@pytest.mark.parametrize("method", ["auto", "bca"])
def test_a_median_with_a_flat_jackknife(method):
    result = evaluate(
        y_true=[0.0] * 7, y_pred=[1, 2, 2, 2, 2, 2, 9], metrics=["median_absolute_error"], method=method
    )
    found = result.estimates[0]
    assert (found.low, found.high, found.method) == (1, 9, "order_statistics")
    assert ("method_replaced" in codes(result)) == (method == "bca")


def test_bca_on_a_million_rows():
    found = one(y_true=np.ones(10**6, int), y_pred=np.arange(10**6) % 2, metrics=["accuracy"], method="bca")
    assert (found.low, found.high, found.method) == (
        pytest.approx(0.499, abs=1e-4),
        pytest.approx(0.501, abs=1e-4),
        "bca",
    )


def test_resamples_with_one_class_are_counted():
    scores = [0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.7, 0.6, 0.9]
    result = evaluate(y_true=[0] * 8 + [1] * 2, y_score=scores, metrics=["roc_auc"])
    assert result.estimates[0].estimate == 0.9375
    assert result.estimates[0].bootstrap.n_valid == pytest.approx(10_000 * (1 - 0.8**10), abs=130)
    assert result.replicates()["model/roc_auc"].null_count() == 10_000 - result.estimates[0].bootstrap.n_valid
    assert "undefined_resamples" in codes(result)


@pytest.mark.parametrize("method", ["auto", "delong", "normal", "basic", "bca", "studentized"])
def test_an_auc_stays_in_range(method):
    fields = {"y_true": [0, 0, 0, 1, 1, 1], "y_score": [0.1, 0.2, 0.6, 0.5, 0.8, 0.9], "n_resamples": 500}
    found = one(**fields, metrics=["roc_auc"], method=method)
    assert 0 <= found.low < found.high <= 1


def test_reversed_scores_are_never_flipped():
    result = evaluate(y_true=[0, 0, 0, 1, 1, 1], y_score=[0.9, 0.8, 0.4, 0.5, 0.2, 0.1], metrics=["roc_auc"])
    assert result.estimates[0].estimate == pytest.approx(1 / 9)
    assert "reversed_scores" in codes(result)


def test_a_constant_score():
    result = evaluate(
        y_true=[1] * 10 + [0] * 90, y_score=[0.3] * 100, metrics=["average_precision", "roc_auc"]
    )
    assert [e.estimate for e in result.estimates] == pytest.approx([0.1, 0.5])


def test_a_macro_average_keeps_its_classes():
    truth, predicted = ["cat"] * 48 + ["dog"] * 50 + ["fox"] * 2, ["cat"] * 48 + ["dog"] * 52
    result = evaluate(y_true=truth, y_pred=predicted, metrics=["f1_macro"], per_class=True)
    assert result.replicates()["model/f1_macro"].max() < 2 / 3
    assert all(0 <= e.low <= e.estimate <= e.high <= 1 for e in result.estimates)


def test_a_macro_interval_does_not_rest_on_a_few_resamples():
    rng = np.random.default_rng(0)
    truth = np.concatenate([np.arange(15), rng.integers(15, 18, 200)])
    predicted = np.where(rng.random(215) < 0.7, truth, rng.integers(18, size=215))
    found = one(
        y_true=truth,
        y_pred=predicted,
        metrics=["balanced_accuracy"],
        labels=list(range(18)),
        n_resamples=2000,
    )
    assert found.bootstrap.n_valid < 10
    per_class = np.sqrt(15 * 0.7 * 0.3) / 18  # each singleton is one coin
    assert 3 * per_class < found.high - found.low < 6 * per_class


def test_an_undefined_metric_is_null_with_a_reason():
    result = evaluate(y_true=[0, 1, 1], y_pred=[0, 0, 0], metrics=["precision"])
    assert (result.estimates[0].estimate, result.estimates[0].low) == (None, None)
    assert "undefined_metric" in codes(result)
    assert "NaN" not in result.model_dump_json()


def warning_cases():
    rng = np.random.default_rng(2)
    noise, drifting = rng.standard_normal(400), signal.lfilter([1], [1, -0.8], rng.standard_normal(400))
    return {
        "small_class": {"y_true": np.arange(400) < 4, "y_pred": noise > 1},
        "few_clusters": {"value": noise, "cluster": np.arange(400) % 8},
        "heavy_tails": {"value": np.exp(3 * noise)},
        "too_few_resamples": {"value": noise, "n_resamples": 2000, "confidence_level": 0.999},
        "design_assumed": {"value": drifting},
        "no_variation": {"value": np.full(40, 2.5)},
    }


@pytest.mark.parametrize(("code", "fields"), warning_cases().items())
def test_each_warning_fires(code, fields):
    assert code in codes(evaluate(**fields))


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression", "scores"])
def test_ordinary_data_gets_no_warning(task):
    assert evaluate(**make(task, rows=800)).warnings == []


def test_clusters_widen_the_interval_and_copies_add_nothing():
    values = np.random.default_rng(0).standard_normal(60)
    single, copied = one(value=values), one(value=np.repeat(values, 8), cluster=np.repeat(np.arange(60), 8))
    assert (copied.low, copied.high) == pytest.approx((single.low, single.high), abs=0.01)


def test_weights_change_the_metric_and_not_the_sample_size():
    columns = make("binary")
    plain, heavy = (
        one(**columns, metrics=["accuracy"], **more) for more in ({}, {"weight": np.full(90, 1000.0)})
    )
    assert (heavy.n, heavy.low, heavy.high) == pytest.approx((90, plain.low, plain.high), abs=0.005)


def test_counts_stand_for_rows():
    found = one(
        y_true=[1, 1], y_pred=[1, 0], count=[850_000_000, 150_000_000], metrics=["accuracy"], method="wilson"
    )
    assert (found.low, found.high) == pytest.approx(proportion_confint(85e7, 1e9, method="wilson"))
    assert found.bootstrap.std == pytest.approx(np.sqrt(0.85 * 0.15 / 1e9), rel=0.03)


def test_curves_match_scikit_learn_inside_their_bands():
    columns = make("binary", rows=300)
    y, score = columns["y_true"], columns["y_score"]
    roc, pr, calibrated = evaluate(**columns, curves=["roc", "precision_recall", "calibration"]).curves
    fpr, tpr, _ = sk.roc_curve(y, score, drop_intermediate=False)
    np.testing.assert_allclose(roc.y, np.interp(roc.x, fpr, tpr), atol=1e-9)
    precision, recall, _ = sk.precision_recall_curve(y, score)
    np.testing.assert_allclose(pr.y[1:], [precision[recall >= x - 1e-9][-1] for x in pr.x[1:]])
    np.testing.assert_allclose(
        (calibrated.y, calibrated.x), calibration.calibration_curve(y, score, n_bins=10, strategy="uniform")
    )
    for curve in (roc, pr, calibrated):
        assert all(
            0 <= a <= b <= c <= 1 and a < c for a, b, c in zip(curve.low, curve.y, curve.high, strict=True)
        )


def test_a_curve_for_each_class():
    result = evaluate(**make("multiclass"), curves=["roc", "calibration"], n_resamples=100)
    assert [(curve.name, curve.label) for curve in result.curves] == [
        *(("roc", k) for k in range(4)),
        ("calibration", None),
    ]


def test_a_long_step_down_from_the_only_end_of_a_range_stays_finite_and_in_order():
    link = RangeLink(0.3, -np.inf, 1)  # the logarithm of the distance from 1
    for distance in (-1, -25.7, -26, -40):
        assert link.step(distance) == pytest.approx(1 - 0.7 * np.exp(-distance / 0.7))
    assert link.step(-1e4) == -np.inf


@pytest.mark.parametrize("df", range(1, 12))
def test_no_critical_value_short_of_the_centre_is_zero(df):
    assert critical(two_sided_p(1e-9), df) > 0


def test_a_weighted_curve_of_no_positives_has_no_band():
    given = {"y_true": [0, 0, 0], "y_score": [0.2, 0.6, 0.4], "weight": [1, 2, 3]}
    (curve,) = booteval.evaluate(**given, metrics=["accuracy"], positive_label=1, curves=["roc"]).curves
    assert not any(curve.low)


def test_a_macro_average_over_labels_that_are_only_predicted():
    rows = {"y_true": np.zeros((8, 2), int), "y_pred": np.eye(8, 2, dtype=int)}
    (found,) = booteval.evaluate(**rows, task="multilabel", metrics=["f1_macro"]).estimates
    assert found.low == found.estimate == 0 < found.high
