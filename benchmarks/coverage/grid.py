"""The scenarios. They were fixed before any rule was tuned: add to them, but never drop one."""

from benchmarks.coverage.worlds import (
    Binary,
    Cell,
    Clustered,
    Independent,
    Multiclass,
    Multilabel,
    Regression,
    Scores,
    Series,
    Stratified,
    Weighted,
)


def cell(world, design, metrics, **more):
    design = Independent(design) if isinstance(design, int) else design
    return Cell(world, design, tuple(metrics.split()), **more)


FBETA, Q90, PINBALL = "fbeta(beta=2)", "quantile(q=0.9)", "pinball(alpha=0.9)"
RECALL_AT, TOP_2, ECE = "recall_at_specificity(specificity=0.9)", "top_k_accuracy(k=2)", "ece(bins=10)"

SINGLE = [
    cell(Binary(0.5, 0.75), 20, "accuracy precision f1 mcc roc_auc brier"),
    cell(Binary(0.5, 0.9), 30, "accuracy recall f1 mcc cohen_kappa roc_auc average_precision"),
    cell(Binary(0.5, 0.99), 30, "accuracy balanced_accuracy f1 mcc roc_auc log_loss"),
    cell(Binary(0.3, 0.8), 50, f"error_rate npv jaccard {FBETA} ks brier log_loss"),
    cell(Binary(0.2, 0.95), 50, "precision specificity balanced_accuracy roc_auc average_precision"),
    cell(
        Binary(0.5, 0.6), 100, f"accuracy cohen_kappa roc_auc ks {RECALL_AT} log_loss calibration_intercept"
    ),
    cell(Binary(0.1, 0.85), 100, "precision recall f1 mcc roc_auc average_precision brier"),
    cell(Binary(0.3, 0.98), 100, f"accuracy f1 {FBETA} cohen_kappa roc_auc brier log_loss"),
    cell(Binary(0.05, 0.9), 200, f"recall balanced_accuracy f1 mcc roc_auc average_precision {RECALL_AT}"),
    cell(Binary(0.5, 0.995), 200, "accuracy f1 mcc roc_auc average_precision log_loss"),
    cell(Binary(0.4, 0.8, heat=1.6), 200, f"{ECE} calibration_slope calibration_intercept log_loss"),
    cell(Binary(0.01, 0.9), 500, "precision recall f1 balanced_accuracy roc_auc average_precision"),
    cell(Binary(0.2, 0.75), 500, f"specificity jaccard mcc ks {RECALL_AT} {ECE} calibration_slope"),
    cell(Binary(0.01, 0.8), 200, "recall f1 roc_auc brier"),
    cell(Binary(0.01, 0.8), 1000, "npv f1 mcc roc_auc brier log_loss"),
    cell(Binary(0.1, 0.97, heat=0.7), 1000, f"accuracy {FBETA} roc_auc average_precision ks {ECE}"),
    cell(Binary(0.01, 0.95), 5000, "precision f1 roc_auc average_precision"),
    cell(Binary(0.3, 0.85, heat=1.3), 5000, f"accuracy mcc roc_auc log_loss {ECE}"),
    cell(Binary(0.2, 0.85, spread=2.5), 50, "roc_auc average_precision"),
    cell(Binary(0.1, 0.9, spread=3.0), 200, f"roc_auc average_precision {RECALL_AT}"),
    cell(Binary(0.1, 0.8, spread=0.4), 200, "roc_auc ks"),
    cell(Binary(0.05, 0.75, spread=2.0), 1000, "roc_auc average_precision"),
    cell(Multiclass(3, 1.5), 30, "accuracy f1_macro mcc roc_auc_ovr log_loss"),
    cell(Multiclass(3, 3.2), 60, "balanced_accuracy f1_macro cohen_kappa roc_auc_ovo"),
    cell(Multiclass(4, 2.0, 0.4), 150, f"precision_macro recall_macro f1_macro f1_weighted {TOP_2} brier"),
    cell(Multiclass(5, 1.0, 0.7), 300, f"f1_micro jaccard_macro mcc roc_auc_ovr roc_auc_ovo {ECE}"),
    cell(Multiclass(10, 2.5), 60, "balanced_accuracy f1_macro cohen_kappa"),
    cell(Multiclass(10, 2.5, 0.7), 100, "accuracy balanced_accuracy f1_macro f1_weighted"),
    cell(Multiclass(10, 4.0, 0.7), 500, "recall_macro precision_macro f1_macro precision_weighted mcc"),
    cell(Multiclass(20, 2.5), 200, f"balanced_accuracy f1_macro {TOP_2} log_loss"),
    cell(Multiclass(20, 3.0, 0.82), 2000, "recall_macro f1_macro f1_weighted cohen_kappa"),
    cell(Multilabel(2.0), 80, "accuracy hamming_loss f1_micro f1_macro"),
    cell(Multilabel(4.0), 400, "hamming_loss jaccard_micro f1_macro roc_auc_ovr"),
    cell(Regression("normal"), 20, "mae mse mean_error median_absolute_error pearson spearman r2"),
    cell(Regression("normal", 1.0), 60, f"rmse mae mape r2 pearson {PINBALL}"),
    cell(Regression("normal", 0.2), 500, "mse median_absolute_error r2 spearman"),
    cell(Regression("t5"), 30, "mse mae mean_error"),
    cell(Regression("t5"), 200, "rmse mae mape pearson spearman"),
    cell(Regression("laplace"), 300, f"mse mae r2 median_absolute_error {PINBALL}"),
    cell(Regression("log-normal"), 100, "mae mse median_absolute_error spearman"),
    cell(Regression("log-normal", 0.2), 500, "mae mean_error mape"),
    cell(Regression("unequal"), 100, "mae rmse pearson"),
    cell(Regression("unequal"), 1000, "rmse r2 pearson"),
    cell(Regression("laplace"), 5000, "rmse mae r2"),
    cell(Scores("pass/fail", 1.0), 40, "mean"),
    cell(Scores("five-point", 1.0), 30, "mean"),
    cell(Scores("bounded", 1.0), 50, f"mean median {Q90}"),
    cell(Scores("log-normal"), 300, f"mean median {Q90}"),
    cell(Binary(0.4, 0.85), Clustered(10, 20, 0.3), "accuracy f1 roc_auc brier"),
    cell(Binary(0.3, 0.8), Clustered(20, 10, 0.6, unequal=True), "accuracy recall mcc roc_auc"),
    cell(Binary(0.5, 0.97), Clustered(30, 8, 0.6), "accuracy f1 roc_auc"),
    cell(Binary(0.2, 0.9), Clustered(60, 8, 0.8), "accuracy precision roc_auc average_precision log_loss"),
    cell(Binary(0.1, 0.8), Clustered(200, 5, 0.5, unequal=True), "f1 balanced_accuracy roc_auc"),
    cell(Multiclass(5, 2.0, 0.8), Clustered(25, 12, 0.4), "accuracy f1_macro"),
    cell(Regression("normal"), Clustered(10, 10, 0.3), "mae rmse mean_error"),
    cell(Regression("normal"), Clustered(40, 10, 0.6, unequal=True), "mae rmse r2 median_absolute_error"),
    cell(Regression("laplace"), Clustered(150, 6, 0.5), "mae pearson"),
    cell(Scores("pass/fail", 0.5), Clustered(15, 20, 0.4, unequal=True), "mean"),
    cell(Scores("bounded"), Clustered(50, 6, 0.7), "mean median"),
    cell(Regression("normal"), Series(100, 0.5), "mae mean_error"),
    cell(Regression("normal"), Series(300, 0.8), "mae rmse mean_error median_absolute_error"),
    cell(Regression("normal"), Series(300, 0.0, "circular"), "mae rmse"),
    cell(Regression("laplace"), Series(1000, 0.6, "moving"), "mae rmse r2"),
    cell(Regression("normal"), Series(2000, 0.8, "circular"), "rmse mean_error"),
    cell(Binary(0.4, 0.85), Series(300, 0.8), "accuracy f1 roc_auc"),
    cell(Binary(0.2, 0.9), Series(1000, 0.5, "moving"), "accuracy roc_auc brier"),
    cell(Binary(0.4, 0.85), Weighted(100, 0.5), "accuracy f1 mcc roc_auc"),
    cell(Binary(0.2, 0.9), Weighted(500, 1.0), "accuracy recall roc_auc brier"),
    cell(Regression("normal"), Weighted(200, 0.7), "mae rmse median_absolute_error"),
    cell(Binary(0.2, 0.85), Stratified(100), "precision accuracy f1 roc_auc"),
]

DIFFERENCES = [
    cell(Binary(0.5, 0.8), 30, "accuracy f1 roc_auc", rival=Binary(0.5, 0.9), alike=0.5),
    cell(Binary(0.5, 0.95), 50, "accuracy mcc roc_auc", rival=Binary(0.5, 0.95), alike=0.8),
    cell(
        Binary(0.2, 0.75),
        100,
        "recall f1 roc_auc average_precision brier",
        rival=Binary(0.2, 0.85),
        alike=0.7,
    ),
    cell(
        Binary(0.3, 0.85), 200, "accuracy precision f1 roc_auc log_loss", rival=Binary(0.3, 0.85), alike=0.95
    ),
    cell(Binary(0.05, 0.9), 300, "balanced_accuracy f1 roc_auc", rival=Binary(0.05, 0.95), alike=0.3),
    cell(Binary(0.4, 0.98), 1000, "accuracy f1 roc_auc", rival=Binary(0.4, 0.985), alike=0.99),
    cell(Binary(0.02, 0.85), 5000, "f1 roc_auc", rival=Binary(0.02, 0.88), alike=0.8),
    cell(Multiclass(4, 1.5, 0.6), 100, "accuracy f1_macro", rival=Multiclass(4, 2.0, 0.6), alike=0.7),
    cell(
        Multiclass(10, 2.5, 0.8), 500, "balanced_accuracy f1_macro", rival=Multiclass(10, 2.5, 0.8), alike=0.9
    ),
    cell(Regression("normal"), 30, "mae mean_error pearson", rival=Regression("normal", 0.4), alike=0.6),
    cell(
        Regression("normal"), 100, "rmse r2 median_absolute_error", rival=Regression("normal", 0.5), alike=0.9
    ),
    cell(Regression("laplace"), 1000, "mse mae spearman", rival=Regression("laplace", 0.45), alike=0.8),
    cell(Scores("pass/fail", 0.5), 60, "mean", rival=Scores("pass/fail", 0.8), alike=0.8),
    cell(Scores("five-point"), 50, "mean", rival=Scores("five-point", 0.2), alike=0.9),
    cell(Binary(0.4, 0.8), Clustered(15, 12, 0.4), "accuracy f1 roc_auc", rival=Binary(0.4, 0.85), alike=0.7),
    cell(
        Binary(0.3, 0.9),
        Clustered(80, 6, 0.6, unequal=True),
        "accuracy mcc roc_auc",
        rival=Binary(0.3, 0.9),
        alike=0.8,
    ),
    cell(
        Regression("normal"), Clustered(30, 10, 0.5), "mae rmse", rival=Regression("normal", 0.45), alike=0.7
    ),
    cell(Regression("normal"), Series(500, 0.7), "mae rmse", rival=Regression("normal", 0.45), alike=0.7),
]

RUNS = [
    cell(Binary(0.4, 0.85), 300, "accuracy roc_auc", runs=3, run_spread=0.1, alike=0.9),
    cell(Binary(0.3, 0.9), 2000, "accuracy f1", runs=5, run_spread=0.1, alike=0.8),
    cell(Regression("normal"), 200, "mae rmse", runs=5, run_spread=0.1, alike=0.9),
    cell(Scores("bounded", 1.0), 100, "mean", runs=10, run_spread=0.1, alike=0.7),
]

GRID = [*SINGLE, *DIFFERENCES, *RUNS]
