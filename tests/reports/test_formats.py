import csv
import io
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from tests.reports.conftest import ODD_MODEL
from tests.support.command import KEY, toolprobe
from toolprobe.demo.turn import Answer
from toolprobe.judge.causes import Cause

FORMATS = ["table", "json", "markdown", "html", "junit", "csv"]


def report(form):
    ran = toolprobe("report", "--format", form)
    assert ran.code == 0
    return ran.out


def test_no_format_holds_the_key_or_a_control_character(stored):
    for form in FORMATS:
        text = report(form)
        assert "hostile" in text
        assert KEY not in text
        assert not re.search(r"[\x00-\x08\x0b\x0c\x0e-\x1f]", text)


def test_a_cause_has_the_same_wording_everywhere(stored):
    for form in ("table", "markdown", "html", "junit"):
        assert Cause("prose").meaning in " ".join(report(form).split())


def test_junit_fails_only_what_gates(stored):
    root = ElementTree.fromstring(report("junit").encode())
    marked = {
        (case.get("classname"), case.get("name"), child.tag)
        for case in root.iter("testcase")
        for child in case
        if child.tag in ("failure", "error")
    }
    assert marked == {
        ("lab/model@hostile", "simple-tool", "failure"),
        ("lab/model@blocked", "simple-tool", "error"),
    }
    assert [root.get(key) for key in ("tests", "failures", "errors")] == ["20", "1", "1"]


def test_csv_has_a_row_for_each_probe_and_no_formula(stored):
    rows = list(csv.DictReader(io.StringIO(report("csv"))))
    assert len(rows) == 20
    assert rows[0]["model"] == f"'{ODD_MODEL}"
    assert not [cell for row in rows for cell in row.values() if cell.startswith(tuple("=+-@"))]
    assert [row["cause"] for row in rows if row["provider"] == "shy"] == ["", "", "prose", ""]


def test_csv_starts_no_formula_after_a_semicolon(lab):
    lab(a=lambda turn: Answer('No;=1+1; "@A1')).run()
    assert """No;'=1+1;' ""@A1""" in report("csv")


def test_a_probe_that_gates_on_some_routes_is_not_headed_informational(lab):
    lab(a=None, b=None).run("--known-good", "lab/model@b")
    assert "(informational)" not in report("markdown")
    assert "edit-tool*" not in report("html")


def test_markdown_keeps_its_table_and_gains_no_markup(stored):
    html = MarkdownIt("commonmark").enable("table").render(report("markdown"))
    ours = {"h2", "h3", "p", "strong", "code", "ul", "li", "table", "thead", "tbody", "tr", "th"}
    assert set(re.findall(r"<(\w+)", html)) == ours | {"td"}
    assert [row.count("<td>") for row in html.split("<tr>")[2:]] == [6] * 5
    assert "<td><code>=odd|&lt;b&gt;model&lt;/b&gt;@odd</code></td>\n<td>✅ pass" in html
    assert "http://" not in report("markdown")


def test_a_partial_run_is_marked_everywhere(partial):
    marks = {"json": '"complete": false', "junit": "(partial)", "csv": '"false","false","chat"'}
    for form in FORMATS:
        assert marks.get(form, "Partial run") in report(form)


def test_a_simulated_run_is_marked_everywhere():
    toolprobe("run", "conformance", "--demo", "--model", "pico/*")
    marks = {"json": '"simulated": true', "junit": "(simulated)", "csv": '"true","true","chat"'}
    for form in FORMATS:
        assert marks.get(form, "Simulated") in report(form)


@pytest.mark.parametrize(
    ("name", "form"),
    [("a.HTML", "html"), ("new/a.xml", "junit"), ("a.md", "markdown"), ("a.csv", "csv")],
)
def test_the_extension_picks_the_format(stored, name, form):
    assert toolprobe("report", "--output", name).code == 0
    assert Path(name).read_bytes().decode() == report(form)


def test_an_unknown_extension_is_an_error(stored):
    ran = toolprobe("report", "--output", "a.pdf")
    assert (ran.code, Path("a.pdf").exists()) == (2, False)
    assert "--format" in ran.err
