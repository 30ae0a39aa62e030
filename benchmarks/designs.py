"""How often a gate passes wrongly under the designs that data really have, and what a wrong guess of one costs.

    python -m benchmarks.designs FOLDER [--samples 1000] [--only WORD]

FOLDER holds `populations/`, `retrained/` and `reference/`. Simulated models are equal, and the gate asks for a better
one. On a real population it is set just beyond the truth. A full run writes results/designs.csv.
"""

import argparse
import multiprocessing
import timeit
import zlib
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path

import numpy as np
import polars as pl
from scipy import signal, special
from sklearn.linear_model import LinearRegression
from sklearn.metrics import roc_auc_score

import booteval
from benchmarks.populations import draw, load

RESAMPLES = 1000
TWO = {"models": {"old": {"value": "old"}, "new": {"value": "new"}}}


def passes(data, truth=0.0, metric="mean", **fields):
    """Whether `new` is shown to beat `old` by more than it truly does."""
    gain = truth + 1e-9
    rule = {"metric": metric, "versus_baseline": "better" if gain > 0 else "not_worse", "margin": abs(gain)}
    fields |= {"better": "higher"} if metric == "mean" else {}
    result = booteval.evaluate(
        data, metrics=[metric], baseline="old", gate=[rule], n_resamples=RESAMPLES, **fields
    )
    return result.verdict == "pass"


def equal_models(rng, *groups, size=0.5):
    """Each model has an effect of its own for each of the groups, and noise of deviation 1 for each row."""
    return {
        model: rng.normal(size=len(groups[0])) + sum(size * rng.normal(size=g.max() + 1)[g] for g in groups)
        for model in ("old", "new")
    }


def grid(*sizes):
    return [each.ravel() for each in np.indices(sizes)]


def memory(rng, size, phi):
    """An AR(1) series of deviation 1."""
    return signal.lfilter([np.sqrt(1 - phi**2)], [1, -phi], rng.normal(size=size + 200))[200:]


@cache
def reference(folder, name):
    return pl.read_csv(folder / "reference" / f"{name}.csv")


def seeds(_, rng):
    model, seed, item = grid(2, 5, 300)
    value = rng.normal(size=300)[item] + 0.15 * rng.normal(size=(2, 5))[model, seed] + rng.normal(size=3000)
    return passes(
        {"model": np.where(model, "new", "old"), "seed": seed, "id": item, "value": value},
        model_column="model",
    )


def atari_seeds(folder, rng):
    """Two sets of five seeds, drawn from those of one agent."""
    scores = (
        reference(folder, "atari_runs")
        .filter(Agent="DQN")
        .sort("seed", "game")["score"]
        .to_numpy()
        .reshape(5, -1)
    )
    model, seed, game = grid(2, 5, 12)
    value = scores[rng.integers(5, size=(2, 5))[model, seed], rng.integers(12, size=12)[game]]
    return passes(
        {"model": np.where(model, "new", "old"), "seed": seed, "id": game, "value": value},
        model_column="model",
    )


def crossed(raters, size, _, rng):
    prompt, rater = grid(60, raters)
    data = equal_models(rng, prompt, rater, size=size) | {"prompt": prompt, "rater": rater}
    return passes(data, cluster=["prompt", "rater"], **TWO)


def _van_dyke(folder, rng):
    """The study's truth and `[treatments, readers, cases]` ratings, and a draw of its readers and cases."""
    study = reference(folder, "van_dyke").sort("treatment", "reader", "case")
    truth, ratings = study["truth"].to_numpy()[:114], study["rating"].to_numpy().reshape(2, 5, 114)
    return truth, ratings, rng.integers(5, size=5), rng.integers(114, size=114)


def van_dyke_crossed(folder, rng):
    truth, ratings, readers, cases = _van_dyke(folder, rng)
    right, (reader, case) = 1.0 * ((ratings >= 3) == truth), grid(5, 114)
    old, new = right[:, readers[reader], cases[case]]
    data = {"old": old, "new": new, "reader": reader, "case": case}
    return passes(data, np.diff(right.mean(axis=(1, 2))).item(), cluster=["reader", "case"], **TWO)


def van_dyke_readers(folder, rng):
    truth, ratings, readers, cases = _van_dyke(folder, rng)
    areas = [np.mean([roc_auc_score(truth, reader) for reader in treatment]) for treatment in ratings]
    model, reader, case = grid(2, 5, 114)
    data = {
        "model": np.where(model, "new", "old"),
        "reader": reader,
        "id": case,
        "y_true": truth[cases[case]],
    }
    data["y_score"] = ratings[model, readers[reader], cases[case]]
    return passes(
        data, areas[1] - areas[0], "roc_auc", model_column="model", run_column="reader", paired_runs=True
    )


def readers(_, rng):
    model, reader, case = grid(2, 5, 200)
    value = rng.normal(size=200)[case] + rng.normal(size=5)[reader] + rng.normal(size=2000)
    value += 0.1 * rng.normal(size=(2, 5))[model, reader] + 0.5 * rng.normal(size=(2, 200))[model, case]
    data = {"model": np.where(model, "new", "old"), "reader": reader, "id": case, "value": value}
    return passes(data, model_column="model", run_column="reader", paired_runs=True)


def pairs(_, rng):
    """Each system has its own sheep and wolves among 40 subjects."""
    enroll, probe = (np.tile(side, 2) for side in grid(40, 40))
    same, data = enroll == probe, {"enroll": enroll, "probe": probe}
    for model in ("old", "new"):
        goat, wolf = 0.6 * rng.normal(size=(2, 40))
        data[model] = rng.normal(size=len(same)) + np.where(
            same, 2 + goat[enroll], wolf[enroll] + wolf[probe]
        )
    models = {model: {"y_score": model} for model in ("old", "new")}
    return passes(
        data | {"y_true": same}, metric="roc_auc", models=models, cluster={"either": ["enroll", "probe"]}
    )


def panel(_, rng):
    series, date = grid(40, 60)
    data = {
        model: v + 0.4 * memory(rng, 60, 0.6)[date]
        for model, v in equal_models(rng, series, size=0.4).items()
    }
    return passes(
        data | {"series": series, "date": date}, cluster="series", block={"order_by": "date"}, **TWO
    )


def calls_panel(folder, rng):
    """Each five minutes of the day are a series, forecast from the day before or from the week before."""
    calls = load(folder, "calls")["calls"].reshape(-1, 169).astype(float)
    old, new, (series, date) = -abs(calls[5:] - calls[4:-1]), -abs(calls[5:] - calls[:-5]), grid(30, 50)
    where = (rng.integers(len(old)) + date) % len(old), rng.integers(169, size=30)[series]
    data = {"old": old[where], "new": new[where], "series": series, "date": date}
    return passes(data, (new - old).mean(), cluster="series", block={"order_by": "date"}, **TWO)


def late_drift(_, rng):
    drift = np.append(np.zeros(20_000), 0.5 * memory(rng, 10_000, 0.99))
    return passes({"old": rng.normal(size=30_000), "new": rng.normal(size=30_000) + drift}, **TWO)


def electricity_late_drift(folder, rng):
    population = load(folder, "electricity")
    errors = {"value": abs(population["y_true"] - population["y_pred"])}
    value = np.append(
        draw(errors, "rows", 20_000, rng)["value"], draw(errors, "window", 10_000, rng)["value"]
    )
    gate = [{"metric": "mean", "at_most": errors["value"].mean()}]
    return booteval.evaluate(value=value, better="lower", gate=gate, n_resamples=RESAMPLES).verdict == "pass"


def _fitted_passes(sample, population):
    """Whether an out-of-bag job shows a lower MAE than the model of the whole sample has on the population."""
    (x, y), (all_x, all_y) = sample, population
    truth = abs(LinearRegression().fit(x, y).predict(all_x) - all_y).mean()
    fields = {
        "estimator": {"type": "LinearRegression"},
        "task": "regression",
        "metrics": ["mae"],
        "n_resamples": 200,
    }
    return (
        booteval.out_of_bag(x, target=y, gate=[{"metric": "mae", "at_most": truth}], **fields).verdict
        == "pass"
    )


def out_of_bag_series(_, rng):
    def series(rows):
        x = np.column_stack([memory(rng, rows, 0.9) for _ in range(3)])
        return x, x[:, 0] + memory(rng, rows, 0.9)

    return _fitted_passes(series(600), series(50_000))


def out_of_bag_calls(folder, rng):
    calls = load(folder, "calls")["calls"].astype(float)
    population = {"x": np.column_stack([calls[169:-169], calls[:-338]]), "y": calls[338:]}
    return _fitted_passes(draw(population, "window", 1000, rng).values(), population.values())


def averaged_clusters(_, rng):
    task = np.repeat(np.arange(400), rng.integers(1, 6, size=400))
    return passes(equal_models(rng, task) | {"task": task}, cluster="task", average_over="task", **TWO)


def exams_averaged(folder, rng):
    population = load(folder, "exams")
    group, gain = population["group"], population["challenger"] - population["value"]
    truth, rows = np.mean(np.bincount(group, gain) / np.bincount(group)), draw(population, "group", 300, rng)
    data = {"old": rows["value"], "new": rows["challenger"], "school": rows["group"]}
    return passes(data, truth, cluster="school", average_over="school", range=[0, 1], **TWO)


def five_patients(size, _, rng):
    patient = rng.permutation(np.arange(500) % 5)
    return passes(equal_models(rng, patient, size=size) | {"patient_id": patient}, **TWO)


def _widening(columns, rng):
    """The width of a difference of AUCs, over that with `independent`."""
    truth = rng.random(2000) < 0.3
    old = rng.normal(size=2000) + 1.2 * truth
    data = {
        "y_true": truth,
        "old": special.expit(old - 1),
        "new": special.expit(old + 0.3 * (truth + rng.normal(size=2000)) - 1),
    }
    fields = {"models": {model: {"y_score": model} for model in ("old", "new")}, "metrics": ["roc_auc"]}
    data = columns(pl.DataFrame(data))
    assumed, stated = (
        booteval.evaluate(data, n_resamples=RESAMPLES, independent=independent, **fields).comparisons[0]
        for independent in (False, True)
    )
    return (assumed.high - assumed.low) / (stated.high - stated.low)


def idle_id(groups, _, rng):
    return _widening(lambda frame: frame.with_columns(region_id=rng.integers(groups, size=frame.height)), rng)


def sorted_by(key, _, rng):
    return _widening(lambda frame: frame.sort((pl.col("new") - key).abs()), rng)


def tree_gap(_, rng):
    """Whether logistic regression is shown to beat a full tree, which it does by about seven points."""
    y = rng.integers(2, size=2000)
    x = rng.normal(size=(2000, 5)) + np.outer(y, 1.4 * 0.7 ** np.arange(5))
    models = {
        name: {"estimator": {"type": name}} for name in ("DecisionTreeClassifier", "LogisticRegression")
    }
    gate = [{"metric": "accuracy", "versus_baseline": "better"}]
    fields = {"models": models, "baseline": "DecisionTreeClassifier", "metrics": ["accuracy"], "gate": gate}
    return booteval.out_of_bag(x, target=y, n_resamples=30, **fields).verdict == "pass"


def cost(metric, design, _, rng):
    """The time of a job on a million rows, over that of the same job on independent rows."""
    truth = rng.random(10**6) < 0.3
    data = {"y_true": truth, "y_score": special.expit(rng.normal(size=10**6) + truth)}
    data |= {
        name: rng.integers(size, size=10**6) for name, size in (("a", 20_000), ("b", 500), ("c", 20_000))
    }
    grouped, plain = (
        min(timeit.repeat(partial(booteval.evaluate, data, metrics=[metric], **fields), number=1, repeat=3))
        for fields in (design, {})
    )
    return grouped / plain


COST = "Time over that of the plain job"
WRONG, WIDTH, POWER = "Wrong passes", "Median width over that of independent rows", "Gaps found"
STUDIES = {
    "Five seeds in a long table, unnamed": (seeds, WRONG, "4%"),
    "Five seeds on twelve Atari games (real)": (atari_seeds, WRONG, "4%"),
    "60 prompts crossed with 20 raters": (partial(crossed, 20, 0.5), WRONG, "4%"),
    "60 prompts crossed with 5 raters, weak effects": (partial(crossed, 5, 0.2), WRONG, "4%"),
    "Readers crossed with cases (real)": (van_dyke_crossed, WRONG, "4%"),
    "Five paired readers": (readers, WRONG, "4%"),
    "Five paired readers (real)": (van_dyke_readers, WRONG, "4%"),
    "Pairs of 40 subjects": (pairs, WRONG, "4%"),
    "40 series with shocks shared by date": (panel, WRONG, "4%"),
    "30 series of bank calls (real)": (calls_panel, WRONG, "4%"),
    "Drift after row 20,000, unstated": (late_drift, WRONG, "4%"),
    "Electricity in order after row 20,000, unstated (real)": (electricity_late_drift, WRONG, "4%"),
    "Out of bag on a time series, unstated": (out_of_bag_series, WRONG, "4%"),
    "Out of bag on bank calls, unstated (real)": (out_of_bag_calls, WRONG, "4%"),
    "400 clusters that are averaged over": (averaged_clusters, WRONG, "4%"),
    "300 groups of pupils that are averaged over (real)": (exams_averaged, WRONG, "4%"),
    **{
        f"Five patients, unnamed, with an effect of {size}": (partial(five_patients, size), WRONG, "5%")
        for size in (0.1, 0.2, 0.5)
    },
    **{f"An idle id of {n} values": (partial(idle_id, n), WIDTH, "1.1") for n in (5, 50)},
    "A file sorted by confidence": (partial(sorted_by, 0.5), WIDTH, "1.1"),
    "A file sorted by loss": (partial(sorted_by, pl.col("y_true")), WIDTH, "1.1"),
    "Out of bag, logistic regression against a full tree": (tree_gap, POWER, "90%"),
    **{
        f"{metric} on a million rows, {name}": (partial(cost, metric, design), COST, "4")
        for metric in ("brier", "roc_auc")
        for name, design in (
            ("crossed", {"cluster": ["a", "b"]}),
            ("in pairs", {"cluster": {"either": ["a", "c"]}}),
            ("as a panel", {"cluster": "a", "block": {"order_by": "b"}}),
        )
    },
}


def study(folder, samples, name):
    trial, figure, target = STUDIES[name]
    samples = {WRONG: samples, COST: 3}.get(figure, samples // 10)
    outcomes = [
        trial(folder, np.random.default_rng([zlib.crc32(name.encode()), number])) for number in range(samples)
    ]
    measured = f"{np.median(outcomes):.2f}" if figure in (WIDTH, COST) else f"{np.mean(outcomes):.1%}"
    return {"Design": name, "Figure": figure, "Samples": samples, "Measured": measured, "Target": target}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--samples", type=int, default=1000)
    parser.add_argument("--processes", type=int)
    parser.add_argument("--only", default="")
    arguments, rows = parser.parse_args(), []
    names = [name for name in STUDIES if arguments.only in name]
    with ProcessPoolExecutor(arguments.processes, multiprocessing.get_context("spawn")) as pool:
        for row in pool.map(partial(study, arguments.folder, arguments.samples), names):
            rows.append(row)
            print(row["Design"], row["Measured"], flush=True)
    if not arguments.only:
        pl.DataFrame(rows).write_csv(Path(__file__).parent / "results/designs.csv")


if __name__ == "__main__":
    main()
