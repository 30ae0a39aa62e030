"""Stopwatches for each of booteval's interfaces."""

import json
import statistics
import subprocess
import sys
import time
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit


def once(action):
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def typical(action, seconds=0.15):
    """The median time of the runs after a first; a first run of over half a second stands alone."""
    first = once(action)
    if first > 0.5:
        return first
    return statistics.median(once(action) for _ in range(max(1, min(round(seconds / first), 51))))


def with_datasets(fields, datasets):
    """The fields, with the `datasets` by role: `data`, or else `truth` and each model's."""
    models = {name: {"dataset": own} for name, own in datasets.items() if name not in ("data", "truth")}
    return (
        fields
        | {"dataset": datasets.get("data") or datasets["truth"]}
        | ({"models": models} if models else {})
    )


def in_python(fields, data, has_files=False):
    import booteval

    function = getattr(booteval, "evaluate" if fields["kind"] == "predictions" else fields["kind"])
    if has_files:
        fields = with_datasets(fields, data)
        data = fields.pop("dataset")
    return typical(lambda: function(data, **fields))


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
    spec = Path(file).parent.with_name("spec.json")
    spec.write_text(json.dumps(fields))
    name = "out-of-bag" if "estimator" in fields else "evaluate"
    return process(Path(sys.executable).with_name("booteval"), name, file, "--spec", spec, "--json", *options)


def process(*command):
    """The quicker of two runs; a run of over a second stands alone."""

    def run():
        subprocess.run(list(map(str, command)), check=True, capture_output=True)

    first = once(run)
    return first if first > 1 else min(first, once(run))
