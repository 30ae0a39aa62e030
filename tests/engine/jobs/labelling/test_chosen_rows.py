import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

from booteval import InputError, choose_rows, evaluate, evaluate_until_clear
from booteval.jobs.choose_rows.chances import after_two_rounds, capped, drawn

RNG, ROWS = np.random.default_rng(0), 4000
LOGIT = RNG.normal(-1, 2, ROWS)
POOL = {"old": expit(LOGIT + RNG.normal(0, 0.4, ROWS)), "new": expit(LOGIT + RNG.normal(0, 0.2, ROWS))}
TRUTH = 1 * (RNG.random(ROWS) < expit(LOGIT))
PAIR = {"models": {name: {"y_score": name} for name in POOL}, "baseline": "old"}
RIGHT = {name: 1.0 * ((score >= 0.5) == TRUTH) for name, score in POOL.items()}
GATE = [{"metric": "accuracy", "versus_baseline": "not_worse", "margin": 0.5}]


def labelled(chance, truth=TRUTH, pool=POOL):
    return pool | {"label_chance": chance, "y_true": np.where(np.isnan(chance), np.nan, truth)}


def judged(table, metric="accuracy", **fields):
    return evaluate(table, metrics=[metric], n_resamples=1000, **PAIR | fields)


def codes(result):
    return {notice.code for notice in result.warnings}


@pytest.fixture(scope="module")
def choice():
    return choose_rows(POOL, metrics=["accuracy"], budget=150, **PAIR)


def test_the_budget_goes_where_the_models_disagree(choice):
    assert len(choice.rows) == len(set(choice.rows)) == 150
    assert np.mean((RIGHT["old"] != RIGHT["new"])[choice.rows]) == pytest.approx(0.85, abs=0.03)
    (difference,), (expected,) = judged(labelled(choice.label_chance())).comparisons, choice.widths
    assert difference.high - difference.low == pytest.approx(expected.width, rel=0.15)
    assert expected.random_width > 3 * expected.width


def test_the_estimate_is_the_expected_value_plus_the_residuals_over_their_chances(choice):
    p, flagged = (POOL["old"] + POOL["new"]) / 2, 1.0 * (POOL["new"] >= 0.5) - (POOL["old"] >= 0.5)
    expected, gain = flagged * (2 * p - 1), RIGHT["new"] - RIGHT["old"]
    wanted = expected.mean() + np.sum((gain - expected)[choice.rows] / choice.chances) / ROWS
    result = judged(labelled(choice.label_chance()))
    assert (result.comparisons[0].difference, result.rows, codes(result)) == (
        pytest.approx(wanted),
        150,
        set(),
    )


def test_the_chosen_rows_alone_are_weighted_by_their_chances(choice):
    table = {name: column[choice.rows] for name, column in labelled(choice.label_chance()).items()}
    wanted = np.average(RIGHT["old"][choice.rows], weights=1 / np.array(choice.chances))
    assert judged(table).estimates[0].estimate == pytest.approx(wanted)
    table["y_true"][::4] = np.nan
    assert judged(table).comparisons[0].difference == pytest.approx(
        (RIGHT["new"] - RIGHT["old"]).mean(), abs=0.01
    )


def test_chances_may_stand_on_every_row():
    chance = np.where(POOL["old"] > 0.5, 0.3, 0.05)
    sparse = labelled(np.where(np.random.default_rng(1).random(ROWS) < chance, chance, np.nan))
    assert judged(sparse | {"label_chance": chance}, "f1").estimates == judged(sparse, "f1").estimates


def test_labels_without_a_chance_are_not_used(choice):
    table = labelled(choice.label_chance())
    result = judged(table | {"y_true": TRUTH})
    assert (result.comparisons, codes(result)) == (judged(table).comparisons, {"unchosen_labels"})


def test_chosen_rows_that_never_get_a_label_are_made_up_for():
    chance = choose_rows(POOL, metrics=["accuracy"], budget=600, **PAIR).label_chance()
    luck = np.random.default_rng(2).random(ROWS)
    result = judged(labelled(chance, np.where(luck < 0.3, np.nan, TRUTH)), gate=GATE)
    assert result.comparisons[0].low < (RIGHT["new"] - RIGHT["old"]).mean() < result.comparisons[0].high
    assert result.verdict == "pass"
    alerts_skipped = labelled(chance, np.where((POOL["old"] > 0.5) & (luck < 0.9), np.nan, TRUTH))
    assert judged(alerts_skipped, gate=GATE).verdict == "inconclusive"


def test_each_row_is_drawn_with_its_chance():
    chance = capped(np.array([1.0, 2, 3, 4, 50, 5]), 3)
    assert chance == pytest.approx([2 / 15, 4 / 15, 6 / 15, 8 / 15, 1, 10 / 15])
    draws = np.array([drawn(chance, np.random.default_rng(seed)) for seed in range(3000)])
    assert np.bincount(draws.ravel()) / 3000 == pytest.approx(chance, abs=0.03)


def test_two_rounds_are_unbiased_whatever_the_first_one_was():
    guess, second, true = np.random.default_rng(3).uniform(0.01, 1, (3, 50))
    now, earlier = after_two_rounds(guess, second, true)
    assert true / earlier + (1 - true) * second / now == pytest.approx(1)


def test_a_second_round_keeps_the_first_ones_labels(choice):
    first = labelled(choice.label_chance())
    second = choose_rows(first, metrics=["accuracy"], budget=100, **PAIR)
    assert (second.earlier_rows, len(set(second.rows) - set(choice.rows))) == (choice.rows, 100)
    (before,), (after,) = judged(first).comparisons, judged(labelled(second.label_chance())).comparisons
    assert after.high - after.low < 0.9 * (before.high - before.low)


def test_choosing_rows_mends_labels_that_came_in_a_biased_order():
    table, fields = (
        POOL | {"y_true": np.where(POOL["old"] > 0.7, TRUTH, np.nan)},
        {"y_score": "old", "metrics": ["recall"]},
    )
    choice = choose_rows(table, budget=400, **fields)
    assert set(choice.earlier_chances) == {1}
    result = evaluate(labelled(choice.label_chance()), **fields)
    assert result.estimates[0].low < RIGHT["old"][TRUTH == 1].mean() < result.estimates[0].high
    assert not result.warnings


def test_clusters_widen_the_interval():
    copies = {name: np.repeat(column[:400], 10) for name, column in POOL.items()} | {
        "group": np.arange(ROWS) // 10
    }
    chance = choose_rows(copies, metrics=["brier"], budget=1500, cluster="group", **PAIR).label_chance()
    table = labelled(chance, np.repeat(TRUTH[:400], 10), copies)
    (ours,), (whole,) = (
        judged(each, "brier", cluster="group").comparisons
        for each in (table, copies | {"y_true": np.repeat(TRUTH[:400], 10)})
    )
    (apart,) = judged(table, "brier", independent=True).comparisons
    assert ours.method == "model_assisted"
    assert 1.5 * (apart.high - apart.low) < ours.high - ours.low < 1.2 * (whole.high - whole.low)


CLASSES = np.random.default_rng(4).dirichlet([0.4] * 3, ROWS)
KINDS = {
    "words": (
        {"y_pred": np.where(POOL["old"] > 0.5, "spam", "ham")},
        np.where(TRUTH, "spam", "ham"),
        {"positive_label": "spam", "metrics": ["f1"]},
    ),
    "scores of words": ({"y_score": POOL["old"]}, np.where(TRUTH, "spam", "ham"), {"positive_label": "spam"}),
    "logits": ({"y_score": LOGIT}, TRUTH, {"metrics": ["roc_auc"]}),
    "classes": ({"y_score": CLASSES}, (CLASSES.cumsum(axis=1) < RNG.random((ROWS, 1))).sum(axis=1), {}),
    "numbers": ({"y_pred": LOGIT}, LOGIT + RNG.normal(size=ROWS), {}),
    "no influence": ({"y_score": POOL["old"]}, TRUTH, {"metrics": ["ks"]}),
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_prediction_needs_no_column_of_true_values(kind):
    pool, truth, fields = KINDS[kind]
    chance = choose_rows(pool, budget=400, **fields).label_chance()
    known = [None if np.isnan(each) else value for each, value in zip(chance, truth.tolist(), strict=True)]
    ours = evaluate(pool | {"y_true": known}, label_chance=chance, confidence_level=0.99, **fields).estimates
    for estimate, whole in zip(
        ours, evaluate(pool | {"y_true": truth}, n_resamples=2, **fields).estimates, strict=True
    ):
        assert estimate.low < whole.estimate < estimate.high


def test_a_judge_is_corrected_by_its_chosen_rows():
    fields = {"value": "old", "gold": "y_true", "range": [0, 1]}
    choice = choose_rows(POOL, budget=400, **fields)
    mean, judge, bias = evaluate(labelled(choice.label_chance()), **fields).estimates
    assert mean.low < TRUTH.mean() < mean.high
    assert judge.estimate == pytest.approx(POOL["old"].mean())
    errors = (POOL["old"] - TRUTH)[choice.rows]
    assert bias.estimate == pytest.approx(np.average(errors, weights=1 / np.array(choice.chances)))


def test_rows_are_positions_in_the_whole_table():
    table = POOL | {"part": np.arange(ROWS) % 2}
    choice = choose_rows(table, budget=ROWS, where={"part": 1}, **PAIR)
    assert (choice.rows, set(choice.chances), choice.table_rows) == (list(range(1, ROWS, 2)), {1}, ROWS)


def test_bad_input_is_refused(choice):
    with pytest.raises(InputError, match="Every row is labelled"):
        choose_rows(POOL | {"y_true": TRUTH}, budget=10, **PAIR)
    with pytest.raises(InputError, match="is no chance"):
        judged(labelled(100 * choice.label_chance()))


def test_a_run_stops_as_soon_as_it_is_clear():
    frame, asked = pd.DataFrame(POOL | {"y_true": TRUTH}).sort_values("old"), []

    def score(items):
        asked.extend(item["old"] for item in items)
        return items

    gate = [{"metric": "accuracy", "at_least": 0.7}]
    result = evaluate_until_clear(
        frame, score, y_score="old", metrics=["accuracy"], gate=gate, n_resamples=500
    )
    assert (result.verdict, result.go_on, result.rows) == ("pass", False, len(asked))
    assert len(asked) < ROWS / 4
    assert np.mean(asked) == pytest.approx(POOL["old"].mean(), abs=0.05)
    assert (len(result.looks), result.looks[-1].low) == (8, result.gate[0].rules[0].low)
    assert "As the rows came in" in result.report()


def test_an_error_in_a_run_loses_no_rows():
    batches = iter([{"value": [0, 1] * 25}])
    with pytest.raises(StopIteration) as caught:
        evaluate_until_clear(range(500), lambda _: next(batches), gate=[{"metric": "mean", "at_least": 0.5}])
    assert caught.value.scored.height == 50


@pytest.mark.parametrize("hits", [0, 2, 5])
def test_few_hits_among_rows_that_are_all_labelled_reach_jeffreys_limit(hits):
    rows = np.arange(ROWS)
    pool = {"old": np.where(rows < 40, 0.6, 0.1), "new": np.full(ROWS, 0.1)}
    chance = choose_rows(pool, metrics=["recall"], budget=2000, **PAIR).label_chance()
    truth = 1 * ((rows < hits) | (rows >= 3600))
    (difference,) = judged(labelled(chance, truth, pool), "recall").comparisons
    assert -difference.low * truth.sum() > 0.9 * stats.gamma.ppf(0.975, hits + 0.5)


def test_scores_guide_the_choice_even_where_labels_are_given_too():
    scores = {"y_score": POOL["old"]}
    both = scores | {"y_pred": 1 * (POOL["old"] >= 0.5)}
    assert (
        choose_rows(both, metrics=["f1"], budget=50).rows
        == choose_rows(scores, metrics=["f1"], budget=50).rows
    )


@pytest.mark.parametrize("fields", [{"cluster": "item"}, {"id": "item", "run_column": "run"}])
def test_a_run_scores_the_rows_of_one_item_together(fields):
    frame = pd.DataFrame({"item": np.repeat(range(60), 3), "run": [*"abc"] * 60, "value": [0, 1] * 90})
    batches = []
    result = evaluate_until_clear(
        frame,
        lambda rows: batches.append(len(rows)) or rows,
        gate=[{"metric": "mean", "at_least": 0.5}],
        **fields,
    )
    assert (batches, result.go_on) == ([150, 30], False)


def test_a_crossed_design_is_neither_shuffled_nor_chosen_from_unevenly():
    rows = np.arange(ROWS)
    frame, crossed = pd.DataFrame(POOL | {"p": rows % 61, "q": rows % 40}), {"cluster": ["p", "q"]}
    with pytest.raises(InputError, match="crossed design cannot be shuffled"):
        evaluate_until_clear(frame, list, gate=GATE, **PAIR, **crossed)
    assert "random_choice" in codes(choose_rows(frame, metrics=["accuracy"], budget=100, **PAIR, **crossed))


def test_a_stated_bound_does_not_overrule_what_unlabelled_rows_show():
    rng = np.random.default_rng(0)
    old = rng.normal(size=2000)
    truth = np.where(np.arange(2000) < 100, old + rng.normal(0, 0.5, 2000), np.nan)
    table = pd.DataFrame({"y_true": truth, "old": old, "new": old + rng.normal(0, 0.02, 2000)})
    fields = {
        "models": {name: {"y_pred": name} for name in POOL},
        "baseline": "old",
        "gate": [{"metric": "mae", "versus_baseline": "not_worse", "margin": 0.1}],
        "max_change": 1,
    }
    assert evaluate(table, **fields).verdict == "pass"
    table.loc[500:519, "new"] = 500
    assert evaluate(table, **fields).verdict == "inconclusive"
