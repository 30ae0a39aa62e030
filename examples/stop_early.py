"""Compare two simulated language models on 5,000 questions, and stop paying once the verdict is clear."""

import numpy as np

import booteval

QUESTIONS = 5000

rng = np.random.default_rng(0)
difficulty = np.sort(rng.normal(size=QUESTIONS))  # the easy ones come first, as in many benchmarks


def ask_both(questions):
    """Here you would call the models, and mark their answers."""
    luck = rng.normal(0, 0.5, (2, len(questions)))
    return {"old": difficulty[questions] + luck[0] < 0.3, "new": difficulty[questions] + luck[1] < 0.6}


result = booteval.evaluate_until_clear(
    range(QUESTIONS),
    ask_both,
    models={"old": {"value": "old"}, "new": {"value": "new"}},
    baseline="old",
    better="higher",
    gate=[{"metric": "mean", "versus_baseline": "better"}],
)
print(result)
print(f"Asked {result.rows:,} of {QUESTIONS:,} questions.")
result.report("stop_early.html")
