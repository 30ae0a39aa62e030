"""The best of many models or thresholds, with a score that allows for the choice."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import f1_score, roc_auc_score

import booteval
from booteval.errors import InputError

PIMA = Path(os.environ.get("BOOTEVAL_REFERENCE_DIR", "/absent"), "pima_validation.csv")
ROWS = np.arange(200)


def useless(models=30, seed=0):
    rng = np.random.default_rng(seed)
    return {"y_true": ROWS % 2, "models": {f"m{i}": {"y_score": rng.random(200)} for i in range(models)}}


@pytest.mark.parametrize(
    "design",
    [
        {},
        {"cluster": ROWS // 4},
        {"block": {"length": 4}},
        {"count": 1 + (ROWS % 50 == 0)},
        {"strata": ROWS % 2},
    ],
)
def test_the_best_useless_model_does_not_pass_for_useful(design):
    fields = useless() | design | {"metrics": ["roc_auc"], "n_resamples": 300}
    result = booteval.evaluate(**fields, select="roc_auc", gate=[{"metric": "roc_auc", "at_least": 0.5}])
    made, best = result.selection, max(result.estimates, key=lambda each: each.estimate)
    assert (made.model, made.apparent) == (best.model, best.estimate)
    assert made.low < 0.5 < made.high
    assert made.estimate < made.apparent - 0.03
    assert sum(each.share for each in made.candidates) == pytest.approx(1)
    assert [(each.model, each.verdict) for each in result.gate] == [(made.model, "inconclusive")]
    assert result.gate[0].rules[0].low == made.low


def test_the_estimate_is_that_of_a_plain_loop():
    fields, rng, scores = useless(4), np.random.default_rng(1), []
    truth, columns = fields["y_true"], [model["y_score"] for model in fields["models"].values()]
    for counts in rng.multinomial(200, np.full(200, 1 / 200), 150):
        best = max(columns, key=lambda score: roc_auc_score(truth, score, sample_weight=counts))
        scores.append(roc_auc_score(truth[counts == 0], best[counts == 0]))
    made = booteval.evaluate(**fields, metrics=["roc_auc"], select="roc_auc", n_resamples=2000).selection
    assert made.estimate == pytest.approx(np.mean(scores), abs=0.012)


def test_a_good_model_beats_the_baseline_in_every_slice_and_every_form_shows_it():
    fields = useless(3)
    fields["models"]["good"] = {"y_score": (fields["models"]["m1"]["y_score"] + 0.8 * fields["y_true"]) / 1.8}
    rules = [
        {"metric": "roc_auc", "versus_baseline": "better", "every_slice": True},
        {"metric": "brier", "gap_at_most": 0.2},
    ]
    result = booteval.evaluate(
        **fields, select="brier", baseline="m0", gate=rules, slices={"half": ROWS // 100}, n_resamples=256
    )
    assert (result.verdict, result.selection.model, result.selection.candidates[0].share) == (
        "pass",
        "good",
        1,
    )
    assert "m0" not in [each.model for each in result.selection.candidates]
    assert "good has the best brier" in str(result)
    assert json.loads(result.export("flat"))["selection/estimate"] == result.selection.estimate
    assert "selection,good" in result.export("csv")


@pytest.mark.skipif(not PIMA.exists(), reason="BOOTEVAL_REFERENCE_DIR is not set")
def test_youdens_best_cut_is_that_of_proc():
    result = booteval.evaluate(
        PIMA, y_score="risk", select={"metric": "youden", "over": "threshold"}, n_resamples=2000
    )
    made = result.selection
    assert result.threshold == made.threshold == pytest.approx(0.226998, abs=1e-6)
    assert (made.apparent, made.estimate) == (pytest.approx(0.585, abs=5e-4), pytest.approx(0.53, abs=0.012))
    assert next(each.estimate for each in result.estimates if each.metric == "youden") == made.estimate


def test_each_model_gets_its_best_threshold_on_any_scale_and_design():
    rng = np.random.default_rng(2)
    truth, weight = ROWS % 2, 1.0 + ROWS % 3
    scores = {
        name: (rng.normal(size=200) + lead * (truth == 0)).round(1) for name, lead in (("a", 1), ("b", 2))
    }
    result = booteval.evaluate(
        y_true=truth,
        positive_label=0,
        models={name: {"y_score": score} for name, score in scores.items()},
        select={"metric": "f1", "over": "threshold"},
        weight=weight,
        cluster=ROWS // 2,
        slices={"half": ROWS // 100},
        n_resamples=200,
    )

    def f1(score, threshold):
        return f1_score(truth == 0, score >= threshold, sample_weight=weight)

    for name, score in scores.items():
        assert f1(score, result.threshold[name]) == pytest.approx(max(f1(score, t) for t in np.unique(score)))
    assert result.selection.model == "b"
    assert result.selection.apparent - 0.06 < result.selection.estimate <= result.selection.apparent


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"select": "calibration_slope"}, "known to be better"),
        ({"select": {"metric": "roc_auc", "over": "threshold"}}, "metric of labels"),
        ({"select": {"metric": "f1", "over": "threshold"}, "threshold": 0.2}, "leave out"),
        (useless(1) | {"select": "f1"}, "several models"),
    ],
)
def test_a_choice_that_cannot_be_made_is_refused(fields, words):
    with pytest.raises(InputError, match=words):
        booteval.evaluate(**useless(2) | fields)
