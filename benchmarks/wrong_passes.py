"""How often a gate that is set just beyond the truth passes, on samples of real predictions.

    python -m benchmarks.wrong_passes FOLDER [--samples 2000] [--only NAME,NAME] [--seed 0]

FOLDER holds a Parquet file per population and `cases.jsonl`. A full run writes results/wrong_passes.csv.
Finished cases are kept in benchmarks/.work/wrong_passes. Delete that folder after changing the engine.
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
from booteval.metrics.registry import resolve

TUNED_ON = {"diamonds", "games", "judge", "ratings", "species", "turnaround", "wages"}
RESAMPLES = 1000
WORK = Path(__file__).parent / ".work/wrong_passes"


def draw(population, case, rng):
    """One sample's columns."""
    rows, size = len(next(iter(population.values()))), case["size"]
    if case["draw"] in ("rows", "window"):
        chosen = (
            rng.integers(rows, size=size)
            if case["draw"] == "rows"
            else (rng.integers(rows) + np.arange(size)) % rows
        )
        return {name: column[chosen] for name, column in population.items()}
    cluster = population[case["draw"]]
    members = [np.flatnonzero(cluster == drawn) for drawn in rng.choice(np.unique(cluster), size)]
    order = rng.permutation(sum(map(len, members)))
    sample = {name: column[np.concatenate(members)[order]] for name, column in population.items()}
    return sample | {case["draw"]: np.repeat(np.arange(size), list(map(len, members)))[order]}


def rule_for(case):
    """The rule that the population itself just fails."""
    truth, higher = case["truth"], case["fields"].get("better", resolve(case["metric"]).direction) == "higher"
    step = 1e-9 * abs(truth)
    if "models" in case["fields"]:
        return {"metric": case["metric"], "versus_baseline": "not_worse", "margin": abs(truth) - step}
    return {"metric": case["metric"], **({"at_least": truth + step} if higher else {"at_most": truth - step})}


def kept(folder, samples, seed, case):
    """A case's row, which is kept on disk so that a stopped run resumes."""
    path = WORK / f"{zlib.crc32(json.dumps([case, samples, seed]).encode()):08x}.json"
    if not path.exists():
        path.write_text(json.dumps(study(folder, samples, seed, case)))
    return json.loads(path.read_text())


def study(folder, samples, seed, case):
    """The shares of samples that pass wrongly, and that fail wrongly."""
    population = {c.name: c.to_numpy() for c in pl.read_parquet(folder / f"{case['population']}.parquet")}
    rng, verdicts = np.random.default_rng([seed, zlib.crc32(json.dumps(case).encode())]), []
    fields = case["fields"] | {
        "metrics": [case["metric"]],
        "gate": [rule_for(case)],
        "n_resamples": RESAMPLES,
    }
    for number in range(samples):
        try:
            verdicts.append(booteval.evaluate(draw(population, case, rng), seed=number, **fields).verdict)
        except booteval.InputError:
            verdicts.append("refused")
    stated = [name for name in ("cluster", "block", "weight", "range", "models") if name in case["fields"]]
    return {
        **{key: case[key] for key in ("population", "size", "metric", "heavy")},
        "stated": " ".join(stated),
        "tuned_on": case["population"] in TUNED_ON,
        "before": case["wrong_pass_before"],
        **{name: verdicts.count(name) / samples for name in ("pass", "fail", "refused")},
    }


def summarize(table):
    """A line for the cases that the default was tuned on, and for the others."""
    rows = []
    for (tuned, heavy), cases in table.sort("tuned_on", "heavy").group_by(
        "tuned_on", "heavy", maintain_order=True
    ):
        figures = (cases["pass"].mean(), cases["pass"].max(), cases["fail"].mean(), cases["fail"].max())
        names = ["tuned on" if tuned else "held out", "heavy" if heavy else "ordinary", len(cases)]
        rows.append([*names, *(f"{figure:.1%}" for figure in figures)])
    return ["Populations", "Loss", "Cases", "Wrong pass, mean", "Worst", "Wrong fail, mean", "Worst"], rows


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--samples", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--processes", type=int)
    parser.add_argument("--only", type=lambda names: names.split(","))
    arguments, rows = parser.parse_args(), []
    WORK.mkdir(parents=True, exist_ok=True)
    cases = map(json.loads, (arguments.folder / "cases.jsonl").read_text().splitlines())
    cases = [case for case in cases if not arguments.only or case["population"] in arguments.only]
    with ProcessPoolExecutor(arguments.processes, multiprocessing.get_context("spawn")) as pool:
        for row in pool.map(partial(kept, arguments.folder, arguments.samples, arguments.seed), cases):
            rows.append(row)
            print(*row.values(), flush=True)
    table = pl.DataFrame(rows)
    if not arguments.only:
        table.write_csv(Path(__file__).parent / "results/wrong_passes.csv")
    print(*summarize(table)[1], sep="\n")


if __name__ == "__main__":
    main()
