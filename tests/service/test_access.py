"""Keys, the loopback rule, limits, the log and the pages, on a service with keys and low limits."""

import gzip
import json
import shutil
import socket
import subprocess
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from harness import BOOTEVAL, Caller, environment, problem, rmse_job, scores, serve, small_job, wait_for

SECRETS = {"ann": "ann-s3cret", "bob": "bob:s3cret", "eve": "eve-s3cret"}
SETTINGS = {
    "BOOTEVAL_API_KEYS": ",".join(f"{name}:{secret}" for name, secret in SECRETS.items()) + ", ann:ann-next",
    "BOOTEVAL_MAX_UPLOAD_BYTES": "3000000",
    "BOOTEVAL_MAX_INLINE_BYTES": "400000",
    "BOOTEVAL_MAX_DECOMPRESSED_BYTES": "20000000",
    "BOOTEVAL_MAX_ROWS": "100000",
    "BOOTEVAL_MAX_ACTIVE_JOBS": "2",
    "BOOTEVAL_MAX_FILE_REQUESTS": "2",
    "BOOTEVAL_DOWNLOAD_TTL_SECONDS": "0.1",
}


@pytest.fixture(scope="module")
def keyed(tmp_path_factory):
    with serve(tmp_path_factory.mktemp("keyed"), workers=1, env=SETTINGS) as running:
        yield running


@pytest.fixture
def as_(keyed):
    callers = []
    yield lambda secret: callers.append(Caller(keyed.url, SECRETS.get(secret, secret))) or callers[-1]
    for caller in callers:
        caller.close()


def test_a_key_is_needed_for_all_but_health(as_):
    for secret in (None, "wrong", "ann-s3cre", "ann:ann-s3cret"):
        for path in ("/v1/jobs", "/metrics", "/v1/metrics"):
            answer = as_(secret).get(path)
            problem(answer, 401, "unauthorized")
            assert answer.headers["www-authenticate"] == "Bearer"
    assert as_(None).get("/health/ready").status_code == 200


def test_nothing_of_another_name_can_be_seen_used_or_changed(as_):
    ann, bob = as_("ann"), as_("bob")
    dataset = ann.upload(scores(50))
    job = ann.submit(rmse_job(dataset, 100), wait=30)["id"]
    for path in ("", "/report", "/replicates", "/rows", "/plots/any", "/exports/csv"):
        problem(bob.get(f"/v1/jobs/{job}{path}"), 404, "job_not_found")
    for answer in (
        bob.post(f"/v1/jobs/{job}/cancel"),
        bob.delete(f"/v1/jobs/{job}"),
        bob.get(f"/v1/datasets/{dataset}"),
        bob.delete(f"/v1/datasets/{dataset}"),
        bob.post("/v1/jobs", json=rmse_job(dataset, 100)),
        bob.post("/v1/jobs", json={"models": {"theirs": {"dataset": dataset}}, "id": "amount"}),
        bob.post("/v1/resamples", json={"dataset": dataset}),
    ):
        problem(answer, 404)
    assert job not in bob.get("/v1/jobs").text + bob.get("/").text
    assert as_("ann-next").job(job)["status"] == "succeeded"


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:1"}, 200),
        ({"Host": "[::1]:1"}, 200),
        ({"Host": "booteval.invalid"}, 403),
        ({"Host": "127.0.0.1.booteval.invalid"}, 403),
        ({"Origin": "https://site.invalid"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "script"}, 403),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 200),
    ],
)
def test_without_keys_only_loopback_names_and_the_services_own_pages_are_answered(api, headers, status):
    assert api.get("/v1/jobs", headers=headers).status_code == status


def test_without_keys_another_sites_form_cannot_post(api):
    form = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    problem(api.post("/v1/jobs", json=small_job(), headers=form), 403, "origin_not_allowed")


@pytest.mark.parametrize(
    ("arguments", "settings", "words"),
    [
        (["serve", "--host", "0.0.0.0"], {}, "BOOTEVAL_API_KEYS"),
        (["serve"], {"BOOTEVAL_API_KEYS": "s3cret"}, "name:secret"),
        (["serve"], {"BOOTEVAL_MAX_ROWS": "many"}, "BOOTEVAL_MAX_ROWS"),
        (["serve"], {"BOOTEVAL_WEBHOOK_URLS": "http://127.0.0.1/"}, "BOOTEVAL_WEBHOOK_SECRET"),
        (["worker"], {}, "BOOTEVAL_REDIS_URL"),
    ],
)
def test_an_unsafe_or_unusable_start_is_refused(tmp_path, arguments, settings, words):
    env = environment({"BOOTEVAL_DATA_DIR": str(tmp_path), "BOOTEVAL_PORT": "0"} | settings)
    ended = subprocess.run([*BOOTEVAL, *arguments], env=env, capture_output=True, text=True, timeout=60)
    assert ended.returncode == 2
    assert words in ended.stderr
    assert "s3cret" not in ended.stderr
    assert "Traceback" not in ended.stderr


def begin_upload(keyed, length):
    connection = socket.create_connection(("127.0.0.1", urlsplit(keyed.url).port), timeout=30)
    head = f"POST /v1/datasets HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {SECRETS['eve']}\r\n"
    connection.sendall(f"{head}Content-Length: {length}\r\n\r\n".encode())
    return connection


def test_a_body_that_is_too_large_is_refused_before_it_is_sent(keyed):
    with begin_upload(keyed, 10**12) as connection:
        assert connection.recv(12) == b"HTTP/1.1 413"


def test_sizes_are_limited(as_):
    ann = as_("ann")
    for path, limit in (("/v1/datasets", "UPLOAD"), ("/v1/jobs", "INLINE")):
        chunked = ann.post(path, content=iter([b" " * 100_000] * 31))
        assert f"BOOTEVAL_MAX_{limit}_BYTES" in problem(chunked, 413, "body_too_large")["detail"]
    assert (
        "MAX_DECOMPRESSED"
        in ann.post("/v1/datasets", content=gzip.compress(b"1" * 30_000_000)).json()["detail"]
    )
    assert "MAX_ROWS" in ann.post("/v1/datasets", content=b"a\n" + b"1\n" * 100_001).json()["detail"]
    assert "MAX_RESAMPLES" in ann.post("/v1/jobs", json=small_job(n_resamples=10**8)).json()["detail"]


def test_one_keys_stalled_uploads_hold_up_only_that_key_and_leave_no_file(keyed, as_):
    spool = keyed.log.parent
    with begin_upload(keyed, 100), begin_upload(keyed, 100):
        wait_for(lambda: len(list(spool.glob("booteval-spool-*/booteval-*"))) == 2)
        problem(as_("eve").post("/v1/datasets", content=b"a\n1\n"), 429, "too_many_requests")
        assert as_("ann").upload(b"a\n1\n")
    wait_for(lambda: not list(spool.glob("booteval-spool-*/booteval-*")))


def test_too_many_jobs_get_429_and_another_keys_still_run(as_):
    eve = as_("eve")
    body = rmse_job(eve.upload(scores(50_000)), 1_000_000)
    jobs = [eve.submit(body)["id"] for _ in range(2)]
    refused = eve.post("/v1/jobs", json=body)
    problem(refused, 429, "too_many_jobs")
    assert int(refused.headers["retry-after"]) > 0
    bob = as_("bob")
    assert bob.result(rmse_job(bob.upload(scores(50_000)), 3_000))
    assert {eve.post(f"/v1/jobs/{job}/cancel").json()["status"] for job in jobs} == {"canceled"}


def test_downloads_expire_before_the_result(as_):
    ann = as_("ann")
    job = ann.submit(small_job(), wait=30)["id"]
    wait_for(lambda: ann.get(f"/v1/jobs/{job}/replicates").status_code == 410)
    assert ann.job(job)["result"]


def test_the_log_is_json_with_ids_and_without_secrets_or_values(keyed, as_):
    ann = as_("ann")
    dataset = ann.upload(b"y_true,y_score\nSmithers,0.9\nok,0.1\n")
    body = {"dataset": dataset, "metrics": ["roc_auc"], "metadata": {"who": "Smithers"}}
    ann.get("/v1/jobs/Smithers?metadata=who=Smithers")
    job = ann.post("/v1/jobs", json=body, headers={"X-Request-ID": "trace-1", "Prefer": "wait=30"})
    assert "Smithers" in job.json()["error"]["detail"]
    assert job.headers["x-request-id"] == "trace-1"
    (line,) = wait_for(lambda: [line for line in keyed.events("request") if line["request_id"] == "trace-1"])
    assert (line["job_id"], line["owner"], line["status"]) == (job.json()["id"], "ann", 202)
    log = keyed.log.read_text()
    assert all(json.loads(line) for line in log.splitlines() if not line.startswith("booteval is ready"))
    assert "Smithers" not in log
    assert "s3cret" not in log


def test_a_session_is_no_key_and_cannot_be_altered(as_):
    browser = as_(None)
    assert browser.post("/sign-in", data={"key": SECRETS["bob"]}).status_code == 303
    cookie = browser.cookies["booteval_session"]
    assert "s3cret" not in cookie
    assert browser.get("/v1/jobs").status_code == 200
    problem(browser.post("/v1/jobs", json=small_job()), 401)
    for altered in (cookie.replace(".bob.", ".ann."), f"9{cookie}", "x"):
        problem(as_(None).get("/v1/jobs", headers={"Cookie": f"booteval_session={altered}"}), 401)


def test_a_browser_signs_in_and_opens_a_report_from_the_list(keyed, as_, tmp_path):
    label = "<script>alert(1)</script> $x$ =1+1 a|b 模型"
    job = as_("ann").submit(small_job(metadata={"label": label}), wait=30)["id"]
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))))
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program).new_page()
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(keyed.url)
        for secret in ("wrong", SECRETS["ann"]):
            assert job not in page.content()
            page.get_by_label("API key").fill(secret)
            page.get_by_role("button", name="Sign in").click()
        newest = page.get_by_role("listitem").first
        expect(newest).to_contain_text(label)
        for width in (1200, 360):
            page.set_viewport_size({"width": width, "height": 700})
            page.screenshot(path=tmp_path / f"jobs-{width}.png")
            assert page.evaluate("document.documentElement.scrollWidth") <= width
        newest.get_by_role("link", name="Evaluation report").click()
        expect(page.locator("body")).to_contain_text("accuracy", ignore_case=True)
        page.goto(keyed.url)
        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_label("API key")).to_be_visible()
    assert all(url.startswith((keyed.url, "data:")) for url in requests)
