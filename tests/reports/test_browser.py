import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from tests.reports.conftest import ODD_MODEL
from tests.support import faults as f
from tests.support.command import toolprobe
from tests.support.routes import hostile
from tests.traffic.test_run import edits, lies, log, request
from toolprobe.demo.model import obey
from toolprobe.demo.routes import Endpoint, leaks
from toolprobe.reports import html
from toolprobe.reports.html import details

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)

pytestmark = pytest.mark.skipif(
    not CHROMIUM and not os.environ.get("NEEDS_BROWSER"), reason="chromium is not on PATH"
)


@contextmanager
def opened(*options):
    """The latest run's report, which must make no request and log no error whatever is done."""
    toolprobe("report", "--output", "report.html", *options)
    url, events = Path("report.html").resolve().as_uri(), []
    offline = ["--host-resolver-rules=MAP * ~NOTFOUND", "--disable-quic"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=offline)
        page = browser.new_context(permissions=["clipboard-read", "clipboard-write"]).new_page()
        page.on("request", lambda request: events.append(request.url.partition("#")[0]))
        for kind in ("console", "pageerror", "dialog"):
            page.on(kind, lambda event: events.append(str(event)))
        page.goto(url)
        yield page
        browser.close()
    assert {event for event in events if not event.startswith("blob:")} == {url}


def shown(page):
    names = page.eval_on_selector_all("tbody tr", "rows => rows.map(row => row.dataset.name)")
    return [name.rpartition("@")[2] for name in names]


def detail(page):
    page.wait_for_selector("dialog[open]")
    return page.inner_text("dialog")


def test_filters_live_in_the_address_and_can_be_cleared(stored):
    with opened() as page:
        assert shown(page) == ["odd", "good", "hostile", "blocked", "shy"]
        page.select_option("#sort", "outcome")
        assert shown(page) == ["hostile", "blocked", "odd", "good", "shy"]
        page.type("#text", "LAB prose")
        assert shown(page) == ["hostile", "shy"]
        page.select_option("#show", "fail")
        page.reload()
        assert (shown(page), page.inner_text("#count")) == (["hostile"], "1 of 5 routes")
        page.go_back()
        assert (shown(page), page.input_value("#show")) == (["hostile", "shy"], "")
        page.go_back()
        assert (len(shown(page)), page.input_value("#text")) == (5, "")
        page.click("[data-cause=account]")
        assert shown(page) == ["blocked"]
        page.click("#clear")
        assert len(shown(page)) == 5
        assert "lab/model@good" in page.inner_text("#recommended")
        assert "hostile" not in page.inner_text("#recommended")


def test_a_large_suite_is_shown_by_family_on_a_laptop_and_a_phone():
    toolprobe("run", "conformance", "--demo", "--model=pico/chatty*", "--model=*@vega")
    with opened() as page:
        page.set_viewport_size({"width": 1200, "height": 800})
        assert page.eval_on_selector(".scroll", "box => box.scrollWidth <= box.clientWidth")
        assert len({len(cost) for cost in page.locator(".spent").all_inner_texts()}) == 1
        page.click("[data-name='vega/coder-32b@vega'] button.fail")
        page.click("dialog .family button.fail")
        assert "Nested objects and arrays arrive as values" in detail(page)
        page.set_viewport_size({"width": 360, "height": 800})
        assert page.eval_on_selector("dialog", "box => box.scrollWidth <= box.clientWidth")
        page.keyboard.press("Escape")
        page.select_option("#family", "stream")
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        page.click("thead button:has-text('stream/long')")
        assert "Most agents stream" in detail(page)


def test_regressions_can_be_shown_alone(stored, lab):
    Path("base.json").write_text(toolprobe("report", "--json").out)
    lab(good=hostile, hostile=hostile).run("--baseline", "base.json")
    with opened() as page:
        page.select_option("#show", "regression")
        assert shown(page) == ["good"]
        assert page.inner_text("td button.fail small") == "regression"


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_a_cell_gives_each_trial_and_a_curl_line_that_needs_only_the_page(lab):
    server = lab(a=f.in_turn(None, None, f.says("It's $(done) `now`."), f.says("Done.")))
    server.run("--probe", "simple-tool", "--trials", 3, "--header", "X-Title: it's mine")
    failing = server.posts()[2]
    with opened() as page:
        page.click("td button.fail")
        assert '"tool_choice": {' in detail(page)
        trials = page.locator(".trials .ink").all_inner_texts()
        assert trials == ["✓ pass", "✗ prose", "✓ pass"]
        assert "2 of 3 passed. With 95% confidence" in detail(page)
        page.reload()
        page.focus("[aria-label='Copy the curl command']")
        page.keyboard.press("Enter")
        page.wait_for_selector("text=Copied")
        command = page.evaluate("navigator.clipboard.readText()")
        page.go_back()
        page.wait_for_selector("dialog", state="hidden")
    shutil.rmtree("results")
    subprocess.run(["sh", "-c", command], check=True, capture_output=True)
    assert server.posts()[-1] == failing


def test_a_sweep_sorts_across_models_keeps_names_in_view_and_prints_every_row(lab, monkeypatch):
    monkeypatch.setattr(details, "_MOST_CELLS_WITH_PASSES", 10)
    monkeypatch.setattr(html, "_MOST_PLAIN_BYTES", 10)
    routes = [
        Endpoint(f"lab/m{n % 9}", f"p{n}", leaks if n == 5 else obey, price=1 + n * 7 % 90)
        for n in range(90)
    ]
    lab(*routes).run("--probe", "auto-call")
    with opened() as page:
        page.select_option("#sort", "price")
        assert shown(page) == [each.tag for each in sorted(routes, key=lambda each: each.price)]
        assert all(name.startswith("lab/m") for name in page.locator("tbody th").all_inner_texts())
        page.click("td button.fail")
        assert "<tool_call>" in detail(page)
        page.keyboard.press("Escape")
        page.click("td button.pass")
        assert "toolprobe show" in detail(page)
        page.emulate_media(media="print")
        assert page.eval_on_selector(".scroll", "box => box.scrollHeight <= box.clientHeight")


def test_the_keyboard_opens_a_cell_whose_hostile_text_stays_text(stored):
    with opened() as page:
        page.focus("thead th:nth-child(6) button")
        for key in ("Tab", "ArrowDown", "ArrowDown", "Enter"):
            page.keyboard.press(key)
        for part in (
            "FAIL lab/model@hostile",
            "<script>document.title",
            "curl -N",
            "Call request_",
        ):
            assert part in detail(page)
        assert page.title().startswith("toolprobe")
        assert page.locator("img").count() == 0
        assert ODD_MODEL in page.inner_text("table")
        page.keyboard.press("Escape")
        assert page.locator("dialog[open]").count() == 0
        assert page.inner_text(":focus") == "✗ prose\nseen once"

        background = "getComputedStyle(document.body).backgroundColor"
        light = page.evaluate(background)
        page.emulate_media(color_scheme="dark")
        assert page.evaluate(background) != light


def test_a_family_table_says_why_a_route_failed_and_which_failures_do_not_count(monkeypatch):
    monkeypatch.setattr(details, "_MOST_CELLS_WITH_PASSES", 10)
    toolprobe("run", "conformance", "--demo", "--model=pico/chatty*", "--model=*@orbit")
    with opened() as page:
        failing, passing = "[data-name$='@pico']", "[data-name$='@orbit']"
        assert page.inner_text(f"{failing} .outcome small") == "prose"
        assert page.eval_on_selector(".scroll", "box => box.scrollWidth <= box.clientWidth")
        assert page.locator(f"{failing} .informational").count() == 0
        assert page.locator(f"{passing} button.fail.informational").count() == 1
        assert "failed 1 informational probe" in page.inner_text("#recommended")
        page.click(f"{failing} button.fail")
        page.click("dialog .family button.fail")
        assert "curl cannot reach the simulated service" in detail(page)
        page.goto(page.url.replace("basic-call", "stream%2Flong"))
        page.wait_for_selector("text=a more basic probe that is required did not pass")


def test_a_cell_without_its_exchange_says_why(lab):
    server = lab(a=edits, b=lies)
    requests = [request(f"Zanzibar {number}") for number in range(5)]
    server.command("run", *log(*requests))
    with opened() as page:
        page.set_viewport_size({"width": 1200, "height": 800})
        assert page.eval_on_selector(".scroll", "box => box.scrollWidth <= box.clientWidth")
        page.click("td button.fail")
        assert "--with-conversation" in detail(page)
        assert "Zanzibar" not in page.content()
    server.run("--probe", "auto-call")
    for file in Path("results").rglob("*-request.json"):
        file.unlink()
    with opened() as page:
        page.click("td button.fail")
        assert "their files were deleted" in detail(page)


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_a_curl_line_holds_nothing_that_a_terminal_would_obey(lab):
    server = lab(a=lies)
    text = "é😀 \x7f \x9b \u202e \u2028 \x1b[0m\nEND_OF_REQUEST\n$(exit) \\"
    server.command("run", *log(request(text)), "--expect", "edit_file")
    with opened("--with-conversation") as page:
        page.click("td button.fail")
        command = page.text_content("[aria-label='Copy the curl command'] + pre")
    assert command.replace("\n", "").isprintable()
    sent = server.posts()
    subprocess.run(["sh", "-c", command], check=True, capture_output=True)
    assert server.posts() == [*sent, sent[0]]


def test_a_long_cell_can_be_printed_and_closed(stored):
    with opened() as page:
        page.set_viewport_size({"width": 360, "height": 500})
        page.click("td button.fail")
        detail(page)
        page.emulate_media(media="print")
        assert page.is_visible("dialog") and not page.is_visible("table")
        assert page.eval_on_selector("dialog", "box => box.scrollHeight <= box.clientHeight")
        page.emulate_media(media="screen")
        page.eval_on_selector("dialog", "box => box.scrollTop = box.scrollHeight")
        assert page.locator("dialog form button").bounding_box()["y"] > 0
        page.mouse.click(180, 2)
        page.wait_for_selector("dialog", state="hidden")
        assert "probe=" not in page.url


def test_a_stale_address_or_a_filter_with_no_match_is_not_a_blank_page(stored):
    with opened() as page:
        page.goto(f"{page.url}#show=gone&sort=gone&family=gone")
        page.reload()
        assert len(shown(page)) == 5 and not page.is_visible("#empty")
        page.fill("#text", "nothing")
        assert page.is_visible("#empty")


def test_every_cause_can_be_reached():
    toolprobe("run", "--demo", "--all", "--stream")
    with opened() as page:
        assert "acme/atlas-70b passes at northcloud/fp8, but fails at" in page.inner_text("#lists")
        page.click("text=More causes")
        page.click("#causes details button")
        assert page.locator("#causes details [aria-pressed=true]").count() == 1
        assert 0 < len(shown(page)) < 14


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs pdftotext")
def test_each_printed_page_names_the_probes(lab):
    lab(**{f"host{number}": None for number in range(50)}).run("--probe", "auto-call")
    with opened() as page:
        page.pdf(path="report.pdf", prefer_css_page_size=True)
    text = subprocess.check_output(["pdftotext", "report.pdf", "-"], text=True)
    later_pages = text.split("\f")[1:-1]
    assert later_pages and all("auto-call" in each for each in later_pages if "@host" in each)
