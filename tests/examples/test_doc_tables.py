"""The manual's generated tables are fresh, its links lead somewhere, and its reference is complete."""

import ast
import re

import pytest
from pydantic import TypeAdapter

from booteval.schema.kinds import JobResult
from booteval_workers.store.connection import REFUSALS
from scripts.doc_markdown import ROOT, pages
from scripts.doc_tables import filled
from snippets import FENCE

PAGES = pytest.mark.parametrize("page", pages(), ids=lambda page: page.relative_to(ROOT).as_posix())
SOURCE = [
    path for folder in ("engine", "workers", "service", "cli") for path in (ROOT / folder).rglob("*.py")
]
RAISERS = {"RowError", "InputError", "NoPredictions", "refusal", "stored_problem", "refuse", "error"}


def prose(page):
    return FENCE.sub("", page.read_text())


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.+)", prose(page))
    return [re.sub(r"[^\w-]", "", heading.lower().replace(" ", "-")) for heading in headings]


def links(page):
    found = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(page))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in found]


def error_codes():
    """The first literal argument of each call that makes an error, where that is spelled as a code."""
    codes = set(REFUSALS)
    for path in SOURCE:
        for call in (node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.Call)):
            if ast.unparse(call.func).rpartition(".")[2] in RAISERS:
                literals = [each.value for each in call.args[:2] if isinstance(each, ast.Constant)]
                codes |= {
                    text for text in literals[:1] if re.fullmatch(r"[a-z]+(_[a-z]+)+|[a-z]{11,}", str(text))
                }
    return codes


@PAGES
def test_generated_tables_are_fresh(page):
    assert page.read_text() == filled(page.read_text()), "run scripts/generate"


@PAGES
def test_links_lead_somewhere(page):
    for target, anchor in links(page):
        assert target.exists(), target
        assert not anchor or anchor in anchors(target), f"{target}#{anchor}"


def test_the_readme_leads_to_every_page():
    assert set(pages()) - {target for target, _ in links(ROOT / "README.md")} == {ROOT / "README.md"}


def test_the_pages_that_the_source_names_exist():
    named = {name for path in SOURCE for name in re.findall(r"\bdocs/[\w/-]+\.md", path.read_text())}
    assert named
    assert [name for name in named if not (ROOT / name).exists()] == []


def test_every_error_code_is_listed_and_no_other():
    errors = (ROOT / "docs/reference/codes.md").read_text().partition("\n## Errors")[2]
    listed = set(re.findall(r"`(\w+)`", " ".join(re.findall(r"(?m)^\| (`[^|]+)", errors))))
    assert listed - {"method_not_allowed"} == error_codes()  # the router's, which is named after its status


def test_every_field_of_a_result_is_explained():
    parts = TypeAdapter(JobResult).json_schema(mode="serialization")["$defs"].values()
    explained = re.findall(r"`(\w+)`", (ROOT / "docs/reference/results.md").read_text())
    assert {name for part in parts for name in part.get("properties", ())} - set(explained) == set()
