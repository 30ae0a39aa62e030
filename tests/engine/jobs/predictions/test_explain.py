"""The search for groups, the rows behind a difference, and what is said beside a verdict."""

import datetime as dt
import re

import numpy as np
import polars as pl
import pytest
from sklearn import metrics as sk
from typer.testing import CliRunner

import booteval
from booteval_cli import app

MODELS = {"old": {"y_score": "old"}, "new": {"y_score": "new"}}
DL_AT_JFK = {"carrier": "DL", "origin": "JFK"}
IN_DL_AT_JFK = (pl.col("carrier") == "DL") & (pl.col("origin") == "JFK")


def flights(broken=None, share=0.4, rows=6000, seed=0):
    """Two equal models. Of the `broken` rows that the new one gets right, this share is turned round."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(2, size=rows)
    signal = 2 * truth - 1 + rng.normal(size=rows)
    table = pl.DataFrame(
        {
            "id": [f"f{row}" for row in range(rows)],
            "carrier": rng.choice(["DL", "AA", "UA", "B6"], rows),
            "origin": rng.choice(["JFK", "LGA", "EWR", "BOS"], rows),
            "age": rng.integers(20, 80, rows),
            "delay": pl.Series(
                np.where(rng.random(rows) < 0.1, np.nan, rng.normal(size=rows)), dtype=pl.Float32
            ),
            "day": [
                str(dt.date(2024, 1, 1) + dt.timedelta(int(day))) for day in rng.integers(366, size=rows)
            ],
            "y_true": truth,
        }
    )
    old, new = signal + rng.normal(size=(2, rows)) / 2
    if broken is not None:
        hit = table.with_columns(hit=broken)["hit"].to_numpy() & (rng.random(rows) < share)
        new = np.where(hit & ((new > 0) == truth), -new, new)
    return table.with_columns(old=1 / (1 + np.exp(-old)), new=1 / (1 + np.exp(-new)))


def explained(table, **fields):
    usual = {"models": MODELS, "explain": True, "n_resamples": 200, "metrics": ["accuracy"]}
    return booteval.evaluate(table, **usual | fields)


@pytest.mark.parametrize(
    ("metric", "score"),
    [
        ("accuracy", lambda truth, score: sk.accuracy_score(truth, score >= 0.5)),
        ("recall", lambda truth, score: sk.recall_score(truth, score >= 0.5)),
        ("roc_auc", sk.roc_auc_score),
        ("log_loss", sk.log_loss),
    ],
)
def test_a_planted_group_is_the_only_finding(metric, score):
    table = flights(IN_DL_AT_JFK)
    (finding,), group = explained(table, metrics=[metric]).findings, table.filter(IN_DL_AT_JFK)
    assert (finding.where, finding.n) == (DL_AT_JFK, group.height)
    expected = score(group["y_true"], group["new"]) - score(group["y_true"], group["old"])
    assert finding.difference == pytest.approx(expected)
    alone = explained(table, metrics=[metric], where=finding.where, explain=False).comparisons[0]
    assert finding.low < alone.low < alone.high < finding.high
    assert finding.message.startswith(
        f"For carrier DL and origin JFK ({group.height} rows), {metric} of 'new'"
    )


@pytest.mark.parametrize(
    ("broken", "where"),
    [
        (pl.col("age") >= 65, {"age": {"from": 65}}),
        (pl.col("day") >= "2024-12-01", {"day": {"from": "2024-12-01"}}),
        (pl.col("delay").is_nan(), {"delay": None}),
        (pl.col("delay") < 0, {"delay": {"under": 0}}),
        (pl.col("carrier") == "UA", {"carrier": "UA"}),
    ],
)
def test_one_condition_is_found_as_one_and_selects_its_rows(broken, where):
    table = flights(broken)
    (finding,) = explained(table).findings
    assert finding.where == where
    assert finding.n == table.filter(broken).height == explained(table, where=where, explain=False).rows


def test_two_groups_share_the_loss():
    findings = explained(flights(IN_DL_AT_JFK | (pl.col("carrier") == "UA"))).findings
    assert [each.where for each in findings] == [{"carrier": "UA"}, DL_AT_JFK]
    assert [each.share for each in findings] == pytest.approx([0.8, 0.2], abs=0.1)


@pytest.mark.parametrize("broken", [None, pl.lit(True)], ids=["equal", "worse everywhere"])
def test_without_a_finding_it_says_what_it_could_miss(broken):
    result = explained(flights(broken, share=0.1))
    (search,) = result.searches
    assert not result.findings
    assert 0.05 < search.could_miss < 0.4
    assert search.message in str(result)


def test_bad_clusters_are_no_finding_about_their_column():
    table = flights().with_columns(store=pl.int_range(pl.len()) % 60)
    table = table.with_columns(
        region=pl.col("store") // 2,
        new=pl.when(pl.col("store") == 7).then(1 - pl.col("new")).otherwise("new"),
    )
    assert explained(table, independent=True, explain=["region"]).findings[0].where == {"region": 3}
    assert not explained(table, cluster="store").findings


def test_weights_and_counts_count():
    table = flights(IN_DL_AT_JFK).with_columns(w=1 + pl.col("age") % 3)
    group = table.filter(IN_DL_AT_JFK)
    old, new = (sk.accuracy_score(group["y_true"], group[m] >= 0.5, sample_weight=group["w"]) for m in MODELS)
    assert explained(table, weight="w").findings[0].difference == pytest.approx(new - old)
    assert explained(table, count="w").findings[0].n == group["w"].sum()


def test_one_model_is_held_against_its_other_rows_and_copies_are_left_out():
    table = flights(IN_DL_AT_JFK).drop("old")
    right = (pl.col("new") >= 0.5) == pl.col("y_true")
    copies = {
        "label": pl.col("y_true").replace_strict({0: "no", 1: "yes"}),
        "rounded": pl.col("new").round(1),
        "logit": (pl.col("new") / (1 - pl.col("new"))).log(),
        "correct": right,
        "line": pl.int_range(pl.len()),
    }
    result = booteval.evaluate(table.with_columns(**copies), y_score="new", explain=True, n_resamples=200)
    assert set(result.searches[0].left_out) == {"id", *copies}
    inside, outside = (table.filter(rows).select(right).to_series() for rows in (IN_DL_AT_JFK, ~IN_DL_AT_JFK))
    (finding,) = result.findings
    assert (finding.where, finding.difference) == (DL_AT_JFK, pytest.approx(inside.mean() - outside.mean()))
    assert finding.share == pytest.approx((~inside).sum() / ((~inside).sum() + (~outside).sum()))


def test_a_column_that_decides_the_errors_is_searched():
    store = np.arange(2000) % 20
    result = booteval.evaluate({"store": store, "value": 1.0 * (store != 3)}, explain=True, n_resamples=200)
    assert [each.where for each in result.findings] == [{"store": 3}]


def test_the_rows_come_in_order_of_harm_with_their_ids():
    table = flights(IN_DL_AT_JFK)
    result = explained(table, explain=False)
    rows = result.per_row().join(table, "id", maintain_order="left")
    for model in MODELS:
        assert (rows[f"loss_{model}"] == ((rows[model] >= 0.5) != rows["y_true"])).all()
    harm = rows["loss_new"] - rows["loss_old"]
    assert harm.is_sorted(descending=True)
    assert rows["share"].to_numpy() == pytest.approx((harm / harm.sum()).to_numpy())
    (changes,) = result.changes
    assert (changes.fixed, changes.broken) == ((harm < 0).sum(), (harm > 0).sum())
    old, new = (sk.confusion_matrix(table["y_true"], table[model] >= 0.5) for model in MODELS)
    assert {(c.truth, c.predicted): c.more for c in changes.confusions} == {
        cell: (new - old)[cell] for cell in ((0, 1), (1, 0))
    }
    first = f">{rows['id'][0]}<"
    assert first not in result.report()
    assert first in result.report(rows=3)


@pytest.mark.parametrize("fields", [{"explain": True}, {"explain": False, "slices": [["carrier", "origin"]]}])
def test_a_pass_does_not_hide_a_collapse(fields):
    gate = [{"metric": "accuracy", "versus_baseline": "not_worse", "margin": 0.05}]
    result = explained(flights(IN_DL_AT_JFK), baseline="old", gate=gate, **fields)
    assert result.verdict == "pass"
    exports = map(result.export, ("markdown", "junit", "flat", "huggingface", "sagemaker"))
    for text in (str(result).split("Verdict:")[1], result.report().split("</header>")[0], *exports):
        assert "For carrier DL and origin JFK" in text
    assert re.search(r"^(finding|worse_slice),new,.*DL.*JFK", result.export("csv"), re.MULTILINE)


def priced(bound):
    rng = np.random.default_rng(0)
    offers = {"tiny": (0.6, 1), "small": (0.85, 2), "dear": (0.84, 9), "large": (0.95, 5)}
    data = {name: 1.0 * (rng.random(2000) < right) for name, (right, _) in offers.items()}
    data |= {f"{name}_cost": rng.exponential(cost, 2000) for name, (_, cost) in offers.items()}
    return booteval.evaluate(
        data,
        models={name: {"value": name, "columns": {"cost": f"{name}_cost"}} for name in offers},
        metrics=["mean", {"name": "usd", "formula": "mean(cost)", "better": "lower"}],
        gate=[{"metric": "mean", "at_least": bound}],
        select={"metric": "usd", "among": "passed"},
        n_resamples=200,
    )


def test_select_names_the_cheapest_model_that_passes():
    result = priced(0.8)
    assert (result.selection.model, result.verdict) == ("small", "pass")
    assert [outcome.model for outcome in result.gate if outcome.winner] == ["small"]
    assert result.trade_offs[0].unbeaten == ["tiny", "small", "large"]
    assert b"unbeaten" in result.plot("trade_offs")
    assert (priced(0.99).selection, priced(0.99).verdict) == (None, "fail")


def test_a_comment_on_twenty_benchmarks_leads_with_the_verdict_and_folds_the_rest():
    rng, task = np.random.default_rng(0), np.arange(6000) % 20
    models = {name: {"value": 1.0 * (rng.random(6000) < 0.8)} for name in ("old", "a", "b")}
    models["b"]["value"][task == 13] = 0
    gate = [{"metric": "mean", "versus_baseline": "not_worse", "margin": 0.1, "every_slice": True}]
    result = booteval.evaluate(
        {"task": task},
        models=models,
        baseline="old",
        slices=["task"],
        better="higher",
        gate=gate,
        n_resamples=200,
    )
    markdown = result.export("markdown")
    shown, _ = markdown.split("<details>")
    assert len(shown.splitlines()) < 25
    assert "task is '13'" in shown
    assert set(re.findall(r"[\d.]+%(?= interval)", markdown)) == {"95%"}


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"explain": ["carier"]}, "carrier"),
        ({"select": {"metric": "accuracy", "among": "passed"}}, "needs a gate"),
        ({"where": {"age": {"from": "old"}}}, "needs a number"),
        ({"where": {"day": {"under": 3}}}, "needs a date"),
        ({"where": {"carrier": {"from": 3}}}, "is not a number"),
    ],
)
def test_a_mistake_is_named(fields, words):
    with pytest.raises(booteval.InputError, match=words):
        explained(flights(rows=100), **fields)


def test_the_service_and_the_command_find_the_same(service, tmp_path):
    table, spec, rows = flights(IN_DL_AT_JFK), tmp_path / "spec.yaml", tmp_path / "rows.parquet"
    table.write_parquet(path := tmp_path / "flights.parquet")
    fields = {
        "models": MODELS,
        "metrics": ["f1"],
        "n_resamples": 200,
        "where": {"day": {"from": "2024-02-01"}},
    }
    local = booteval.evaluate(table, explain=True, **fields)
    with booteval.Client(service.url) as client:
        remote = client.evaluate(path, explain=True, **fields)
        assert remote.findings == local.findings != []
        assert remote.per_row().equals(local.per_row())
    spec.write_text(
        "models:\n  old: {y_score: old}\n  new: {y_score: new}\nwhere:\n  day: {from: 2024-02-01}\n"
    )
    (tmp_path / "more.toml").write_text('metrics = ["f1"]\nn_resamples = 200\n')
    words = [path, "--explain", "--spec", spec, "--spec", tmp_path / "more.toml", "--per-row", rows]
    done = CliRunner().invoke(app, ["evaluate", *map(str, words)])
    assert local.findings[0].message in done.stdout
    assert pl.read_parquet(rows).equals(local.per_row())


@pytest.mark.parametrize("with_runs", [["old"], ["new"], ["old", "new"]])
def test_with_runs_the_rows_keep_the_order_of_harm_and_each_share_counts_once(with_runs):
    table = dict(zip("yabcd", np.random.default_rng(0).normal(size=(5, 50)), strict=True))
    models = {
        name: {"runs": [{"y_pred": c} for c in columns]} if name in with_runs else {"y_pred": columns[0]}
        for name, columns in (("old", "ab"), ("new", "cd"))
    }
    rows = booteval.evaluate(table, y_true="y", models=models, metrics="mae", n_resamples=64).per_row()
    assert rows.height == 50 * len(with_runs)
    assert (rows["loss_new"] - rows["loss_old"]).is_sorted(descending=True)
    assert rows.filter(model=with_runs[-1])["share"].sum() == rows["share"].sum() == pytest.approx(1)
