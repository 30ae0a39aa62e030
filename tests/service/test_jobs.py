"""The contract of the job and dataset routes, on a real service."""

import hashlib
import io
import json
import uuid
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest

from booteval.api.results import Job
from booteval.schema.job import JobList
from harness import problem, rmse_job, scores, small_job, wait_for

CSV = b"y_true,y_pred,note\n1,1,a\n0,1,\n1,1,c\n0,0,d\n"


@pytest.fixture
def endless(api):
    body = {"kind": "out_of_bag", "target": "amount", "estimator": {"type": "DecisionTreeRegressor"}}
    job = api.submit(body | {"dataset": api.upload(scores(2_000)), "n_resamples": 20_000})  # minutes of fits
    yield job["id"]
    api.post(f"/v1/jobs/{job['id']}/cancel")


def test_a_job_is_accepted_polled_and_deleted(api):
    accepted = api.post("/v1/jobs", json=small_job(metadata={"run": "7"}))
    assert accepted.status_code == 202
    assert (accepted.json()["status"], accepted.json()["done"]) == ("queued", False)
    answer = api.get(accepted.headers["location"], headers={"Prefer": "respond-async, wait=30"})
    job = Job.model_validate_json(answer.content)
    assert answer.json().keys() == Job.model_fields.keys()
    assert (job.status, job.metadata, job.result.estimates[0].estimate) == ("succeeded", {"run": "7"}, 0.8)
    assert job.progress.completed == job.progress.total == 10_000
    assert job.created_at <= job.started_at <= job.finished_at
    assert (job.expires_at - job.finished_at).days == 30
    assert "retry-after" not in answer.headers
    assert api.get(answer.url, headers={"If-None-Match": answer.headers["etag"]}).status_code == 304
    assert api.get(answer.url, headers={"If-None-Match": accepted.headers["etag"]}).status_code == 200
    assert api.post(f"/v1/jobs/{job.id}/cancel").json()["status"] == "succeeded"
    assert api.delete(answer.url).status_code == 204
    problem(api.get(answer.url), 404, "job_not_found")


def test_a_long_job_shows_progress_lets_short_ones_pass_and_can_be_canceled(api, endless):
    wait_for(lambda: api.job(endless)["progress"]["completed"])
    assert api.result(small_job())
    running = api.get(f"/v1/jobs/{endless}", headers={"Prefer": "wait=1"})
    assert (running.json()["status"], running.headers["retry-after"]) == ("running", "1")
    problem(api.delete(running.url), 409, "job_active")
    problem(api.get(f"{running.url}/report"), 409, "no_result")
    with ThreadPoolExecutor(20) as threads:
        polls = [threads.submit(api.job, endless, 60) for _ in range(20)]
        first, again = (api.post(f"{running.url}/cancel").json() for _ in range(2))
        assert {poll.result(20)["status"] for poll in polls} == {"canceled"}
    assert first == again
    wait_for(lambda: api.metric("busy_processes") == 0)


def test_the_list_pages_and_filters(api):
    tag = f"a=b {uuid.uuid4()}"
    ids = [api.submit(small_job(metadata={"tag": tag, "odd": str(n % 2)}), wait=30)["id"] for n in range(5)]

    def listed(**query):
        return JobList.model_validate_json(api.get("/v1/jobs", params=query).content)

    pages = [listed(metadata=f"tag={tag}", limit=2)]
    while pages[-1].next_cursor:
        pages.append(listed(metadata=f"tag={tag}", limit=2, cursor=pages[-1].next_cursor))
    assert [job.id for page in pages for job in page.items] == ids[::-1]
    assert all(job.result is None for job in pages[0].items)
    assert [job.id for job in listed(metadata=[f"tag={tag}", "odd=1"], status="succeeded").items] == ids[
        3::-2
    ]
    assert listed(metadata=f"tag={tag}", status="failed").items == []
    assert problem(api.get("/v1/jobs?status=done"), 422)["errors"][0]["pointer"] == "/status"
    assert "Did you mean 'status'" in problem(api.get("/v1/jobs?statuss=failed"), 422)["detail"]
    assert "metadata=KEY=VALUE" in problem(api.get("/v1/jobs?metadata.tag=a"), 422)["detail"]
    assert "once" in problem(api.get("/v1/jobs?status=failed&status=queued"), 422)["detail"]


def test_an_idempotency_key_returns_the_first_job(api):
    key = {"Idempotency-Key": str(uuid.uuid4())}
    first = api.post("/v1/jobs", json=small_job(), headers=key)
    again = api.post("/v1/jobs", content=json.dumps(small_job(), indent=1, sort_keys=True), headers=key)
    assert (again.status_code, again.json()["id"]) == (202, first.json()["id"])
    problem(api.post("/v1/jobs", json=small_job(seed=1), headers=key), 422, "idempotency_key_reused")


@pytest.mark.parametrize(
    "sent",
    [
        {"content": CSV, "headers": {"Content-Type": "application/x-www-form-urlencoded"}},
        {"content": iter([CSV[:9], CSV[9:]])},
        {"files": {"file": ("a: b.csv", CSV, "text/csv")}, "data": {"other": "x"}},
        {"files": {"file": (None, CSV), "other": ("b.csv", b"b")}},
    ],
    ids=["curl", "chunked", "multipart", "no file name"],
)
def test_an_upload_is_described_used_and_deleted(api, sent):
    created = api.post("/v1/datasets", **sent)
    dataset = created.json()
    assert (created.status_code, dataset["rows"], dataset["sha256"]) == (
        201,
        4,
        hashlib.sha256(CSV).hexdigest(),
    )
    assert dataset["columns"][2] == {"name": "note", "type": "text", "missing": 1}
    assert api.get(created.headers["location"]).json() == dataset
    result = api.result({"dataset": dataset["id"], "metrics": ["accuracy"]})
    assert (result["estimates"][0]["estimate"], result["provenance"]["data_sha256"]) == (
        0.75,
        dataset["sha256"],
    )
    assert api.delete(created.headers["location"]).status_code == 204
    problem(api.get(created.headers["location"]), 404, "dataset_not_found")
    problem(api.post("/v1/jobs", json={"dataset": dataset["id"]}), 404, "dataset_not_found")


def test_a_charset_comes_from_the_query_or_the_content_type(api):
    text = "größe,y\n1,2\n".encode("latin-1")
    named = "text/csv; charset=latin-1"
    assert "UTF-8" in api.post("/v1/datasets", content=text).json()["detail"]
    for answer in (
        api.post("/v1/datasets?charset=latin-1", content=text),
        api.post("/v1/datasets", content=text, headers={"Content-Type": named}),
        api.post("/v1/datasets", files={"file": ("a.csv", text, named)}),
    ):
        assert answer.json()["columns"][0]["name"] == "größe"


def test_a_form_without_the_file_or_cut_short_is_refused(api):
    problem(api.post("/v1/datasets", files={"upload": CSV}), 400, "invalid_form")
    problem(api.post("/v1/datasets", files=[("file", CSV), ("file", CSV)]), 400, "invalid_form")
    problem(api.post("/v1/datasets", content=CSV, headers={"Content-Type": "multipart/form-data"}), 400)
    whole = api.build_request("POST", "/v1/datasets", files={"file": CSV})
    kind = {"Content-Type": whole.headers["content-type"]}
    problem(api.post("/v1/datasets", content=whole.read()[:-45], headers=kind), 400, "invalid_form")


def test_large_inline_data_gives_what_its_upload_gives(api):
    file = scores(200_000)
    data = pl.read_parquet(file).select("amount", "forecast").to_dict(as_series=False)
    inline = api.result(rmse_job(None, 200, data=data))
    assert inline["estimates"] == api.result(rmse_job(api.upload(file), 200))["estimates"]


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        (b"{", 400, "line 1"),
        (b"\xff", 400, "JSON"),
        (b"[]", 422, "object"),
        (b"[" * 5000, 400, "JSON"),
        (b'{"metadata": {"a": "\\ud800"}}', 400, "JSON"),
        (b'{"seed": ' + b"[" * 100 + b"]" * 100 + b"}", 422, "MAX_NESTING"),
        (small_job(kind="prediction"), 422, "Did you mean 'predictions'"),
        (small_job(n_resample=5), 422, "Did you mean 'n_resamples'"),
        (small_job(confidence_level=float("nan")), 422, "confidence_level"),
        (small_job(metrics=[{"nme": "f1"}]), 422, "metrics/0/name"),
        (small_job(positive_label=[1]), 422, "a valid number or a valid string"),
        (small_job(metrics=["acuracy"]), 422, "accuracy"),
        (small_job(y_true="truth"), 422, "'truth'"),
        (small_job(data={"y_true": [1, 0], "y_pred": [1]}), 422, "y_pred"),
        (small_job(data={"y_true": [], "y_pred": []}), 422, "row"),
        (small_job(data=5), 422, "data"),
        (small_job(data=None), 422, "data"),
        (
            small_job(data={"y_true": [1, 0], "y_score": [0.5, float("nan")]}, metrics=["roc_auc"]),
            422,
            "row 2",
        ),
        (
            small_job(data={"y_true": list("abab"), "y_pred": list("abba")}, metrics=["f1"]),
            422,
            "positive_label",
        ),
        (small_job(kind="out_of_bag", target="y_true", estimator={"type": "os.system"}), 422, "os.system"),
        (small_job(webhook="http://127.0.0.1/"), 422, "BOOTEVAL_WEBHOOK_URLS"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_refused_at_once_with_its_cause(api, body, status, words):
    document = problem(
        api.post("/v1/jobs", content=body if isinstance(body, bytes) else json.dumps(body)), status
    )
    assert words in document["detail"]
    assert len(json.dumps(document)) < 3000


def test_what_only_the_data_reveals_fails_the_job_with_a_problem(api):
    dataset = api.upload(b"y_true,y_score\nfraud,0.9\nok,0.1\nfraud,0.8\nok,0.2\n")
    job = api.submit({"dataset": dataset, "metrics": ["roc_auc"]}, wait=30)
    assert (job["status"], job["result"], job["error"]["status"]) == ("failed", None, 422)
    assert "positive_label" in job["error"]["detail"]


def test_unknown_paths_and_methods_are_problems_too(api):
    problem(api.get("/v2/jobs"), 404, "not_found")
    wrong = api.put("/v1/jobs")
    problem(wrong, 405)
    assert wrong.headers["allow"] == "GET, POST"


def test_a_finished_job_comes_in_every_form(api):
    job = api.submit(small_job(method="percentile", n_resamples=500, metadata={"run": "<script>"}), wait=30)
    url = f"/v1/jobs/{job['id']}"
    replicates = pl.read_parquet(io.BytesIO(api.get(f"{url}/replicates?format=parquet").content))
    assert replicates.height == pl.read_csv(api.get(f"{url}/replicates").content).height == 500
    assert replicates[:, -1].mean() == pytest.approx(job["result"]["estimates"][0]["bootstrap"]["mean"])
    problem(api.get(f"{url}/rows"), 404, "no_rows")
    report = api.get(f"{url}/report")
    assert "&lt;script&gt;" in report.text
    assert report.headers["content-security-policy"].startswith("default-src 'none'")
    name = Job.model_validate(job).result.plot_names()[0]
    assert b"<svg" in api.get(f"{url}/plots/{name}").content
    assert api.get(f"{url}/plots/{name}.png").content.startswith(b"\x89PNG")
    problem(api.get(f"{url}/plots/none"), 404)
    for format in ("markdown", "csv", "flat", "huggingface", "sagemaker"):
        assert "accuracy" in api.get(f"{url}/exports/{format}").raise_for_status().text
    problem(api.get(f"{url}/exports/word"), 422)


def test_an_out_of_bag_job_has_rows(api):
    job = api.submit(
        small_job(kind="out_of_bag", target="y_true", estimator={"type": "GaussianNB"}, n_resamples=20), 60
    )
    assert pl.read_csv(api.get(f"/v1/jobs/{job['id']}/rows").content).height == 500


def test_resamples_of_an_upload_keep_clusters_together(api):
    dataset = api.upload(b"patient,x\n" + b"".join(b"p%d,%d\n" % (row // 2, row) for row in range(20)))
    plan = api.post("/v1/resamples", json={"dataset": dataset, "cluster": "patient", "n_resamples": 5}).json()
    assert len(plan["resamples"]) == 5
    assert all(rows.count(row) == rows.count(row ^ 1) for rows in plan["resamples"] for row in rows)


def test_the_warm_up_succeeds(service):
    assert service.events("warm-up failed") == []


def test_the_catalogues_health_and_metrics(api):
    assert "roc_auc" in {metric["name"] for metric in api.get("/v1/metrics").json()}
    assert "LogisticRegression" in api.get("/v1/estimators").text
    assert api.get("/health/live").json() == api.get("/health/ready").json() == {"status": "ok"}
    names = ('jobs_total{status="succeeded"}', "job_duration_seconds_count")
    before = [api.metric(name) for name in names]
    api.result(small_job())
    assert [api.metric(name) - 1 for name in names] == before
    assert api.metric("live_workers") == 1
    assert api.metric("redis_memory_bytes") < api.metric("redis_max_memory_bytes")


@pytest.mark.parametrize(
    "fault",
    [
        {"y_true": "absent"},
        {"metrics": ["acuracy"]},
        {"n_resamples": 10**7},
        {"gold": "y_true"},
        {"data": {"y_true": [1, 0], "y_pred": [1]}},
        {"data": {"y_true": [1, 0], "y_pred": [1, None]}},
    ],
)
def test_a_caller_who_waits_is_refused_as_one_who_does_not_and_no_job_is_left(api, fault):
    body = small_job(metadata={"case": str(fault)}) | fault
    failed = api.metric('jobs_total{status="failed"}')
    refusals = [
        problem(api.post("/v1/jobs", json=body, headers={"Prefer": f"wait={n}"}), 422) for n in (0, 30)
    ]
    assert refusals[0] == refusals[1]
    assert api.get("/v1/jobs", params={"metadata": f"case={fault}"}).json()["items"] == []
    assert api.metric('jobs_total{status="failed"}') == failed
