"""Finds and runs the fenced blocks of a page of the manual. CONTRIBUTING.md describes the marks before them."""

import contextlib
import io
import json
import os
import re
import runpy
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import httpx
from typer.testing import CliRunner

from booteval_cli import app

FENCE = re.compile(r"(?m)(?:<!-- ([^\n]+) -->\s*)?^( *)```(\w*)\n((?s:.*?))^\2```")
SERVICE = re.compile(r"(http://)?(127\.0\.0\.1|localhost):8000")
LEAVES_THE_FOLDER = re.compile(
    r"\w+://|\b(localhost|127\.0\.0\.1)\b|\b(docker|git|pipx?|uv|apt|brew|pytest|kubectl|celery)\s"
    r"|scripts/|benchmarks[/.]|booteval (serve|api|worker)\b"
)
NUMBER = re.compile(r"[-+]?\d+\.\d+")
NOISE = 0.005  # another way of drawing the resamples may move a limit by this much
SHELL = """set -aeo pipefail
curl() { command curl --silent --show-error --fail-with-body "$@"; }
%s
env -0 > .variables
"""


@dataclass(frozen=True)
class Snippet:
    line: int
    language: str
    code: str
    mark: str

    @property
    def is_request(self):
        return self.language == "json" and self.mark != "answer"

    def commands(self):
        """The words of each line of a shell's."""
        lines = self.code.replace("\\\n", " ").splitlines()
        return [words for line in lines if (words := shlex.split(line, comments=True))]


def snippets(text):
    return [
        Snippet(text.count("\n", 0, m.start(4)), m[3], re.sub(f"(?m)^{m[2]}", "", m[4]), m[1] or "")
        for m in FENCE.finditer(text)
    ]


def ordinary(text):
    """The blocks that `tests/examples/test_docs.py` runs."""
    return [each for each in snippets(text) if not each.mark.startswith(("not run: ", "run by "))]


class Reader:
    """Follows a page in the working folder. Its blocks share their variables, and port 8000 stands for `url`."""

    def __init__(self, page, url=""):
        self.page, self.url, self.output = page, url, ""
        self.names = {"__name__": "__main__"}
        self.variables = os.environ | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        }

    def follow(self, blocks):
        for each in blocks:
            outside = each.language in ("python", "sh", "json") and LEAVES_THE_FOLDER.search(
                SERVICE.sub("", each.code)
            )
            assert not outside, f"{self.page}:{each.line} has {outside[0]!r}, which no test may run."
        for each in blocks:
            try:
                getattr(self, f"_{each.language}")(each, SERVICE.sub(self.url, each.code))
            except BaseException as error:
                error.add_note(f"In {self.page}:{each.line}. The last output was:\n{self.output}")
                raise

    def _python(self, snippet, code):
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(compile("\n" * snippet.line + code, self.page, "exec"), self.names)
        self.output = printed.getvalue()

    def _sh(self, snippet, code):
        unquoted = re.sub(r"'[^']*'|\\\n", "", code)
        plain = re.fullmatch(r"((booteval |python examples/)[-\w ./=:,@]*\n)+", unquoted)
        self.output = ""
        status = self._in_this_process(code) if plain else self._in_a_shell(code)
        assert status == int(snippet.mark.removeprefix("exits with ") or 0)

    def _in_this_process(self, code):
        """Commands that need nothing of a shell are spared the start of an interpreter."""
        for program, *words in Snippet(0, "sh", code, "").commands():
            if program == "python":
                runpy.run_path(*words, run_name="__main__")
                continue
            done = CliRunner().invoke(app, words, catch_exceptions=False)
            self.output += done.output
            if done.exit_code:
                return done.exit_code
        return 0

    def _in_a_shell(self, code):
        done = subprocess.run(
            ["bash", "-c", SHELL % code], env=self.variables, input="", text=True, capture_output=True
        )
        self.output = done.stdout + done.stderr
        if not done.returncode:
            self.variables = dict(
                pair.split("=", 1) for pair in Path(".variables").read_text().split("\0") if pair
            )
        return done.returncode

    def _json(self, snippet, code):
        """A job that must succeed, on one of the examples' files; or a part of the last answer."""
        document = json.loads(code)
        if not snippet.is_request:
            assert holds(json.loads(self.output), document)
            return
        with httpx.Client(base_url=self.url, headers={"Prefer": "wait=60"}, timeout=70) as service:
            if document.get("dataset") == "ds_…":
                name = "training" if document.get("kind") == "out_of_bag" else "predictions"
                upload = service.post("/v1/datasets", content=Path(f"examples/{name}.csv").read_bytes())
                document["dataset"] = upload.json()["id"]
            self.output = service.post("/v1/jobs", json=document).text
        assert json.loads(self.output)["status"] == (422 if snippet.mark == "refused" else "succeeded")

    def _text(self, snippet, code):
        """Lines that the last block printed."""
        for line in filter(str.strip, code.splitlines()):
            assert any(same_line(line, printed) for printed in self.output.splitlines()), (
                f"Not printed: {line}"
            )

    def _math(self, snippet, code):
        assert code.count("{") == code.count("}")


def same_line(shown, printed):
    if NUMBER.sub("#", shown).split() != NUMBER.sub("#", printed).split():
        return False
    return holds(*([float(number) for number in NUMBER.findall(line)] for line in (printed, shown)))


def holds(answer, part):
    if isinstance(part, dict):
        return all(key in answer and holds(answer[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(part) <= len(answer) and all(map(holds, answer, part))
    return abs(answer - part) <= NOISE if isinstance(part, float) else answer == part
