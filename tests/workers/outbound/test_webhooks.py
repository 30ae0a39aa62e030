"""Webhooks, to receivers that these tests start on loopback."""

import base64

import pytest
from standardwebhooks import Webhook

from booteval.errors import InputError
from booteval_workers.allowed import webhook_url
from booteval_workers.runtime.settings import Settings
from harness import Caller, problem, receiving, serve, small_job, wait_for

SECRET = "whsec_" + base64.b64encode(bytes(range(32))).decode()


@pytest.fixture(scope="module")
def setup(tmp_path_factory):
    with receiving() as receiver:
        settings = {"BOOTEVAL_WEBHOOK_URLS": f"{receiver.url}/hooks", "BOOTEVAL_WEBHOOK_SECRET": SECRET}
        settings["BOOTEVAL_RETRY_SECONDS"] = "0.2"
        with serve(tmp_path_factory.mktemp("hooks"), 1, settings) as served, Caller(served.url) as api:
            yield receiver, served, api


def notify(setup, statuses):
    receiver, _, api = setup
    receiver.statuses, receiver.received = statuses, []
    return api.submit(small_job(webhook=f"{receiver.url}/hooks/a?token=t0ken"))["id"]


def settled(api, job):
    wait_for(lambda: api.job(job)["webhook"]["status"] != "pending")
    return api.job(job)["webhook"]


def test_a_signed_job_arrives_after_two_failures_and_no_redirect_is_followed(setup):
    receiver, served, api = setup
    job = notify(setup, [500, 307, 204])
    assert settled(api, job) == {"status": "delivered", "attempts": 3, "last_error": None}
    assert [(path, headers["webhook-id"]) for path, headers, _ in receiver.received] == [
        ("/hooks/a?token=t0ken", job)
    ] * 3
    _, headers, body = receiver.received[-1]
    assert Webhook(SECRET).verify(body, headers) | {"webhook": None} == api.job(job) | {"webhook": None}
    assert "t0ken" not in served.log.read_text()


def test_a_receiver_that_is_gone_is_given_up(setup):
    state = settled(setup[2], notify(setup, [410]))
    assert state == {"status": "failed", "attempts": 1, "last_error": "The receiver answered 410."}


def test_retries_go_on_after_a_restart(setup):
    receiver, served, api = setup
    job = notify(setup, [])
    wait_for(lambda: api.job(job)["webhook"]["attempts"])
    served.process.kill()
    served.process.wait()
    receiver.statuses = [200]
    served.start()
    served.wait_until_ready()
    state = settled(api, job)
    assert state["status"] == "delivered"
    assert state["attempts"] > 1


def test_another_receiver_is_never_called(setup):
    with receiving() as other:
        problem(
            setup[2].post("/v1/jobs", json=small_job(webhook=f"{other.url}/hooks")),
            422,
            "webhook_not_allowed",
        )
        assert (
            settled(setup[2], notify(setup, [204]))["status"] == "delivered"
        )  # a later job's call has gone out
        assert other.received == []


@pytest.mark.parametrize(
    "address",
    [
        "http://ci.invalid/hooks",
        "https://ci.invalid:444/hooks",
        "https://ci.invalid.other.invalid/hooks",
        "https://ci.invalid@other.invalid/hooks",
        "https://ci.invalid/hooks-admin",
        "https://ci.invalid/hooks/../admin",
        "https://ci.invalid/hooks/%2E%2e/admin",
        "https://ci.invalid/hooks/..;/admin",
        "https://ci.invalid/hooks\n",
        "https://xn--/hooks",
        "",
    ],
)
def test_what_only_resembles_an_allowed_destination_is_refused(address):
    """Only text is compared here; nothing is connected to."""
    settings = Settings(webhook_urls="https://ci.invalid/hooks/", webhook_secret=SECRET)
    assert webhook_url("https://CI.invalid:443/hooks?run=1", settings)
    with pytest.raises(InputError):
        webhook_url(address, settings)
