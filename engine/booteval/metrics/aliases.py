"""The other names that metrics go by, in the literature and in scikit-learn."""

import re
from collections.abc import Collection

from booteval.errors import InputError, quote, suggest

_OTHER_NAMES = {
    "accuracy": "acc",
    "error_rate": "zero_one_loss misclassification_rate",
    "recall": "sensitivity tpr true_positive_rate hit_rate",
    "specificity": "tnr true_negative_rate",
    "precision": "ppv positive_predictive_value",
    "npv": "negative_predictive_value",
    "fpr": "false_positive_rate fall_out",
    "fnr": "false_negative_rate miss_rate",
    "lr_positive": "positive_likelihood_ratio",
    "lr_negative": "negative_likelihood_ratio",
    "youden": "youden_j informedness",
    "kappa_quadratic": "qwk quadratic_weighted_kappa",
    "c_index": "concordance concordance_index harrell_c",
    "scaled_brier": "brier_skill d2_brier",
    "f1": "f_measure dice",
    "fbeta": "f_beta",
    "jaccard": "iou",
    "mcc": "matthews_corrcoef matthews_correlation",
    "cohen_kappa": "kappa cohens_kappa",
    "roc_auc": "auc auroc auc_roc c_statistic",
    "average_precision": "ap auprc pr_auc auc_pr",
    "log_loss": "logloss cross_entropy",
    "brier": "brier_score_loss",
    "ece": "expected_calibration_error",
    "mse": "mean_squared_error",
    "rmse": "root_mean_squared_error",
    "mae": "mean_absolute_error",
    "mape": "mean_absolute_percentage_error",
    "msle": "mean_squared_log_error",
    "median_absolute_error": "medae",
    "mean_error": "bias",
    "r2": "r_squared rsq",
    "pearson": "pearsonr",
    "spearman": "spearmanr",
    "eer": "equal_error_rate",
    "mean_iou": "miou",
    "iqm": "interquartile_mean",
    "geometric_mean": "gmean geomean",
    "rouge1": "rouge_1",
    "rouge2": "rouge_2",
    "rouge_l": "rougel",
    "perplexity": "ppl",
    "pinball": "mean_pinball_loss quantile_loss",
}
ALIASES = {alias: name for name, aliases in _OTHER_NAMES.items() for alias in aliases.split()}
_PARTS = re.compile(r"(?:(macro|micro|weighted)_)?(.*?)(?:_score)?(?:_(macro|micro|weighted))?", re.DOTALL)


def catalogue_name(name: str, known: Collection[str], pointer: str) -> str:
    """The `known` name that a name in lower case stands for."""
    if name in known:
        return name
    spelled = re.sub(r"[\s-]+", "_", name)
    parts = _PARTS.fullmatch(spelled.removeprefix("neg_"))
    assert parts is not None
    meant = "_".join(filter(None, (ALIASES.get(parts[2], parts[2]), parts[1] or parts[3])))
    if meant not in known:
        detail = (
            f"There is no metric {quote(name)}.{suggest(name, [*known, *ALIASES])} The manual lists them all."
        )
        raise InputError("unknown_metric", detail, pointer)
    if spelled.startswith("neg_"):  # a bound that was meant for the negated value would turn round
        detail = f"{quote(name)} is {meant} with its sign turned. Use {meant}, which is better when lower."
        raise InputError("unknown_metric", detail, pointer)
    return meant
