"""The estimates against R, against scikit-learn loops, and on inputs that other tools get wrong."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import GaussianNB

import booteval
from booteval import InputError, out_of_bag
from booteval.jobs.out_of_bag.estimates import blend
from booteval.metrics.registry import REGISTRY

LOGISTIC = {"type": "LogisticRegression"}
ONE_NN = {"type": "KNeighborsClassifier", "params": {"n_neighbors": 1}}


def sonar(reference_dir, **fields):
    resamples = np.loadtxt(reference_dir / "sonar_resamples.csv", delimiter=",", dtype=int)
    return out_of_bag(reference_dir / "sonar.csv", target="Class", resamples=resamples, **fields).estimates


@pytest.mark.parametrize(
    ("name", "estimator"), [("lda", {"type": "LinearDiscriminantAnalysis"}), ("knn1", ONE_NN)]
)
def test_sonar_matches_ipred(reference_dir, reference, name, estimator):
    expected = reference["sonar"]["results"][0]["values"][name]
    error, accuracy = sonar(reference_dir, estimator=estimator, metrics=["error_rate", "accuracy"])
    assert error.leave_one_out == pytest.approx(expected["loo_bootstrap_error"], abs=1e-9)
    assert error.estimate == error.point632_plus == pytest.approx(expected["error_632plus"], abs=1e-9)
    assert error.point632 == pytest.approx(expected["derived"]["error_632"], abs=1e-9)
    assert error.apparent == pytest.approx(expected["derived"]["apparent_error"], abs=1e-9)
    assert error.no_information == pytest.approx(expected["derived"]["no_information_error"], abs=1e-9)
    assert (accuracy.estimate, accuracy.low) == pytest.approx((1 - error.estimate, 1 - error.high))


def test_sonar_optimism_matches_rms(reference_dir, reference):
    expected = reference["sonar"]["results"][2]["values"]
    auc, brier, slope = sonar(
        reference_dir,
        estimator={"type": "LogisticRegression", "params": {"C": "inf", "max_iter": 1000}},
        features=[f"V{j}" for j in range(6, 61, 6)],
        positive_label="M",
        metrics=["roc_auc", "brier", "calibration_slope"],
    )
    assert auc.optimism_corrected == pytest.approx(expected["auc_corrected"], abs=0.005)
    assert brier.optimism_corrected == pytest.approx(expected["brier_corrected"], abs=0.005)
    assert slope.optimism_corrected == pytest.approx(expected["slope_corrected"], abs=0.03)


def test_the_tutorial_file(reference_dir):
    result = out_of_bag(
        reference_dir / "tutorial_oob.csv", target="Target", estimator=LOGISTIC, metrics="accuracy"
    )
    (accuracy,) = result.estimates
    assert accuracy.apparent == 0.88
    assert accuracy.out_of_bag.mean == pytest.approx(0.879, abs=0.005)
    assert accuracy.out_of_bag.std == pytest.approx(0.044, abs=0.004)
    assert (accuracy.out_of_bag.low, accuracy.out_of_bag.high) == pytest.approx((0.79, 0.96), abs=0.012)
    assert result.resamples.out_of_bag_share == pytest.approx(0.366, abs=0.003)
    assert (result.resamples.requested, result.resamples.used, result.warnings) == (1000, 1000, [])


@pytest.mark.parametrize(
    ("metric", "score", "row_loss"),
    [
        ("accuracy", sk.accuracy_score, lambda y, p: y == p),
        ("f1", sk.f1_score, None),
        ("mcc", sk.matthews_corrcoef, None),
        ("roc_auc", sk.roc_auc_score, None),
        ("average_precision", sk.average_precision_score, None),
        ("brier", sk.brier_score_loss, lambda y, p: (y - p) ** 2),
        ("mse", sk.mean_squared_error, lambda y, p: (y - p) ** 2),
        ("mae", sk.mean_absolute_error, lambda y, p: abs(y - p)),
        ("rmse", sk.root_mean_squared_error, None),
        ("r2", sk.r2_score, None),
    ],
)
def test_weighted_estimates_equal_a_plain_loop(binary, regression, draw, rng, metric, score, row_loss):
    needs, numeric = REGISTRY[metric].reads.output, "regression" in REGISTRY[metric].reads.tasks
    (x, y), model = (regression, Ridge()) if numeric else (binary, GaussianNB())
    n, weight, resamples = len(y), rng.uniform(0.5, 2, len(y)), draw(len(y), 7)

    def predict(rows):
        model.fit(x[rows], y[rows])
        return model.predict(x) if needs == "y_pred" else model.predict_proba(x)[:, 1]

    def on(rows, predictions):
        return score(y[rows], predictions[rows], sample_weight=weight[rows])

    every = np.arange(n)
    full, fits = predict(every), np.array([predict(rows) for rows in resamples])
    out = np.array([~np.isin(every, rows) for rows in resamples])
    seen = out.any(axis=0)
    scores = [on(rows, fit) for rows, fit in zip(out, fits, strict=True)]
    optimism = np.mean([on(rows, fit) - on(every, fit) for rows, fit in zip(resamples, fits, strict=True)])
    averaged = (fits * out).sum(axis=0) / np.maximum(out.sum(axis=0), 1)
    leave_one_out = np.mean(scores)
    if row_loss:
        losses = (row_loss(y, fits) * out).sum(axis=0)[seen] / out.sum(axis=0)[seen]
        leave_one_out = np.average(losses, weights=weight[seen])

    result = out_of_bag(x, target=y, weight=weight, estimator=model, resamples=resamples, metrics=metric)
    (found,) = result.estimates
    assert result.replicates()["out_of_bag"].to_list() == pytest.approx(scores)
    assert found.apparent == pytest.approx(on(every, full))
    assert found.leave_one_out == pytest.approx(leave_one_out)
    assert found.point632 == pytest.approx(0.368 * found.apparent + 0.632 * leave_one_out)
    assert found.optimism_corrected == pytest.approx(found.apparent - optimism)
    assert found.bagged == pytest.approx(
        on(seen, averaged > 0.5 if needs == "y_pred" and not numeric else averaged)
    )
    all_pairs = score(np.repeat(y, n), np.tile(full, n), sample_weight=np.outer(weight, weight).ravel())
    assert found.no_information == pytest.approx(all_pairs, abs=1e-9)


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_every_metric_has_an_interval_in_its_range(binary, three_classes, regression, task):
    x, y = {"binary": binary, "multiclass": three_classes, "regression": regression}[task]
    names = [
        name
        for name, metric in REGISTRY.items()
        if task in metric.reads.tasks and metric.family != "forecasts"
    ]
    estimator = {"type": "Ridge"} if task == "regression" else LOGISTIC
    result = out_of_bag(
        x, target=y, estimator=estimator, metrics=names, per_class=task != "regression", n_resamples=30
    )
    assert len(result.estimates) >= len(names) > 8
    for found in result.estimates:
        metric = REGISTRY[found.metric.partition("(")[0]]
        assert metric.scale.low <= found.low <= found.estimate <= found.high <= metric.scale.high, (
            found.metric
        )
        assert None not in (found.no_information, found.optimism_corrected, found.bagged), found.metric


@given(*[st.floats(0, 1)] * 3, st.sampled_from(["accuracy", "error_rate"]))
def test_point632_plus_lies_among_its_parts(apparent, leave_one_out, no_information, name):
    found = blend(REGISTRY[name], apparent, leave_one_out, no_information)
    assert 0 <= found.relative_overfitting <= 1
    ends = sorted([apparent, leave_one_out])
    assert ends[0] - 1e-12 <= found.point632_plus <= ends[1] + 1e-12


@pytest.mark.parametrize("estimator", [ONE_NN, {"type": "DummyClassifier"}])
def test_alternating_labels_stay_in_range(estimator):
    data = {"x": range(20), "target": [0, 1] * 10}
    result = out_of_bag(data, estimator=estimator, metrics="accuracy", n_resamples=40)
    assert 0 <= result.estimates[0].low < result.estimates[0].point632_plus < result.estimates[0].high <= 1


def test_auc_of_noise_is_near_a_half(rng):
    fields = {"estimator": LOGISTIC, "metrics": "roc_auc", "n_resamples": 100}
    noise = [(rng.standard_normal((100, 5)), rng.integers(2, size=100)) for _ in range(25)]
    values = [out_of_bag(x, target=y, **fields).estimates[0].estimate for x, y in noise]
    assert np.mean(values) == pytest.approx(0.5, abs=0.03)
    assert 0.3 < min(values) < max(values) < 0.7


def test_no_information_error_of_four_rows():
    fit = {"y_pred": [0, 0, 1, 1]}
    result = out_of_bag(
        target=[0, 0, 0, 1],
        resamples=[[0, 0, 1, 3], [1, 2, 3, 3]],
        predictions={"full": fit, "resamples": [fit, fit]},
        metrics="error_rate",
    )
    assert result.estimates[0].no_information == 0.5


def test_a_perfect_model_has_a_real_interval():
    y = np.arange(40) % 2
    result = out_of_bag(
        {"x": y * 4.0 + np.arange(40) / 40, "target": y}, estimator=LOGISTIC, metrics=["accuracy", "roc_auc"]
    )
    assert [(e.estimate, e.high) for e in result.estimates] == [(1, 1), (1, 1)]
    assert all(0.75 < e.low < 0.95 for e in result.estimates)


def test_undefined_resamples_are_counted_per_metric():
    data = {"x": [0.1, 0.5, 0.2, 0.9, 0.7], "target": [0, 0, 0, 1, 1]}
    resamples = [[0, 1, 2, 3, 4], [0, 0, 1, 1, 2], [0, 1, 3, 4, 4], [0, 0, 1, 3, 3], [1, 2, 2, 4, 4]]
    result = out_of_bag(data, estimator=LOGISTIC, resamples=resamples, metrics=["accuracy", "roc_auc"])
    assert (result.resamples.used, result.resamples.skipped) == (3, 2)
    assert [e.out_of_bag.n_valid for e in result.estimates] == [3, 2]
    assert {"skipped_resamples", "fit_failures", "undefined_resamples"} <= {w.code for w in result.warnings}


def test_heavy_tails_are_named(regression):
    x, y = regression
    plain, outlier = (
        out_of_bag(x, target=target, estimator=Ridge()) for target in (y, np.append(y[:-1], 30))
    )
    assert (plain.warnings, [w.code for w in outlier.warnings]) == ([], ["heavy_tails"])


def test_named_methods(binary):
    x, y = binary
    auto, percentile, normal = (
        out_of_bag(x, target=y, estimator=LOGISTIC, metrics="accuracy", method=method)
        for method in ("auto", "percentile", "normal")
    )
    spread, found = auto.estimates[0].out_of_bag, normal.estimates[0]
    assert (percentile.estimates[0].low, percentile.estimates[0].high) == (spread.low, spread.high)
    assert found.high - found.estimate == pytest.approx(1.959964 * found.standard_error)


def test_per_row_output(regression, draw):
    x, y = regression
    resamples = draw(len(y), 5)
    fits = np.array([Ridge().fit(x[rows], y[rows]).predict(x) for rows in resamples])
    left_out = np.ma.array(fits, mask=[np.isin(np.arange(len(y)), rows) for rows in resamples])
    rows = out_of_bag(x, target=y, estimator=Ridge(), resamples=resamples).per_row()
    assert rows["times_out_of_bag"].to_list() == left_out.count(axis=0).tolist()
    assert rows["prediction"].null_count() == (left_out.count(axis=0) == 0).sum() > 0
    expected = {
        "prediction": left_out.mean(0),
        "loss": ((left_out - y) ** 2).mean(0),
        "disagreement": left_out.std(0),
    }
    for name, values in expected.items():
        np.testing.assert_allclose(rows[name].to_numpy(), values.filled(np.nan), atol=1e-6)


def test_a_score_of_zero_without_information_shows_no_rounding(pytestconfig):
    result = booteval.out_of_bag(
        pytestconfig.rootpath / "examples/patients.csv",
        target="readmitted",
        positive_label="yes",
        estimator=[{"type": "StandardScaler"}, {"type": "LogisticRegression"}],
        metrics=["calibration_slope", "mcc"],
        n_resamples=20,
    )
    assert [each.no_information for each in result.estimates] == [0, 0]


@pytest.mark.parametrize("name", [name for name, metric in REGISTRY.items() if metric.family == "forecasts"])
def test_metrics_of_forecasts_are_refused(regression, name):
    x, y = regression
    with pytest.raises(InputError, match=f"{name} needs a forecast's"):
        out_of_bag(x, target=y, estimator={"type": "Ridge"}, metrics=[name])
