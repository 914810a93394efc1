"""Keeps keys and account ids out of files and the terminal."""

import json
import re
from collections.abc import Iterable

from toolprobe.text import clip, printable

MARK = "[redacted]"
_PREFIX_LENGTH = 16
"""This much of a secret's start is hidden too, since a server may cut short what it repeats."""

# Local servers take any key, and their manuals suggest plain words that replies may also use.
_PLACEHOLDERS = {"ollama", "lm-studio", "unused", "anything", "placeholder", "example", "string"}
_SECRET_PATTERNS = re.compile(
    r"sk-(?<![A-Za-z0-9]sk-)[\w*-]{20,}|user_[0-9][A-Za-z0-9]{15,}|org[-_][A-Za-z0-9]{20,}"
)
_ACCOUNT_FIELD = re.compile(
    r'"(?:\w*user_id|org(?:anization)?_id|account_id|workspace_id|safety_identifier)\\?"'
    r'\s?:\s?\\?"([^"\\]{6,200})\\?"'
)


class Redactor:
    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._secrets: list[str] = []
        for secret in secrets:
            self._add(secret)

    def _add(self, secret: str) -> None:
        if len(secret) >= 6 and secret not in _PLACEHOLDERS and len(self._secrets) < 100:
            escaped = json.dumps(secret)[1:-1]
            spellings = {secret, escaped, escaped.replace("/", "\\/"), *self._secrets}
            self._secrets = sorted(spellings, key=len, reverse=True)

    def learn(self, error_body: str) -> None:
        """Notes the account ids that an error names, to hide them wherever else they appear."""
        for account in _ACCOUNT_FIELD.findall(error_body):
            self._add(account)

    def finds(self, text: str) -> bool:
        return any(secret in text for secret in self._secrets)

    def known(self, text: str) -> str:
        """Hides only the secrets that we hold, for text that must otherwise stay exact."""
        for secret in self._secrets:
            text = text.replace(secret, MARK)
        return text

    def __call__(self, text: str) -> str:
        text = self.known(text)
        for secret in self._secrets:
            if len(secret) > _PREFIX_LENGTH and (start := secret[:_PREFIX_LENGTH]) in text:
                text = re.sub(re.escape(start) + r"[\w+/=-]*", MARK, text)
        return _SECRET_PATTERNS.sub(MARK, text)

    def excerpt(self, text: str, limit: int) -> str:
        """Redacts, escapes and then shortens text, so that the cut cannot leave half a secret."""
        return clip(printable(self(text[: limit + 4096])), limit)
