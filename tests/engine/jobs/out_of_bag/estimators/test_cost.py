"""Jobs that the estimates must admit, and jobs that they must refuse before any work."""

import tracemalloc

import pytest

from booteval import InputError, Limits
from booteval.api.arguments import call
from booteval.jobs import kinds
from booteval.tables.inline import from_python


def plan(data, name, params=None, **fields):
    request, sources = call(
        "out_of_bag", data, {"estimator": {"type": name, "params": params or {}}} | fields
    )
    return kinds.plan(
        request, {key: from_python(source, Limits()) for key, source in sources.items()}, Limits()
    )


def test_a_default_forest_on_a_modest_table_is_admitted(rng):
    data = {"x": rng.random((14_000, 100)), "target": rng.integers(2, size=14_000)}
    assert plan(data, "RandomForestClassifier").seconds > 1000


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("LogisticRegression", {"solver": "saga", "tol": 0}),
        ("SGDClassifier", {"tol": None}),
        ("Lasso", {"tol": 0}),
    ],
)
def test_a_fit_that_never_converges_is_charged_every_pass(rng, name, params):
    data = {"x": rng.standard_normal((2000, 20)), "target": rng.integers(2, size=2000)}
    assert plan(data, name, params | {"max_iter": 100_000}, n_resamples=10).seconds > 50
    assert plan(data, name, {"max_iter": 100_000}, n_resamples=10).seconds < 1


def test_huge_counts_are_refused_before_rows_are_copied():
    data = {"x": list(range(8)), "target": [0, 1] * 4, "n": [10**6] * 8}
    plan(data, "LogisticRegression")
    tracemalloc.start()
    with pytest.raises(InputError, match="memory"):
        plan(data, "LogisticRegression", count="n")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5e6
