"""The numbers that come back over HTTP: against published values, and against Python."""

import json

import polars as pl
import pytest

import booteval
from harness import Caller, rmse_job, scores, serve


def estimate(api, file, **fields):
    return api.result({"dataset": api.upload(file.read_bytes()), **fields})["estimates"][0]


def limits(interval):
    return [interval["low"], interval["high"]]


def test_the_predictions_tutorial(api, reference_dir):
    file = reference_dir / "tutorial_predictions.csv"
    percentile = estimate(api, file, metrics=["accuracy"], method="percentile")
    assert percentile["estimate"] == pytest.approx(0.696)
    assert limits(percentile) == pytest.approx([0.656, 0.736], abs=0.00401)
    assert limits(estimate(api, file, metrics=["accuracy"], method="wilson")) == pytest.approx(
        [0.6543, 0.7347], abs=5e-5
    )


def test_the_out_of_bag_tutorial(api, reference_dir):
    dataset = api.upload((reference_dir / "tutorial_oob.csv").read_bytes())
    fields = {"target": "Target", "metrics": ["accuracy"], "estimator": {"type": "LogisticRegression"}}
    result = api.result({"kind": "out_of_bag", "dataset": dataset, **fields})
    (row,) = result["estimates"]
    assert row["apparent"] == pytest.approx(0.88)
    assert row["out_of_bag"]["mean"] == pytest.approx(0.879, abs=0.005)
    assert row["out_of_bag"]["std"] == pytest.approx(0.044, abs=0.004)
    assert limits(row["out_of_bag"]) == pytest.approx([0.79, 0.96], abs=0.015)
    assert result["resamples"]["out_of_bag_share"] == pytest.approx(0.366, abs=0.004)


def test_the_normal_interval_of_a_proportion(api):
    interval = api.post("/v1/proportion", json={"successes": 850, "n": 1000, "method": "normal"}).json()
    assert limits(interval) == pytest.approx([0.828, 0.872], abs=5e-4)


@pytest.mark.parametrize(
    ("case", "key", "metric", "column"),
    [
        *(("asah", f"auc_{score}", "roc_auc", {"y_score": score}) for score in ("s100b", "ndka", "wfns")),
        *(("two_class_example", name, name, {"y_pred": "predicted"}) for name in ("accuracy", "f1")),
        ("two_class_example", "roc_auc", "roc_auc", {"y_score": "Class1"}),
        *(("solubility_test", name, name, {"y_pred": "prediction"}) for name in ("rmse", "mae", "r2")),
    ],
)
def test_percentile_intervals_agree_with_r(api, reference, reference_dir, case, key, metric, column):
    case = reference[case]
    wanted = next(result for result in case["results"] if "boot 1" in result["tool"])["values"][key]
    roles = {"y_true": case["roles"]["truth"], "positive_label": case["roles"].get("positive"), **column}
    found = estimate(
        api, reference_dir / case["file"], metrics=[metric], method="percentile", n_resamples=50_000, **roles
    )
    assert found["estimate"] == pytest.approx(wanted["estimate"], abs=1e-12)
    assert found["bootstrap"]["std"] == pytest.approx(wanted["se"], rel=0.02)
    assert limits(found) == pytest.approx(wanted["percentile"], abs=0.13 * wanted["se"])


@pytest.mark.parametrize(
    ("case", "columns", "metrics"),
    [
        (
            "two_class_example",
            {"y_pred": "predicted"},
            ["accuracy", "precision", "recall", "specificity", "f1"],
        ),
        ("solubility_test", {"y_pred": "prediction"}, ["mse", "rmse", "mae", "r2"]),
    ],
)
def test_estimates_agree_with_scikit_learn(api, reference, reference_dir, case, columns, metrics):
    case = reference[case]
    wanted = next(result for result in case["results"] if result["computed"] == "point metrics")["values"]
    roles = {"y_true": case["roles"]["truth"], "positive_label": case["roles"].get("positive"), **columns}
    result = api.result(
        {"dataset": api.upload((reference_dir / case["file"]).read_bytes()), "metrics": metrics, **roles}
    )
    assert [row["estimate"] for row in result["estimates"]] == pytest.approx(
        [wanted[name] for name in metrics]
    )


def test_one_seed_gives_the_same_numbers_with_one_worker_with_several_and_in_python(api, tmp_path):
    large, small = tmp_path / "large.parquet", tmp_path / "small.parquet"
    large.write_bytes(scores(20_011))
    pl.read_parquet(scores(150)).select("y_true", "y_score", "amount").write_parquet(small)
    tree = {
        "target": "y_true",
        "estimator": {"type": "DecisionTreeClassifier"},
        "n_resamples": 150,
        "seed": 5,
    }
    errors = {name: value for name, value in rmse_job(None, 10_000, seed=5).items() if value is not None}
    cases = [
        (booteval.evaluate, large, errors),
        (booteval.evaluate, large, {"metrics": ["roc_auc", "f1"], "n_resamples": 4_000, "seed": 5}),
        (booteval.out_of_bag, small, tree),
    ]
    with serve(tmp_path / "one", workers=1) as single, Caller(single.url) as alone:
        for function, file, fields in cases:
            local = json.loads(function(file, **fields).model_dump_json())
            for caller in (api, alone):
                assert (
                    caller.result(
                        {"kind": local["kind"], "dataset": caller.upload(file.read_bytes()), **fields}
                    )
                    == local
                )


@pytest.mark.parametrize(
    "fields",
    [
        {"y_pred": "y_pred", "y_score": "y_score", "metrics": ["roc_auc"]},
        {"y_score": "y_score", "metrics": ["f1"]},
        {"y_score": "champion", "metrics": ["f1"], "slices": ["y_pred"]},
        {"models": {"new": {"y_pred": "y_pred", "y_score": "champion"}}, "metrics": ["f1"]},
    ],
)
def test_an_upload_may_name_columns_that_no_metric_reads(api, pytestconfig, fields):
    file = pytestconfig.rootpath / "examples/predictions.csv"
    assert estimate(api, file, **fields) == booteval.evaluate(file, **fields).estimates[0].model_dump()


def test_many_text_labels_give_pythons_numbers_as_labels_and_then_as_features(api):
    row, words = pl.int_range(60_000, eager=True), pl.Series(["fraud", "legitimate", "unsure"])
    frame = pl.DataFrame({"y_true": words[row.hash(0) % 3], "y_pred": words[row.hash(1) % 3]})
    dataset, fields = api.upload(frame.write_csv().encode()), {"slices": ["y_true"], "n_resamples": 64}
    wanted = booteval.evaluate(frame.to_dict(as_series=False), **fields).model_dump(mode="json")
    assert api.result({"dataset": dataset, **fields})["estimates"] == wanted["estimates"]
    fields = {
        "target": "y_true",
        "estimator": {"type": "DummyClassifier"},
        "n_resamples": 4,
        "independent": True,
    }
    wanted = booteval.out_of_bag(frame, **fields).model_dump(mode="json")
    assert (
        api.result({"kind": "out_of_bag", "dataset": dataset, **fields})["estimates"] == wanted["estimates"]
    )
