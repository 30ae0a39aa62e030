"""Columns in their roles: the spellings that must agree, and the errors that must name their cause."""

import datetime

import numpy as np
import polars as pl
import pytest
from metric_cases import make

from booteval import InputError, Limits, evaluate

TRUTH, PREDICTED = [1, 0, 1, 1, 0, 0, 1], [1, 0, 0, 1, 1, 0, 1]


def numbers(result):
    return [(e.metric, e.estimate, e.low, e.high) for e in result.estimates]


def spelled(values, yes, no):
    return [yes if value else no for value in values]


@pytest.mark.parametrize(
    ("truth", "predicted", "positive"),
    [
        (("Yes", "No"), ("yes", " no"), "YES"),
        (("Yes", "No"), ("yes.", "No."), "yes"),
        (("1", "0"), ("1.0", "0.0"), None),
        ((1, 0), (True, False), None),
        ((1.0, 0.0), ("True", "FALSE"), None),
        ((1, -1), (1.0, -1.0), None),
        (("NA", "None"), ("NA", "None"), "NA"),
        (("São Paulo", "Rio"), ("Sa\u0303o\u00a0Paulo", "Rio"), "São Paulo"),
        (("007", "008"), ("007", "008"), "007"),
    ],
)
def test_spellings_of_labels_agree(truth, predicted, positive):
    result = evaluate(
        y_true=spelled(TRUTH, *truth), y_pred=spelled(PREDICTED, *predicted), positive_label=positive
    )
    assert [e.estimate for e in result.estimates] == [
        e.estimate for e in evaluate(y_true=TRUTH, y_pred=PREDICTED).estimates
    ]
    assert result.positive_label == (truth[0] if positive else 1)


BAD = [
    (
        {"y_true": ["fraud", "fraud", "ok", "ok"], "y_score": [0.9, 0.8, 0.2, 0.1]},
        "positive_label_required",
        "'fraud', 'ok'",
    ),
    ({"y_true": ["a", "b"], "y_pred": ["a", "b"], "metrics": ["f1"]}, "positive_label_required", "f1"),
    ({"y_true": ["a", "b"], "y_pred": ["a", "b"], "positive_label": "c"}, "unknown_label", "'c'"),
    ({"y_true": [0, 1, 1], "y_score": [0.1, np.nan, 0.3]}, "missing_prediction", "'y_score', row 2"),
    ({"y_true": [0.5, 1.5], "y_pred": [np.inf, 1]}, "not_finite", "'y_pred', row 1"),
    ({"y_true": [0.5, 1.5], "y_pred": ["1", "one"]}, "not_a_number", "row 2: 'one'"),
    ({"y_true": [0, 1, 1], "y_score": [1, 3, 5], "metrics": ["f1"]}, "threshold_required", "threshold"),
    ({"y_true": [0, 1, 1], "y_score": [1, 3, 5], "metrics": ["brier"]}, "not_a_probability", "row 2"),
    ({"y_true": [0, 1, 1], "y_pred": [0.1, 0.8, 0.7], "metrics": ["accuracy"]}, "not_a_label", "y_score"),
    ({"y_true": [0, 1, 1], "y_pred": [0.1, 0.8, 0.7]}, "not_a_label", "y_score"),
    ({"y_true": ["hid", "hId"], "y_pred": ["hid", "hid"]}, "ambiguous_label", "'hid' and 'hId'"),
    ({"y_true": ["Yes", "No"], "y_pred": [1, 0]}, "labels_differ", "'No', 'Yes'"),
    ({"y_true": [0, 1, 2], "y_pred": [0, 1, 2], "labels": [0, 1]}, "unknown_label", "row 3"),
    ({"y_true": [0, 1, 2], "y_pred": [0, 1, 2], "metrics": ["f1"]}, "metric_unsuited", "f1_macro"),
    ({"y_true": [0, 1, 2], "y_pred": [0, 1, 2], "task": "binary"}, "too_many_classes", "3"),
    ({"y_true": [0, 1, 2], "y_score": [0.1, 0.2, 0.3]}, "invalid_columns", "each class"),
    (
        {"y_true": [0, 1, 2], "y_score": np.ones((3, 3)), "metrics": ["log_loss"]},
        "not_a_probability",
        "add up",
    ),
    ({"y_true": np.arange(30), "y_pred": np.arange(30)}, "task_required", "regression"),
    ({"y_true": [0, 1], "y_pred": [0, 1], "metrics": ["acuracy"]}, "unknown_metric", "'accuracy'"),
    ({"y_true": [0, 1], "y_pred": [0, 1], "metrics": ["accuracy", "rmse"]}, "metric_unsuited", "rmse"),
    ({"y_true": [0, 1], "y_pred": [0, 1], "metrics": ["roc_auc"]}, "unknown_column", "y_score"),
    (
        {"y_true": [0, 1], "y_pred": [0, 1], "metrics": [{"name": "fbeta", "beta": -1}]},
        "invalid_parameter",
        "beta",
    ),
    (
        {"y_true": [0, 1], "y_pred": [0, 1], "metrics": [{"name": "f1", "beta": 1}]},
        "invalid_parameter",
        "beta",
    ),
    ({"y_true": [0, 1], "y_pred": [0, 1], "n_resample": 5}, "invalid_request", "'n_resamples'"),
    ({"y_true": [0, 1], "y_pred": [0, 1], "cluster": "y_tru"}, "unknown_column", "'y_true'"),
    ({"y_true": [0.5, 1], "y_pred": [0, 1], "method": "wilson"}, "method_unsuited", "wilson"),
    ({"y_true": [0.5, 1], "y_pred": [0, 1], "curves": ["roc"]}, "unknown_column", "y_score"),
    ({"y_true": [None, None], "y_pred": [0, 1]}, "no_rows", "No row"),
    ({"value": [1, 2], "weight": [1, -1]}, "invalid_weight", "row 2"),
    ({"value": [1, 2], "weight": [0, 0]}, "no_rows", "every row"),
    ({"value": [1, 2], "count": [1, 1.5]}, "invalid_count", "weight"),
    ({"value": [1, 2], "cluster": ["a", None]}, "missing_value", "row 2"),
    ({"value": [1, 2, 3], "strata": [1, 2, 3]}, "too_many_strata", "strata"),
    (
        {"value": [1, 2, 3, 4], "cluster": [1, 1, 2, 2], "strata": [1, 2, 1, 2]},
        "cluster_spans_strata",
        "strata",
    ),
    ({"value": [1, 2, 3], "block": {"length": 3}}, "block_too_long", "3"),
    ({"value": np.arange(300.0), "slices": {"id": np.arange(300)}}, "limit_exceeded", "300 slices"),
    ({"value": [1, 2], "slices": {"s": ["north", "NORTH"]}}, "ambiguous_label", "'NORTH'"),
    ({"value": [1, 2], "method": "BCa"}, "unknown_method", "mean 'bca'"),
    ({"value": [1, 2], "n_resamples": 10**7}, "limit_exceeded", "resamples"),
    ({"value": np.arange(1e5), "limits": Limits(max_job_cost_seconds=0.01)}, "limit_exceeded", "seconds"),
    ({"value": np.arange(1e5), "limits": Limits(max_job_memory_bytes=10**6)}, "limit_exceeded", "memory"),
    ({}, "no_data", "data"),
]


@pytest.mark.parametrize(("fields", "code", "cause"), BAD)
def test_bad_input_names_its_cause(fields, code, cause):
    with pytest.raises(InputError) as raised:
        evaluate(**fields)
    assert raised.value.code == code
    assert cause in raised.value.detail


def test_a_named_positive_class():
    fields = {
        "y_true": ["fraud", "fraud", "ok", "ok"],
        "y_score": [0.9, 0.8, 0.2, 0.1],
        "positive_label": "fraud",
    }
    assert [e.estimate for e in evaluate(**fields, metrics=["roc_auc", "f1"]).estimates] == [1, 1]


def test_labels_keep_near_spellings_apart():
    result = evaluate(
        y_true=["hid", "hId"], y_pred=["hid", "hid"], labels=["hid", "hId"], metrics=["accuracy"]
    )
    assert result.estimates[0].estimate == 0.5


def test_a_threshold_counts_its_own_value_as_positive():
    assert (
        evaluate(y_true=[0, 1, 1], y_score=[2, 3, 5], threshold=3, metrics=["accuracy"]).estimates[0].estimate
        == 1
    )


def test_slices_called_na_stay_and_na_among_numbers_is_missing():
    data = {"y_true": ["1.5", "NA", "2", "3"], "y_pred": [1, 1, 2, 2], "region": ["NA", "NA", "None", None]}
    result = evaluate(data, slices=["region"], metrics=["mae"])
    assert [(e.slice, e.n) for e in result.estimates[1:]] == [
        ({"region": name}, 1) for name in ("NA", "None", "(missing)")
    ]
    assert "missing_truth" in {warning.code for warning in result.warnings}


def test_dropped_rows_are_dropped_for_all_models():
    models = {"a": {"y_pred": [1, 0, 0, None]}, "b": {"y_pred": [1, 0, 1, 0]}}
    result = evaluate(y_true=[1, 0, 1, 1], models=models, missing="drop", metrics=["accuracy"])
    assert [(e.n, e.estimate) for e in result.estimates] == [(3, pytest.approx(2 / 3)), (3, 1)]


def test_a_column_that_no_metric_reads_may_be_broken():
    data = {"Y True": [0, 1], " y_pred": [0, 1], "y_score": [np.nan, 0.5]}
    assert evaluate(data, metrics=["accuracy"]).estimates[0].estimate == 1


def test_a_model_never_borrows_another_models_column():
    data = {"y_true": [0, 1], "y_pred": [0, 1], "other": [0.9, 0.1]}
    result = evaluate(
        data, models={"a": {"y_pred": "y_pred"}, "b": {"y_score": "other"}}, metrics=["accuracy"]
    )
    assert [e.estimate for e in result.estimates] == [1, 0]


def test_class_scores_are_matched_by_name_or_by_sorted_position():
    columns, names = make("multiclass"), np.array(["a", "b", "c", "d"])
    expected = numbers(evaluate(y_true=columns["y_true"], y_score=columns["y_score"]))
    by_name = {name: columns["y_score"][:, k] for k, name in reversed(list(enumerate(names)))}
    assert numbers(evaluate(y_true=names[columns["y_true"]], y_score=by_name)) == expected
    assert numbers(evaluate(y_true=columns["y_true"] + 1, y_score=columns["y_score"])) == expected


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d",
        "%d/%m/%Y",
        "%m/%d/%Y",
        "%d.%m.%y",
        "%d %b %Y",
        "%B %d, %Y",
        "%Y-%m-%dT%H:%M:%SZ",
        "%m/%d/%Y %H:%M",
        "%Y%m%d",
    ],
)
def test_spellings_of_dates_give_one_order(spelling):
    rng = np.random.default_rng(0)
    values, order = rng.standard_normal(90).cumsum(), rng.permutation(90)
    days = [
        (datetime.datetime(2023, 12, 1) + datetime.timedelta(int(day))).strftime(spelling) for day in order
    ]
    shuffled = evaluate(
        {"value": values[order], "day": days}, block={"order_by": "day"}, n_resamples=300
    ).estimates[0]
    expected = evaluate(value=values, block={}, n_resamples=300).estimates[0]
    assert (shuffled.low, shuffled.high) == pytest.approx((expected.low, expected.high))


@pytest.mark.parametrize(
    ("days", "code"),
    [(["01/02/2024", "02/01/2024"], "ambiguous_date"), (["2024-01-02", "soon"], "not_a_date")],
)
def test_unclear_dates_are_refused(days, code):
    with pytest.raises(InputError) as raised:
        evaluate({"value": [1, 2], "day": days}, block={"order_by": "day"})
    assert raised.value.code == code


def paired(ids, **fields):
    base = pl.DataFrame({"id": ["007", "7", "a"], "y_true": [1, 0, 1], "y_pred": [1, 0, 0]})
    other = pl.DataFrame({"id": ids, "y_pred": [1, 1, 0][: len(ids)]})
    return evaluate(
        base, models={"old": {}, "new": {"dataset": other}}, id="id", metrics=["accuracy"], **fields
    )


def test_datasets_are_paired_by_id():
    assert [e.estimate for e in paired(["a", "007", "7"]).estimates] == [pytest.approx(2 / 3), 1]
    assert paired(["a", "007"], missing="drop").rows == 2


@pytest.mark.parametrize(
    ("ids", "code", "named"), [(["a", "007"], "missing_id", "'7'"), (["a", None, "7"], "missing_id", "row 2")]
)
def test_a_missing_id_is_named(ids, code, named):
    with pytest.raises(InputError, match=named) as raised:
        paired(ids)
    assert raised.value.code == code


@pytest.mark.parametrize(
    ("ours", "same", "other"), [([1, 0], [False, True], [1, 1]), (["a", "b"], ["B", "A"], ["a", "a"])]
)
def test_paired_datasets_must_agree_on_the_truth(ours, same, other):
    def compare(theirs):
        models = {"old": {}, "new": {"dataset": {"id": [2, 1], "y_true": theirs, "y_pred": ours}}}
        return evaluate(
            {"id": [1, 2], "y_true": ours, "y_pred": ours}, models=models, id="id", metrics=["accuracy"]
        )

    assert [e.estimate for e in compare(same).estimates] == [1, 0]
    with pytest.raises(InputError, match="row 2") as raised:
        compare(other)
    assert raised.value.code == "truth_differs"


def test_naming_another_models_column_does_not_borrow_the_usual_ones():
    table = {"y_true": TRUTH, "y_pred": TRUTH, "y_score": TRUTH, "rival": PREDICTED}
    assert evaluate(table, y_score="rival", metrics=["accuracy"]).estimates[0].estimate == pytest.approx(
        5 / 7
    )
    with pytest.raises(InputError, match="y_score may be another model's"):
        evaluate(table, y_pred="rival", metrics=["roc_auc"])
    del table["y_score"]
    assert evaluate(table, y_score="rival", metrics=["accuracy"]).estimates[0].estimate == 1


@pytest.mark.parametrize("typed", ["NORTH", "north."])
def test_a_slice_that_is_typed_in_two_ways_is_refused(typed):
    with pytest.raises(InputError, match="Spell them alike"):
        evaluate(y_true=TRUTH, y_pred=PREDICTED, slices={"region": ["north"] * 6 + [typed]})


@pytest.mark.parametrize(
    ("ours", "theirs", "metric"),
    [
        ([1, None, 0], [1, 1, 0], "accuracy"),
        (["a", None, "b"], ["a", "a", "b"], "accuracy"),
        ([1e5 + 0.1, 1e5 + 0.5, 1e5 - 1], [1e5 + 0.1, 1e5 - 0.5, 1e5 - 1], "mae"),
    ],
)
def test_a_blanked_or_shifted_truth_differs(ours, theirs, metric):
    old, new = ({"id": [1, 2, 3], "y_true": truth, "y_pred": theirs} for truth in (theirs, ours))
    with pytest.raises(InputError, match=r"row 2.*one test set"):
        evaluate(new, models={"new": {}, "old": {"dataset": old}}, id="id", metrics=[metric])


def test_a_rounded_truth_is_the_same():
    truth = np.random.default_rng(0).standard_normal(50)
    exact, rounded = ({"id": range(50), "y_true": t, "y_pred": truth / 2} for t in (truth, truth.round(4)))
    result = evaluate(exact, models={"a": {}, "b": {"dataset": rounded}}, id="id", metrics=["mae"])
    assert result.comparisons[0].difference == 0


def test_a_frame_of_one_column_is_a_column():
    found = evaluate(y_true=pl.DataFrame({"label": TRUTH}), y_pred=PREDICTED)
    assert numbers(found) == numbers(evaluate(y_true=TRUTH, y_pred=PREDICTED))


def test_booleans_with_a_gap_name_their_slices_as_booleans():
    result = evaluate(value=[1, 2, 3], slices={"s": [True, False, float("nan")]})
    assert [e.slice["s"] for e in result.estimates if e.slice] == ["false", "true", "(missing)"]


@pytest.mark.parametrize("words", [("FAIL", "PASS"), ("no", " Yes"), ("Incorrect", "correct")])
def test_a_score_in_words_counts_as_0_or_1(words):
    hits = [1, 0, 1, 1, 0, 1] * 200
    spelled, plain = (evaluate(value=value).estimates for value in ([words[hit] for hit in hits], hits))
    assert spelled == plain


@pytest.mark.parametrize("model", [{"y_pred": "a"}, {"runs": [{"y_pred": "a"}, {"y_pred": "a"}]}])
def test_a_missing_output_names_its_model(model):
    with pytest.raises(InputError, match="Set y_score of 'new' to one of"):
        evaluate({"y_true": TRUTH, "a": PREDICTED}, models={"new": model}, metrics=["roc_auc"])
