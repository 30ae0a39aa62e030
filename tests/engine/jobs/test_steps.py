"""A result depends on the request and the data alone."""

import numpy as np
import pytest
from metric_cases import make
from threadpoolctl import threadpool_limits

import booteval
from booteval import Limits
from booteval.api.arguments import call, read_source
from booteval.api.results import presentable
from booteval.jobs import kinds
from booteval.jobs.steps import SUM, cut, merge


def plan_of(**fields):
    request, sources = call("predictions", None, fields)
    return kinds.plan(
        request, {key: read_source(source, Limits()) for key, source in sources.items()}, Limits()
    )


@threadpool_limits.wrap(1)
def test_chunks_may_run_anywhere_in_any_order():
    fields = make("binary", rows=20_000) | {
        "curves": ["roc"],
        "slices": {"s": np.arange(20_000) % 3},
        "weight": np.arange(20_000) + 1,
    }
    fields |= {"n_resamples": 3000}
    indices = range(len(plan_of(**fields).chunk_sizes))
    backwards = {index: plan_of(**fields).run(index) for index in reversed(indices)}
    early = merge(backwards[index] for index in indices[:3])
    result = plan_of(**fields).finish(merge([early, *(backwards[index] for index in indices[3:])])).result
    result = presentable(result)
    assert len(indices) >= 8
    assert result == booteval.evaluate(**fields)
    assert result != booteval.evaluate(**fields, seed=1)


def test_progress_counts_every_resample():
    seen = []
    booteval.evaluate(
        **make("regression", rows=30_000), n_resamples=9_999, progress=lambda *step: seen.append(step)
    )
    assert (seen[0], seen[-1]) == ((0, 9_999), (9_999, 9_999))
    assert seen == sorted(seen)


def test_merge_adds_sums_and_joins_the_rest():
    merged = merge([{f"{SUM}a": np.ones(2), "b": np.zeros(1)}, {f"{SUM}a": np.ones(2), "b": np.ones(2)}])
    assert {key: values.tolist() for key, values in merged.items()} == {f"{SUM}a": [2, 2], "b": [0, 1, 1]}


@pytest.mark.parametrize(
    ("pieces", "seconds", "chunks"), [(100, 0.01, 1), (100, 0.06, 8), (100, 20, 40), (5, 100, 5)]
)
def test_cut_shares_out_every_piece(pieces, seconds, chunks):
    ranges = cut(pieces, seconds)
    assert (len(ranges), [piece for part in ranges for piece in part]) == (chunks, list(range(pieces)))


def test_the_public_names():
    assert all(getattr(booteval, name).__name__ == name for name in booteval.__all__)
    assert not hasattr(booteval, "evaluates")
