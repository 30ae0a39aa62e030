"""A language-model benchmark whose questions come in groups, eight to a reading passage.

Questions on one passage succeed or fail together, so 960 questions carry less evidence than 960
independent ones. The scores are simulated.
"""

import numpy as np

import booteval

PASSAGES, QUESTIONS = 120, 8

rng = np.random.default_rng(0)
passage = np.repeat(np.arange(PASSAGES), QUESTIONS)
ease = rng.normal(0, 1.5, PASSAGES)[passage]
answers = {
    "passage": passage,
    "subject": rng.choice(["history", "law", "science"], PASSAGES)[passage],
    "small": ease + rng.logistic(0.6, size=passage.size) > 0,
    "large": ease + rng.logistic(1.3, size=passage.size) > 0,
}
models = {"small": {"value": "small"}, "large": {"value": "large"}}

result = booteval.evaluate(answers, models=models, better="higher", cluster="passage", slices=["subject"])
print(result)
result.report("language_model.html", {"title": "Reading comprehension"})

clustered = result.estimates[0]
naive = booteval.evaluate(answers, models=models, independent=True).estimates[0]
ratio = (clustered.high - clustered.low) / (naive.high - naive.low)
print(f"\nThe interval is {ratio:.1f} times as wide as one that ignores the passages.")
