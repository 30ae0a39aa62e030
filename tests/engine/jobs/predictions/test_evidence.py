"""A job judges the evidence that the request means, or says why it cannot."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import special
from sklearn import metrics as sk

from booteval import InputError, evaluate

RNG = np.random.default_rng(0)
SCORE = RNG.random(300)
TRUTH = (RNG.random(300) < SCORE).astype(int)


def test_better_says_which_way_a_value_wins():
    latency = RNG.gamma(9, size=200)
    fields = {"models": {"old": {"value": latency}, "new": {"value": 2 * latency}}, "baseline": "old"}
    gate = [{"metric": "mean", "versus_baseline": "better"}]
    assert evaluate(**fields).ranking == []
    with pytest.raises(InputError, match="Set better"):
        evaluate(**fields, gate=gate)
    assert [evaluate(**fields, gate=gate, better=way).verdict for way in ("lower", "higher")] == [
        "fail",
        "pass",
    ]


@pytest.mark.parametrize(
    ("fields", "pointer"),
    [
        ({"y_pred": TRUTH, "y_score": SCORE, "threshold": 0.9}, "/threshold"),
        ({"y_score": SCORE, "threshold": 0.9, "metrics": ["roc_auc"]}, "/threshold"),
        (
            {"models": {"a": {"y_score": SCORE}, "b": {"y_pred": TRUTH, "threshold": 0.2}}},
            "/models/b/threshold",
        ),
        ({"y_pred": SCORE, "task": "regression", "positive_label": 1}, "/positive_label"),
        ({"y_pred": TRUTH, "better": "lower"}, "/better"),
        ({"y_pred": TRUTH, "range": [0, 1]}, "/range"),
    ],
)
def test_a_field_that_would_go_unused_is_an_error(fields, pointer):
    with pytest.raises(InputError) as raised:
        evaluate(y_true=TRUTH, **fields)
    assert (raised.value.code, raised.value.pointer) == ("unused_field", pointer)


def test_a_bound_on_the_wrong_side_says_so():
    def codes(*rules):
        gate = [{"metric": "brier", **rule} for rule in rules]
        return [w.code for w in evaluate(y_true=TRUTH, y_score=SCORE, gate=gate).warnings]

    assert codes({"at_least": 0.05}) == ["wrong_side"]
    assert codes({"at_most": 0.3}) == codes({"at_least": 0.05}, {"at_most": 0.3}) == []


def test_float32_scores_give_scikit_learns_and_numpys_values():
    score = np.where(np.arange(300) == TRUTH.argmin(), 1, SCORE.round(1)).astype(np.float32)
    loss, recall = evaluate(
        y_true=TRUTH, y_score=score, threshold=0.7, metrics=["log_loss", "recall"]
    ).estimates
    assert loss.estimate == pytest.approx(sk.log_loss(TRUTH, score), rel=1e-5)
    assert recall.estimate == pytest.approx(sk.recall_score(TRUTH, score >= 0.7))


def test_probabilities_of_0_and_1_do_not_drag_the_calibration_slope():
    score = np.concatenate([SCORE[:-6], [0, 0, 0, 1, 1, 1]])
    result = evaluate(y_true=TRUTH, y_score=score, metrics=["calibration_slope"])
    fit = sm.Logit(TRUTH[:-6], sm.add_constant(special.logit(score[:-6]))).fit(disp=False)
    assert result.estimates[0].estimate == pytest.approx(fit.params[1])
    assert [(w.code, "6 rows" in w.message) for w in result.warnings] == [("unusable_rows", True)]


def test_metrics_go_by_their_usual_names():
    names = {
        "Sensitivity": "recall",
        "ppv": "precision",
        "AUC": "roc_auc",
        "f1_score": "f1",
        "macro-F1": "f1_macro",
    }
    names |= {"matthews_corrcoef": "mcc", "brier_score_loss": "brier", "fbeta_score(beta=2)": "fbeta(beta=2)"}
    result = evaluate(y_true=TRUTH, y_score=SCORE, metrics=list(names), n_resamples=10)
    assert [e.metric for e in result.estimates] == list(names.values())
    with pytest.raises(InputError, match="sign turned"):
        evaluate(y_true=TRUTH, y_score=SCORE, metrics=["neg_log_loss"])


def test_only_a_suspect_class_is_called_unknown():
    truth = ["cat", "dog", "horse"] * 100
    for stray, codes in (("wolf", []), ("hrose", ["unknown_class"])):
        result = evaluate(y_true=truth, y_pred=[stray, *truth[1:]], metrics=["accuracy"])
        assert [w.code for w in result.warnings] == codes
