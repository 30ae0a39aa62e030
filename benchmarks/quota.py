"""How many results the default quota holds, and that a small one holds while another key is served.

python -m benchmarks.quota [--jobs 45]

Each job has two models and ten slices. The figures go to results/quota.csv.
"""

import argparse
import csv
import io
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import redis

from booteval_service.private_redis import socket_path
from booteval_workers.runtime.settings import Settings
from tests.harness import Caller, serve, small_job

QUOTA = 100_000_000
WANTED_RESULTS = 40_000
RESULTS = Path(__file__).with_name("results") / "quota.csv"


def two_models(rows=5_000):
    rng = np.random.default_rng(0)
    truth = rng.integers(0, 2, rows)
    scores = {name: 1 / (1 + np.exp(0.5 - truth - rng.normal(size=rows))) for name in "ab"}
    buffer = io.BytesIO()
    pl.DataFrame({"y_true": truth, "region": rng.choice(list("abcdefghij"), rows), **scores}).write_parquet(
        buffer
    )
    return buffer.getvalue()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=45)
    jobs = parser.parse_args().jobs
    env = {"BOOTEVAL_API_KEYS": "ann:a,bob:b", "BOOTEVAL_MAX_STORED_BYTES": str(QUOTA)}
    env["BOOTEVAL_REDIS_MEMORY_BYTES"] = str(3 * QUOTA)
    with (
        tempfile.TemporaryDirectory() as folder,
        serve(folder, env=env) as service,
        Caller(service.url, "a") as ann,
        Caller(service.url, "b") as bob,
        redis.Redis(unix_socket_path=str(socket_path(Path(folder).resolve()))) as storage,
    ):
        models = {name: {"y_score": name} for name in "ab"}
        body = {"dataset": ann.upload(two_models()), "models": models, "slices": ["region"]}
        submitted = [ann.submit(body | {"seed": seed})["id"] for seed in range(jobs)]
        peak = failed = 0
        for job in submitted:
            while not (shown := ann.job(job, wait=0.05))["done"]:
                peak = max(peak, int(storage.hget("booteval:stored", "ann")))
            failed += shown["status"] != "succeeded"
            bob.result(small_job())
        charged = max(int(storage.hget(f"booteval:job:{job}", "bytes")) for job in submitted)
        held = Settings.model_construct().max_stored_bytes // charged
        figures = [
            ("jobs", jobs),
            ("jobs that failed", failed),
            ("quota", QUOTA),
            ("most bytes stored", peak),
            ("most bytes of Redis", storage.info("memory")["used_memory_peak"]),
            ("bytes of a job's JSON", len(ann.get(f"/v1/jobs/{job}").content)),
            ("bytes charged for it", charged),
            ("results in the default quota", held),
        ]
    with RESULTS.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([("what", "figure"), *figures])
    for name, figure in figures:
        print(f"{name:<30}{figure:>14,}")
    return int(failed or peak > QUOTA or held < WANTED_RESULTS)


if __name__ == "__main__":
    sys.exit(main())
