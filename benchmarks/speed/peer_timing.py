"""The fastest peer's time. A slow peer runs fewer resamples or rows, and is scaled up along a straight line."""

import gc
import math
import multiprocessing
import subprocess
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import NamedTuple

from benchmarks.speed.inputs import given
from benchmarks.speed.timing import once, process
from benchmarks.speed.works import WORKS

SECONDS = 0.15
"""A run that is this long, and well above the peer's fixed cost, is enough to scale from."""
LEFT_BEHIND = 5
"""A peer that is so many times slower than another is not run on more rows."""
APART = Path(__file__).parents[2] / ".venv-decision-peers"
"""dcurves needs an older pandas than the tests do."""


class Timed(NamedTuple):
    seconds: float
    per_resample: float
    scaled: str
    """What the peer ran less of: "", "resamples" or "rows"."""
    peer: str


@cache
def _run(folder, work, peer, rows, resamples):
    """The quickest of a few runs, without garbage collection, since scaling would multiply a stall."""
    function, data = WORKS[work].peers[peer], given(folder, WORKS[work], rows)
    gc.disable()
    times = [once(lambda: function(data, resamples))]
    while sum(times) < 0.05 or (len(times) < 2 and times[0] < 0.6):
        times.append(once(lambda: function(data, resamples)))
    gc.enable()
    return min(times)


def _time(folder, work, peer, rows, resamples, most):
    warnings.simplefilter("ignore")
    WORKS[work].peers[peer](given(folder, WORKS[work], min(rows, 700)), 4)
    size, last = min(rows, 10_000), min(rows, WORKS[work].peer_rows)
    while size < last and (WORKS[work].peer_in_full or _run(folder, work, peer, size, 2) < SECONDS / 2):
        size = min(10 * size, last)
    few = _run(folder, work, peer, size, 2)
    count = resamples if WORKS[work].peer_in_full else 6
    while True:
        seconds = _run(folder, work, peer, size, count)
        if count >= min(most, resamples) or seconds > max(SECONDS, (2.5 if count == 6 else 2) * few):
            break
        count = min(count * (3 if seconds > max(SECONDS / 3, 1.4 * few) else 8), most, resamples)
    slope = max(seconds - few, 0) / (count - 2)
    scaled = "rows" if size < rows else "resamples" if count < resamples else ""
    return Timed((seconds + slope * (resamples - count)) * rows / size, slope * rows / size, scaled, peer)


@contextmanager
def _importing_apart():
    """A process that starts now finds those libraries first."""
    if not APART.exists():
        packages = ["--python", sys.executable, "--target", APART, "dcurves", "scikit-survival"]
        subprocess.run([Path(sys.executable).with_name("uv"), "pip", "install", "-q", *packages], check=True)
    sys.path.insert(0, str(APART))
    try:
        yield
    finally:
        sys.path.remove(str(APART))


class Peers:
    """Times peers in processes of their own, since some crash on large inputs."""

    def __init__(self, folder):
        self._folder, self._pools, self._behind = folder, {}, {}
        self._crashed = {}
        """By peer, a bound on the resamples under which it has crashed."""

    def _pool(self, apart):
        if apart not in self._pools:
            pool = self._pools[apart] = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
            if apart:
                with _importing_apart():
                    pool.submit(int).result()
        return self._pools[apart]

    def fastest(self, work, rows):
        """The fastest that survives."""
        found, apart, resamples = [], WORKS[work].apart, WORKS[work].job(rows)["n_resamples"]
        for peer in (peer for peer in WORKS[work].peers if rows <= self._behind.get((work, peer), rows)):
            for most in (n for n in (10_000, 1000, 200) if n < self._crashed.get(peer, math.inf)):
                try:
                    running = self._pool(apart).submit(_time, self._folder, work, peer, rows, resamples, most)
                    found.append(running.result())
                    break
                except BrokenProcessPool:
                    del self._pools[apart]
                    self._crashed[peer] = max(most, 1000)
                    print(f"{peer} crashed on {work}, {rows} rows; trying fewer resamples", file=sys.stderr)
        best = min(found)
        if rows >= 10_000:
            self._behind |= {(work, t.peer): rows for t in found if t.seconds > LEFT_BEHIND * best.seconds}
        return best

    def script(self, work, rows, file):
        """As `fastest`, for a whole script. It runs the resamples that fit in a moment, and the rest are added."""
        timed, resamples = self.fastest(work, rows), WORKS[work].job(rows)["n_resamples"]
        count = min(resamples, 200, max(2, round(SECONDS / max(timed.per_resample, 1e-9))))
        seconds = process(sys.executable, "-m", "benchmarks.speed.script", work, timed.peer, count, file)
        return timed._replace(seconds=seconds + timed.per_resample * (resamples - count))

    def close(self):
        for pool in self._pools.values():
            pool.shutdown()
