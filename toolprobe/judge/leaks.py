"""Finds tool calls that arrived as text. A leak is call markup together with a call's body."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from toolprobe.dialects.request import Tool
from toolprobe.judge.wrappers import find_wrapped_call

_NAME = r"[A-Za-z_][\w.-]{0,80}"
_SCANNED = 50_000

# Templates spell the same shapes with many characters. Each becomes its ASCII counterpart, one for
# one, so that a position in the plain text is also a position in the original.
_LOOK_ALIKES = {
    "|": "｜¦│┃∣‖",
    "<": "＜〈⟨《‹«◁⟦⟪【〔",
    ">": "＞〉⟩》›»▷⟧⟫】〕",
    "_": "▁",
    '"': "“”＂",
}
_TO_ASCII = {ord(odd): plain for plain, odds in _LOOK_ALIKES.items() for odd in odds}

# Markup that only a model's chat template uses.
_NATIVE = {
    "DeepSeek DSML": rf'<[| ]{{0,4}}DSML[| ]{{1,4}}invoke name="{_NAME}',
    "Kimi": r"tool_call_begin\|+>\s{0,9}functions\.|:\d+\s?<\|+tool_call_argument_begin\|+>",
    "DeepSeek": r"tool[_ ]call[_ ]begin ?\|{1,3} ?>\s{0,9}\w",
    "Qwen XML": rf"<function=[\"']?{_NAME}[\"']?>\s{{0,20}}(?:<parameter|</function|\{{|$)",
    "invoke XML": rf"<[\w:|. -]{{0,30}}invoke name=[\"']{_NAME}[\"'][| ]{{0,3}}>\s{{0,20}}(?:<|$)",
    "harmony": rf"to=functions\.{_NAME}[^\n{{]{{0,60}}(?:\{{|<\|)",
    "Mistral": rf"\[TOOL_CALLS\]\s{{0,9}}(?:\[\s{{0,9}}\{{|{_NAME}\s?(?:\[ARGS|\[CALL_ID|\{{))",
    "Gemma": rf"call>\s{{0,9}}call:{_NAME}\{{",
    "GLM": rf"<tool_call>\s{{0,9}}{_NAME}\s{{0,9}}(?:<arg_key>|</tool_call>|\{{)",
    "Llama": rf"<\|python_tag\|>\s{{0,9}}(?:\{{|\[?{_NAME}\()",
    "Hermes": r"<tool_calls?>\s{0,20}\[?\s{0,20}\{\s{0,20}[\"']",
}
_PATTERNS = {name: re.compile(pattern) for name, pattern in _NATIVE.items()}

# Any other tag, special token or fence that announces a call.
_TAG = re.compile(
    r"(?:<|\[|```)[\w:|. -]{0,30}?(?:tool|function|invoke|call|action)[\w -]{0,24}",
    re.I,
)
_SYMBOL = r"[\u2190-\u2bff]"  # arrows, shapes and odd brackets, but no language's punctuation
_HTML = r"/?(?:[abipu]|br|code|div|em|h\d|li|pre|span|strong|t[dhr]|tt)[ />]"
_TOKEN = (
    rf"(?:<{{1,3}}(?!{_HTML})[!-;=?-~][ -;=?-~]{{0,40}}>{{1,3}}|\[[A-Z_|/]{{3,20}}\]"
    rf"|\[\[[\w|/]{{1,20}}\]\]|{_SYMBOL}\w{{1,20}}{_SYMBOL})"
)
_OBJECT = r"\{\s{0,9}[\"'}]"
_ARGUMENTS = r"[\"'](?:arguments|parameters|args|params|input|action_input|tool_input)[\"']\s?:"
_NAME_KEY = r"[\"'](?:name|tool|tool_name|function|action|recipient_name)[\"']\s?:\s{0,9}"
_OPENING = re.compile(
    r"<\||<(?:\w+:)?(?:tool|function|invoke)|\[TOOL_CALLS|^\s*(?:```\w*\s*)?\[?\s*\{\s*\"", re.I
)


@dataclass(frozen=True)
class Leak:
    format: str
    text: str
    """The text from the start of the markup."""
    native: bool
    """Whether it is chat template markup, as opposed to JSON or Python that could be a draft."""
    quoted: bool
    """Whether the markup is formatted as code inside a longer answer."""


def find_leak(text: str, tools: Mapping[str, Tool] | None) -> Leak | None:
    """Finds a call in the text. `tools` holds the offered tools, or None if they are unknown."""
    if len(text) > 2 * _SCANNED:
        text = f"{text[:_SCANNED]}\n{text[-_SCANNED:]}"
    leak = _find_markup(text.translate(_TO_ASCII), tools)
    if leak:
        return replace(leak, text=text[len(text) - len(leak.text) :])
    start = find_wrapped_call(text, tools) if tools else None
    return None if start is None else _leak("JSON", text, start, native=False)


def _find_markup(text: str, tools: Mapping[str, Tool] | None) -> Leak | None:
    for name, pattern in _PATTERNS.items():
        if found := pattern.search(text):
            return _leak(name, text, found.start(), native=True)
    mentioned = [tool for tool in tools or () if tool in text]
    if tools is not None and not mentioned:
        return None
    names = rf"(?:functions\.|default_api\.)?(?:{'|'.join(map(re.escape, mentioned)) or _NAME})"
    if mentioned and (start := _tagged(text, names)) is not None:
        return _leak("tagged", text, start, native=True)
    named = rf"{_NAME_KEY}[\"']{names}[\"']"
    between = r"\s?,\s{0,20}(?:[\"'](?:\w*id|type)[\"']:\s?[\"'][^\"']{0,80}[\"'],\s{0,20})?"
    as_json = rf"{named}{between}{_ARGUMENTS}|{_ARGUMENTS}\s?\{{.{{0,2000}}?\}}{between}{named}"
    found = re.search(as_json, text, re.S)
    if found and not re.match(r'\s*\{\s*"type":\s?"object"', text[found.end() :]):
        leak = _leak("JSON", text, max(0, text.rfind("{", 0, found.start())), native=False)
        # With no list of tools, only an object that is the whole reply is surely a call.
        if mentioned or re.match(r"\s*(?:```\w*\s*)?\[?\s*\{\s*" + named, text):
            return leak
    as_python = rf"\[{names}\((?:\w+=|\)\])"
    if mentioned:
        as_python += rf"|\A\s*(?:```\w*\s*)?(?:print\()?{names}\s?(?:\((?:\w+=|[\"'{{)])|\{{\s*\")"
    found = re.search(as_python, text)
    return _leak("Python-style", text, found.start(), native=False) if found else None


def _tagged(text: str, names: str) -> int | None:
    """Returns where a tag is followed directly by a tool's name and then by arguments."""
    # The group is atomic, since a run of tags could otherwise match in exponentially many ways.
    markup = r"(?><[^<>]{1,40}>|[^A-Za-z]|id=\S{1,60} |name|type|function|call|json|print|tool)"
    body = re.compile(rf"{markup}{{0,40}}?{names}[\"']?\s{{0,9}}(?:[,({{<>\[]|:\s?[\d{{]|```)")
    for tag in _TAG.finditer(text):
        window = text[tag.start() : tag.end() + 300]
        word_ends = (m.end() for m in re.finditer(r"\w+", tag[0]))
        if any(body.match(window, end) for end in word_ends):
            return tag.start()
    shapes = (
        rf"<{names}>\s{{0,20}}[<{{]",
        # A name with nothing but markup between it and its arguments.
        rf"(?<![\w.-]){names}\s{{0,9}}(?:(?:{_TOKEN}\s{{0,9}}){{1,3}}{_OBJECT}|<arg|<param)",
        rf">{names}\s{{0,9}}</\w{{1,20}}>\s{{0,9}}<(?:arg|param)\w{{0,9}}[= ]",
        rf'{_TOKEN}{names} \w+="',
        # A name as an attribute between two special tokens.
        rf'{_TOKEN}[\w ]{{1,30}}="{names}"(?: \w+="[^"]{{0,40}}"){{0,3}}{_TOKEN}',
        # What is left of a call once a server has removed the special tokens.
        rf"(?:call|default_api):{names}\{{(?:\w+:|[\"}}])",
        rf"(?:(?<![\w.-]){names}:\d{{1,3}}|\bto={names} ?(?:json)?)\s?{_OBJECT}",
        # A bracketed label, as some servers write past calls into the prompt.
        rf"\[[\w ]{{0,12}}(?:call|tool)[\w ]{{0,12}}: ?{names}\]\s{{0,9}}{_OBJECT}",
        rf"(?:{_TOKEN}|>>>)\s{{0,9}}{names}\s{{0,9}}{_OBJECT}",
        rf"{_TOKEN}\s{{0,9}}{names}\s{{0,9}}(?:[({{]\w+\s?[=:]|{_TOKEN}\s{{0,9}}\w+(?:=|{_TOKEN}))",
        # Any tag with the name as an attribute, and then arguments as attributes, tags or JSON.
        rf"[<\[{{](?!{_HTML})[\w:|. -]{{1,40}}=\s?[\"']?{names}[\"']?"
        rf"(?: \w+=[\"'][^<>]{{0,300}}/>|[| ]{{0,3}}[>\]}}]{{1,3}}\s{{0,20}}[<\[{{](?!{_HTML}))",
        # A labelled line for the name, and another for the arguments.
        rf"^[ -]{{0,9}}\w{{1,20}}: ?{names}\n *(?:arg\w{{0,6}}|param\w{{0,6}}|input):\n +\w+: \S",
        rf"^\W{{0,3}}(?:action|function|tool)[^:\n]{{0,9}}: ?{names}\s{{1,9}}[^:\n]{{1,20}}:\s?\{{",
    )
    found = re.search("|".join(shapes), text, re.I | re.M)
    return found.start() if found else None


def _leak(name: str, text: str, start: int, *, native: bool) -> Leak:
    before = text[:start]
    in_code = before.count("```") % 2 == 1 or before.replace("```", "").count("`") % 2 == 1
    words_around = re.sub(r"```.*?(?:```|\Z)|`[^`]*`", "", text, flags=re.S).strip()
    opening = re.search(r"(?:<[^<>]{1,40}>\s{0,9}){0,3}(?:<[^<>]{0,9})?\Z", before[-160:])
    start -= len(opening[0]) if opening else 0
    return Leak(name, text[start:], native, quoted=in_code and bool(words_around))


def opens_a_call(text: str) -> bool:
    """Returns whether text that was cut off may have been the start of a call."""
    return bool(_OPENING.search(text[:_SCANNED].translate(_TO_ASCII)))


def asked_for(leak: Leak, prompt: str) -> bool:
    """Returns whether the user's prompt asked to see this markup."""
    marker = re.match(r"<[^<>=\s]{3,40}|\[[A-Z_]{4,20}\]", leak.text)
    wants_sample = re.search(
        r"\b(?:example|verbatim|markup|syntax|format|quote|looks? like)\b", prompt, re.I
    )
    about_calls = re.search(r"\b(?:tool|function)[ _-]?call|\bjson\b|\bxml\b", prompt, re.I)
    return bool((marker and marker[0] in prompt) or (wants_sample and about_calls))
