"""The committed document is current, and the service keeps to it."""

import gzip
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from booteval_service.app import openapi_text
from harness import Caller, scores, serve
from scripts.request_schemas import objects

DOCUMENT = Path(__file__).parents[2] / "openapi" / "openapi.json"
TOOLS = Path(sys.executable).parent
GENERATED_CALLER = """
import io, sys
from generated import Client
from generated.api.datasets import create_dataset
from generated.api.jobs import create_job
from generated.models import PredictionsRequest
from generated.types import File

client = Client(sys.argv[1])
file = File(io.BytesIO(b"y_true,y_pred\\n1,1\\n0,1\\n1,1\\n0,0\\n"))
request = PredictionsRequest(dataset=create_dataset.sync(client=client, body=file).id, metrics=["accuracy"])
job = create_job.sync(client=client, body=request, prefer="wait=30")
print(job.status, job.result.estimates[0].estimate)
"""


def test_the_committed_document_is_current():
    current = DOCUMENT.read_text() == openapi_text() + "\n"
    assert current, "run scripts/generate"


def test_no_optional_field_of_a_request_has_a_default_that_makes_typescript_require_it():
    schemas = json.loads(DOCUMENT.read_text())["components"]["schemas"]
    defaults = {
        (name, key)
        for name in objects()
        for key, field in schemas.get(name, {}).get("properties", {}).items()
        if "default" in field
    }
    assert defaults == {(f"{kind}Request", "kind") for kind in ("OutOfBag", "Preferences", "ChooseRows")}
    assert schemas["Rule"]["required"] == ["metric"]
    assert schemas["Rule"]["properties"]["margin"]["description"].endswith("Default: `0.0`.")


def test_every_example_works(api):
    examples = [
        (path, media_type, example["value"])
        for path, operations in json.loads(DOCUMENT.read_text())["paths"].items()
        for media_type, media in operations.get("post", {}).get("requestBody", {}).get("content", {}).items()
        for example in media.get("examples", {}).values()
    ]
    assert len(examples) >= 6
    for path, media_type, value in examples:
        content = value if isinstance(value, str) else json.dumps(value)
        answer = api.post(path, content=content, headers={"Content-Type": media_type, "Prefer": "wait=60"})
        assert answer.is_success, answer.text
        assert answer.json().get("status", "succeeded") == "succeeded", answer.text


def test_a_generated_client_uploads_a_file_and_runs_a_job(service, tmp_path):
    (tmp_path / "config.json").write_text('{"post_hooks": []}')
    options = ["--meta", "none", "--output-path", "generated", "--config", "config.json"]
    command = [TOOLS / "openapi-python-client", "generate", "--path", DOCUMENT, *options]
    subprocess.run(command, cwd=tmp_path, check=True)
    caller = [sys.executable, "-c", GENERATED_CALLER, service.url]
    assert subprocess.check_output(caller, cwd=tmp_path, text=True).split() == ["succeeded", "0.75"]


def test_schemathesis_finds_no_server_error_and_no_answer_outside_the_schema(tmp_path):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    examples = os.environ.get("FUZZ_EXAMPLES", "15")
    options = ["--checks", checks, "--seed", "1", "--max-examples", examples, "--generation-database", "none"]
    options += ["--phases", "examples,fuzzing" if examples == "15" else "examples,coverage,fuzzing,stateful"]
    # A service of its own, so that the jobs which it happens to make hold up no other test.
    with (
        serve(tmp_path, workers=1, env={"BOOTEVAL_MAX_JOB_COST_SECONDS": "5"}) as running,
        Caller(running.url) as api,
    ):
        command = [
            TOOLS / "schemathesis",
            "run",
            DOCUMENT,
            "--url",
            running.url,
            "--suppress-health-check",
            "all",
        ]
        run = subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True)
        assert run.returncode == 0, run.stdout[-8000:]
        assert "internal_error" not in api.get("/v1/jobs?status=failed&limit=200").text


def written(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


FORMATS = {
    "csv": lambda frame: written(frame.write_csv),
    "gzip": lambda frame: gzip.compress(written(frame.write_csv), mtime=0),
    "json": lambda frame: written(frame.write_json),
    "jsonl": lambda frame: written(frame.write_ndjson),
    "parquet": lambda frame: written(frame.write_parquet),
    "arrow": lambda frame: written(frame.write_ipc),
    "npz": lambda frame: written(lambda file: np.savez(file, **frame.to_dict())),
    "xlsx": lambda frame: written(frame.write_excel),
}


@pytest.mark.parametrize("format", FORMATS)
def test_a_damaged_upload_is_read_or_refused_with_a_cause(api, format):
    whole = FORMATS[format](pl.read_parquet(scores(12)))
    assert api.upload(whole)

    @settings(max_examples=15, suppress_health_check=list(HealthCheck))
    @given(st.integers(0, len(whole)), st.binary(max_size=8), st.sampled_from([0, 1, 8, len(whole)]))
    def damage(start, inserted, removed):
        answer = api.post("/v1/datasets", content=whole[:start] + inserted + whole[start + removed :])
        assert answer.status_code == 201 or (answer.is_client_error and answer.json()["detail"]), answer.text

    damage()
