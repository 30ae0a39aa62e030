"""Metrics at a threshold, of risks and of survival, against other tools' values."""

import os
from pathlib import Path

import numpy as np
import pytest
from metric_cases import make, spec

import booteval
from booteval.errors import InputError
from booteval.metrics.decisions import takes_threshold
from booteval.metrics.registry import REGISTRY

REFERENCE = Path(os.environ.get("BOOTEVAL_REFERENCE_DIR", "/absent"))
needs_reference = pytest.mark.skipif(not REFERENCE.is_dir(), reason="BOOTEVAL_REFERENCE_DIR is not set")


@needs_reference
def test_the_pima_values_are_those_of_dcurves_and_scikit_learn():
    expected = {
        "net_benefit(0.1)": 0.279786,
        "net_benefit(0.2)": 0.241717,
        "net_benefit(0.3)": 0.192341,
        "net_benefit(0.5)": 0.129518,
        "lr_positive(threshold=0.2)": 2.589712,
        "lr_negative(threshold=0.2)": 0.127867,
        "partial_auc(0.1)": 0.677546,
        "observed_expected": 0.973453,
        "scaled_brier": 0.368274,
    }
    result = booteval.evaluate(REFERENCE / "pima_validation.csv", y_score="risk", metrics=list(expected))
    assert [e.estimate for e in result.estimates] == pytest.approx(list(expected.values()), abs=5e-6)


@needs_reference
@pytest.mark.parametrize(
    ("score", "metric", "value", "error"),
    [
        ("lp", "c_index", 0.650588, 0.016856),
        ("lp", "c_index_uno(1826)", 0.639214, 0.016489),
        ("risk5", "auc_at(1826)", 0.707166, 0.027450),
        ("risk5", "brier_at(1826)", 0.225953, 0.007735),
    ],
)
def test_the_gbsg_values_are_those_of_r(score, metric, value, error):
    (found,) = booteval.evaluate(
        REFERENCE / "gbsg_validation.csv", y_true="rfstime", event="status", y_score=score, metrics=[metric]
    ).estimates
    assert found.estimate == pytest.approx(value, abs=1e-6)
    assert found.standard_error == pytest.approx(error, rel=0.05)


@pytest.mark.parametrize("design", [{}, {"cluster": np.arange(90) // 3}, {"weight": 1.0 + np.arange(90) % 3}])
def test_a_metrics_own_threshold_gives_what_the_jobs_does(design):
    columns, metrics = make("binary"), [spec(m) for m in REGISTRY.values() if takes_threshold(m)]
    del columns["y_pred"]
    fields = columns | design | {"n_resamples": 128}
    own = booteval.evaluate(**fields, metrics=[each | {"threshold": 0.3} for each in metrics])
    shared = booteval.evaluate(**fields, metrics=metrics, threshold=0.3)
    assert (own.threshold, shared.threshold) == (None, 0.3)
    for ours, theirs in zip(own.estimates, shared.estimates, strict=True):
        assert ours.metric.endswith("threshold=0.3)")
        assert (ours.estimate, ours.low, ours.high) == pytest.approx(
            (theirs.estimate, theirs.low, theirs.high)
        )


def test_a_result_records_each_models_threshold():
    truth, _, score = make("binary").values()
    assert booteval.evaluate(y_true=truth, y_score=score, n_resamples=64).threshold == 0.5
    models = {"a": {"y_score": score}, "b": {"y_score": score, "threshold": 0.2}, "c": {"y_pred": truth}}
    assert booteval.evaluate(y_true=truth, models=models, n_resamples=64).threshold == {"a": 0.5, "b": 0.2}
    result = booteval.evaluate(y_true=truth, y_score=score, threshold=0.2, metrics=["net_benefit"])
    assert result.estimates[0].metric == "net_benefit(threshold=0.2)"


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"metrics": ["auc_at"]}, "State the horizon"),
        ({"event": np.arange(90) % 2 + 1}, "neither 1"),
        ({"y_score": np.arange(90), "metrics": ["brier_at(5)"]}, "not a probability"),
        ({"y_true": np.arange(90) - 1}, "no time"),
    ],
)
def test_survival_input_that_cannot_be_right_is_refused(fields, words):
    with pytest.raises(InputError, match=words):
        booteval.evaluate(**make("survival") | fields)


def test_words_have_no_order_until_labels_gives_one():
    fields = {"y_true": ["low", "mid", "high", "low"], "y_pred": ["low", "high", "high", "mid"]}
    with pytest.raises(InputError, match="order of the classes"):
        booteval.evaluate(**fields, metrics=["qwk"])
    ordered = booteval.evaluate(**fields, metrics=["qwk"], labels=["low", "mid", "high"])
    numbered = booteval.evaluate(y_true=[0, 1, 2, 0], y_pred=[0, 2, 2, 1], metrics=["qwk"])
    assert ordered.estimates[0].estimate == numbered.estimates[0].estimate


def test_the_equal_error_rate_of_fingerprints_is_pyeers(reference_dir):
    """For a false match rate of 0.01, pyeer takes the nearest one: 50 of the 4,950 impostors."""
    result = booteval.evaluate(
        reference_dir / "fingerprints.csv", metrics=["eer", "recall_at_specificity(0.9898)"], n_resamples=64
    )
    assert [each.estimate for each in result.estimates] == pytest.approx([0.080862, 1 - 0.128536], abs=6e-7)
