"""The service beside a real MLflow server, both on loopback."""

import base64
import hmac
import json
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import cycle, permutations

import httpx
import numpy as np
import polars as pl
import psutil
import pytest
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

import booteval
import booteval_cli
import harness
from booteval import InputError
from booteval_workers.outbound.mlflow import promotion
from booteval_workers.outbound.mlflow.lineage import require_same_server
from booteval_workers.outbound.mlflow.registry import Registry
from booteval_workers.runtime.settings import Settings
from booteval_workers.runtime.startup import ONE_THREAD
from harness import problem, wait_for
from snippets import Reader, snippets

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:::mlflow", "ignore:::botocore")]

SECRET = "a secret that MLflow and booteval share"
GATE = [{"metric": "roc_auc", "versus_baseline": "better"}, {"metric": "roc_auc", "at_least": 0.6}]
TRUTH = np.arange(600) % 2
QUIET = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
S3_PORT = harness.free_port()
S3 = {
    "MLFLOW_S3_ENDPOINT_URL": f"http://127.0.0.1:{S3_PORT}",
    "AWS_ENDPOINT_URL": f"http://127.0.0.1:{S3_PORT}",
    "AWS_ACCESS_KEY_ID": "tester",
    "AWS_SECRET_ACCESS_KEY": "only for this test",
    "AWS_EC2_METADATA_DISABLED": "true",
}


def answers(url):
    with suppress(
        httpx.TransportError
    ):  # loading the authorities at each poll would take a core from the server
        return httpx.get(f"{url}/health", trust_env=False, verify=False).is_success


@pytest.fixture(scope="module")
def mlflow_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("mlflow")


@pytest.fixture(scope="module")
def mlflow_url(mlflow_folder):
    folder, port = mlflow_folder, harness.free_port()
    env = (
        QUIET
        | S3
        | {
            "MLFLOW_WEBHOOK_ALLOWED_SCHEMES": "http,https",
            "MLFLOW_WEBHOOK_ALLOW_PRIVATE_IPS": "true",
            "MLFLOW_WEBHOOK_SECRET_ENCRYPTION_KEY": base64.urlsafe_b64encode(os.urandom(32)).decode(),
            "MLFLOW_WEBHOOK_CACHE_TTL": "0",
            "MLFLOW_ENABLE_WORKSPACES": "true",
        }
    )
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
            QUIET
            | S3
            | {
                "MLFLOW_TRACKING_URI": mlflow_url,
                "MLFLOW_WEBHOOK_ALLOWED_SCHEMES": "http",
                "MLFLOW_WEBHOOK_ALLOW_PRIVATE_IPS": "true",
            }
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


def logged_model(client, strength=None, run=None, experiment="0", rows=600):
    model = client.create_logged_model(experiment, "model", source_run_id=run)
    if strength:
        columns = {"y_true": np.resize(TRUTH, rows), "y_score": np.resize(scores(strength), rows)}
        booteval.log_predictions(model, **columns, metrics=["roc_auc"])
    return model


def publish(client, name, model):
    if not client.search_registered_models(f"name = '{name}'"):
        client.create_registered_model(name)
    return client.create_model_version(name, model.model_uri, model_id=model.model_id)


def tags(client, version):
    """A version's tags, once it has a verdict."""

    def concluded():
        time.sleep(0.2)
        found = client.get_model_version(version.name, version.version).tags
        judged = found.get("booteval.judged") == f"{version.name}/{version.version}"
        return (
            judged
            and "booteval.verdict" in found
            and {key.removeprefix("booteval."): value for key, value in found.items()}
        )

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


@pytest.fixture
def command(monkeypatch):
    """`booteval mlflow` in this process, which has loaded MLflow already, and keeps its log and its variables."""
    monkeypatch.setattr("booteval_workers.runtime.logs.configure", lambda: None)
    restored = dict.fromkeys(ONE_THREAD)
    return lambda env, *words: CliRunner().invoke(booteval_cli.app, ["mlflow", *words], env=restored | env)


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


def test_a_gate_that_only_compares_passes_nothing_without_a_champion(mlflow_url, client, command):
    version = publish(client, "first", logged_model(client, 0.01))
    done = command(settings(mlflow_url, gate=json.dumps(GATE[:1])), "first", "1")
    assert (done.exit_code, tags(client, version)["error"], champion(client, "first")) == (
        2,
        "no_champion",
        None,
    )
    assert "No version has the alias 'champion'" in done.stderr


def test_of_promotions_at_once_from_one_champion_only_one_moves_the_alias(mlflow_url, client, monkeypatch):
    monkeypatch.setattr(promotion, "ABANDONED_SECONDS", 4)
    registry = Registry(Settings(mlflow_url=mlflow_url))
    versions = [publish(client, "contested", logged_model(client)) for _ in range(4)]
    client.set_registered_model_alias("contested", "champion", "1")
    client.set_registered_model_tag("contested", f"{promotion.FLAG}of-a-dead-process", "")
    with ThreadPoolExecutor(3) as threads:
        moved = list(threads.map(lambda version: promotion.promote(registry, version, "1"), versions[1:]))
    assert [version.version for version, won in zip(versions[1:], moved, strict=True) if won] == [
        champion(client, "contested")
    ]


def test_the_champions_file_defines_the_test(mlflow_url, client, command, tmp_path):
    def verdict(strength, **spec):
        version = register(client, "weighted", tmp_path, strength, **spec)
        command(settings(mlflow_url), "weighted", version.version)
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


def test_challengers_that_come_at_once_leave_the_best_as_champion(listening, client, mlflow_url, tmp_path):
    """On two workers. BOOTEVAL_TEST_ROUNDS asks for more rounds than the first two."""
    socket = listening.log.parent / "redis" / "redis.sock"
    env = listening.env | {"BOOTEVAL_REDIS_URL": f"unix://{socket}", "BOOTEVAL_WORKERS": "1"}
    orders = cycle(permutations([3.0, 1.2, 2.0]))
    with harness.run([*harness.BOOTEVAL, "worker"], tmp_path / "worker.log", env) as second:
        wait_for(lambda: second.events("worker ready"), 300)
        for number in range(int(os.environ.get("BOOTEVAL_TEST_ROUNDS", 2))):
            name, strengths = f"race-{number}", next(orders)
            assert tags(client, publish(client, name, logged_model(client, 0.7)))["verdict"] == "pass"
            models = [logged_model(client, strength) for strength in strengths]
            versions = [client.create_model_version(name, m.model_uri, model_id=m.model_id) for m in models]
            verdicts = [tags(client, version)["verdict"] for version in versions]
            best = strengths.index(3.0)
            assert (champion(client, name), verdicts[best]) == (versions[best].version, "pass"), verdicts
            assert client.get_registered_model(name).tags == {}


@pytest.mark.parametrize("column", ["id", "customer_id"])
def test_rows_pair_by_their_id_although_no_spec_names_it(listening, client, column):
    def verdict(ids, rows, strength):
        model, data = logged_model(client), {"y_true": TRUTH[rows], "y_score": scores(strength)[rows]}
        booteval.log_predictions(model, data | ({} if ids is None else {column: ids}), metrics=["roc_auc"])
        return tags(client, publish(client, f"by-{column}", model))

    rows, shuffled = np.arange(600), np.random.default_rng(0).permutation(600)
    assert verdict(rows, rows, 1.0)["verdict"] == "pass"
    other_rows = verdict(rows + 600, rows, 3.0)
    assert other_rows["verdict"] == "error"
    assert "'version 2' lacks 600 of the ids in 'version 1'" in other_rows["detail"]
    assert verdict(None, rows, 3.0)["error"] == "id_required"
    assert verdict(shuffled, shuffled, 2.0)["verdict"] == "pass"
    assert champion(client, f"by-{column}") == "4"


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
        require_same_server(own, "http://127.0.0.1:1")
    with pytest.raises(InputError, match="another server"):
        require_same_server("mlflow-artifacts://127.0.0.1:2/0/run/artifacts", "http://127.0.0.1:1")


def test_an_event_needs_a_fresh_signature(listening, service):
    event = {"entity": "registered_model", "action": "created", "data": {}}
    assert send(listening, event).status_code == 204
    problem(send(listening, event, secret="another"), 401)
    problem(send(listening, event, age=3600), 401)
    problem(send(service, event), 404, "mlflow_not_configured")


def test_a_model_needs_no_run_and_gets_the_metrics(listening, client):
    model = logged_model(client, 1.0)
    found = tags(client, publish(client, "runless", model))
    metrics = {each.key: each.value for each in client.get_logged_model(model.model_id).metrics}
    assert found["verdict"] == "pass"
    assert metrics["booteval/roc_auc"] == pytest.approx(roc_auc_score(TRUTH, scores(1.0)))
    assert "booteval/report.html" in [file.path for file in client.list_artifacts(found["run"], "booteval")]

    grown = tags(client, publish(client, "runless", logged_model(client, 2.0, rows=650)))
    assert (grown["verdict"], grown["error"]) == ("error", "test_set_changed")
    assert "gained 50 rows" in grown["detail"]


def test_log_predictions_checks_before_it_logs(client):
    model = logged_model(client)
    with pytest.raises(InputError, match="risk"):
        booteval.log_predictions(model, {"y_true": TRUTH, "score": TRUTH}, y_score="risk")
    with pytest.raises(InputError, match="log_model"):
        booteval.log_predictions("runs:/1/model", y_true=TRUTH, y_pred=TRUTH)
    assert client.list_logged_model_artifacts(model.model_id) == []


def test_a_runs_predictions_are_not_credited_to_each_of_its_models(listening, client, tmp_path):
    run = client.create_run("0").info.run_id
    log(client, run, tmp_path, 2.0)
    good, shuffled = logged_model(client, 2.0, run), logged_model(client, run=run)
    assert tags(client, publish(client, "siblings", shuffled))["error"] == "ambiguous_predictions"
    assert tags(client, publish(client, "siblings", good))["verdict"] == "pass"
    assert champion(client, "siblings") == "2"

    first = register(client, "folders", tmp_path, 2.0)
    assert tags(client, first)["verdict"] == "pass"
    second = client.create_model_version("folders", f"runs:/{first.run_id}/shuffled", first.run_id)
    assert tags(client, second)["error"] == "ambiguous_predictions"


def test_a_copy_is_judged_by_its_own_models_gate(listening, client):
    staged = publish(client, "staging", logged_model(client, 1.0))
    reigning = publish(client, "production", logged_model(client, 2.0))
    assert tags(client, staged)["verdict"] == tags(client, reigning)["verdict"] == "pass"
    copy = client.copy_model_version("models:/staging/1", "production")
    assert copy.tags["booteval.verdict"] == "pass"
    found = tags(client, copy)
    assert (found["verdict"], found["compared_with"], champion(client, "production")) == ("fail", "1", "1")


def test_evaluation_may_be_another_run_and_a_champion_outlives_it(
    listening, client, mlflow_url, mlflow_folder, tmp_path
):
    training, evaluating = (client.create_run("0").info.run_id for _ in range(2))
    model = logged_model(client, run=training)
    log(client, evaluating, tmp_path, 1.0)
    client.log_metric(evaluating, "auc", 0.7, model_id=model.model_id)
    assert tags(client, publish(client, "purged", model))["verdict"] == "pass"

    for run in (training, evaluating):
        client.delete_run(run)
    store = f"sqlite:///{mlflow_folder}/store.db"
    gc = [sys.executable, "-m", "mlflow", "gc", "--backend-store-uri", store, "--tracking-uri", mlflow_url]
    done = subprocess.run([*gc, "--workspace", "default"], capture_output=True, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert not client.search_runs(["0"], f"run_id = '{evaluating}'", run_view_type=3)
    found = tags(client, register(client, "purged", tmp_path, 2.0))
    assert (found["verdict"], found["compared_with"]) == ("pass", "1"), found


def test_a_deleted_run_is_named_and_a_deleted_verdict_is_made_anew(listening, client, tmp_path):
    run = client.create_run("0").info.run_id
    log(client, run, tmp_path, 1.0)
    model = logged_model(client, run=run)
    client.delete_run(run)
    version = publish(client, "deleted", model)
    assert "run of version 1 was deleted" in tags(client, version)["detail"]
    booteval.log_predictions(model, y_true=TRUTH, y_score=scores(1.0))
    client.delete_model_version_tag("deleted", "1", "booteval.verdict")
    send(
        listening, {"entity": "model_version", "action": "created", "data": {"name": "deleted", "version": 1}}
    )
    found = tags(client, version)
    assert (found["verdict"], "error" in found) == ("pass", False)


def test_predictions_that_never_come_end_in_an_error(listening, client):
    assert tags(client, publish(client, "empty", logged_model(client)))["error"] == "not_logged"


@contextmanager
def workspace(client, service, name, artifacts=None):
    from mlflow.utils.workspace_context import ServerWorkspaceContext

    client.create_workspace(name, default_artifact_root=artifacts)
    with ServerWorkspaceContext(name):
        events = f"{service.url}/v1/integrations/mlflow/events"
        client.create_webhook("booteval", events, ["model_version.created"], secret=SECRET)
        yield


def test_an_events_workspace_is_honoured(listening, client):
    with workspace(client, listening, "team-b"):
        model = logged_model(client, 0.01, experiment=client.create_experiment("b"))
        assert tags(client, publish(client, "unannounced", model))["verdict"] == "fail"
    assert "team-b" in Registry(Settings(mlflow_url=client.tracking_uri)).workspaces()


def test_artifacts_on_s3(listening, client, mlflow_url, tmp_path):
    if not shutil.which("minio"):
        pytest.skip("MinIO is not on the PATH")
    import boto3

    env = {"MINIO_ROOT_USER": S3["AWS_ACCESS_KEY_ID"], "MINIO_ROOT_PASSWORD": S3["AWS_SECRET_ACCESS_KEY"]}
    env |= {"MINIO_BROWSER": "off", "MINIO_UPDATE": "off"}
    command = ["minio", "server", tmp_path / "s3", "--address", f"127.0.0.1:{S3_PORT}", "--quiet"]
    with (
        harness.run(command, tmp_path / "minio.log", env),
        workspace(client, listening, "cloud", "s3://models/all"),
    ):
        wait_for(lambda: harness.accepts(S3_PORT))
        boto3.client("s3").create_bucket(Bucket="models")
        model = logged_model(client, 1.0, experiment=client.create_experiment("s3"))
        version = publish(client, "on-s3", model)
        assert tags(client, version)["verdict"] == "pass"
        wrong = harness.environment(
            settings(mlflow_url) | {"AWS_SECRET_ACCESS_KEY": "another", "MLFLOW_WORKSPACE": "cloud"}
        )
        done = subprocess.run([*harness.BOOTEVAL, "mlflow", "on-s3", "1"], env=wrong, capture_output=True)
        found = tags(client, version)
    assert (done.returncode, found["verdict"], found["error"]) == (2, "error", "mlflow_failed")
    assert "request signature" in found["detail"]


def test_unity_catalog_is_refused_in_words():
    with pytest.raises(InputError, match="Unity Catalog is not supported"):
        Registry(Settings(mlflow_url="databricks-uc"))


def test_the_manuals_snippets_get_a_verdict(client, listening, monkeypatch, tmp_path, pytestconfig):
    monkeypatch.setenv("BOOTEVAL_MLFLOW_WEBHOOK_SECRET", SECRET)
    monkeypatch.chdir(tmp_path)
    reader = Reader("docs/mlflow.md", listening.url)
    reader.follow(snippets((pytestconfig.rootpath / reader.page).read_text()))
    client.delete_webhook(reader.names["webhook"].webhook_id)
    assert tags(client, client.get_model_version("fraud", "1"))["verdict"] == "pass"
