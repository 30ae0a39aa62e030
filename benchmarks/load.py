"""The service under load: latency, long polls, memory, and scaling to a second worker.

python -m benchmarks.load [--scale 0.05] [latency] [upload] [polls] [growth] [large] [scaling]

The targets hold for a scale of 1; a smaller one only shows that the benchmark runs.
"""

import argparse
import asyncio
import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import polars as pl
import psutil
import redis.asyncio
from fastapi import FastAPI, Response

from booteval.resampling.independent import Rows
from tests import harness
from tests.harness import BOOTEVAL, Caller, rmse_job, scores, small_job, wait_for


def timed(action):
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def endless_job(api):
    return api.submit(rmse_job(api.upload(scores(500_000)), 1_000_000, bundles=False))["id"]


def latency(folder, scale):
    with harness.serve(folder, os.cpu_count()) as service, Caller(service.url) as api:
        long = endless_job(api)
        wait_for(lambda: api.job(long)["progress"]["completed"])
        times = [timed(lambda: api.result(small_job())) for _ in range(round(1000 * scale))]
        assert not api.job(long)["done"]
    yield (
        "p99 of a 500-row job while a long job fills every core, ms",
        1000 * np.quantile(times, 0.99),
        "<",
        100,
    )


def upload(folder, scale):
    block, file = pl.read_parquet(scores(100_000)), folder / "large.csv"
    with file.open("wb") as target:
        while target.tell() < 500e6 * scale:
            block.write_csv(target, include_header=not target.tell())
    with harness.serve(folder) as service, Caller(service.url) as api:
        job, times = api.submit(small_job(), wait=30)["id"], []
        command = ["curl", "-fsS", "-o", os.devnull, "-X", "POST", "-T", file, f"{service.url}/v1/datasets"]
        with subprocess.Popen(command) as sender:
            while sender.poll() is None:
                times.append(timed(lambda: api.job(job)))
                time.sleep(0.005)
        assert sender.returncode == 0
    yield (
        f"p99 of a poll during a {file.stat().st_size / 1e6:.0f} MB upload, ms",
        1000 * np.quantile(times, 0.99),
        "<",
        100,
    )


async def get(connection, path, headers=""):
    """One exchange on a bare socket, so that the client costs far less than the server."""
    reader, writer = connection
    writer.write(f"GET {path} HTTP/1.1\r\nHost: localhost\r\n{headers}\r\n".encode())
    head = await reader.readuntil(b"\r\n\r\n")
    assert head.startswith(b"HTTP/1.1 200"), head
    return await reader.readexactly(int(head.partition(b"content-length:")[2].split()[0]))


async def connect(url, count):
    return [await asyncio.open_connection("127.0.0.1", urlsplit(url).port) for _ in range(count)]


async def long_polls(api, count):
    job = endless_job(api)
    connections = await connect(str(api.base_url), count)
    polls = [asyncio.create_task(get(each, f"/v1/jobs/{job}", "Prefer: wait=60\r\n")) for each in connections]
    await asyncio.sleep(3)
    assert not any(poll.done() for poll in polls)
    api.post(f"/v1/jobs/{job}/cancel")
    done, _ = await asyncio.wait(polls, timeout=20)
    return sum(b'"status":"canceled"' in poll.result() for poll in done)


async def rate(url, path, seconds):
    async def poll(connection):
        count = 0
        while time.monotonic() < deadline:
            await get(connection, path)
            count += 1
        return count

    connections, deadline = await connect(url, 16), time.monotonic() + seconds
    return sum(await asyncio.gather(*map(poll, connections))) / seconds


def bare_app():
    """The yardstick: a FastAPI route with one Redis GET."""
    app, storage = FastAPI(), redis.asyncio.Redis.from_url(os.environ["BOOTEVAL_REDIS_URL"])

    @app.get("/{key}")
    async def read(key: str):
        return Response(await storage.get(key))

    return app


def polls(folder, scale):
    port, count = harness.free_port(), round(1000 * scale)
    bare = [sys.executable, "-m", "uvicorn", "--factory", "benchmarks.load:bare_app", "--port", port]
    bare += ["--no-access-log", "--app-dir", Path(__file__).parents[1]]
    with ExitStack() as stack:
        settings = {"BOOTEVAL_REDIS_URL": stack.enter_context(harness.redis_server(folder)).url}
        service = stack.enter_context(harness.serve(folder, env=settings))
        stack.enter_context(harness.run(bare, folder / "bare.log", settings))
        api = stack.enter_context(Caller(service.url))
        job = api.submit(small_job(), wait=30)
        with redis.Redis.from_url(settings["BOOTEVAL_REDIS_URL"]) as storage:
            storage.set("job", str(job))
        wait_for(lambda: harness.accepts(port))
        targets = [(service.url, f"/v1/jobs/{job['id']}"), (f"http://127.0.0.1:{port}", "/job")]
        ours, theirs = np.max(
            [[asyncio.run(rate(*to, max(0.5, 2 * scale))) for to in targets] for _ in range(3)], 0
        )
        yield f"Polls a second ({ours:.0f}) over a bare route's ({theirs:.0f})", ours / theirs, "≥", 0.5
        yield "Waiting long polls that got their answer", asyncio.run(long_polls(api, count)), "≥", count


def growth(folder, scale):
    with harness.serve(folder) as service, Caller(service.url) as api, ThreadPoolExecutor(3) as threads:

        def memory_after(jobs):
            for _ in threads.map(lambda seed: bool(api.result(small_job(seed=seed))), range(jobs)):
                pass
            return np.array(
                [part.memory_info().rss for part in service.parts("api", "worker", "pool", "short")]
            )

        before, count = memory_after(100), round(10_000 * scale)
        most = 100 * max(memory_after(count) / before - 1)
    yield f"Most growth of an API or worker process over {count:,} small jobs, %", most, "<", 10


def large(folder, scale):
    rows, peak = round(10_000_000 * scale), 0
    with harness.serve(folder) as service, Caller(service.url) as api, ThreadPoolExecutor(1) as thread:

        def run_all():
            dataset = api.upload(scores(rows))
            print(f"upload of {rows:,} rows: {peak / 1e9:.2f} GB")
            jobs = [{"metrics": ["accuracy"]}, {"metrics": ["roc_auc"]}]
            for fields in [*jobs, {"metrics": ["rmse"], "y_true": "amount", "y_pred": "forecast"}]:
                started, job = time.monotonic(), api.submit({"dataset": dataset, **fields})
                while not job["done"]:
                    job = api.job(job["id"], wait=60)
                assert job["status"] == "succeeded", job
                print(
                    f"{fields['metrics'][0]}: {time.monotonic() - started:.1f} s, {peak / 1e9:.2f} GB so far"
                )

        running = thread.submit(run_all)
        while not running.done():
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, *(process.memory_info().rss for process in service.descendants()))
            time.sleep(0.02)
        running.result()
    yield f"Most memory of any process on {rows:,} rows, GB", peak / 1e9, "<", 2


def scaling(folder, scale):
    url, seconds = f"http://127.0.0.1:{harness.free_port()}", {40_000: [], 400_000: []}
    with ExitStack() as stack:
        storage = stack.enter_context(
            harness.redis_server(folder, "--appendonly", "yes", "--appendfsync", "always")
        )
        settings = {"BOOTEVAL_REDIS_URL": storage.url}
        stack.enter_context(
            harness.run([*BOOTEVAL, "api", "--port", urlsplit(url).port], folder / "api.log", settings)
        )
        api = stack.enter_context(Caller(url))
        for count in (1, 2):
            stack.enter_context(
                harness.run([*BOOTEVAL, "worker", "--workers", 1], folder / f"{count}.log", settings)
            )
            wait_for(lambda count=count: harness.is_ready(url) and api.metric("live_workers") == count, 300)
            for rows, times in seconds.items():
                body = rmse_job(api.upload(scores(rows)), round(3e10 / rows * scale), bundles=False)
                times.append(min(timed(lambda body=body: api.result(body)) for _ in range(2)))
    for rows, (one, two) in seconds.items():
        yield f"Speed of two workers ({two:.1f} s) over one ({one:.1f} s), {rows:,} rows", one / two, "≥", 1.8
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        list(pool.map(bare_draws, [1, 1]))
        one, two = (max(pool.map(bare_draws, [round(300 * scale)] * count)) for count in (1, 2))
    print(f"For comparison, two bare processes that draw counts for 400,000 rows: {2 * one / two:.2f}")


def bare_draws(batches):
    rng = np.random.default_rng(0)
    return timed(lambda: [Rows(400_000).draw(rng, 64).size for _ in range(batches)])


def main():
    parts = {part.__name__: part for part in (latency, upload, polls, growth, large, scaling)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--scale", type=float, default=1.0)
    options = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_NOFILE, (4096, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    missed, figures = False, []
    for name in options.parts:
        with tempfile.TemporaryDirectory() as folder:
            for what, figure, relation, target in parts[name](Path(folder), options.scale):
                met = figure < target if relation == "<" else figure >= target
                missed |= not met
                figures.append((what, float(f"{figure:.3g}"), f"{relation} {target:,}"))
                print(
                    f"{what:<70}{figure:>8.4g}   target {relation} {target:<5}{'met' if met else 'MISSED'}",
                    flush=True,
                )
    if options.scale == 1 and options.parts == list(parts):
        found = pl.DataFrame(figures, ["what", "measured", "goal"], orient="row")
        found.write_csv(Path(__file__).parent / "results/load.csv")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
