"""Editors, type checkers and `help` all know the keywords of the Python calls."""

import inspect
import pydoc
import re
import subprocess
import sys

import pytest

import booteval
from booteval.api import keywords
from scripts import python_keywords
from scripts.request_schemas import objects

CALLS = [
    (booteval.evaluate, keywords.PredictionsKeywords),
    (booteval.out_of_bag, keywords.OutOfBagKeywords),
    (booteval.preferences, keywords.PreferencesKeywords),
    (booteval.Client.evaluate, keywords.PredictionsKeywords),
    (booteval.Client.out_of_bag, keywords.OutOfBagKeywords),
    (booteval.Client.preferences, keywords.PreferencesKeywords),
    (booteval.proportion, keywords.ProportionKeywords),
    (booteval.sample_size, keywords.SampleSizeKeywords),
]
CALLER = """\
import numpy as np
import booteval

rules = [{"metric": "f1", "at_least": 0.8}]
models = {name: {"y_score": name} for name in "ab"}
own = booteval.metric(np.mean, better="higher", range=(0, 1))
booteval.evaluate("a.csv", models=models, gate=rules, metrics=["f1", {"name": "fbeta", "beta": 2}, own, np.mean])
booteval.evaluate(y_true=np.ones(3), value=[1, 2], range=[0, None], metadata={"version": 3}, select="f1")
booteval.evaluate("a.csv", truth="b.csv", slices=["a", {"column": "b", "bins": [1]}, ["a", "b"]], curves=["roc"])
booteval.evaluate("a.csv", gate=[{"metric": "f1", "versus_baseline": "better"}], block={"order_by": "day"})
booteval.out_of_bag("a.csv", estimator=object(), cross_validation=5).estimates[0].apparent
booteval.preferences("a.csv", model_a="left", cluster="prompt")
booteval.Client().submit(dataset="ds_1", metrics=["f1"])
booteval.Client().submit("a.csv", kind="out_of_bag", target="y")
booteval.proportion(successes=1, n=2, method="wilson").low
booteval.sample_size(margin=0.1).rows
booteval.log_predictions("m-1", y_true=[1], y_score=[0.5])
booteval.evaluate("a.csv", metrix=["f1"])  # wrong
booteval.evaluate("a.csv", better="up")  # wrong
booteval.evaluate("a.csv", n_resamples="many")  # wrong
booteval.out_of_bag("a.csv", y_true="y")  # wrong
booteval.preferences("a.csv", winer="w")  # wrong
booteval.Client().evaluate("a.csv", slice=["a"])  # wrong
booteval.Client().submit("a.csv", target="y")  # wrong
booteval.sample_size(margins=0.1)  # wrong
booteval.log_predictions("m-1", ytrue=[1])  # wrong
"""


def test_the_typed_keywords_are_fresh():
    assert python_keywords.TARGET.read_text("utf-8") == python_keywords.text(), "run scripts/generate"


def test_every_request_field_is_described():
    fields = [(name, *field) for name, schema in objects().items() for field in schema["properties"].items()]
    assert [(name, key) for name, key, field in fields if key != "kind" and "description" not in field] == []


@pytest.mark.parametrize(("call", "typed"), CALLS, ids=lambda each: each.__qualname__)
def test_the_signature_and_help_show_the_typed_keywords(call, typed):
    shown = inspect.signature(call).parameters.keys() - {"self", "request", "data", "progress", "limits"}
    assert shown == typed.__annotations__.keys()
    assert call.__annotations__["fields"] == f"Unpack[{typed.__name__}]"
    assert all(re.search(rf"\n +{name}: \w", pydoc.render_doc(call)) for name in shown - {"truth"})


@pytest.mark.slow
def test_mypy_takes_the_right_calls_and_refuses_the_wrong_ones(tmp_path, pytestconfig):
    (caller := tmp_path / "caller.py").write_text(CALLER)
    command = [sys.executable, "-m", "mypy", str(caller)]  # from the root, to share the cache of scripts/test
    found = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True).stdout
    wrong = {number for number, line in enumerate(CALLER.splitlines(), 1) if line.endswith("# wrong")}
    assert set(map(int, re.findall(r"caller\.py:(\d+): error", found))) == wrong, found
