"""Whole jobs: comparisons, gates, chunks, bad input and a sample of the coverage study."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from benchmarks import oob_coverage
from booteval import InputError, Limits, out_of_bag
from booteval.api.results import presentable
from booteval.jobs import kinds
from booteval.jobs.steps import SUM, merge
from booteval.schema.out_of_bag import OutOfBagRequest
from booteval.tables.inline import from_python
from booteval.tables.summary import summarize
from booteval.tables.table import INLINE

LOGISTIC = {"type": "LogisticRegression"}
GOOD = {"estimator": LOGISTIC}
USELESS = {"estimator": {"type": "LogisticRegression", "params": {"C": 1e-6}}}


def plan(data, **fields):
    return kinds.plan(OutOfBagRequest(**fields), {INLINE: from_python(data, Limits())}, Limits())


def test_algorithms_are_compared_on_shared_resamples(binary):
    x, y = binary
    models = {"old": USELESS, "new": GOOD, "same": USELESS}
    result = out_of_bag(x, target=y, models=models, metrics="accuracy")
    (old, new, _), (better, same) = result.estimates, result.comparisons
    assert (better.model, better.baseline) == ("new", "old")
    assert better.difference == pytest.approx(new.estimate - old.estimate, abs=0.002)  # neither memorises
    assert 0 < better.simultaneous_low < better.low < better.difference < better.high
    assert better.p_adjusted == pytest.approx(2 * better.p_value)
    assert (same.difference, same.p_value) == (0, 1)
    assert same.low < 0 < same.high
    assert [(rank.model, rank.rank) for rank in result.ranking] == [("new", 1), ("old", 2), ("same", 2)]
    assert result.ranking[0].chance_first > 0.95

    scores = result.replicates()["out_of_bag"].to_numpy().reshape(3, -1)
    share = result.resamples.out_of_bag_share
    variance = np.var(scores[1] - scores[0], ddof=1) * (1 / 1000 + share / (1 - share))  # Nadeau and Bengio
    assert variance / 3 < better.standard_error**2 <= variance * (1 + 1e-9)

    swapped = out_of_bag(x, target=y, models=models, metrics="accuracy", baseline="new").comparisons[0]
    assert (swapped.low, swapped.p_value) == pytest.approx((-better.high, better.p_value))


@pytest.mark.parametrize(("noise", "ratio"), [(0, 1), (1, 0.6)])
def test_the_noise_of_single_fits_counts_less_than_the_rows(rng, draw, noise, ratio):
    """The challenger errs either on the same rows in every fit, or on new ones each time."""
    y, errors = np.zeros(200), rng.standard_normal((401, 200))
    fits = [{"y_pred": row} for row in (errors if noise else np.tile(errors[0], (401, 1)))]
    models = {
        "exact": {"predictions": {"full": {"y_pred": y}, "resamples": [{"y_pred": y}] * 400}},
        "noisy": {"predictions": {"full": fits[0], "resamples": fits[1:]}},
    }
    result = out_of_bag(target=y, models=models, resamples=draw(200, 400), metrics="mae")
    found = result.comparisons[0].standard_error / result.estimates[1].standard_error
    assert found == pytest.approx(ratio, abs=0.03)


@pytest.mark.parametrize(
    ("rule", "verdict"),
    [
        ({"metric": "roc_auc", "at_least": 0.6}, "pass"),
        ({"metric": "accuracy", "at_least": 0.99}, "fail"),
        ({"metric": "accuracy", "at_least": 0.78}, "inconclusive"),
        ({"metric": "brier", "versus_baseline": "better"}, "pass"),
        ({"metric": "brier", "versus_baseline": "better", "margin": 0.3}, "fail"),
    ],
)
def test_gates(binary, rule, verdict):
    models = {"old": USELESS, "new": GOOD}
    result = out_of_bag(
        binary[0], target=binary[1], models=models, baseline="old", gate=[rule], n_resamples=200
    )
    assert (result.verdict, [outcome.model for outcome in result.gate]) == (verdict, ["new"])
    assert (result.gate[0].rules[0].rows_needed is not None) == (verdict == "inconclusive")


def test_any_plan_can_run_any_chunk_in_any_order(binary):
    data = {"x": binary[0], "target": binary[1]}
    models = {
        "forest": {"estimator": {"type": "RandomForestClassifier", "params": {"n_estimators": 3}}},
        "linear": GOOD,
    }
    fields = {"models": models, "n_resamples": 14, "cross_validation": 3, "feature_importance": True}
    first = plan(data, **fields)
    assert len(first.chunk_sizes) >= 8
    assert sum(first.chunk_sizes) == 14
    chunks = [plan(data, **fields).run(index) for index in reversed(range(len(first.chunk_sizes)))]
    assert all(array.dtype.kind in "biufU" for chunk in chunks for array in chunk.values())
    found = first.finish(merge(reversed(chunks))).result
    assert presentable(found) == out_of_bag(data, **fields) != out_of_bag(data, **fields, seed=1)


def test_a_chunk_holds_nothing_per_row_and_resample(rng):
    data = {"x": rng.standard_normal(3000), "target": rng.integers(2, size=3000)}
    small = plan(data, estimator=LOGISTIC, n_resamples=400)
    chunk = small.run(1)
    assert (
        max(array.size for key, array in chunk.items() if not key.startswith(SUM))
        <= 18 * small.chunk_sizes[1]
    )
    assert max(array.size for array in chunk.values()) <= 2 * 3000


def test_check_names_the_columns_to_load():
    summaries = {"ds_1": summarize(from_python({"a": [1], "b": [1], "Site": [1], "Target": [1]}, Limits()))}
    request = OutOfBagRequest(dataset="ds_1", estimator=LOGISTIC, features=["b"], cluster="site")
    assert kinds.check(request, summaries, Limits()) == {"ds_1": ["Target", "Site", "b"]}


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"target": "outcome"}, "no column 'outcome'"),
        ({"features": ["target"]}, "cannot be a feature"),
        ({"metrics": "mse"}, "is a classifier, but the rest of the request is for a regression"),
        ({"task": "multilabel"}, "not multilabel"),
        ({"method": "percentil"}, "percentile"),
        ({"target": [1] * 6}, "one class"),
        ({"target": [0.5, 1, 2, 3, 4, 5]}, "or a regressor"),
        ({"target": [None] * 6}, "empty in every row"),
        ({"target": list("ababab"), "metrics": "f1"}, "positive_label"),
        ({"estimator": {"type": "LinearSVC"}, "metrics": "log_loss"}, "CalibratedClassifierCV"),
        ({"estimator": None}, "Set estimator"),
        ({"cluster": "x"}, "left as a feature"),
        ({"gate": [{"metric": "f1", "at_least": 0.5, "every_slice": True}]}, "needs slices"),
        ({"n_resamples": 10**8}, "exceed the limit"),
    ],
)
def test_bad_input_names_its_cause(fields, words):
    with pytest.raises(InputError, match=words):
        out_of_bag({"x": [1, 2, 3, 4, 5, 6], "target": [0, 1] * 3}, **{"estimator": LOGISTIC} | fields)


def test_a_job_that_would_take_too_long_is_refused(rng):
    data = {"x": rng.standard_normal((5000, 20)), "target": rng.integers(2, size=5000)}
    with pytest.raises(InputError, match="estimated seconds"):
        plan(data, estimator={"type": "RandomForestClassifier", "params": {"n_estimators": 5000}})


def test_a_sample_of_the_coverage_study():
    setting = oob_coverage.Setting(("logistic", "shrunk_logistic"), 100, 1.5)
    rows = list(oob_coverage.study(setting, repeats=50))
    assert len(rows) == 6
    assert np.mean([row["coverage"] for row in rows]) >= 0.92
    assert np.median([row["width"] / row["percentile_width"] for row in rows]) < 0.9


def test_a_comparison_does_not_rest_on_the_optimism_of_a_model_that_memorises():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=22_000)
    x = rng.normal(size=(22_000, 5)) + np.outer(y, 1.4 * 0.7 ** np.arange(5))
    models = {"tree": DecisionTreeClassifier(random_state=0), "logistic": LogisticRegression()}
    tree, logistic = (model.fit(x[:2000], y[:2000]).score(x[2000:], y[2000:]) for model in models.values())
    result = out_of_bag(
        x[:2000],
        target=y[:2000],
        models={name: {"estimator": model} for name, model in models.items()},
        metrics=["accuracy"],
        baseline="tree",
        gate=[{"metric": "accuracy", "versus_baseline": "better"}],
        n_resamples=30,
    )
    assert result.comparisons[0].difference == pytest.approx(logistic - tree, abs=0.015)
    assert (result.verdict, result.ranking[0].model) == ("pass", "logistic")
    assert result.estimates[0].estimate == result.estimates[0].point632_plus > tree + 0.03
