"""The service beside a real MLflow server, both on loopback."""

import base64
import hmac
import json
import os
import subprocess
import sys
import time
from contextlib import suppress

import httpx
import numpy as np
import polars as pl
import psutil
import pytest
from sklearn.metrics import roc_auc_score

import harness
from booteval import InputError
from booteval_workers.outbound.mlflow.registry import require_own_server
from harness import problem, wait_for

pytestmark = pytest.mark.filterwarnings("ignore:::mlflow")

SECRET = "a secret that MLflow and booteval share"
GATE = [{"metric": "roc_auc", "versus_baseline": "better"}, {"metric": "roc_auc", "at_least": 0.6}]
TRUTH = np.arange(600) % 2
QUIET = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}


def answers(url):
    with suppress(httpx.TransportError):
        return httpx.get(f"{url}/health", trust_env=False).is_success


pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def mlflow_url(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("mlflow"), harness.free_port()
    env = QUIET | {
        "MLFLOW_WEBHOOK_ALLOWED_SCHEMES": "http,https",
        "MLFLOW_WEBHOOK_ALLOW_PRIVATE_IPS": "true",
        "MLFLOW_WEBHOOK_SECRET_ENCRYPTION_KEY": base64.urlsafe_b64encode(os.urandom(32)).decode(),
        "MLFLOW_WEBHOOK_CACHE_TTL": "0",
    }
    command = [
        sys.executable,
        "-m",
        "mlflow",
        "server",
        "--host",
        "127.0.0.1",
        "--port",
        port,
        "--workers",
        1,
    ]
    command += [
        "--backend-store-uri",
        f"sqlite:///{folder}/store.db",
        "--artifacts-destination",
        folder / "artifacts",
    ]
    with harness.run(command, folder / "mlflow.log", env, f"http://127.0.0.1:{port}") as server:
        try:
            wait_for(lambda: server.process.poll() is not None or answers(server.url), 180)
            assert answers(server.url), server.log.read_text()
            yield server.url
        finally:
            for child in server.descendants():
                with suppress(psutil.NoSuchProcess):
                    child.kill()


@pytest.fixture(scope="module")
def client(mlflow_url):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in (
            QUIET | {"MLFLOW_WEBHOOK_ALLOWED_SCHEMES": "http", "MLFLOW_WEBHOOK_ALLOW_PRIVATE_IPS": "true"}
        ).items():
            patch.setenv(name, value)
        from mlflow import MlflowClient

        yield MlflowClient(mlflow_url, mlflow_url)


def settings(mlflow_url, **more):
    fields = {"url": mlflow_url, "webhook_secret": SECRET, "gate": json.dumps(GATE), "promote": "true"} | more
    return {f"BOOTEVAL_MLFLOW_{name.upper()}": value for name, value in fields.items()} | {
        "BOOTEVAL_RETRY_SECONDS": "0.3"
    }


def scores(strength):
    return strength * TRUTH + np.random.default_rng(round(10 * strength)).standard_normal(len(TRUTH))


def log(client, run, folder, strength, truth=TRUTH, columns=None, **spec):
    rows = pl.DataFrame(
        {"id": np.arange(len(truth)), "y_true": truth, "risk": scores(strength)} | (columns or {})
    )
    rows.sample(fraction=1, shuffle=True, seed=round(10 * strength)).write_parquet(
        folder / "predictions.parquet"
    )
    client.log_artifact(run, folder / "predictions.parquet", "booteval")
    client.log_dict(run, {"id": "id", "y_score": "risk", "metrics": ["roc_auc"]} | spec, "booteval/spec.json")


def register(client, name, folder=None, strength=None, **spec):
    run = client.create_run("0").info.run_id
    if folder:
        log(client, run, folder, strength, **spec)
    if not client.search_registered_models(f"name = '{name}'"):
        client.create_registered_model(name)
    return client.create_model_version(name, f"runs:/{run}/model", run)


def tags(client, version):
    """A version's tags, once it has a verdict."""

    def concluded():
        time.sleep(0.2)
        found = client.get_model_version(version.name, version.version).tags
        return "booteval.verdict" in found and {
            key.removeprefix("booteval."): value for key, value in found.items()
        }

    return wait_for(concluded, 90)


def champion(client, name):
    return client.get_registered_model(name).aliases.get("champion")


@pytest.fixture(scope="module")
def lost(client, tmp_path_factory):
    """A version from before the service and its webhook existed."""
    return register(client, "unannounced", tmp_path_factory.mktemp("lost"), 1.0)


@pytest.fixture(scope="module")
def listening(mlflow_url, client, lost, tmp_path_factory):
    env = settings(mlflow_url) | {"BOOTEVAL_API_KEYS": "mlflow:reader"}
    with harness.serve(tmp_path_factory.mktemp("service"), 1, env) as service:
        events = ["model_version.created", "model_version_tag.set"]
        hook = client.create_webhook(
            "booteval", f"{service.url}/v1/integrations/mlflow/events", events, secret=SECRET
        )
        yield service
        client.delete_webhook(hook.webhook_id)


def send(service, event, secret=SECRET, age=0):
    body, sent = json.dumps(event), str(int(time.time()) - age)
    signature = base64.b64encode(hmac.digest(secret.encode(), f"1.{sent}.{body}".encode(), "sha256")).decode()
    headers = {
        "X-MLflow-Delivery-Id": "1",
        "X-MLflow-Timestamp": sent,
        "X-MLflow-Signature": f"v1,{signature}",
    }
    return httpx.post(
        f"{service.url}/v1/integrations/mlflow/events", content=body, headers=headers, trust_env=False
    )


def test_the_command_does_the_same_and_a_specs_own_gate_moves_no_alias(mlflow_url, client, tmp_path):
    first = register(client, "by-hand", tmp_path, 1.0)
    client.set_registered_model_alias("by-hand", "champion", first.version)
    better = register(client, "by-hand", tmp_path, 2.0, gate=GATE)
    env = harness.environment(settings(mlflow_url, gate="", promote=""))
    done = subprocess.run(
        [*harness.BOOTEVAL, "mlflow", "by-hand", better.version, "--json"], env=env, capture_output=True
    )
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["verdict"] == tags(client, better)["verdict"] == "pass"
    assert champion(client, "by-hand") == first.version
    refused = subprocess.run(
        [*harness.BOOTEVAL, "mlflow", "by-hand", "1"],
        env=env | {"BOOTEVAL_MLFLOW_PROMOTE": "1"},
        capture_output=True,
    )
    assert (refused.returncode, b"BOOTEVAL_MLFLOW_GATE" in refused.stderr) == (2, True)


def test_the_champions_file_defines_the_test(mlflow_url, client, tmp_path):
    def verdict(strength, **spec):
        version = register(client, "weighted", tmp_path, strength, **spec)
        command = [*harness.BOOTEVAL, "mlflow", "weighted", version.version]
        subprocess.run(command, env=harness.environment(settings(mlflow_url)), capture_output=True)
        return tags(client, version)["verdict"]

    assert verdict(1.0, columns={"w": np.ones(len(TRUTH))}, weight="w") == "pass"
    easy_rows = (scores(0.2) > 0) == TRUTH
    assert verdict(0.2, columns={"w": easy_rows}) == "fail"
    assert verdict(0.2, columns={"label": scores(0.2) > 0}, y_true="label") == "error"
    assert verdict(2.0, truth=1 - TRUTH, columns={"label": TRUTH}, y_true="label") == "pass"


def test_versions_are_judged_against_the_champion(listening, client, tmp_path):
    first = register(client, "churn", tmp_path, 1.0)
    assert (tags(client, first)["verdict"], champion(client, "churn")) == ("pass", "1")

    lax = {"gate": [{"metric": "roc_auc", "at_least": 0}], "confidence_level": 0.5}
    worse = register(client, "churn", tmp_path, 0.4, **lax)
    assert (tags(client, worse)["verdict"], champion(client, "churn")) == ("fail", "1")

    better = register(client, "churn", tmp_path, 2.0)
    found = tags(client, better)
    assert (found["verdict"], found["compared_with"], champion(client, "churn")) == ("pass", "1", "3")
    metrics, auc = client.get_run(better.run_id).data.metrics, roc_auc_score(TRUTH, scores(2.0))
    assert metrics["booteval/roc_auc/low"] < metrics["booteval/roc_auc"] == pytest.approx(auc)
    assert metrics["booteval/roc_auc/difference"] == pytest.approx(auc - roc_auc_score(TRUTH, scores(1.0)))
    assert (
        metrics["booteval/roc_auc/difference/low"]
        > 0
        > client.get_run(worse.run_id).data.metrics["booteval/roc_auc/difference/high"]
    )
    client.download_artifacts(better.run_id, "booteval/report.html", tmp_path)
    assert "churn, version 3" in (tmp_path / "booteval/report.html").read_text()

    repeated = {
        "entity": "model_version",
        "action": "created",
        "data": {"name": "churn", "version": "3", "run_id": None},
    }
    assert send(listening, repeated).status_code == 204
    other_rows = register(client, "churn", tmp_path, 3.0, truth=1 - TRUTH)
    assert tags(client, other_rows)["verdict"] == "error"
    assert "one test set" in tags(client, other_rows)["detail"]
    with harness.Caller(listening.url, "reader") as api:
        listed = api.get("/v1/jobs", params={"metadata": ["mlflow_model=churn", "mlflow_version=3"]}).json()
    assert [job["id"] for job in listed["items"]] == [found["job"]]


def test_an_event_may_come_before_the_artifacts(listening, client, tmp_path):
    attempts = len(listening.events("call made"))
    version = register(client, "early")
    wait_for(
        lambda: any(
            "lacks" in (event["last_error"] or "") for event in listening.events("call made")[attempts:]
        )
    )
    log(client, version.run_id, tmp_path, 1.0)
    assert tags(client, version)["verdict"] == "pass"


def test_a_lost_event_is_made_up_for(listening, client, lost):
    assert tags(client, lost)["verdict"] == "pass"


def test_artifacts_on_another_server_are_refused():
    for own in ("mlflow-artifacts:/0/run/artifacts", "http://127.0.0.1:1/api/artifacts", "s3://bucket/run"):
        require_own_server(own, "http://127.0.0.1:1")
    with pytest.raises(InputError, match="another server"):
        require_own_server("mlflow-artifacts://127.0.0.1:2/0/run/artifacts", "http://127.0.0.1:1")


def test_an_event_needs_a_fresh_signature(listening, service):
    event = {"entity": "registered_model", "action": "created", "data": {}}
    assert send(listening, event).status_code == 204
    problem(send(listening, event, secret="another"), 401)
    problem(send(listening, event, age=3600), 401)
    problem(send(service, event), 404, "mlflow_not_configured")
