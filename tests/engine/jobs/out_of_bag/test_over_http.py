import runpy
import sys
from pathlib import Path

import pytest

import booteval

EXAMPLE = Path(__file__).parents[4] / "examples" / "trained_elsewhere.py"


def test_the_example_of_a_model_trained_elsewhere(service, monkeypatch):
    monkeypatch.setattr(sys, "argv", [str(EXAMPLE), service.url])
    accuracy, auc = runpy.run_path(str(EXAMPLE))["job"]["result"]["estimates"]
    assert 0.7 < accuracy["low"] < accuracy["estimate"] < accuracy["apparent"]
    assert auc["out_of_bag"]["n_valid"] == 100


def test_workers_give_the_numbers_and_warnings_that_python_gives(service, binary):
    data = {"x": binary[0], "kind": ["a", "b", None, "b"] * 20, "target": binary[1]}
    models = {
        "network": {"estimator": {"type": "MLPClassifier", "params": {"max_iter": 10}}},
        "linear": {"estimator": [{"type": "StandardScaler"}, {"type": "LogisticRegression"}]},
    }
    fields = {"models": models, "n_resamples": 20, "cross_validation": 3, "feature_importance": True}
    local = booteval.out_of_bag(data, **fields)
    with booteval.Client(service.url) as client:
        remote = client.out_of_bag(data, **fields)
        assert remote.per_row().equals(local.per_row())
        with pytest.raises(booteval.InputError, match="cannot be fitted on the full data"):
            client.out_of_bag(data, estimator={"type": "MultinomialNB"})
    assert remote.model_dump(exclude={"provenance"}) == local.model_dump(exclude={"provenance"})
    assert "not_converged" in [warning.code for warning in remote.warnings]
