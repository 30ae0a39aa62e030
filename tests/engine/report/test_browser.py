"""The pages in Chromium. Each test leaves its screenshots in its temporary folder."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

import booteval

OVERLAPPING_TEXT = """() => [...document.querySelectorAll("svg")].flatMap(svg => {
  const frame = svg.getBoundingClientRect();
  const texts = [...svg.querySelectorAll("text")].map(t => [t.textContent, t.getBoundingClientRect()]);
  const meet = (a, b) => a.left < b.right && b.left < a.right && a.top + 2 < b.bottom && b.top + 2 < a.bottom;
  const outside = a => a.left < frame.left - 2 || a.right > frame.right + 2;
  return texts
    .filter(([, a], i) => outside(a) || texts.slice(0, i).some(([, b]) => meet(a, b)))
    .map(([text]) => text);
})"""


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("Chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser):
    """Opens an address. A request for any other origin, a dialog or a console error fails the test."""
    page, faults = browser.new_page(), []
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))

    def visit(url):
        page.route(
            lambda other: not other.startswith(url),
            lambda route: (faults.append(route.request.url), route.abort()),
        )
        page.goto(url)
        return page

    yield visit
    page.close()
    assert not faults


def check_wide_and_narrow(page, stem):
    for width in (1280, 360):
        page.set_viewport_size({"width": width, "height": 1400})
        page.screenshot(path=f"{stem}-{width}.png")
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate(OVERLAPPING_TEXT) == []
    assert page.locator("script").count() == 0


def test_a_saved_report_stands_alone_and_fits(result, visit, tmp_path):
    result.report(tmp_path / "report.html")
    page = visit((tmp_path / "report.html").as_uri())
    check_wide_and_narrow(page, tmp_path / "report")
    assert page.locator("#estimates svg").count() >= 2
    assert page.locator("#warnings .notice").count() == len(result.warnings)
    assert result.provenance.data_sha256 in page.inner_text("#provenance")


def test_the_job_list_leads_to_the_report(service, ten_models_call, awkward, visit, tmp_path):
    with booteval.Client(service.url) as client:
        job = client.submit(**ten_models_call)
        verdict = client.wait(job.id).verdict
    page = visit(f"{service.url}/")
    check_wide_and_narrow(page, tmp_path / "jobs")
    assert awkward[0] in page.inner_text("body")
    page.click(f"a[href$='{job.id}/report']")
    assert page.title() == awkward[0]
    assert page.inner_text("h1 .badge").lower() == verdict
    assert set(awkward) <= set(page.locator("#estimates td").all_text_contents())
