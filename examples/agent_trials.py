"""An agent tries each task five times. It solves most tasks sometimes, and few every time. The trials are simulated."""

import numpy as np

import booteval

TASKS, TRIALS = 80, 5

rng = np.random.default_rng(0)
task = np.repeat(np.arange(TASKS), TRIALS)
solved = rng.random(task.size) < rng.beta(2, 2, TASKS)[task]

result = booteval.evaluate(
    {"task": task, "value": solved}, id="task", metrics=["mean", "pass@3", "pass_all(3)"]
)
print(result)
