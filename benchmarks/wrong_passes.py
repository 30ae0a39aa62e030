"""How often a gate that is set just beyond the truth passes, on samples of real predictions.

    python -m benchmarks.wrong_passes FOLDER [--samples 1000] [--only NAME,NAME] [--seed 0]

FOLDER holds `populations/`, with its `cases.jsonl`, and `retrained/`. A full run writes results/wrong_passes.csv.
"""

import argparse
import json
import multiprocessing
import zlib
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import booteval
from benchmarks.populations import FRESH, draw, load, versus
from booteval.metrics.registry import resolve

RESAMPLES = 1000
SCORE = {"better": "higher", "range": [0, 1]}
NUMBERS, CLASSES = {"task": "regression"}, {"task": "multiclass"}
AT_SPECIFICITY = " ".join(f"recall_at_specificity(specificity={s})" for s in (0.99, 0.999, 0.999999))
HEAVY = {"rmse"}
"""Of the metrics below, those that rare rows decide."""

MORE_CASES = [
    ("exams", "rows", [100, 300], "mean", SCORE | versus("value", "broken")),
    ("exams", "rows", [100], "mean", SCORE | versus("value")),
    ("exams", "group", [10], "mean", SCORE | {"cluster": "group"}),
    ("exams", "group", [10], "mean", SCORE | {"cluster": "group"} | versus("value", "broken")),
    ("deliveries", "rows", [100, 500], "mae rmse", NUMBERS | versus("y_pred", "broken")),
    ("deliveries", "rows", [50, 500], "mae rmse", NUMBERS | versus("y_pred")),
    ("insurance", "rows", [100], "brier roc_auc f1 log_loss", versus("y_score", "broken")),
    ("insurance", "rows", [200], "log_loss roc_auc accuracy mcc", versus("y_score")),
    ("loans", "rows", [1000], "brier log_loss roc_auc", versus("y_score", "close")),
    ("loans", "rows", [1000], "roc_auc average_precision", versus("y_score")),
    ("loans", "controls", [200], "average_precision roc_auc brier", {"weight": "w"}),
    ("destinations", "rows", [500, 2000], "f1_macro", CLASSES),
    ("fatalities", "rows", [500], "roc_auc f1 average_precision", versus("y_score")),
    ("fatalities", "rows", [3000], AT_SPECIFICITY, {}),
    ("part_time", "rows", [300], "roc_auc brier f1", versus("y_score")),
    ("churn", "rows", [200], "roc_auc recall log_loss", versus("y_score")),
    ("doctor_visits", "rows", [100], "mae rmse spearman", NUMBERS),
    ("doctor_visits", "rows", [100, 1000], "mae rmse", NUMBERS | versus("y_pred", "broken")),
    ("affairs", "rows", [60], "roc_auc mcc average_precision log_loss", {}),
    ("affairs", "rows", [150], "roc_auc f1 brier accuracy", versus("y_score", "broken")),
    ("parties", "rows", [100], "f1_macro cohen_kappa", CLASSES),
    ("parties", "rows", [200], "f1_macro accuracy", CLASSES | versus("y_pred")),
    ("digits", "rows", [100], "f1_macro mcc", CLASSES),
    ("digits", "rows", [150], "balanced_accuracy accuracy", CLASSES | versus("y_pred", "broken")),
    ("diabetes", "rows", [40], "mae r2 pearson", NUMBERS),
    ("diabetes", "rows", [100], "mae rmse", NUMBERS | versus("y_pred", "broken")),
]


def all_cases(folder):
    """Those of `cases.jsonl`, and then `MORE_CASES`, whose truth is left to be worked out."""
    listed = map(json.loads, (folder / "populations/cases.jsonl").read_text().splitlines())
    return [
        *listed,
        *(
            {
                "population": name,
                "draw": how,
                "size": size,
                "metric": metric,
                "fields": fields,
                "heavy": metric in HEAVY,
            }
            for name, how, sizes, metrics, fields in MORE_CASES
            for size in sizes
            for metric in metrics.split()
        ),
    ]


def truth_of(population, metric, fields):
    """The metric, or the difference in it, on all of a population's rows."""
    fields = {key: value for key, value in fields.items() if key not in ("weight", "cluster")}
    whole = booteval.evaluate(population, metrics=[metric], n_resamples=2, independent=True, **fields)
    return whole.comparisons[0].difference if whole.comparisons else whole.estimates[0].estimate


def rule_for(case, truth):
    """The rule that the population itself just fails."""
    higher = case["fields"].get("better", resolve(case["metric"]).scale.direction) == "higher"
    step = 1e-9 * abs(truth)
    if "models" in case["fields"]:
        gain = (truth if higher else -truth) + step
        return {
            "metric": case["metric"],
            "versus_baseline": "better" if gain > 0 else "not_worse",
            "margin": abs(gain),
        }
    return {"metric": case["metric"], **({"at_least": truth + step} if higher else {"at_most": truth - step})}


def study(folder, samples, seed, case):
    """The shares of samples that pass wrongly, and that fail wrongly."""
    population, fields, metric = load(folder, case["population"]), case["fields"], case["metric"]
    rng, verdicts = np.random.default_rng([seed, zlib.crc32(json.dumps(case).encode())]), []
    rule = rule_for(case, case["truth"] if "truth" in case else truth_of(population, metric, fields))
    for number in range(samples):
        sample = draw(population, case["draw"], case["size"], rng)
        try:
            result = booteval.evaluate(
                sample, metrics=[metric], gate=[rule], n_resamples=RESAMPLES, seed=number, **fields
            )
            verdicts.append(result.verdict)
        except booteval.InputError:
            verdicts.append("refused")
    stated = [name for name in ("cluster", "block", "weight", "range") if name in fields]
    challenger = list(fields["models"]["new"].values()) if "models" in fields else []
    return {
        **{key: case[key] for key in ("population", "size", "metric", "heavy")},
        "stated": " ".join(stated + challenger),
        "fresh": case["population"] in FRESH,
        "samples": samples,
        **{name: verdicts.count(name) / samples for name in ("pass", "fail", "refused")},
    }


def summarize(table):
    """A line for the populations that the default was developed on, and for the fresh ones."""
    rows = []
    for (fresh, heavy), cases in table.sort("fresh", "heavy").group_by("fresh", "heavy", maintain_order=True):
        figures = (cases["pass"].mean(), cases["pass"].max(), cases["fail"].mean(), cases["fail"].max())
        names = ["fresh" if fresh else "developed on", "heavy" if heavy else "ordinary", len(cases)]
        rows.append([*names, *(f"{figure:.1%}" for figure in figures)])
    return ["Populations", "Loss", "Cases", "Wrong pass, mean", "Worst", "Wrong fail, mean", "Worst"], rows


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--samples", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--processes", type=int)
    parser.add_argument("--only", type=lambda names: names.split(","))
    arguments, rows = parser.parse_args(), []
    cases = [
        case
        for case in all_cases(arguments.folder)
        if not arguments.only or case["population"] in arguments.only
    ]
    with ProcessPoolExecutor(arguments.processes, multiprocessing.get_context("spawn")) as pool:
        for row in pool.map(partial(study, arguments.folder, arguments.samples, arguments.seed), cases):
            rows.append(row)
            print(*row.values(), flush=True)
    table = pl.DataFrame(rows)
    if not arguments.only:
        table.write_csv(Path(__file__).parent / "results/wrong_passes.csv")
    print(*summarize(table)[1], sep="\n")


if __name__ == "__main__":
    main()
