import numpy as np
import pytest

import booteval

AWKWARD = ["<script>alert(1)</script>", "$x$", "=1+1", "a|b", "逻辑回归"]
"""Names that each mean something to HTML, TeX, a spreadsheet, Markdown or a font."""


@pytest.fixture(scope="session")
def awkward():
    return AWKWARD


@pytest.fixture(scope="session")
def one_model(pytestconfig):
    return booteval.evaluate(
        pytestconfig.rootpath / "examples" / "predictions.csv",
        metrics=["accuracy", "f1", "roc_auc"],
        per_class=True,
        slices=["region"],
        curves=["roc", "precision_recall", "calibration"],
        n_resamples=500,
    )


@pytest.fixture(scope="session")
def ten_models_call():
    rng = np.random.default_rng(0)
    y_true = rng.integers(0, 2, 300)
    names = [*AWKWARD, "a-lab/a-model-with-a-very-long-name-7b-instruct-v0.3", "m7", "m8", "m9", "m10"]
    signals = ((y_true - 0.5) * (1 + i / 5) + rng.normal(size=300) for i in range(10))
    scores = {f"score{i}": 1 / (1 + np.exp(-signal)) for i, signal in enumerate(signals)}
    return {
        "data": {"y_true": y_true, "site": rng.choice(AWKWARD, 300), **scores},
        "models": {name: {"y_score": column} for name, column in zip(names, scores, strict=True)},
        "metrics": ["roc_auc", "f1"],
        "slices": ["site"],
        "curves": ["roc"],
        "baseline": names[0],
        "gate": [{"metric": "roc_auc", "versus_baseline": "better"}],
        "n_resamples": 500,
        "metadata": {"title": AWKWARD[0], AWKWARD[1]: AWKWARD[4]},
    }


@pytest.fixture(scope="session")
def ten_models(ten_models_call):
    return booteval.evaluate(**ten_models_call)


@pytest.fixture(scope="session")
def out_of_bag():
    rng = np.random.default_rng(0)
    features = {name: rng.normal(size=60) for name in AWKWARD}
    return booteval.out_of_bag(
        features,
        target=2 * features["$x$"] + rng.normal(size=60),
        models={name: {"estimator": {"type": name}} for name in ("Ridge", "LinearRegression")},
        metrics=["rmse", "r2"],
        feature_importance=True,
        cross_validation=3,
        n_resamples=40,
    )


@pytest.fixture(scope="session")
def undefined():
    """One class only, so the AUC has no value and every resample has the same accuracy."""
    return booteval.evaluate(y_true=[1, 1, 1], y_score=[0.7, 0.8, 0.9], metrics=["roc_auc", "accuracy"])


@pytest.fixture(scope="session")
def fifty_slices():
    """The 47th slice is far worse than the rest, and the 3rd somewhat worse."""
    site, turn = np.arange(10_000) // 200 + 1, np.arange(10_000) % 200
    right = turn < np.select([site == 47, site == 3], [80, 120], 180)
    truth = turn % 2
    return booteval.evaluate(
        {"y_true": truth, "y_pred": np.where(right, truth, 1 - truth), "site": [f"s{i:02}" for i in site]},
        metrics=["accuracy"],
        slices=["site"],
        gate=[{"metric": "accuracy", "at_least": 0.8, "every_slice": True}],
        n_resamples=200,
    )


@pytest.fixture(scope="session")
def challengers():
    """Against `at_least` 0.82: b is in doubt, c passes and d fails."""
    truth, turn = np.arange(2000) % 2, np.arange(2000)
    shares = {"a": 0.78, "b": 0.81, "c": 0.87, "d": 0.7}
    return booteval.evaluate(
        y_true=truth,
        models={k: {"y_pred": np.where(turn < 2000 * v, truth, 1 - truth)} for k, v in shares.items()},
        baseline="a",
        metrics=["accuracy"],
        gate=[{"metric": "accuracy", "at_least": 0.82}, {"metric": "accuracy", "versus_baseline": "better"}],
        n_resamples=200,
    )


@pytest.fixture(params=["one_model", "ten_models", "out_of_bag", "undefined", "fifty_slices", "challengers"])
def result(request):
    return request.getfixturevalue(request.param)
