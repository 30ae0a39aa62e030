"""The price of the default interval: the rows it needs for the 80% power that the usual method has.

    python -m benchmarks.price FOLDER [--samples 600] [--only NUMBER,NUMBER]

FOLDER holds `retrained/`. A method has 80% power against a bound at the distance from the truth that its limit stays
within on 80% of samples. The sample grows until the default's distance is no longer than the usual method's was.
"""

import argparse
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from scipy import stats

import booteval
from benchmarks import language_data
from benchmarks.populations import draw, load, versus
from benchmarks.wrong_passes import CLASSES, NUMBERS, RESAMPLES, SCORE, truth_of
from booteval.metrics.registry import resolve

GROWTH = 1.4
LOSSES = {
    "mean": lambda _, value: value,
    "mae": lambda truth, guess: abs(truth - guess),
    "brier": lambda truth, score: (truth - score) ** 2,
    "log_loss": lambda truth, score: -np.log(np.where(truth, score, 1 - score)),
    "accuracy": lambda truth, score: 1.0 * ((score >= 0.5) == truth),
}
CLUSTERED = NUMBERS | {"cluster": "group"} | versus("y_pred")
CASES = [
    ("exams", "group", 10, "mean", SCORE | {"cluster": "group"}, "t"),
    ("destinations", "rows", 2000, "f1_macro", CLASSES, "bca"),
    ("destinations", "rows", 2000, "f1_macro", CLASSES | {"labels": list(range(62))}, "bca"),
    ("sentences", "rows", 100, "wer", {"independent": True}, "bca"),
    ("loans", "rows", 1000, "roc_auc", versus("y_score"), "delong"),
    ("normal", "group", 5, "mae", CLUSTERED, "t"),
    ("normal", "group", 10, "mae", CLUSTERED, "t"),
    ("routes", "group", 10, "mae", CLUSTERED, "t"),
    ("loans", "rows", 1000, "brier", versus("y_score", "close"), "t"),
    ("deliveries", "rows", 50, "mae", NUMBERS | versus("y_pred"), "t"),
    ("deliveries", "rows", 500, "mae", NUMBERS | versus("y_pred"), "t"),
    ("insurance", "rows", 200, "log_loss", versus("y_score"), "t"),
    ("insurance", "rows", 200, "roc_auc", versus("y_score"), "delong"),
    ("insurance", "rows", 200, "accuracy", versus("y_score"), "t"),
    ("insurance", "rows", 2000, "roc_auc", versus("y_score"), "delong"),
]


def population_of(folder, name):
    """`sentences` and `normal` are simulated. `routes` are the deliveries in clusters of 20 of about one true time."""
    if name == "normal":  # two models' errors, correlated by 0.7, of which a third belongs to the cluster
        group, rng = np.arange(40_000) // 20, np.random.default_rng(0)
        old, other = np.sqrt(1 / 3) * rng.normal(size=(2, 2000))[:, group] + np.sqrt(2 / 3) * rng.normal(
            size=(2, 40_000)
        )
        return {"y_true": 0.0 * group, "y_pred": old, "challenger": 0.7 * old + 0.7 * other, "group": group}
    if name == "sentences":
        texts = language_data.texts(
            np.random.default_rng(0), rows=20_000, words=10, errors=0.08, written=False
        )
        return {"y_true": texts["y_true"].to_numpy(), "y_pred": texts["a"].to_numpy()}
    if name == "routes":
        deliveries = load(folder, "deliveries")
        return deliveries | {"group": deliveries["y_true"].argsort().argsort() // 20}
    columns = load(folder, name)
    if name == "destinations":
        classes = np.unique(columns["y_true"])
        return {key: classes.searchsorted(column) for key, column in columns.items()}
    return columns


def student(sample, metric, fields):
    """The t interval of the rows' or the clusters' losses, which are paired where there are two models."""
    columns = [
        column for model in fields.get("models", {"": {"": "value"}}).values() for column in model.values()
    ]
    losses = [LOSSES[metric](sample.get("y_true"), sample[column]) for column in columns]
    values = losses[1] - losses[0] if losses[1:] else losses[0]
    if "cluster" in fields:
        values = np.bincount(sample["group"], values) / np.bincount(sample["group"])
    return stats.ttest_1samp(values, 0).confidence_interval()


def price(folder, samples, case):
    name, how, size, metric, fields, usual = case
    population = population_of(folder, name)
    truth = truth_of(
        population, metric, {key: value for key, value in fields.items() if key != "independent"}
    )
    higher = fields.get("better", resolve(metric).scale.direction) == "higher"

    def limits(sample, method):
        if method == "t":
            return student(sample, metric, fields)
        result = booteval.evaluate(sample, metrics=[metric], method=method, n_resamples=RESAMPLES, **fields)
        (first, *_) = result.comparisons or result.estimates
        return first.low, first.high

    def distances(method, rows):
        drawn = (draw(population, how, rows, np.random.default_rng(seed)) for seed in range(samples))
        low, high = np.array([limits(sample, method) for sample in drawn], float).T
        return np.nan_to_num(truth - low if higher else high - truth, nan=1e300)

    of_usual = distances(usual, size)
    wanted, tried = np.quantile(of_usual, 0.8), {}
    while not tried or min(tried.values()) > wanted:
        rows = round(size * GROWTH ** len(tried))
        tried[rows] = np.quantile(distances("auto", rows), 0.8)
    needed = np.exp(np.interp(-np.log(wanted), -np.log(list(tried.values())), np.log(list(tried))))
    challenger = list(fields["models"]["new"].values()) if "models" in fields else []
    return {
        "population": name,
        "size": f"{size} {'rows' if how == 'rows' else 'clusters'}",
        "metric": metric,
        "stated": " ".join(challenger + ["labels"] * ("labels" in fields)),
        "usual": usual,
        "usual_wrong_pass": float(np.mean(of_usual < 0)),
        "price": round(needed / size, 2),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--samples", type=int, default=600)
    parser.add_argument("--processes", type=int)
    parser.add_argument("--only", type=lambda numbers: list(map(int, numbers.split(","))))
    arguments, rows = parser.parse_args(), []
    cases = [CASES[number] for number in arguments.only or range(len(CASES))]
    with ProcessPoolExecutor(arguments.processes, multiprocessing.get_context("spawn")) as pool:
        for row in pool.map(partial(price, arguments.folder, arguments.samples), cases):
            rows.append(row)
            print(*row.values(), flush=True)
    if not arguments.only:
        pl.DataFrame(rows).write_csv(Path(__file__).parent / "results/price.csv", float_precision=3)


if __name__ == "__main__":
    main()
