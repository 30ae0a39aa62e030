"""Runs in any layout, and runs that serve every model."""

import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from scipy import stats

from booteval import Client, InputError, evaluate

RNG = np.random.default_rng(0)
MODEL, SEED, ITEM = (each.ravel() for each in np.indices((2, 4, 50)))
VALUES = RNG.normal(size=50) + 0.3 * RNG.normal(size=(2, 4, 1)) + 0.5 * RNG.normal(size=(2, 4, 50))
LONG = pl.DataFrame(
    {"model": np.where(MODEL, "new", "old"), "seed": SEED, "id": ITEM, "value": VALUES.ravel()}
)
QUICK = {"n_resamples": 1000}


def limits(result):
    return np.array([(each.low, each.high) for each in (*result.estimates, *result.comparisons)])


def wide(**fields):
    models = {
        name: {"runs": [{"value": run} for run in runs]}
        for name, runs in zip(("old", "new"), VALUES, strict=True)
    }
    return evaluate(models=models, independent=True, **QUICK, **fields)


def test_a_long_table_is_as_its_columns():
    named = evaluate(LONG.rename({"seed": "judge"}), model_column="model", run_column="judge", **QUICK)
    assert limits(named) == pytest.approx(limits(wide()))
    runs = named.estimates[0].runs
    assert (runs.column, runs.names, runs.scores) == (
        "judge",
        list("0123"),
        pytest.approx(VALUES[0].mean(axis=1)),
    )
    assert not named.warnings


@pytest.mark.parametrize("name", ["seed", "run", "Random Seed", "run_id"])
def test_an_unused_column_of_seeds_is_taken_as_the_runs(name):
    result = evaluate(LONG.rename({"seed": name}), model_column="model", **QUICK)
    assert limits(result) == pytest.approx(limits(wide()))
    assert [warning.code for warning in result.warnings] == ["design_assumed"]
    alone = evaluate(LONG.filter(model="old").drop("model").rename({"seed": name}), **QUICK)
    assert alone.estimates[0].runs.scores == pytest.approx(VALUES[0].mean(axis=1))


def test_repeats_of_an_item_are_no_runs():
    old = LONG.filter(model="old").drop("model")
    each_its_own = old.with_columns(seed=pl.int_range(200))
    for data, fields in [
        (old.rename({"seed": "epoch"}), {}),
        (each_its_own, {}),
        (old, {"slices": ["seed"]}),
        (old.with_columns(pl.col("value") > 0), {"metrics": ["pass@2"]}),
    ]:
        assert evaluate(data, id="id", **QUICK, **fields).estimates[0].runs is None


def test_a_file_for_each_run(tmp_path, service):
    paths = {name: [tmp_path / f"{name}{seed}.csv" for seed in range(4)] for name in ("old", "new")}
    for (name, seed), rows in LONG.group_by("model", "seed"):
        rows.select("id", "value").write_csv(paths[name][seed])
    models = {name: {"runs": [{"dataset": path} for path in runs]} for name, runs in paths.items()}
    expected = pytest.approx(limits(wide()))
    assert limits(evaluate(models=models, **QUICK)) == expected
    assert limits(evaluate(runs=models["old"]["runs"], **QUICK))[0] == pytest.approx(
        limits(wide())[0], rel=0.2
    )
    with Client(service.url) as client:
        assert limits(client.evaluate(models=models, **QUICK)) == expected
        assert (
            limits(client.evaluate(dataset=client.upload(LONG).id, model_column="model", **QUICK)) == expected
        )
    words = [f"{name}={path}" for name, runs in paths.items() for path in runs]
    command = [sys.executable, "-m", "booteval_cli", "evaluate", *words, "--json", "--n-resamples", "1000"]
    (difference,) = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["comparisons"]
    assert (difference["low"], difference["high"]) == pytest.approx(limits(wide())[2])


def test_paired_runs_whose_rows_share_nothing_give_the_paired_t_test():
    rng = np.random.default_rng(1)
    old = rng.normal(size=(6, 1)) + rng.normal(size=(6, 3000))
    noise = rng.normal(size=(6, 3000))
    new = old + 0.2 * rng.normal(size=(6, 1)) + noise - noise.mean(axis=0)
    models = {name: {"runs": [{"value": run} for run in runs]} for name, runs in (("old", old), ("new", new))}
    (found,) = evaluate(models=models, paired_runs=True, independent=True, **QUICK).comparisons
    expected = stats.ttest_rel(new.mean(axis=1), old.mean(axis=1)).confidence_interval()
    assert (found.low, found.high) == pytest.approx(expected, abs=0.002)


def test_the_van_dyke_study(reference_dir):
    roles = {
        "y_true": "truth",
        "y_score": "rating",
        "id": "case",
        "model_column": "treatment",
        "run_column": "reader",
    }
    result = evaluate(reference_dir / "van_dyke.csv", metrics=["roc_auc"], paired_runs=True, **roles)
    assert [each.estimate for each in result.estimates] == pytest.approx([0.897037, 0.940837], abs=1e-6)
    (found,) = result.comparisons
    assert found.standard_error == pytest.approx(0.044159 / stats.t.ppf(0.975, 15.26), rel=0.03)
    assert found.high - found.low == pytest.approx(0.087959 + 0.000359, rel=0.15)


def test_paired_runs_must_be_the_same():
    renamed = LONG.with_columns(seed=pl.col("seed") + (pl.col("model") == "new"))
    with pytest.raises(InputError, match=r"'old' has the runs '0'.* but 'new' has '1'"):
        evaluate(renamed, model_column="model", run_column="seed", paired_runs=True)
    with pytest.raises(InputError, match="paired_runs goes with several models"):
        evaluate(value=VALUES[0, 0], paired_runs=True)
    shuffled = LONG.sort(
        "model",
        pl.col("seed") * (pl.col("model") == "new").cast(int).mul(-2).add(1),
        descending=[True, False],
    )
    assert limits(evaluate(shuffled, model_column="model", paired_runs=True, **QUICK)) == pytest.approx(
        limits(evaluate(LONG, model_column="model", paired_runs=True, **QUICK)), abs=0.02
    )
