"""Every later release must read what format 1 stored.

format-1.json holds Redis's keys after an upload, a finished job, and a job that no worker had begun.
"""

import base64
import json
from pathlib import Path

import pytest

from booteval.api.results import Job
from booteval.errors import InputError
from booteval_service.offload import renderings
from booteval_workers.compute.runner import Runner
from booteval_workers.store import calls, datasets, history, jobs
from booteval_workers.store.units import Claims

SAMPLE = json.loads(Path(__file__).with_name("format-1.json").read_text())
OWNER, FINISHED, QUEUED = "ann", SAMPLE["finished"], SAMPLE["queued"]


@pytest.fixture
def stored(store):
    for key, fields in SAMPLE["hashes"].items():
        values = {
            name: v if isinstance(v, str) else base64.b64decode(v["base64"]) for name, v in fields.items()
        }
        store.redis.hset(key, mapping=values)
    for key, members in SAMPLE["sorted_sets"].items():
        store.redis.zadd(key, members)
    return store


def job(store, job_id):
    return Job.model_validate_json(jobs.dump(jobs.get(store, OWNER, job_id).view(job_id)))


def test_a_finished_job_and_its_dataset_are_read(stored):
    assert job(stored, FINISHED).result.estimates[0].estimate == 0.75
    assert "accuracy" in renderings.report(stored, OWNER, FINISHED).lower()
    assert renderings.download(stored, OWNER, FINISHED, "replicates", "csv").count(b"\n") == 21
    assert [item["id"] for item in jobs.page(stored, OWNER, 10)["items"]] == [QUEUED, FINISHED]
    assert datasets.get(stored, OWNER, SAMPLE["dataset"]).rows == 4


def test_a_queued_job_runs_and_calls_its_webhook(stored):
    claims, runner = Claims(stored, "process"), Runner(stored)
    unit = claims.step(["short"])
    while unit:
        unit = claims.step(["short"], runner.run(unit))
    assert job(stored, QUEUED).result.estimates[0].estimate == 0.75
    assert [(call.handler, call.job) for call in calls.take(stored, [], 5)] == [("webhook", QUEUED)]


def test_what_was_stored_joins_the_history_and_the_list_of_datasets(stored):
    for _ in range(2):
        history.catch_up(stored)
    (item,) = history.page(stored, OWNER, [], [], 10).items
    assert (item.id, item.estimates[0].estimate, item.challengers_tried) == (FINISHED, 0.75, None)
    assert [each.id for each in datasets.page(stored, OWNER, 10).items] == [SAMPLE["dataset"]]
    with pytest.raises(InputError, match="did not keep requests"):
        renderings.request(stored, OWNER, FINISHED)


def test_a_later_format_is_refused(stored):
    stored.redis.hset(f"booteval:job:{FINISHED}", "format", 3)
    with pytest.raises(InputError, match="newer release"):
        job(stored, FINISHED)
