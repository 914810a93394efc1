"""The official SDKs and our decoders agree on the simulated service's replies."""

import json

import pytest

from tests.support.samples import HEALTHY, NAMES, TOOL
from tests.support.sdks import ASK
from toolprobe.dialects import DIALECTS
from toolprobe.dialects.decoder import decode
from toolprobe.dialects.request import Request


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("name", NAMES)
def test_the_sdk_reads_the_same_calls(lab, name, stream):
    sent = []

    def keep(seen):
        sent.append(server.service.handle(seen.method, seen.target, seen.data))
        return sent[-1]

    server, dialect = lab(healthy=lambda turn: HEALTHY, intercept=keep), DIALECTS[name]
    history = [dialect.say("user", "Two forecasts, please.")]
    request = Request("lab/model", "Be brief.", history, [TOOL], "required", cap=200)
    theirs = ASK[name](server.url, dialect.encode(request), stream)

    ours = decode(dialect, sent[0].body.encode())
    calls = [(call.id, call.name, call.arguments) for call in ours.calls]
    assert theirs == (calls, ours.text, ours.finish, ours.usage.output)
    assert [(call.name, json.loads(call.text)) for call in ours.calls] == HEALTHY.calls
    assert (ours.streamed, server.seen[0].target) == (stream, f"/api/v1{dialect.path}")
