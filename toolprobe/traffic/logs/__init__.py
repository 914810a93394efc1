"""Reads the exchanges in a log, in whichever form it was saved."""

from collections.abc import Callable, Iterator

from toolprobe.files import read_text
from toolprobe.jsondata import encode, loads
from toolprobe.traffic.exchange import LoggedExchange


def read_log(path: str, warn: Callable[[str], None]) -> Iterator[LoggedExchange]:
    """Yields each exchange of a file, or of standard input for `-`."""
    for number, line in enumerate(read_text(path).splitlines(), 1):
        entry = loads(line)
        response = entry.get("response")
        data = response.encode() if isinstance(response, str) else response and encode(response)
        body = entry.get("request", entry)
        yield LoggedExchange(number, body, entry.get("url", ""), entry.get("status"), data)
