"""The service's pages in Chromium, with keys. Each test leaves its screenshots in its temporary folder."""

import ssl
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import numpy as np
import pytest
from playwright.sync_api import expect

import harness
from browser import check_wide_and_narrow, chromium, tab
from harness import Caller, problem, small_job

pytestmark = pytest.mark.slow

NAMES = ("link", "back", "proxy", "list", "empty", "waiting", "trend")
AWKWARD = "<script>alert(1)</script> 模型"


@pytest.fixture(scope="module")
def keyed(tmp_path_factory):
    keys = ",".join(f"{name}:{name}-secret" for name in NAMES)
    with harness.serve(tmp_path_factory.mktemp("pages"), 1, {"BOOTEVAL_API_KEYS": keys}) as running:
        yield running


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def visit(browser):
    with tab(browser) as visit:
        yield visit


def sign_in(page, name):
    page.get_by_label("API key").fill(f"{name}-secret")
    page.get_by_role("button", name="Sign in").click()
    return page


def submit(service, name, body, wait=60):
    with Caller(service.url, f"{name}-secret") as api:
        return api.submit(body, wait)["id"]


def gated(bound, **metadata):
    return small_job(gate=[{"metric": "accuracy", "at_least": bound}], metadata=metadata)


def test_a_link_asks_for_the_key_and_then_opens_the_report(keyed, visit):
    job = submit(keyed, "link", gated(0.5, title=AWKWARD))
    page = visit(keyed.url, f"/v1/jobs/{job}/report")
    expect(sign_in(page, "wrong").get_by_role("alert")).to_be_visible()
    expect(sign_in(page, "link").locator("h1 .badge")).to_have_text("Pass")
    assert page.title() == AWKWARD
    assert job in page.inner_text(".eyebrow")

    for path in (
        "/v1/jobs/job_0/report",
        "/nowhere",
        f"/v1/jobs/{job}/plots/roc",
        "/?cursor=x",
        "/v1/proportion",
    ):
        assert page.goto(keyed.url + path).status in (404, 405, 422)
        page.get_by_role("link", name="See your jobs").click()
        expect(page.locator(".job")).to_have_count(1)


@pytest.mark.parametrize(
    "then", ["//127.0.0.1:1/", "/\\127.0.0.1:1", "http://127.0.0.1:1", "/\t/127.0.0.1:1"]
)
def test_signing_in_leads_nowhere_else(keyed, then):
    with Caller(keyed.url) as api:
        assert api.post("/sign-in", data={"key": "link-secret", "then": then}).headers["location"] == "/"


def test_nothing_private_is_left_after_signing_out(keyed, browser):
    job = submit(keyed, "back", gated(0.5, title="Private"))
    page = browser.new_page()  # without the usual interception of requests, which turns the cache off
    page.goto(f"{keyed.url}/v1/jobs/{job}/report")
    expect(sign_in(page, "back").locator(".eyebrow")).to_contain_text("Private")
    (cookie,) = page.context.cookies()
    page.goto(keyed.url)
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("API key")).to_be_visible()
    steps = page.evaluate("history.length") - 2  # to the first page after the blank one
    page.evaluate(f"history.go(-{steps})")
    expect(page.locator("input[name=then][value$='/report']")).to_be_attached()
    assert "Private" not in page.content()
    page.close()
    with Caller(keyed.url) as api:
        problem(api.get("/v1/jobs", headers={"Cookie": f"{cookie['name']}={cookie['value']}"}), 401)


@contextmanager
def tls_proxy(url, folder):
    """As nginx does by default, it passes on the service's own host name and no word of the scheme."""

    class Forward(BaseHTTPRequestHandler):
        def forward(self):
            headers = {name: value for name, value in self.headers.items() if name.lower() != "host"}
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            answer = httpx.request(
                self.command, url + self.path, headers=headers, content=body, trust_env=False
            )
            self.send_response(answer.status_code)
            for name, value in answer.headers.multi_items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(answer.content)

        do_GET = do_POST = forward

    key, certificate = folder / "key.pem", folder / "certificate.pem"
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=localhost"]
    subprocess.run([*command, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with ThreadingHTTPServer(("127.0.0.1", 0), Forward) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"https://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_signing_in_behind_a_tls_proxy(keyed, visit, tmp_path):
    job = submit(keyed, "proxy", gated(0.5))
    with tls_proxy(keyed.url, tmp_path) as outside:
        page = sign_in(visit(outside, f"/v1/jobs/{job}/report"), "proxy")
        expect(page.locator("h1 .badge")).to_have_text("Pass")
        assert [cookie["secure"] for cookie in page.context.cookies()] == [True]
        page.goto(outside)
        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_label("API key")).to_be_visible()


def test_the_list_leads_with_titles_and_verdicts_and_can_be_searched(keyed, visit, tmp_path):
    for bound, title in ((0.5, "Churn, March"), (0.95, "Churn, April"), (0.8, AWKWARD)):
        submit(keyed, "list", gated(bound, title=title, team="risk"))
    page = sign_in(visit(keyed.url), "list")
    expect(page.locator(".job .name")).to_have_text([AWKWARD, "Churn, April", "Churn, March"])
    expect(page.locator(".job .badge")).to_have_text(["Inconclusive", "Fail", "Pass"])
    check_wide_and_narrow(page, tmp_path / "jobs")
    page.get_by_label("Search").fill("churn team=risk")
    page.keyboard.press("Enter")
    expect(page.locator(".job")).to_have_count(2)
    page.get_by_label("Show").select_option("fail")
    page.get_by_role("button", name="Search").click()
    expect(page.locator(".job")).to_have_count(1)
    page.get_by_role("link", name="Churn, April").click()
    expect(page.locator("h1 .badge")).to_have_text("Fail")


def test_an_empty_lists_command_works_and_typing_survives_the_refresh(keyed, visit, tmp_path):
    page = sign_in(visit(keyed.url), "empty")
    check_wide_and_narrow(page, tmp_path / "empty")
    page.get_by_label("Search").fill("half a wo")
    env = harness.environment({"BOOTEVAL_API_KEY": "empty-secret", "NO_PROXY": "127.0.0.1"})
    subprocess.run(["sh", "-c", page.inner_text("pre")], env=env, check=True, capture_output=True)
    expect(page.locator(".job .name")).to_have_text("My first job", timeout=30_000)
    expect(page.get_by_label("Search")).to_be_focused()
    expect(page.get_by_label("Search")).to_have_value("half a wo")


def test_an_unfinished_jobs_report_shows_its_progress_its_failure_or_in_the_end_itself(
    keyed, visit, tmp_path
):
    with Caller(keyed.url, "waiting-secret") as api:
        dataset = api.upload(harness.scores(2_000))
        fit = {"kind": "out_of_bag", "dataset": dataset, "target": "amount", "estimator": {"type": "SVR"}}
        long = api.submit(fit | {"n_resamples": 5_000})["id"]
        page = sign_in(visit(keyed.url, f"/v1/jobs/{long}/report"), "waiting")
        expect(page.locator("progress")).to_be_visible(timeout=60_000)
        page.screenshot(path=tmp_path / "progress.png")
        page.goto(keyed.url)
        page.locator(".job .name").focus()
        api.post(f"/v1/jobs/{long}/cancel")
        expect(page.locator(".job .badge")).to_have_text("Canceled", timeout=30_000)
        expect(page.locator(".job .name")).to_be_focused()

        short = api.submit(fit | {"n_resamples": 16})["id"]
        assert page.goto(f"{keyed.url}/v1/jobs/{short}/report").status == 409
        expect(page.locator("#estimates")).to_be_visible(timeout=90_000)
        problem(
            api.get(f"/v1/jobs/{long}/report", headers={"Accept": "text/html"}), 409
        )  # a key means a program

        bad = api.upload(b"y_true,y_pred\n1.5,2\n2.5,x\n3.5,4\n")
        failed = api.submit({"dataset": bad, "metrics": ["rmse"]}, 60)
    page.goto(f"{keyed.url}/v1/jobs/{failed['id']}/report")
    expect(page.locator("p.error")).to_have_text(failed["error"]["detail"])


def test_the_api_page_needs_no_other_server(keyed, visit):
    expect(visit(keyed.url, "/docs").get_by_text("/v1/history")).to_be_visible(timeout=30_000)


def test_a_models_history_is_plotted_and_its_tries_are_counted(keyed, visit, tmp_path):
    truth = np.arange(500) % 2
    for version, right in enumerate((350, 380, 375, 410, 430), 1):
        data = {
            "y_true": truth.tolist(),
            "y_pred": np.where(np.arange(500) < right, truth, 1 - truth).tolist(),
        }
        metadata = {"model": "churn", "version": f"v{version}"}
        submit(keyed, "trend", gated(0.76, **metadata) | {"data": data, "metrics": ["accuracy", "f1"]})
    page = sign_in(visit(keyed.url), "trend")
    page.get_by_role("link", name="churn").first.click()
    expect(page.locator("#tried")).to_contain_text("5 challengers have been tried")
    check_wide_and_narrow(page, tmp_path / "history")
    chart = page.locator("svg", has_text="accuracy")
    heights = [float(dot.get_attribute("cy")) for dot in chart.locator("circle").all()]
    assert np.corrcoef(heights, [350, 380, 375, 410, 430])[0, 1] == pytest.approx(-1, abs=1e-4)
    assert chart.locator("polyline[stroke-width='2.5']").count() == 5
    assert page.locator("tbody tr").first.inner_text().split()[0] == "v5"
