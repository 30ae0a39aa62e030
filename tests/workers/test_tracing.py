"""Which trace headers are passed on, and that MLflow's client sends them."""

import pytest

from booteval_workers.runtime import tracing
from harness import receiving

PARENT = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"


@pytest.mark.parametrize(
    "parent",
    [
        "",
        PARENT.upper(),
        PARENT[:-1],
        f"{PARENT}-more",
        f"{PARENT},{PARENT}",
        f"{PARENT}\n",
        f"ff{PARENT[2:]}",
    ]
    + [PARENT.replace(part, "0" * len(part)) for part in PARENT.split("-")[1:3]],
)
def test_a_malformed_parent_is_dropped_with_its_state(parent):
    assert tracing.from_headers(parent, "a=b") == ""


@pytest.mark.parametrize(
    ("parent", "state"), [(PARENT, "a=" + "b" * 600), (PARENT, "a=é"), (f"01{PARENT[2:]}-more", "")]
)
def test_a_malformed_state_and_a_later_version_leave_the_parent(parent, state):
    with tracing.within(tracing.from_headers(parent, state)):
        assert tracing.headers() == {"traceparent": parent}
    assert tracing.headers() == {}


@pytest.mark.filterwarnings("ignore:::mlflow")
def test_mlflows_client_sends_the_trace(monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    from mlflow.utils.rest_utils import MlflowHostCreds, http_request

    with receiving() as server:
        server.statuses = [204, 204]
        for trace in (PARENT, ""):
            with tracing.within(trace):
                http_request(
                    MlflowHostCreds(server.url), "/api/2.0/mlflow/runs/search", "POST", json={"a": 1}
                )
    assert [headers.get("traceparent") for _, headers, _ in server.received] == [PARENT, None]
