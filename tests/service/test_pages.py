"""The service's pages in Chromium, with keys. Each test leaves its screenshots in its temporary folder."""

import json
import shlex
import ssl
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import numpy as np
import pytest
from playwright.sync_api import expect
from typer.testing import CliRunner

import booteval_cli
import harness
from browser import check_wide_and_narrow, chromium, tab
from firefox import ENTER, firefox
from harness import Caller, problem, small_job

pytestmark = pytest.mark.slow

NAMES = ("link", "back", "proxy", "list", "empty", "waiting", "trend", "search", "order", "form", "other")
SIMPLE = "y_true,y_pred\n" + "1,1\n0,0\n1,0\n0,0\n" * 25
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


def choose(page, path, text):
    path.write_text(text)
    page.set_input_files("#dataset", path)
    expect(page.get_by_role("heading", name=path.name)).to_be_visible(timeout=60_000)


def run(page):
    with page.expect_navigation():
        page.get_by_role("button", name="Run", exact=True).click()
    return page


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

        def log_message(self, *_):
            pass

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
        page.goto(f"{outside}/new")
        choose(page, tmp_path / "a.csv", SIMPLE)
        expect(run(page).locator("#estimates")).to_be_visible()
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
    page.get_by_role("link", name="churn", exact=True).first.click()
    expect(page.locator("#tried")).to_contain_text("5 challengers have been tried")
    check_wide_and_narrow(page, tmp_path / "history")
    chart = page.locator("svg", has_text="accuracy")
    # The first version failed, and is a cross.
    heights = [float(dot.get_attribute("cy")) for dot in chart.locator("circle").all()]
    assert np.corrcoef(heights, [380, 375, 410, 430])[0, 1] == pytest.approx(-1, abs=1e-4)
    assert chart.locator("polyline[stroke-width='2.5']").count() == 5
    assert page.locator("tbody tr").first.inner_text().split()[0] == "v5"


def labels_right(shares):
    """The data and the models of a job in which each model is right on its share of 500 rows."""
    truth = np.arange(500) % 2
    data = {name: np.where(np.arange(500) < 500 * s, truth, 1 - truth).tolist() for name, s in shares.items()}
    return {"data": data | {"y_true": truth.tolist()}, "models": {name: {"y_pred": name} for name in shares}}


def test_the_history_orders_versions_and_each_point_leads_to_its_report(keyed, visit, tmp_path):
    metrics = [f"fbeta(beta={n})" for n in range(2, 21)] + ["accuracy"]
    for version in (1, 10, 11, 12, *range(2, 10)):
        right = 0.6 if version == 7 else 0.8 + version / 100
        body = gated(0.7, model="fraud", version=str(version)) | labels_right({"m": right})
        submit(keyed, "order", body | {"metrics": metrics, "n_resamples": 64})
    submit(keyed, "order", gated(0.7, model="churn") | labels_right({"new": 0.9, "prod": 0.8}) | {"gate": []})
    page = sign_in(visit(keyed.url), "order")
    page.get_by_role("link", name="History").click()
    expect(page.locator(".job .name")).to_have_text(["churn", "fraud"])
    page.get_by_role("link", name="churn").click()
    assert (
        page.locator("svg title")
        .all_text_contents()[0]
        .startswith(page.locator("td.name").first.inner_text())
    )
    assert [row.split("\t")[2] for row in page.locator("tbody tr").all_inner_texts()] == ["new", "prod"]

    page.goto(f"{keyed.url}/history?metadata=model=fraud")
    chart = page.locator("svg").first
    assert chart.get_attribute("aria-label") == "accuracy"
    points = chart.locator("title").all_text_contents()
    assert [point.split(":")[0] for point in points] == [str(n) for n in range(1, 13)]
    assert [point.split(":")[0] for point in points if point.endswith("fail")] == ["7"]
    assert (chart.locator("circle").count(), chart.locator("polyline[stroke='#b4232f']").count()) == (11, 3)
    check_wide_and_narrow(page, tmp_path / "versions")
    page.set_viewport_size({"width": 360, "height": 640})
    expect(page.get_by_text("Latest, 12: 0.920").first).to_be_in_viewport(ratio=1)
    cell = page.locator("td[data-name=accuracy]").first
    assert cell.bounding_box()["x"] + cell.bounding_box()["width"] <= 360
    chart.locator("a").nth(6).click()
    expect(page.locator(".eyebrow")).to_contain_text("fraud, version 7")
    page.get_by_role("link", name="History").click()
    expect(page.locator("h1")).to_have_text("History of model=fraud")


@pytest.mark.parametrize("same_job", [True, False])
def test_the_line_passes_a_rejected_challenger_by(keyed, visit, same_job):
    v3 = [{"v3": 0.85, "wild": 0.5}] if same_job else [{"v3": 0.85}, {"wild": 0.5}]
    for shares in ({"v2": 0.8}, *v3, {"v10": 0.95}, {"v4": 0.9}):
        submit(keyed, "trend", gated(0.7, series=str(same_job)) | labels_right(shares))
    page = sign_in(visit(keyed.url, f"/history?metadata=series={same_job}"), "trend")
    line = page.locator("polyline[stroke-width='0.8']").get_attribute("points").split()
    heights = [float(point.split(",")[1]) for point in line]
    assert np.corrcoef(heights, [0.8, 0.85, 0.9, 0.95])[0, 1] == pytest.approx(-1, abs=1e-4)
    assert page.locator("svg a").count() == 5


def test_the_search_finds_what_the_list_shows_and_no_more(keyed, visit):
    ids = [
        submit(keyed, "search", gated(0.5, title=f"Nightly run {n}", version=str(version)))
        for n, version in ((3, 1), (13, 10), (30, 3), (4, 12))
    ]
    nine = {f"m{n}": 0.9 if n < 2 else 0.5 for n in range(9)}
    submit(keyed, "search", gated(0.7, model="churn") | labels_right(nine))
    page = sign_in(visit(keyed.url), "search")
    expect(page.locator(".job .badge.pass").first).to_have_text("2 of 9 pass")
    day = page.locator(".job small").first.inner_text().split()[0]
    for query, titles in {
        "q=Nightly run 3": ["Nightly run 3"],
        "q=version=1": ["Nightly run 3"],
        "q=version: 12": ["Nightly run 4"],
        "q=night 12": ["Nightly run 4"],
        f"q={ids[1][:14]}": ["Nightly run 13"],
        "q=2 of 9 pass": ["churn"],
        f"q=churn predictions {day}": ["churn"],
        "q=churn&show=pass": ["churn"],
        "show=fail": [],
    }.items():
        page.goto(f"{keyed.url}/?{query}")
        assert page.locator(".job .name").all_inner_texts() == titles, query


def stored_result(keyed, page):
    with Caller(keyed.url, "form-secret") as api:
        return api.job(page.url.split("/")[-2])["result"]


def check_the_code(command, python, result, folder, monkeypatch):
    """The command and the script that the page gave compute the same as its job."""
    monkeypatch.chdir(folder)
    done = CliRunner().invoke(booteval_cli.app, [*shlex.split(command.replace("\\\n", ""))[1:], "--json"])
    names = {}
    exec(python, names)
    for other in (json.loads(done.stdout), names["result"].model_dump(mode="json")):
        assert [other[part] for part in ("estimates", "gate")] == [
            result[part] for part in ("estimates", "gate")
        ]


def test_from_a_file_to_a_verdict_in_firefox(keyed, tmp_path, pytestconfig):
    with firefox(tmp_path) as page:
        page.open(f"{keyed.url}/new")
        page.type("[name=key]", f"form-secret{ENTER}")
        page.choose_file("#dataset", pytestconfig.rootpath / "examples" / "predictions.csv")
        assert "binary (as guessed)" in page.text("#task", "guessed")
        page.type("[aria-label='Role of region']", "Slice")
        page.type("[name='rule.0.metric']", "roc_auc")
        assert "--slices region" in page.text("#command", "--slices")
        page.type("[name='rule.0.number']", f"high{ENTER}")
        assert page.text(".rule .error") == "Enter a number, such as 0.8."
        page.evaluate("!(document.querySelector('[name$=number]').value = '')")
        page.type("[name='rule.0.number']", f"0.9{ENTER}")
        assert page.text("h1 .badge") == "Pass"
        assert "region=north" in page.text("#slices")


def test_from_a_file_to_a_verdict_and_again_with_a_change(keyed, visit, tmp_path, pytestconfig, monkeypatch):
    page = visit(keyed.url, "/new")
    text = (pytestconfig.rootpath / "examples" / "predictions.csv").read_text()
    choose(sign_in(page, "form"), tmp_path / "it's mine.csv", text.replace("y_true", "Label"))
    expect(page.get_by_label("Role of Label")).to_have_value("y_true")
    expect(page.locator(".values").last).to_contain_text("south")
    expect(page.get_by_label("Task")).to_contain_text("binary (as guessed)")
    for column, role in (("y_pred", ""), ("champion", "y_score"), ("region", "slices")):
        page.get_by_label(f"Role of {column}").select_option(role)
    page.get_by_label("Baseline", exact=True).select_option("champion")
    rule = page.get_by_role("group", name="Rule 1")
    rule.get_by_label("Metric").fill("rock_auc")
    rule.get_by_label("Condition").select_option("better")
    page.get_by_label("Title").fill(AWKWARD)

    expect(run(page).get_by_role("group", name="Rule 1").get_by_role("alert")).to_contain_text("'roc_auc'")
    expect(page.get_by_label("Title")).to_have_value(AWKWARD)
    expect(rule.get_by_label("Metric")).to_be_focused()
    check_wide_and_narrow(page, tmp_path / "form")
    rule.get_by_label("Metric").fill("roc_auc")
    page.keyboard.press("Tab")
    expect(page.locator("#command")).to_contain_text("--gate roc_auc:better")
    code = page.inner_text("#command"), page.inner_text("#python")
    page.get_by_label("Title").press("Enter")
    expect(page.locator("h1 .badge")).to_have_text("Pass", timeout=60_000)
    check_the_code(*code, first := stored_result(keyed, page), tmp_path, monkeypatch)

    page.get_by_role("link", name="Run again with changes").click()
    page.get_by_role("group", name="Rule 1").get_by_label("Number").fill("0.2")
    expect(run(page).locator("h1 .badge")).to_have_text("Fail", timeout=60_000)
    assert stored_result(keyed, page)["estimates"] == first["estimates"]


def test_dropped_files_become_models_and_a_fault_in_the_data_shows_beside_its_column(
    keyed, visit, tmp_path, monkeypatch
):
    files = {
        "truth.csv": "id,y_true\n" + "".join(f"{n},{n}.5\n" for n in range(60)),
        "old.csv": "id,prediction,note\n" + "".join(f"{n},{n + n % 5},x\n" for n in reversed(range(60))),
        "new.csv": "id,y_pred\n" + "".join(f"{n},{n + n % 2}\n" for n in range(60)),
    }
    page = sign_in(visit(keyed.url, "/new"), "form")
    expect(page.locator("#drop")).to_be_visible()
    page.evaluate(
        """files => {
          const dataTransfer = new DataTransfer();
          for (const [name, text] of Object.entries(files)) dataTransfer.items.add(new File([text], name));
          document.getElementById("drop").dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
        }""",
        files | {"empty.csv": ""},
    )
    expect(page.locator("h3")).to_have_count(3, timeout=60_000)
    expect(page.locator("#drop").get_by_role("alert")).to_contain_text("empty.csv")
    page.get_by_label("Role of prediction").select_option("")
    page.get_by_label("Role of note").select_option("y_pred")
    page.get_by_label("Metrics").fill("rmse")
    expect(run(page).locator("tr", has_text="note").get_by_role("alert")).to_contain_text("'x'")
    page.get_by_label("Role of note").select_option("")
    page.get_by_label("Role of prediction").select_option("y_pred")
    expect(page.locator("#python")).to_contain_text("'prediction'")
    code = page.inner_text("#command"), page.inner_text("#python")
    expect(run(page).locator("h1")).to_contain_text("new has the best rmse", timeout=60_000)
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    check_the_code(*code, stored_result(keyed, page), tmp_path, monkeypatch)


def test_a_job_with_inline_data_runs_again_on_a_file_and_a_running_one_is_canceled(keyed, visit, tmp_path):
    job = submit(keyed, "form", gated(0.5, title="Inline") | {"seed": 7})
    page = sign_in(visit(keyed.url, f"/new?job={job}"), "form")
    expect(page.get_by_role("alert")).to_contain_text("no longer stored")
    choose(page, tmp_path / "a.csv", SIMPLE)
    expect(run(page).locator("h1 .badge")).to_have_text("Pass", timeout=60_000)
    assert stored_result(keyed, page)["provenance"]["seed"] == 7

    with Caller(keyed.url, "form-secret") as api:
        fit = {"kind": "out_of_bag", "target": "amount", "estimator": {"type": "SVR"}, "n_resamples": 5_000}
        long = api.submit(fit | {"dataset": api.upload(harness.scores(2_000))})["id"]
    page.goto(f"{keyed.url}/v1/jobs/{long}/report")
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator("#state")).to_have_text("Canceled")
    page.get_by_role("link", name="Run again with changes").click()
    assert json.loads(page.get_by_label("as JSON").input_value()) == fit


def test_an_upload_shows_its_progress(keyed, visit, tmp_path):
    page = sign_in(visit(keyed.url, "/new"), "form")
    expect(page.locator("#drop")).to_be_visible()
    slow = {"offline": False, "latency": 0, "downloadThroughput": -1, "uploadThroughput": 3e6}
    page.context.new_cdp_session(page).send("Network.emulateNetworkConditions", slow)
    (tmp_path / "a.csv").write_text("y_true,y_pred\n" + "0.25,0.5\n" * 500_000 + "1,1.5\n")
    page.set_input_files("#dataset", tmp_path / "a.csv")
    expect(page.get_by_role("status")).to_contain_text("MB of 4.5 MB")
    expect(page.locator("h3")).to_contain_text("500,001 rows", timeout=60_000)


def test_the_form_works_without_scripts(keyed, browser, tmp_path):
    page = browser.new_page(java_script_enabled=False)
    page.goto(f"{keyed.url}/new")
    (tmp_path / "a.csv").write_text(SIMPLE)
    sign_in(page, "form").get_by_label("A file", exact=True).set_input_files(tmp_path / "a.csv")
    page.get_by_role("button", name="Upload").click()
    expect(run(page).locator("h1")).to_contain_text("accuracy is 0.75")
    page.close()


@pytest.mark.parametrize("path", ["/new", "/v1/datasets", "/v1/jobs/job_0/cancel"])
def test_another_site_cannot_submit_a_form(keyed, path):
    with Caller(keyed.url) as api:
        api.post("/sign-in", data={"key": "other-secret"})
        for foreign in (
            {"Sec-Fetch-Site": "same-site"},
            {"Origin": "http://127.0.0.1:1"},
            {"Origin": "null"},
        ):
            problem(api.post(path, content=SIMPLE, headers=foreign), 403, "origin_not_allowed")
        problem(api.post(path, content=SIMPLE), 401)
        assert api.post(path, content=SIMPLE, headers={"Origin": keyed.url}).status_code in (200, 201, 404)
        problem(api.delete("/v1/datasets/ds_0", headers={"Origin": keyed.url}), 401)
