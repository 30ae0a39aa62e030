import json
import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def reference_dir():
    folder = os.environ.get("BOOTEVAL_REFERENCE_DIR")
    if not folder:
        pytest.skip("BOOTEVAL_REFERENCE_DIR does not name the folder of reference data")
    return Path(folder)


@pytest.fixture(scope="session")
def reference(reference_dir):
    return {case["id"]: case for case in json.loads((reference_dir / "reference.json").read_text())["cases"]}


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    """A real `booteval serve`, with its own Redis and Celery workers."""
    from harness import serve

    with serve(tmp_path_factory.mktemp("service")) as running:
        yield running
