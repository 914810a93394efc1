import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from tests.reports.conftest import ODD_MODEL
from tests.support.command import toolprobe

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
    assert events == [url]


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
