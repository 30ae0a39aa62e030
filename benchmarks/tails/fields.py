"""Detection, segmentation, forecasts, suites, recommenders and verification. A far larger sample gives the truth."""

from functools import partial

import numpy as np
import polars as pl

import booteval
from benchmarks import field_data as data
from benchmarks import language_data
from benchmarks.tails import Scenario
from booteval.metrics.registry import resolve


def intervals(result):
    """The last model's own intervals, and then those of its difference from the first."""
    estimates = [(each.metric, each.low, each.high) for each in result.estimates if each.model == "b"]
    return estimates + [(f"{each.metric}, difference", each.low, each.high) for each in result.comparisons]


def scenario(name, fields, size, many, metrics):
    """`fields` makes a request from a generator and a size."""
    metrics = metrics.split()

    def run(rng, size, resamples=1000):
        return booteval.evaluate(**fields(rng, size), metrics=metrics, baseline="a", n_resamples=resamples)

    def truths():
        whole = run(np.random.default_rng(0), many, 2)
        return [e.estimate for e in whole.estimates if e.model == "b"] + [
            c.difference for c in whole.comparisons
        ]

    lower = ("geometric_mean", "iqm")
    better = [
        "lower"
        if metric in lower
        else "higher"
        if metric in ("mean", "median")
        else resolve(metric).scale.direction
        for metric in metrics
    ]
    return Scenario(name, partial(run, size=size), truths, (*better, *better), intervals)


def detectors(rng, images, classes):
    truth, a, b = data.detections(rng, images, classes, objects=4, boxes=14)
    return {"truth": truth, "models": {"a": {"dataset": a}, "b": {"dataset": b}}}


def segmenters(rng, images):
    return {
        "data": data.pixels(rng, images).sort("model", maintain_order=True),
        "model_column": "model",
        "missing": "drop",
    }


def per_case(rng, cases):
    """A quarter of the cases lack the structure, and the models invent it in some of those."""
    absent, ease, models = rng.random(cases) < 0.25, rng.normal(1.5, 1, cases), {}
    for model, invents in (("a", 0.1), ("b", 0.2)):
        dice = 1 / (1 + np.exp(-ease - rng.normal(0, 0.4, cases)))
        models[model] = {"value": np.where(absent, np.where(rng.random(cases) < invents, 0, np.nan), dice)}
    return {"models": models, "task": "per_case", "better": "higher", "range": [0, 1]}


def forecasters(rng, panels, series, cutoffs, horizon):
    """Several panels are independent, and serve only to give the truth."""
    made = [data.forecasts(rng, series, cutoffs, horizon, past=60) for _ in range(panels)]
    frame, history = (
        pl.concat(part.with_columns(pl.col("unique_id") + n * series) for n, part in enumerate(parts))
        for parts in zip(*made, strict=True)
    )
    return {"data": frame, "history": history} | ({"independent": True} if panels > 1 else {})


def suite(rng, tasks):
    errors = rng.lognormal(0, 1, tasks) * np.exp(rng.standard_t(4, (2, tasks)) * 0.2 - [[0], [0.1]])
    return {"models": {"a": {"value": errors[0]}, "b": {"value": errors[1]}}, "better": "lower"}


def recommenders(rng, users):
    return {
        "data": language_data.rankings(rng, users),
        "query": "item",
        "models": {m: {"y_score": m} for m in "ab"},
    }


def verifiers(rng, pairs):
    genuine, ease = rng.random(pairs) < 0.2, rng.normal(size=pairs)
    scores = {
        model: {"y_score": gap * genuine + ease + rng.normal(0, 0.5, pairs)}
        for model, gap in (("a", 3.4), ("b", 3.6))
    }
    return {"y_true": genuine, "models": scores}


FORECAST_METRICS = "mase rmsse wql crps interval_score(80) interval_coverage(80)"
SCENARIOS = [
    *(
        scenario(
            f"{images} images, {classes} classes",
            partial(detectors, classes=classes),
            images,
            150_000,
            "coco_ap coco_ap(0.5) coco_ar",
        )
        for images, classes in [(100, 5), (100, 80), (1000, 80)]
    ),
    *(
        scenario(f"{images} segmented images", segmenters, images, 500_000, "mean_iou dice")
        for images in (40, 500)
    ),
    *(
        scenario(f"{cases} cases, some without the structure", per_case, cases, 10**6, "mean median")
        for cases in (40, 300)
    ),
    *(
        scenario(
            f"{s} series, {c} cutoffs of {h} steps",
            partial(forecasters, series=s, cutoffs=c, horizon=h),
            1,
            600,
            FORECAST_METRICS,
        )
        for s, c, h in [(15, 5, 6), (100, 20, 4)]
    ),
    *(
        scenario(f"{tasks} tasks", suite, tasks, 10**6, "geometric_mean iqm skill_score win_rate")
        for tasks in (20, 100)
    ),
    *(
        scenario(f"{users} users", recommenders, users, 60_000, "hit_rate(3) map(5) gauc")
        for users in (40, 500)
    ),
    *(scenario(f"{pairs} pairs", verifiers, pairs, 2 * 10**6, "eer") for pairs in (200, 3000)),
]
