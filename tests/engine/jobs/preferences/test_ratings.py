"""Ratings from votes."""

import json
import subprocess

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm

import booteval
from booteval import InputError, preferences
from harness import BOOTEVAL

NAMES = np.array(list("pqrst"))


def votes(rows=900, seed=0):
    rng = np.random.default_rng(seed)
    left = rng.integers(5, size=rows)
    right = (left + rng.integers(1, 5, rows)) % 5
    lead = 0.5 * (right - left) + rng.logistic(size=rows)
    winner = np.select([lead > 0.3, lead < -0.3], ["model_a", "model_b"], "tie (bothbad)")
    return pl.DataFrame(
        {"model_a": NAMES[left], "model_b": NAMES[right], "winner": winner, "side": np.arange(rows) % 2}
    )


def logistic_fit(frame, weight=None):
    design = (frame["model_a"].to_numpy()[:, None] == NAMES) * 1.0 - (
        frame["model_b"].to_numpy()[:, None] == NAMES
    )
    points = frame["winner"].replace_strict({"model_a": 1.0, "model_b": 0.0}, default=0.5).to_numpy()
    fit = sm.GLM(points, design[:, 1:], sm.families.Binomial(), var_weights=weight).fit(cov_type="HC0")
    strength = np.append(0, fit.params) * 400 / np.log(10)
    return 1000 + strength - strength.mean(), fit.bse * 400 / np.log(10)


def test_ratings_and_their_errors_are_a_logistic_regressions():
    result, (expected, errors) = preferences(votes(), slices=["side"]), logistic_fit(votes())
    assert [e.estimate for e in result.estimates[::3]] == pytest.approx(expected, abs=1e-3)
    assert [e.estimate for e in result.estimates[1::3]] == pytest.approx(
        logistic_fit(votes()[::2])[0], abs=1e-3
    )
    assert [c.standard_error for c in result.comparisons[:4]] == pytest.approx(errors, rel=0.05)
    assert [(r.model, r.rank) for r in result.ranking] == list(zip(NAMES, range(1, 6), strict=True))
    assert all(r.rank_low <= r.rank <= r.rank_high <= r.rank_low + 2 for r in result.ranking)
    assert "leaderboard" in result.plot_names()


@pytest.mark.parametrize(
    "design", [{"cluster": np.arange(900) // 3}, {"block": {}}, {"strata": "side"}, {"method": "bca"}]
)
def test_every_design_gives_about_the_same_interval_on_independent_votes(design):
    plain, other = (preferences(votes(), n_resamples=1000, **fields).estimates[0] for fields in ({}, design))
    assert other.high - other.low == pytest.approx(plain.high - plain.low, rel=0.25)


@pytest.mark.parametrize("field", ["weight", "count"])
def test_weights_and_counts(field):
    amount = 1 + np.arange(900) % 4
    found = preferences(votes(), n_resamples=100, **{field: amount}).estimates
    assert [e.estimate for e in found] == pytest.approx(logistic_fit(votes(), amount)[0], abs=1e-3)


def test_the_winner_may_be_named():
    named = (
        pl.when(winner="model_a")
        .then("model_a")
        .when(winner="model_b")
        .then("model_b")
        .otherwise(pl.lit("Draw"))
    )
    assert preferences(votes().with_columns(winner=named)).estimates == preferences(votes()).estimates
    with pytest.raises(InputError, match="names no winner"):
        preferences(votes().with_columns(winner=pl.lit(1)))


def test_a_model_that_never_lost_has_an_open_limit():
    new = pl.DataFrame(
        {"model_a": "new", "model_b": ["t"] * 4, "winner": "model_a", "side": 0}, votes().schema
    )
    result = preferences(
        pl.concat([votes(), new]), baseline="p", gate=[{"metric": "rating", "versus_baseline": "better"}]
    )
    found = {e.model: e for e in result.estimates}
    assert found["new"].high is None
    assert found["new"].low < found["t"].estimate
    assert found["p"].high - found["p"].low < 400
    assert {g.model: g.verdict for g in result.gate}["new"] == "inconclusive"


def test_models_that_never_met_the_rest_are_named():
    apart = pl.DataFrame({"model_a": ["x"], "model_b": "y", "winner": "tie", "side": 0}, votes().schema)
    with pytest.raises(InputError, match="No vote links 'x', 'y' to the other 5"):
        preferences(pl.concat([votes(), apart]))


def test_five_hundred_models_and_no_more():
    rng = np.random.default_rng(0)
    left = rng.integers(500, size=30_000)
    data = {"model_a": left, "model_b": (left + rng.integers(1, 500, 30_000)) % 500}
    data["winner"] = np.where(left / 250 + rng.logistic(size=30_000) > data["model_b"] / 250, "a", "b")
    ranking = preferences(data, n_resamples=128).ranking
    assert np.mean([r.rank_low <= 500 - int(r.model) <= r.rank_high for r in ranking]) > 0.95
    with pytest.raises(InputError, match="MAX_RATED_MODELS"):
        preferences(data | {"model_a": left + 1})


def test_the_service_and_the_command_give_the_same(service, tmp_path):
    votes().write_csv(tmp_path / "votes.csv")
    local = preferences(tmp_path / "votes.csv")
    with booteval.Client(service.url) as client:
        remote = client.preferences(tmp_path / "votes.csv")
        assert (remote.estimates, remote.replicates().shape) == (local.estimates, (10_000, 6))
    printed = subprocess.run(
        [*BOOTEVAL, "preferences", tmp_path / "votes.csv", "--json"], capture_output=True, check=True
    )
    assert json.loads(printed.stdout)["ranking"] == local.model_dump()["ranking"]


def test_llmfao_equals_evalica(reference_dir):
    fields = {"model_a": "left", "model_b": "right", "n_resamples": 1000}
    rows, prompts = (
        preferences(reference_dir / "llmfao_votes.csv", **fields, **d)
        for d in ({"independent": True}, {"cluster": "prompt"})
    )
    assert [(e.model, e.estimate) for e in rows.estimates[:2]] == [
        ("GPT 4", pytest.approx(1172.13, abs=0.01)),
        ("Platypus-2 Instruct (70B)", pytest.approx(1112.45, abs=0.01)),
    ]
    widths = [np.median([e.bootstrap.high - e.bootstrap.low for e in r.estimates]) for r in (rows, prompts)]
    assert widths == pytest.approx([77, 121], rel=0.1)  # the reference has few resamples


def test_a_slice_without_a_judged_vote_passes_no_rule_on_every_slice():
    votes = {"model_a": ["x"] * 300, "model_b": ["y"] * 300, "winner": ["a", "b", None] * 100}
    rule = {"metric": "rating", "at_least": 500, "every_slice": True}
    result = booteval.preferences(
        votes | {"topic": ["law", "law", "art"] * 100}, slices=["topic"], gate=[rule]
    )
    assert "empty_slice" in {notice.code for notice in result.warnings}
    assert result.verdict == "inconclusive"


def test_clusters_that_all_vote_alike_still_leave_room_around_the_ratings():
    votes = {
        "model_a": ["x", "y"] * 10,
        "model_b": ["y", "x"] * 10,
        "winner": ["a", "a", "b", "a"] * 5,
        "prompt": np.arange(20) // 4,
        "rare": np.arange(20) < 4,
    }
    result = booteval.preferences(votes, cluster="prompt", slices=["rare"], n_resamples=200)
    assert len({round(each.estimate, 6) for each in result.estimates}) == 2  # each cluster is the same
    assert all(each.low is None or each.low < each.estimate for each in result.estimates)
