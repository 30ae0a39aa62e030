"""Plain text in its layouts, and files that are no table."""

import json

import jiwer
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from seqeval.metrics import f1_score

import booteval
from booteval.api.arguments import TEXT_METRIC
from booteval.limits import Limits
from booteval.metrics.registry import REGISTRY
from booteval.tables.sources import read_source

TRUE = [
    "the ferry leaves at noon",
    'she said "no, thanks" twice',
    "dogs stay on a lead",
    "we expect calm water",
]
WRITTEN = ["the ferry leaves at two", 'she said "no, thanks"', "", "we expect calm water"]
WER = jiwer.wer(TRUE, WRITTEN)


def files(folder, *contents, suffix=".txt"):
    paths = [folder / f"{number}{suffix}" for number in range(len(contents))]
    for path, content in zip(paths, contents, strict=True):
        path.write_text(content if isinstance(content, str) else "".join(f"{line}\n" for line in content))
    return paths


def score(data, metric="wer", **fields):
    return booteval.evaluate(data, metrics=metric, n_resamples=64, **fields).estimates[0].estimate


def refusal(*data, **fields):
    with pytest.raises(booteval.InputError) as error:
        booteval.evaluate(*data, **fields)
    return error.value


@pytest.mark.parametrize(
    "layout",
    [
        "utt{0} {1}",
        "1272-128104-000{0}\t{1}",
        "LJ001-000{0}|{1}",
        "{1} (spk_{0})",
        "{1} (a{0} -912)",
        "{0} {1}",
        "00{0} {1}",
    ],
)
def test_utterances_pair_by_their_ids(tmp_path, layout):
    true, written = ([layout.format(*each) for each in enumerate(texts)] for texts in (TRUE, WRITTEN))
    truth, shuffled, short, no_ids = files(tmp_path, true, written[::-1], written[:3], WRITTEN)
    assert score(shuffled, truth=truth) == score(no_ids, truth=truth) == WER
    assert score(shuffled, truth=[truth, truth]) == WER
    assert refusal(short, truth=truth, metrics="wer").code == "missing_id"


def test_numbers_that_may_be_ids_or_words_are_asked_about(tmp_path):
    true, written = (
        [f"{n} {text}" for n, text in zip((12, 7, 310, 45), texts, strict=True)] for texts in (TRUE, WRITTEN)
    )
    truth, output = files(tmp_path, true, written)
    assert refusal(output, truth=truth, metrics="wer").code == "ambiguous_ids"
    assert score(output, truth=truth, id="id") == WER
    whole = [booteval.File(path, header=False) for path in (output, truth)]
    assert score(whole[0], truth=whole[1]) == jiwer.wer(true, written)


@pytest.mark.parametrize("header", ["sentence", "model output", 0, False])
def test_a_column_that_pandas_saved(tmp_path, header):
    for name, texts in {"true.csv": TRUE, "written.csv": WRITTEN}.items():
        pd.Series(texts, name=header).to_csv(tmp_path / name, index=False, header=header is not False)
    assert score(tmp_path / "written.csv", truth=tmp_path / "true.csv") == WER


@pytest.mark.parametrize("saved", ["[{!r}]", "({!r},)", "[[{!r}]]", "array([{!r}], dtype=object)"])
def test_lists_of_one_text_are_that_text(saved):
    true, written = ([saved.format(text) for text in texts] for texts in (TRUE, WRITTEN))
    several = [f"[{text!r} 'nothing like it at all']" for text in TRUE]
    assert score({"y_true": TRUE, "y_pred": written}) == score({"y_true": true, "y_pred": WRITTEN}) == WER
    assert score({"y_true": several, "y_pred": written}, "exact_match") == 0.25


@pytest.mark.parametrize("saved", ["[{0!r}, {0!r}]", "[{{'generated_text': {!r}}}]"])
def test_outputs_that_hold_more_than_a_text_are_refused(saved):
    assert (
        refusal(y_true=TRUE, y_pred=[saved.format(text) for text in TRUE], metrics="wer").code
        == "invalid_columns"
    )


@pytest.mark.slow
def test_texts_that_look_like_numbers_keep_their_spelling(tmp_path, service):
    (table,) = files(
        tmp_path, ["Y_True;y_pred", "12.50;12.5", "1,000;1000", "3.00;3.00", "007;7"], suffix=".csv"
    )
    (floats,) = files(tmp_path, ["y_true,y_pred", "12.50,12.5", "3.00,3.00"])
    with booteval.Client(service.url) as client:
        for runner in (booteval, client):
            assert runner.evaluate(table, metrics="exact_match").estimates[0].estimate == 0.25
        with pytest.raises(booteval.InputError, match="read as numbers"):
            client.evaluate(dataset=client.upload(floats).id, metrics="exact_match")


def test_the_client_knows_the_metrics_of_texts():
    assert [name for name in REGISTRY if TEXT_METRIC.match(name)] == [
        name for name, metric in REGISTRY.items() if metric.reads.tasks == ("text",)
    ]


def test_repeated_sentences_are_texts_and_long_labels_are_not():
    commands, labels = TRUE * 20, [f"complaint about {topic} of some kind" for topic in "abc"] * 20
    assert booteval.evaluate(y_true=commands, y_pred=WRITTEN + commands[4:], n_resamples=64).task == "text"
    assert booteval.evaluate(y_true=labels, y_pred=sorted(labels), n_resamples=64).task == "multiclass"


def test_a_token_on_each_line(tmp_path):
    true = [["B-creative work", "I-creative work", "O"], ["O", "B-LOC"], ["B-PER", "O"]]
    tagged = [["B-creative work", "I-creative work", "O"], ["B-LOC", "I-LOC"], ["B-PER", "B-LOC"]]

    def conll(*columns, chunk=""):
        sentences = (
            "\n".join("\t".join([f"#{chunk}", *tags]) for tags in zip(*each, strict=True))
            for each in zip(*columns, strict=True)
        )
        return "-DOCSTART-\t-X-\tO\n\n" + "\n\n".join(sentences)

    both, truth, output = files(
        tmp_path, conll(true, tagged), *(conll(t, chunk="\tB-NP") for t in (true, tagged))
    )
    right = f1_score(true, tagged)
    assert score(both, "entity_f1") == score(output, "entity_f1", truth=truth) == pytest.approx(right)
    assert score({"y_true": true, "y_pred": tagged}, "entity_f1") == pytest.approx(right)
    assert score(None, "entity_f1", models={name: {"dataset": both} for name in "ab"}) == pytest.approx(right)
    bmes = {"y_true": ["B-A M-A E-A S-A O", "B-A E-A"], "y_pred": ["B-A M-A E-A O O", "S-A S-A"]}
    assert score(bmes, "entity_f1") == pytest.approx(1 / 3)


JUDGED = {"7": {"51": 1, "52": 0}, "8": {"61": 0, "63": 2}}
RETRIEVED = {"7": {"52": 2.5, "51": 1.5}, "8": {"63": 0.5, "62": 0.25}}


def lines_of(scores, layout):
    return [
        layout.format(q, d, n, rank)
        for q, own in scores.items()
        for rank, (d, n) in enumerate(own.items(), 1)
    ]


@pytest.mark.parametrize(
    ("qrels", "run"),
    [
        ("{0} 1 {1} {2}", "{0} Q0 {1} {3} {2} bm25 extra # remark"),
        ("{0} 4.5 {1} {2} assessor", "{0} Q0 {1} {3} {2}"),
        ("{0}\tITER\t{1}\t{2}", "{0}\t{1}\t{2}"),
        ("{0} 0 {1} {2}", "{0}\t{1}\t{3}\t{2}"),
        ("{0} Q0 {1} {2}", "{0} 1 {1} {3} {2} run"),
    ],
)
def test_the_dialects_of_trec(tmp_path, qrels, run):
    truth, ranked = files(tmp_path, ["# judged", *lines_of(JUDGED, qrels)], lines_of(RETRIEVED, run))
    assert score(ranked, "mrr", truth=truth) == 0.75


def test_the_files_of_ranx_and_a_column_of_ranks(tmp_path):
    truth, run = files(tmp_path, json.dumps(JUDGED), json.dumps(RETRIEVED), suffix=".json")
    tables = [
        pd.DataFrame([(q, d, n) for q in own for d, n in own[q].items()], columns=["q_id", "doc_id", "score"])
        for own in (JUDGED, RETRIEVED)
    ]
    assert score(run, "mrr", truth=truth) == score(tables[1], "mrr", truth=tables[0]) == 0.75
    ranks = {"query": [1, 1, 1], "y_true": [1, 0, 0], "bm25_rank": [1, 2, 3]}
    assert score(ranks, "mrr", y_score="bm25_rank") == 1


@pytest.mark.parametrize(
    "encodings",
    [
        {
            "text": "DELTA_BYTE_ARRAY",
            "whole": "DELTA_BINARY_PACKED",
            "real": "BYTE_STREAM_SPLIT",
            "flag": "RLE",
        },
        {"text": "DELTA_LENGTH_BYTE_ARRAY", "whole": "BYTE_STREAM_SPLIT"},
    ],
)
@pytest.mark.parametrize("rows", [10, 120_000])
def test_every_encoding_of_parquet(tmp_path, encodings, rows):
    columns = {"text": ["cat", None], "whole": [1, 2], "real": [0.5, 1.5], "flag": [True, False]}
    table = pa.table({name: values * (rows // 2) for name, values in columns.items()})
    pq.write_table(table, tmp_path / "t", use_dictionary=False, column_encoding=encodings)
    assert read_source(tmp_path / "t", Limits()).frame.to_dict(as_series=False) == table.to_pydict()


@pytest.mark.parametrize(
    "content",
    [
        "hf (gpt2)\n|Tasks|Version|Filter|n-shot|Metric| |Value| |Stderr|\n|-|-|-|-|-|-|-|-|-|\n"
        "|arc|1|none|0|acc|^|0.19|±|0.01|\n",
        "              precision    recall  f1-score   support\n\n           0       0.50      1.00      0.67   1\n",
        "runid                 \tall\tbm25\nnum_q                 \tall\t43\nmap                   \tall\t0.3\n",
        "Epoch 1/3\nloss: 0.69 - accuracy: 0.51\nEpoch 2/3\nloss: 0.61 - accuracy: 0.66\n",
        "2026-01-01 10:00:00,123 INFO Loading the model\n2026-01-01 10:00:02,456 INFO accuracy = 0.9\n",
        "Loading the test set\nDone, in 3 s, with no errors\nAccuracy: 0.91\nSaved to out, as asked\nThat was all\n",
        "BLEU = 23.4 55.1/29.0/17.3/10.8 (BP = 1.000 ratio = 1.02 hyp_len = 100 ref_len = 98)\nchrF2 = 50.1\n",
        "***** eval metrics *****\n  epoch = 3.0\n  eval_accuracy = 0.91\n  eval_loss = 0.3\n",
    ],
)
def test_a_tools_console_output_is_no_table(tmp_path, content):
    assert refusal(*files(tmp_path, content)).code == "not_a_table"


@pytest.mark.parametrize("version", [114, 118])
def test_a_stata_file_is_named(tmp_path, version):
    pd.DataFrame({"y_true": [1, 0], "y_pred": [1, 1]}).to_stata(tmp_path / "t", version=version)
    assert "Stata" in refusal(tmp_path / "t").detail
    (tmp_path / "t").write_bytes(bytes(range(256)) * 4)
    assert refusal(tmp_path / "t").code == "unsupported_format"
