"""Works out the base URL, the service, the key and the headers of a connection."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from io import StringIO
from pathlib import Path
from urllib.parse import urlsplit

from toolprobe.dialects import DIALECTS
from toolprobe.errors import ToolprobeError, nearest
from toolprobe.files import read_text
from toolprobe.services import COMPATIBLE, DEFAULT, SERVICES

DEMO_URL = "https://demo.invalid/api/v1"
FALLBACK_KEY = "TOOLPROBE_API_KEY"

_SECRET_NAME = re.compile(
    r"key|auth|token|secret|cookie|pass|sig|cred|session|jwt|account|org|user|project", re.I
)
_SECRET_VALUE = re.compile(r"(?=\S*\d)[\w+/=]{16,}|[\w-]{32,}|^sk-|^bearer |secret", re.I)
# A key can be a legal variable name, but real names have no long run of lower case and digits.
_LOOKS_LIKE_KEY = re.compile(r"(?=[^\W_]*[a-z])(?=[^\W_]*\d)[^\W_]{20,}")
_FRAMING_HEADERS = ("content-length", "transfer-encoding")


@dataclass(frozen=True)
class Connection:
    """The part of a connection that is safe to store."""

    base_url: str
    service: str
    key_variable: str | None = None
    headers: dict[str, str | None] = field(default_factory=dict)
    """A value that may be a secret is stored as None."""

    @property
    def demo(self) -> bool:
        return self.base_url == DEMO_URL


@dataclass(frozen=True)
class Credentials:
    """A connection together with its key and header values, which are never stored."""

    connection: Connection
    key: str | None = field(default=None, repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)

    @property
    def secrets(self) -> list[str]:
        hidden = [v for name, v in self.headers.items() if self.connection.headers[name] is None]
        return [*filter(None, [self.key]), *hidden, *(value.split()[-1] for value in hidden)]

    @property
    def key_header(self) -> str | None:
        """Returns the name of the user's own header that carries a key, if any."""
        return next((n for n in self.headers if n.lower() in ("authorization", "x-api-key")), None)

    def require_key(self) -> None:
        connection = self.connection
        if connection.key_variable and not (self.key or self.key_header):
            raise ToolprobeError(
                f"No API key: set {connection.key_variable} in the environment or in a .env file."
                " To try toolprobe without one, add --demo."
            )


def base_url_of(given: str | None, *, demo: bool) -> str | None:
    """Returns the base URL that the user chose, normalised as it is in stored results."""
    if demo:
        if given:
            raise ToolprobeError("--demo and --base-url name two different servers. Give one.")
        return DEMO_URL
    if given is not None and not given.strip():  # an unset shell variable must not mean OpenRouter
        raise ToolprobeError("--base-url is empty. Give a URL, or leave it out for OpenRouter.")
    url = (given or os.environ.get("TOOLPROBE_BASE_URL") or "").strip()
    if not url:
        return None
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if "@" in url or "?" in url or "#" in url:
        raise ToolprobeError(
            "The base URL holds a login or a query, which would be stored with the results."
            " Pass credentials with --api-key-env or --header."
        )
    if not valid or not re.fullmatch(r"[!-~]+", url):
        what = "That" if _SECRET_VALUE.search(url) else repr(url)
        raise ToolprobeError(f"{what} is not a base URL. One looks like http://localhost:11434/v1")
    endings = ["/models", *(dialect.path for dialect in DIALECTS.values())]
    path = re.sub(f"({'|'.join(map(re.escape, endings))})$", "", parts.path.rstrip("/"))
    own = next((s.url for s in SERVICES.values() if s.url.startswith(f"{url.rstrip('/')}/")), None)
    return own or f"{parts.scheme}://{parts.netloc.lower()}{path}"


def service_at(url: str) -> str:
    """Returns the name of the service to use at a base URL when the user names none."""
    return DEFAULT.name if url == DEMO_URL else _service_by_host(url) or COMPATIBLE.name


def _service_by_host(url: str) -> str | None:
    """Returns the name of the service whose official host the URL is at, if any."""
    return next((s.name for s in SERVICES.values() if _origin(s.url) == _origin(url)), None)


def connect(
    base_url: str | None = None,
    service: str | None = None,
    api_key_env: str | None = None,
    headers: Sequence[str] = (),
    *,
    demo: bool = False,
) -> Credentials:
    if service is not None and service not in SERVICES:
        raise ToolprobeError(f"There is no service {service!r}.{nearest(service, SERVICES)}")
    url = base_url_of(base_url, demo=demo) or SERVICES[service or DEFAULT.name].url
    service, host_service = service or service_at(url), _service_by_host(url)
    if api_key_env is not None and not _is_variable(api_key_env):
        raise ToolprobeError("--api-key-env takes the name of a variable, not the key itself.")
    if demo:
        variable = None
    elif api_key_env:
        variable = api_key_env
    elif host_service and host_service != DEFAULT.name:
        variable = SERVICES[host_service].key_variable
    elif service == DEFAULT.name:  # only OpenRouter's key is also sent to other hosts
        variable = DEFAULT.key_variable
    else:
        variable = FALLBACK_KEY if _read_key(FALLBACK_KEY) else None
    given = _parse_headers(headers)
    stored = {name: None if _is_secret(name, value) else value for name, value in given.items()}
    return Credentials(Connection(url, service, variable, stored), _read_key(variable), given)


def reconnect(
    stored: Connection,
    base_url: str | None,
    api_key_env: str | None,
    headers: Sequence[str],
    *,
    demo: bool = False,
) -> Credentials:
    """Opens a stored run's connection. A secret header was not stored, so it must be given."""
    if (base_url or demo) and base_url_of(base_url, demo=demo) != stored.base_url:
        raise ToolprobeError(f"That run went to {stored.base_url}. Give the id of another run.")
    given = {name.lower() for name in _parse_headers(headers)}
    kept = {name: value for name, value in stored.headers.items() if name.lower() not in given}
    if name := next((name for name, value in kept.items() if value is None), None):
        raise ToolprobeError(
            f"That run sent the header {name}, whose value was not stored."
            f" Give it again: --header '{name}: ...'"
        )
    return connect(
        None if stored.demo else stored.base_url,
        stored.service,
        api_key_env or stored.key_variable,
        [*(f"{name}: {value}" for name, value in kept.items()), *headers],
        demo=stored.demo,
    )


def _origin(url: str) -> tuple[str, str | None, int]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or 443


def _is_variable(name: str) -> bool:
    legal = re.fullmatch(r"[A-Za-z_]\w{0,63}", name, re.A)
    return bool(legal) and (name in os.environ or not _LOOKS_LIKE_KEY.search(name))


def _is_secret(name: str, value: str) -> bool:
    return bool(value and (_SECRET_NAME.search(name) or _SECRET_VALUE.search(value)))


def _parse_headers(headers: Sequence[str]) -> dict[str, str]:
    parsed = {}
    for number, header in enumerate(headers, 1):
        found = re.fullmatch(r"([\w-]+) ?[:=]([ -~]*)", header.strip(), re.A)
        if not found:
            raise ToolprobeError(f"--header number {number} is not 'Name: value' in plain ASCII.")
        if found[1].lower() in _FRAMING_HEADERS:
            raise ToolprobeError(f"--header cannot set {found[1]}, which depends on each request.")
        parsed[found[1]] = found[2].strip()
    return parsed


def _read_key(variable: str | None) -> str | None:
    """Returns the key from the environment, or else from `.env` in the working folder."""
    if variable is None:
        return None
    key = os.environ.get(variable)
    if not key and Path(".env").is_file():
        from dotenv import dotenv_values

        key = dotenv_values(stream=StringIO(read_text(".env")), interpolate=False).get(variable)
    key = (key or "").strip()
    if not re.fullmatch(r"[!-~]*", key):
        raise ToolprobeError(f"{variable} holds a space or a character that no key has.")
    return key or None
