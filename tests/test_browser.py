"""Every page, in both languages, in a real browser. `make test-browser` installs what this needs."""

import shutil
from pathlib import Path

import pytest

from contextsafe.pipeline import api
from contextsafe.pipeline.options import LANGUAGES
from contextsafe.tasks.rendering.pages import keying_sheet
from report_support import hospital_site
from support import charts

pytestmark = pytest.mark.browser

AXE = Path(__file__).parent.parent / "build/browser/node_modules/axe-core/axe.min.js"
OFF_THE_NETWORK = [
    *("--disable-gpu", "--disable-quic", "--no-first-run"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
]
PAGES = (
    *(f"{build}/{name}" for build in ("good", "one", "many", "none") for name in ("findings.html", "receipt.html")),
    *("many/diff-one/delta.html", "none/diff-one/delta.html", "good/diff-good/delta.html", "keying-sheet.html"),
)
WIDE, NARROW = 1280, 360


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium")
    assert chromium, "Put chromium on the PATH."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFF_THE_NETWORK)


@pytest.fixture(scope="module", params=LANGUAGES)
def builds(request, tmp_path_factory):
    site = hospital_site(tmp_path_factory.mktemp("pages"), request.param)
    for before, after in (("one", "many"), ("one", "none"), ("good", "good")):
        api.diff(site.pathway, before, after, lang=request.param)
    site.write("builds/keying-sheet.html", keying_sheet(charts(), request.param))
    return site.folder / "builds"


def problems(browser, path):
    """Requests for anything but the page, what the console said, axe-core's violations, and sideways scrolling."""
    found = []
    with browser.new_context(offline=True) as context:
        page = context.new_page()
        page.on("request", lambda request: request.url != path.as_uri() and found.append(f"request {request.url}"))
        page.on("console", lambda message: found.append(f"console {message.text}"))
        page.goto(path.as_uri())
        page.evaluate(AXE.read_text(encoding="utf-8"))
        for width in (WIDE, NARROW):
            page.set_viewport_size({"width": width, "height": 900})
            violations = page.evaluate("axe.run({resultTypes: ['violations']}).then(results => results.violations)")
            found += [f"{each['id']} at {width}: {each['nodes'][0]['html']}" for each in violations]
            if page.evaluate("document.documentElement.scrollWidth") > width:
                found.append(f"scrolls sideways at {width}")
    return found


@pytest.mark.parametrize("name", PAGES)
def test_a_page_is_accessible_and_asks_for_nothing(browser, builds, name):
    assert problems(browser, builds / name) == []


def test_a_faulty_page_is_caught(browser, tmp_path):
    path = tmp_path / "faulty.html"
    path.write_text('<img src="missing.png"><p style="width: 999px">wide</p>', encoding="utf-8")

    assert {"request", "image-alt", "scrolls"} <= {each.split()[0] for each in problems(browser, path)}
