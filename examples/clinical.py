"""A small clinical data set: too few patients to spare a test set, so every patient trains and tests.

The data is 150 of the Wisconsin breast cancer cases (Wolberg, Street and Mangasarian, 1995; CC BY 4.0)
that come with scikit-learn.
"""

import numpy as np
import polars as pl
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import booteval

cancer = load_breast_cancer()
cases = pl.DataFrame(cancer.data, schema=cancer.feature_names.tolist())
cases = cases.with_columns(diagnosis=cancer.target_names[cancer.target])
patients = cases[np.random.default_rng(0).choice(cases.height, 150, replace=False)]

result = booteval.out_of_bag(
    patients,
    target="diagnosis",
    positive_label="malignant",
    features=["mean radius", "mean texture", "mean smoothness", "mean concavity", "mean symmetry"],
    models={
        "logistic": {"estimator": make_pipeline(StandardScaler(), LogisticRegression())},
        "tree": {"estimator": DecisionTreeClassifier()},
    },
    metrics=["roc_auc", "recall", "specificity"],
    feature_importance=True,
    n_resamples=200,
)
# The tree is perfect on the rows it was trained on: compare its apparent score with its estimate.
print(result)
result.report("clinical.html", {"title": "Breast cancer diagnosis from five measurements"})
