"""How often the out-of-bag interval holds the true performance of the model fitted on all rows.

    python -m benchmarks.oob_coverage

Each setting draws a data set again and again and runs `booteval.out_of_bag` on it. The truth is the
score, by scikit-learn, of the model fitted on that data set, on fresh rows. Every model, metric and
pair of models of a setting is one scenario. Settings that the results file holds are not run again.
"""

import csv
import statistics
import zlib
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.signal import lfilter
from sklearn import metrics
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from threadpoolctl import threadpool_limits

import booteval

RESULTS = Path(__file__).parent / "results" / "oob_coverage.csv"
REPEATS = 400
FRESH_ROWS = 10_000
CLUSTER_SIZE = 5

CLASSIFIERS = {
    "logistic": LogisticRegression(),
    "shrunk_logistic": LogisticRegression(
        **({"alpha": 50} if hasattr(LogisticRegression(), "alpha") else {"C": 0.02})
    ),
    "tree": DecisionTreeClassifier(random_state=0),
    "1nn": KNeighborsClassifier(1),
}
REGRESSORS = {
    "ridge": Ridge(),
    "shrunk_ridge": Ridge(alpha=50),
    "tree": DecisionTreeRegressor(random_state=0),
    "1nn": KNeighborsRegressor(1),
}
LINEAR = {"logistic", "shrunk_logistic", "ridge", "shrunk_ridge"}


@dataclass(frozen=True)
class Setting:
    """`signal` is the distance between the classes, or the deviation of a regression's true function.

    The features and the noise have deviation 1. With `dependence`, half of their variance is shared by a
    cluster of five rows, or they follow an AR(1) process with φ = 0.8.
    """

    models: tuple[str, ...]
    rows: int
    signal: float
    columns: int = 5
    prevalence: float = 0.5
    dependence: str = ""

    @property
    def regression(self):
        return self.models[0] == "ridge"

    @property
    def name(self):
        shape = f"{'+'.join(self.models)} n={self.rows} p={self.columns} signal={self.signal}"
        rare = f" prevalence={self.prevalence}" if self.prevalence != 0.5 else ""
        return f"{shape}{rare} {self.dependence}".strip()


GRID = [
    *(Setting(("logistic",), rows, signal) for rows in (50, 150, 500) for signal in (0, 1, 2, 3.5)),
    Setting(("logistic",), 100, 2, columns=20),
    Setting(("logistic",), 200, 1.5, prevalence=0.15),
    Setting(("logistic",), 200, 1.5, dependence="clusters"),
    *(Setting(("ridge",), rows, signal) for rows in (50, 150, 500) for signal in (0, 2)),
    Setting(("ridge",), 100, 1, columns=20),
    Setting(("ridge",), 200, 1, dependence="clusters"),
    Setting(("ridge",), 400, 1, dependence="time"),
    Setting(("logistic", "shrunk_logistic"), 100, 1.5),
    Setting(("logistic", "shrunk_logistic"), 300, 1.5, columns=20),
    Setting(("ridge", "shrunk_ridge"), 60, 1),
    Setting(("ridge", "shrunk_ridge"), 300, 0.5, columns=20),
    Setting(("logistic", "tree", "1nn"), 50, 0),
    Setting(("logistic", "tree", "1nn"), 50, 2),
    Setting(("logistic", "tree", "1nn"), 150, 3.5),
    Setting(("logistic", "tree", "1nn"), 500, 1),
    Setting(("ridge", "tree", "1nn"), 50, 2),
    Setting(("ridge", "tree", "1nn"), 150, 0),
]


def draw(setting, rows, rng, dependence=""):
    noise = rng.standard_normal((rows, setting.columns + 1))
    if dependence == "clusters":
        noise = (
            noise + np.repeat(rng.standard_normal(noise.shape)[::CLUSTER_SIZE], CLUSTER_SIZE, 0)
        ) / 2**0.5
    elif dependence == "time":
        noise[1:] *= 0.6
        noise = lfilter([1], [1, -0.8], noise, axis=0)
    x, error = noise[:, 1:], noise[:, 0]
    direction = 0.7 ** np.arange(setting.columns)
    direction *= setting.signal / np.linalg.norm(direction)
    if setting.regression:
        return x, x @ direction + error
    y = (error < statistics.NormalDist().inv_cdf(setting.prevalence)).astype(int)
    return x + np.outer(y, direction), y


def true_scores(model, x, y, regression):
    if regression:
        return {"mse": metrics.mean_squared_error(y, model.predict(x))}
    chances = model.predict_proba(x)[:, 1]
    return {"accuracy": np.mean((chances > 0.5) == y), "roc_auc": metrics.roc_auc_score(y, chances)}


def repeat(setting, number):
    """One data set: each scenario's truth, with the estimate or comparison that the job gave for it."""
    rng = np.random.default_rng([zlib.crc32(setting.name.encode()), number])
    x, y = draw(setting, setting.rows, rng, setting.dependence)
    fresh = draw(setting, FRESH_ROWS, rng)
    models = {name: (REGRESSORS if setting.regression else CLASSIFIERS)[name] for name in setting.models}
    truth = {
        name: true_scores(clone(model).fit(x, y), *fresh, setting.regression)
        for name, model in models.items()
    }
    data = {f"x{j}": column for j, column in enumerate(x.T)} | {"target": y}
    design = {"block": {}} if setting.dependence == "time" else {}
    if setting.dependence == "clusters":
        data["cluster"], design = np.arange(setting.rows) // CLUSTER_SIZE, {"cluster": "cluster"}
    result = booteval.out_of_bag(
        data,
        models={name: {"estimator": model} for name, model in models.items()},
        metrics=list(truth[setting.models[0]]),
        n_resamples=300 if LINEAR.issuperset(models) else 60,
        compare="all_pairs",
        seed=number,
        **design,
    )
    for one in result.estimates:
        yield (one.model, "", one.metric), truth[one.model][one.metric], one.estimate, one, one.out_of_bag
    for pair in result.comparisons:
        difference = truth[pair.model][pair.metric] - truth[pair.baseline][pair.metric]
        yield (pair.model, pair.baseline, pair.metric), difference, pair.difference, pair, pair.bootstrap


def study(setting, repeats=REPEATS):
    """A row per scenario. The ideal width is that of the middle 95% of the estimate's errors."""
    records = defaultdict(list)
    for number in range(repeats):
        for scenario, truth, estimate, interval, spread in repeat(setting, number):
            records[scenario].append((truth, estimate, interval.low, interval.high, spread.low, spread.high))
    for (model, baseline, metric), values in records.items():
        truth, estimate, low, high, bottom, top = np.array(values, dtype=float).T  # undefined is a miss
        width = np.nanmedian(high - low)
        figures = {
            "truth": truth.mean(),
            "coverage": np.mean((low <= truth) & (truth <= high)),
            "percentile_coverage": np.mean((bottom <= truth) & (truth <= top)),
            "width": width,
            "percentile_width": np.nanmedian(top - bottom),
            "ideal_width": np.ptp(np.nanquantile(estimate - truth, [0.025, 0.975])),
        }
        names = {"setting": setting.name, "model": model, "baseline": baseline, "metric": metric}
        yield names | {"repeats": repeats} | {key: round(float(value), 4) for key, value in figures.items()}


def saved():
    return list(csv.DictReader(RESULTS.read_text().splitlines())) if RESULTS.exists() else []


def summarize(rows):
    single = [row for row in rows if not row["baseline"]]
    ordinary = [row for row in single if row["metric"] != "mse" and float(row["truth"]) <= 0.95]
    groups = {
        "One model": single,
        "Linear, accuracy or AUC up to 0.95": [row for row in ordinary if row["model"] in LINEAR],
        "Trees and 1-NN": [row for row in single if row["model"] not in LINEAR],
        "MSE": [row for row in single if row["metric"] == "mse"],
        "Difference of two models": [row for row in rows if row["baseline"]],
    }
    lines = []
    for title, group in groups.items():
        ours, theirs, width, spread, ideal = (
            np.array([float(row[key]) for row in group])
            for key in ("coverage", "percentile_coverage", "width", "percentile_width", "ideal_width")
        )
        shares = (f"{share:.1%}" for share in (ours.mean(), ours.min(), theirs.mean(), theirs.min()))
        ratios = (f"{np.median(width / other):.2f}" for other in (spread, ideal))
        lines.append([title, len(group), *shares, *ratios])
    coverages = ["Mean coverage", "Lowest", "Percentiles' mean", "Their lowest"]
    return ["Scenarios", "Count", *coverages, "Width over theirs", "Width over the ideal"], lines


def main():
    rows = saved()
    for setting in GRID:
        if all(row["setting"] != setting.name for row in rows):
            print(setting.name, flush=True)
            rows += study(setting)
            with RESULTS.open("w", newline="") as file:
                writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
                writer.writeheader()
                writer.writerows(rows)
    header, lines = summarize(rows)
    print(header, *lines, sep="\n")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
