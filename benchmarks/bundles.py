"""Intervals from bundles against those from rows: their widths, and how often the bundles' hold the truth.

    python -m benchmarks.bundles [--repeats 1000]

Both ways to bundle are tried: in memory, and in passes over Parquet, which a low limit on rows brings about.
The widths come from one large sample of each setting, and the misses from many of 20,000 rows or clusters.
The passes get a quarter as many of those.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from scipy import signal, special

import booteval
from booteval.limits import Limits


def classifier(rng, rows, prevalence=0.3, shared=0.0):
    truth = rng.random(rows) < prevalence
    noise = rng.normal(size=rows) + shared
    return {"y_true": truth, "y_score": special.expit(noise + 1.5 * truth + special.logit(prevalence) - 0.7)}


def regressor(rng, errors):
    truth = rng.normal(10, 2, len(errors))
    return {"y_true": truth, "y_pred": truth + errors}


def close_models(rng, rows):
    first = classifier(rng, rows)
    second = np.where(rng.random(rows) < 0.002, rng.random(rows), first["y_score"])
    return {
        "y_true": first["y_true"],
        "models": {"a": {"y_score": first["y_score"]}, "b": {"y_score": second}},
    }


def unequal_clusters(rng, rows):
    sizes = np.minimum(rng.pareto(1.5, rows) + 1, 500).astype(int)
    return classifier(rng, sizes.sum(), shared=np.repeat(rng.normal(size=rows), sizes)) | {
        "cluster": np.repeat(np.arange(rows), sizes)
    }


def strata(rng, rows):
    stratum = np.arange(rows) % 100 // 12 + (np.arange(rows) < 40) * 20
    return regressor(rng, rng.normal(stratum % 9, 1)) | {"strata": stratum}


def with_slices(columns):
    """One of 60 rows, and five that share the others."""
    row = np.arange(len(columns["y_true"]))
    return columns | {"slices": {"part": np.where(row < 60, 5, row % 5)}}


def sorted_rows(rng, rows):
    columns = classifier(rng, rows)
    return {name: column[np.argsort(columns["y_score"])] for name, column in columns.items()}


def series(rng, rows):
    return regressor(rng, signal.lfilter([1], [1, -0.9], rng.normal(size=rows))) | {"block": {}}


SCORES, ERRORS = "roc_auc average_precision brier log_loss f1", "mse mae r2 median_absolute_error"
SETTINGS = {
    "a classifier": (classifier, 100_000, SCORES),
    "20 positives": (
        lambda rng, rows: classifier(rng, rows, 20 / rows),
        1_000_000,
        "roc_auc average_precision brier log_loss",
    ),
    "sorted by score": (sorted_rows, 100_000, SCORES),
    "weights": (
        lambda rng, rows: classifier(rng, rows) | {"weight": rng.lognormal(size=rows)},
        100_000,
        SCORES,
    ),
    "close models": (close_models, 200_000, SCORES),
    "very unequal clusters": (unequal_clusters, 40_000, SCORES),
    "normal errors": (lambda rng, rows: regressor(rng, rng.normal(size=rows)), 100_000, f"{ERRORS} pearson"),
    "heavy tails": (lambda rng, rows: regressor(rng, rng.lognormal(0, 1.2, rows)), 100_000, ERRORS),
    "strata": (strata, 100_000, ERRORS),
    "a slice of 60 rows": (
        lambda rng, rows: with_slices(regressor(rng, rng.laplace(size=rows))),
        100_000,
        ERRORS,
    ),
    "a classifier's slice of 60 rows": (
        lambda rng, rows: with_slices(classifier(rng, rows)),
        100_000,
        "roc_auc brier",
    ),
    "a time series": (series, 100_000, "mse mae mean_error"),
}


def scenarios(result):
    """The differences, or the small slice, or else the estimates."""
    found = result.comparisons or [e for e in result.estimates if e.n < 100] or result.estimates
    return np.array(
        [
            (getattr(each, "difference", None) or getattr(each, "estimate", 0), each.low, each.high)
            for each in found
        ],
        float,
    )


def in_passes(sample, **fields):
    """The sample's arrays become the columns of a file."""
    columns = {}

    def named(value, name):
        if isinstance(value, dict):
            return {key: named(own, f"{name} {key}") for key, own in value.items()}
        columns[name] = value
        return name

    fields |= {field: named(value, field) for field, value in sample.items()}
    if "slices" in fields:
        fields["slices"] = list(fields["slices"].values())
    with tempfile.TemporaryDirectory() as folder:
        pl.DataFrame(columns).write_parquet(Path(folder, "rows.parquet"), row_group_size=50_000)
        rows = len(sample["y_true"])
        return booteval.evaluate(folder, limits=Limits(max_rows=rows // 4), **fields)


def in_memory(sample, **fields):
    return booteval.evaluate(**sample, **fields)


def study(name, repeats):
    make, rows, metrics = SETTINGS[name]
    fields, rng = {"metrics": metrics.split()}, np.random.default_rng([len(name), 2])
    sample = make(rng, rows)
    plain = scenarios(in_memory(sample, **fields, n_resamples=10_000, bundles=False))
    truth = None
    for way, samples in ((in_memory, repeats), (in_passes, repeats // 4)):
        bundled = way(sample, **fields, n_resamples=10_000)
        assert bundled.provenance.bundles
        ratios = np.diff(scenarios(bundled)[:, 1:])[:, 0] / np.diff(plain[:, 1:])[:, 0]
        small = (way(make(rng, 20_000), **fields, n_resamples=500, seed=seed) for seed in range(samples))
        estimates, low, high = np.moveaxis([scenarios(result) for result in small], 2, 0)
        if truth is None:  # average precision runs high on few positives, so its truth comes from many
            truth = np.nanmean(estimates, axis=0)
            if name == "20 positives":
                truth[1] = (
                    in_memory(
                        classifier(rng, 10_000_000, 0.001), metrics=["average_precision"], n_resamples=2
                    )
                    .estimates[0]
                    .estimate
                )
        found = zip(
            metrics.split(), ratios, np.mean(low > truth, axis=0), np.mean(high < truth, axis=0), strict=True
        )
        for metric, ratio, above, below in found:
            yield {
                "way": way.__name__.replace("_", " "),
                "setting": name,
                "metric": metric,
                "width_ratio": ratio,
                "above_truth": above,
                "below_truth": below,
                "samples": samples,
            }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--repeats", type=int, default=1000)
    repeats, found = parser.parse_args().repeats, []
    for row in (row for name in SETTINGS for row in study(name, repeats)):
        found.append(row)
        print(*row.values(), flush=True)
    pl.DataFrame(found).write_csv(Path(__file__).parent / "results/bundles.csv", float_precision=4)
