"""A job's request, the list of datasets, and the summaries that outlive jobs."""

import uuid

import pytest

import booteval
import harness
from harness import Caller, problem, small_job, wait_for

pytestmark = pytest.mark.slow


def history(api, name, **more):
    answer = api.get("/v1/history", params={"metadata": f"model={name}"} | more)
    assert answer.status_code == 200, answer.text
    return answer.json()


def test_a_request_comes_back_resolved_and_gives_the_same_result(api):
    body = small_job(metrics=None, seed=7, gate=[{"metric": "f1", "at_least": 0.5}])
    job = api.submit(body, 60)
    request = api.get(f"/v1/jobs/{job['id']}/request").json()
    assert "data" not in request
    assert (request["seed"], request["confidence_level"], request["task"]) == (7, 0.95, "binary")
    assert request["n_resamples"] == job["result"]["provenance"]["n_resamples"]
    assert api.result(request | {"data": body["data"]})["estimates"] == job["result"]["estimates"]
    problem(api.get("/v1/jobs/job_0/request"), 404)


def test_predictions_made_elsewhere_are_left_out_of_a_request(api):
    fit = {"y_pred": [0, 1] * 10}
    own = {"predictions": {"full": fit, "resamples": [fit, fit]}}
    body = {"kind": "out_of_bag", "data": {"target": [0, 1] * 10}, "resamples": [[0, 1] * 10, [2, 3] * 10]}
    answer = api.get(
        f"/v1/jobs/{api.submit(body | {'models': {'a': own}, 'metrics': ['accuracy']})['id']}/request"
    )
    assert (answer.status_code, "y_pred" in answer.text, "resamples" in answer.json()) == (200, False, False)


def test_datasets_are_listed_newest_first(api):
    made = [api.upload(b"y_true,y_pred\n1,1\n0,1\n") for _ in range(4)]
    api.delete(f"/v1/datasets/{made.pop(2)}")
    first = api.get("/v1/datasets", params={"limit": 2}).json()
    second = api.get("/v1/datasets", params={"limit": 1, "cursor": first["next_cursor"]}).json()
    assert first["items"] + second["items"] == [api.get(f"/v1/datasets/{each}").json() for each in made[::-1]]


def test_history_is_oldest_first_filtered_and_paged(api):
    name, gate = f"模型={uuid.uuid4()}", [{"metric": "accuracy", "at_least": 0.5}]
    fields = {"metrics": ["accuracy", "f1"], "gate": gate, "slices": ["y_pred"]}
    jobs = [api.submit(small_job(**fields, metadata={"model": name, "version": v}), 60) for v in "123"]
    api.submit(small_job(metadata={"model": "another"}), 60)
    items = history(api, name, metric="f1")["items"]
    for item, job in zip(items, jobs, strict=True):
        assert all(item[field] == job[field] for field in ("id", "created_at", "metadata"))
        assert item["verdict"] == "pass"
        (f1,) = (e for e in job["result"]["estimates"] if e["metric"] == "f1" and not e["slice"])
        assert item["estimates"] == [{k: f1[k] for k in ("model", "metric", "estimate", "low", "high")}]
    first = history(api, name, limit=2)
    last = history(api, name, cursor=first["next_cursor"])
    assert ([item["id"] for item in last["items"]], last["next_cursor"]) == ([jobs[2]["id"]], None)
    assert len(history(api, name, metadata=[f"model={name}", "version=2"])["items"]) == 1
    problem(api.get("/v1/history", params={"model": "churn"}), 422)


def test_tries_are_counted_by_test_set_whatever_the_order_of_its_rows(api):
    name, truth = str(uuid.uuid4()), [i * i % 17 + 0.5 for i in range(61)]

    def tried(error, step=1, truth=truth):
        data = {"id": list(range(61)), "y_true": truth, "y_pred": [value + error for value in truth]}
        body = {"data": {k: v[::step] for k, v in data.items()}, "id": "id", "metrics": ["mae"]}
        job = api.submit(body | {"metadata": {"model": name}}, 60)
        return job["id"], history(api, name)["items"][-1]["challengers_tried"]

    (_, first), (_, again), (job, second) = tried(1), tried(1), tried(2, step=-1)
    assert (first, again, second, tried(1, truth=truth[::-1])[1]) == (1, 1, 2, 1)
    api.delete(f"/v1/jobs/{job}")
    assert [item["challengers_tried"] for item in history(api, name)["items"]] == [1, 1, 1]


def test_the_client_has_the_three_calls(service):
    name = str(uuid.uuid4())
    with booteval.Client(service.url) as client:
        dataset = client.upload(small_job()["data"]).id
        result = client.evaluate(dataset=dataset, metadata={"model": name})
        (item,) = client.history({"model": name}, "accuracy")
        assert [each.estimate for each in item.estimates] == [0.8]
        assert client.request(item.id)["dataset"] == dataset == next(client.datasets()).id
        assert item.id in result.report()


def test_a_summary_outlives_its_job_is_private_and_goes_when_deleted(tmp_path):
    env = {"BOOTEVAL_RESULT_TTL_SECONDS": "1", "BOOTEVAL_API_KEYS": "ann:a,bob:b"}
    with (
        harness.serve(tmp_path, 1, env) as service,
        Caller(service.url, "a") as ann,
        Caller(service.url, "b") as bob,
    ):
        job = ann.submit(small_job(metadata={"model": "m"}), 60)["id"]
        wait_for(lambda: ann.get(f"/v1/jobs/{job}").status_code == 404)
        (item,) = history(ann, "m")["items"]
        assert (item["job_stored"], item["estimates"][0]["estimate"]) == (False, 0.8)
        assert history(bob, "m")["items"] == []
        problem(bob.delete(f"/v1/jobs/{job}"), 404)
        assert ann.delete(f"/v1/jobs/{job}").status_code == 204
        assert history(ann, "m")["items"] == []


@pytest.mark.parametrize("path", ["/v1/history", "/v1/jobs"])
def test_both_lists_refuse_an_unknown_or_repeated_filter(api, path):
    assert "Give limit once" in problem(api.get(f"{path}?limit=1&limit=2"), 422)["detail"]
    assert "no filter 'model'" in problem(api.get(f"{path}?model=churn"), 422)["detail"]
    assert api.get(f"{path}?metadata=a=1&metadata=b=2").json()["items"] == []
