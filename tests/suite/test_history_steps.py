"""A scripted history in a suite file is checked before anything is sent."""

from pathlib import Path

import pytest

from tests.support.command import toolprobe

ROUND = "{calls: [{tool: ping, result: <code_word>}]}"


def run(fields):
    Path("mine.yaml").write_text(f"tools: [{{name: ping}}]\nprobes:\n- {{id: p, {fields}}}\n")
    return toolprobe("run", "mine.yaml", "--demo", "--dry-run")


def test_a_sound_history_is_accepted():
    assert run(f"history: [{{user: Go.}}, {ROUND}]").code == 0


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ("history: [{user: Go.}]", "nothing would be checked"),
        (f"history: [{{user: Go., assistant: No.}}, {ROUND}]", "a step has one of"),
        (f"history: [{{usr: Go.}}, {ROUND}]", "Nearest: user"),
        ("history: [{calls: [{tool: ping, reslt: a}]}]", "Nearest: result"),
        (f"history: [{ROUND}], dialects: [chats]", "Nearest: chat"),
    ],
)
def test_a_mistake_is_named(fields, message):
    ran = run(fields)
    assert (ran.code, message in " ".join(ran.err.split())) == (2, True), ran.err
