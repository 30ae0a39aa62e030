"""Rankings and long tables in passes, however their rows are ordered."""

import numpy as np
import polars as pl
import pytest
from lakes import both, classifiers, in_place, write

import booteval
from booteval.jobs.large.items import ItemTable

N = 12_000
ORDERS = {
    "model by model": lambda frame: frame,
    "id by id": lambda frame: frame.sort("id", maintain_order=True),
    "shuffled": lambda frame: frame.sample(fraction=1, shuffle=True, seed=0),
}


def long_table(**columns):
    wide = pl.DataFrame(classifiers(N) | {"id": np.arange(N), "site": np.arange(N) % 2} | columns)
    return wide.unpivot(
        ["b", "a"], index=wide.drop("a", "b").columns, variable_name="who", value_name="y_score"
    )


def rankings(queries=1500, documents=12):
    rng, query = np.random.default_rng(0), np.repeat(np.arange(queries), documents)
    grade = rng.poisson(0.4, len(query)) * 1.0
    scores = {name: grade + rng.normal(0, 1.5, len(query)) for name in "ab"}
    columns = {
        "query": [f"q{q}" for q in query],
        "doc_id": np.arange(len(query)) % documents,
        "topic": query % 2,
    }
    return pl.DataFrame(columns | scores | {"y_true": np.where(query % 50, grade, np.nan)}).fill_nan(None)


def agree(large, small):
    assert (large.rows, large.provenance.scheme, large.verdict) == (
        small.rows,
        small.provenance.scheme,
        small.verdict,
    )
    for name, value in (("estimates", "estimate"), ("comparisons", "difference")):
        for ours, theirs in zip(getattr(large, name), getattr(small, name), strict=True):
            assert (ours.model, ours.metric, ours.slice) == (theirs.model, theirs.metric, theirs.slice)
            assert getattr(ours, value) == pytest.approx(getattr(theirs, value), abs=1e-6)
            assert ours.high - ours.low == pytest.approx(theirs.high - theirs.low, rel=0.2)


@pytest.mark.parametrize("order", ORDERS)
def test_a_long_table_is_paired_by_its_ids(order, tmp_path):
    folder = write(tmp_path, ORDERS[order](long_table()))
    large, small = both(
        folder, model_column="who", metrics=["accuracy", "roc_auc"], slices=["site"], n_resamples=1000
    )
    agree(large, small)
    assert large.comparisons[0].mcnemar == small.comparisons[0].mcnemar


def test_runs_in_a_long_table(tmp_path):
    first = long_table().with_columns(seed=1)
    second = first.with_columns(y_score=pl.col("y_score") ** 1.2, seed=2)
    folder = write(tmp_path, pl.concat([first, second]))
    agree(*both(folder, model_column="who", run_column="seed", metrics=["accuracy"], n_resamples=1000))


def test_an_id_that_repeats_under_each_model_is_a_cluster(tmp_path):
    folder = write(tmp_path, long_table(id=np.arange(N) // 3))
    large, small = both(folder, model_column="who", metrics=["brier"], n_resamples=1000)
    agree(large, small)
    assert large.provenance.scheme == "clusters"


@pytest.mark.parametrize("row", [7, N + 7])
def test_an_id_that_one_model_lacks_is_refused_or_passes_no_gate(row, tmp_path):
    folder = write(tmp_path, long_table().filter(pl.int_range(pl.len()) != row))
    fields = {"model_column": "who", "gate": [{"metric": "accuracy", "at_least": 0.1}], "n_resamples": 64}
    with pytest.raises(booteval.InputError, match="lacks 1 of the ids") as caught:
        in_place(folder, **fields)
    assert caught.value.code == "missing_id"
    large, small = both(folder, missing="drop", **fields)
    assert (large.rows, [each.verdict for each in large.gate]) == (
        N - 1,
        [each.verdict for each in small.gate],
    )


@pytest.mark.parametrize("order", ["model by model", "shuffled"])
def test_queries_are_scored_whole(order, tmp_path):
    folder, models = write(tmp_path, ORDERS[order](rankings())), {name: {"y_score": name} for name in "ab"}
    agree(*both(folder, query="query", models=models, slices=["topic"], n_resamples=1000))


def test_a_long_table_of_rankings(tmp_path):
    wide = rankings()
    long = wide.unpivot(
        ["a", "b"], index=wide.drop("a", "b").columns, variable_name="who", value_name="y_score"
    )
    agree(*both(write(tmp_path, long), query="query", id="doc_id", model_column="who", n_resamples=1000))


@pytest.mark.parametrize(("order", "most"), [("model by model", 4), ("id by id", 3)])
def test_an_ordered_table_is_not_read_whole_for_each_chunk(order, most, tmp_path, monkeypatch):
    shares, chunks = [], ItemTable.chunks
    monkeypatch.setattr(
        ItemTable, "chunks", lambda table, *_: shares.append(table.holds.mean()) or chunks(table)
    )
    in_place(write(tmp_path, ORDERS[order](long_table()), group_rows=500), model_column="who", n_resamples=64)
    assert 8 * shares[0] <= most
