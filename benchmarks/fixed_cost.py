"""The processor time that a small job costs each part of the service, from its request to its downloads.

    python -m benchmarks.fixed_cost [--jobs N] [--no-record]
    python -m benchmarks.fixed_cost --against CHECKOUT   # the wait, beside that of another checkout's .venv

It reads Linux's scheduler statistics, so other work on the machine disturbs it far less than a stopwatch.
`engine_ms` is the same job as a local call, and `others_ms` is mostly upkeep that goes on without any job.
"""

import argparse
import statistics
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import polars as pl

import booteval
from benchmarks.speed import timing
from tests import harness

RESULTS = Path(__file__).parent / "results" / "fixed_cost.csv"
PARTS = {
    "api": ("api",),
    "redis": ("redis",),
    "pool": ("pool", "short"),
    "others": ("worker", "node", "calls"),
}
WARM_UP_JOBS = 20
PAUSE_SECONDS = 0.003
"""Lets the downloads be stored, so that no job waits for the one before."""


def processor_seconds(processes):
    files = (file for process in processes for file in Path(f"/proc/{process.pid}/task").glob("*/schedstat"))
    return sum(int(file.read_text().split()[0]) for file in files) / 1e9


def measure(service, http, fields, jobs):
    """Milliseconds per job."""
    for seed in range(WARM_UP_JOBS):
        http.job(fields | {"seed": seed})
    parts = {name: service.parts(*members) for name, members in PARTS.items()}
    before = {name: processor_seconds(processes) for name, processes in parts.items()}
    waits = []
    for seed in range(jobs):
        waits.append(timing.once(partial(http.job, fields | {"seed": seed})))
        time.sleep(PAUSE_SECONDS)
    spent = {name: (processor_seconds(parts[name]) - before[name]) / jobs for name in parts}
    spent |= {"all": sum(spent.values()), "median_wait": statistics.median(waits), "least_wait": min(waits)}
    return {f"{name}_ms": round(1000 * seconds, 2) for name, seconds in spent.items()}


def engine_milliseconds(data, fields, jobs):
    """The same job as a call in this process."""
    booteval.evaluate(data, **fields)
    started = time.process_time()
    for seed in range(jobs):
        booteval.evaluate(data, seed=seed, **fields)
    return round(1000 * (time.process_time() - started) / jobs, 2)


def compare(checkout, jobs):
    """Print each job's median wait here and there. The two services take turns, job by job."""
    commands = (harness.BOOTEVAL, (checkout.absolute() / ".venv/bin/python", "-m", "booteval_cli"))
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        services = [
            stack.enter_context(harness.serve(folder / str(place), booteval=command))
            for place, command in enumerate(commands)
        ]
        for (work, ours, _), (_, theirs, _) in zip(*map(works, services), strict=True):
            turns = [
                (timing.Http(s.url), fields, []) for s, fields in zip(services, (ours, theirs), strict=True)
            ]
            for seed in range(WARM_UP_JOBS + jobs):
                for http, fields, waits in turns:
                    waits.append(timing.once(partial(http.job, fields | {"seed": seed})))
                    time.sleep(PAUSE_SECONDS)
            here, there = (1000 * statistics.median(waits[WARM_UP_JOBS:]) for *_, waits in turns)
            print(f"{work}: {here:.2f} ms here, {there:.2f} ms there, ratio {here / there:.2f}", flush=True)


def works(service):
    """Each job's name, its request, and its table."""
    inline, uploaded = harness.small_job()["data"], harness.scores(100_000)
    with harness.Caller(service.url) as caller:
        dataset = caller.upload(uploaded)
    fields = {"method": "percentile", "n_resamples": 10_000}
    table = pl.read_parquet(uploaded)[:, :2]
    return [
        ("accuracy, 500 inline rows", fields | {"metrics": ["accuracy"], "data": inline}, inline),
        ("F1, 100,000 uploaded rows", fields | {"metrics": ["f1"], "dataset": dataset}, table),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--jobs", type=int, default=300)
    parser.add_argument("--no-record", action="store_true", help="only print the figures")
    parser.add_argument("--against", type=Path, metavar="CHECKOUT", help="compare waits, and record nothing")
    arguments, rows = parser.parse_args(), []
    if arguments.against:
        compare(arguments.against, arguments.jobs)
        return
    with tempfile.TemporaryDirectory() as folder, harness.serve(folder) as service:
        for work, request, data in works(service):
            figures = measure(service, timing.Http(service.url), request, arguments.jobs)
            fields = {name: value for name, value in request.items() if name not in ("data", "dataset")}
            rows.append({"work": work, **figures, "engine_ms": engine_milliseconds(data, fields, 50)})
            print(*(f"{name}={value}" for name, value in rows[-1].items()), sep="  ", flush=True)
    if not arguments.no_record:
        pl.DataFrame(rows).write_csv(RESULTS)


if __name__ == "__main__":
    main()
