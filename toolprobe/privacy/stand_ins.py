"""Replaces the secrets in a conversation with stand-ins of the same length and shape."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import accumulate, chain, cycle, pairwise
from typing import Any

from toolprobe.jsondata import Json, as_dict, as_document, as_text, dumps
from toolprobe.jsonedits import Place, walk
from toolprobe.privacy.secrets import Span, secrets_in_text

_MARK = "facade"
"""Each stand-in starts with this word, whose letters are valid in hex, base 32 and base 64."""
_REPLACED = re.compile(r"[^-_./+=]")
_WORD = re.compile(r"\\[nrt]|\\u[0-9a-fA-F]{4}|[A-Za-z0-9]+")
_SIGNATURES = ("signature", "thought_signature", "thoughtSignature")
_ENCODED = (*_SIGNATURES, "encrypted_content", "encrypted_index", "file_data")
_ENCODED_DATA = ("redacted_thinking", "reasoning.encrypted", "base64")
_ENCODED_TEXT = re.compile(
    r"data:[\w/+.-]+;base64,\S*\Z|[\w-]{1,80}__thought__|(?:iVBORw0KGgo|/9j/4)[\w+/=]*\Z"
)
_INDEXES = ("index", "output_index", "content_index", "summary_index")
_EVENT_DATA = re.compile(r"(?:^|(?<=\r))(data: ?)([^\r\n]*)", re.M)


def stand_in(secret: str) -> str:
    """Returns the secret's stand-in, which is always the same. A stand-in stands for itself."""
    if is_stand_in(secret):
        return secret
    digest = hashlib.sha256(secret.encode(errors="replace")).digest()
    # One byte is too little to confirm a guess at a short password.
    seed = digest if len(secret) >= 16 else digest[:1]
    filling = _MARK + hashlib.shake_128(seed).hexdigest(len(secret))
    characters = iter(filling.upper() if secret.isupper() else filling)
    return _REPLACED.sub(lambda _: next(characters), secret)


def is_stand_in(text: str) -> bool:
    return _MARK.startswith("".join(_REPLACED.findall(text))[: len(_MARK)].lower())


def changed_signed_text(value: Any) -> bool:
    """Returns whether signed reasoning holds a stand-in, so that its signature no longer fits."""
    signed = (each for _, each in walk(value) if any(map(as_dict(each).get, _SIGNATURES)))
    texts = (as_text(each.get("thinking") or each.get("text")) for each in signed)
    return any(re.search(rf"{_MARK}[\da-f]", text, re.I) for text in texts)


class StandIns:
    """Hides the secrets of one exchange. Give it the request first, and then the reply.

    A password is known only by what surrounds it, so each secret is remembered, and is also
    replaced where it is repeated alone.
    """

    def __init__(self) -> None:
        self.replaced: set[str] = set()
        self._lengths: dict[str, set[Span]] = defaultdict(set)
        """For the first word of each secret, how far the secret reaches to either side."""

    def in_request(self, body: Json) -> Json:
        """Returns the body with stand-ins, or the same object if it holds no secret."""
        hidden: Json = self._in_documents([body])[0]
        return hidden

    def in_reply(self, text: str) -> str:
        """Returns a reply's body with stand-ins, even for a secret that spans several events."""
        if not (events := [data for _, data in _EVENT_DATA.findall(text)]):
            if isinstance(whole := as_document(text), list):  # Gemini may stream an array.
                return text if (new := self._in_documents(whole)) == whole else dumps(new)
            is_lines = isinstance(whole, str) and text.lstrip().startswith('{"')
            return "\n".join(self._in_texts(text.split("\n") if is_lines else [text]))
        hidden = iter(self._in_texts(events))
        return _EVENT_DATA.sub(lambda event: event[1] + next(hidden), text)

    def in_report(self, text: str) -> str:
        """Returns any text with stand-ins for the secrets that have been seen so far."""
        return _replace(text, self._repeats(text)) if self.replaced else text

    def _in_texts(self, texts: list[str]) -> list[str]:
        """Hides the secrets in JSON texts. One that holds none keeps its exact spelling."""
        documents = list(map(as_document, texts))
        return [
            text if new == old else new if isinstance(new, str) else dumps(new)
            for text, old, new in zip(texts, documents, self._in_documents(documents), strict=True)
        ]

    def _in_documents(self, documents: list[Any]) -> list[Any]:
        """Joins the strings that the documents have at one path, as a stream's client would."""
        pieces: dict[Place, list[str]] = defaultdict(list)
        for document in documents:
            _map_strings(document, lambda path, text: pieces[path].append(text))
        # A field that is the same in every event, such as an id, is not a text in pieces.
        pieces = {path: each if len(set(each)) > 1 else each[:1] for path, each in pieces.items()}
        texts = {path: "".join(each) for path, each in pieces.items()}
        found = {path: self._find(text, str(path[-1])) for path, text in texts.items()}
        if not self.replaced:
            return documents
        hidden = {}
        for path, text in texts.items():
            whole = _replace(text, chain(found[path], self._repeats(text)))
            cuts = pairwise(accumulate(map(len, pieces[path]), initial=0))
            hidden[path] = cycle([whole[start:end] for start, end in cuts])
        return [_map_strings(each, lambda path, _: next(hidden[path])) for each in documents]

    def _find(self, text: str, name: str) -> list[Span]:
        spans = list(secrets_in_text(text, name))
        for secret in (text[start:end] for start, end in spans):
            if is_stand_in(secret):
                continue
            self.replaced.add(secret)
            # A password such as `postgres` is also a plain word, which must stay elsewhere.
            is_plain = len(secret) < 6 or re.fullmatch(r"[A-Z]?[a-z_-]{1,15}|\d{1,7}", secret)
            if not is_plain and (word := _WORD.search(secret)):
                self._lengths[word[0]].add((word.start(), len(secret) - word.start()))
        return spans

    def _repeats(self, text: str) -> Iterator[Span]:
        for word in _WORD.finditer(text):
            for before, after in self._lengths.get(word[0], ()):
                start, end = word.start() - before, word.start() + after
                if text[start:end] in self.replaced:
                    yield start, end


def _replace(text: str, spans: Iterator[Span]) -> str:
    """Replaces each span with its stand-in. Of two that overlap, the earlier in `spans` counts."""
    parts, taken, end = [], bytearray(len(text)), 0
    chosen = []
    for start, stop in spans:
        if taken.find(1, start, stop) < 0:
            taken[start:stop] = b"\1" * (stop - start)
            chosen.append((start, stop))
    for start, stop in sorted(chosen):
        parts += [text[end:start], stand_in(text[start:stop])]
        end = stop
    return "".join([*parts, text[end:]])


def _map_strings(value: Any, change: Callable[[Place, str], Any], path: Place = ("",)) -> Any:
    """Returns the value with each string changed, except for signatures and encoded data."""
    if isinstance(value, str):
        return value if _ENCODED_TEXT.match(value) else change(path, value)
    if isinstance(value, list):
        return [_map_strings(item, change, (*path, number)) for number, item in enumerate(value)]
    if not isinstance(value, dict):
        return value
    is_file = value.get("type") in _ENCODED_DATA or value.keys() & {"mimeType", "mime_type"}
    encoded = (*_ENCODED, "data") if is_file else _ENCODED
    path += tuple(str(value[key]) for key in _INDEXES if key in value)
    return value | {
        key: _map_strings(item, change, (*path, key))
        for key, item in value.items()
        if not (key in encoded and isinstance(item, str))
    }
