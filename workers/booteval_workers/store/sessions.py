"""Browsers' sessions. A cookie works only while it is listed here, so signing out ends every copy of it."""

import hashlib

from booteval_workers.store.connection import Store, milliseconds


def start(store: Store, cookie: str, seconds: float) -> None:
    """List a new session."""
    store.run("sessions.start", {"key": _key(cookie), "ttl": milliseconds(seconds)})


def is_open(store: Store, cookie: str) -> bool:
    """Whether the session has neither ended nor expired."""
    return store.read(_key(cookie), "open") != [None]


def end(store: Store, cookie: str) -> None:
    """End a session."""
    store.run("sessions.stop", {"key": _key(cookie)})


def _key(cookie: str) -> str:
    return f"session:{hashlib.sha256(cookie.encode()).hexdigest()}"
