"""Values from R, SciPy, statsmodels and arch on real data."""

import numpy as np
import polars as pl
import pytest

import booteval
from booteval.resampling.blocks import politis_white_length

RESAMPLES = 20_000
AUC = {"y_true": "outcome", "positive_label": "Poor"}
CLASS_COLUMNS = {label: label for label in ("VF", "F", "M", "L")}


def models(field, **columns):
    return {"models": {name: {field: column} for name, column in columns.items()}}


CALLS = {
    "asah": AUC | models("y_score", wfns="wfns", s100b="s100b", ndka="ndka"),
    "two_class_example": {
        "y_true": "truth",
        "y_pred": "predicted",
        "y_score": "Class1",
        "positive_label": "Class1",
    },
    "hpc_cv": {"y_true": "obs", "y_pred": "pred", "y_score": CLASS_COLUMNS},
    "solubility_test": {"y_true": "solubility", "y_pred": "prediction"},
    "chickweight_clustered": {"y_true": "weight"} | models("y_pred", linear="pred_linear", diet="pred_diet"),
    "vowel_clustered": {"y_true": "truth"} | models("y_pred", lda="lda", qda="qda"),
    "chicago_forecasts": {"y_true": "ridership"}
    | models("y_pred", naive="forecast_naive7", lm="forecast_lm"),
}


@pytest.fixture(scope="module")
def run(reference, reference_dir):
    def evaluate(case, **fields):
        path = reference_dir / reference[case]["file"]
        if case == "vowel_clustered":
            fields["labels"] = pl.read_csv(path)["truth"].unique().sort().to_list()
        return booteval.evaluate(path, **CALLS[case] | fields)

    return evaluate


def results(reference, case, phrase):
    found = [result for result in reference[case]["results"] if phrase in result["computed"]]
    assert found
    return found


def lookup(result, key):
    """The row behind a reference key such as `f1_macro`, `auc_wfns` or `mae_lm_minus_naive`."""
    key = key.replace("auc_", "roc_auc_", 1) if key.startswith("auc_") else key
    rows = {f"{e.metric}_{e.model}".removesuffix("_model"): e for e in result.estimates}
    return (rows | {f"{c.metric}_{c.model}_minus_{c.baseline}": c for c in result.comparisons})[key]


@pytest.mark.parametrize("case", CALLS)
def test_point_metrics(case, reference, run):
    values = results(reference, case, "point metrics")[0]["values"]
    by_model = list(values.values()) if "models" in CALLS[case] else [values]
    names = [name.replace("ovr_macro", "ovr").replace("ovo_macro", "ovo") for name in by_model[0]]
    result = run(case, metrics=names, n_resamples=2)
    columns = [next(iter(model.values())) for model in CALLS[case].get("models", {}).values()]
    expected = [value for column in columns for value in values[column].values()] or list(values.values())
    assert [e.estimate for e in result.estimates] == pytest.approx(expected, abs=1e-9)


def design_of(case, entry):
    computed = entry["computed"]
    if "block bootstrap" in computed:
        return {"block": {"scheme": computed.split()[0], "length": 14, "order_by": "date"}}
    if computed.startswith("cluster"):
        return {"cluster": "chick" if case == "chickweight_clustered" else "speaker"}
    return {"strata": "outcome"} if "stratified percentile" in computed else {}


METRICS = {
    "asah": ["roc_auc"],
    "two_class_example": ["accuracy", "f1", "roc_auc"],
    "hpc_cv": ["accuracy", "f1_macro", "balanced_accuracy"],
    "solubility_test": ["rmse", "mae", "r2"],
    "chickweight_clustered": ["rmse", "mae"],
    "vowel_clustered": ["accuracy"],
    "chicago_forecasts": ["rmse", "mae"],
}


@pytest.mark.parametrize("method", ["percentile", "basic", "bca"])
@pytest.mark.parametrize("case", CALLS)
def test_bootstrap_intervals(case, method, reference, run):
    checked = 0
    for entry in results(reference, case, "bootstrap"):
        result = run(
            case, metrics=METRICS[case], method=method, n_resamples=RESAMPLES, **design_of(case, entry)
        )
        for key, expected in entry["values"].items():
            if method not in expected:
                continue
            row = lookup(result, f"auc_{key}" if key in ("wfns", "s100b", "ndka") else key)
            # Four deviations of both sides' Monte Carlo error, and one step of a discrete metric.
            step = 1 / result.rows if row.metric == "accuracy" else 0
            slack = (0.16 if method == "bca" else 0.11) * row.bootstrap.std + step
            assert row.method == method
            assert [row.low, row.high] == pytest.approx(expected[method], abs=slack), (entry["computed"], key)
            if "se" in expected:
                assert row.standard_error == pytest.approx(expected["se"], rel=0.03)
            checked += 1
    assert checked


def test_delong(reference, run):
    single, paired = (
        results(reference, "asah", phrase)[0]["values"] for phrase in ("DeLong variance", "paired DeLong")
    )
    result = run("asah", metrics=["roc_auc"], method="delong", compare="all_pairs", n_resamples=100)
    for e in result.estimates:
        assert (
            [e.low, e.high]
            == [e.analytic.low, e.analytic.high]
            == pytest.approx(single[e.model]["ci"], abs=1e-9)
        )
    assert len(result.comparisons) == len(paired)
    for c in result.comparisons:
        forward = f"{c.model}_vs_{c.baseline}" in paired
        expected, sign = (
            (paired[f"{c.model}_vs_{c.baseline}"], 1)
            if forward
            else (paired[f"{c.baseline}_vs_{c.model}"], -1)
        )
        assert (c.difference, c.delong.z) == pytest.approx(
            (sign * expected["difference"], sign * expected["z"])
        )
        assert (c.p_value, c.delong.p_value) == pytest.approx([expected["p"]] * 2, abs=1e-9)
        assert [c.low, c.high] == pytest.approx(
            sorted(sign * limit for limit in expected["difference_ci"]), abs=1e-9
        )
        assert c.delong.covariance == pytest.approx(expected["covariance"])
    (e,) = run("two_class_example", metrics=["roc_auc"], method="delong").estimates
    assert [e.low, e.high] == pytest.approx(
        results(reference, "two_class_example", "DeLong")[0]["values"]["ci"]
    )


@pytest.mark.parametrize("method", ["wilson", "clopper_pearson"])
def test_closed_forms_of_accuracy(method, reference, run):
    (e,) = run("two_class_example", metrics=["accuracy"], method=method).estimates
    assert [e.low, e.high] == pytest.approx(
        results(reference, "two_class_example", "analytic")[0]["values"][method]
    )


def test_newcombes_proportions(reference):
    for entry in results(reference, "newcombe_1998", "intervals"):
        for expected in entry["values"].values():
            for name in expected.keys() - {"x", "n"}:
                found = booteval.proportion(
                    successes=expected["x"], n=expected["n"], method=name.replace("wald", "normal")
                )
                assert [found.low, found.high] == pytest.approx(expected[name], abs=1e-9)


def test_mcnemar(reference):
    for expected in results(reference, "mcnemar_tables", "McNemar")[0]["values"].values():
        sizes = np.ravel(expected["table"])
        both = models("y_pred", a=np.repeat([1, 1, 0, 0], sizes), b=np.repeat([1, 0, 1, 0], sizes))
        found = (
            booteval.evaluate(y_true=np.ones(sizes.sum(), int), metrics=["accuracy"], **both)
            .comparisons[0]
            .mcnemar
        )
        assert (found.only_baseline_correct, found.only_model_correct) == (sizes[1], sizes[2])
        for key in expected.keys() - {"table"}:
            assert getattr(found, key) == pytest.approx(expected[key], rel=1e-9)


def test_automatic_block_length(reference, reference_dir, run):
    expected = results(reference, "chicago_forecasts", "Politis-White")[0]["values"]
    frame = pl.read_csv(reference_dir / "chicago_forecasts.csv")
    errors = (frame["ridership"] - frame["forecast_lm"]).abs().to_numpy()
    assert politis_white_length(errors) == pytest.approx(expected["stationary"])
    for scheme, length in expected.items():
        result = run(
            "chicago_forecasts", models=None, y_pred="forecast_lm", metrics=["mae"], block={"scheme": scheme}
        )
        assert result.provenance.block_length == np.ceil(length)


def test_tutorial_predictions(reference_dir):
    path = reference_dir / "tutorial_predictions.csv"
    (e,) = booteval.evaluate(path, metrics=["accuracy"], method="percentile").estimates
    assert e.estimate == 0.696
    assert [e.low, e.high] == pytest.approx([0.656, 0.736], abs=0.004)
    assert [e.analytic.low, e.analytic.high] == pytest.approx([0.6543, 0.7347], abs=5e-5)
