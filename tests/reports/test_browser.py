import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from tests.reports.conftest import ODD_MODEL
from tests.support.command import spawn, toolprobe
from tests.support.routes import hostile

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)

pytestmark = pytest.mark.skipif(
    not CHROMIUM and not os.environ.get("NEEDS_BROWSER"), reason="chromium is not on PATH"
)


@pytest.fixture
def page(stored):
    """The report, which must make no request and log no error whatever the test does."""
    toolprobe("report", "--output", "report.html")
    url, events = Path("report.html").resolve().as_uri(), []
    offline = ["--host-resolver-rules=MAP * ~NOTFOUND", "--disable-quic"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=offline)
        page = browser.new_page()
        page.on("request", lambda request: events.append(request.url))
        for kind in ("console", "pageerror", "dialog"):
            page.on(kind, lambda event: events.append(str(event)))
        page.goto(url)
        yield page
        browser.close()
    assert set(events) == {url}


def shown(page):
    return page.locator("th[scope=row]:visible").all_inner_texts()


def test_filter_and_sort(page):
    assert shown(page) == ["@odd", "@good", "@hostile", "@blocked", "@shy"]
    page.select_option("#sort", "outcome")
    assert shown(page) == ["@hostile", "@blocked", "@good", "@shy", "@odd"]
    page.fill("#text", "LAB prose")
    assert shown(page) == ["@hostile", "@shy"]
    page.select_option("#show", "fail")
    assert (shown(page), page.inner_text("#count")) == (["@hostile"], "1 of 5 routes")
    page.fill("#text", "")
    page.select_option("#show", "")
    page.click("[data-cause=account]")
    assert shown(page) == ["@blocked"]


def reload(page, *args):
    """Shows another run, made in a process since Playwright's event loop holds this thread."""
    spawn("run", *args).communicate()
    toolprobe("report", "--output", "report.html")
    page.reload()


def test_the_conformance_suite_fits_a_laptop_and_its_costs_line_up(page):
    reload(page, "conformance", "--demo", "--model=pico/*", "--model=*@vega")
    page.set_viewport_size({"width": 1200, "height": 800})
    assert page.eval_on_selector(".scroll", "box => box.scrollWidth <= box.clientWidth")
    assert len({len(cost) for cost in page.locator("td:has-text('$')").all_inner_texts()}) == 1
    page.click("[data-name='vega/coder-32b@vega'] button.fail")
    assert page.inner_text("#title").endswith("schema/nested")
    page.set_viewport_size({"width": 360, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_regressions_can_be_shown_alone(page, lab):
    Path("base.json").write_text(toolprobe("report", "--json").out)
    reload(page, "--baseline", "base.json", *lab(good=hostile, hostile=hostile).connection)
    page.select_option("#show", "regression")
    assert shown(page) == ["@good"]


def test_the_keyboard_opens_a_cell_whose_hostile_text_stays_text(page):
    page.focus("#sort")
    for key in ("Tab", "ArrowDown", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    text = page.inner_text("dialog[open]")
    for part in ("FAIL lab/model@hostile", "<script>document.title", "curl -N", "Call request_"):
        assert part in text
    assert page.title().startswith("toolprobe")
    assert page.locator("img, table b").count() == 0
    assert ODD_MODEL in page.inner_text("table")
    page.keyboard.press("Escape")
    assert page.locator("dialog[open]").count() == 0
    assert page.inner_text(":focus") == "✗ prose"

    background = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(background)
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(background) != light
