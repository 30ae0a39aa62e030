"""Fields drawn at random, on tables so small that slices and clusters degenerate, give a result or a clear error."""

import numpy as np
import pytest
from metric_cases import make, spec

import booteval
from booteval.metrics.registry import REGISTRY

DESIGNS = [
    {},
    {"cluster": "site"},
    {"cluster": ["site", "rater"]},
    {"cluster": {"either": ["site", "rater"]}},
    {"block": {}},
    {"weight": "weight"},
    {"count": "count"},
]
OPTIONS = [
    {"slices": ["group", "rater"]},
    {"average_over": "rater"},
    {"explain": True},
    {"planned_rows": 300},
]
RULES = [{"at_least": 0.5}, {"at_most": 0.5, "alarm": True}, {"versus_baseline": "not_worse", "margin": 0.1}]


def random_job(rng):
    rows, task = rng.choice([8, 25, 80]), rng.choice(["binary", "regression"])
    output, runs = "y_score" if task == "binary" else "y_pred", rng.choice([1, 3])
    made = make(task, rows, rng.integers(1000))
    columns = {f"{model}{run}": rng.permutation(made[output]) for model in "ab" for run in range(runs)} | {
        "y_true": made["y_true"],
        "group": rng.choice(list("xyz"), rows, p=[0.7, 0.27, 0.03]),
        "site": rng.integers(rows // 3, size=rows),
        "rater": rng.integers(7, size=rows),
        "weight": rng.lognormal(size=rows),
        "count": rng.integers(1, 4, rows),
    }
    metric = spec(
        rng.choice([m for m in REGISTRY.values() if task in m.reads.tasks and m.family != "forecasts"])
    )
    each = {model: [{output: f"{model}{run}"} for run in range(runs)] for model in "ab"}
    fields = {
        "task": task,
        "models": {model: {"runs": own} if own[1:] else own[0] for model, own in each.items()},
        "paired_runs": bool(runs > 1 and rng.random() < 0.5),
        "baseline": "a",
        "metrics": [metric],
        "gate": [{"metric": metric} | rng.choice(RULES)],
    }
    for option in (rng.choice(DESIGNS), *rng.choice(OPTIONS, 2)):
        fields |= option
    return columns, fields


@pytest.mark.parametrize("seed", range(4))
def test_limits_hold_their_estimates_and_agree_with_p_values(seed):
    rng, results = np.random.default_rng(seed), []
    for columns, fields in (random_job(rng) for _ in range(25)):
        try:
            results.append(booteval.evaluate(columns, n_resamples=40, **fields))
        except booteval.InputError:
            continue
    assert len(results) > 15
    for result in results:
        for each in result.estimates:
            if None not in (each.low, each.estimate, each.high):
                assert each.low - 1e-9 <= each.estimate <= each.high + 1e-9
        for each in result.comparisons:
            if None not in (each.low, each.high, each.p_value):
                assert (each.p_value < 0.05) == (each.low > 0 or each.high < 0)
