"""Two speech recognisers on the same recordings, ten from each speaker. The transcripts are simulated."""

import numpy as np

import booteval

SPEAKERS, RECORDINGS = 40, 10
SENTENCE = np.array(["please", "move", "my", "meeting", "with", "the", "dentist", "to", "friday", "morning"])

rng = np.random.default_rng(0)
speaker = np.repeat(np.arange(SPEAKERS), RECORDINGS)
accent = rng.gamma(3, 1 / 3, SPEAKERS)[speaker]
said = [SENTENCE[: rng.integers(4, 11)] for _ in speaker]


def transcripts(error_rate):
    misheard = (rng.random(len(words)) < error_rate * own for words, own in zip(said, accent, strict=True))
    return [" ".join(np.where(wrong, "um", words)) for words, wrong in zip(said, misheard, strict=True)]


result = booteval.evaluate(
    y_true=[" ".join(words) for words in said],
    models={"old": {"y_pred": transcripts(0.15)}, "new": {"y_pred": transcripts(0.08)}},
    metrics=["wer", "cer", "bleu", "exact_match"],
    cluster=speaker,
    baseline="old",
    gate=[{"metric": "wer", "versus_baseline": "better"}],
)
print(result)
