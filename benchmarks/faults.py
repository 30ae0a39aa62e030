"""Mixed jobs under random SIGKILLs: none may be lost or stuck, and every result must be the undisturbed one.

python -m benchmarks.faults [--jobs 500] [--kills 50] [--seed 0]
"""

import argparse
import random
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import psutil

from tests.harness import Caller, alive, rmse_job, scores, serve, small_job, wait_for

KINDS = {"pool": 3, "redis": 2, "api": 2, "worker": 1.5, "everything": 1.5}
STUCK_SECONDS = 60
RESTART_SECONDS = 15


def mixed_jobs(api, count):
    """Of each ten jobs, five are inline, two are one chunk of an upload, and three are many chunks."""
    large, small = api.upload(scores(100_000)), api.upload(scores(200))
    tree = {"kind": "out_of_bag", "target": "y_true", "estimator": {"type": "DecisionTreeClassifier"}}
    kinds = [
        rmse_job(large, 8_000),
        {"dataset": large, "metrics": ["roc_auc"], "n_resamples": 2_000},
        {"dataset": small, "features": ["y_score", "amount"], "n_resamples": 100, **tree},
        *[{"dataset": large, "metrics": ["f1"]}] * 2,
        *[small_job()] * 5,
    ]
    return [kinds[number % len(kinds)] | {"seed": number} for number in range(count)]


def insist(send):
    """Repeat a request through outages, as a client would."""

    def attempt():
        with suppress(httpx.TransportError):
            answer = send()
            return answer.status_code != 503 and answer

    return wait_for(attempt, STUCK_SECONDS)


def submit(api, body):
    answer = insist(lambda: api.post("/v1/jobs", json=body, headers={"Idempotency-Key": str(body["seed"])}))
    return answer.raise_for_status().json()["id"]


def outcome(api, job_id, wanted):
    deadline = time.monotonic() + STUCK_SECONDS
    while time.monotonic() < deadline:
        answer = insist(lambda: api.get(f"/v1/jobs/{job_id}", headers={"Prefer": "wait=5"}))
        if answer.status_code == 404:
            return "lost"
        if answer.json()["done"]:
            return "equal" if answer.json()["result"] == wanted else "different"
    return "stuck"


def kill(service, kind, rng):
    """Kill one part, and return the processes that must go with it."""
    if kind == "everything":
        family = service.descendants()
        service.process.kill()
        service.process.wait()
        service.start()
        return family
    victim = rng.choice(wait_for(lambda: service.parts(*(["pool", "short"] if kind == "pool" else [kind]))))
    with suppress(psutil.NoSuchProcess):
        family = victim.children(recursive=True)
        victim.kill()
        return family
    return []


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=500)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng = random.Random(options.seed)
    kinds = [*KINDS, *rng.choices(list(KINDS), list(KINDS.values()), k=options.kills)][: options.kills]
    rng.shuffle(kinds)
    outcomes, recoveries, doomed = [], defaultdict(list), []

    with (
        tempfile.TemporaryDirectory() as folder,
        serve(folder) as service,
        Caller(service.url) as api,
        ThreadPoolExecutor(4) as threads,
    ):
        bodies = mixed_jobs(api, options.jobs)
        undisturbed = list(threads.map(api.result, bodies))
        for turn, kind in enumerate(kinds):
            batch = range(turn * options.jobs // len(kinds), (turn + 1) * options.jobs // len(kinds))
            submitted = [threads.submit(submit, api, bodies[number]) for number in batch]
            time.sleep(rng.uniform(0.01, 0.3))  # so that some kills fall among the submissions
            killed = time.monotonic()
            doomed += kill(service, kind, rng)
            outcomes += [
                outcome(api, job.result(), undisturbed[n]) for job, n in zip(submitted, batch, strict=True)
            ]
            recoveries[kind].append(time.monotonic() - killed)
            print(f"kill {turn + 1} of {len(kinds)}: {kind}, {recoveries[kind][-1]:.1f} s", file=sys.stderr)
        service.wait_until_ready()
        extra = api.metric("job_duration_seconds_count") - 2 * options.jobs
        retries = api.metric("retries_total")
        time.sleep(2)  # the last kill's processes may still be exiting
        orphans = sum(map(bool, map(alive, doomed)))

    print(f"{options.jobs} jobs, {len(kinds)} kills, {retries:.0f} units of work interrupted and run again")
    checks = [(f"Jobs {bad}", outcomes.count(bad), 0) for bad in ("lost", "stuck", "different")]
    checks += [("Jobs stored twice", extra, 0), ("Orphaned processes", orphans, 0)]
    for kind, seconds in recoveries.items():
        checks.append(
            (
                f"Most seconds from killing {kind} ({len(seconds)}×) to its jobs' end",
                max(seconds),
                RESTART_SECONDS,
            )
        )
    for name, figure, most in checks:
        print(f"{name:<62}{figure:>6.3g}   target ≤ {most:<3} {'met' if figure <= most else 'MISSED'}")
    return int(any(figure > most for _, figure, most in checks))


if __name__ == "__main__":
    sys.exit(main())
