"""Two search engines, from TREC's files of judgments and runs, which this script simulates."""

from pathlib import Path

import numpy as np

import booteval

QUERIES, DOCUMENTS = 60, 40

rng = np.random.default_rng(0)
grades = rng.binomial(3, 0.1, (QUERIES, DOCUMENTS))
Path("test.qrels").write_text("".join(f"q{q} 0 d{d} {grade}\n" for (q, d), grade in np.ndenumerate(grades)))
for name, noise in {"keywords": 1.2, "reranked": 0.8}.items():
    scores = grades + rng.normal(0, noise, grades.shape)
    lines = (
        f"q{q} Q0 d{d} {rank} {scores[q, d]:.4f} {name}\n"
        for q in range(QUERIES)
        for rank, d in enumerate(np.argsort(-scores[q])[:20], 1)
    )
    Path(f"{name}.run").write_text("".join(lines))

models = {name: {"dataset": f"{name}.run"} for name in ("keywords", "reranked")}
result = booteval.evaluate(
    truth="test.qrels", models=models, metrics=["ndcg@10", "mrr(10, relevant=2)", "map"]
)
print(result)
