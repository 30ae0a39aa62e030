"""Models trained elsewhere: the plan that is handed out, and the predictions that come back."""

import numpy as np
import pytest
from sklearn.naive_bayes import GaussianNB

from booteval import InputError, Limits, out_of_bag
from booteval.jobs.out_of_bag.resample_rows import resamples
from booteval.schema.out_of_bag import ResamplesRequest
from booteval.tables.inline import from_python
from booteval.tables.table import INLINE


def hand_out(data=None, **fields):
    tables = {} if data is None else {INLINE: from_python(data, Limits())}
    return resamples(ResamplesRequest(**fields), tables, Limits())


@pytest.mark.parametrize("design", [{}, {"cluster": "site"}, {"block": {"length": 4}}], ids=str)
@pytest.mark.parametrize("fixture", ["binary", "three_classes"])
def test_own_predictions_give_the_same_estimates(request, fixture, design):
    x, y = request.getfixturevalue(fixture)
    data = {"target": [None, *y[1:].tolist()], "site": np.arange(len(y)) % 20}
    plan = hand_out(data, target="target", n_resamples=6, seed=3, **design)

    def output(rows):
        chances = GaussianNB().fit(x[rows], y[rows]).predict_proba(x)
        return {"y_score": chances[:, 1] if y.max() == 1 else {str(k): chances[:, k] for k in (2, 0, 1)}}

    predictions = {"full": output(np.arange(1, len(y))), "resamples": list(map(output, plan.resamples))}
    theirs = out_of_bag(data, resamples=plan.resamples, predictions=predictions, seed=3, **design)
    ours = out_of_bag(
        data | {"x": x},
        features=[f"x.{j}" for j in range(4)],
        estimator=GaussianNB(),
        n_resamples=6,
        seed=3,
        **design,
    )
    assert theirs.estimates == ours.estimates
    times = np.bincount(np.concatenate(plan.out_of_bag).astype(int), minlength=len(y))
    assert theirs.per_row()["times_out_of_bag"].to_list() == times[1:].tolist()


def test_a_plan_for_a_number_of_rows():
    plan = hand_out(rows=9, n_resamples=4)
    assert plan == hand_out(rows=9, n_resamples=4) != hand_out(rows=9, n_resamples=4, seed=1)
    for train, test in zip(plan.resamples, plan.out_of_bag, strict=True):
        assert (len(train), set(test)) == (9, set(range(9)) - set(train))


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"rows": 10**7}, "exceed the limit"),
        ({}, "Send the rows"),
        ({"rows": 9, "block": {}}, "block.length"),
    ],
)
def test_impossible_plans_are_refused(fields, words):
    with pytest.raises(InputError, match=words):
        hand_out(**fields)


@pytest.mark.parametrize(
    ("second", "fields", "words"),
    [
        ({"y_pred": [0, 1]}, {}, "2 predictions for 4 rows"),
        ({"y_pred": [0, 1, 0.3, 1]}, {}, "Row 3.*as y_score"),
        ({"y_score": [0, 1, 0, 1]}, {}, "for every fit or for none"),
        ({"y_pred": [0, 1, 0, 1]}, {"metrics": "roc_auc"}, "needs scores"),
        ({"y_pred": [0, 1, "a", 1]}, {"metrics": "mse"}, "Row 3: 'a'"),
        ({"y_pred": [0, 1, 0, 1]}, {"resamples": [[0], [1], [2]]}, "2 fits for 3 resamples"),
        ({"y_pred": [0, 1, 0, 1]}, {"cross_validation": 2}, "need an estimator"),
    ],
)
def test_bad_predictions_are_named(second, fields, words):
    good = {"y_pred": [0, 1, 0, 1]}
    fields = {
        "resamples": [[0, 1], [2, 3]],
        "predictions": {"full": good, "resamples": [good, second]},
    } | fields
    with pytest.raises(InputError, match=words):
        out_of_bag(target=[0, 1, 0, 1], **fields)


def test_scores_without_labels_still_give_an_auc():
    fit = {"y_score": [-3, 5, -1, 2]}
    fields = {
        "target": [0, 1, 0, 1],
        "resamples": [[0, 1], [2, 3]],
        "predictions": {"full": fit, "resamples": [fit] * 2},
    }
    result = out_of_bag(**fields)
    assert [(e.metric, e.estimate) for e in result.estimates] == [("roc_auc", 1)]
    assert result.per_row()["score"].to_list() == fit["y_score"]
    with pytest.raises(InputError, match="set threshold"):
        out_of_bag(**fields, metrics="accuracy")
