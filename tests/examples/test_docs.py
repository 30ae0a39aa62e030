"""Runs the `python` and `sh` blocks of the README and of every docs page.

A page's blocks run in order and share their variables, in the folder of the `checkout` fixture. Port 8000
of this machine stands for the test's own service. To leave a block out, put `<!-- not run: REASON -->` on
the line before it.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"(<!-- not run: .+ -->\s*)?^( *)```(python|sh|bash)\n((?s:.*?))^\2```", re.MULTILINE)
SERVICE = re.compile(r"(http://)?(127\.0\.0\.1|localhost):8000")
NEEDS_SERVICE = re.compile(rf"{SERVICE.pattern}|Client\(|booteval jobs")
LEAVES_THE_FOLDER = re.compile(
    r"\w+://|\b(localhost|127\.0\.0\.1)\b|\b(docker|git|pipx?|uv|apt|brew|pytest)\s|scripts/|benchmarks[/.]"
    r"|booteval (serve|api|worker)\b"
)
SHELL = """set -aeo pipefail
curl() { command curl --silent --show-error --fail-with-body "$@"; }
%s
env -0 > .variables
"""


def blocks(text):
    """The line, language and code of each block that is meant to run."""
    return [
        (text.count("\n", 0, match.start(4)), match[3], re.sub(f"(?m)^{match[2]}", "", match[4]))
        for match in BLOCK.finditer(text)
        if not match[1]
    ]


def run(text, name, service_url):
    found = blocks(text)
    for line, _, code in found:
        outside = LEAVES_THE_FOLDER.search(SERVICE.sub("", code))
        assert not outside, f"{name}:{line} has {outside[0]!r}. Mark the block <!-- not run: REASON -->."
    names = {"__name__": "__main__"}
    variables = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for line, language, code in found:
        code = SERVICE.sub(service_url, code)
        if language == "python":
            exec(compile("\n" * line + code, name, "exec"), names)
            continue
        done = subprocess.run(
            ["bash", "-c", SHELL % code], env=variables, input="", text=True, capture_output=True
        )
        assert done.returncode == 0, f"{name}:{line}\n{done.stdout}\n{done.stderr}"
        variables = dict(pair.split("=", 1) for pair in Path(".variables").read_text().split("\0") if pair)


PAGES = [page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if blocks(page.read_text())]


@pytest.mark.usefixtures("checkout")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_snippets_run(page, request, monkeypatch):
    text, url = page.read_text(), ""
    monkeypatch.delenv("BOOTEVAL_API_KEY", raising=False)
    if any(NEEDS_SERVICE.search(code) for *_, code in blocks(text)):
        url = request.getfixturevalue("service").url
        monkeypatch.setenv("BOOTEVAL_URL", url)
    run(text, str(page), url)


@pytest.mark.usefixtures("checkout")
@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("```sh\nfalse | cat\ntrue\n```", AssertionError),
        ("```sh\nx=1\n```\n```sh\ntest $x != 1\n```", AssertionError),
        ("```python\nx = 0\n```\n- item\n  ```python\n  1 / x\n  ```", ZeroDivisionError),
        ("```sh\necho pip install\n```", AssertionError),
    ],
)
def test_a_broken_snippet_fails_unless_it_is_marked(text, error):
    with pytest.raises(error):
        run(text, "page.md", "")
    run(re.sub(r"(?m)^ *```\w", r"<!-- not run: broken -->\n\g<0>", text), "page.md", "")
