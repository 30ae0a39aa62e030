"""A job is checked before it is stored, and its check computes no costly metric."""

import json
import tracemalloc

import numpy as np
import pytest

import booteval
from booteval_workers import submission
from harness import small_job
from stepping import contents, refused


def texts(metric, words):
    rng = np.random.default_rng(0)
    data = {
        name: [" ".join(map("w{}".format, rng.integers(0, 30, words)))] * 2 for name in ("y_true", "y_pred")
    }
    return json.dumps({"data": data, "task": "text", "metrics": [metric]}).encode()


@pytest.mark.parametrize("metric", ["cer", "ter", "bleu"])
def test_the_check_counts_nothing_in_texts(store, monkeypatch, metric):
    monkeypatch.setattr("booteval.tasks.text.COUNTS", {})
    assert submission.submit(store, "ann", texts(metric, 50)).record.status == b"queued"


@pytest.mark.parametrize(("metric", "words"), [("cer", 30_000), ("ter", 1_000)])
def test_texts_that_would_take_too_long_are_refused_and_nothing_is_stored(open_store, metric, words):
    store = open_store(max_job_cost_seconds=1)
    assert refused(submission.submit, store, "ann", texts(metric, words)) == "limit_exceeded"
    assert not contents(store)


def test_a_check_that_may_take_long_is_left_to_a_watched_process(store):
    data = {"c": [0, 1] * 20_000}
    formula = {"name": "f", "formula": f"mean({' or '.join(f'c=={n}' for n in range(50))})"}
    with pytest.raises(submission.NotQuick):
        submission.submit(
            store, "ann", json.dumps({"data": data, "metrics": [formula]}).encode(), only_if_quick=True
        )
    assert not contents(store)
    assert submission.submit(store, "ann", json.dumps(small_job()).encode(), only_if_quick=True)


@pytest.mark.parametrize("condition", [" or ".join(["c==0"] * 100), "<=".join(["c+0"] * 100) + "<1"])
def test_a_long_formula_holds_few_columns_at_once(condition):
    rows = 200_000
    fields = {"metrics": [{"name": "f", "formula": f"mean({condition})"}], "n_resamples": 64}
    booteval.evaluate({"c": np.arange(8) % 4}, **fields)
    tracemalloc.start()
    try:
        result = booteval.evaluate({"c": np.arange(rows) % 4}, **fields)
        assert tracemalloc.get_traced_memory()[1] < 40 * 8 * rows
    finally:
        tracemalloc.stop()
    assert result.estimates[0].estimate == 0.25
