"""Compile or load every kernel, and import what jobs need, so that the first job is as fast as the tenth."""

from typing import Any

import numpy as np

from booteval.api.arguments import call
from booteval.api.local import run_here
from booteval.api.own_metrics import metric
from booteval.limits import Limits
from booteval.metrics.registry import REGISTRY
from booteval.resampling.bundles import FEWEST_UNITS


def _evaluate(**fields: Any) -> Any:
    return run_here(*call("predictions", None, fields), Limits(), None).result


def warm_up() -> None:
    """Run a tiny job of every kind, on rows and on cells, whose counts have different types."""
    from booteval.jobs.out_of_bag.warmup import warm_up as warm_up_fits

    rng = np.random.default_rng(0)
    numbers, truth = rng.random(24), np.arange(24) % 2
    tasks: dict[str, dict[str, Any]] = {
        "binary": {"y_true": truth, "y_score": numbers},
        "multiclass": {"y_true": np.arange(24) % 3, "y_score": rng.dirichlet(np.ones(3), 24)},
        "regression": {"y_true": numbers, "y_pred": numbers**2},
    }
    for task, columns in tasks.items():
        suited = (
            each for each in REGISTRY.values() if task in each.reads.tasks and each.family != "forecasts"
        )
        passes = {each.statistic: each.name for each in suited}
        for count in (None, 1 + truth):
            _evaluate(**columns, metrics=list(passes.values()), count=count, n_resamples=64)
    for count in (None, 1 + truth):
        _evaluate(y_true=numbers, event=truth, y_score=numbers**2, count=count, n_resamples=64)
    _evaluate(y_true=["a b c"] * 2, y_pred=["b c a", "a"], metrics=["bleu", "ter"], n_resamples=64)
    many = np.arange(FEWEST_UNITS)
    _evaluate(y_true=many % 2, y_score=rng.random(len(many)), metrics=["roc_auc"], n_resamples=64)
    _evaluate(y_true=many / 2, y_pred=rng.random(len(many)), metrics=["spearman"], n_resamples=64)
    labels = np.array(["no", "yes"])[many % 2]
    _evaluate(y_true=labels, y_pred=labels[::-1].astype("U4"), metrics=["accuracy"], n_resamples=64)
    scores = {"id": np.arange(24), "y_score": numbers}
    run_here(
        *call(
            "predictions", scores, {"truth": {"id": np.arange(24)[::-1], "y_true": truth}, "n_resamples": 64}
        ),
        Limits(),
        None,
    )
    _evaluate(y_true=truth, y_score=numbers, select={"metric": "f1", "over": "threshold"}, n_resamples=64)
    _evaluate(value=numbers, metrics=[metric(np.mean, needs="value")], n_resamples=64)
    models = {name: {"y_score": rng.random(24)} for name in "ab"}
    slices = {"slice": np.array(["a", "b", "c"] * 8)}
    _evaluate(y_true=truth, models=models, slices=slices, block={}, n_resamples=64).model_dump_json()
    _evaluate(y_true=truth, models=models, slices=slices, count=1 + truth, n_resamples=64)
    _evaluate(y_true=labels, y_pred=labels, slices={"slice": many % 3}, explain=True, metrics=["accuracy"])
    votes = {"model_a": ["x", "y"] * 12, "model_b": ["y", "z"] * 12, "winner": ["a", "b", "tie"] * 8}
    for count in (None, 1 + truth):
        run_here(*call("preferences", votes, {"count": count, "n_resamples": 64}), Limits(), None)
    warm_up_fits()
