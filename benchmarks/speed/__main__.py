"""Time the running service, the Python functions and the command line beside the peers.

    python -m benchmarks.speed [PART]... [--only TEXT]...

The parts are defaults, targets, features, costs, wide, commands, growth and start.

Each part writes its table cell by cell, so a run that is cut short, or is of some cells only, keeps the others.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np

import booteval
from benchmarks.speed import timing
from benchmarks.speed.inputs import given, paths, table
from benchmarks.speed.peer_timing import Peers
from benchmarks.speed.results import record
from benchmarks.speed.works import COMMANDS, WIDE, WORKS
from booteval.api.warmup import warm_up
from tests import harness

RESULTS = Path(__file__).parents[1] / "results"
SIZES = (100, 10_000, 1_000_000)
DEFAULTS = [
    ("MSE", 100_000, 60),
    ("MSE, all resamples", 1_000_000, 150),
    ("ROC AUC", 100_000, 1200),
    ("F1", 100_000, 400),
    ("accuracy, inline", 500, 25),
]
TARGETS = [
    ("RMSE, stationary blocks", 10_000, 10),
    ("RMSE, circular blocks", 10_000, 10),
    ("RMSE, clusters", 10_000, 10),
    ("RMSE, clusters, against a peer that sums them first", 10_000, 10),
    ("five metrics on ten slices, as a fairness audit", 10_000, 100),
    (".632+, tutorial data", 100, 100),
    (".632+, breast cancer, scaler and logistic", 569, 20),
    (".632+, breast cancer, tree", 569, 4),
    (".632+, breast cancer, forest", 569, 0.87),
]
FEATURES = [
    ("a ratio formula, against SciPy", 10_000, 10),
    ("a Python function", 1000, 1),
    ("a Python function", 10_000, 1),
    ("ratings from votes", 9000, 20),
    ("ratings from votes", 1_000_000, 200),
    ("BLEU, 20 words a segment", 2000, 8),
    ("WER, 20 words a segment", 2000, 2),
    ("nDCG@10, 100 documents a query", 700_000, 3),
    ("a decision curve, against dcurves", 700, 500),
    ("a decision curve, against dcurves", 100_000, 500),
    ("Harrell's C", 700, 100),
    ("Harrell's C", 100_000, 100),
    ("the best of 50 models", 700, 5),
    ("the best of 50 models", 100_000, 5),
    ("ROC AUC and its interval, against the value alone", 10_000_000, 1),
]
PARTS = ["defaults", "targets", "features", "costs", "wide", "commands", "growth", "start"]


class Bench:
    """Each part yields the rows of a table."""

    def __init__(self, folder, url, only):
        self.folder, self.http, self.peers, self.only = folder, timing.Http(url), Peers(folder), only
        self._uploads = {}

    def chosen(self, name, rows):
        return not self.only or any(text in f"{name}, {rows} rows" for text in self.only)

    def cells(self, works):
        for name, work in works.items():
            for rows in (min(size, work.most_rows) for size in SIZES):
                if self.chosen(name, rows):
                    yield name, work, rows

    def file(self, name, rows, form="Parquet"):
        return paths(self.folder, name, rows, form)["data"]

    def over_http(self, name, rows, fields):
        if (name, rows) not in self._uploads:
            self._uploads[name, rows] = self.http.upload(self.file(name, rows))
        return self.http.time(fields | {"dataset": self._uploads[name, rows]})

    def work_over_http(self, work, rows):
        """A work that starts from files pays for their upload too. No function can be sent."""
        if any(map(callable, work.fields.get("metrics", ()))):
            return None
        if not work.form:
            return self.over_http(work.table, rows, work.job(rows))
        for path in given(self.folder, work, 200).values():  # the parser imports its reader
            self.http.upload(path)
        files, ids = given(self.folder, work, rows), {}
        uploading = timing.once(
            lambda: ids.update({role: self.http.upload(path) for role, path in files.items()})
        )
        return uploading + self.http.time(timing.with_datasets(work.job(rows), ids))

    def work_in_python(self, work, rows):
        return timing.in_python(work.job(rows), given(self.folder, work, rows), bool(work.form))

    def _against_goals(self, goals, ours_of):
        for name, rows, target in (goal for goal in goals if self.chosen(*goal[:2])):
            theirs, ours = self.peers.fastest(name, rows), ours_of(name, rows)
            times = {"ours_ms": 1000 * ours, "peer_ms": 1000 * theirs.seconds, "ratio": theirs.seconds / ours}
            yield {"work": name, "rows": rows, "peer": theirs.peer, **times, "target": target}

    def defaults(self):
        """Over HTTP with the default method; and the same with `"bundles": false`."""

        def ours(name, rows, bundles=True):
            work = WORKS[name]
            fields = work.job(rows) | {"method": "auto"} | ({} if bundles else {"bundles": False})
            if "inline" not in name:
                return self.over_http(work.table, rows, fields)
            inline = {column: table(work.table, rows)[column].tolist() for column in ("y_true", "y_pred")}
            return self.http.time(fields | {"data": inline})

        for cell in self._against_goals(DEFAULTS, ours):
            yield cell | {"ratio_by_rows": cell["peer_ms"] / 1000 / ours(cell["work"], cell["rows"], False)}

    def targets(self):
        return self._against_goals(TARGETS, lambda name, rows: self.work_over_http(WORKS[name], rows))

    def features(self):
        return self._against_goals(FEATURES, lambda name, rows: self.work_in_python(WORKS[name], rows))

    def costs(self):
        """What one job costs against another, over HTTP at 100,000 rows."""

        def job(name, metrics, **fields):
            fields = {
                "kind": "predictions",
                "metrics": metrics and metrics.split(),
                "method": "auto",
            } | fields
            return self.over_http(name, 100_000, fields)

        def models(count, metric, role, column, **fields):
            return job(
                "ten_models", metric, models={f"m{k}": {role: f"{column}{k}"} for k in range(count)}, **fields
            )

        def cost(work, base, seconds, base_seconds, most):
            return {
                "work": work,
                "against": base,
                "ms": 1000 * seconds,
                "ratio": seconds / base_seconds,
                "at_most": most,
            }

        for name, metric in (("binary", "f1"), ("binary", "roc_auc"), ("regression", "mse")):
            plain = job(name, metric, method="percentile")
            for method in ("auto", "bca"):
                yield cost(f"{metric}, {method}", "percentile", job(name, metric, method=method), plain, 1.5)
        for name, slowest in (("binary", "roc_auc"), ("class_scores", "roc_auc_ovr"), ("regression", "r2")):
            yield cost(f"default metrics with {slowest}", "it alone", job(name, None), job(name, slowest), 3)
        auc = {count: models(count, "roc_auc", "y_score", "score") for count in (1, 10)}
        mse = {count: models(count, "mse", "y_pred", "forecast", y_true="amount") for count in (1, 10)}
        yield cost("roc_auc, ten models", "one model", auc[10], auc[1], 5)
        yield cost("mse, ten models", "one model", mse[10], mse[1], 5)
        labels = models(10, "accuracy precision recall f1", "y_pred", "label")
        yield cost("four label metrics, ten models", "roc_auc, ten models", labels, auc[10], 1)
        for name, metric in (("binary", "roc_auc"), ("designed", "mse")):
            yield cost(
                f"{metric}, 50 slices",
                "no slices",
                job(name, metric, slices=["region"]),
                job(name, metric),
                4,
            )

    def wide(self):
        for name, work, rows in self.cells(WIDE):
            theirs = self.peers.fastest(name, rows)
            ours = {"python": self.work_in_python(work, rows), "http": self.work_over_http(work, rows)}
            yield {
                "work": name,
                "rows": rows,
                "resamples": work.job(rows)["n_resamples"],
                "peer": theirs.peer,
                "peer_scaled": theirs.scaled,
                **{f"{way}_ms": seconds and 1000 * seconds for way, seconds in ours.items()},
                "peer_ms": 1000 * theirs.seconds,
                **{f"{way}_ratio": seconds and theirs.seconds / seconds for way, seconds in ours.items()},
            }

    def commands(self):
        """The command line against a script that reads the file and calls the peer."""
        for name, work, rows in self.cells(COMMANDS):
            file = given(self.folder, work, rows)["data"]
            theirs, ours = self.peers.script(name, rows, file), timing.command_line(file, work.job(rows))
            times = {"ours_ms": 1000 * ours, "peer_ms": 1000 * theirs.seconds, "ratio": theirs.seconds / ours}
            yield {"work": name, "rows": rows, "peer": theirs.peer, **times}

    def growth(self):
        """Ten times the rows, at 2,000 resamples, in Python."""
        for name, metric in (("rare", "accuracy"), ("rare", "roc_auc"), ("regression", "rmse")):
            before = None
            for rows in (10_000, 100_000, 1_000_000, 10_000_000):
                fields = {"kind": "predictions", "metrics": [metric], "n_resamples": 2000}
                columns = table(name, rows)
                seconds = timing.in_python(fields, columns)
                tracemalloc.start()
                booteval.evaluate(columns, **fields | {"n_resamples": 256 if rows > 10**6 else 2000})
                now = np.array([seconds, tracemalloc.get_traced_memory()[1]])
                tracemalloc.stop()
                time_ratio, memory_ratio = (None, None) if before is None else now / before
                sizes = {"ms": 1000 * now[0], "array_mib": now[1] / 2**20}
                yield {
                    "metric": metric,
                    "rows": rows,
                    **sizes,
                    "time_ratio": time_ratio,
                    "memory_ratio": memory_ratio,
                }
                before = now

    def start(self):
        """Starting up, and the report, which have no peer."""
        command = Path(sys.executable).with_name("booteval")
        help_seconds = timing.typical(
            lambda: subprocess.run([command, "--help"], check=True, capture_output=True)
        )
        yield {"work": "booteval --help", "ms": 1000 * help_seconds}
        file = self.file("binary", 1000, "CSV")
        for label, options in (
            (", label metrics", ["--metrics", "accuracy,precision,recall,f1"]),
            ("", []),
            (" and its report", ["--report", self.folder / "report.html"]),
        ):
            yield {
                "work": f"booteval evaluate on 1,000 rows{label}",
                "ms": 1000 * timing.command_line(file, {}, *options),
            }
        for rows in SIZES:
            fields = {
                "dataset": self.http.upload(self.file("binary", rows)),
                "curves": ["roc"],
                "slices": ["site"],
            }
            path = f"/v1/jobs/{self.http.job(fields)['id']}/report"
            seconds = timing.typical(lambda path=path: self.http.call("GET", path))
            yield {
                "work": f"a report of six metrics on ten slices over HTTP, {rows:,} rows",
                "ms": 1000 * seconds,
            }
        with harness.serve(self.folder / "second", os.cpu_count()) as service:
            times = np.median([restart(service) for _ in range(5)], axis=0)
        for work, index in (
            ("a second start", 0),
            ("the first job after it", 1),
            ("the tenth job after it", 10),
        ):
            yield {"work": work, "ms": 1000 * times[index]}


def restart(service):
    """The seconds until the service is ready again, and those of its first ten jobs."""
    service.stop()
    start = timing.once(lambda: (service.start(), service.wait_until_ready()))
    http = timing.Http(service.url)
    return [start, *(timing.once(partial(http.job, harness.small_job(seed=seed))) for seed in range(10))]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=PARTS)
    parser.add_argument(
        "--only",
        action="append",
        help="only the cells against a peer whose name, such as 'KS, 100 rows', holds this",
    )
    parser.add_argument("--results", type=Path, default=RESULTS, help="the folder for the tables")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}")
    warm_up()
    with (
        tempfile.TemporaryDirectory() as folder,
        harness.serve(Path(folder, "data"), os.cpu_count()) as service,
    ):
        bench = Bench(Path(folder), service.url, arguments.only)
        try:
            for part in arguments.parts:
                record(arguments.results / f"speed_{part}.csv", getattr(bench, part)(), not arguments.only)
        finally:
            bench.peers.close()


if __name__ == "__main__":
    main()
