"""The chosen model's or threshold's interval against its own true score. Limits are given less that truth."""

import numpy as np
from scipy.special import ndtr

import booteval
from benchmarks.tails import Scenario

RESAMPLES = 256


def of_models(models, rows, best):
    """A model's scores are normal, and `lead` higher for positives. The leads are spread from 0 to `best`."""
    leads = np.linspace(0, best, models)

    def evaluate(rng):
        truth = (rng.random(rows) < 0.4).astype(int)
        noise = 0.5 * rng.normal(size=rows) * (best > 0) + rng.normal(size=(models, rows))
        scores = noise / noise_size + leads[:, None] * truth
        stated = {str(i): {"y_score": score} for i, score in enumerate(scores)}
        return booteval.evaluate(
            y_true=truth,
            models=stated,
            metrics=["roc_auc"],
            select="roc_auc",
            independent=True,
            n_resamples=RESAMPLES,
        )

    noise_size = np.hypot(0.5 * (best > 0), 1)
    name = f"{models} {'unequal' if best else 'useless'} models, {rows} rows"
    return scenario(name, evaluate, lambda made: ndtr(leads[int(made.model)] / np.sqrt(2)))


def of_thresholds(rows, lead):
    def evaluate(rng):
        truth = (rng.random(rows) < 0.3).astype(int)
        select = {"metric": "youden", "over": "threshold"}
        score = rng.normal(size=rows) + lead * truth
        return booteval.evaluate(
            y_true=truth,
            y_score=score,
            metrics=["youden"],
            select=select,
            independent=True,
            n_resamples=RESAMPLES,
        )

    name = f"the threshold, classes {lead} apart, {rows} rows"
    return scenario(name, evaluate, lambda made: ndtr(made.threshold) - ndtr(made.threshold - lead))


def scenario(name, evaluate, truth_of):
    def intervals(result):
        made = result.selection
        return [(made.metric, made.low - truth_of(made), made.high - truth_of(made))]

    return Scenario(name, evaluate, lambda: [0], ("higher",), intervals)


SCENARIOS = [
    *(of_thresholds(100, lead) for lead in (0, 1.5)),
    *(of_models(models, 100, best) for models in (5, 50, 200) for best in (0, 1.5)),
]
