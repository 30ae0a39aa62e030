import numpy as np
import pytest
from sklearn import metrics as sk

from booteval.jobs.labelling.influence import influence_on
from booteval.metrics.registry import resolve
from booteval.metrics.sample import Sample

RNG = np.random.default_rng(0)
ROWS = 80
SCORE, SCORES, NUMBERS = RNG.random(ROWS).round(1), RNG.dirichlet([1, 1, 1], ROWS), RNG.normal(size=(2, ROWS))
SAMPLES = {
    "binary": ({"y_true": 1 * (RNG.random(ROWS) < SCORE), "y_pred": 1 * (SCORE > 0.5), "y_score": SCORE}, 2),
    "classes": (
        {"y_true": RNG.integers(3, size=ROWS), "y_pred": SCORES.argmax(axis=1), "y_score": SCORES},
        3,
    ),
    "numbers": ({"y_true": NUMBERS.sum(axis=0), "y_pred": NUMBERS[0]}, 0),
}


@pytest.mark.parametrize(
    ("kind", "name", "output", "reference", "options"),
    [
        ("binary", "accuracy", "y_pred", sk.accuracy_score, {}),
        ("binary", "f1", "y_pred", sk.f1_score, {}),
        ("binary", "mcc", "y_pred", sk.matthews_corrcoef, {}),
        ("binary", "brier", "y_score", sk.brier_score_loss, {}),
        ("binary", "roc_auc", "y_score", sk.roc_auc_score, {}),
        ("binary", "average_precision", "y_score", sk.average_precision_score, {}),
        ("classes", "f1_macro", "y_pred", sk.f1_score, {"average": "macro"}),
        ("classes", "roc_auc_ovr", "y_score", sk.roc_auc_score, {"multi_class": "ovr"}),
        ("numbers", "rmse", "y_pred", sk.root_mean_squared_error, {}),
        ("numbers", "r2", "y_pred", sk.r2_score, {}),
    ],
)
def test_influence_is_the_slope_of_scikit_learns_metric(kind, name, output, reference, options):
    (columns, classes), weight = SAMPLES[kind], np.random.default_rng(1).uniform(0.2, 2, ROWS)
    sample = Sample(columns, classes, weight=weight)

    def value(weights):
        return reference(columns["y_true"], columns[output], sample_weight=weights, **options)

    slopes = [(value(weight + 1e-6 * weight.sum() * row) - value(weight)) / 1e-6 for row in np.eye(ROWS)[:8]]
    assert influence_on(resolve(name), sample)(sample.take(slice(8))) == pytest.approx(slopes, abs=1e-3)


def test_a_metric_that_jumps_has_none():
    never_predicted = Sample({"y_true": np.array([0, 1, 2, 2]), "y_pred": np.array([0, 1, 1, 0])}, 3)
    assert influence_on(resolve("precision_macro"), never_predicted) is None
