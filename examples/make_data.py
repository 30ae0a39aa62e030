"""Writes the small files that the docs use. All are synthetic."""

from pathlib import Path

import numpy as np
import polars as pl
from sklearn.datasets import make_classification

HERE = Path(__file__).parent
ROWS = 1_000

rng = np.random.default_rng(0)
y_true = (rng.random(ROWS) < 0.35).astype(int)
shared_noise = rng.normal(size=ROWS)


def probabilities(separation):
    """The calibrated output of a model whose classes lie this many standard deviations apart."""
    signal = separation * (y_true - 0.5) + 0.8 * shared_noise + 0.6 * rng.normal(size=ROWS)
    return (1 / (1 + 0.65 / 0.35 * np.exp(-separation * signal))).clip(0.001, 0.999).round(3)


y_score, champion = probabilities(2.1), probabilities(1.7)
predictions = {
    "y_true": y_true,
    "y_pred": (y_score >= 0.5).astype(int),
    "y_score": y_score,
    "champion": champion,
    "region": rng.choice(["north", "south", "east", "west"], ROWS, p=[0.4, 0.3, 0.2, 0.1]),
}
pl.DataFrame(predictions).write_csv(HERE / "predictions.csv")

features, target = make_classification(200, 4, n_redundant=0, flip_y=0.1, shuffle=False, random_state=1)
training = pl.DataFrame(features.round(3), schema=["x1", "x2", "x3", "x4"]).with_columns(target=target)
training.sample(fraction=1, shuffle=True, seed=0).write_csv(HERE / "training.csv")

age, marker = rng.integers(30, 90, 180), rng.normal(size=180)
patients = {
    "patient_id": [f"P{number:03}" for number in range(180)],
    "age": age,
    "sex": rng.choice(["female", "male"], 180),
    "marker": marker.round(2),
    "bmi": rng.normal(27, 4, 180).round(1),
    "readmitted": np.where(rng.logistic(-1 + 0.04 * (age - 60) + 1.2 * marker) > 0, "yes", "no"),
}
pl.DataFrame(patients).write_csv(HERE / "patients.csv")

passage = np.repeat(np.arange(50), 6)
ease, subject = rng.normal(0, 1.5, 50)[passage], rng.choice(["history", "law"], 50)[passage]
questions = pl.DataFrame({"question": np.arange(300), "passage": passage, "subject": subject})
answers = [
    questions.with_columns(model=pl.lit(model), correct=(rng.logistic(ease + skill) > 0).astype(int))
    for model, skill in {"small": 0.3, "large": 1.3}.items()
]
pl.concat(answers).write_csv(HERE / "answers.csv")
