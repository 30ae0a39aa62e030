"""The allow-list, Python objects, failing fits and inner splits."""

import threading
import warnings

import numpy as np
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.ensemble import BaggingRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor

from booteval import InputError, out_of_bag
from booteval.jobs.out_of_bag.estimators.catalogue import catalogue, estimator_class
from booteval.jobs.out_of_bag.estimators.fit_warnings import collected_warnings

QUICK = {"n_estimators": 3, "max_iter": 5, "cv": 2, "k": 2, "n_quantiles": 10, "Cs": 2, "percentile": 50}


def spec(name, **params):
    return {"type": name, "params": params}


@pytest.mark.parametrize("info", catalogue(), ids=lambda info: info.type)
def test_every_listed_estimator_runs(binary, regression, info):
    if not info.available:
        pytest.skip("the boosting extra is not installed")
    names = {parameter.name for parameter in info.parameters}
    step = spec(info.type, **{key: value for key, value in QUICK.items() if key in names})
    if info.family == "selection" and "estimator" in names:
        step["params"]["estimator"] = spec("LogisticRegression")
    if info.family == "search":
        step["params"]["estimator"] = spec("LogisticRegression")
        step["params"] |= {"param_grid": {"C": [0.1, 1]}} if info.role == "search" else {"thresholds": 5}
    elif info.role != "transformer":
        assert estimator_class(info.type)().__sklearn_tags__().estimator_type == info.role
    x, y = regression if info.role == "regressor" else binary
    data = {"x": np.abs(x), "kind": ["a", "b"] * (len(y) // 2), "target": np.abs(y)}
    estimator = [step, spec("LogisticRegression")] if info.role == "transformer" else step
    result = out_of_bag(data, estimator=estimator, n_resamples=2)
    assert result.resamples.used == 2
    assert result.estimates[0].estimate is not None
    assert not [w for w in result.warnings if "FutureWarning" in w.message]
    if info.role == "classifier":  # labels that are read off the scores are the estimator's own
        labels = out_of_bag(data, estimator=estimator, n_resamples=2, metrics="accuracy")
        assert labels.estimates[0] == result.estimates[0]


@pytest.mark.parametrize(
    ("estimator", "words"),
    [
        (spec("LogisticRegresion"), "Did you mean 'LogisticRegression'"),
        (spec("os.system"), "Unknown estimator"),
        (spec("Pipeline", memory="cache"), "Unknown estimator"),
        (spec("RandomForestClassifier", n_jobs=4), "takes no 'n_jobs'"),
        (spec("RandomForestClassifier", random_state=4), "job's seed"),
        (spec("RandomForestClassifier", n_estimators=10**6), "between 0 and 5,000"),
        (spec("BaggingClassifier", estimator__max_depth=1), "takes no"),
        (spec("BaggingClassifier", estimator="sklearn.svm.SVC"), "inner estimator"),
        (spec("BaggingClassifier", estimator=spec("PCA")), "no classifier"),
        (
            spec(
                "BaggingClassifier",
                estimator=spec(
                    "BaggingClassifier", estimator=spec("BaggingClassifier", estimator=spec("SVC"))
                ),
            ),
            "nest",
        ),
        (spec("MLPClassifier", hidden_layer_sizes=[10**5]), "between 0 and 2,048"),
        (spec("MLPClassifier", hidden_layer_sizes=[4] * 20), "1 to 8 numbers"),
        (spec("KNeighborsClassifier", metric="pyfunc"), "one of"),
        (spec("LogisticRegression", C=-1), "'C' parameter"),
        (spec("LogisticRegression", C={"a": 1}), "single finite number"),
        (spec("LogisticRegression", class_weight={"7": 2}), "not among the labels"),
        (spec("StandardScaler"), "followed by one classifier"),
        ([spec("SVC"), spec("SVC")], "followed by one classifier"),
        ([spec("RFE"), spec("SVC")], "needs the parameter 'estimator'"),
        ([spec("PolynomialFeatures", degree=5)] * 3 + [spec("SVC")], "exceed the limit"),
    ],
)
def test_unsafe_or_wrong_specs_are_refused(binary, estimator, words):
    with pytest.raises(InputError, match=words):
        out_of_bag(binary[0], target=binary[1], estimator=estimator)


def test_boosters_take_no_free_text(binary):
    pytest.importorskip("lightgbm")
    with pytest.raises(InputError, match="must be a number"):
        out_of_bag(binary[0], target=binary[1], estimator=spec("LGBMClassifier", num_leaves="3 verbose=9"))


def test_class_weights_and_thresholds_follow_the_labels(binary):
    x, y = binary
    labels = np.array(["sick", "well"])[y]
    weighted = spec("LogisticRegression", class_weight={"sick": 9})
    fields = {"target": labels, "positive_label": "sick", "metrics": "recall", "n_resamples": 2}
    expected = LogisticRegression(class_weight={"sick": 9, "well": 1}).fit(x, labels).predict(x)
    assert out_of_bag(x, estimator=weighted, **fields).estimates[0].apparent == np.mean(
        expected[y == 0] == "sick"
    )
    chances = GaussianNB().fit(x, labels).predict_proba(x)[:, 0]
    cut = out_of_bag(x, estimator=spec("GaussianNB"), threshold=0.8, **fields)
    assert cut.estimates[0].apparent == np.mean(chances[y == 0] >= 0.8)


@pytest.mark.parametrize("estimator", [spec("LogisticRegression"), spec("LinearSVC"), spec("GaussianNB")])
def test_the_order_of_labels_changes_nothing(binary, three_classes, estimator):
    for (x, y), metric in ((binary, "roc_auc"), (three_classes, "roc_auc_ovr")):
        fields = {"estimator": estimator, "metrics": ["accuracy", metric], "n_resamples": 4}
        names = np.array(["b", "c", "a"])
        plain = out_of_bag(x, target=y, **fields)
        listed = out_of_bag(x, target=names[y], labels=names[: y.max() + 1][::-1], **fields)
        assert [e.estimate for e in listed.estimates] == pytest.approx(
            [e.estimate for e in plain.estimates], abs=1e-3
        )


def test_a_class_missing_from_a_resample_is_never_predicted(three_classes):
    x, y = three_classes
    resamples = [np.flatnonzero(y != 0), np.flatnonzero(y != 1)]
    result = out_of_bag(
        x, target=y, estimator=spec("LogisticRegression"), resamples=resamples, metrics=["accuracy", "brier"]
    )
    assert result.estimates[0].leave_one_out == 0
    assert result.estimates[1].leave_one_out > 1.5


class Mean:
    """As plain as an estimator can be."""

    def __init__(self, fails=lambda rows: False):
        self.fails = fails

    def fit(self, x, y):
        if self.fails(len(np.unique(y))):
            raise RuntimeError("too few\n  rows")
        warnings.warn("careful", stacklevel=1)
        self.mean = y.mean()

    def predict(self, x):
        return np.full(len(x), self.mean)


def test_failures_on_some_resamples_are_counted_and_explained(regression, draw):
    x, y = regression
    resamples = draw(len(y), 30)
    failing = sum(len(set(rows)) < 44 for rows in resamples)
    result = out_of_bag(x, target=y, estimator=Mean(lambda rows: rows < 44), resamples=resamples)
    messages = {w.code: w.message for w in result.warnings}
    assert 0 < failing == result.resamples.skipped == 30 - result.estimates[0].out_of_bag.n_valid
    assert f"{failing} of them with RuntimeError: too few rows" in messages["fit_failures"]
    assert [w.code for w in result.warnings].count("estimator_warning") == 1


@pytest.mark.parametrize(
    ("fails", "where"), [(lambda rows: True, "full data"), (lambda rows: rows < 70, "any resample")]
)
def test_a_model_that_cannot_be_fitted_fails_the_job(regression, fails, where):
    with pytest.raises(InputError, match=f"{where}.*too few rows"):
        out_of_bag(regression[0], target=regression[1], estimator=Mean(fails), n_resamples=5)


class Memory(RegressorMixin, BaseEstimator):
    """Fails when it is scored on a value of the first feature that it was trained on."""

    def __init__(self, unused=0):
        self.unused = unused

    def fit(self, x, y):
        self.seen_ = x[:, 0]
        return self

    def predict(self, x):
        return np.zeros(len(x))

    def score(self, x, y):
        assert not np.isin(x[:, 0], self.seen_).any()
        return 0.0


@pytest.mark.parametrize("design", ["rows", "clusters", "nested"])
def test_inner_splits_keep_copies_and_clusters_together(regression, design):
    x, y = regression
    search, fields = GridSearchCV(Memory(), {"unused": [0]}, cv=3, error_score="raise"), {}
    if design == "clusters":
        fields["cluster"] = x[:, 0] = np.arange(len(y)) % 14
    if design == "nested":
        search = BaggingRegressor(search, n_estimators=2, bootstrap=False, max_samples=0.9)
    assert out_of_bag(x, target=y, estimator=search, n_resamples=3, **fields).resamples.used == 3


def test_a_search_does_not_learn_to_memorise_noise(rng):
    x, y = rng.standard_normal((2, 120, 1))
    search = GridSearchCV(KNeighborsRegressor(), {"n_neighbors": [1, 30]}, cv=3)
    result = out_of_bag(x, target=y[:, 0], estimator=search, n_resamples=4, metrics="mse")
    assert result.estimates[0].out_of_bag.high < 1.6


def test_warnings_are_collected_per_thread_and_the_filters_restored():
    before, both_inside, caught = list(warnings.filters), threading.Barrier(2), {}

    def fit(name):
        with collected_warnings() as caught[name]:
            both_inside.wait()
            warnings.warn(name, stacklevel=1)

    threads = [threading.Thread(target=fit, args=name) for name in "ab"]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, threads))
    assert caught == {"a": {"UserWarning": "a"}, "b": {"UserWarning": "b"}}
    assert warnings.filters == before
