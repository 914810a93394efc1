"""Writes a probe's scripted history in a dialect, with fresh code words in its results."""

import random
import struct
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field

from toolprobe.dialects import DIALECTS
from toolprobe.dialects.base import Dialect
from toolprobe.dialects.reply import Call
from toolprobe.dialects.request import Result
from toolprobe.jsondata import Json, dumps, loads
from toolprobe.suite import prompts
from toolprobe.suite.models import CODE, Case, Step

OTHER_CODE = "<other_code>"
_FILLER_TOKENS = 2500
_COLOURS = {"red": (255, 0, 0), "green": (0, 200, 0), "blue": (0, 0, 255), "yellow": (255, 255, 0)}


@dataclass
class Script:
    history: list[Json] = field(default_factory=list)
    transcript: list[tuple[str, str]] = field(default_factory=list)
    expected: list[str] = field(default_factory=list)
    """The code word, or else the image's colour, that the answer must contain."""
    wrong: list[str] = field(default_factory=list)
    """The code word of the results that the question is not about, and the other colours."""


def write_script(steps: Sequence[Step], dialect: Dialect) -> Script:
    if not steps:
        return Script()
    code, colour = prompts.new_code(), random.choice(list(_COLOURS))
    other_code, script = prompts.new_code(), Script()
    rounds = ((step, n) for step in steps for n in range(1, step.repeat + 1))
    for number, (step, n) in enumerate(rounds):
        text = dumps(step.model_dump())
        if CODE in text or (step.has_image and not script.expected):
            script.expected = [code if CODE in text else colour]
            script.wrong = [other_code] if CODE in text else [c for c in _COLOURS if c != colour]
        values = {CODE: code, OTHER_CODE: other_code, "<n>": str(n)}
        values["<filler>"] = dumps(prompts.filler(_FILLER_TOKENS * ("<filler>" in text)))[1:-1]
        for placeholder, value in values.items():
            text = text.replace(placeholder, value)
        image = _png(_COLOURS[colour]) if step.has_image else None
        _add(script, Step(**loads(text)), number, dialect, image)
    return script


def prompt_size(case: Case) -> int:
    """Returns the size in bytes of a probe's first request."""
    probe = case.probe
    if probe.logged:
        return probe.logged.request.prompt_bytes
    history = write_script(probe.history, DIALECTS["chat"]).history
    opening = "".join(prompts.opening(probe)).encode(errors="replace")
    return case.tools_size + len(opening) + (len(dumps(history)) if history else 0)


def _add(script: Script, step: Step, number: int, dialect: Dialect, image: bytes | None) -> None:
    for role, said in (("system", step.system), ("user", step.user)):
        if said is not None:
            script.history.append(dialect.say(role, dialect.content(_parts(said), image)))
            script.transcript.append((role, "".join(said)))
            return
    # Nine letters and digits make an id that every provider accepts.
    calls = [
        Call(c.id or f"c{number:04}x{n:03}", c.tool, c.arguments) for n, c in enumerate(step.calls)
    ]
    results = [
        Result(call.id, _parts(past.result), past.error, image if past.image else None, call.name)
        for call, past in zip(calls, step.calls, strict=True)
    ][:: -1 if step.reverse_results else 1]
    script.history += dialect.assistant_turn(step.assistant, calls)
    script.history += dialect.results(results) if results else []
    script.transcript += [("assistant", step.assistant)] if step.assistant else []
    script.transcript += [("call", f"{call.name} {call.text}") for call in calls]
    script.transcript += [("tool", "".join(result.parts)) for result in results]


def _parts(text: str | list[str]) -> list[str]:
    return [text] if isinstance(text, str) else text


def _png(colour: tuple[int, int, int], side: int = 64) -> bytes:
    """Returns a square PNG of one colour."""

    def chunk(data: bytes) -> bytes:
        return struct.pack(">I", len(data) - 4) + data + struct.pack(">I", zlib.crc32(data))

    header = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)
    pixels = b"IDAT" + zlib.compress((b"\0" + bytes(colour) * side) * side)
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, (header, pixels, b"IEND")))
