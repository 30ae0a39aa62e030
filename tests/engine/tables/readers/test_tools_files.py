"""Files as common tools write them, from the command line. Right values are those tools' own."""

import json
import shlex
from contextlib import chdir
from pathlib import Path

import pytest
from typer.testing import CliRunner

from booteval_cli import app

CASES = Path(__file__).with_name("cases")


def run(arguments):
    with chdir(CASES):
        return CliRunner().invoke(
            app, ["evaluate", *shlex.split(arguments), "--json", "--n-resamples", "200"]
        )


@pytest.mark.parametrize(
    ("arguments", "right"),
    [
        ("kaldi-hyp.txt --truth kaldi-ref.txt -m wer", [5 / 46]),
        ("kaldi-hyp.txt --truth kaldi-ref.txt -m wer --id id", [5 / 46]),
        ("kaldi-hyp.txt --truth kaldi-ref.txt -m wer --no-header", [5 / 46]),
        ("lambada --value perplexity", [35.69]),
        ("lambada -m perplexity", [35.69]),
        ("listed-outputs.csv -m bleu,wer", [70.38, 5 / 46]),
        ("stray-cr-hyp.txt --truth stray-cr-ref.txt -m bleu", [70.38]),
        ("inspect-lost-epoch.json --missing drop", [2 / 3]),
        ("prices-hyp.txt --truth prices-ref.txt -m cer,exact_match", [5 / 18, 0.25]),
        ("header-hyp.csv --truth header-ref.csv -m wer", [5 / 46]),
        ("censored.csv --y-true AVAL --event CNSR --y-score risk", [0.779]),
        ("censored.csv --y-true AVAL --event CNSR --y-score risk --positive-label 1", [0.827]),
        ("delta-encoded.parquet -m accuracy", [0.75]),
        ("ties.run --truth commented.qrels", [0.6438, 0.5, 0.5278]),
        ("ties.run --truth beir-qrels.tsv", [0.6438, 0.5, 0.5278]),
        ("msmarco-run.tsv --truth msmarco.qrels -m mrr@10", [0.8333]),
        ("conll.txt -m entity_f1", [0.5]),
        ("conll.txt", [0.5]),
        ("padded-tags.jsonl -m entity_f1 --labels O,B-PER,I-PER", [2 / 3]),
        ("padded-tags.jsonl --labels O,B-PER,I-PER", [2 / 3]),
        *((f"cola {option}", [0.5]) for option in ("", "--value mcc", "-m mcc")),
        *((f"ifeval {option} inst_level_strict_acc", [4 / 7]) for option in ("--value", "-m")),
        *((f"wikitext {option} word_perplexity", [11.18]) for option in ("--value", "-m")),
        ("wikitext -m byte_perplexity,bits_per_byte", [1.6487, 0.72135]),
        ("equals-in-name.csv --y-true truth --y-pred 'pred (t=60)' -m accuracy", [0.75]),
        ("piped-labels.csv --task multilabel -m accuracy", [0.8]),
        ("piped-labels.csv -m accuracy", [0.8]),
    ],
)
def test_the_right_value(arguments, right):
    result = run(arguments)
    assert result.exit_code == 0, result.output
    assert [each["estimate"] for each in json.loads(result.stdout)["estimates"]] == pytest.approx(
        right, rel=7e-4
    )


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("event-column.csv", "survival"),
        ("no-overlap.run --truth commented.qrels", "No document"),
        ("total-row.csv --truth total-truth.csv -m mae", "'Total'"),
        ("lambada", "'perplexity', 'acc'"),
    ],
)
def test_the_cause_is_named(arguments, words):
    result = run(arguments)
    assert result.exit_code not in (0, 1)
    assert words in result.output


def test_a_gate_on_the_mean_of_a_log_judges_what_the_harness_reports():
    assert json.loads(run("lambada --value perplexity --gate 'mean<=10'").stdout)["verdict"] == "fail"


@pytest.mark.parametrize(
    ("arguments", "task"),
    [
        ("query-column.csv", "ranking"),
        ("query-column.csv --slice query", "binary"),
        ("event-column.csv --y-score y_pred", "survival"),
        ("event-column.csv --task regression", "regression"),
        ("kaldi-hyp.txt --truth kaldi-ref.txt", "text"),
        ("listed-outputs.csv", "text"),
    ],
)
def test_the_task_without_metrics(arguments, task):
    assert json.loads(run(arguments).stdout)["task"] == task


def test_a_gap_names_the_slice_without_a_value():
    result = run("group-without-positives.csv -m recall --slice g --gate 'recall:gap<=0.3'")
    (rule,) = json.loads(result.stdout)["gate"][0]["rules"]
    assert (rule["verdict"], rule["rows_needed"]) == ("inconclusive", None)
    assert "no value where g is 'C', since there are no positives" in rule["message"]


@pytest.mark.parametrize("unused", [0, 20])
def test_a_name_that_looks_like_a_pattern_is_only_a_name(tmp_path, unused):
    rows = ["1,0,x,2", '0,0,y,"1,5"', "1,1,y,"] * 10
    lines = [
        'y_true,y_pred,^a$,""' + "".join(f",c{i}" for i in range(unused)),
        *(r + ",1" * unused for r in rows),
    ]
    (path := tmp_path / "patterns.csv").write_text("\n".join(lines))
    result = json.loads(run(f"{path} -m accuracy --slice '^a$'").stdout)
    assert [(each["slice"], each["estimate"]) for each in result["estimates"][1:]] == [
        ({"^a$": "x"}, 0),
        ({"^a$": "y"}, 1),
    ]
