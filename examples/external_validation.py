"""A risk model on patients from another hospital: discrimination, calibration, net benefit and subgroups.

The patients are simulated. The model's risks are too extreme, and too low for the elderly.
"""

import numpy as np
import polars as pl
from scipy.special import expit

import booteval

rng = np.random.default_rng(0)
age, marker = rng.integers(25, 90, 2500), rng.normal(size=2500)
patients = pl.DataFrame(
    {
        "age": age,
        "sex": rng.choice(["female", "male"], 2500),
        "risk": expit(-2.6 + 1.5 * marker + 0.02 * (age - 55)),
        "readmitted": rng.random(2500) < expit(-2.3 + 1.2 * marker + 0.035 * (age - 55)),
    }
)

result = booteval.evaluate(
    patients,
    y_true="readmitted",
    y_score="risk",
    threshold=0.1,
    metrics=["roc_auc", "calibration_slope", "observed_expected", "scaled_brier", "net_benefit", "recall"],
    thresholds=[0.05, 0.1, 0.2, 0.3],
    curves=["roc", "smooth_calibration", "decision"],
    slices=["sex", {"column": "age", "bins": [50, 70]}],
    gate=[
        {"metric": "roc_auc", "at_least": 0.7, "every_slice": True},
        {"metric": "observed_expected", "at_least": 0.75, "at_most": 1.33},
        {"metric": "recall", "gap_at_most": 0.3},
    ],
)
print(result)
result.report("external_validation.html", {"title": "External validation of a readmission model"})
