import re

import ir_measures
import numpy as np
import polars as pl
import pytest

import booteval

MEASURES = {
    "ndcg(5)": ir_measures.nDCG @ 5,
    "mrr(99)": ir_measures.RR,
    "map": ir_measures.AP,
    "precision_at(5)": ir_measures.P @ 5,
    "recall_at(5, 2)": ir_measures.R(rel=2) @ 5,
}


def scores(data=None, **fields):
    return [each.estimate for each in booteval.evaluate(data, n_resamples=64, **fields).estimates]


def test_trec_deep_learning_has_the_values_of_ir_measures(reference_dir):
    logs = reference_dir.parent / "logs"
    result = booteval.evaluate(
        truth=logs / "dl19.qrels",
        models={name: {"dataset": logs / f"{name}.run"} for name in ("bm25", "bm25_rm3")},
        metrics=["ndcg@10", "precision@10", "mrr@10", "mrr(10, 2)", "map(relevant=2)", "recall_at(100, 2)"],
    )
    bm25 = [0.505831, 0.618605, 0.82332, 0.702418, 0.2476, 0.49105]
    rm3 = [0.521581, 0.651163, 0.807004, 0.672481, 0.280686, 0.525903]
    assert result.rows == 43
    assert [each.estimate for each in result.estimates] == pytest.approx(bm25 + rm3, abs=6e-7)


@pytest.mark.parametrize(("between", "ending"), [(" ", "\n"), ("\t", "\r\n"), ("  \t", " \n\n")])
def test_files_with_ties_and_gaps_score_as_in_trec_eval(tmp_path, between, ending):
    rng = np.random.default_rng(0)
    qrels = [
        (q, 0, d, rng.integers(-1, 3)) for q in range(25) for d in rng.choice(30, q % 9 + 1, replace=False)
    ]
    run = [
        (q, "Q0", d, 1, rng.integers(4), "x") for q in range(3, 30) for d in rng.choice(30, 15, replace=False)
    ]
    for name, lines in {"qrels": qrels, "run": [run[i] for i in rng.permutation(len(run))]}.items():
        (tmp_path / name).write_bytes(
            "".join(between.join(map(str, line)) + ending for line in lines).encode()
        )
    expected = ir_measures.calc_aggregate(
        measures := list(MEASURES.values()),
        [ir_measures.Qrel(str(q), str(d), int(grade)) for q, _, d, grade in qrels],
        [ir_measures.ScoredDoc(str(q), str(d), float(score)) for q, _, d, _, score, _ in run],
    )
    result = booteval.evaluate(tmp_path / "run", truth=tmp_path / "qrels", metrics=list(MEASURES))
    assert [each.estimate for each in result.estimates] == pytest.approx([expected[own] for own in measures])
    assert "3 of the judged queries" in result.warnings[0].message


TABLE = pl.DataFrame(
    {
        "query": list("bbbaaacc"),
        "doc_id": [1, 2, 3, 1, 2, 3, 1, 2],
        "topic": list("xxxyyyyy"),
        "y_true": [1, 0, None, 0, 2, 0, None, None],
        "y_score": [0.5, 0.5, 0.9, 0.1, 0.7, None, 0.3, 0.2],
    }
)


def test_a_table_gives_no_credit_for_the_order_of_its_rows():
    result = booteval.evaluate(TABLE, metrics="mrr", slices="topic")
    assert [each.estimate for each in result.estimates] == pytest.approx([2 / 3, 1 / 3, 1])
    assert (result.rows, result.provenance.scheme) == (2, "rows")
    assert scores(TABLE.reverse(), metrics="mrr") == pytest.approx([2 / 3])
    assert booteval.evaluate(TABLE, query="query").task == "ranking"


def test_models_that_retrieved_other_documents_share_their_grades():
    long = {
        "model": list("aabb"),
        "query": [1] * 4,
        "id": [1, 2, 2, 3],
        "y_true": [0, 1, 1, 1],
        "y_score": [2, 1] * 2,
    }
    assert scores(long, model_column="model", metrics="recall@2") == [0.5, 1]
    with pytest.raises(booteval.InputError, match="different grades"):
        scores(long | {"y_true": [0, 1, 0, 1]}, model_column="model", metrics="recall@2")


@pytest.mark.parametrize(
    ("data", "fields", "code"),
    [
        (TABLE, {"slices": ["doc_id"]}, "split_item"),
        (TABLE, {"cluster": "doc_id"}, "split_item"),
        (pl.concat([TABLE, TABLE[:1]]), {"id": "doc_id"}, "duplicate_id"),
        (TABLE.drop("query"), {}, "unknown_column"),
        (
            TABLE.with_columns(query=pl.lit("z") + pl.col("query"))[3:6],
            {"truth": TABLE, "id": "doc_id"},
            "missing_id",
        ),
    ],
)
def test_what_would_give_a_wrong_score_is_refused(data, fields, code):
    with pytest.raises(booteval.InputError) as error:
        scores(data, metrics="ndcg", **fields)
    assert error.value.code == code


def test_a_broken_line_of_a_run_is_named(tmp_path):
    (tmp_path / "run").write_text("".join(f"1 Q0 d{n} {n} 0.5 x\n" for n in range(30)) + "1 Q0 d 31\n")
    with pytest.raises(booteval.InputError, match="Line 31"):
        scores(tmp_path / "run", truth=TABLE)


@pytest.mark.parametrize(
    "spell", [list, repr, np.array, lambda ids: str(np.array(ids)), lambda ids: " ".join(map(str, ids))]
)
@pytest.mark.parametrize("item", [int, "item{}".format])
def test_lists_of_items_for_each_user(spell, item):
    rng = np.random.default_rng(0)
    true, listed = (
        [[item(n) for n in rng.choice(12, size(), replace=False)] for _ in range(30)]
        for size in (lambda: rng.integers(1, 5), lambda: 6)
    )
    measures = MEASURES | {"map(3)": ir_measures.AP @ 3, "hit_rate@2": ir_measures.Success @ 2}
    del measures["recall_at(5, 2)"]
    expected = ir_measures.calc_aggregate(
        measures.values(),
        {str(user): dict.fromkeys(map(str, ids), 1) for user, ids in enumerate(true)},
        {str(user): {str(n): -float(rank) for rank, n in enumerate(ids)} for user, ids in enumerate(listed)},
    )
    table = {"y_true": [*map(spell, true), None], "y_pred": list(map(spell, [*listed, listed[0]]))}
    assert scores(table, metrics=list(measures)) == pytest.approx(
        [expected[each] for each in measures.values()]
    )


def test_one_held_out_item_and_an_item_that_is_listed_twice():
    table = {"y_true": ["Toy Story", "Up", "Up"], "y_pred": [["Heat", "Toy Story"], ["Up", "Up", "Heat"], []]}
    assert scores(table, metrics=["hit_rate(1)", "precision@2", "mrr"]) == pytest.approx([1 / 3, 1 / 3, 0.5])
    assert booteval.evaluate(y_true=[1, 0], y_pred=[1, 1], metrics="hit_rate").estimates[0].metric == "recall"
    with pytest.raises(booteval.InputError, match="y_score"):
        scores(TABLE.rename({"y_score": "y_pred"}), metrics="ndcg")
    with pytest.raises(booteval.InputError, match="y_score"):
        scores({"query": [1, 1], "y_true": [1, 0], "y_pred": [1, 2]}, metrics="ndcg")


def test_a_run_with_quotes_is_read_and_one_with_commas_is_told_what_it_needs(tmp_path):
    (qrels := tmp_path / "qrels").write_text("1 0 d1 1\n2 0 d1 1\n")
    lines = "1,d1,1\n1,d2,2\n2,d2,1\n2,d1,2\n"
    (run := tmp_path / "run.tsv").write_text(re.sub(r"(\w+),", r'"\1"\t', lines))
    assert scores(run, truth=qrels, metrics="mrr") == [0.75]
    run.write_text(lines)
    with pytest.raises(booteval.InputError, match="add a header such as query,doc_id,rank"):
        scores(run, truth=qrels, metrics="mrr")
    run.write_text("query,doc_id,rank\n" + lines)
    assert scores(run, truth=qrels, metrics="mrr") == [0.75]
