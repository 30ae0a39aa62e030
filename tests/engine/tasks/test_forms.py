"""Labels and scores in each usual form, written by the real libraries, against scikit-learn."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from sklearn import metrics as sk
from sklearn.datasets import make_classification, make_multilabel_classification
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import MultiLabelBinarizer, OneHotEncoder

from booteval import InputError, evaluate, out_of_bag

NAMES = np.array(["ant", "bee", "cow"])
WRITERS = {
    "pandas csv": lambda columns, path: pd.DataFrame(columns).to_csv(path),
    "pandas jsonl": lambda columns, path: pd.DataFrame(columns).to_json(path, orient="records", lines=True),
    "pandas parquet": lambda columns, path: pd.DataFrame(columns).to_parquet(path),
    "polars csv": lambda columns, path: pl.from_arrow(pa.table(columns)).write_csv(path),
    "polars jsonl": lambda columns, path: pl.from_arrow(pa.table(columns)).write_ndjson(path),
    "polars parquet": lambda columns, path: pl.from_arrow(pa.table(columns)).write_parquet(path),
    "pyarrow csv": lambda columns, path: pyarrow.csv.write_csv(pa.table(columns), path),
    "pyarrow parquet": lambda columns, path: pq.write_table(pa.table(columns), path),
}


def per_class(prefix, matrix):
    return {f"{prefix}_{name}": column for name, column in zip(NAMES, matrix.T, strict=False)}


def classified(classes):
    x, y = make_classification(60, 5, n_informative=3, n_classes=classes, flip_y=0.2, random_state=0)
    model = LogisticRegression().fit(x, y)
    labels, scores = model.predict(x), model.predict_proba(x)
    hot = OneHotEncoder(sparse_output=False, dtype=int).fit(y[:, None])
    true, predicted = hot.transform(y[:, None]), hot.transform(labels[:, None])
    positive = {"positive_label": "bee"} if classes == 2 else {}
    patterns = {"y_true": "true_*", "y_pred": "is_*", "y_score": "p_*"}
    objects = [dict(zip(NAMES.tolist(), row, strict=False)) for row in scores.tolist()]
    forms = {
        "labels": (
            {"y_true": y, "y_pred": labels, "y_score": scores[:, 1] if positive else list(scores)},
            {},
        ),
        "one-hot": ({"y_true": list(true), "y_pred": list(predicted), "y_score": list(scores)}, {}),
        "lists": ({"y_true": NAMES[y], "y_pred": predicted.tolist(), "y_score": scores.tolist()}, positive),
        "objects": ({"y_true": NAMES[y], "y_score": objects}, positive),
        "columns": (
            {"y_true": NAMES[y], "p_class": NAMES[labels]} | per_class("p", scores),
            {"y_score": "p_*"} | positive,
        ),
        "dummies": (
            per_class("true", true) | per_class("is", predicted) | per_class("p", scores),
            patterns | positive,
        ),
    }
    right = {"f1_macro": sk.f1_score(y, labels, average="macro"), "log_loss": sk.log_loss(y, scores)}
    return {form: (*parts, right) for form, parts in forms.items()}


def tagged():
    x, y = make_multilabel_classification(60, 5, n_classes=3, random_state=0)
    model = OneVsRestClassifier(LogisticRegression()).fit(x, y)
    labels, scores = model.predict(x), model.predict_proba(x)

    def tags(matrix, names):
        return list(map(list, MultiLabelBinarizer(classes=names).fit([]).inverse_transform(matrix)))

    words, numbers = NAMES.tolist(), [0, 1, 2]
    patterns = {"y_true": "true_*", "y_pred": "is_*", "y_score": "p_*"}
    forms = {
        "flags": ({"y_true": list(y), "y_pred": list(labels), "y_score": list(scores)}, {}),
        "lists": ({"y_true": tags(y, words), "y_pred": tags(labels, words), "y_score": scores.tolist()}, {}),
        "numbers": ({"y_true": tags(y, numbers), "y_pred": list(labels), "y_score": list(scores)}, {}),
        "lists and columns": ({"y_true": tags(y, words)} | per_class("p", scores), {"y_score": "p_*"}),
        "columns": (per_class("true", y) | per_class("is", labels) | per_class("p", scores), patterns),
    }
    right = {"f1_macro": sk.f1_score(y, labels, average="macro"), "roc_auc_ovr": sk.roc_auc_score(y, scores)}
    return {form: (*parts, right) for form, parts in forms.items()}


TASKS = {"binary": classified(2), "multiclass": classified(3), "multilabel": tagged()}
FORMS = [
    pytest.param(task, *parts, writer, id=f"{task}, {form}, {writer}")
    for task, forms in TASKS.items()
    for form, parts in forms.items()
    for writer in [*WRITERS, "memory"]
    if writer not in ("polars csv", "pyarrow csv") or not any(isinstance(c, list) for c in parts[0].values())
]


@pytest.mark.parametrize(("task", "columns", "fields", "right", "writer"), FORMS)
def test_each_form_gives_scikit_learns_values(tmp_path, task, columns, fields, right, writer):
    if writer != "memory":
        WRITERS[writer](columns, str(tmp_path / "file"))
    result = evaluate(
        columns if writer == "memory" else tmp_path / "file", metrics=list(right), n_resamples=20, **fields
    )
    assert (result.task, {e.metric: e.estimate for e in result.estimates}) == (
        task,
        pytest.approx(right, abs=1e-6),
    )


def accuracy(data=None, **fields):
    estimate = evaluate(data, metrics="accuracy", n_resamples=20, **fields).estimates[0]
    return estimate.n, estimate.estimate


def test_equally_long_tag_lists_are_still_tags():
    assert accuracy(y_true=[["a", "b"], ["b", "c"]], y_pred=[["b", "a"], ["a", "c"]]) == (2, 0.5)
    assert accuracy(y_true=[["a"], ["b"]], y_pred=[["a"], ["a", "b"]]) == (2, 0.5)


@pytest.mark.parametrize("mark", ["NA", "?", "#N/A"])
def test_a_mark_that_is_predicted_too_is_asked_about(mark):
    data = {"y_true": ["a", "b", mark, mark], "y_pred": ["a", "a", mark, "b"]}
    with pytest.raises(InputError, match="may be a class or a missing value"):
        accuracy(data)
    assert accuracy(data, labels=["a", "b", mark]) == (4, 0.5)
    assert accuracy(data, labels=["a", "b"]) == (2, 0.5)


def test_quoting_tells_a_class_called_na_from_a_missing_value():
    assert accuracy(
        io.StringIO('"y_true","y_pred"\n"EU","EU"\n"NA","NA"\n"NA","EU"\nNA,NA\n"EU","NA"\n')
    ) == (4, 0.5)


def test_a_target_with_a_mark_is_asked_about():
    data = {"x": np.arange(12.0) % 5, "target": ["a", "b", "NA"] * 4}
    fields = {"estimator": {"type": "GaussianNB"}, "n_resamples": 5, "metrics": "accuracy"}
    with pytest.raises(InputError, match="may be a class"):
        out_of_bag(data, **fields)
    assert out_of_bag(data, labels=["a", "b"], **fields).rows == 8


def test_scores_that_contradict_the_labels_are_refused():
    columns = TASKS["binary"]["labels"][0]
    with pytest.raises(InputError, match="it is the score of '0'"):
        evaluate(columns | {"y_score": 1 - columns["y_score"]}, metrics="roc_auc")
    columns = TASKS["multiclass"]["labels"][0]
    with pytest.raises(InputError, match="'0', '1', '2', in that order"):
        evaluate(columns, labels=[1, 2, 0], metrics="log_loss")


@pytest.mark.parametrize("cut", [0.55, 0.9])
def test_labels_from_another_threshold_contradict_nothing(cut):
    columns = TASKS["binary"]["labels"][0]
    score = 0.5 + columns["y_score"] / 2
    for given in (score, np.column_stack([1 - score, score])):
        result = evaluate(y_true=columns["y_true"], y_pred=score > cut, y_score=given, metrics="roc_auc")
        assert result.estimates[0].estimate == pytest.approx(sk.roc_auc_score(columns["y_true"], score))
