"""Every fenced block of the manual is run, or is one that cannot be and is checked against the product."""

import json
import re
import subprocess

import pytest

from booteval.jobs.kinds import job_request
from scripts.doc_markdown import ROOT, pages
from scripts.doc_reference import commands
from snippets import SERVICE, Reader, ordinary, snippets

NEEDS_SERVICE = re.compile(rf"{SERVICE.pattern}|Client\(|booteval jobs")
RUN = ("python", "sh", "json", "text", "math")
SETS_UP_A_MACHINE = {
    "README.md",
    "CONTRIBUTING.md",
    "docs/api.md",
    "docs/guides/large-scale.md",
    "docs/kubernetes.md",
    "docs/large-data.md",
    "docs/operations.md",
    "benchmarks/speed.md",
}
"""Only these may hold a block that is not run: one that needs another host, starts a server or configures one."""


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def runnable(text):
    """A job with a webhook would call another host, so it is only checked."""
    return [each for each in ordinary(text) if each.language in RUN and '"webhook":' not in each.code]


def unrun(text):
    """The blocks that no test runs."""
    run = runnable(text)
    return [each for each in snippets(text) if each not in run and not each.mark.startswith("run by ")]


def check(snippet):
    """As far as can be without running it."""
    if snippet.language == "python":
        compile(snippet.code, "snippet", "exec")
    elif snippet.language == "json":
        document = json.loads(snippet.code)
        if "dataset" in document:
            job_request(document)
    elif snippet.language == "sh":
        subprocess.run(["bash", "-n"], input=snippet.code, text=True, check=True)
        for path in re.findall(r"\b(?:scripts|examples)/[\w./-]+", snippet.code):
            assert (ROOT / path).exists(), path
        known = commands()
        for name, rest in re.findall(r"(?m)^booteval ((?:jobs )?[a-z][\w-]*)((?:.*\\\n)*.*)", snippet.code):
            options = {option for each in known[name].params for option in (*each.opts, *each.secondary_opts)}
            assert set(re.findall(r"(?<= )--[\w-]+", rest)) <= options, rest


@pytest.mark.usefixtures("checkout")
@pytest.mark.parametrize("page", [page for page in pages() if runnable(page.read_text())], ids=name_of)
def test_the_snippets_run(page, request, monkeypatch):
    blocks, url = runnable(page.read_text()), ""
    monkeypatch.delenv("BOOTEVAL_API_KEY", raising=False)
    if any(each.is_request or NEEDS_SERVICE.search(each.code) for each in blocks):
        url = request.getfixturevalue("service").url
        monkeypatch.setenv("BOOTEVAL_URL", url)
    Reader(str(page), url).follow(blocks)


@pytest.mark.parametrize("page", pages(), ids=name_of)
def test_no_snippet_is_left_out(page):
    text = page.read_text()
    assert len(re.findall(r"(?m)^ *(```|~~~)", text)) == 2 * len(snippets(text))
    for each in unrun(text):
        assert name_of(page) in SETS_UP_A_MACHINE, f"Nothing runs the block at line {each.line}."
        assert each.mark or each.language in ("", "ini", "yaml", "json"), (
            f"Line {each.line} is in no known language."
        )
        check(each)
    for each in snippets(text):
        if each.mark.startswith("run by "):
            assert f'"{name_of(page)}"' in (ROOT / each.mark.removeprefix("run by ")).read_text()


@pytest.mark.usefixtures("checkout")
@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("```sh\nfalse | cat\ntrue\n```", AssertionError),
        ("```sh\nx=1\n```\n```sh\ntest $x != 1\n```", AssertionError),
        ("```sh\nbooteval evaluate missing.csv\n```", AssertionError),
        ("<!-- exits with 1 -->\n```sh\ntrue\n```", AssertionError),
        ("```python\nx = 0\n```\n- item\n  ```python\n  1 / x\n  ```", ZeroDivisionError),
        ("```python\nprint('f1 0.81')\n```\n```text\nf1 0.82\n```", AssertionError),
        ('```sh\necho \'{"a": 1}\'\n```\n<!-- answer -->\n```json\n{"a": 2}\n```', AssertionError),
        ("```sh\necho pip install\n```", AssertionError),
    ],
)
def test_a_broken_snippet_fails(text, error):
    with pytest.raises(error):
        Reader("page.md").follow(runnable(text))


@pytest.mark.parametrize("code", ["booteval serve --prot 1", "scripts/serv"])
def test_a_snippet_that_is_not_run_is_checked(code):
    (snippet,) = unrun(f"<!-- not run: it starts a server -->\n```sh\n{code}\n```")
    with pytest.raises(AssertionError):
        check(snippet)
