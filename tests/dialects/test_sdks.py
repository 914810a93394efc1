"""The official SDKs and our decoders agree on the simulated service's replies."""

import json

import pytest

from tests.support.samples import HEALTHY, NAMES, TOOL
from tests.support.sdks import ASK, as_the_sdk_has
from toolprobe.dialects import DIALECTS
from toolprobe.dialects.decoder import decode
from toolprobe.dialects.request import Request


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("name", NAMES)
def test_the_sdk_reads_the_same_calls(lab, name, stream):
    sent = []

    def keep(seen):
        sent.append(server.service.handle(seen.method, seen.target.partition("?")[0], seen.data))
        return sent[-1]

    server, dialect = lab(healthy=lambda turn: HEALTHY, intercept=keep), DIALECTS[name]
    history = [dialect.say("user", "Two forecasts, please.")]
    request = Request("lab/model", "Be brief.", history, [TOOL], "required", cap=200)
    theirs = ASK[name](server.url, dialect.encode(request), stream)

    ours = decode(dialect, sent[0].body.encode())
    calls = as_the_sdk_has(name, ours.calls)
    assert theirs == (calls, ours.text, ours.finish, ours.usage.output)
    assert [(call.name, json.loads(call.text)) for call in ours.calls] == HEALTHY.calls
    path = dialect.to_wire(dialect.encode(request._replace(stream=stream)))[0]
    assert ours.streamed == stream
    assert server.seen[0].target.endswith(path)
