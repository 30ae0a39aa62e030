import jiwer
import numpy as np
import polars as pl
import pytest
import sacrebleu
from hypothesis import given
from hypothesis import strategies as st
from language_cases import WORDS, garbled
from rouge_score.rouge_scorer import RougeScorer
from sacrebleu.metrics import BLEU, CHRF, TER
from sacrebleu.tokenizers.tokenizer_13a import Tokenizer13a
from scipy import stats
from seqeval.metrics import f1_score

import booteval
from booteval.limits import Limits
from booteval.metrics.language.tokens import spaced
from booteval.tasks import text

CHINESE = ["今天的天气很好，我们去公园散步。", "他在2024年买了一台新的iPhone。", "这本书我已经读了三遍了。"]
CHINESE_OUT = ["今天天气很好，我们去公园走走。", "他在2024年买了一部新iPhone。", "这本书我读了三遍了。"]
JAPANESE = ["今日はとても良い天気ですね。", "私は毎朝コーヒーを飲みます。"]
JAPANESE_OUT = ["今日は良い天気ですね。", "私は毎朝お茶を飲みます。"]


def scores(metrics, data=None, **fields):
    result = booteval.evaluate(data, metrics=metrics, n_resamples=64, **fields)
    return [each.estimate for each in result.estimates]


def corpus(rows, longest, versions, seed=0):
    rng = np.random.default_rng(seed)
    true = [rng.choice(WORDS, rng.integers(1, longest)).tolist() for _ in range(rows)]
    return [[" ".join(garbled(rng, own, WORDS, 0.25)) or "a" for own in true] for _ in range(versions)]


def test_written_solutions_have_the_values_of_sacrebleu_and_jiwer(reference_dir):
    models = {name: {"y_pred": name} for name in ("small", "large")}
    found = scores(["bleu", "chrf", "wer", "cer"], reference_dir / "gsm8k_solutions.csv", models=models)
    expected = [28.27379, 40.36397, 0.86983, 0.71046, 36.72964, 47.03322, 0.91871, 0.69653]
    assert found == pytest.approx(expected, abs=6e-6)


@given(
    st.lists(
        st.lists(st.sampled_from([*"a1.,- \n\t&<$é'", "&amp;", "&lt;", "<skipped>"])).map("".join), min_size=1
    )
)
def test_13a_splits_as_sacrebleu_does(texts):
    assert list(map(str.split, spaced(pl.Series(texts), "13a"))) == [
        Tokenizer13a()(each.rstrip()).split() for each in texts
    ]


@pytest.mark.parametrize("tokenizer", ["13a", "intl", "zh", "char", "none"])
def test_each_tokenizer_gives_sacrebleus_score_and_signature(tokenizer):
    written, true = corpus(30, 15, 2)
    peer = BLEU(tokenize=tokenizer)
    result = booteval.evaluate(
        y_true=true, y_pred=written, metrics=[{"name": "bleu", "tokenizer": tokenizer}]
    )
    assert result.estimates[0].estimate == pytest.approx(peer.corpus_score(written, [true]).score)
    assert result.provenance.signatures == {f"bleu(tokenizer={tokenizer})": str(peer.get_signature())}


def test_several_references_in_every_form(monkeypatch):
    monkeypatch.setattr(text, "_PART_BYTES", 500)
    written, first, second = corpus(40, 15, 3)
    some = [None if row % 3 else own for row, own in enumerate(second)]
    table, metrics = {"y_pred": written, "ref1": first, "ref2": second}, ["bleu", "chrf", "ter"]
    ragged = [[a, b] if b else [a] for a, b in zip(first, some, strict=True)]
    for other, data, stated in [
        (second, table, ["ref1", "ref2"]),
        (second, table, "ref*"),
        (second, table, "ref1,ref2"),
        (second, table, np.column_stack([first, second])),
        (some, table | {"ref2": some}, ["ref1", "ref2"]),
        (some, table, ragged),
        (some, table | {"saved": list(map(repr, ragged))}, "saved"),
    ]:
        peers = BLEU(), CHRF(), TER()
        result = booteval.evaluate(data, y_true=stated, metrics=metrics, n_resamples=64)
        expected = [peer.corpus_score(written, [first, other]).score for peer in peers]
        assert [each.estimate for each in result.estimates] == pytest.approx(expected)
        assert list(result.provenance.signatures.values()) == [str(peer.get_signature()) for peer in peers]


def test_plain_text_files_keep_their_quotes_and_empty_lines(tmp_path):
    lines = {
        "output": ['"Hello there, he said.', "uh", "NA", "one, 2,3 go now", ""],
        "first": ['Hello there, "world", he said.', "", "NA", "one, 2,3 go now", "the last one"],
        "second": ["[1] Hello there, he said.", "uh oh", "it is NA", "one two go", "the end"],
    }
    for (name, own), ending in zip(lines.items(), ["\n", "", "\n\n\n"], strict=True):
        (tmp_path / name).write_text("\n".join(own) + ending)
    output, first, second = (tmp_path / name for name in lines)
    assert scores("wer", output, truth=first) == [jiwer.wer(lines["first"], lines["output"])]
    references = [[text or None for text in lines[name]] for name in ("first", "second")]
    expected = sacrebleu.corpus_bleu(lines["output"], references).score
    assert scores("bleu", output, truth=[first, second]) == pytest.approx([expected])


def test_ter_follows_sacrebleu_where_its_search_is_bounded():
    written, true = corpus(4, 45, 2, seed=3)
    written += ["the", " ".join(WORDS * 6), "a cat"]
    true += [" ".join(WORDS * 6), "mat. the", " ".join(WORDS * 10)]
    found = booteval.evaluate(
        y_true=true, y_pred=written, metrics="ter", slices={"row": range(7)}, n_resamples=64
    )
    expected = [
        sacrebleu.sentence_ter(ours, [theirs]).score for ours, theirs in zip(written, true, strict=True)
    ]
    assert [each.estimate for each in found.estimates[1:]] == pytest.approx(expected)


def test_bleu_is_smoothed_as_sacrebleus_is():
    for written in ("the cat on mat a sat", "the cat", "x y z w"):
        expected = sacrebleu.corpus_bleu([written], [["the cat sat on a mat"]]).score
        assert scores("bleu", y_true=["the cat sat on a mat"], y_pred=[written]) == pytest.approx([expected])


def test_chinese_and_japanese_are_split_by_default():
    def spaced(texts):
        return [" ".join(each) for each in texts]

    assert scores(["bleu", "ter"], y_true=CHINESE, y_pred=CHINESE_OUT) == pytest.approx(
        [
            sacrebleu.corpus_bleu(CHINESE_OUT, [CHINESE], tokenize="zh").score,
            sacrebleu.corpus_ter(CHINESE_OUT, [CHINESE], normalized=True, asian_support=True).score,
        ]
    )
    assert scores(["bleu", "wer"], y_true=JAPANESE, y_pred=JAPANESE_OUT) == pytest.approx(
        [
            sacrebleu.corpus_bleu(JAPANESE_OUT, [JAPANESE], tokenize="char").score,
            jiwer.wer(spaced(JAPANESE), spaced(JAPANESE_OUT)),
        ]
    )
    written, true = corpus(20, 15, 2)
    both = {"y_true": true + JAPANESE, "y_pred": written + JAPANESE_OUT}
    assert scores("bleu", **both, slices={"language": ["en"] * 20 + ["ja"] * 2})[1:] == pytest.approx(
        scores("bleu", y_true=true, y_pred=written) + scores("bleu", y_true=JAPANESE, y_pred=JAPANESE_OUT)
    )


def test_empty_texts_count():
    result = booteval.evaluate(y_true=["a b c", "", "d"], y_pred=["a b c", "x y", ""], metrics="wer")
    assert result.estimates[0].estimate == 3 / 4
    assert [each.code for each in result.warnings].count("empty_text") == 2


def test_nothing_is_folded_unless_asked():
    columns = {
        "y_true": ["Paris", "the Nile.", "4.0", "No, sir", "NA"],
        "y_pred": ["paris", "Nile", "4", "No sir", "NA"],
    }
    metrics = [f"exact_match({how})" for how in ("none", "case", "punctuation", "both", "answer")]
    assert scores(metrics, **columns) == [0.2, 0.4, 0.4, 0.6, 0.8]
    assert scores("exact_match", y_true=[18, 2.5, 3], y_pred=["18", "2.5", "three"]) == [2 / 3]
    with pytest.raises(booteval.InputError, match="must be one of 'none', 'case'"):
        scores("wer(normalize=yes)", **columns)


def test_lists_of_tokens_are_no_references():
    assert scores(["wer", "exact_match"], y_true=[["a", "b"], ["c"]], y_pred=[["a", "x"], ["c"]]) == [
        1 / 3,
        0.5,
    ]


def test_an_output_that_is_no_list_among_lists_is_only_wrong():
    true = ['["a", "b"]', '["c"]', '["d"]']
    assert scores("exact_match", y_true=true, y_pred=[*true[:2], "Sorry"]) == [2 / 3]


def test_an_edit_distance_that_would_take_too_long_is_refused():
    with pytest.raises(booteval.InputError, match="shorter segments"):
        scores("cer", y_true=["a" * 10**6], y_pred=["b" * 10**6], limits=Limits(max_job_cost_seconds=10))


def test_sentences_are_recognised_and_runs_vote():
    true, first, second = corpus(40, 40, 3)
    result = booteval.evaluate(y_true=true, runs=[{"y_pred": own} for own in (second, first, first)])
    assert (result.task, [each.metric for each in result.estimates]) == ("text", ["bleu", "chrf"])
    assert result.estimates[0].runs.ensemble == pytest.approx(sacrebleu.corpus_bleu(first, [true]).score)


def test_a_runaway_output_that_the_sample_lacks_gets_room():
    true = ["a b c d"] * 199 + ["a b c d " * 4]
    written = ["a b c x"] * 20 + true[20:]
    (found,) = booteval.evaluate(y_true=true, y_pred=written, metrics="wer", independent=True).estimates
    runaway = stats.beta.isf(0.025, 0.5, 200) * 16 / 4.06
    assert runaway < found.high - 20 / 812 < np.hypot(runaway, 3 * found.standard_error)


def test_a_rare_runaway_output_gets_room():
    true, written = corpus(200, 15, 2)
    written[0] = "the " * 300
    (found,) = booteval.evaluate(y_true=true, y_pred=written, metrics="wer").estimates
    assert found.high > found.bootstrap.high + (found.bootstrap.high - found.estimate)


def test_sentences_without_entities_do_not_make_a_tagger_certain():
    tags = ["B-PER O"] * 5 + ["O O"] * 500
    (found,) = booteval.evaluate(y_true=tags, y_pred=tags, metrics="entity_f1", independent=True).estimates
    assert found.low < 0.6 < found.estimate == found.high == 1


def test_tags_in_every_form():
    true = [["B-PER", "I-PER", "O", "O"], ["O", "I-LOC"], ["B-PER", "B-PER", "O"]]
    found = [["B-PER", "I-PER", "O", "B-LOC"], ["O", "B-LOC"], ["B-PER", "I-PER", "O"]]
    labels = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]
    for spell, fields in [
        (list, {}),
        (" ".join, {}),
        (repr, {}),
        (lambda own: [*map(labels.index, own)], {"labels": labels}),
    ]:
        columns = {"y_true": list(map(spell, true)), "y_pred": list(map(spell, found))}
        assert scores(["entity_f1"] if fields else None, **columns, **fields) == [f1_score(true, found)]
    for columns, words_in_it in [
        ({"y_true": true, "y_pred": [*found[:2], ["O"]]}, "row 3"),
        ({"y_true": true[0], "y_pred": found[0]}, "one list"),
        ({"y_true": [["PER", "O"]], "y_pred": [["O", "O"]]}, "'PER' is no tag"),
    ]:
        with pytest.raises(booteval.InputError, match=words_in_it):
            scores("entity_f1", **columns)


def test_rouge_takes_the_best_reference_and_reads_other_alphabets():
    written, first, second = corpus(40, 15, 3)
    names = {"rouge1": "rouge1", "rouge2": "rouge2", "rouge_l": "rougeL"}
    peer = RougeScorer(list(names.values()))
    each = [peer.score_multi(true, output) for output, *true in zip(written, first, second, strict=True)]
    expected = [np.mean([row[name].fmeasure for row in each]) for name in names.values()]
    assert scores(list(names), y_true=np.column_stack([first, second]), y_pred=written) == pytest.approx(
        expected
    )
    russian = {"y_true": ["Кошка спит на ковре."], "y_pred": ["кошка спит дома"]}
    assert scores(["rouge1", "rouge1(ascii)"], **russian) == pytest.approx([4 / 7, 0])


def test_perplexity_is_per_token():
    table = {"value": [-6.0, -2.0, -12.0], "n_tokens": [3, 1, 4], "length": [1, 1, 2]}
    assert scores("perplexity", table) == pytest.approx([np.exp(20 / 8)])
    assert scores("perplexity", table, columns={"tokens": "length"}) == pytest.approx([np.exp(5)])
    assert scores("perplexity", table, weight="n_tokens") == pytest.approx([np.exp(68 / 8)])
    with pytest.raises(booteval.InputError, match="no log-likelihood"):
        scores("perplexity", value=[2.1, 3.0])


def test_perplexity_takes_a_row_as_one_token_only_if_nothing_speaks_against_it():
    short, long = [-6.0, -2.0, -12.0], [-60.0, -20.0, -120.0]
    for name in ("length", "seq_len", "Token Length", "n"):
        with pytest.raises(booteval.InputError, match=f"If '{name}' holds that"):
            scores("perplexity", {"value": short, name: [3, 1, 4]})
    with pytest.raises(booteval.InputError, match="whole texts"):
        scores("perplexity", {"value": long, "laenge": [30, 10, 40]})
    assert scores("perplexity", {"value": long, "tokens": [1, 1, 1]}) == pytest.approx([np.exp(200 / 3)])
    for others in ({}, {"country": ["a", "b", "c"]}, {"token": ["a", "b", "c"], "length": [1, 1, 1]}):
        assert scores("perplexity", {"value": short, **others}) == pytest.approx([np.exp(20 / 3)])
