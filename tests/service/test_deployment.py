"""The wheel, the lock files, the docs' settings, and Compose's own commands run as processes."""

import json
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml
from hatchling.builders.wheel import WheelBuilder
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from booteval_workers.runtime.settings import Settings
from harness import (
    Caller,
    accepts,
    environment,
    free_port,
    is_ready,
    problem,
    redis_server,
    run,
    serve,
    small_job,
    wait_for,
)

ROOT = Path(__file__).parents[2]
SECRETS = {"BOOTEVAL_API_KEYS": "ann:s3cret", "REDIS_PASSWORD": "passw0rd"}
PATH = {"PATH": f"{Path(sys.executable).parent}:{environment()['PATH']}"}


def compose(variables):
    command = ["docker-compose", "--env-file", "/dev/null", "-f", ROOT / "docker-compose.yml", "config"]
    return subprocess.run(command, env=environment(PATH | variables), capture_output=True, text=True)


@pytest.fixture(scope="module")
def services():
    checked = compose(SECRETS)
    assert checked.returncode == 0, checked.stderr
    return yaml.safe_load(checked.stdout)["services"]


def test_compose_is_safe_as_it_stands(services):
    for missing in SECRETS:
        assert missing in compose(SECRETS | {missing: ""}).stderr
    assert [name for name, service in services.items() if "ports" in service] == ["api"]
    assert "127.0.0.1" in json.dumps(services["api"]["ports"])
    assert re.search(r"^USER [1-9]", (ROOT / "Dockerfile").read_text(), re.MULTILINE)


@pytest.mark.slow
def test_composes_commands_serve_a_job(services, tmp_path):
    """As they are, but on loopback and on free ports."""
    redis_port, api_port = free_port(), free_port()

    def variables(name):
        given = {
            key: value.replace("@redis:6379", f"@127.0.0.1:{redis_port}")
            for key, value in services[name]["environment"].items()
        }
        return given | PATH | {"BOOTEVAL_HOST": "127.0.0.1", "BOOTEVAL_PORT": str(api_port)}

    def healthy(name, *options):
        _, program, *arguments = services[name]["healthcheck"]["test"]
        return not subprocess.run(
            [program, *options, *arguments], env=environment(variables(name)), capture_output=True
        ).returncode

    with ExitStack() as stack:

        def start(name, *options):
            return stack.enter_context(
                run([*services[name]["command"], *options], tmp_path / f"{name}.log", variables(name))
            )

        start("redis", "--bind", "127.0.0.1", "--port", redis_port)
        wait_for(lambda: healthy("redis", "-p", str(redis_port)))
        start("api")
        wait_for(lambda: accepts(api_port))
        api = stack.enter_context(Caller(f"http://127.0.0.1:{api_port}", "s3cret"))
        job = api.submit(small_job())["id"]
        problem(api.get("/health/ready"), 503, "no_workers")
        assert not healthy("api")
        assert not healthy("worker")
        start("worker")
        wait_for(lambda: is_ready(api.base_url), 300)
        assert api.job(job, wait=30)["status"] == "succeeded"
        assert healthy("api")
        assert healthy("worker")
    assert not any("passw0rd" in (tmp_path / f"{name}.log").read_text() for name in services)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_a_worker_uses_tls_and_a_password(tmp_path):
    key, certificate, port = tmp_path / "key.pem", tmp_path / "certificate.pem", free_port()
    subject = ["-subj", "/CN=localhost", "-addext", "subjectAltName=IP:127.0.0.1"]
    making = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", key, "-out", certificate]
    subprocess.run([*making, *subject], check=True, capture_output=True)
    tls = [
        "--tls-port",
        port,
        "--tls-cert-file",
        certificate,
        "--tls-key-file",
        key,
        "--tls-auth-clients",
        "no",
    ]
    url = f"rediss://:p%40ss@127.0.0.1:{port}/3?ssl_ca_certs={certificate}"
    with (
        redis_server(tmp_path, *tls, "--requirepass", "p@ss"),
        serve(tmp_path / "data", 1, {"BOOTEVAL_REDIS_URL": url}) as running,
        Caller(running.url) as api,
    ):
        assert api.result(small_job())
        assert api.result(small_job())
        assert not running.parts("redis")


def test_the_wheel_holds_every_source_file_and_only_four_packages(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        held = {name for name in archive.namelist() if ".dist-info/" not in name}
    sources = {
        str(file.relative_to(ROOT / folder))
        for folder in ("engine", "workers", "service", "cli")
        for file in (ROOT / folder).rglob("*")
        if file.is_file() and "__pycache__" not in file.parts
    }
    assert held == sources
    assert {name.split("/")[0] for name in held} == {
        "booteval",
        "booteval_workers",
        "booteval_service",
        "booteval_cli",
    }


@pytest.mark.parametrize("lock", ["runtime", "image", "dev", "peers"])
def test_a_lock_file_pins_what_the_project_asks_for_and_names_no_address(lock):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    text = (ROOT / "requirements" / f"{lock}.txt").read_text()
    pins = re.findall(r"^([\w.-]+)==(\S+)", text, re.MULTILINE)
    assert "://" not in text
    extras = project["project"]["optional-dependencies"]
    more = project["dependency-groups"] | {"image": extras["mlflow"] + extras["s3"]}
    for wanted in map(Requirement, project["project"]["dependencies"] + more.get(lock, [])):
        versions = [version for name, version in pins if name == canonicalize_name(wanted.name)]
        assert any(version in wanted.specifier for version in versions), f"{wanted}: run scripts/lock"


def test_the_docs_list_every_setting():
    page = "".join((ROOT / "docs" / name).read_text() for name in ("operations.md", "mlflow.md"))
    assert [name for name in Settings.model_fields if f"`BOOTEVAL_{name.upper()}`" not in page] == []


def test_the_command_line_starts_without_the_heavy_libraries():
    code = "import sys, booteval_cli; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"numpy", "polars", "pydantic", "fastapi", "celery", "redis", "httpx"}
