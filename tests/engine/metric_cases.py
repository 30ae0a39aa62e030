"""Data for each task, and each metric as scikit-learn, SciPy or NumPy computes it."""

from functools import partial

import field_cases
import language_cases
import numpy as np
import statsmodels.api as sm
from scipy import special, stats
from sklearn import calibration
from sklearn import metrics as sk

from booteval.metrics.registry import REGISTRY

ARGUMENTS = {
    "beta": 2,
    "specificity": 0.8,
    "k": 2,
    "bins": 7,
    "alpha": 0.8,
    "q": 0.3,
    "threshold": 0.3,
    "recall": 0.8,
    "max_fpr": 0.25,
    "share": 0.2,
    "horizon": 9,
}
ARGUMENTS |= language_cases.ARGUMENTS | field_cases.ARGUMENTS
ROW_METRICS = {
    task: [
        metric
        for metric in REGISTRY.values()
        if task in metric.reads.tasks and metric.family not in ("repeats", "text", "forecasts", "suites")
    ]
    for task in ("binary", "multiclass", "multilabel", "regression", "scores", "survival")
}
"""By task, the metrics that need no more than the columns of `make`."""


def make(task, rows=90, seed=0):
    """Columns as `evaluate` takes them, with tied scores and errors."""
    rng = np.random.default_rng(seed)
    if task in language_cases.CASES:
        return language_cases.make(task, rows, rng)
    if task in field_cases.CASES:
        return field_cases.make(task, rows, rng)
    if task == "scores":
        return {"value": rng.gamma(2, size=rows).round(1)}
    if task == "likelihoods":
        return {"value": -rng.gamma(2, size=rows).round(1)}
    if task == "regression":
        y = rng.normal(10, 2, rows).round(1)
        return {"y_true": y, "y_pred": (y + rng.normal(0.2, 1, rows)).round(1)}
    if task == "survival":
        risk = rng.normal(size=rows)
        time, leaves = np.ceil(rng.exponential(10 * np.exp(-risk))), np.ceil(rng.exponential(25, rows))
        return {
            "y_true": np.minimum(time, leaves),
            "event": (time <= leaves) * 1.0,
            "y_score": special.expit(risk).round(1),
        }
    if task == "multiclass":
        y = np.arange(rows) % 4
        score = special.softmax((rng.normal(size=(rows, 4)) + 1.5 * np.eye(4)[y]).round(0), axis=1)
        return {"y_true": y, "y_pred": score.argmax(axis=1), "y_score": score}
    y = rng.random(rows if task == "binary" else (rows, 3)) < 0.4
    score = special.expit(rng.normal(size=y.shape) + 1.4 * y - 0.7).round(2).clip(0.01, 0.99)
    return {"y_true": y.astype(int), "y_pred": (score >= 0.5).astype(int), "y_score": score}


def _negatives(denominator):
    def score(y, p, sample_weight, average):
        tables = sk.multilabel_confusion_matrix(y, p, sample_weight=sample_weight)
        tables = {"binary": tables[1:], "micro": tables.sum(axis=0)[None]}.get(average, tables)
        values = tables[:, 0, 0] / denominator(tables).sum(axis=1)
        return np.average(values, weights=tables[:, 1].sum(axis=1) if average == "weighted" else None)

    return score


def _equal_error_rate(y, s, sample_weight):
    matched, accepted, _ = sk.roc_curve(y, s, sample_weight=sample_weight, drop_intermediate=False)
    gap, errors = (1 - accepted - matched).round(12), (1 - accepted + matched) / 2
    return errors[gap == 0][0] if (gap == 0).any() else min(errors[gap > 0][-1], errors[gap < 0][0])


def _ece(y, s, sample_weight):
    outcome, p = (y, s) if s.ndim == 1 else (y == s.argmax(axis=1), s.max(axis=1))
    if sample_weight is not None:  # whole numbers, so they can repeat rows
        outcome, p = (np.repeat(column, sample_weight.astype(int)) for column in (outcome, p))
    seen, predicted = calibration.calibration_curve(outcome, p, n_bins=7, strategy="uniform")
    sizes = np.histogram(-p, -np.linspace(0, 1, 8)[::-1])[0][::-1]
    return np.average(abs(seen - predicted), weights=sizes[sizes > 0])


def _recalibration(y, s, sample_weight, slope):
    logit, ones = special.logit(s), np.ones(len(y))
    design, offset = (np.column_stack([ones, logit]), None) if slope else (ones, logit)
    return (
        sm.GLM(y, design, sm.families.Binomial(), offset=offset, freq_weights=sample_weight)
        .fit(tol=1e-13)
        .params[-1]
    )


def _repeated(function):
    def score(*columns, sample_weight):
        times = 1 if sample_weight is None else sample_weight.astype(int)
        return function(*(np.repeat(column, times, axis=0) for column in columns))

    return score


def _recall_at_specificity(y, s, sample_weight):
    fpr, tpr, _ = sk.roc_curve(y, s, sample_weight=sample_weight, drop_intermediate=False)
    return tpr[fpr <= 0.2 + 1e-12].max()


def _at_recall(y, s, sample_weight):
    fpr, tpr, _ = sk.roc_curve(y, s, sample_weight=sample_weight, drop_intermediate=False)
    precision, recall, _ = sk.precision_recall_curve(y, s, sample_weight=sample_weight)
    return 1 - fpr[tpr >= 0.8 - 1e-12].min(), precision[recall >= 0.8 - 1e-12].max()


def _lift(y, s):
    fpr, tpr, _ = sk.roc_curve(y, s, drop_intermediate=False)
    return np.interp(0.2, y.mean() * tpr + (1 - y.mean()) * fpr, tpr) / 0.2


def _net_benefit(y, s, sample_weight):
    _, fp, _, tp = sk.confusion_matrix(y, s >= 0.3, sample_weight=sample_weight, normalize="all").ravel()
    return tp - fp * 3 / 7


def _survival(name):
    """By every pair, with SciPy's Kaplan-Meier estimate. Censorings are moved just after their time's events."""

    def score(time, event, risk):
        later = time + 0.25 * (event == 0)
        uncensored = stats.ecdf(stats.CensoredData(uncensored=later[event == 0], right=later[event == 1])).sf
        case, survivor = (event == 1) & (time <= (np.inf if name == "c_index" else 9)), time > 9
        weight = 1 / uncensored.evaluate(time[case])
        if name == "brier_at":
            return (
                weight @ (1 - risk[case]) ** 2 + (risk[survivor] ** 2).sum() / uncensored.evaluate(9.5)
            ) / len(time)
        known = (later > time[case, None]) & (survivor | (name != "auc_at"))
        pairs = known * weight[:, None] ** {"c_index": 0, "auc_at": 1, "c_index_uno": 2}[name]
        return np.average((np.sign(risk[case, None] - risk) + 1) / 2, weights=pairs)

    return _repeated(score)


def _quantile(q):
    def score(values, sample_weight):
        if sample_weight is None:
            return stats.quantile(values, q)
        return np.quantile(np.repeat(values, sample_weight.astype(int)), q, method="averaged_inverted_cdf")

    return score


_AVERAGED = {
    "precision": sk.precision_score,
    "recall": sk.recall_score,
    "specificity": _negatives(lambda tables: tables[:, 0]),
    "npv": _negatives(lambda tables: tables[:, :, 0]),
    "f1": sk.f1_score,
    "fbeta": partial(sk.fbeta_score, beta=2),
    "jaccard": sk.jaccard_score,
}

ORACLES = {
    **{name: partial(score, average="binary") for name, score in _AVERAGED.items()},
    **{
        f"{n}_{kind}": partial(s, average=kind)
        for n, s in _AVERAGED.items()
        for kind in ("macro", "weighted", "micro")
    },
    **language_cases.ORACLES,
    "accuracy": sk.accuracy_score,
    "error_rate": sk.zero_one_loss,
    "balanced_accuracy": sk.balanced_accuracy_score,
    "mcc": sk.matthews_corrcoef,
    "cohen_kappa": sk.cohen_kappa_score,
    "kappa_linear": partial(sk.cohen_kappa_score, weights="linear"),
    "kappa_quadratic": partial(sk.cohen_kappa_score, weights="quadratic"),
    "fpr": lambda y, p, **weights: 1 - sk.recall_score(y, p, pos_label=0, **weights),
    "fnr": lambda y, p, **weights: 1 - sk.recall_score(y, p, **weights),
    "selection_rate": lambda y, p, sample_weight: np.average(p, weights=sample_weight),
    "lr_positive": lambda y, p, **weights: sk.class_likelihood_ratios(y, p, **weights)[0],
    "lr_negative": lambda y, p, **weights: sk.class_likelihood_ratios(y, p, **weights)[1],
    "youden": partial(sk.balanced_accuracy_score, adjusted=True),
    "net_benefit": _net_benefit,
    "gini": _repeated(lambda y, s: stats.somersd(y, s).statistic),
    "specificity_at_recall": lambda *given, **weights: _at_recall(*given, **weights)[0],
    "precision_at_recall": lambda *given, **weights: _at_recall(*given, **weights)[1],
    "partial_auc": partial(sk.roc_auc_score, max_fpr=0.25),
    "lift": _repeated(_lift),
    "scaled_brier": sk.r2_score,
    "observed_expected": _repeated(lambda y, s: y.sum() / s.sum()),
    "smape": _repeated(lambda y, p: np.mean(abs(y - p) / ((abs(y) + abs(p)) / 2))),
    "msle": sk.mean_squared_log_error,
    **{name: _survival(name) for name in ("c_index", "c_index_uno", "auc_at", "brier_at")},
    "eer": _equal_error_rate,
    "hamming_loss": sk.hamming_loss,
    "roc_auc": sk.roc_auc_score,
    "roc_auc_ovr": partial(sk.roc_auc_score, multi_class="ovr"),
    "roc_auc_ovr_weighted": partial(sk.roc_auc_score, multi_class="ovr", average="weighted"),
    "roc_auc_ovo": _repeated(partial(sk.roc_auc_score, multi_class="ovo")),
    "roc_auc_ovo_weighted": _repeated(partial(sk.roc_auc_score, multi_class="ovo", average="weighted")),
    "average_precision": sk.average_precision_score,
    "ks": _repeated(lambda y, s: stats.ks_2samp(s[y == 1], s[y == 0]).statistic),
    "recall_at_specificity": _recall_at_specificity,
    "top_k_accuracy": partial(sk.top_k_accuracy_score, k=2),
    "log_loss": sk.log_loss,
    "brier": sk.brier_score_loss,
    "ece": _ece,
    "calibration_slope": partial(_recalibration, slope=True),
    "calibration_intercept": partial(_recalibration, slope=False),
    "mse": sk.mean_squared_error,
    "rmse": sk.root_mean_squared_error,
    "mae": sk.mean_absolute_error,
    "mean_error": lambda y, p, sample_weight: np.average(p - y, weights=sample_weight),
    "median_absolute_error": sk.median_absolute_error,
    "mape": sk.mean_absolute_percentage_error,
    "wape": lambda y, p, **weights: (
        sk.mean_absolute_error(y, p, **weights) / sk.mean_absolute_error(y, 0 * y, **weights)
    ),
    "r2": sk.r2_score,
    "pearson": _repeated(lambda y, p: stats.pearsonr(y, p).statistic),
    "spearman": _repeated(lambda y, p: stats.spearmanr(y, p).statistic),
    "pinball": partial(sk.mean_pinball_loss, alpha=0.8),
    "mean": lambda values, sample_weight: np.average(values, weights=sample_weight),
    "perplexity": lambda values, sample_weight: stats.gmean(1 / np.exp(values), weights=sample_weight),
    "median": _quantile(0.5),
    "quantile": _quantile(0.3),
}


def spec(metric):
    """The metric as a request names it, with this file's arguments."""
    return {"name": metric.name, **{name: ARGUMENTS[name] for name in metric.parameters}}


def oracle(metric, columns, rows=slice(None), weight=None):
    """The independent value on some rows."""
    if metric.family in ("vision", "forecasts", "suites"):
        return field_cases.oracle(metric.name, columns, rows, weight)
    fields = {"value": ["value"], "y_pred": ["y_true", "y_pred"]}.get(
        metric.reads.output, ["y_true", "y_score"]
    )
    fields = ["y_true", "event", "y_score"] if "event" in columns else fields
    return ORACLES[metric.name](*(columns[field][rows] for field in fields), sample_weight=weight)
