"""How many times fewer labels `choose_rows` needs than random rows, and how often each limit then misses.

    python -m benchmarks.labels FOLDER [--samples 120] [--only POOL,POOL]

FOLDER holds `retrained/`. Each sample draws a pool from a population, chooses rows in it, and evaluates their labels.
Two designs have the same power, 80%, if their limits stay within the same distance of the truth on 80% of samples. A
`shuffled` population has its predictions on other rows, so its probabilities mean nothing. ssepy estimates means, so
it runs on accuracy: with ten strata, Neyman's allocation, and the pool's own variance added to its interval. It
asks for an old NumPy, but works with ours: `pip install --no-deps ssepy`.
"""

import argparse
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import polars as pl
from sklearn.cluster import KMeans

import booteval
from benchmarks.populations import draw, load, versus

POOL, BUDGET, BUDGETS, QUICK = 15_000, 300, (100, 300, 1000), {"n_resamples": 200, "independent": True}
BINARY = ("churn", "fatalities", "insurance", "loans", "part_time", "affairs", "frequent_visits", "eights")
JUDGE = {"value": "value", "gold": "y_true", "range": [0, 1]}
CASES = [
    *((pool, metric, versus("y_score")) for pool in BINARY for metric in ("accuracy", "f1", "roc_auc")),
    *((pool, metric, {}) for pool in BINARY for metric in ("f1", "accuracy")),
    *((pool, "mae", versus("y_pred") | {"task": "regression"}) for pool in ("deliveries", "doctor_visits")),
    *((pool, "accuracy", versus("y_pred") | {"task": "multiclass"}) for pool in ("digits", "parties")),
    ("destinations", "accuracy", {"task": "multiclass"}),
    ("part_time", "mean", JUDGE),
    ("churn", "mean", JUDGE),
]


def judged(sample, metric, fields):
    result = booteval.evaluate(sample, metrics=[metric], **QUICK, **fields)
    if result.comparisons:
        return result.comparisons[0].difference, result.comparisons[0].low, result.comparisons[0].high
    return result.estimates[0].estimate, result.estimates[0].low, result.estimates[0].high


def chosen_limits(population, metric, fields, budget, seed):
    pool = draw(population, "rows", POOL, np.random.default_rng(seed))
    truth = pool.pop("y_true")
    chance = booteval.choose_rows(pool, metrics=[metric], budget=budget, seed=seed, **fields).label_chance()
    labelled = pool | {"label_chance": chance, "y_true": np.where(np.isnan(chance), np.nan, truth)}
    return judged(labelled, metric, fields)[1:]


def random_limits(population, metric, fields, rows, seed):
    """A judge still scores the whole pool."""
    sample = draw(population, "rows", POOL if "gold" in fields else rows, np.random.default_rng(seed))
    if "gold" in fields:
        sample["y_true"] = np.where(np.arange(POOL) < rows, sample["y_true"], np.nan)
    return judged(sample, metric, fields)[1:]


def ssepy_limits(population, fields, samples):
    from ssepy import ModelPerformanceEvaluator

    scores = np.array([population[name] for name in ("challenger", "y_score")[not fields :]])
    signs, p = np.array([1, -1])[: len(scores)], scores.mean(axis=0)
    if_positive, if_negative = signs @ (scores >= 0.5), signs @ (scores < 0.5)
    value = np.where(population["y_true"], if_positive, if_negative).astype(float)
    mean, variance = p * if_positive + (1 - p) * if_negative, p * (1 - p) * (if_positive - if_negative) ** 2
    features = np.column_stack([mean, np.sqrt(variance)])
    fitted = KMeans(10, random_state=0).fit(features)
    for seed in range(samples):
        rows = np.random.default_rng(seed).integers(len(value), size=POOL)
        evaluator = ModelPerformanceEvaluator(mean[rows], BUDGET)
        evaluator.stratify_data(SimpleNamespace(fit=lambda _: fitted), features[rows])
        strata = evaluator.strata_labels
        within = [
            variance[rows][strata == k].mean() + mean[rows][strata == k].var() for k in np.unique(strata)
        ]
        evaluator.allocate_budget("neyman", np.array(within))
        estimate, error = evaluator.compute_estimate(value[rows][evaluator.sample("ssrs")], "df")
        arm = 1.96 * np.sqrt(error[0] + value.var() / POOL)
        yield estimate[0] - arm, estimate[0] + arm


def study(folder, samples, name, metric, fields):
    population, rows = load(folder, name), []
    population = {
        key: population[key] for key in ("y_true", "y_pred", "y_score", "challenger") if key in population
    }
    if "gold" in fields:
        population = {"y_true": population["y_true"], "value": population["challenger"]}
    shuffled = population | {"y_true": np.random.default_rng(0).permutation(population["y_true"])}
    truth, by_size = judged(population, metric, fields)[0], {}

    def distance(limits):
        low, high = np.array(list(limits), float).T
        return np.quantile(np.nan_to_num(high - truth if metric == "mae" else truth - low, nan=1e9), 0.8)

    def times_fewer(limits):
        """Random samples grow or shrink by halves, until two neighbouring sizes enclose the distance."""
        wanted = distance(limits)

        def at(step):
            if step not in by_size:
                size = round(BUDGET * 2.0**step)
                by_size[step] = distance(
                    random_limits(population, metric, fields, size, i) for i in range(samples)
                )
            return by_size[step]

        step = int(np.clip(1.5 * np.log2(at(0) / wanted), -3, 6))
        while step < 7 and at(step) > wanted:
            step += 1
        while step > -3 and at(step - 1) <= wanted:
            step -= 1
        return 2 ** np.interp(-np.log(wanted), -np.log([at(step - 1), at(step)]), [step - 1, step])

    def row(method, budget, is_shuffled, limits, target):
        low, high = np.array(limits, float).T
        counted = budget == BUDGET and not is_shuffled
        return {
            "pool": name,
            "task": "judge" if "gold" in fields else fields.get("task", "binary"),
            "question": metric + " difference" * ("models" in fields),
            "positives": float(population["y_true"].mean()) if "y_score" in population else None,
            "method": method,
            "budget": budget,
            "shuffled": is_shuffled,
            "samples": len(limits),
            "above": int(np.sum(low > target + 1e-9)),
            "below": int(np.sum(high < target - 1e-9)),
            "times_fewer": float(times_fewer(limits)) if counted else None,
        }

    for each in (population, shuffled):
        for budget in BUDGETS:
            seeds = range(samples if budget == BUDGET and each is population else samples * 3 // 10)
            limits = [chosen_limits(each, metric, fields, budget, budget * 1000 + seed) for seed in seeds]
            rows.append(row("booteval", budget, each is shuffled, limits, judged(each, metric, fields)[0]))
    if metric == "accuracy" and name in BINARY:
        rows.append(row("ssepy", BUDGET, False, list(ssepy_limits(population, fields, samples)), truth))
    return rows


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--samples", type=int, default=120)
    parser.add_argument("--only", type=lambda names: names.split(","))
    arguments, rows = parser.parse_args(), []
    for case in (case for case in CASES if case[0] in (arguments.only or case[:1])):
        rows += (new := study(arguments.folder, arguments.samples, *case))
        gains = [round(row["times_fewer"], 2) for row in new if row["times_fewer"]]
        print(
            case[0],
            new[0]["question"],
            *gains,
            *(f"{row['above']}/{row['below']}" for row in new),
            flush=True,
        )
        if not arguments.only:
            pl.DataFrame(rows).write_csv(Path(__file__).parent / "results/labels.csv", float_precision=3)


if __name__ == "__main__":
    main()
