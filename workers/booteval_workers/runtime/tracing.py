"""The caller's W3C trace context, which goes along to the log and to outgoing calls.

booteval records no spans of its own, so it passes the headers on unchanged.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_PARENT = re.compile(
    r"(?!ff)([0-9a-f]{2})-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}((?:-[!-~]{0,200})?)"
)
_STATE = re.compile(r"[ -~]{1,512}")
_current = ContextVar("trace", default="")


def from_headers(traceparent: str, tracestate: str) -> str:
    """A trace as it is stored: both headers, with a space between. A malformed header is dropped."""
    match = _PARENT.fullmatch(traceparent)
    if not match or (match[1] == "00" and match[2]):  # only later versions may have more fields
        return ""
    return f"{traceparent} {tracestate if _STATE.fullmatch(tracestate) else ''}".strip()


def current() -> str:
    """The trace that this thread or task works for, or nothing."""
    return _current.get()


@contextmanager
def within(trace: str) -> Iterator[None]:
    """Make `trace` the current one for the length of the block."""
    token = _current.set(trace)
    try:
        yield
    finally:
        _current.reset(token)


def headers() -> dict[str, str]:
    """The current trace's headers, for an outgoing call."""
    parent, _, state = current().partition(" ")
    return {name: value for name, value in (("traceparent", parent), ("tracestate", state)) if value}


def log_fields() -> dict[str, str]:
    """The current trace's ids for a line of the log, under the names that OpenTelemetry gives them."""
    trace = current()
    return {"trace_id": trace[3:35], "span_id": trace[36:52]} if trace else {}


class MlflowHeaders:
    """A request header provider, which MLflow finds through the entry point in pyproject.toml."""

    def in_context(self) -> bool:
        return bool(current())

    def request_headers(self) -> dict[str, str]:
        return headers()
