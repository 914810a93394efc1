"""The changes that need a particular tool, setting or scripted history."""

from itertools import pairwise

import pytest

from tests.explain import cases as c
from tests.explain.cases import TEXT, explain, explained, fix_of, tool, when

OPTIONAL_FIRST = {
    "name": "grep",
    "parameters": c.thing(path=TEXT, word=TEXT) | {"required": ["word"]},
}
GROUP = {"type": "namespace", "name": "editor", "tools": [tool("open_tab", path=TEXT)]}


def user_after_result(turn):
    return ("tool", "user") in pairwise(entry["role"] for entry in turn.history)


def reasoning_is_off(turn):
    return turn.body.get("reasoning", {}).get("effort") in (None, "none")


# The fault, the tools or the probe, the arguments of `run`, and words of the advice.
SPECIAL = {
    "role-order": (
        when(user_after_result, c.OPAQUE),
        "history/user-after-result",
        [],
        "take turns",
    ),
    "keep-tools": (
        when(lambda t: t.results and not t.tools, c.OPAQUE),
        "history/no-tools",
        [],
        "Keep",
    ),
    "reasoning-on": (when(reasoning_is_off), c.TOOLS, [], "Turn reasoning on"),
    "flat-namespaces": (
        when(c.offers('"namespace"'), c.BAD_SCHEMA),
        [c.PATCH, GROUP],
        ["--dialect", "responses"],
        "editor",
    ),
    "open-object": (
        when(lambda t: not c.offers("additionalProperties")(t)),
        [tool("run", options={"type": "object"})],
        [],
        "run at properties.options",
    ),
    "required-first": (when(c.asks('{"path"')), [OPTIONAL_FIRST], [], "first in grep"),
    "rename-parameter": (
        when(c.asks('"name"')),
        [tool("greet", name=TEXT, mood=TEXT)],
        [],
        "name to name_value in greet,",
    ),
}
OTHER_OPTIONS = {
    "replay-format": (when(lambda t: "" in t.results, c.OPAQUE), "result/empty", [], "(no output)"),
    "call-id-format": (c.wants_short_ids, "history/foreign-ids", [], "nine letters"),
    "neutral-name": (when(c.asks("get-size")), [tool("get-size", path=TEXT)], [], "to get_size"),
}


def explained_probe(server, probe):
    server.run("conformance", "--probe", probe)
    return explain()


@pytest.mark.parametrize("change", SPECIAL | OTHER_OPTIONS)
def test_the_change_is_the_fix(lab, change):
    fault, subject, args, advice = (SPECIAL | OTHER_OPTIONS)[change]
    server = lab(a=fault)
    if isinstance(subject, str):
        fix = fix_of(explained_probe(server, subject))
    else:
        fix = fix_of(explained(server, *args, tools=subject))
    assert fix["change"] == change
    assert advice in fix["detail"]
    assert c.changed_lines(fix)


@pytest.mark.parametrize("probe", ["history/many-rounds", "history/no-tools", "result/reordered"])
def test_no_fix_is_invented_for_a_scripted_history(lab, probe):
    ran = explained_probe(lab(a=c.never_calls), probe)
    assert (ran.code, ran.json["fixes"]) == (1, [])
