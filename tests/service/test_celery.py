"""A deployment as an operator would make it: the manifests' commands, the documented Redis user, Celery's own
tools, Flower, and nginx with a private authority and a path prefix."""

import base64
import json
import os
import re
import ssl
import subprocess
from contextlib import ExitStack
from types import SimpleNamespace
from urllib.parse import urljoin

import httpx
import pytest
import redis
from click.testing import CliRunner
from typer.testing import CliRunner as TyperRunner

import booteval
import booteval_cli
from booteval.client import ServiceError
from booteval_workers.broker.application import celery_app
from booteval_workers.runtime.settings import Settings
from browser import chromium
from harness import (
    Caller,
    accepts,
    environment,
    free_port,
    is_ready,
    problem,
    receiving,
    redis_server,
    run,
    scores,
    small_job,
    wait_for,
)
from manifests import PATH, ROOT, container

pytestmark = pytest.mark.slow

NODE = "one@here"
TRACE_ID, SPAN_ID = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
TRACE = {"traceparent": f"00-{TRACE_ID}-{SPAN_ID}-01", "tracestate": "vendor=a b,other=1"}
ENDLESS = {
    "kind": "out_of_bag",
    "target": "amount",
    "estimator": {"type": "SVR", "params": {"kernel": "linear", "C": 1e6}},  # one call of native code
    "n_resamples": 6,
}
NGINX = """
daemon off; user root; master_process off; pid nginx.pid; events {{}}
http {{
  access_log off; ssl_certificate ca.pem; ssl_certificate_key key.pem;
  client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
  proxy_redirect off; proxy_set_header Host $http_host; proxy_set_header X-Forwarded-Proto https;
  server {{ listen 127.0.0.1:{stripping} ssl; location /team/eval/ {{ {guard} proxy_pass {api}/; }} }}
  server {{ listen 127.0.0.1:{keeping} ssl; location /team/eval/ {{ {guard} proxy_pass {api}; }} }}
}}
"""
GUARD = 'if ($http_x_team != "ml") { return 418; }'


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    user = re.search(r"ACL SETUSER (.*)", (ROOT / "docs" / "operations.md").read_text())[1].split()
    ports = {name: free_port() for name in ("api", "flower", "stripping", "keeping")}
    url = f"http://127.0.0.1:{ports['api']}"
    with ExitStack() as stack:
        storage = stack.enter_context(redis_server(folder, "--appendonly", "yes", "--user", *user))
        receiver = stack.enter_context(receiving())
        env = PATH | {
            "BOOTEVAL_REDIS_URL": storage.url.replace("//", "//booteval:PASSWORD@"),
            "BOOTEVAL_API_KEYS": "ann:s3cret",
            "BOOTEVAL_PATH_PREFIX": "/team/eval/",
            "BOOTEVAL_HEARTBEAT_FILE": str(folder / "heartbeat"),
            "BOOTEVAL_WEBHOOK_URLS": receiver.url,
            "BOOTEVAL_WEBHOOK_SECRET": "whsec_" + base64.b64encode(bytes(32)).decode(),
            "BOOTEVAL_DRAIN_SECONDS": "1",
            "CELERY_BROKER_URL": "memory://",  # another application's
        }

        def start(name, *command, **more):
            return stack.enter_context(run(command, folder / f"{name}.log", env | more))

        options = ["-n", NODE, "--concurrency", 1, "--pidfile", "worker.pid", "-P", "prefork"]
        worker = start("worker", *container("booteval-worker")["command"], *options)
        api = start(
            "api", *container("booteval-api")["command"], "--host", "127.0.0.1", "--port", ports["api"]
        )
        flower = ["flower", "--address=127.0.0.1", f"--port={ports['flower']}"]
        start("flower", "celery", "-A", "booteval_workers", *flower, FLOWER_UNAUTHENTICATED_API="true")
        making = (
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out ca.pem"
        )
        subject = ["-subj", "/CN=localhost", "-addext", "subjectAltName=IP:127.0.0.1"]
        subprocess.run([*making.split(), *subject], check=True, capture_output=True, cwd=folder)
        (folder / "nginx.conf").write_text(NGINX.format(**ports | {"api": url}, guard=GUARD))
        start("nginx", "nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr")
        wait_for(lambda: is_ready(url) or worker.process.poll() is not None, 300)
        assert is_ready(url), worker.log.read_text()
        wait_for(lambda: all(map(accepts, ports.values())), 30)
        yield SimpleNamespace(
            folder=folder,
            env=env,
            ports=ports,
            storage=storage,
            receiver=receiver,
            worker=worker,
            api=api,
            caller=stack.enter_context(Caller(url, "s3cret")),
            flower=stack.enter_context(Caller(f"http://127.0.0.1:{ports['flower']}")),
            app=stack.enter_context(celery_app(Settings(redis_url=env["BOOTEVAL_REDIS_URL"]))),
        )


def ask(site, command, **arguments):
    with site.app.connection() as connection:
        replies = site.app.control.broadcast(command, arguments, [NODE], connection, reply=True, timeout=2)
    return replies[0][NODE] if replies else None


def tasks(site, job):
    return {
        task["args"]: task for task in site.flower.get("/api/tasks").json().values() if job in task["uuid"]
    }


def test_the_probes_pass_and_the_options_are_obeyed(site):
    for name in ("startupProbe", "livenessProbe", "readinessProbe"):
        assert site.caller.get(container("booteval-api")[name]["httpGet"]["path"]).status_code == 200

    def alive(file):
        command = container("booteval-worker")["livenessProbe"]["exec"]["command"]
        return not subprocess.run(
            command, env=environment(site.env | {"BOOTEVAL_HEARTBEAT_FILE": str(file)})
        ).returncode

    (site.folder / "stale").touch()
    os.utime(site.folder / "stale", (0, 0))
    assert (alive(site.folder / "heartbeat"), alive(site.folder / "stale")) == (True, False)
    assert [len(site.worker.parts(name)) for name in ("pool", "short", "calls")] == [1, 1, 1]
    assert int((site.folder / "worker.pid").read_text()) == site.worker.process.pid


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--time-limit 5", "BOOTEVAL_MAX_JOB_SECONDS"),
        ("--max-memory-per-child 5", "BOOTEVAL_MAX_JOB_MEMORY_BYTES"),
        ("-Q long", "--queues"),
        ("-P threads", "--pool"),
        ("--prefetch-multiplier 4", "one unit at a time"),
        ("--autoscale 4,1", "--concurrency"),
        ("--beat", "--beat"),
        ("-- worker.concurrency=2", "variables"),
    ],
)
def test_an_option_that_would_be_ignored_is_refused(monkeypatch, options, words):
    from celery.bin.celery import celery

    monkeypatch.setattr(os, "environ", os.environ | {"BOOTEVAL_REDIS_URL": "unix:///nowhere"})
    monkeypatch.setattr("booteval_workers.compute.worker.run", lambda *_, **__: pytest.fail("it started"))
    ended = CliRunner().invoke(celery, ["-A", "booteval_workers", "worker", *options.split()])
    assert ended.exit_code == 2
    assert words in ended.output


def test_inspect_prometheus_and_flower_see_a_worker_that_is_deep_in_native_code(site):
    api = site.caller
    wait_for(lambda: ask(site, "enable_events"))
    small = api.submit(small_job(), 30)["id"]
    job = api.submit(ENDLESS | {"dataset": api.upload(scores(2_000))})["id"]
    (active,) = wait_for(
        lambda: [a for a in ask(site, "active") if a["args"][1].isdigit() and a["worker_pid"]]
    )
    assert (active["args"], active["worker_pid"]) == ([job, "0"], site.worker.parts("pool")[0].pid)
    command = ["celery", "-A", "booteval_workers", "inspect", "-d", NODE, "-t", "10", "--json", "active"]
    assert json.loads(subprocess.check_output(command, env=environment(site.env))) == {NODE: [active]}
    assert ask(site, "ping") == {"ok": "pong"}
    assert "error" in ask(site, "pool_grow")

    with redis.Redis.from_url(site.storage.url) as storage:
        waiting = storage.zcard(f"booteval:todo:{job}")
        assert 5 <= waiting == storage.llen("booteval:wake:long") == api.metric('waiting_units{queue="long"}')
        assert all(key.startswith(b"booteval:") for key in storage.scan_iter())
    assert site.flower.get("/api/workers", params={"refresh": 1, "workername": NODE}).json()[NODE]["stats"]
    assert site.flower.get(f"/worker/{NODE}").status_code == 200
    queues = site.flower.get("/api/queues/length").json()["active_queues"]
    assert {"name": "wake:long", "messages": waiting} in queues
    assert [task["state"] for task in tasks(site, small).values()] == ["SUCCESS"] * 2
    assert wait_for(lambda: tasks(site, job).get(repr((job, "0"))))["state"] == "STARTED"
    assert job in site.flower.get(f"/task/{active['id']}").text

    site.flower.post(f"/api/task/revoke/{active['id']}").raise_for_status()
    assert api.job(job, 10)["status"] == "canceled"
    assert api.metric('waiting_units{queue="long"}') == 0
    site.worker.parts("pool")[0].kill()
    wait_for(lambda: tasks(site, job)[repr((job, "0"))]["state"] == "FAILURE")


def test_a_trace_reaches_every_log_and_the_webhook(site):
    site.receiver.statuses = [204]
    job = site.caller.post("/v1/jobs", json=small_job(webhook=site.receiver.url), headers=TRACE).json()["id"]
    for part, message in ((site.api, "request"), (site.worker, "job computed"), (site.worker, "call made")):
        (line,) = wait_for(lambda p=part, m=message: [each for each in p.events(m) if each["job_id"] == job])
        assert (line["trace_id"], line["span_id"]) == (TRACE_ID, SPAN_ID)
    assert TRACE.items() <= site.receiver.received[0][1].items()
    job = site.caller.submit(small_job(), 30)["id"]
    (line,) = wait_for(lambda: [each for each in site.worker.events("job computed") if each["job_id"] == job])
    assert "trace_id" not in line


@pytest.mark.parametrize("proxy", ["stripping", "keeping"])
def test_every_address_holds_behind_a_proxy(site, proxy):
    base = f"https://127.0.0.1:{site.ports[proxy]}/team/eval"
    trust = ssl.create_default_context(cafile=site.folder / "ca.pem")
    with httpx.Client(base_url=base, verify=trust, headers={"X-Team": "ml"}, trust_env=False) as browser:
        key, html = {"Authorization": "Bearer s3cret", "Prefer": "wait=30"}, {"Accept": "text/html"}
        for made in (
            browser.post("/v1/datasets", content=b"a\n1\n", headers=key),
            browser.post("/v1/jobs", json=small_job(metadata={"model": "m"}), headers=key),
        ):
            assert (
                browser.get(urljoin(base, made.headers["location"]), headers=key).json()["id"]
                == made.json()["id"]
            )
        assert browser.get("/openapi.json").json()["servers"] == [{"url": "/team/eval"}]
        assert "/team/eval/docs" in problem(browser.get("/v2", headers=key), 404)["detail"]

        form = browser.get("/history?metadata=model%3Dm", headers=html).text
        action, then = (re.search(f'{before}="(.*?)"', form)[1] for before in ("action", 'name="then" value'))
        signed_in = browser.post(urljoin(base, action), data={"key": "s3cret", "then": then})
        assert signed_in.headers["location"] == "/team/eval/history?metadata=model%3Dm"
        assert [(cookie.path, cookie.secure) for cookie in browser.cookies.jar] == [("/team/eval", True)]
        links = set()
        for path in ("/?q=model%3Dm", "/history", "/docs", "/v1/jobs/none/report"):
            links |= set(
                re.findall(r"""(?:href=|src=|url: )["'](/.*?)["']""", browser.get(path, headers=html).text)
            )
        assert len(links) >= 9
        for link in links:
            assert link.startswith("/team/eval/")
            slow = link.endswith("/report") or "metadata" in link  # these draw plots
            assert slow or browser.get(urljoin(base, link), headers=html).status_code == 200, link
        assert browser.post("/sign-out").headers["location"] == "/team/eval/"
        assert not browser.cookies

    with booteval.Client(base, "s3cret", headers={"X-Team": "ml"}, ca_file=site.folder / "ca.pem") as client:
        assert client.evaluate(**small_job()["data"]).estimates[0].estimate == 0.8


@pytest.mark.parametrize("proxy", ["stripping", "keeping"])
def test_a_file_becomes_a_report_in_a_browser_behind_the_proxy(site, proxy):
    with chromium() as browser:
        page = browser.new_page(ignore_https_errors=True, extra_http_headers={"X-Team": "ml"})
        page.goto(f"https://127.0.0.1:{site.ports[proxy]}/team/eval/new")
        page.get_by_label("API key").fill("s3cret")
        page.keyboard.press("Enter")
        page.set_input_files("#dataset", ROOT / "examples" / "predictions.csv")
        page.get_by_label("Model name").fill("behind")
        page.keyboard.press("Enter")
        page.get_by_role("navigation", name="Service").get_by_role("link", name="History").click()
        page.locator("svg a").first.click()
        page.get_by_role("link", name="Run again with changes").click()
        assert page.get_by_label("Model name").input_value() == "behind"


def test_the_client_and_the_commands_take_headers_and_an_authority(site, monkeypatch):
    base, authority = f"https://127.0.0.1:{site.ports['stripping']}/team/eval/", str(site.folder / "ca.pem")
    monkeypatch.setenv("BOOTEVAL_API_KEY", "s3cret")
    with booteval.Client(base) as client, pytest.raises(ServiceError, match="BOOTEVAL_CA_FILE"):
        client.job("any")
    with booteval.Client(base, ca_file=authority) as client, pytest.raises(ServiceError, match="418"):
        client.job("any")
    options = ["--url", base, "-H", "X-Team: ml", "--ca-file", authority]
    for command in (["evaluate", str(ROOT / "examples" / "predictions.csv")], ["jobs", "list"]):
        ended = TyperRunner().invoke(booteval_cli.app, [*command, *options])
        assert ended.exit_code == 0, ended.output
    monkeypatch.setenv("BOOTEVAL_HEADERS", "X-Other: 1\nx-team: ml\n")
    monkeypatch.setenv("BOOTEVAL_CA_FILE", authority)
    with booteval.Client(base) as client:
        assert next(client.jobs()).status == "succeeded"


def test_the_node_outlasts_an_outage_and_shutdown_drains(site):
    site.storage.stop()
    site.storage.start()
    wait_for(lambda: is_ready(site.caller.base_url))
    assert site.caller.result(small_job())
    assert wait_for(lambda: ask(site, "ping")) == {"ok": "pong"}
    ask(site, "shutdown")
    assert site.worker.process.wait(20) == 0
    assert not (site.folder / "worker.pid").exists()
    assert "PASSWORD" not in site.worker.log.read_text()
    assert site.caller.get("/health/ready?workers=false").status_code == 200
    problem(site.caller.get("/health/ready"), 503, "no_workers")
