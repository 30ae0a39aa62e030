"""Several files, long tables and filters, against the same rows in one wide table."""

import numpy as np
import polars as pl
import pytest

import booteval
from booteval import InputError, evaluate

RNG = np.random.default_rng(0)
WIDE = pl.DataFrame(
    {"task": np.repeat(["x", "y"], 20), "item": np.tile(np.arange(20), 2)}
    | {name: RNG.integers(2, size=40) for name in ("y_true", "old", "new")}
)
LONG = WIDE.unpivot(
    ["old", "new"], index=["task", "item", "y_true"], variable_name="model", value_name="y_pred"
)
QUICK = {"metrics": "accuracy", "n_resamples": 200}


def numbers(result):
    return [(e.model, e.n, e.estimate, e.low, e.high) for e in result.estimates]


def expected(frame=WIDE):
    return numbers(evaluate(frame, models={name: {"y_pred": name} for name in ("old", "new")}, **QUICK))


def shuffled(frame):
    return frame.sample(fraction=1, shuffle=True, seed=1)


@pytest.mark.parametrize("remote", [False, True])
def test_a_long_table_with_a_filter(service, tmp_path, remote):
    long = pl.concat([LONG[:40], shuffled(LONG[40:])])
    pl.concat([long.with_columns(split=pl.lit(split)) for split in ("test", "dev")]).write_csv(
        tmp_path / "long"
    )
    fields = {"model_column": "model", "id": ["task", "item"], "where": {"split": "Test"}, "baseline": "old"}
    with booteval.Client(service.url) as client:
        assert (
            numbers((client if remote else booteval).evaluate(tmp_path / "long", **fields, **QUICK))
            == expected()
        )


def test_a_file_per_model_and_one_of_true_values():
    models = {
        name: {"dataset": shuffled(WIDE.select("task", "item", y_pred=name))} for name in ("old", "new")
    }
    truth = WIDE.select("task", pl.col("item").cast(float), "y_true")
    assert numbers(evaluate(truth=truth, models=models, id=["task", "item"], **QUICK)) == expected()
    long = shuffled(LONG.drop("y_true")).sort("model", descending=True)
    assert (
        numbers(evaluate(long, truth=truth, model_column="model", id=["task", "item"], **QUICK)) == expected()
    )


def test_plain_text_pairs_by_line(tmp_path):
    for name in ("y_true", "old", "new"):
        (tmp_path / name).write_text("".join(["no, not so\n", "yes\n"][value] for value in WIDE[name]))
    models = {name: {"dataset": tmp_path / name} for name in ("old", "new")}
    assert numbers(evaluate(truth=tmp_path / "y_true", models=models, **QUICK)) == expected()
    (tmp_path / "new").write_text("yes\n" * 39)
    with pytest.raises(InputError, match=r"y_true' has 40 values and .*new' has 39"):
        evaluate(truth=tmp_path / "y_true", models=models, **QUICK)
    (tmp_path / "new").write_text("answer\n" + "yes\n" * 39)
    with pytest.raises(InputError, match="seems to be a column's name"):
        evaluate(truth=tmp_path / "y_true", models=models, **QUICK)


def test_a_failed_join_names_the_files_and_ids(tmp_path):
    (tmp_path / "truth.csv").write_text("id,y_true,doc_hash\na,1,h1\nb,0,h2\nc,1,h3\n")
    (tmp_path / "short.csv").write_text("id,y_pred\na,1\n")
    with pytest.raises(InputError, match=r"short\.csv' lacks 2 of the ids in .*truth\.csv': 'b', 'c'"):
        evaluate(tmp_path / "short.csv", truth=tmp_path / "truth.csv")
    (tmp_path / "other.csv").write_text("id,y_pred,doc_hash\nc,1,h3\nb,1,h9\na,1,h1\n")
    with pytest.raises(InputError, match=r"'doc_hash', row 2.*other\.csv"):
        evaluate(tmp_path / "other.csv", truth=tmp_path / "truth.csv")


def test_repeated_cross_validation_is_clustered_by_item():
    repeats = pl.concat([WIDE.with_row_index("row").select("row", "y_true", y_pred="old")] * 5)
    fields = {"metrics": "accuracy", "n_resamples": 200}
    clustered = numbers(evaluate(repeats, cluster="row", **fields))
    assert numbers(evaluate(repeats, id="row", **fields)) == clustered
    apart = evaluate(shuffled(repeats.drop("y_true")), truth=repeats[:40].drop("y_pred"), id="row", **fields)
    assert numbers(apart)[0][2:] == pytest.approx(clustered[0][2:])


def test_unequal_repeats_weigh_each_item_alike():
    tables = {
        name: pl.DataFrame({"id": np.repeat(np.arange(30), RNG.integers(1, 6, 30))})
        for name in ("a", "b", "c")
    }
    tables = {name: shuffled(t.with_columns(value=RNG.random(t.height))) for name, t in tables.items()}
    result = evaluate(
        models={name: {"dataset": table} for name, table in tables.items()}, id="id", n_resamples=50
    )
    means = [table.group_by("id").mean()["value"].mean() for table in tables.values()]
    assert [e.estimate for e in result.estimates] == pytest.approx(means)
    assert result.provenance.scheme == "clusters"


def test_a_filter_keeps_the_numbers_of_rows_and_names_what_it_lacks():
    data = {"split": ["dev", "test", "test"], "value": [1, 2, None]}
    with pytest.raises(InputError, match="row 3"):
        evaluate(data, where={"split": ["test"]})
    with pytest.raises(InputError, match="Did you mean 'test'"):
        evaluate(data, where={"split": ["dev", "tst"]})


def test_a_filter_out_of_bag():
    fields = {
        "target": "y_true",
        "estimator": {"type": "GaussianNB"},
        "metrics": "accuracy",
        "n_resamples": 10,
    }
    found = booteval.out_of_bag(WIDE, where={"task": "y"}, **fields)
    assert found.estimates == booteval.out_of_bag(WIDE[20:].drop("task"), **fields).estimates


def test_a_wide_file_is_read_as_far_as_it_is_needed(tmp_path):
    WIDE.with_columns(pl.lit(0.5).alias(f"x{i}") for i in range(100)).write_parquet(tmp_path / "wide")
    models, limits = {name: {"y_pred": name} for name in ("old", "new")}, booteval.Limits(max_columns=20)
    assert numbers(evaluate(tmp_path / "wide", models=models, limits=limits, **QUICK)) == expected()
    with pytest.raises(InputError, match="Did you mean 'x17'"):
        evaluate(tmp_path / "wide", y_pred="xx17")


def test_many_text_ids_pair_and_give_one_digest_in_any_order():
    truth = pl.DataFrame({"id": [f"é{i}" for i in range(120_000)], "y_true": RNG.integers(2, size=120_000)})
    predictions = shuffled(truth.rename({"y_true": "y_pred"}))
    flipped = truth.with_columns(pl.col("y_true").reverse())
    first, second, other = (
        evaluate(predictions, truth=own, **QUICK) for own in (truth, truth.reverse(), flipped)
    )
    assert first.estimates[0].estimate == 1
    assert first.provenance.test_set == second.provenance.test_set != other.provenance.test_set
