"""What looking many times, following the advice, alarms and unlabelled rows do to a gate; and how fast rows are chosen.

    python -m benchmarks.looks FOLDER [--samples 1000] [--only looks,advice,alarms,unlabelled,speed]

FOLDER holds `retrained/`. In `looks` and `advice`, two models' ready scores differ by normal noise.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import polars as pl

import booteval
from benchmarks.populations import draw, load, versus
from benchmarks.price import student
from benchmarks.wrong_passes import truth_of

PLANNED, BATCH, QUICK = 1000, 50, {"n_resamples": 500, "independent": True}
BETTER = {"baseline": "old", "better": "higher", "gate": [{"metric": "mean", "versus_baseline": "better"}]}


def compared(gains, **fields):
    old = np.random.default_rng(len(gains)).normal(size=len(gains))
    return booteval.evaluate(
        models={"old": {"value": old}, "new": {"value": old + gains}}, **BETTER, **QUICK, **fields
    )


def watched(gains):
    """The verdict, and the rows at which it came. No interval is narrower than Student's, so looks at which that is
    inconclusive by far are not computed."""
    for rows in range(BATCH, PLANNED + 1, BATCH):
        z = abs(gains[:rows].mean()) / gains[:rows].std() * np.sqrt(rows)
        if (
            z > 2 * (PLANNED / rows) ** 0.25
            and not (result := compared(gains[:rows], planned_rows=PLANNED)).go_on
        ):
            return result.verdict, rows
    return "inconclusive", PLANNED


def looks(folder, samples):
    def gains(effect, count):
        return [effect + np.random.default_rng(seed).normal(size=PLANNED) for seed in range(count)]

    def passes(runs):
        return np.mean([verdict == "pass" for verdict, _ in runs])

    yield "Equal models pass, with a look every 50 rows", passes(map(watched, gains(0, 4 * samples)))
    effect = -np.quantile([compared(each).comparisons[0].low for each in gains(0, samples)], 0.2)
    yield "Power with those looks, where one look has 80%", passes(map(watched, gains(effect, samples)))
    stops = [watched(each)[1] for each in gains(2 * effect, samples * 3 // 10)]
    yield "Share of the rows scored, at twice that effect", np.mean(stops) / PLANNED


def advice(folder, samples):
    """A plan of over 100 times the rows is not run. It all but forgets the first rows, so its 1% is added."""
    passed = 0.0
    for rng in map(np.random.default_rng, range(2 * samples)):
        result = compared(gains := rng.normal(size=200))
        planned = result.gate[0].rules[0].planned_rows
        if result.verdict == "inconclusive" and (planned or np.inf) > 20_000:
            passed += 0.01
        elif result.verdict == "inconclusive":
            gains = np.append(gains, rng.normal(size=planned - len(gains)))
            passed += (
                gains.mean() * np.sqrt(planned) > 2
                and compared(gains, planned_rows=planned).verdict == "pass"
            )
        else:
            passed += result.verdict == "pass"
    yield "Equal models pass, if the advice is followed from 200 rows", passed / (2 * samples)


def alarms(folder, samples):
    population = load(folder, "insurance")
    gate = [{"metric": "accuracy", "at_least": truth_of(population, "accuracy", {}), "alarm": True}]
    days = (draw(population, "rows", 300, np.random.default_rng(seed)) for seed in range(samples))
    verdicts = [booteval.evaluate(day, metrics=["accuracy"], gate=gate, **QUICK).verdict for day in days]
    yield (
        "An alarm goes off, for a model right on its bound and 300 rows",
        np.mean(np.array(verdicts) != "pass"),
    )


def unlabelled(folder, samples):
    def limits(name, metric, fields, rows, others, count):
        population = load(folder, name)
        for seed in range(count):
            sample = draw(population, "rows", rows + others, np.random.default_rng(seed))
            sample["y_true"] = np.where(np.arange(rows + others) < rows, sample["y_true"], np.nan)
            (difference,) = booteval.evaluate(sample, metrics=[metric], **QUICK, **fields).comparisons
            yield difference.high

    loans, close = load(folder, "loans"), versus("y_score", "close")
    for metric in ("brier", "log_loss"):
        truth, sizes, count = truth_of(loans, metric, close), (1000, 1400, 2000), samples * 3 // 10
        drawn = (draw(loans, "rows", 1000, np.random.default_rng(seed)) for seed in range(10 * count))
        wanted = np.quantile([student(sample, metric, close)[1] for sample in drawn], 0.8) - truth
        ours = [
            np.quantile([*limits("loans", metric, close, rows, 10_000, count)], 0.8) - truth for rows in sizes
        ]
        slope, offset = np.polyfit(np.log(ours), np.log(sizes), 1)
        price = np.exp(offset + slope * np.log(wanted)) / 1000
        yield f"Close `loans` models, {metric}, 10,000 unlabelled rows: labels over the paired t's", price
    broken = versus("y_pred", "broken") | {"task": "regression"}
    truth = truth_of(load(folder, "deliveries"), "mae", broken)
    highs = np.array([*limits("deliveries", "mae", broken, 100, 5000, samples)])
    yield (
        "The broken `deliveries` model passes wrongly, on 100 labels and 5,000 unlabelled rows",
        np.mean(highs < truth),
    )


def speed(folder, samples):
    pool = draw(load(folder, "part_time"), "rows", 10_000_000, np.random.default_rng(0))
    del pool["y_true"]
    booteval.choose_rows(
        {name: column[:1000] for name, column in pool.items()}, budget=10, **versus("y_score")
    )
    start = time.process_time()
    booteval.choose_rows(pool, budget=1000, **versus("y_score"))
    yield (
        "Processor seconds to choose 1,000 of ten million rows, for six differences",
        time.process_time() - start,
    )


def main():
    studies = {study.__name__: study for study in (looks, advice, alarms, unlabelled, speed)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--samples", type=int, default=1000)
    parser.add_argument("--only", type=lambda names: names.split(","))
    arguments, rows = parser.parse_args(), []
    for name in arguments.only or studies:
        for what, measured in studies[name](arguments.folder, arguments.samples):
            rows.append({"study": name, "what": what, "measured": float(measured)})
            print(what, round(measured, 4), flush=True)
    if not arguments.only:
        pl.DataFrame(rows).write_csv(Path(__file__).parent / "results/looks.csv", float_precision=4)


if __name__ == "__main__":
    main()
