"""The logs in inspect/ were written by Inspect, for four sums in two epochs. It gave them 0.625 and 0.5."""

import gzip
import json
import zipfile
from pathlib import Path

import pyarrow as pa
import pytest
import sacrebleu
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
        | {"metrics": [*metrics, "custom"], "doc_hash": f"{task}{n}", "custom": ["a", "b"]}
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


@pytest.mark.parametrize(
    ("name", "fields", "rows", "right"),
    [
        ("helm_mmlu", {}, 9, [1 / 9]),
        ("helm_mmlu/per_instance_stats.json", {"value": "exact_match", "where": {"split": "valid"}}, 1, [0]),
        ("promptfoo.json", {}, 4, [1, 1]),
        ("deepeval.json", {}, 2, [1]),
        ("deepeval.json", {"value": "Postgres Technical Correctness [GEval]"}, 2, [0.8]),
        ("swebench_a.json", {}, 18, [4 / 18]),
        ("swebench_b.json", {"where": {"submitted": [True, False]}}, 300, [3 / 300]),
    ],
)
def test_other_tools_logs_give_their_own_figures(reference_dir, name, fields, rows, right):
    result = booteval.evaluate(reference_dir.parent / "logs" / name, n_resamples=64, **fields)
    assert (result.rows, overall(result)) == (rows, pytest.approx(right))


def test_two_reports_of_swebench_pair_and_say_what_was_not_submitted(reference_dir):
    models = {name: {"dataset": reference_dir.parent / f"logs/swebench_{name}.json"} for name in "ab"}
    result = booteval.evaluate(models=models, n_resamples=64)
    assert (overall(result), len(result.ranking)) == (pytest.approx([4 / 18, 3 / 18]), 2)
    assert "282 rows" in next(each.message for each in result.warnings if each.code == "rows_not_scored")


def test_promptfoos_columns_are_models_and_its_errors_are_failures(tmp_path):
    """promptfoo wrote the log, for two providers, two prompts and three cases that each ran twice."""
    path = Path(__file__).with_name("cases") / "promptfoo.json.gz"
    log = json.loads(gzip.decompress(path.read_bytes()))["results"]
    (tmp_path / "lines").write_text("".join(json.dumps(row) + "\n" for row in reversed(log["results"])))
    for source in (path, tmp_path / "lines"):
        for value, total in [(None, "testPassCount"), ("score", "score")]:
            result = booteval.evaluate(source, value=value, n_resamples=64)
            expected = {f"{p['provider']} / {p['label']}": p["metrics"][total] / 6 for p in log["prompts"]}
            assert {each.model: each.estimate for each in result.estimates} == pytest.approx(expected)
            assert (result.provenance.scheme, len(result.ranking)) == ("clusters", 4)


def test_helms_runs_are_told_apart_by_their_folders(tmp_path):
    def entry(item, value, name="exact_match", **more):
        stats = [{"name": {"name": name, "split": "test"}, "count": 1, "mean": value}]
        return {"instance_id": f"id{item}", "train_trial_index": 0, "stats": stats, **more}

    for subject, model, scores in [
        ("law", "a", [1, 1]),
        ("art", "a", [0, 1]),
        ("law", "b", [0, 0]),
        ("art", "b", [1, 0]),
    ]:
        folder = tmp_path / f"mmlu:subject={subject},model={model}"
        folder.mkdir()
        entries = [
            *map(entry, (1, 2), scores),
            entry(1, 5, "num_bytes"),
            entry(1, 0, perturbation={"name": "typos"}),
        ]
        (folder / "per_instance_stats.json").write_text(json.dumps(entries))
        (folder / "stats.json").write_text("[]")
    assert refusal(tmp_path).code == "ambiguous_log"
    assert overall(booteval.evaluate(tmp_path, model_column="model")) == [0.75, 0.25]


@pytest.mark.parametrize(("score", "first"), [("acc", "high"), ("pct_stereotype", "low"), ("vibes", None)])
def test_only_a_known_score_has_a_direction(tmp_path, score, first):
    values = {"high": [1] * 36 + [0] * 4, "low": [1, 0] * 20}
    models = {n: {"dataset": harness(tmp_path / n, "t", {"none": {score: v}})} for n, v in values.items()}
    ranking = booteval.evaluate(models=models, n_resamples=64).ranking
    assert (ranking[0].model if ranking else None) == first


def test_the_harnesss_corpus_metrics_and_brier_score(tmp_path):
    true, written = (
        ["the cat sat on the mat", "it rained all day long"],
        ["the cat sat on a mat", "it rained all day"],
    )
    pairs = [[a, b] for a, b in zip(true, written, strict=True)]
    scores = {
        "chrf++": pairs,
        "ter": [[[a], [b]] for a, b in pairs],
        "brier_score": [[0, [0.5, 0.5]], [1, [0, 1]]],
    }
    log = harness(tmp_path, "t", {"none": scores})
    for name, right in [
        ("chrf++", sacrebleu.corpus_chrf(written, [true], word_order=2).score),
        ("ter", sacrebleu.corpus_ter(written, [true]).score),
        ("brier_score", 0.25),
    ]:
        assert overall(booteval.evaluate(log, value=name, n_resamples=64)) == pytest.approx([right])


def test_inspect_counts_a_sample_that_was_scored_on_error(tmp_path):
    log = json.loads(gzip.decompress(PLAIN.read_bytes()))
    log["samples"][0]["error"] = {"message": "timed out"}
    (tmp_path / "log.json").write_text(json.dumps(log))
    assert overall(booteval.evaluate(tmp_path / "log.json")) == [0.5]
