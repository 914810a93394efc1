"""Works out the base URL, the service, the key and the headers of a connection."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from toolprobe.dialects import DIALECTS
from toolprobe.dialects.extra_body import secrets_in as secrets_in_body
from toolprobe.errors import NoKeyError, ToolprobeError, nearest
from toolprobe.files import read_variables
from toolprobe.jsondata import Json
from toolprobe.privacy.secrets import is_account_name, is_secret_name, may_be_key
from toolprobe.services import COMPATIBLE, DEFAULT, SERVICES
from toolprobe.services.urls import (
    MASKED,
    for_shell,
    is_http_url,
    join,
    masked,
    secrets_in,
    without_query,
)
from toolprobe.text import Quoted

DEMO_URL = "https://demo.invalid/api/v1"
FALLBACK_KEY = "TOOLPROBE_API_KEY"

# A key can be a legal variable name, but real names have no long run of lower case and digits.
_LOOKS_LIKE_KEY = re.compile(r"(?=[^\W_]*[a-z])(?=[^\W_]*\d)[^\W_]{20,}")
_KEY_HEADERS = {service.key_header or "authorization" for service in SERVICES.values()}
_OFFICIAL = {url: s.name for s in SERVICES.values() for url in (s.url, *s.regional_urls) if url}
_FRAMING_HEADERS = ("content-length", "transfer-encoding")


@dataclass(frozen=True)
class Connection:
    """The part of a connection that is safe to store."""

    base_url: str
    """The base URL and its query, with any secret masked. Results are stored under it."""
    service: str
    key_variable: str | None = None
    headers: dict[str, str | None] = field(default_factory=dict)
    """A value that may be a secret is stored as None."""

    @property
    def demo(self) -> bool:
        return self.base_url == DEMO_URL

    def require_dialect(self, dialect: str) -> None:
        """Raises if this is a service's official host, and it is known to lack the dialect."""
        name = _service_by_host(self.base_url)
        if name and dialect not in SERVICES[name].dialects:
            raise ToolprobeError(
                f"{self.base_url} does not speak the {dialect} dialect, so nothing was sent."
                " Name a server that does, with --service or --base-url."
            )


def url_of(base_url: str, service: str, dialect: str | None, path: str) -> str:
    """Returns the URL of a dialect's path, or of a listing if the dialect is None.

    A service with an API of its own also imitates OpenAI's, and either base URL leads to both.
    """
    own = SERVICES.get(dialect or service)
    owner, (base, _, query) = own or SERVICES[service], base_url.partition("?")
    ending = "" if own else owner.compatible_path
    return join(f"{base.removesuffix(owner.compatible_path)}{ending}?{query}", path)


@dataclass(frozen=True)
class Credentials:
    """A connection together with its key and header values, which are never stored."""

    connection: Connection
    key: str | None = field(default=None, repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    unmasked_url: str = field(default="", repr=False)
    extra_body: Json = field(default_factory=dict, repr=False)

    @property
    def url(self) -> str:
        """Returns the base URL that requests go to. It may hold secrets."""
        return self.unmasked_url or self.connection.base_url

    @property
    def secrets(self) -> list[str]:
        hidden = [v for name, v in self.headers.items() if self.connection.headers[name] is None]
        hidden += [value.split()[-1] for value in hidden] + secrets_in_body(self.extra_body)
        return [*filter(None, [self.key]), *hidden, *secrets_in(self.unmasked_url)]

    @property
    def key_header(self) -> str | None:
        """Returns the name of the user's own header that carries a key, if any."""
        return next((n for n in self.headers if n.lower() in _KEY_HEADERS), None)

    def require_key(self) -> None:
        connection = self.connection
        if connection.key_variable and not (self.key or self.key_header):
            raise NoKeyError(
                f"No API key: set {connection.key_variable} in the environment or in a .env file."
                " To try toolprobe without one, add --demo."
            )


def base_url_of(given: str | None, *, demo: bool) -> str | None:
    """Returns the base URL that the user chose, normalised and masked as in stored results."""
    url = _chosen_url(given, demo=demo)
    return url and masked(url)


def url_to_send_to(given: str | None, *, demo: bool) -> str | None:
    """Returns the base URL that the user chose, normalised and with its secrets."""
    url = _chosen_url(given, demo=demo)
    if url and MASKED.search(url):
        raise ToolprobeError(
            f"A secret in {masked(url)} was not stored, and REDACTED stands in its place."
            " Give the whole URL again, with --base-url or TOOLPROBE_BASE_URL."
        )
    return url


def _chosen_url(given: str | None, *, demo: bool) -> str | None:
    if demo:
        if given:
            raise ToolprobeError("--demo and --base-url name two different servers. Give one.")
        return DEMO_URL
    if given is not None and not given.strip():  # an unset shell variable must not mean OpenRouter
        raise ToolprobeError("--base-url is empty. Give a URL, or leave it out for OpenRouter.")
    url = (given or os.environ.get("TOOLPROBE_BASE_URL") or "").strip()
    if not url:
        return None
    if "@" in without_query(url):
        raise ToolprobeError(
            "The base URL holds a login, which would be stored with the results."
            " Pass credentials with --api-key-env or --header."
        )
    if "#" in url:
        raise ToolprobeError("The base URL holds a #, which is never sent. Write it as %23.")
    if not is_http_url(url):
        what = "That" if "?" in url or may_be_key(url) else repr(url)
        raise ToolprobeError(f"{what} is not a base URL. One looks like http://localhost:11434/v1")
    parts = urlsplit(url)
    bases = (dialect.base_of(parts.path) for dialect in DIALECTS.values())
    listing = parts.path.rstrip("/").removesuffix("/models")
    path = next((base for base in bases if base is not None), listing)
    base = f"{parts.scheme}://{parts.netloc.lower()}{path}"
    official = next((each for each in _OFFICIAL if each.startswith(f"{base}/")), base)
    return join(official, f"?{parts.query}")


def server_arguments(url: str) -> list[str]:
    """Returns the options that aim a suggested command at this server."""
    if url == DEMO_URL:
        return ["--demo"]
    is_default = url == DEFAULT.url and not os.environ.get("TOOLPROBE_BASE_URL")
    return [] if is_default else ["--base-url", url]


def connection_arguments(connection: Connection, *, in_config: bool = False) -> list[str]:
    """Returns the options that give a suggested run this connection. A config file has headers."""
    words = server_arguments(connection.base_url)
    if MASKED.search(connection.base_url):
        words[-1] = for_shell(connection.base_url)
    if not connection.demo and connection.service != service_at(connection.base_url):
        words += ["--service", connection.service]
    usual_keys = (None, FALLBACK_KEY, SERVICES[connection.service].key_variable)
    if connection.key_variable not in usual_keys:
        words += ["--api-key-env", str(connection.key_variable)]
    for name, value in () if in_config else connection.headers.items():
        # A secret is not stored, so the shell supplies it, or says which variable to set.
        secret = Quoted(f'{shlex.quote(f"{name}: ")}"${{{header_variable(name)}:?}}"')
        words += ["--header", secret if value is None else f"{name}: {value}"]
    return words


def header_variable(header: str) -> str:
    """Returns the environment variable that stands for a secret header in what we suggest."""
    return re.sub(r"\W", "_", header.upper())


def service_at(url: str) -> str:
    """Returns the name of the service to use at a base URL when the user names none."""
    return DEFAULT.name if url == DEMO_URL else _service_by_host(url) or COMPATIBLE.name


def _service_by_host(url: str) -> str | None:
    """Returns the name of the service whose official host the URL is at, if any."""
    name = next((name for own, name in _OFFICIAL.items() if _origin(own) == _origin(url)), None)
    imitation = SERVICES[name].compatible_path if name else ""
    return None if imitation and without_query(url).endswith(imitation) else name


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
    url = url_to_send_to(base_url, demo=demo) or SERVICES[service or DEFAULT.name].url
    if not url:
        raise ToolprobeError(f"--service {service} has no address of its own. Give --base-url.")
    service, host_service = service or service_at(url), _service_by_host(url)
    if api_key_env is not None and not _is_variable(api_key_env):
        raise ToolprobeError("--api-key-env takes the name of a variable, not the key itself.")
    if demo:
        variable = None
    elif api_key_env:
        variable = api_key_env
    elif host_service and host_service != DEFAULT.name:
        variable = SERVICES[host_service].key_variable
        if not SERVICES[host_service].needs_key:
            variable = next(filter(_read_key, (variable, FALLBACK_KEY)), None)
    elif service == DEFAULT.name:  # only OpenRouter's key is also sent to other hosts
        variable = DEFAULT.key_variable
    elif not SERVICES[service].url and _read_key(SERVICES[service].key_variable):
        variable = SERVICES[service].key_variable  # such a service is used only when it is named
    else:
        variable = FALLBACK_KEY if _read_key(FALLBACK_KEY) else None
    given = _parse_headers(headers)
    stored = {name: None if _is_secret(name, value) else value for name, value in given.items()}
    connection = Connection(masked(url), service, variable, stored)
    return Credentials(connection, _read_key(variable), given, url)


def reconnect(
    stored: Connection,
    base_url: str | None,
    api_key_env: str | None,
    headers: Sequence[str],
    *,
    demo: bool = False,
) -> Credentials:
    """Opens a stored run's connection. A secret in its URL or headers must be given again."""
    url = stored.base_url
    if base_url or demo or MASKED.search(url):
        url = _chosen_url(base_url, demo=demo) or url
    if masked(url) != masked(stored.base_url):
        raise ToolprobeError(
            f"That run went to {masked(stored.base_url)}."
            " Give that server as --base-url, or the id of another run."
        )
    given = {name.lower() for name in _parse_headers(headers)}
    kept = {name: value for name, value in stored.headers.items() if name.lower() not in given}
    if name := next((name for name, value in kept.items() if value is None), None):
        raise ToolprobeError(
            f"That run sent the header {name}, whose value was not stored."
            f" Give it again: --header '{name}: ...'"
        )
    return connect(
        None if stored.demo else url,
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
    return bool(value and (is_secret_name(name) or is_account_name(name) or may_be_key(value)))


def _parse_headers(headers: Sequence[str]) -> dict[str, str]:
    parsed: dict[str, str] = {}
    for number, header in enumerate(headers, 1):
        found = re.fullmatch(r"([\w-]+) ?[:=]([ -~]*)", header.strip(), re.A)
        if not found:
            raise ToolprobeError(f"--header number {number} is not 'Name: value' in plain ASCII.")
        if found[1].lower() in _FRAMING_HEADERS:
            raise ToolprobeError(f"--header cannot set {found[1]}, which depends on each request.")
        earlier = [value for name, value in parsed.items() if name.lower() == found[1].lower()]
        if earlier and earlier != [found[2].strip()]:
            raise ToolprobeError(f"--header gives {found[1]} two values. Give one.")
        if not earlier:
            parsed[found[1]] = found[2].strip()
    return parsed


def _read_key(variable: str | None) -> str | None:
    """Returns the key from the environment, or else from `.env` in the working folder."""
    if variable is None:
        return None
    key = os.environ.get(variable)
    if not key and Path(".env").is_file():
        key = read_variables(".env").get(variable)
    key = (key or "").strip()
    if not re.fullmatch(r"[!-~]*", key):
        raise ToolprobeError(
            f"{variable} holds a space or another character that cannot be part of a key."
        )
    return key or None
