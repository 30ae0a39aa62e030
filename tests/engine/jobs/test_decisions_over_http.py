"""Selection, survival and independent samples give the same through the service and the command line."""

import json

import polars as pl
from metric_cases import make
from typer.testing import CliRunner

import booteval
from booteval_cli import app


def test_the_service_gives_what_python_gives(service):
    binary = pl.DataFrame(make("binary")).drop("y_pred").with_row_index("age")
    shared = {"slices": [{"column": "age", "bins": [40]}], "n_resamples": 128}
    calls = [
        {"data": binary, "select": {"metric": "f1", "over": "threshold"}, "curves": ["decision"]},
        {"models": {"old": {"dataset": binary[::2]}, "new": {"dataset": binary[1::2]}}, "paired": False},
        {"data": pl.DataFrame(make("survival")).with_row_index("age"), "metrics": ["auc_at(9)"]},
    ]
    with booteval.Client(service.url) as client:
        for fields in calls:
            remote, local = (run(**fields, **shared) for run in (client.evaluate, booteval.evaluate))
            assert (remote.estimates, remote.gaps, remote.curves) == (
                local.estimates,
                local.gaps,
                local.curves,
            )
            assert (remote.selection, remote.comparisons) == (local.selection, local.comparisons)


def test_the_command_line_takes_the_same_fields(tmp_path):
    table = pl.DataFrame(make("binary")).drop("y_pred").with_row_index("age")
    old, new = tmp_path / "old.csv", tmp_path / "new.csv"
    table.write_csv(old)
    table[20:].write_csv(new)

    def run(*words):
        outcome = CliRunner().invoke(app, ["evaluate", *map(str, words), "-n", "128", "--json"])
        assert outcome.exit_code == 0, outcome.output
        return json.loads(outcome.stdout)

    assert run(old, new, "--no-paired")["rows"] == 160
    cut = [
        "--slice",
        '{"column": "age", "bins": [40]}',
        "--gate",
        "recall(0.2):gap<=0.9",
        "--thresholds",
        "0.2,0.4",
    ]
    assert run(old, *cut)["gate"][0]["rules"][0]["metric"] == "recall(threshold=0.2)"
    assert (
        run(old, "--y-score", "a=y_score", "--y-score", "b=age", "--select", "roc_auc")["selection"]["model"]
        == "a"
    )
