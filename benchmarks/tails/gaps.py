"""A true gap that equals its bound. `gate_side` is how often `gap_at_most` passes it."""

import numpy as np

import booteval
from benchmarks.tails import Scenario


def of_recalls(recalls, rows, per_cluster=1):
    """Half of the rows are positive. A cluster's rows are alike in how hard they are, in whichever group."""
    bound = max(recalls) - min(recalls)

    def evaluate(rng):
        group, truth, cluster = (
            np.arange(rows) % len(recalls),
            rng.random(rows) < 0.5,
            np.arange(rows) // per_cluster,
        )
        luck = np.where(rng.random(rows) < 0.5, rng.random(rows)[cluster], rng.random(rows))
        return booteval.evaluate(
            y_true=truth,
            y_pred=truth & (luck < np.array(recalls)[group]),
            metrics=["recall"],
            slices={"group": group},
            gate=[{"metric": "recall", "gap_at_most": bound}],
            n_resamples=256,
            **({"cluster": cluster} if per_cluster > 1 else {"independent": True}),
        )

    def intervals(result):
        (rule,) = result.gate[0].rules
        return [("gap in recall", rule.low, rule.high)]

    name = f"recalls {' '.join(map(str, recalls))}, {rows} rows" + f" in clusters of {per_cluster}" * (
        per_cluster > 1
    )
    return Scenario(name, evaluate, lambda: [bound], ("lower",), intervals)


SCENARIOS = [
    of_recalls([0.85, 0.65], 200),
    of_recalls([0.97, 0.87], 1000),
    of_recalls([0.8, 0.75, 0.75, 0.7], 2000),
    of_recalls([0.85, 0.65], 400, per_cluster=10),
]
