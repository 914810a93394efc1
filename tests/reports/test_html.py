"""What the HTML report holds, and what it must leave out."""

import random

from tests.support import faults as f
from tests.support.command import toolprobe
from tests.traffic.test_run import edits, log, request
from toolprobe.reports import html


def test_a_users_conversation_is_left_out_unless_it_is_asked_for(lab):
    server = lab(a=edits, quotes=f.says("I edited a.py for Zanzibar."), errs=f.refuses("Zanzibar"))
    server.command("run", *log(request("The code name is Zanzibar.")), "--trials", 2)
    page = toolprobe("report", "--format", "html").out
    assert "Zanzibar" not in page
    assert "is left out of this page" in page
    assert "called in 2/2" in page
    page = toolprobe("report", "--format", "html", "--with-conversation").out
    assert "The code name is Zanzibar." in page
    assert "Check it before you share it" in page


def test_a_page_that_would_be_too_large_keeps_what_fits(lab, monkeypatch):
    monkeypatch.setattr(html, "_MOST_PLAIN_BYTES", 1000)
    monkeypatch.setattr(html, "_MOST_PAGE_BYTES", 60_000)
    noise = random.Random(0)
    routes = {f"p{n}": f.refuses(f"Data policy {noise.randbytes(4000).hex()}") for n in range(40)}
    lab(**routes).run("--probe", "auto-call")
    page = toolprobe("report", "--format", "html").out
    packed = page.partition('<script id="details" type="text/plain">')[2].partition("<")[0]
    assert 20_000 < len(packed) < 60_000
