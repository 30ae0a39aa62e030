"""Small jobs that a process goes through before it reports ready.

Without them the first real job takes over twice the processor time: see "the first job" in benchmarks/speed.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from booteval.errors import InputError
from booteval_workers.runtime import logs

_LABELS: dict[str, Any] = {
    "data": {"y_true": [0, 1, 1] * 100, "y_pred": [0, 1, 0, 1] * 75},
    "metrics": ["accuracy"],
}
_SCORES: dict[str, Any] = {"data": {"y_true": [0, 1], "y_score": [0.2, 0.7]}, "n_resamples": 64}
_FITS: dict[str, Any] = {
    "kind": "out_of_bag",
    "data": {"x": [1, 2, 3, 4, 5, 6], "target": [0, 1, 0, 1, 1, 0]},
    "estimator": {"type": "LogisticRegression"},
    "n_resamples": 4,
}


def with_small_jobs(handle: Callable[[dict[str, Any]], object]) -> None:
    """Call `handle` with each request. The operator's limits may refuse one, and a failure is only logged."""
    for job in (_FITS, _SCORES, _LABELS):
        with logs.survived("warm-up failed"), suppress(InputError):
            handle(job)
