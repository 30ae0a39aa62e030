"""Files as common tools write them, against scikit-learn's values: as commands, in Python and over HTTP."""

import json
import shlex
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

import booteval
from booteval_cli import app

CASES = Path(__file__).with_name("cases")
CONFIDENCE = {"y_true": "bought", "y_pred": "prediction_label", "y_score": "prediction_score"}
RIGHT = [
    ("one-hot.jsonl", {}, {"accuracy": 0.667, "f1_macro": 0.663}),
    ("tag-lists.jsonl", {}, {"f1_micro": 0.756, "f1_macro": 0.746, "hamming_loss": 0.222}),
    ("confidence-of-predicted-class.csv", CONFIDENCE, {"roc_auc": 0.938, "log_loss": 0.339}),
    ("score-order.jsonl", {}, {"roc_auc_ovr": 0.873, "log_loss": 0.810}),
    ("threshold.csv", {"y_score": "y_score", "threshold": 0.9}, {"recall": 0.333}),
    ("na-truth.csv", {}, {"accuracy": 0.889, "balanced_accuracy": 0.887}),
    ("orange.csv", {"y_true": "outcome", "y_pred": "Tree"}, {"accuracy": 0.833, "f1_macro": 0.833}),
    ("mape-zero.csv", {}, {"mape": None}),
    ("stringified-scores.csv", {}, {"accuracy": 0.667, "log_loss": 0.810}),
    ("percent.csv", {}, {"roc_auc": 0.938, "log_loss": 0.339}),
    ("column-per-class.csv", {"y_true": "truth", "y_score": ".pred_*"}, {"log_loss": 0.810}),
    ("predictions.arff", {"y_true": "correct", "y_pred": "prediction"}, {"accuracy": 0.833}),
    ("utf16-bom.txt", {}, {"accuracy": 0.833}),
    ("text-truth-index-prediction.csv", {"labels": ["no", "yes"]}, {"accuracy": 0.833}),
]
ONLY_AS_FILES = ("orange.csv", "predictions.arff", "utf16-bom.txt")


def command(words):
    return CliRunner().invoke(app, ["evaluate", *shlex.split(words), "-n", "50", "--json"])


def estimates(result):
    return {e["metric"]: e["estimate"] for e in result["estimates"]}


def rows_of(name):
    if name.endswith(".jsonl"):
        return list(map(json.loads, (CASES / name).read_text().splitlines()))
    return pd.read_csv(CASES / name, keep_default_na=False).to_dict("records")


@pytest.fixture(autouse=True)
def among_the_cases(monkeypatch):
    monkeypatch.chdir(CASES)


@pytest.mark.parametrize(("name", "fields", "right"), RIGHT, ids=[case[0] for case in RIGHT])
def test_every_interface_gives_the_right_value(service, name, fields, right):
    options = [
        f"--{key.replace('_', '-')} '{','.join(value) if isinstance(value, list) else value}'"
        for key, value in fields.items()
    ]
    done = command(f"{name} -m {','.join(right)} {' '.join(options)}")
    assert done.exit_code == 0, done.output
    results, fields = [json.loads(done.stdout)], fields | {"metrics": list(right), "n_resamples": 50}
    with booteval.Client(service.url) as client:
        results.append(client.evaluate(name, **fields).model_dump())
        if name not in ONLY_AS_FILES:
            results.append(booteval.evaluate(pd.DataFrame(rows_of(name)), **fields).model_dump())
            inline = client._http.post("/v1/jobs", json={"data": rows_of(name), **fields})
            results.append(client.wait(inline.json()["id"]).model_dump())
    for result in results:
        assert estimates(result) == pytest.approx(right, abs=6e-4)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("threshold.csv --y-pred y_pred --y-score y_score -m recall --threshold 0.9", "would go unused"),
        ("text-truth-index-prediction.csv", "--labels"),
        ("headerless.txt", "no header row"),
        ("solution.csv", "'id', 'label'. \nAdd --y-true COLUMN and --y-pred COLUMN"),
    ],
)
def test_what_is_ambiguous_is_refused_with_its_cause(words, cause):
    done = command(words)
    assert (done.exit_code, cause in done.stderr) == (2, True), done.output


@pytest.mark.parametrize("remote", [False, True])
@pytest.mark.parametrize(
    "words",
    [
        "headerless.txt --no-header",
        "submission.csv --truth solution.csv --id id --y-true label --y-pred label",
    ],
)
def test_options_that_say_what_a_file_cannot(service, words, remote):
    done = command(f"{words} -m accuracy {f'--url {service.url}' if remote else ''}")
    assert estimates(json.loads(done.stdout)) == pytest.approx({"accuracy": 0.833}, abs=6e-4)


def test_an_undefined_mape_names_its_row():
    result = booteval.evaluate("mape-zero.csv", metrics=["mape", "wape"])
    assert any("row 5" in warning.message and "wape" in warning.message for warning in result.warnings)
    frame = pd.read_csv("mape-zero.csv")
    wape = (frame.y_true - frame.y_pred).abs().sum() / frame.y_true.abs().sum()
    assert result.estimates[1].estimate == pytest.approx(wape)
