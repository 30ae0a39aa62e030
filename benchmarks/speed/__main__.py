"""Time the running service, the Python functions and the command line beside the peers.

    python -m benchmarks.speed [targets] [costs] [wide] [commands] [growth] [start] [--only TEXT]

Without `--only`, each part rewrites its table in benchmarks/results.
"""

import argparse
import gzip
import os
import subprocess
import sys
import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import booteval
from benchmarks.speed import timing
from benchmarks.speed.timing import table
from benchmarks.speed.works import WIDE, WORKS
from booteval.api.warmup import warm_up
from tests import harness

RESULTS = Path(__file__).parents[1] / "results"
SIZES = (100, 10_000, 1_000_000)
TARGETS = [
    ("F1", 100_000, 300),
    ("ROC AUC", 100_000, 80),
    ("MSE", 100_000, 3),
    ("accuracy, inline", 500, 15),
    ("RMSE, stationary blocks", 10_000, 10),
    ("RMSE, circular blocks", 10_000, 10),
    ("RMSE, clusters", 10_000, 10),
    ("RMSE, clusters, against a peer that sums them first", 10_000, 10),
    ("five metrics on ten slices", 10_000, 100),
    (".632+, tutorial data", 100, 100),
    (".632+, breast cancer, scaler and logistic", 569, 20),
    (".632+, breast cancer, tree", 569, 4),
    (".632+, breast cancer, forest", 569, 0.87),
]
FORMATS = {
    "csv": pl.DataFrame.write_csv,
    "csv.gz": lambda frame, path: path.write_bytes(gzip.compress(frame.write_csv().encode(), 1)),
    "json": pl.DataFrame.write_json,
    "jsonl": pl.DataFrame.write_ndjson,
    "parquet": pl.DataFrame.write_parquet,
    "arrow": pl.DataFrame.write_ipc,
    "npz": lambda frame, path: np.savez(path, **{column.name: column.to_numpy() for column in frame}),
    "xlsx": pl.DataFrame.write_excel,
}


def resamples_for(work, rows):
    """The defaults, but for fits on a million rows."""
    if work.fits:
        return 1000 if rows <= 100_000 else 64
    return 10_000 if rows <= 100_000 else 2000


class Bench:
    """Each part yields the rows of a table."""

    def __init__(self, folder, url, only):
        self.folder, self.http, self.peers, self.only = folder, timing.Http(url), timing.Peers(), only
        self._uploads = {}

    def file(self, name, rows, ending="parquet"):
        path = self.folder / f"{name}-{rows}.{ending}"
        if not path.exists():
            FORMATS[ending](pl.DataFrame(table(name, rows)), path)
        return path

    def over_http(self, name, rows, fields):
        if (name, rows) not in self._uploads:
            self._uploads[name, rows] = self.http.upload(self.file(name, rows))
        return self.http.time(fields | {"dataset": self._uploads[name, rows]})

    def targets(self):
        for name, rows, target in (entry for entry in TARGETS if self.only in entry[0]):
            work = WORKS[name]
            fields = work.fields | {"n_resamples": resamples_for(work, rows)}
            theirs, _, peer = self.peers.fastest(name, rows, fields["n_resamples"])
            if "inline" in name:
                inline = {column: table(work.table, rows)[column].tolist() for column in ("y_true", "y_pred")}
                ours = self.http.time(fields | {"data": inline})
            else:
                ours = self.over_http(work.table, rows, fields)
            times = {"ours_ms": 1000 * ours, "peer_ms": 1000 * theirs}
            yield {
                "work": name,
                "rows": rows,
                "peer": peer,
                **times,
                "ratio": theirs / ours,
                "target": target,
            }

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
                3,
            )

    def wide(self):
        for rows in SIZES:
            for name, work in (entry for entry in WIDE.items() if self.only in f"{entry[0]} {rows} rows"):
                fields = work.fields | {"n_resamples": resamples_for(work, rows)}
                theirs, _, peer = self.peers.fastest(name, rows, fields["n_resamples"])
                used = table(work.table, rows)
                python, http = timing.in_python(used, fields), self.over_http(work.table, rows, fields)
                times = {"python_ms": 1000 * python, "http_ms": 1000 * http, "peer_ms": 1000 * theirs}
                ratios = {"python_ratio": theirs / python, "http_ratio": theirs / http}
                yield {"work": name, "rows": rows, "peer": peer, **times, **ratios}

    def commands(self):
        """The command line against a script that reads the file and calls the peer; and each format's upload."""
        cases = [("MSE", ending) for ending in FORMATS]
        cases += [(name, "csv") for name in ("F1", "ROC AUC", "RMSE, stationary blocks", "out-of-bag, ridge")]
        for rows in SIZES:
            peers = {}
            for name, ending in (case for case in cases if self.only in f"{case[0]} {case[1]} {rows} rows"):
                if ending == "xlsx" and rows > 100_000:  # writing such a workbook takes minutes
                    continue
                work, file = WORKS[name], self.file(WORKS[name].table, rows, ending)
                fields = work.fields | {"n_resamples": resamples_for(work, rows)}
                if name not in peers:
                    peers[name] = self.peers.fastest(name, rows, fields["n_resamples"])
                _, per_resample, peer = peers[name]
                theirs = timing.peer_script(file, name, peer, fields["n_resamples"], per_resample)
                ours, upload = (
                    timing.command_line(file, fields),
                    timing.once(lambda file=file: self.http.upload(file)),
                )
                times = {"ours_ms": 1000 * ours, "peer_ms": 1000 * theirs, "upload_ms": 1000 * upload}
                yield {
                    "work": name,
                    "format": ending,
                    "rows": rows,
                    "peer": peer,
                    **times,
                    "ratio": theirs / ours,
                }

    def growth(self):
        """Ten times the rows, at 2,000 resamples, in Python."""
        for name, metric in (("rare", "accuracy"), ("rare", "roc_auc"), ("regression", "rmse")):
            before = None
            for rows in (10_000, 100_000, 1_000_000, 10_000_000):
                fields = {"kind": "predictions", "metrics": [metric], "n_resamples": 2000}
                columns = table(name, rows)
                seconds = timing.in_python(columns, fields)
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
        file = self.file("binary", 1000, "csv")
        for label, options in (("", []), (" and its report", ["--report", self.folder / "report.html"])):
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


def rounded(value):
    return float(f"{value:.3g}") if isinstance(value, float) else value


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "parts", nargs="*", default=["targets", "costs", "wide", "commands", "growth", "start"]
    )
    parser.add_argument("--only", default="", help="time only the cells whose name holds this text")
    arguments = parser.parse_args()
    warm_up()
    with (
        tempfile.TemporaryDirectory() as folder,
        harness.serve(Path(folder, "data"), os.cpu_count()) as service,
    ):
        bench = Bench(Path(folder), service.url, arguments.only)
        try:
            for part in arguments.parts:
                rows = []
                for row in getattr(bench, part)():
                    rows.append({key: rounded(value) for key, value in row.items()})
                    print(*(f"{key}={value}" for key, value in rows[-1].items()), sep="  ", flush=True)
                if not arguments.only:
                    pl.DataFrame(rows, infer_schema_length=None).write_csv(RESULTS / f"speed_{part}.csv")
        finally:
            bench.peers.close()


if __name__ == "__main__":
    main()
