"""The docs' generated tables and their links are up to date."""

import re

import pytest

from scripts.doc_tables import ROOT, filled

PAGES = pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)


@PAGES
def test_generated_tables_are_fresh(page):
    assert page.read_text() == filled(page.read_text()), "run scripts/generate"


@PAGES
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.+)", target.read_text())
            assert anchor in [
                re.sub(r"[^\w-]", "", heading.lower().replace(" ", "-")) for heading in headings
            ]
