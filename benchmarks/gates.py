"""How often a gate passes wrongly, how often it finds a better model, and whether a planned size delivers.

python -m benchmarks.gates [--repeats 3000]
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl
from scipy import special, stats

import booteval


def better(metric, models, seed, n_resamples=1000, **fields):
    gate = [{"metric": metric, "versus_baseline": "better"}]
    named = {f"m{k}": model for k, model in enumerate(models)}
    return booteval.evaluate(
        models=named,
        **({"better": "higher"} if metric == "mean" else {}),
        metrics=[metric],
        baseline="m0",
        gate=gate,
        seed=seed,
        n_resamples=n_resamples,
        **fields,
    )


def scores(rng, rows, aucs, alike=0.5, prevalence=0.5):
    """Classifiers whose noise is correlated by `alike`."""
    y = (rng.random(rows) < prevalence).astype(int)
    noise = np.sqrt(alike) * rng.standard_normal(rows) + np.sqrt(1 - alike) * rng.standard_normal(
        (len(aucs), rows)
    )
    gaps = np.sqrt(2) * special.ndtri(aucs)[:, None]
    return y, [{"y_score": score} for score in special.expit(noise + gaps * (y - 0.5))]


def wrong_passes(repeats):
    for metric in ("accuracy", "roc_auc", "brier"):
        for challengers in (1, 3, 10):
            rng, count = np.random.default_rng(challengers), repeats if metric == "accuracy" else repeats // 2
            passed = 0
            for seed in range(count):
                y, models = scores(rng, 200, [0.85] * (1 + challengers))
                passed += any(
                    outcome.verdict == "pass" for outcome in better(metric, models, seed, y_true=y).gate
                )
            yield (
                f"wrong pass, {metric}, {challengers} equal challengers, 200 rows",
                passed / count,
                "≤",
                0.025,
                count,
            )


def power(repeats):
    for rows, aucs in ((50, [0.75, 0.95]), (200, [0.8, 0.9]), (1000, [0.85, 0.88])):
        rng, passed, exact = np.random.default_rng(rows), 0, 0
        for seed in range(repeats):
            y, models = scores(rng, rows, aucs)
            result = better("accuracy", models, seed, 64, y_true=y)
            passed += result.verdict == "pass"
            old, new = ((model["y_score"] >= 0.5) == y for model in models)
            exact += stats.binom.sf(np.sum(new > old) - 1, np.sum(new != old), 0.5) < 0.025
        yield (
            f"power on accuracy against McNemar's exact test, {rows} rows",
            passed / repeats,
            "≥",
            exact / repeats,
            repeats,
        )


def planned_sizes(repeats):
    rng = np.random.default_rng(0)
    for difference, disagreement, promised in ((0.2, 0.3, 0.8), (0.05, 0.15, 0.8), (0.02, 0.03, 0.9)):
        rows = booteval.sample_size(difference=difference, disagreement=disagreement, power=promised).rows
        shares = [(disagreement + difference) / 2, (disagreement - difference) / 2, 1 - disagreement]
        models = [{"value": [0, 1, 1]}, {"value": [1, 0, 1]}]
        counts = rng.multinomial(rows, shares, repeats)
        passed = np.mean([better("mean", models, 0, 64, count=count).verdict == "pass" for count in counts])
        yield f"planned power, accuracy + {difference}, {rows} rows", passed, "≥", promised - 0.03, repeats
    for auc, difference, prevalence in ((0.75, 0.1, 0.5), (0.85, 0.05, 0.2)):
        # Scores whose noise is correlated by 0.55 give AUCs correlated by about 0.5.
        plan = {"expected": auc, "difference": difference, "prevalence": prevalence, "correlation": 0.5}
        rows, passed = booteval.sample_size(metric="roc_auc", **plan).rows, 0
        for seed in range(repeats // 2):
            y, models = scores(rng, rows, [auc, auc + difference], 0.55, prevalence)
            passed += better("roc_auc", models, seed, None, y_true=y).verdict == "pass"
        yield (
            f"planned power, AUC {auc} + {difference}, {rows} rows",
            passed / (repeats // 2),
            "≥",
            0.77,
            repeats // 2,
        )
    for spread, fields in ((1, {}), (10, {"max_change": 5})):
        rows, passed = booteval.sample_size(metric="mean", std=1, difference=0.3, **fields).rows, 0
        for seed in range(repeats):
            base = rng.normal(0, spread, rows)
            models = [{"value": base}, {"value": base + rng.normal(0.3, 1, rows).clip(-5, 5)}]
            passed += better("mean", models, seed, None, **fields).verdict == "pass"
        what = "close means with `max_change`" if fields else "a mean"
        yield f"planned power, {what} + 0.3 deviations, {rows} rows", passed / repeats, "≥", 0.77, repeats


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--repeats", type=int, default=3000)
    repeats, rows = parser.parse_args().repeats, []
    for part in (planned_sizes, power, wrong_passes):
        for what, measured, sign, target, count in part(repeats):
            error = np.sqrt(measured * (1 - measured) / count)
            rows.append({"what": what, "measured": measured, "error": error, "sign": sign, "target": target})
            print(f"{what}: {measured:.1%} ± {error:.1%}, target {sign} {target:.1%}", flush=True)
    pl.DataFrame(rows).write_csv(Path(__file__).parent / "results/gates.csv", float_precision=4)


if __name__ == "__main__":
    main()
