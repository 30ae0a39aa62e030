import numpy as np
import pytest
from scipy import stats

from booteval import evaluate

RNG, ROWS = np.random.default_rng(0), 5000
SCORE = RNG.beta(1, 4, ROWS)
TRUTH, ALERT = 1.0 * (RNG.random(ROWS) < SCORE), 1 * (SCORE > 0.35)
RECALL = {"metrics": ["recall"], "gate": [{"metric": "recall", "at_least": 0.2}], "n_resamples": 1000}
LATE = np.where(RNG.random(ROWS) < np.where(ALERT, 0.9, 0.1), TRUTH, np.nan)


def first(rows, truth=TRUTH):
    return np.where(np.arange(len(truth)) < rows, truth, np.nan)


def difference(metric, truth, output, old, new, **fields):
    models = {"old": {output: old}, "new": {output: new}}
    return evaluate(y_true=truth, models=models, metrics=[metric], n_resamples=1000, **fields).comparisons[0]


def width(interval):
    return interval.high - interval.low


def test_unlabelled_rows_show_that_two_models_are_close():
    close = (SCORE + np.random.default_rng(1).normal(0, 0.001, ROWS)).clip(0, 1)
    student = stats.ttest_rel((close - TRUTH)[:300] ** 2, (SCORE - TRUTH)[:300] ** 2).confidence_interval()
    alone, few, many = (
        width(difference("brier", first(300)[:rows], "y_score", SCORE[:rows], close[:rows]))
        for rows in (300, 305, ROWS)
    )
    assert width(student) < many < 1.5 * width(student) < alone / 10
    assert few == pytest.approx(alone, rel=0.03)


@pytest.mark.parametrize("metric", ["roc_auc", "average_precision"])
def test_they_bound_a_difference_in_ranks_too(metric):
    close = SCORE + np.random.default_rng(1).normal(0, 0.001, ROWS)
    alone, pooled = (
        difference(metric, first(300)[:rows], "y_score", SCORE[:rows], close[:rows]) for rows in (300, ROWS)
    )
    assert pooled.difference == alone.difference
    assert width(pooled) < width(alone)


def test_they_show_broken_rows_that_the_labelled_ones_lack():
    truth = 100 + np.random.default_rng(2).normal(size=ROWS)
    old = np.full(ROWS, 100.5)
    new = np.where(np.arange(ROWS) % 100 == 99, 0, 100.0)
    whole = difference("mae", truth, "y_pred", old, new).difference
    assert difference("mae", truth[:90], "y_pred", old[:90], new[:90]).high < whole
    assert difference("mae", first(90, truth), "y_pred", old, new).high > whole


def test_equal_predictions_leave_room_for_a_row_that_the_pool_lacks():
    assert difference("brier", first(100), "y_score", SCORE, SCORE).high == pytest.approx(2.5 / ROWS, rel=0.2)


def test_labels_that_came_for_alerts_first_cannot_pass():
    result = evaluate(y_true=LATE, y_pred=ALERT, planned_rows="open", **RECALL)
    assert (result.verdict, result.go_on, result.warnings[0].code) == ("inconclusive", False, "biased_labels")
    assert "clearly differ from the unlabelled" in result.gate[0].rules[0].message


def test_nor_can_they_as_counts():
    table = {"y_true": [1, 0, 1, 0, None], "y_pred": [1, 1, 0, 0, 0], "n": [200, 200, 10, 90, 4000]}
    assert evaluate(table, count="n", **RECALL).verdict == "inconclusive"


@pytest.mark.parametrize(
    "design",
    [
        {"strata": ALERT},
        {"weight": np.where(ALERT, 1, 9)},
        {"label_chance": np.where(np.isnan(LATE), np.nan, np.where(ALERT, 0.9, 0.1))},
    ],
    ids=lambda design: next(iter(design)),
)
def test_a_design_that_explains_them_corrects_the_estimate(design):
    result = evaluate(y_true=LATE, y_pred=ALERT, **RECALL, **design)
    assert result.verdict == "pass"
    assert result.estimates[0].low < ALERT[TRUTH == 1].mean() < result.estimates[0].high < 0.6


def test_random_labels_are_not_taken_for_biased():
    for seed in range(40):
        rng = np.random.default_rng(seed)
        group = np.arange(2000) // 20
        score = (rng.random(100)[group] + 0.1 * rng.random(2000)) / 1.1
        truth = np.where(group < 15, rng.random(2000) < score, np.nan)
        result = evaluate(y_true=truth, y_score=score, cluster=group, metrics=["brier"], n_resamples=2)
        assert "biased_labels" not in {notice.code for notice in result.warnings}


def test_a_judge_that_was_checked_on_its_best_rows_cannot_pass():
    gate = [{"metric": "mean", "at_least": 0.05}]
    assert evaluate(value=SCORE, gold=LATE, range=[0, 1], gate=gate).verdict == "inconclusive"
    assert evaluate(value=SCORE, gold=first(500), range=[0, 1], gate=gate).verdict == "pass"
