"""What is timed: a table, the fields of our job, and the peers that do the same."""

from dataclasses import dataclass, replace

import numpy as np

from benchmarks.speed import field_peers as f
from benchmarks.speed import files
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
    form: str | None = None
    """The files that both sides start from. Without any, they start from columns in memory."""
    at_a_million: int = 2000
    """The resamples above 100,000 rows: booteval's default, or fewer where that would take many seconds."""
    most_rows: int = 1_000_000
    peer_rows: int = 1_000_000
    """Above this, the peer's memory would not do, and its time is scaled as if it grew only linearly."""
    apart: bool = False
    """Whether its peers need the libraries that are installed apart."""
    most_resamples: int = 10_000
    """booteval fits, selects and draws bands on no more than so many, so neither does the peer."""

    def job(self, rows):
        """The request's fields."""
        return self.fields | {
            "n_resamples": min(self.most_resamples, self.at_a_million if rows > 100_000 else 10_000)
        }


def work(table, metrics, peers, **fields):
    return Work(
        table, {"kind": "predictions", "metrics": metrics.split(), "method": "percentile"} | fields, peers
    )


def fits(table, estimator, peers, metric="accuracy", **fields):
    fields = {"kind": "out_of_bag", "estimator": estimator, "metrics": [metric]} | fields
    return Work(table, fields, peers, at_a_million=20, most_resamples=1000)


def slow(work, **options):
    """A work whose every resample passes over all rows."""
    return replace(work, at_a_million=192, **options)


def from_files(work, form, **fields):
    """The same work, with both sides reading its table from files."""
    peers = {name: lambda paths, n, run=run: run(files.read(paths), n) for name, run in work.peers.items()}
    most = 100_000 if form in (".xlsx", "harness log", "Inspect log") else work.most_rows
    return replace(work, fields=work.fields | fields, peers=peers, form=form, most_rows=most)


def within_a_tenth(y_true, y_pred):
    return np.mean(np.abs(y_true - y_pred) < 0.1 * np.abs(y_true))


def of_systems(table, metric, peers):
    return work(table, metric, peers, models={name: {"y_pred": name} for name in "ab"})


def best_of(table, count):
    models = {str(k): {"y_score": f"score{k}"} for k in range(count)}
    return slow(
        work(
            table, "roc_auc", {"NumPy, vectorised": f.best_model}, models=models, select={"metric": "roc_auc"}
        ),
        most_resamples=2000,
    )


def pair(*names):
    return lambda c: tuple(c[name] for name in names)


LABELS, SCORES = ("y_true", "y_pred"), ("y_true", "y_score")
X = [f"x{k}" for k in range(5)]
MACRO_F1 = p.sklearn_metric("f1_score", average="macro")
ONE_VS_REST = p.sklearn_metric("roc_auc_score", multi_class="ovr")


def rmse_by(method, peers):
    return work("regression", "rmse", peers, method=method)


def blocks(scheme, kind):
    return work("regression", "rmse", p.arch(kind, BLOCK), block={"scheme": scheme, "length": BLOCK})


BASICS = {
    "accuracy, text labels": work(
        "text", "accuracy", p.foostrap(lambda c: (c["y_true"] == c["y_pred"]) * 1.0)
    ),
    "F1, 1% positives": work("rare", "f1", p.both_modes("confusion_matrix", *LABELS)),
    "MCC": work("binary", "mcc", p.both_modes("confusion_matrix", *LABELS)),
    "macro F1, 100 classes": work("classes", "f1_macro", p.scipy(pair(*LABELS), MACRO_F1)),
    "ROC AUC, tied scores": work("tied", "roc_auc", p.both_modes("roc_auc", *SCORES)),
    "average precision, 1% positives": slow(
        work("rare", "average_precision", p.both_modes("average_precision", *SCORES))
    ),
    "KS": slow(work("binary", "ks", {"rapidstats": p.rapidstats("max_ks", *SCORES)})),
    "one-vs-rest AUC, 5 classes": work(
        "class_scores",
        "roc_auc_ovr",
        p.scipy(lambda c: tuple(c.values()), lambda y, *scores: ONE_VS_REST(y, np.column_stack(scores))),
    ),
    "log loss": work(
        "binary", "log_loss", p.foostrap(lambda c: -np.log(abs(1 - c["y_true"] - c["y_score"])))
    ),
    "calibration error": work("binary", "ece", p.scipy(pair(*SCORES), p.calibration_error)),
    "calibration slope": slow(
        work("binary", "calibration_slope", p.scipy(pair(*SCORES), p.calibration_slope))
    ),
    "R²": work("regression", "r2", {"rapidstats": p.rapidstats("r2", *LABELS)}),
    "median absolute error": work(
        "regression",
        "median_absolute_error",
        p.foostrap(lambda c: abs(c["y_pred"] - c["y_true"]), "quantile"),
    ),
    "Pearson": work(
        "regression", "pearson", p.foostrap(lambda c: np.column_stack(pair(*LABELS)(c)), "pearson")
    ),
    "Spearman": slow(work("regression", "spearman", p.scipy(pair(*LABELS), p.spearman, vectorized=True))),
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
        )
        | {"foostrap": p.of_two_models(p.squared_errors, lambda c: p.squared_errors(c, "rival"))},
        models={"old": {"y_pred": "y_pred"}, "new": {"y_pred": "rival"}},
    ),
    "five metrics on ten slices": work(
        "binary",
        "accuracy precision recall f1 mcc",
        {"fairlearn": p.fairlearn, "rapidstats": p.by_site(p.rapidstats("confusion_matrix", *LABELS))},
        slices=["site"],
    ),
    "out-of-bag, logistic regression": fits("training", LOGISTIC, p.mlxtend(LOGISTIC), features=X),
    "out-of-bag, ridge": fits(
        "training", RIDGE, p.mlxtend(RIDGE, "amount"), "mse", features=X, target="amount"
    ),
}

COSTS = {"name": "price", "formula": "sum(cost) / sum(solved)"}
MSE = work("regression", "mse", p.foostrap(p.squared_errors))
LOGGED = work("agents", "mean", p.foostrap(lambda c: c["f1"]))
WER_PEERS = {
    "kaldialign": f.kaldialign,
    "RapidFuzz, then foostrap": p.of_two_models(f.word_errors("a"), f.word_errors("b"), "ratio"),
}

FEATURES = {
    "macro F1, 12 classes as lists of text": work(
        "named_classes",
        "f1_macro",
        p.scipy(
            lambda c: tuple(np.unique([c["y_true"], c["y_pred"]], return_inverse=True)[1].reshape(2, -1)),
            MACRO_F1,
        ),
    ),
    "macro F1, 6 labels a row": work(
        "tags",
        "f1_macro",
        p.scipy(
            lambda c: tuple(c.values()), lambda *c: MACRO_F1(np.column_stack(c[:6]), np.column_stack(c[6:]))
        ),
    ),
    "ROC AUC, weights": work(
        "weighted", "roc_auc", p.both_modes("roc_auc", *SCORES, "weight"), weight="weight"
    ),
    "ROC AUC on ten slices": slow(
        work(
            "binary",
            "roc_auc",
            {name: p.by_site(run) for name, run in p.both_modes("roc_auc", *SCORES).items()},
            slices=["site"],
        )
    ),
    "a ratio formula": Work(
        "agents",
        {"kind": "predictions", "metrics": [COSTS], "method": "percentile"},
        p.foostrap(lambda c: np.column_stack([c["cost"], c["solved"]]), "ratio"),
    ),
    "a Python function": slow(
        Work(
            "regression",
            {"kind": "predictions", "metrics": [within_a_tenth], "method": "percentile"},
            p.scipy(pair(*LABELS), within_a_tenth),
        )
    ),
    "a judge's corrected mean": work(
        "agents", "mean", {"SciPy": f.corrected_mean}, value="judge", gold="trusted"
    ),
    "a mean over six suites": work(
        "agents",
        "mean",
        p.scipy(
            lambda c: tuple(c["judge"][c["suite"] == k] for k in range(6)),
            lambda *suites, axis: sum(suite.mean(axis) for suite in suites) / 6,
            paired=False,
            vectorized=True,
        ),
        value="judge",
        average_over="suite",
    ),
    "pass@2 of five trials": work("trials", "pass@2", p.foostrap(f.pass_at_2), value="solved", id="task"),
    "BLEU, two systems": of_systems("sentences", "bleu", f.sacrebleu("BLEU")),
    "chrF, two systems": replace(of_systems("sentences", "chrf", f.sacrebleu("CHRF")), most_rows=100_000),
    "WER, two systems": of_systems("sentences", "wer", WER_PEERS),
    "nDCG@10, two systems": work(
        "rankings",
        "ndcg",
        f.ndcg_peers(lambda c: f.nested(c, "y_true"), f.nested),
        query="item",
        models={name: {"y_score": name} for name in "ab"},
    ),
    "ratings from votes": Work("votes", {"kind": "preferences"}, {"evalica": f.evalica}),
    "Harrell's C": slow(
        work(
            "survival",
            "c_index",
            {"scikit-survival": p.scipy(pair("y_true", "event", "y_score"), f.harrell)["SciPy"]},
            event="event",
        ),
        peer_rows=10_000,
        apart=True,
    ),
    "a decision curve": replace(
        work("binary", "net_benefit", p.scipy(f.risk_cells, f.net_benefits), curves=["decision"]),
        most_resamples=1024,
    ),
    "the best of five models": best_of("candidates", 5),
    "the best threshold": slow(
        work(
            "tied",
            "youden",
            {"NumPy, vectorised": f.best_threshold},
            select={"metric": "youden", "over": "threshold"},
        ),
        most_resamples=2000,
    ),
}

TREC = replace(
    work("deep_rankings", "ndcg", f.ndcg_peers(lambda c: f.trec_file(c, "truth"), f.trec_file)), form="TREC"
)
READERS = {f"MSE from {form}": from_files(MSE, form) for form in files.TABLES} | {
    "MSE from two joined CSV files": from_files(MSE, "joined CSV", id="id"),
    "MSE from two joined Parquet files": from_files(MSE, "joined Parquet", id="id"),
    "nDCG@10 from TREC files": replace(TREC, table="rankings"),
    "a mean from a harness log": from_files(LOGGED, "harness log"),
    "a mean from an Inspect log": from_files(LOGGED, "Inspect log"),
}

WIDE = BASICS | FEATURES | READERS

TARGETED = {
    "MSE, all resamples": replace(MSE, at_a_million=10_000, peer_in_full=True),
    "ROC AUC and its interval, against the value alone": replace(
        work("binary", "roc_auc", {"scikit-learn": p.auc_alone}, method="auto"),
        peer_in_full=True,
        peer_rows=10_000_000,
    ),
    "F1": work("binary", "f1", p.both_modes("confusion_matrix", *LABELS)),
    "ROC AUC": work("binary", "roc_auc", p.both_modes("roc_auc", *SCORES)),
    "MSE": MSE,
    "five metrics on ten slices, as a fairness audit": replace(
        BASICS["five metrics on ten slices"], peers={"fairlearn": p.fairlearn}
    ),
    "a ratio formula, against SciPy": replace(
        FEATURES["a ratio formula"],
        peers=p.scipy(pair("cost", "solved"), lambda a, b, axis: a.sum(axis) / b.sum(axis), vectorized=True),
    ),
    "BLEU, 20 words a segment": of_systems("long_sentences", "bleu", f.sacrebleu("BLEU")),
    "WER, 20 words a segment": of_systems("long_sentences", "wer", {"kaldialign": f.kaldialign}),
    "nDCG@10, 100 documents a query": TREC,
    "a decision curve, against dcurves": replace(
        FEATURES["a decision curve"],
        peers={"dcurves": p.scipy(pair(*SCORES), f.dcurves)["SciPy"]},
        apart=True,
    ),
    "the best of 50 models": best_of("fifty_candidates", 50),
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

COMMANDS = {name: READERS[name] for name in (f"MSE from {form}" for form in files.TABLES)} | {
    f"{name} from CSV": from_files((WIDE | TARGETED)[name], "CSV")
    for name in ("F1", "ROC AUC", "RMSE, stationary blocks", "out-of-bag, ridge")
}

WORKS = WIDE | TARGETED | COMMANDS
