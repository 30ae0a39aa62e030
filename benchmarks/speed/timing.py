"""Stopwatches for each interface, and for a peer."""

import json
import multiprocessing
import statistics
import subprocess
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import lru_cache
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

from benchmarks.speed import data
from benchmarks.speed.works import WORKS

PEER_SECONDS = 0.5
table = lru_cache(maxsize=3)(data.make)


def once(action):
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def typical(action, seconds=0.3):
    """The median time of at least one run after a first; a first run of over 1.5 s stands alone."""
    first = once(action)
    if first > 1.5:
        return first
    return statistics.median(once(action) for _ in range(max(1, min(round(seconds / first), 101))))


def _time_peer(work, peer, rows, resamples, most):
    """(seconds for all resamples, seconds per resample). A slow peer runs two smaller counts, and is scaled."""
    warnings.simplefilter("ignore")
    function, columns = WORKS[work].peers[peer], table(WORKS[work].table, rows)
    function(table(WORKS[work].table, min(rows, 1000)), 4)
    few, few_seconds = 2, once(lambda: function(columns, 2))
    if few_seconds < 2:  # a stall in one short run would be multiplied
        few_seconds = min(few_seconds, once(lambda: function(columns, 2)))
    count = resamples if WORKS[work].peer_in_full else 6 if few_seconds < 2 else 4
    while True:
        seconds = once(lambda count=count: function(columns, count))
        if count == resamples:
            seconds = (
                min(seconds, typical(lambda: function(columns, resamples))) if seconds < 0.5 else seconds
            )
            return seconds, seconds / resamples
        if count >= most or few_seconds >= 2 or seconds > max(PEER_SECONDS, 1.7 * few_seconds):
            seconds = (
                min(seconds, once(lambda count=count: function(columns, count))) if seconds < 2 else seconds
            )
            slope = (seconds - few_seconds) / (count - few)
            return seconds + slope * (resamples - count), slope
        count = min(count * (2 if seconds > PEER_SECONDS / 3 else 4), resamples)


class Peers:
    """Times peers in a process of their own, since some crash on large inputs."""

    def __init__(self):
        self._pool = None

    def fastest(self, work, rows, resamples):
        """(seconds, seconds per resample, name) of the fastest peer that survives."""
        found = []
        for peer in WORKS[work].peers:
            for most in (resamples, 1000, 200):
                self._pool = self._pool or ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
                try:
                    found.append(
                        (*self._pool.submit(_time_peer, work, peer, rows, resamples, most).result(), peer)
                    )
                    break
                except BrokenProcessPool:
                    self._pool = None
                    print(f"{peer} crashed on {work}, {rows} rows; trying fewer resamples", file=sys.stderr)
        return min(found)

    def close(self):
        if self._pool:
            self._pool.shutdown()


def in_python(columns, fields):
    import booteval

    function = booteval.out_of_bag if fields["kind"] == "out_of_bag" else booteval.evaluate
    return typical(lambda: function(columns, **fields))


class Http:
    """One kept-alive connection. A job is timed from its request to its parsed result."""

    def __init__(self, url):
        self._connection = HTTPConnection(urlsplit(url).netloc, timeout=120)

    def call(self, method, path, body=None, **headers):
        self._connection.request(method, path, body, {"Prefer": "wait=60", **headers})
        answer = self._connection.getresponse()
        content = answer.read()
        assert answer.status < 300, content
        return content

    def upload(self, path):
        self._connection.close()  # the server may have closed it while a peer ran
        return json.loads(self.call("POST", "/v1/datasets", Path(path).read_bytes()))["id"]

    def job(self, fields):
        job = json.loads(
            self.call("POST", "/v1/jobs", json.dumps(fields), **{"Content-Type": "application/json"})
        )
        while not job["done"]:
            job = json.loads(self.call("GET", f"/v1/jobs/{job['id']}"))
        assert job["status"] == "succeeded", job["error"]
        return job

    def time(self, fields):
        """Each run has its own seed, so nothing but the dataset can come from a cache."""
        self._connection.close()
        seeds = iter(range(10**6))
        return typical(lambda: self.job(fields | {"seed": next(seeds)}))


def command_line(file, fields, *options):
    spec = Path(file).with_name("spec.json")
    spec.write_text(json.dumps(fields))
    command = [
        Path(sys.executable).with_name("booteval"),
        "out-of-bag" if "estimator" in fields else "evaluate",
    ]
    return _process(*command, file, "--spec", spec, "--json", *options)


def peer_script(file, work, peer, resamples, per_resample):
    """The script runs as many resamples as fit in a moment, and the rest are added at their measured cost."""
    count = min(resamples, 200, max(2, round(PEER_SECONDS / per_resample)))
    seconds = _process(sys.executable, "-m", "benchmarks.speed.peers", file, work, peer, count)
    return seconds + per_resample * (resamples - count)


def _process(*command):
    words = [str(word) for word in command]
    return min(once(lambda: subprocess.run(words, check=True, capture_output=True)) for _ in range(2))
