"""Settings for a process that runs one job and ends. They change the whole process, so the library has none."""

import gc
import os
import sys

from booteval_workers.runtime.startup import ONE_THREAD


def prepare_process() -> None:
    """Start no BLAS threads, which a job never uses, and collect garbage rarely, since imports make little."""
    if "numpy" not in sys.modules:
        os.environ.update(dict.fromkeys(ONE_THREAD, "1"))
        gc.set_threshold(1_000_000)
