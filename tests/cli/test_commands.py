import json
import resource
import socket
import subprocess
import sys
from typing import get_args

import httpx
import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

import booteval
from booteval.schema.result import ExportFormat
from booteval_cli import app
from booteval_cli.estimators import learners
from booteval_cli.output import EXPORTS
from scripts import request_options


@pytest.fixture(autouse=True)
def in_examples(monkeypatch, pytestconfig):
    monkeypatch.chdir(pytestconfig.rootpath / "examples")


def run(words, *more, input=None):
    return CliRunner().invoke(app, [*words.split(), *map(str, more)], input=input)


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "booteval_cli", "evaluate", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"numpy", "polars", "pydantic", "httpx", "fastapi"}


@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        ("", 0, "95% interval"),
        ("--gate accuracy>=0.8", 0, "Verdict: pass"),
        ("--gate accuracy>=0.95", 1, "Verdict: fail"),
        ("--gate accuracy>=0.86", 3, "Verdict: inconclusive"),
        ("--gate accuracy>=0.83 --slice region --every-slice", 3, "Verdict: inconclusive"),
        ("--y-true truth", 2, "Error: There is no column 'truth'"),
        ("--confidence-level 95", 2, "confidence_level"),
        ("--gate accuracy", 2, "is no rule"),
        ("--every-slice", 2, "needs a --gate"),
        ("--json --export csv", 2, "either"),
        ("--report absent/report.html", 2, "no folder"),
        ("--task regression --y-pred y_score", 0, "rmse"),
        ("--spec predictions.csv", 2, "is not JSON"),
        ("--url nowhere", 2, "http://"),
    ],
)
def test_exit_codes(options, code, words):
    done = run(f"evaluate predictions.csv -n 200 {options}")
    assert done.exit_code == code
    assert words in (done.stderr if code == 2 else done.stdout)
    assert "Traceback" not in done.output


def test_the_report_never_replaces_the_data(tmp_path):
    data = tmp_path / "data.csv"
    data.write_text("value\n1\n2\n")
    assert run("evaluate", data, "--report", data).exit_code == 2
    assert data.read_text() == "value\n1\n2\n"


def test_a_service_that_is_not_there_is_an_error():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        done = run("jobs list --url", f"http://127.0.0.1:{deaf.getsockname()[1]}")
    assert (done.exit_code, "Cannot reach" in done.stderr) == (2, True)


def test_a_crash_does_not_read_as_a_failed_gate(monkeypatch):
    monkeypatch.setattr(booteval, "evaluate", lambda *args, **fields: 1 / 0)
    done = run("evaluate predictions.csv")
    assert (done.exit_code, "ZeroDivisionError" in done.stderr) == (2, True)


def test_options_become_the_fields_of_the_python_call(tmp_path):
    (tmp_path / "spec.json").write_text('{"seed": 9, "correction": "none", "metadata": {"title": "Mine"}}')
    done = run(
        "evaluate predictions.csv --y-score champion --y-score new=y_score -m roc_auc,fbeta(beta=2) "
        "-n 200 --seed 0 --baseline champion --gate roc_auc:not_worse:0.01 --strata region "
        "--metadata run=7 --json",
        *("--spec", tmp_path / "spec.json", "--report", tmp_path / "report.html"),
    )
    expected = booteval.evaluate(
        "predictions.csv",
        models={"champion": {"y_score": "champion"}, "new": {"y_score": "y_score"}},
        metrics=["roc_auc", {"name": "fbeta", "beta": 2}],
        n_resamples=200,
        baseline="champion",
        gate=[{"metric": "roc_auc", "versus_baseline": "not_worse", "margin": 0.01}],
        strata="region",
        correction="none",
    )
    assert booteval.PredictionsResult.model_validate_json(done.stdout) == expected
    assert (tmp_path / "report.html").read_text() == expected.report(metadata={"title": "Mine", "run": "7"})


def test_standard_input_in_another_charset():
    content = "day;value\n2024-01-02;0,5\n2024-01-01;1,5\n2024-01-03;1\n2024-01-04;1\n".encode("utf-16")
    done = run("evaluate - --charset utf-16 --order-by day --block-length 2 --json", input=content)
    result = json.loads(done.stdout)
    assert (result["estimates"][0]["estimate"], result["provenance"]["block_length"]) == (1, 2)


def test_out_of_bag_compares_pipelines():
    done = run(
        "out-of-bag training.csv -n 20 -m accuracy --feature x1 --feature x2 --export flat",
        *("--estimator", "StandardScaler | LogisticRegression(C=0.1)", "--estimator", "base=DummyClassifier"),
    )
    assert json.loads(done.stdout)["base/accuracy/vs_LogisticRegression/difference"] < 0


def test_an_estimator_is_written_as_in_python():
    text = "MLPClassifier(hidden_layer_sizes=[4, 2], solver='sgd', activation=tanh, alpha=.5, shuffle=False)"
    params = {
        "hidden_layer_sizes": [4, 2],
        "solver": "sgd",
        "activation": "tanh",
        "alpha": 0.5,
        "shuffle": False,
    }
    assert learners([text]) == {"estimator": {"type": "MLPClassifier", "params": params}}
    nested = (
        "RFE(estimator=Ridge(alpha=1e-3)) | MLPClassifier(sizes=(5, 5), weight={0: -1}, solver=newton-cg)"
    )
    assert [step["params"] for step in learners([nested])["estimator"]] == [
        {"estimator": {"type": "Ridge", "params": {"alpha": 0.001}}},
        {"sizes": [5, 5], "weight": {"0": -1}, "solver": "newton-cg"},
    ]
    assert "is no estimator" in run("out-of-bag training.csv --estimator Ridge(1)").stderr


def test_every_export_is_offered():
    assert get_args(ExportFormat) == EXPORTS


def test_a_job_on_a_service_is_run_listed_and_shown(service):
    words = "evaluate predictions.csv -n 200 --gate f1>=0.95 --metadata test=cli"
    local, remote = run(words), run(words, "--url", service.url)
    assert (remote.exit_code, remote.stdout) == (1, local.stdout)
    (job,) = json.loads(run("jobs list --metadata test=cli --json --url", service.url).stdout)
    assert job["id"] in run("jobs list --status succeeded --url", service.url).stdout
    shown = run("jobs show", job["id"], "--url", service.url)
    assert (shown.exit_code, shown.stdout) == (1, local.stdout)


def test_a_job_is_canceled(service, monkeypatch):
    monkeypatch.setenv("BOOTEVAL_URL", service.url)
    with booteval.Client() as client:
        job = client.submit(value=np.arange(20_000.0), n_resamples=1_000_000)
    assert run("jobs show", job.id).exit_code == 4
    assert "canceled" in run("jobs cancel", job.id).stdout
    assert run("jobs show --wait", job.id).exit_code == 2
    assert run("jobs show job_0").exit_code == 2


def test_the_list_of_fields_is_current():
    assert request_options.TARGET.read_text() == request_options.text(), "Run scripts/generate."


def test_a_file_per_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "gold.csv").write_text("key,label,split\na,1,test\nb,0,test\nc,1,test\nd,1,dev\n")
    (tmp_path / "old.csv").write_text("key,p\nc,0.4\nb,0.2\na,0.9\nd,0.1\n")
    (tmp_path / "b.csv").write_text("key,q\na,0.4\nb,0.2\nc,0.35\n")
    done = run(
        "evaluate old.csv new=b.csv --truth gold.csv --id key --y-true label --y-score p --y-score new=q -m accuracy "
        "--where split=test --labels 0,1 --compare all_pairs --set models.new.threshold=0.3 "
        "--set metadata.run=17 --json"
    )
    assert done.exit_code == 0, done.output
    found = json.loads(done.stdout)
    assert (*(e["estimate"] for e in found["estimates"]),) == (pytest.approx(2 / 3), 1)


def test_fields_without_code_of_their_own_have_options():
    done = run("evaluate - --range 0,null --better lower --independent -n 50 --json", input="value\n-1\n2\n")
    assert (done.exit_code, "outside the range from 0 to inf" in done.stderr) == (2, True)


def test_an_out_of_bag_gate_can_hold_on_every_slice():
    job = "out-of-bag patients.csv --target readmitted --positive-label yes --estimator GaussianNB -n 50"
    done = run(f"{job} --slice sex --gate roc_auc>=0.4 --every-slice")
    assert (done.exit_code, "each of the 2 slices" in done.output) == (0, True)


def test_the_rules_of_every_spec_and_of_gate_all_apply(tmp_path):
    for name, bound in {"strict": 0.95, "lax": 0.6}.items():
        (tmp_path / name).write_text(json.dumps({"gate": [{"metric": "accuracy", "at_least": bound}]}))
    specs = ("--spec", tmp_path / "strict", "--spec", tmp_path / "lax")
    done = run("evaluate predictions.csv -n 200 --gate f1>=0.5 --json", *specs)
    verdicts = [rule["verdict"] for rule in json.loads(done.stdout)["gate"][0]["rules"]]
    assert (done.exit_code, verdicts) == (1, ["fail", "pass", "pass"])


def test_every_export_is_given_or_the_command_is_refused(tmp_path):
    job = "evaluate predictions.csv -n 200 --export markdown --export"
    refused = run(job, "junit")
    assert (refused.exit_code, "junit=FILE" in refused.stderr) == (2, True)
    done = run(job, f"junit={tmp_path / 'a.xml'}", "--export", f"csv={tmp_path / 'a.csv'}")
    expected = booteval.evaluate("predictions.csv", n_resamples=200)
    assert done.stdout == expected.export("markdown")
    assert (tmp_path / "a.xml").read_bytes().decode() == expected.export("junit")
    assert (tmp_path / "a.csv").read_bytes().decode() == expected.export("csv")


@pytest.mark.parametrize(
    ("options", "winners"),
    [
        ("--value value -m mean --better higher --formula usd=mean(cost)", {"mean": "dear"}),
        ("-m mean --better higher --formula usd=mean(cost)", {"mean": "dear"}),
        ("-m mean --better higher --formula usd:lower=mean(cost)", {"mean": "dear", "usd": "cheap"}),
        ("--better lower --formula usd=mean(cost)", {"usd": "cheap"}),
        ("--formula usd:lower=mean(cost) --formula q:higher=mean(value)", {"usd": "cheap", "q": "dear"}),
        ("--better higher --formula usd=mean(cost) --formula q=mean(value)", None),
    ],
)
def test_each_formula_has_its_own_direction(options, winners):
    rows = [f"{m},{i},{k + i % 3},{k + i % 5}" for m, k in (("cheap", 1), ("dear", 9)) for i in range(60)]
    table = "\n".join(["model,id,value,cost", *rows])
    done = run(f"evaluate - --model-column model --id id -n 200 --json {options}", input=table)
    if winners is None:
        assert (done.exit_code, "usd:lower=" in done.stderr) == (2, True)
    else:
        ranking = json.loads(done.stdout)["ranking"]
        assert {each["metric"]: each["model"] for each in ranking if each["rank"] == 1} == winners


@pytest.mark.parametrize("command", ["evaluate", "out-of-bag", "preferences"])
def test_help_starts_with_what_most_people_need_and_offers_only_the_kinds_fields(command):
    sections = {text.partition(":")[0]: text for text in run(command, "--help").stdout.split("\n\n")}
    assert list(sections)[2:4] == ["Arguments", "Most needed"]
    assert max(text.count("\n  -") for text in sections.values()) <= 12
    assert "--gate" in sections["Most needed"]
    assert ("Task and classes" in sections) == (command != "preferences")


def command(words, **how):
    return subprocess.run([sys.executable, "-m", "booteval_cli", *words.split()], **how)


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize("rule", ["accuracy>=0.8", "nonsense"])
def test_output_that_cannot_be_written_is_an_error_and_no_failed_gate(rule):
    with open("/dev/full", "w") as full:
        assert (
            command(f"evaluate predictions.csv -n 200 --gate {rule}", stdout=full, stderr=full).returncode
            == 2
        )


def test_a_report_that_does_not_fit_leaves_the_old_one(tmp_path):
    result, usual = (
        booteval.evaluate("predictions.csv", n_resamples=200),
        resource.getrlimit(resource.RLIMIT_FSIZE),
    )
    old = result.report(report := tmp_path / "report.html", {"title": "Old"})
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(old) // 2, usual[1]))
    try:
        with pytest.raises(OSError, match=r"report\.html"):
            result.report(report)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert (report.read_text(), list(tmp_path.iterdir())) == (old, [report])


@pytest.mark.parametrize("name", ["rows.parquet", "rows.PARQUET", "rows.pq"])
def test_the_rows_are_parquet_under_any_of_its_suffixes(tmp_path, name):
    run("evaluate predictions.csv -n 50 --y-score y_score --y-score champion --per-row", tmp_path / name)
    assert pl.read_parquet(tmp_path / name).height == 1000


def test_chosen_rows_are_written_labelled_and_judged(tmp_path, service):
    table = pl.read_csv("predictions.csv")
    table.drop("y_true").with_columns(code=pl.lit("007")).write_csv(pool := tmp_path / "pool.csv")
    printed = run("choose-rows --budget 100 -m f1", pool)
    remote = run("choose-rows --budget 100 -m f1", pool, "-o", tmp_path / "chosen.csv", "--url", service.url)
    assert printed.stdout == (tmp_path / "chosen.csv").read_text()
    assert printed.stdout.count(",007,") == 1000
    assert "Label 100 of 1,000 rows." in printed.stderr == remote.stdout
    job = next(
        job
        for job in json.loads(run("jobs list --json --url", service.url).stdout)
        if job["kind"] == "choose_rows"
    )
    assert "Label 100 of" in httpx.get(f"{service.url}/v1/jobs/{job['id']}/report").text
    assert httpx.get(f"{service.url}/v1/jobs/{job['id']}/rows").text.count("\n") == 101
    assert httpx.get(f"{service.url}/history").status_code == httpx.get(service.url).status_code == 200
    chosen = pl.read_csv(tmp_path / "chosen.csv")
    chosen.with_columns(y_true=pl.when(pl.col("label_chance") > 0).then(table["y_true"])).write_csv(pool)
    words = "evaluate -m f1 --gate f1>=0.76 --alarm --planned-rows open"
    local, remote = run(words, pool), run(words, pool, "--url", service.url)
    assert (local.exit_code, local.stdout) == (0, remote.stdout)
    assert "model_assisted" in local.stdout
    assert "could be hidden" in local.stdout
