"""The system's Firefox, through WebDriver BiDi. Playwright needs commands that Debian's release lacks."""

import itertools
import json
import shutil
from contextlib import contextmanager, suppress

import pytest
from websockets.sync.client import connect

from harness import accepts, free_port, run, wait_for

ENTER = "\ue007"


class Refused(Exception):
    """Firefox answered with an error, as it does while a page is being replaced."""


class Tab:
    """Elements are named by CSS selectors, and waited for."""

    def __init__(self, socket):
        self._socket, self._ids, self._context = socket, itertools.count(), None
        self._send("session.new", capabilities={})
        self._context = self._send("browsingContext.create", type="tab")["context"]

    def _send(self, method, **params):
        self._socket.send(json.dumps({"id": next(self._ids), "method": method, "params": params}))
        if (answer := json.loads(self._socket.recv(60)))["type"] == "error":
            raise Refused(answer["message"])
        return answer["result"]

    def evaluate(self, expression):
        """Its first true value."""

        def attempt():
            with suppress(Refused):
                target = {"context": self._context}
                loaded = f"document.readyState === 'complete' && ({expression})"
                result = self._send("script.evaluate", expression=loaded, target=target, awaitPromise=False)
                return (value := result.get("result", {})).get("sharedId") or value.get("value")

        return wait_for(attempt)

    def _element(self, selector):
        return {"sharedId": self.evaluate(f"document.querySelector({json.dumps(selector)})")}

    def _act(self, kind, actions):
        source = {"type": kind, "id": kind, "actions": actions}
        self._send("input.performActions", context=self._context, actions=[source])

    def open(self, url):
        self._send("browsingContext.navigate", context=self._context, url=url, wait="complete")

    def text(self, selector, holding=""):
        found = f"document.querySelector({json.dumps(selector)})?.textContent"
        return self.evaluate(f"{found}?.includes({json.dumps(holding)}) && {found}")

    def type(self, selector, text):
        """On a select, typing chooses the option that starts so."""
        element = f"document.querySelector({json.dumps(selector)})"
        self.evaluate(f"({element}?.focus(), document.activeElement === {element})")
        self._act("key", [{"type": step, "value": key} for key in text for step in ("keyDown", "keyUp")])

    def choose_file(self, selector, path):
        self._send(
            "input.setFiles", context=self._context, element=self._element(selector), files=[str(path)]
        )


@contextmanager
def firefox(folder):
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if not program:
        pytest.skip("Firefox is not on the PATH")
    port, profile = free_port(), folder / "profile"
    profile.mkdir()
    command = [program, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", port]
    with run(command, folder / "firefox.log", {"HOME": str(folder)}):
        wait_for(lambda: accepts(port))
        with connect(f"ws://127.0.0.1:{port}/session", proxy=None, open_timeout=60) as socket:
            yield Tab(socket)
