"""Promote a challenger only if the test set shows that it beats the champion, and harms no region.

The registry is a dictionary here, and the data is synthetic. The script exits with 0 only on a pass.
"""

import sys
from pathlib import Path

import numpy as np
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier

import booteval

features, target = make_classification(5_000, 8, n_informative=5, flip_y=0.08, random_state=4)
x_train, x_test, y_train, y_test = train_test_split(features, target, test_size=2_000, random_state=0)
region = np.random.default_rng(0).choice(["Africa", "Americas", "Asia", "Europe"], len(y_test))

versions = {"v1": LogisticRegression(), "v2": KNeighborsClassifier(25)}
aliases = {"champion": "v1", "challenger": "v2"}
scores = {
    alias: versions[version].fit(x_train, y_train).predict_proba(x_test)[:, 1]
    for alias, version in aliases.items()
}

result = booteval.evaluate(
    {"y_true": y_test, "region": region, **scores},
    models={alias: {"y_score": alias} for alias in aliases},
    baseline="champion",
    metrics=["roc_auc", "f1", "brier"],
    slices=["region"],
    curves=["roc", "precision_recall", "calibration"],
    gate=[
        {"metric": "roc_auc", "versus_baseline": "better"},
        {"metric": "f1", "versus_baseline": "not_worse", "margin": 0.02, "every_slice": True},
        {"metric": "f1", "at_least": 0.8},
    ],
)
print(result)
metadata = {"title": "Should v2 replace v1?"}
result.report("registry_gate.html", metadata)
Path("registry_gate.md").write_text(result.export("markdown", metadata), encoding="utf-8")

if result.verdict != "pass":
    sys.exit(f"{aliases['champion']} stays the champion.")
aliases["champion"] = aliases.pop("challenger")
print(f"\n{aliases['champion']} is the new champion.")
