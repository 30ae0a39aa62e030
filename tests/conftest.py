import json
import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

NO_REFERENCE = "BOOTEVAL_REFERENCE_DIR does not name the folder of reference data"


def _fail_a_skip_in_ci(report):
    """Only the reference data may be missing there, as the project cannot hold it."""
    skipped = report.skipped and not hasattr(report, "wasxfail")
    if skipped and os.environ.get("CI") and NO_REFERENCE not in str(report.longrepr):
        report.outcome, report.longrepr = "failed", f"Nothing may be skipped in CI. {report.longrepr[-1]}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _fail_a_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_a_skip_in_ci((yield))


@pytest.fixture(scope="session")
def reference_dir():
    folder = os.environ.get("BOOTEVAL_REFERENCE_DIR")
    if not folder:
        pytest.skip(NO_REFERENCE)
    return Path(folder)


@pytest.fixture(scope="session")
def reference(reference_dir):
    return {case["id"]: case for case in json.loads((reference_dir / "reference.json").read_text())["cases"]}


@pytest.fixture(scope="session")
def checkouts(tmp_path_factory):
    """Where the manual's snippets run. It is the one source that `service` may read."""
    return tmp_path_factory.mktemp("checkouts")


@pytest.fixture(scope="session")
def service(tmp_path_factory, checkouts):
    """A real `booteval serve`, with its own Redis and Celery workers."""
    from harness import serve

    with serve(tmp_path_factory.mktemp("service"), env={"BOOTEVAL_SOURCES": checkouts.as_uri()}) as running:
        yield running
