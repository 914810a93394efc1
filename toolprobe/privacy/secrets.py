"""Recognises a secret by its name or by its shape. Every search takes linear time."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

Span = tuple[int, int]

# Names are matched in snake case.
_PASSWORD_NAMES = r"passw|passphrase|passcode|(?<![a-z])pass(?![a-z])|pwd"
_KEY_NAMES = (
    r"(?<!cache_)keys?(?![a-z])|(?<!os_)(?<!stop_)(?<!pad_)token(?![a-z])|secret|cred(?!it)"
    r"|auth(?!ors?(?![a-z])|ority)|cookie|jwt|connection_?string"
)
_SETTING_NAMES = r"signature|sig(?![a-z])|session|^code$|^access$"
"""These name a secret in a header, a URL or a setting, but not in a conversation."""
_ACCOUNT_NAMES = r"account|org|user|project"


class _Shape(NamedTuple):
    prefix: str
    """The start of a key, which its stand-in keeps."""
    rest: str
    from_servers: bool = False
    """Whether servers quote it in errors. It is then hidden in output, and gets no stand-in."""


_SHAPES = [
    _Shape(r"sk-(?:or-v1-|ant-[a-z]{3,5}\d\d-|proj-|svcacct-|admin-)?", r"[\w-]{20,}"),
    _Shape(r"gsk_|xai-|pplx-|csk-|nvapi-|hf_|r8_|fw_|tgp_v1_", r"[\w-]{16,}"),  # model vendors
    _Shape(r"AIza|AQ\.|ya29\.|GOCSPX-", r"[\w-]{24,}(?:\.[\w-]{10,})*"),  # Google
    _Shape(r"AKIA|ASIA", r"[A-Z0-9]{16}(?![A-Za-z0-9])"),  # AWS
    _Shape(r"gh[pousr]_|github_pat_|glpat-", r"[\w-]{12,}"),  # GitHub and GitLab
    _Shape(r"npm_|pypi-|dckr_pat_", r"[\w-]{24,}"),  # package registries
    _Shape(r"xox[abeprs]-|xapp-|hooks\.slack\.com/services/", r"[\w/-]{20,}"),  # Slack
    _Shape(r"sk_live_|sk_test_|rk_live_|rk_test_|whsec_", r"\w{16,}"),  # Stripe
    _Shape(r"SG\.", r"[\w-]{16,64}\.[\w-]{16,}"),  # SendGrid
    _Shape(r"eyJ", r"[\w-]{8,500}\.[\w-]{8,}\.[\w-]{8,}"),  # a JSON Web Token
    _Shape(r"Bearer |bearer |Basic ", r"[\w+/~-][\w.+/~-]{14,}[\w+/~-]"),
    _Shape("sk-", r"(?<![A-Za-z0-9]sk-)[\w*-]{20,}", from_servers=True),  # perhaps partly masked
    _Shape("user_", r"[0-9][A-Za-z0-9]{15,}", from_servers=True),  # account ids
    _Shape("org-", r"[A-Za-z0-9]{20,}", from_servers=True),
    _Shape("org_", r"[A-Za-z0-9]{20,}", from_servers=True),
]
_KEYS = [shape for shape in _SHAPES if not shape.from_servers]
_QUOTED = {s.prefix: re.compile(s.prefix + s.rest) for s in _SHAPES if s.from_servers}

_STARTS_WORD = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%3D)|(?<=%20))"
_KEY = f"{_STARTS_WORD}(?:{'|'.join(f'(?:{s.prefix})({s.rest})' for s in _KEYS)})"
"""This is slow to compile, so it is compiled only once a prefix is found."""
_KEY_PREFIX = re.compile("|".join(shape.prefix for shape in _KEYS))
"""Searching for this is several times faster than searching for a whole key."""
_URL_PASSWORD = re.compile(r"://[^\s/:\"'\\]{0,100}:([^\s/\"\\]{1,200})@(?=[\w\[$])")
_PRIVATE_KEY = re.compile(r"PRIVATE KEY(?: BLOCK)?-----((?:(?!-----).){0,20000}(?:-----)?)", re.S)
_KEY_LINE = re.compile(
    r"\\[nrt]|([A-Za-z0-9+/]{40,}|[A-Za-z0-9+/]{4,39}(?==*(?:\\+[nr]|[\W\d]){1,20}-----\Z))"
)
_VALUE = r"[^\s\\\"'`,;<>()\[\]{}&=:]{6,4000}+"
_ASSIGNED = re.compile(rf"[=:][ \t]{{0,8}}\\{{0,7}}[\"']?({_VALUE})(?![(\[])")
_NAME_BEFORE = re.compile(r"[ \t]{0,8}[\"']?\\{0,7}([\w-]{1,60})")
"""Matches a name in reversed text, starting from the sign that assigns to it."""
_VARIABLE = re.compile(r"[$%{<*/~]|[A-Za-z_]+\d?(?:\.[a-z_]+\d?)+$")
# Random text changes between digits, capitals and small letters far more often than a name does.
_CHANGE = re.compile(r"[a-z](?=[A-Z0-9])|[A-Z](?=[0-9])|[0-9](?=[A-Za-z])")
_KEY_INSIDE = re.compile(
    r"^sk-|^bearer |://[^/\s]+@|://\S+[?&][\w-]*(key|token|sig)\w*="
    r"|[\da-f]{8}(-[\da-f]{4}){3}|(?=[a-z]{0,99}\d)(?=\d{0,99}[a-z])[a-z\d]{20}",
    re.I,
)
_OPAQUE_WORD = re.compile(
    r"^(?:sk|pk|tok|token|key)[-_].{6}|secret|(?=[a-z]*\d)[a-z0-9]{16,}|[a-z]{24,}"
    r"|(?:key|token|auth|password|sig)[=:].",
    re.I,
)


def _is_named(name: str, *kinds: str) -> bool:
    snake_case = re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", name).lower()
    return any(re.search(kind, snake_case) for kind in kinds)


def is_secret_name(name: str) -> bool:
    """Returns whether the name of a header, parameter or setting says that it holds a secret."""
    return _is_named(name, _PASSWORD_NAMES, _KEY_NAMES, _SETTING_NAMES)


def is_account_name(name: str) -> bool:
    """Returns whether a header's name says that its value identifies the user."""
    return _is_named(name, _ACCOUNT_NAMES)


def may_hold_key(setting: str) -> bool:
    """Returns whether any part of a setting's value looks like a key."""
    return bool(_KEY_INSIDE.search(setting)) or any(_keys_in(setting))


def may_be_key(word: str) -> bool:
    """Returns whether a header's value or a part of a URL may be a key. A doubt counts as yes."""
    return may_hold_key(word) or bool(_OPAQUE_WORD.search(word)) or _is_random(word, 5)


def replace_quoted(text: str, replacement: Callable[[re.Match[str]], str]) -> str:
    """Replaces each key and account id of the kinds that servers quote."""
    for prefix, pattern in _QUOTED.items():
        if prefix in text:  # This is several times faster than a search that finds nothing.
            text = pattern.sub(replacement, text)
    return text


def _is_random(text: str, least_changes: int) -> bool:
    return len(_CHANGE.findall(text)) >= max(least_changes, len(text) / 5)


def secrets_in_text(text: str, name: str = "") -> Iterator[Span]:
    """Yields the place of each secret in a conversation's text, which may be a field's value.

    The places may overlap, and the surest come first.
    """
    yield from _keys_in(text)
    for block in _PRIVATE_KEY.finditer(text):
        lines = [line for line in _KEY_LINE.finditer(text, *block.span(1)) if line[1]]
        if any(len(line[1]) >= 40 for line in lines):
            yield from (line.span(1) for line in lines)
    for login in _URL_PASSWORD.finditer(text):
        if not re.match(r"\$[{(A-Z]|[{<*]|%\(?s|\[redacted", login[1]):
            yield login.span(1)
    if name and re.fullmatch(_VALUE + "=*", text) and _is_secret_value(name, text):
        yield 0, len(text)
    for value in _ASSIGNED.finditer(text):
        before = _NAME_BEFORE.match(text[max(0, value.start() - 80) : value.start()][::-1])
        if before and _is_secret_value(before[1][::-1], value[1]):
            yield value.span(1)


def _keys_in(text: str) -> Iterator[Span]:
    end = 0
    for prefix in _KEY_PREFIX.finditer(text):
        if prefix.start() >= end and (key := re.compile(_KEY, re.A).match(text, prefix.start())):
            start, end = key.span(key.lastindex or 0)
            # A long name such as `hf_hub_download_with_retries` has a key's prefix too.
            if re.search(r"\d[A-Za-z]|[A-Z]{3}|[A-Za-z\d]{24}|\d{6}", text[start:end]):
                yield start, end


def _is_secret_value(name: str, value: str) -> bool:
    """Tells a secret from the code, path or placeholder that may be assigned to the same name."""
    is_constant = name.isupper() and not value.isupper()
    if not (is_constant or re.search(r"\d", value)):
        return False
    if _is_named(name, _PASSWORD_NAMES) and not _VARIABLE.match(value):
        return True
    return len(value) >= 12 and _is_named(name, _KEY_NAMES) and _is_random(value, 3)
