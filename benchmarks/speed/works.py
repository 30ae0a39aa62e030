"""What is timed: a table, the fields of our job, and the peers that do the same."""

from dataclasses import dataclass, replace

import numpy as np

from benchmarks.speed import peers as p

LOGISTIC = [{"type": "LogisticRegression"}]
SCALED_LOGISTIC = [{"type": "StandardScaler"}, *LOGISTIC]
RIDGE = [{"type": "Ridge"}]
TREE = [{"type": "DecisionTreeClassifier"}]
FOREST = [{"type": "RandomForestClassifier", "params": {"n_estimators": 30}}]
BLOCK = 14


@dataclass(frozen=True)
class Work:
    table: str
    fields: dict
    peers: dict
    peer_in_full: bool = False

    @property
    def fits(self):
        return "estimator" in self.fields


def work(table, metrics, peers, **fields):
    return Work(
        table, {"kind": "predictions", "metrics": metrics.split(), "method": "percentile"} | fields, peers
    )


def fits(table, estimator, peers, metric="accuracy", **fields):
    return Work(table, {"kind": "out_of_bag", "estimator": estimator, "metrics": [metric]} | fields, peers)


def pair(*names):
    return lambda c: tuple(c[name] for name in names)


LABELS, SCORES = ("y_true", "y_pred"), ("y_true", "y_score")
X = [f"x{k}" for k in range(5)]
ONE_VS_REST = p.sklearn_metric("roc_auc_score", multi_class="ovr")


def rmse_by(method, peers):
    return work("regression", "rmse", peers, method=method)


def blocks(scheme, kind):
    return work("regression", "rmse", p.arch(kind, BLOCK), block={"scheme": scheme, "length": BLOCK})


WIDE = {
    "accuracy, text labels": work(
        "text", "accuracy", p.foostrap(lambda c: (c["y_true"] == c["y_pred"]) * 1.0)
    ),
    "F1, 1% positives": work("rare", "f1", p.both_modes("confusion_matrix", *LABELS)),
    "MCC": work("binary", "mcc", p.both_modes("confusion_matrix", *LABELS)),
    "macro F1, 100 classes": work(
        "classes", "f1_macro", p.scipy(pair(*LABELS), p.sklearn_metric("f1_score", average="macro"))
    ),
    "ROC AUC, tied scores": work("tied", "roc_auc", p.both_modes("roc_auc", *SCORES)),
    "average precision, 1% positives": work(
        "rare", "average_precision", p.both_modes("average_precision", *SCORES)
    ),
    "KS": work("binary", "ks", {"rapidstats": p.rapidstats("max_ks", *SCORES)}),
    "one-vs-rest AUC, 5 classes": work(
        "class_scores",
        "roc_auc_ovr",
        p.scipy(lambda c: tuple(c.values()), lambda y, *scores: ONE_VS_REST(y, np.column_stack(scores))),
    ),
    "log loss": work(
        "binary", "log_loss", p.foostrap(lambda c: -np.log(abs(1 - c["y_true"] - c["y_score"])))
    ),
    "calibration error": work("binary", "ece", p.scipy(pair(*SCORES), p.calibration_error)),
    "calibration slope": work("binary", "calibration_slope", p.scipy(pair(*SCORES), p.calibration_slope)),
    "R²": work("regression", "r2", {"rapidstats": p.rapidstats("r2", *LABELS)}),
    "median absolute error": work(
        "regression",
        "median_absolute_error",
        p.foostrap(lambda c: abs(c["y_pred"] - c["y_true"]), "quantile"),
    ),
    "Pearson": work(
        "regression", "pearson", p.foostrap(lambda c: np.column_stack(pair(*LABELS)(c)), "pearson")
    ),
    "Spearman": work("regression", "spearman", p.scipy(pair(*LABELS), p.spearman, vectorized=True)),
    "RMSE, percentile": rmse_by("percentile", p.foostrap(p.squared_errors)),
    "RMSE, basic": rmse_by("basic", p.scipy(lambda c: (p.squared_errors(c),), np.mean, "basic", False, True)),
    "RMSE, normal": rmse_by(
        "normal", {"rapidstats": p.rapidstats("root_mean_squared_error", *LABELS, method="standard")}
    ),
    "RMSE, BCa": rmse_by("bca", p.foostrap(p.squared_errors, method="BCa")),
    "RMSE, auto (peer: BCa)": rmse_by("auto", p.foostrap(p.squared_errors, method="BCa")),
    "RMSE, studentized": rmse_by("studentized", p.arch("IIDBootstrap", method="studentized")),
    "RMSE, weights": work(
        "designed",
        "rmse",
        p.foostrap(lambda c: np.column_stack([p.squared_errors(c), c["weight"]]), "wmean"),
        weight="weight",
    ),
    "RMSE, counts": work(
        "designed", "rmse", p.foostrap(lambda c: np.repeat(p.squared_errors(c), c["count"])), count="count"
    ),
    "RMSE, strata": work(
        "designed",
        "rmse",
        p.scipy(
            lambda c: tuple(p.squared_errors(c)[c["stratum"] == k] for k in range(4)),
            lambda *strata, axis: sum(stratum.sum(axis) for stratum in strata),
            paired=False,
            vectorized=True,
        ),
        strata="stratum",
    ),
    "RMSE, very unequal clusters": work(
        "designed",
        "rmse",
        p.foostrap(lambda c: np.column_stack(p.cluster_sums(c)), "ratio"),
        cluster="cluster",
    ),
    "RMSE, stationary blocks": blocks("stationary", "StationaryBootstrap"),
    "RMSE, circular blocks": blocks("circular", "CircularBlockBootstrap"),
    "RMSE, moving blocks": blocks("moving", "MovingBlockBootstrap"),
    "MSE, two models and their difference": work(
        "designed",
        "mse",
        p.scipy(
            lambda c: (p.squared_errors(c), p.squared_errors(c, "rival")),
            lambda a, b, axis: np.array([first := a.mean(axis), second := b.mean(axis), second - first]),
            vectorized=True,
        ),
        models={"old": {"y_pred": "y_pred"}, "new": {"y_pred": "rival"}},
    ),
    "five metrics on ten slices": work(
        "binary", "accuracy precision recall f1 mcc", {"fairlearn": p.fairlearn}, slices=["site"]
    ),
    "out-of-bag, logistic regression": fits("training", LOGISTIC, p.mlxtend(LOGISTIC), features=X),
    "out-of-bag, ridge": fits(
        "training", RIDGE, p.mlxtend(RIDGE, "amount"), "mse", features=X, target="amount"
    ),
}

TARGETED = {
    "F1": work("binary", "f1", p.both_modes("confusion_matrix", *LABELS)),
    "ROC AUC": work("binary", "roc_auc", p.both_modes("roc_auc", *SCORES)),
    "MSE": work("regression", "mse", p.foostrap(p.squared_errors)),
    "accuracy, inline": work("binary", "accuracy", {"the plain NumPy loop": p.numpy_loop}),
    "RMSE, clusters": work("designed", "rmse", {"SciPy": p.scipy_on_cluster_rows}, cluster="cluster"),
    "RMSE, clusters, against a peer that sums them first": work(
        "designed",
        "rmse",
        p.scipy(
            p.cluster_sums,
            lambda sums, sizes, axis: np.sqrt(sums.sum(axis) / sizes.sum(axis)),
            vectorized=True,
        ),
        cluster="cluster",
    ),
    ".632+, tutorial data": replace(fits("tutorial", LOGISTIC, p.mlxtend(LOGISTIC)), peer_in_full=True),
    ".632+, breast cancer, scaler and logistic": fits(
        "breast_cancer", SCALED_LOGISTIC, p.mlxtend(SCALED_LOGISTIC)
    ),
    ".632+, breast cancer, tree": fits("breast_cancer", TREE, p.mlxtend(TREE)),
    ".632+, breast cancer, forest": replace(
        fits("breast_cancer", FOREST, p.joblib_loop(FOREST)), peer_in_full=True
    ),
}

WORKS = WIDE | TARGETED
