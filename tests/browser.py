"""Chromium, for the tests of the report and of the service's pages."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

OVERLAPPING_TEXT = """() => [...document.querySelectorAll("svg")].flatMap(svg => {
  const frame = svg.getBoundingClientRect();
  const texts = [...svg.querySelectorAll("text")].map(t => [t.textContent, t.getBoundingClientRect()]);
  const meet = (a, b) => a.left < b.right && b.left < a.right && a.top + 2 < b.bottom && b.top + 2 < a.bottom;
  const outside = a => a.left < frame.left - 2 || a.right > frame.right + 2;
  return texts
    .filter(([, a], i) => outside(a) || texts.slice(0, i).some(([, b]) => meet(a, b)))
    .map(([text]) => text);
})"""


@contextmanager
def chromium():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("Chromium is not on the PATH")
    with sync_playwright() as playwright:
        # Playwright turns the back-forward cache off, and people's browsers have it on.
        yield playwright.chromium.launch(
            executable_path=program, ignore_default_args=["--disable-back-forward-cache"]
        )


@contextmanager
def tab(browser):
    """Gives the function that opens an address. A request elsewhere, a dialog or a script error is a failure."""
    page, faults = browser.new_page(ignore_https_errors=True), []
    page.set_default_timeout(30_000)
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("console", lambda m: m.type == "error" and "status of 4" not in m.text and faults.append(m.text))

    def visit(origin, path=""):
        page.route(
            lambda other: not other.startswith(origin),
            lambda route: (faults.append(route.request.url), route.abort()),
        )
        page.goto(origin + path)
        return page

    yield visit
    page.close()
    assert not faults


def check_wide_and_narrow(page, stem):
    """Nothing overlaps or sticks out, on a desk or a phone. It leaves a screenshot of each."""
    for width in (1280, 360):
        page.set_viewport_size({"width": width, "height": 1400})
        page.screenshot(path=f"{stem}-{width}.png")
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate(OVERLAPPING_TEXT) == []
