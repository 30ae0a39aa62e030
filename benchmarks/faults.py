"""Mixed jobs under random faults: none may be lost or stuck, and every result must be the undisturbed one.

python -m benchmarks.faults [--kills 1000] [--burst 10] [--seed 0]

Faults come in bursts, so that most of them hit a service that is still recovering. Each burst is a SIGKILL
of random parts, with torn writes and stopped processes among them. A tenth of the bursts run on a primary and
a replica, which also swap their roles. The figures go to results/faults.csv.
"""

import argparse
import csv
import os
import random
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import httpx
import psutil

from tests.harness import Caller, alive, journal, redis_pair, rmse_job, scores, serve, small_job, wait_for

KILLS = {"pool": 4, "redis": 2, "torn": 2, "api": 2, "worker": 1, "everything": 0.3}
KILLS_BESIDE_A_PAIR = {"pool": 3, "api": 2}
POOL_KILLS = 2
"""In one burst. A third on the same unit would rightly fail its job, so the rest go to the calls process."""
STOPPABLE = ("pool", "pool", "worker", "api", "redis")
JOBS_PER_BURST = 10
STUCK_SECONDS = 120
RESULTS = Path(__file__).with_name("results") / "faults.csv"


def mixed_jobs(api, count):
    """Of each ten jobs, five are inline, two are one chunk of an upload, and three are many chunks."""
    large, small = api.upload(scores(100_000)), api.upload(scores(200))
    tree = {"kind": "out_of_bag", "target": "y_true", "estimator": {"type": "DecisionTreeClassifier"}}
    kinds = [
        rmse_job(large, 16_000),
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


def submit(api, body, key):
    answer = insist(lambda: api.post("/v1/jobs", json=body, headers={"Idempotency-Key": key}))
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


class Faults:
    """What is done to a service, and the count of it."""

    def __init__(self, service, rng, counts):
        self.service, self.rng, self.counts, self.doomed = service, rng, counts, []

    def _victim(self, part):
        try:
            return self.rng.choice(wait_for(lambda: self.service.parts(part), STUCK_SECONDS))
        except AssertionError:
            sys.exit(f"The part '{part}' did not come back:\n{self.service.log.read_text()[-4000:]}")

    def kill(self, kind):
        if kind == "everything":
            self.doomed += self.service.descendants()
            self.service.process.kill()
            self.service.process.wait()
            self.service.start()
        else:
            victim = self._victim("redis" if kind == "torn" else kind)
            try:
                self.doomed += victim.children(recursive=True)
                if kind == "torn":
                    self._tear(victim)
                victim.kill()
            except psutil.NoSuchProcess:
                return self.kill(kind)
            wait_for(lambda: not alive(victim))
        self.counts[f"kills: {kind}"] += 1
        return None

    def _tear(self, storage):
        """Cut into the last write, though Redis has confirmed it. Only a job's acceptance is spared."""
        storage.suspend()
        wait_for(
            lambda: storage.status() != psutil.STATUS_RUNNING and storage.status() != psutil.STATUS_DISK_SLEEP
        )
        with journal(self.service.log.parent).open("r+b") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - 2**16))
            tail = file.read()
            start = tail.rfind(b"*1\r\n$5\r\nMULTI")
            last = tail[start:]
            if start < 0 or not tail.endswith(b"EXEC\r\n"):  # it may be torn already
                return
            if b"queued" in last:
                file.write(last[: len(last) // 2])
            else:
                file.truncate(file.tell() - self.rng.choice([26, self.rng.randrange(1, len(last))]))

    def stop(self, part):
        with suppress(psutil.NoSuchProcess):
            victim = self._victim(part)
            victim.suspend()
            self.doomed.append(victim)
            self.counts["stopped processes"] += 1


def run(folder, env, bursts, fail_over, rng, counts):
    """Each burst is a list of kills. Gives the seconds from each one's last fault to the end of its jobs."""
    recoveries = []
    with serve(folder, env=env) as service, Caller(service.url) as api, ThreadPoolExecutor(4) as threads:
        faults = Faults(service, rng, counts)
        bodies = mixed_jobs(api, 3 * JOBS_PER_BURST)
        undisturbed = list(threads.map(api.result, bodies))
        accepted = {}
        for turn, burst in enumerate(bursts):
            batch = range(turn % 3 * JOBS_PER_BURST, (turn % 3 + 1) * JOBS_PER_BURST)
            # The burst begins while the longest job is being computed, and the others arrive during it.
            longest, batch = batch[0], batch[1:]
            submitted = [(longest, threads.submit(submit, api, bodies[longest], f"{turn}:{longest}"))]
            url = f"/v1/jobs/{submitted[0][1].result()}"
            wait_for(
                lambda url=url: insist(lambda: api.get(url)).json()["progress"]["completed"], STUCK_SECONDS
            )
            if turn % 2:
                faults.stop(rng.choice(STOPPABLE[:2] if fail_over else STOPPABLE))
            for step, kind in enumerate(burst):
                for number in batch[step :: len(burst)]:
                    submitted.append(
                        (number, threads.submit(submit, api, bodies[number], f"{turn}:{number}"))
                    )
                time.sleep(rng.uniform(0, 0.05))
                if fail_over and step % 5 == 1:
                    fail_over()
                    counts["failovers"] += 1
                faults.kill("calls" if kind == "pool" and burst[:step].count(kind) >= POOL_KILLS else kind)
            ended = time.monotonic()
            for number, job in submitted:
                accepted[job.result()] = undisturbed[number]
                counts[f"jobs {outcome(api, job.result(), undisturbed[number])}"] += 1
            recoveries.append(time.monotonic() - ended)
            print(f"burst {turn + 1} of {len(bursts)}: {recoveries[-1]:.1f} s", file=sys.stderr)
        with suppress(AssertionError):
            wait_for(lambda: not any(map(alive, faults.doomed)), 10)
        counts["orphans"] += sum(map(bool, map(alive, faults.doomed)))
        counts["jobs changed later"] += sum(outcome(api, *pair) != "equal" for pair in accepted.items())
        insist(lambda: api.get("/health/ready"))
        counts["jobs stored twice"] += max(0, len(listed(api)) - len(bodies) - len(accepted))
        counts["units run again"] += int(api.metric("retries_total"))
        counts["torn writes dropped"] += len(service.events("torn write"))
    return recoveries


def listed(api):
    page, jobs = {"next_cursor": None}, []
    while not jobs or page["next_cursor"]:
        cursor = {"cursor": page["next_cursor"]} if jobs else {}
        page = api.get("/v1/jobs", params={"limit": 200, **cursor}).json()
        jobs += page["items"]
    return jobs


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--burst", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--output", type=Path, default=RESULTS)
    options = parser.parse_args()
    rng = random.Random(options.seed)
    total = max(2, -(-options.kills // options.burst))
    beside_a_pair = max(1, total // 10)
    faults = (
        "jobs lost",
        "jobs stuck",
        "jobs different",
        "jobs changed later",
        "jobs stored twice",
        "orphans",
    )
    counts = Counter(dict.fromkeys(faults, 0))

    def bursts(number, kinds):
        return [rng.choices(list(kinds), list(kinds.values()), k=options.burst) for _ in range(number)]

    with tempfile.TemporaryDirectory() as folder:
        with redis_pair(folder) as (url, fail_over):
            env, planned = {"BOOTEVAL_REDIS_URL": url}, bursts(beside_a_pair, KILLS_BESIDE_A_PAIR)
            recoveries = run(Path(folder, "pair"), env, planned, fail_over, rng, counts)
        recoveries += run(
            Path(folder, "private"), {}, bursts(total - beside_a_pair, KILLS), None, rng, counts
        )

    figures = [("kills", total * options.burst), *sorted(counts.items())]
    figures.append(("most seconds from a burst to its jobs' end", round(max(recoveries), 1)))
    with options.output.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([("what", "figure"), *figures])
    for name, figure in figures:
        verdict = f"   target 0: {'MISSED' if figure else 'met'}" if name in faults else ""
        print(f"{name:<46}{figure:>7}{verdict}")
    return int(any(counts[name] for name in faults))


if __name__ == "__main__":
    sys.exit(main())
