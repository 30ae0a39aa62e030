"""Formulas, functions, means over tasks, corrected judges and ratings. The scenarios were fixed before any was run."""

from functools import partial

import numpy as np
from scipy import special

import booteval
from benchmarks.tails import Scenario

RESAMPLES = 500
FORMULAS = [
    {"name": "cost_per_success", "formula": "sum(cost) / sum(solved)", "better": "lower", "range": [0, None]},
    {"name": "perplexity", "formula": "exp(sum(loss) / sum(tokens))", "better": "lower", "range": [1, None]},
    {"name": "dice", "formula": "2 * sum(overlap) / sum(area)", "better": "higher", "range": [0, 1]},
    {"name": "coverage", "formula": "mean(abs(z) < 1.64)", "better": "higher"},
]


def scenario(name, call, rows, better, population=400_000):
    """The truth is the estimate on a large sample."""

    def truths():
        result = call(np.random.default_rng(0), population, n_resamples=2)
        return [c.difference for c in result.comparisons] or [e.estimate for e in result.estimates]

    return Scenario(name, lambda rng: call(rng, rows, n_resamples=RESAMPLES), truths, better)


def formulas(rng, rows, size=1, **fields):
    shared = np.repeat(rng.normal(size=rows // size), size) * (size > 1)
    z = (shared + rng.normal(size=rows)) / np.sqrt(1 + (size > 1))
    tokens, area = 1 + rng.poisson(rng.gamma(2, 20, rows)), rng.lognormal(0, 0.8, rows)
    data = {"z": z, "cost": rng.lognormal(0.3 * z, 0.6), "solved": z + rng.normal(size=rows) < 0.5}
    data |= {"tokens": tokens, "loss": tokens * rng.gamma(8, 0.25, rows) * np.exp(0.15 * z)}
    data |= {"area": area, "overlap": area * special.expit(1.5 - z) / 2}
    design = {"cluster": np.arange(rows) // size} if size > 1 else {}
    return booteval.evaluate(data, metrics=FORMULAS, **design, **fields)


def function(rng, rows, **fields):
    def trimmed(y_true, y_pred):
        return np.sort(np.abs(y_true - y_pred))[: len(y_true) * 9 // 10].mean()

    truth = rng.normal(size=rows)
    mine = booteval.metric(trimmed, better="lower", range=(0, None))
    return booteval.evaluate(y_true=truth, y_pred=truth + rng.laplace(size=rows), metrics=[mine], **fields)


def tasks(rng, rows, count, kind, **fields):
    shares = np.linspace(1, 6, count)
    task = np.repeat(np.arange(count), np.rint(rows * shares / shares.sum()).astype(int))
    z = np.linspace(2.2, 0, count)[task] + rng.normal(size=len(task))
    value, more = (z > 0, {}) if kind == "pass" else (special.expit(z), {"range": [0, 1]})
    return booteval.evaluate(value=value, average_over=task, **more, **fields)


def judge(rng, rows, trusted, errors, rival=False, **fields):
    def model(quality):
        right = z + rng.normal(0, 0.5, rows) < quality
        return {
            "value": right ^ (rng.random(rows) < errors * np.where(right, 0.3, 2)),
            "gold": np.where(known, right, np.nan),
        }

    z, known = rng.normal(size=rows), rng.random(rows) < trusted
    models = {"a": model(0.7), "b": model(0.9)} if rival else {"a": model(0.7)}
    result = booteval.evaluate(models=models, **fields)
    return result.model_copy(
        update={"estimates": result.estimates[:1], "comparisons": result.comparisons[:1]}
    )


def ratings(rng, rows, models, size=1, **fields):
    """The best, a middling and the worst model."""
    prompt = np.arange(rows) // size
    left = rng.integers(models, size=prompt[-1] + 1)[prompt]
    right = (left + rng.integers(1, models, prompt[-1] + 1)[prompt]) % models
    lead = (
        2.5 * (left - right) / models
        + rng.normal(size=prompt[-1] + 1)[prompt] * (size > 1)
        + rng.logistic(size=rows)
    )
    winner = np.select([lead > 0.3, lead < -0.3], ["a", "b"], "tie")
    design = {"cluster": prompt} if size > 1 else {}
    result = booteval.preferences(model_a=left, model_b=right, winner=winner, **design, **fields)
    found = {e.model: e for e in result.estimates}
    return result.model_copy(
        update={"estimates": [found[str(k)] for k in (models - 1, models // 2, 0)], "comparisons": []}
    )


DIRECTIONS, UP = tuple(each["better"] for each in FORMULAS), ("higher",)
SCENARIOS = [
    scenario("formulas, 40 rows", formulas, 40, DIRECTIONS),
    scenario("formulas, 400 rows", formulas, 400, DIRECTIONS),
    scenario("formulas, 30 clusters of 10", partial(formulas, size=10), 300, DIRECTIONS, 2_000_000),
    scenario("a trimmed mean as a function, 80 rows", function, 80, ("lower",), 40_000),
    scenario("4 tasks, pass or fail, 120 rows", partial(tasks, count=4, kind="pass"), 120, UP),
    scenario("30 tasks, pass or fail, 900 rows", partial(tasks, count=30, kind="pass"), 900, UP),
    scenario("6 tasks, graded, 150 rows", partial(tasks, count=6, kind="graded"), 150, UP),
    scenario(
        "a good judge, 50 of 1,000 trusted", partial(judge, trusted=0.05, errors=0.05), 1000, UP, 2_000_000
    ),
    scenario(
        "a poor judge, 200 of 2,000 trusted", partial(judge, trusted=0.1, errors=0.2), 2000, UP, 2_000_000
    ),
    scenario(
        "two judged models, 150 trusted",
        partial(judge, trusted=0.1, errors=0.1, rival=True),
        1500,
        UP,
        2_000_000,
    ),
    scenario("4 models, 100 votes", partial(ratings, models=4), 100, UP * 3),
    scenario(
        "10 models, 200 prompts of 5 votes", partial(ratings, models=10, size=5), 1000, UP * 3, 1_000_000
    ),
]
