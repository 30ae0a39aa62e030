"""ROUGE with its intervals, against rouge-score's values alone: python -m benchmarks.rouge.

The goal is under half of rouge-score's time on 2,000 segments.
"""

from pathlib import Path

import numpy as np
from rouge_score.rouge_scorer import RougeScorer

import booteval
from benchmarks.language_data import texts
from benchmarks.speed.results import record
from benchmarks.speed.timing import once

RESULTS = Path(__file__).with_name("results") / "rouge.csv"
NAMES = {"rouge1": "rouge1", "rouge2": "rouge2", "rouge_l": "rougeL"}


def measure(metrics, words):
    table = texts(np.random.default_rng(0), 2000, words).select("y_true", y_pred="a")
    peer = RougeScorer([NAMES[name] for name in metrics])
    works = {
        "rouge_score": lambda: [peer.score(*row) for row in table.rows()],
        "booteval": lambda: booteval.evaluate(table, metrics=metrics),
    }
    seconds = {name: min(once(work) for _ in range(3)) for name, work in works.items()}
    work = f"{' '.join(metrics)}, {words} words"
    return {"work": work, **seconds, "times_as_fast": seconds["rouge_score"] / seconds["booteval"]}


if __name__ == "__main__":
    record(
        RESULTS, (measure(m, words) for m in (["rouge1"], list(NAMES)) for words in (20, 60)), complete=True
    )
