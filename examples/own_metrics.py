"""An agent benchmark with metrics of its own: a formula, a function, a mean over tasks and a corrected judge.

The runs are simulated.
"""

import numpy as np

import booteval

rng = np.random.default_rng(0)
task = rng.choice(["search", "code", "booking"], 1200, p=[0.7, 0.2, 0.1])
solved = rng.random(1200) < np.select([task == "search", task == "code"], [0.85, 0.5], 0.3)
runs = {"task": task, "solved": solved, "cost": rng.gamma(3, 0.02, 1200) * (2 - solved)}
runs["judge"] = solved | (rng.random(1200) < 0.35)  # the judge is too kind
runs["human"] = np.where(rng.random(1200) < 0.15, solved, np.nan)

price = {
    "name": "cost_per_success",
    "formula": "sum(cost) / sum(solved)",
    "better": "lower",
    "range": [0, None],
}
print(booteval.evaluate(runs, metrics=[price], slices=["task"]), end="\n\n")


def dearest_tenth(cost):
    return np.sort(cost)[-len(cost) // 10 :].mean()


tail = booteval.metric(dearest_tenth, needs="value", better="lower")
print(booteval.evaluate(runs, value="cost", metrics=[tail], n_resamples=1000), end="\n\n")
print(booteval.evaluate(runs, value="solved", average_over="task"), end="\n\n")

result = booteval.evaluate(runs, value="judge", gold="human", better="higher")
print(result)
result.report("own_metrics.html", {"title": "Solved, by a corrected judge"})
