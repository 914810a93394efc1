"""Sends a request through the official SDKs: each gives the calls, text, finish and tokens."""

import ssl

import anthropic
import httpx2
import ollama
import openai
from google import genai

OPTIONS = {"api_key": "unused", "max_retries": 0}
_NO_TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
_PLAIN_HTTP = {"verify": _NO_TLS}  # Loading the certificates would take most of a test's time.


def _arguments(body):
    """An SDK's signature may lack a field that the server takes, so most go in as they are."""
    named = {key: body[key] for key in ("model", "messages", "input", "max_tokens") if key in body}
    return named | {"extra_body": {k: v for k, v in body.items() if k not in (*named, "stream")}}


def by_chat(url, body, stream):
    with openai.OpenAI(base_url=url, **OPTIONS) as client:
        if stream:
            with client.chat.completions.stream(**_arguments(body)) as events:
                reply = events.get_final_completion()
        else:
            reply = client.chat.completions.create(**_arguments(body))
    message = reply.choices[0].message
    calls = [(c.id, c.function.name, c.function.arguments) for c in message.tool_calls or []]
    tokens = reply.usage and reply.usage.completion_tokens
    return calls, message.content, reply.choices[0].finish_reason, tokens


def by_messages(url, body, stream):
    with anthropic.Anthropic(base_url=url.removesuffix("/v1"), **OPTIONS) as client:
        if stream:
            with client.messages.stream(**_arguments(body)) as events:
                reply = events.get_final_message()
        else:
            reply = client.messages.create(**_arguments(body))
    calls = [(b.id, b.name, b.input) for b in reply.content or [] if b.type == "tool_use"]
    text = "".join(b.text for b in reply.content or [] if b.type == "text")
    return calls, text, reply.stop_reason, reply.usage.output_tokens


def by_responses(url, body, stream):
    with openai.OpenAI(base_url=url, **OPTIONS) as client:
        if stream:
            with client.responses.stream(**_arguments(body)) as events:
                reply = events.get_final_response()
        else:
            reply = client.responses.create(**_arguments(body))
    calls = [(i.call_id, i.name, i.arguments) for i in reply.output if i.type == "function_call"]
    return calls, reply.output_text, reply.status, reply.usage.output_tokens


def by_gemini(url, body, stream, **options):
    options = {"base_url": url.removesuffix("/v1"), "api_version": "v1"} | options
    options |= {"client_args": _PLAIN_HTTP, "async_client_args": _PLAIN_HTTP | {"ssl": _NO_TLS}}
    config = body.get("generationConfig", {}) | {"automaticFunctionCalling": {"disable": True}}
    config |= {key: body.get(key) for key in ("systemInstruction", "tools", "toolConfig")}
    given = {"model": f"models/{body['model']}", "contents": body["contents"], "config": config}
    with genai.Client(api_key="unused", http_options=options) as client:
        models = client.models
        replies = (
            [*models.generate_content_stream(**given)]
            if stream
            else [models.generate_content(**given)]
        )
    parts = [part for reply in replies for part in reply.parts or []]
    calls = [(c.id, c.name, c.args or {}) for part in parts if (c := part.function_call)]
    text = "".join(part.text or "" for part in parts if not part.thought)
    usage = replies[-1].usage_metadata
    output = (usage.candidates_token_count or 0) + (usage.thoughts_token_count or 0)
    return calls, text, replies[-1].candidates[0].finish_reason, output


def by_ollama(url, body, stream, **options):
    """This SDK drops the ids of calls."""
    with ollama.Client(url.removesuffix("/v1"), **_PLAIN_HTTP, **options) as client:
        replies = client.chat(**body | {"stream": bool(stream)})
        replies = list(replies) if stream else [replies]
    functions = [call.function for reply in replies for call in reply.message.tool_calls or []]
    calls = [(None, each.name, dict(each.arguments)) for each in functions]
    text = "".join(reply.message.content or "" for reply in replies)
    return calls, text, replies[-1].done_reason, replies[-1].eval_count


ASK = {"chat": by_chat, "messages": by_messages, "responses": by_responses}
ASK |= {"gemini": by_gemini, "ollama": by_ollama}


def as_the_sdk_has(dialect, calls):
    return [(None if dialect == "ollama" else c.id, c.name, c.arguments) for c in calls]


def replaying(name):
    """Returns a function that gives the calls that the SDK's stream helper makes of some bytes."""
    streams = []

    def respond(request):
        headers = {"content-type": "text/event-stream"}
        return httpx2.Response(200, content=streams.pop(), headers=headers)

    sdk = anthropic.Anthropic if name == "messages" else openai.OpenAI
    http_client = httpx2.Client(transport=httpx2.MockTransport(respond))
    client = sdk(base_url="http://127.0.0.1", http_client=http_client, **OPTIONS)

    def calls(data):
        streams.append(data)
        if name == "chat":
            with client.chat.completions.stream(model="m", messages=[]) as events:
                found = events.get_final_completion().choices[0].message.tool_calls or []
            return [(c.id, c.function.name, c.function.arguments) for c in found]
        if name == "messages":
            with client.messages.stream(model="m", messages=[], max_tokens=9) as events:
                found = events.get_final_message().content
            return [(b.id, b.name, b.input) for b in found if b.type == "tool_use"]
        with client.responses.stream(model="m", input="") as events:
            found = events.get_final_response().output
        return [(i.call_id, i.name, i.arguments) for i in found if i.type == "function_call"]

    return calls
