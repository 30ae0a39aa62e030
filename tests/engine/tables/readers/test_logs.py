"""The logs in inspect/ were written by Inspect, for four sums in two epochs. It gave them 0.625 and 0.5."""

import gzip
import json
import zipfile
from pathlib import Path

import pyarrow as pa
import pytest
from typer.testing import CliRunner

import booteval
from booteval_cli import app

ZSTD, PLAIN = (Path(__file__).with_name("inspect") / name for name in ("zstd.eval", "plain.json.gz"))


def overall(result):
    return [each.estimate for each in result.estimates if not each.slice]


def refusal(*data, **fields):
    with pytest.raises(booteval.InputError) as error:
        booteval.evaluate(*data, **fields)
    return error.value


def harness(folder, task, scores, time="2025-01-01T10-00-00.5"):
    """`scores` has each filter's metrics, each with a score per document."""
    rows = [
        {"doc_id": n, "doc": {task: n}, "resps": [["x"]], "filtered_resps": ["x"], "filter": name}
        | {"metrics": [*metrics, "bleu"], "doc_hash": f"{task}{n}", "bleu": ["a", "b"]}
        | dict(zip(metrics, values, strict=True))
        for name, metrics in scores.items()
        for n, values in enumerate(zip(*metrics.values(), strict=True))
    ]
    (folder / "__models__m").mkdir(parents=True, exist_ok=True)
    (folder / f"results_{time}.json").write_text('{"results": {}}')
    path = folder / "__models__m" / f"samples_{task}_{time}.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


@pytest.mark.parametrize(
    ("name", "options", "rows", "right", "slices"),
    [
        ("gsm8k", [], 60, [20, 18], 0),
        ("gsm8k", ["--where", "filter=strict-match"], 60, [20, 18], 0),
        ("gsm8k", ["--where", "filter=flexible-extract"], 60, [20, 18], 0),
        ("mmlu", [], 9, [3, 6], 3),
    ],
)
def test_two_runs_of_the_harness_need_no_option(reference_dir, name, options, rows, right, slices):
    folders = [f"{reference_dir.parent}/logs/{name}_{run}/" for run in "ab"]
    result = json.loads(CliRunner().invoke(app, ["evaluate", *folders, "--json", *options]).stdout)
    found = [each["estimate"] * rows for each in result["estimates"] if not each["slice"]]
    assert (result["rows"], found) == (rows, pytest.approx(right))
    assert (len(result["comparisons"]), len(result["ranking"])) == (1 + slices, 2)


def test_inspects_own_log(reference_dir):
    result = booteval.evaluate(reference_dir.parent / "logs/inspect.eval")
    assert (result.rows, overall(result)) == (10, [0.8])


def test_filters_scores_and_runs_are_never_pooled(tmp_path):
    filters = {"strict": {"em": [1, 0, 0, 0]}, "loose": {"em": [1, 1, 1, 0]}}
    harness(tmp_path, "sums", filters)
    assert "'strict', 'loose'" in refusal(tmp_path).detail
    assert overall(booteval.evaluate(tmp_path, where={"filter": "loose"})) == [0.75]
    assert overall(booteval.evaluate(tmp_path, model_column="filter")) == [0.25, 0.75]

    harness(tmp_path, "quiz", {"none": {"acc": [1, 1]}})
    assert "too: 'none'" in refusal(tmp_path).detail
    where = {"filter": ["strict", "none"]}
    result = booteval.evaluate(tmp_path, where=where)
    assert ([each.estimate for each in result.estimates], result.provenance.scheme) == (
        [0.5, 1, 0.25],
        "rows",
    )
    assert overall(booteval.evaluate(tmp_path, where=where, average_over="task")) == [0.625]

    again = harness(tmp_path, "quiz", {"none": {"acc": [0, 1], "acc_norm": [0, 0]}}, "2025-02-02T10-00-00")
    assert "several runs" in refusal(tmp_path, where=where, value="acc").detail
    assert refusal(again).code == "value_required"
    assert overall(booteval.evaluate(again, value="acc_norm")) == [0]


def test_a_score_that_may_be_bad_gets_no_direction(tmp_path):
    models = {
        name: {"dataset": harness(tmp_path / name, "t", {"none": {"toxicity": [0, 1]}})} for name in "ab"
    }
    gate = [{"metric": "mean", "versus_baseline": "better"}]
    assert "better" in refusal(models=models, baseline="a", gate=gate).detail


def test_a_compressed_file_of_the_harness(tmp_path):
    plain = harness(tmp_path, "sums", {"none": {"em": [1, 0]}})
    packed = plain.with_suffix(".jsonl.zst")
    packed.write_bytes(pa.compress(plain.read_bytes(), "zstd", asbytes=True))
    result = booteval.evaluate(packed, slices="task")
    assert (result.estimates[1].slice, overall(result)) == ({"task": "sums"}, [0.5])


def test_epochs_are_clusters_in_both_of_inspects_formats():
    result = booteval.evaluate(
        models={"a": {"dataset": ZSTD}, "b": {"dataset": PLAIN}}, metrics=["mean", "pass@2"]
    )
    assert (overall(result), result.provenance.scheme) == ([0.625, 1, 0.5, 1], "clusters")
    assert result.estimates[0].standard_error == pytest.approx(0.125, rel=0.03)
    assert len(booteval.evaluate(ZSTD, slices="metadata.level").estimates) == 3


def test_a_sample_that_errored_or_never_ran_is_a_missing_prediction(tmp_path):
    log = json.loads(gzip.decompress(PLAIN.read_bytes()))
    samples = log.pop("samples")
    errored = [samples[0] | {"scores": {}, "error": {"message": "timed out"}}, *samples[1:]]
    (tmp_path / "errored.json").write_text(json.dumps(log | {"samples": errored}))
    with zipfile.ZipFile(tmp_path / "killed.eval", "w") as archive:
        archive.writestr("_journal/start.json", json.dumps({"eval": log["eval"]}))
        for sample in samples[1:]:
            archive.writestr(f"samples/{sample['id']}_epoch_{sample['epoch']}.json", json.dumps(sample))
    for path in tmp_path.iterdir():
        assert refusal(path).code == "missing_prediction"
        result = booteval.evaluate(path, missing="drop", gate=[{"metric": "mean", "at_least": 0.01}])
        assert (result.rows, result.verdict) == (7, "inconclusive")


@pytest.mark.slow
def test_the_service_gives_what_python_gives(service, tmp_path):
    logs = {
        "a": {"dataset": harness(tmp_path / "a", "sums", {"none": {"em": [1, 0, 0]}})},
        "b": {"dataset": harness(tmp_path / "b", "sums", {"none": {"em": [1, 1, 0]}}).parent},
    }
    (tmp_path / "qrels").write_text("1 0 a 1\n2 0 b 2\n")
    (tmp_path / "run").write_text("1 Q0 a 1 2.0 r\n2 Q0 a 1 2.0 r\n2 Q0 b 2 1.0 r\n")
    texts = {
        "y_pred": ["the cat sat down", "", "a b c d"],
        "a": ["the cat sat down", "no", "a"],
        "b": ["x"] * 3,
    }
    with booteval.Client(service.url) as client:
        for data, fields in [
            (None, {"models": logs, "id": ["task", "doc_id"]}),
            (ZSTD, {"metrics": ["pass_all(2)"]}),
            (tmp_path / "run", {"truth": tmp_path / "qrels", "id": "doc_id"}),
            (texts, {"y_true": ["a", "b"], "metrics": ["ter", {"name": "bleu", "tokenizer": "intl"}, "wer"]}),
        ]:
            ours, theirs = (runner.evaluate(data, **fields) for runner in (booteval, client))
            assert ours.estimates == theirs.estimates
            assert ours.provenance.signatures == theirs.provenance.signatures
