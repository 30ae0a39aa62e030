"""A leaderboard from simulated votes, five to a prompt."""

import numpy as np

import booteval

NAMES = np.array(["heron", "ibis", "jay", "kite", "lark", "martin"])
STRENGTH = np.array([0.9, 0.8, 0.2, 0, -0.7, -1.2])

rng = np.random.default_rng(0)
prompt = np.repeat(np.arange(400), 5)
left = rng.integers(6, size=400)[prompt]
right = (left + rng.integers(1, 6, 400)[prompt]) % 6
lead = STRENGTH[left] - STRENGTH[right] + rng.normal(size=400)[prompt] + rng.logistic(size=2000)
winner = np.select([lead > 0.4, lead < -0.4], ["left", "right"], "tie")
votes = {"prompt": prompt, "left": NAMES[left], "right": NAMES[right], "winner": winner}

result = booteval.preferences(votes, model_a="left", model_b="right", cluster="prompt")
print(result)
result.report("leaderboard.html", {"title": "Which answers do people prefer?"})
