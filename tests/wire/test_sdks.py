"""The official SDKs and our decoders agree on the simulated service's replies."""

import json

import anthropic
import openai
import pytest

from tests.wire.samples import HEALTHY, NAMES, TOOL
from toolprobe.dialects import DIALECTS
from toolprobe.dialects.base import Request
from toolprobe.dialects.decoder import decode

OPTIONS = {"api_key": "unused", "max_retries": 0}


def by_chat(url, body, stream):
    with openai.OpenAI(base_url=url, **OPTIONS) as client:
        if stream:
            with client.chat.completions.stream(**body) as events:
                reply = events.get_final_completion()
        else:
            reply = client.chat.completions.create(**body)
    message = reply.choices[0].message
    calls = [(c.id, c.function.name, c.function.arguments) for c in message.tool_calls]
    return calls, message.content, reply.choices[0].finish_reason, reply.usage.completion_tokens


def by_messages(url, body, stream):
    with anthropic.Anthropic(base_url=url.removesuffix("/v1"), **OPTIONS) as client:
        if stream:
            with client.messages.stream(**body) as events:
                reply = events.get_final_message()
        else:
            reply = client.messages.create(**body)
    calls = [(b.id, b.name, b.input) for b in reply.content if b.type == "tool_use"]
    text = "".join(b.text for b in reply.content if b.type == "text")
    return calls, text, reply.stop_reason, reply.usage.output_tokens


def by_responses(url, body, stream):
    with openai.OpenAI(base_url=url, **OPTIONS) as client:
        if stream:
            with client.responses.stream(**body) as events:
                reply = events.get_final_response()
        else:
            reply = client.responses.create(**body)
    calls = [(i.call_id, i.name, i.arguments) for i in reply.output if i.type == "function_call"]
    return calls, reply.output_text, reply.status, reply.usage.output_tokens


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
    ask = {"chat": by_chat, "messages": by_messages, "responses": by_responses}[name]
    theirs = ask(server.url, dialect.encode(request), stream)

    ours = decode(dialect, sent[0].body.encode())
    calls = [(call.id, call.name, call.arguments) for call in ours.calls]
    assert theirs == (calls, ours.text, ours.finish, ours.usage.output)
    assert [(call.name, json.loads(call.text)) for call in ours.calls] == HEALTHY.calls
    assert (ours.streamed, server.seen[0].target) == (stream, f"/api/v1{dialect.path}")
