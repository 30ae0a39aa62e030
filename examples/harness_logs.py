"""Two runs of lm-evaluation-harness, from their folders. This script simulates the logs' main fields."""

import json
from pathlib import Path

import numpy as np

import booteval

rng = np.random.default_rng(0)
for task, difficulty in {"algebra": rng.random(300), "history": rng.random(200) - 0.2}.items():
    for run, skill in {"base": 0.5, "new": 0.6}.items():
        right = difficulty + rng.normal(0, 0.15, len(difficulty)) < skill
        common = {"resps": [["A"]], "filtered_resps": ["A"], "filter": "none", "metrics": ["acc"]}
        lines = (json.dumps({"doc_id": n, **common, "acc": float(acc)}) for n, acc in enumerate(right))
        Path(run).mkdir(exist_ok=True)
        Path(run, f"samples_{task}_2026-05-04T09-30-00.jsonl").write_text("\n".join(lines))

result = booteval.evaluate(
    models={"base": {"dataset": "base/"}, "new": {"dataset": "new/"}},
    baseline="base",
    gate=[{"metric": "mean", "versus_baseline": "better"}],
)
print(result)
