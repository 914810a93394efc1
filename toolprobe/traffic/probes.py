"""Makes a suite from a log, with one probe for each distinct request that involves tools."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from os import fspath

from toolprobe.dialects.extra_body import merged
from toolprobe.errors import ToolprobeError, nearest
from toolprobe.files import MEGABYTE
from toolprobe.jsondata import as_dict, encode
from toolprobe.judge.causes import Cause
from toolprobe.judge.client import NO_TOOLS, tools_not_sent
from toolprobe.privacy.routing import DATA_POLICY, named_providers
from toolprobe.privacy.stand_ins import StandIns
from toolprobe.services.urls import without_query
from toolprobe.settings import RunSettings
from toolprobe.suite.builtin import TRAFFIC_PREFIX, fingerprint
from toolprobe.suite.models import Logged, Probe, Suite
from toolprobe.text import count
from toolprobe.traffic.conversations import linked
from toolprobe.traffic.logged_exchange import LoggedExchange
from toolprobe.traffic.logs import read_log

ADDED_CAP = 4096
"""The token cap of a request that was logged without one."""
MAX_CHOSEN = 100 * MEGABYTE
CHOICES = "--exchange failed, --exchange last, or numbers from `toolprobe inspect`"
# OpenRouter reads these suffixes as a way to choose a provider, and lists no such model.
_ROUTING_SUFFIX = re.compile(r":(?:nitro|floor|exacto)$")


@dataclass
class _Choice:
    """The exchanges that `--exchange` names. With no value, it names them all."""

    words: set[str] = field(default_factory=set)
    ranges: list[range] = field(default_factory=list)

    @classmethod
    def of(cls, values: Sequence[str]) -> "_Choice":
        choice = cls()
        for word in (part.strip().lower() for value in values for part in value.split(",")):
            numbers = re.fullmatch(r"#?(\d{1,9})(?: ?- ?(\d{1,9}))?", word)
            if numbers and 0 < int(numbers[1]) <= int(numbers[2] or numbers[1]):
                choice.ranges.append(range(int(numbers[1]), int(numbers[2] or numbers[1]) + 1))
            elif word in ("failed", "last"):
                choice.words.add(word)
            else:
                raise ToolprobeError(f"--exchange takes failed, last, 7 or 3-9, not {word!r}.")
        return choice

    def names(self, exchange: LoggedExchange) -> bool:
        if not (self.words or self.ranges) or any(exchange.number in r for r in self.ranges):
            return True
        return "failed" in self.words and _went_wrong(exchange)


def suite_from_log(settings: RunSettings, base_url: str) -> tuple[Suite, list[str]]:
    """Returns the suite for `--traffic`, and notes for the user."""
    path, expect = fspath(settings.traffic or ""), settings.expect or ""
    notes: list[str] = []
    probes: dict[str, Probe] = {}
    size = 0
    log = read_log(path, notes.append, keep_secrets=settings.keep_secrets)
    for exchange in _chosen(path, linked(log), _Choice.of(settings.exchange or ())):
        probe = _probe(exchange, settings, base_url)
        if earlier := probes.get(probe.id):
            probe = _merged(earlier, probe)
        elif (size := size + len(encode(exchange.body))) > MAX_CHOSEN:
            limit = f"{MAX_CHOSEN // MEGABYTE} MB"
            raise ToolprobeError(
                f"{path} has over {limit} of requests. Choose some with {CHOICES}."
            )
        probes[probe.id] = probe
    logged = [probe.logged for probe in probes.values() if probe.logged]
    if expect and not any(each.expect for each in logged):
        offered = [tool.name for each in logged for tool in each.request.tools]
        raise ToolprobeError(
            f"No chosen request offers the tool {expect!r}.{nearest(expect, offered)}"
        )
    if not _any_model(settings) and not all(each.model for each in logged):
        raise ToolprobeError(f"A request in {path} names no model. Give --model.")
    if skipped := [probe for probe in probes.values() if probe.skip]:
        notes.append(f"Skipped {count(len(skipped), 'request')}. {skipped[0].skip}")
    return Suite(name="traffic", tools=[], probes=list(probes.values())), notes


def without_secrets(suite: Suite) -> Suite:
    """Returns a stored run's suite with stand-ins for any secrets that its requests kept."""
    probes = []
    for probe in suite.probes:
        logged = probe.logged
        if logged:
            hidden = StandIns().in_request({"replies": logged.replies})
            logged = logged.model_copy(update=hidden | {"body": StandIns().in_request(logged.body)})
        probes.append(probe.model_copy(update={"logged": logged}) if logged else probe)
    return suite.model_copy(update={"probes": probes})


def _any_model(settings: RunSettings) -> bool:
    """Returns whether the user chose the routes, so that a request may go beyond its own."""
    return bool(settings.model or settings.all)


def _chosen(path: str, log: Iterable[LoggedExchange], choice: _Choice) -> Iterable[LoggedExchange]:
    """Yields the chosen exchanges that offer tools or hold calls, reading the log only once."""
    last, described, total, found = None, None, 0, set()
    for exchange in log:
        total = exchange.number
        request, context = exchange.request, exchange.context
        unsent = exchange.finding if exchange.reply else tools_not_sent(request, None, context)
        described = exchange if unsent and unsent.cause == Cause.TOOLS_NOT_SENT else described
        if request.involves_tools or (
            described is exchange and unsent and unsent.outcome == "fail"
        ):
            last = exchange
            if choice.names(exchange):
                found.add(exchange.number)
                yield exchange
    if last is None and described and not choice.ranges:
        yield described  # Its reply proves nothing, but `explain` can offer the tools and see.
        return
    if last is None:
        raise ToolprobeError(
            f"{path} has no request that offers tools or holds tool calls. {NO_TOOLS}"
        )
    for numbers in choice.ranges:
        if not any(number in numbers for number in found):
            why = "has no tools or calls" if numbers[0] <= total else f"is past the last, {total}"
            raise ToolprobeError(f"In {path}, exchange {numbers[0]} {why}.")
    if "last" in choice.words and last.number not in found:
        yield last
    elif not found:
        raise ToolprobeError(f"No exchange in {path} failed or is suspect. Try --exchange last.")


def _went_wrong(exchange: LoggedExchange) -> bool:
    finding = exchange.finding
    refused = finding is not None and finding.cause == Cause.REQUEST_REJECTED
    return refused or (finding is not None and finding.outcome == "fail") or exchange.suspect


def _probe(exchange: LoggedExchange, settings: RunSettings, base_url: str) -> Probe:
    expect = settings.expect or ""
    request, reply = exchange.request, exchange.reply
    body = request.body
    model = _ROUTING_SUFFIX.sub("", request.model)
    policy = [as_dict(body.get("provider")).get(key) for key in DATA_POLICY]
    content = {key: value for key, value in body.items() if key not in ("model", "provider")}
    server = exchange.base_url
    elsewhere = request.is_stored_on_server and server != without_query(base_url)
    return Probe(
        id=TRAFFIC_PREFIX + fingerprint([content, policy, exchange.dialect.name, model])[:8],
        requirement=f"The route handles exchange {exchange.number} of the log.",
        tool_choice="auto",
        max_tokens=min(max(16, request.cap or ADDED_CAP), 100_000),
        skip="Its history is stored on another server, so it cannot be sent here." * elsewhere,
        logged=Logged(
            body=merged(body, settings.extra),
            dialect=exchange.dialect.name,
            exchange=exchange.number,
            expect=expect if any(tool.name == expect for tool in request.tools) else "",
            model="" if _any_model(settings) else model,
            server=server,
            provider=reply.provider if reply else "",
            accepted=reply is not None and reply.error is None,
            called=bool(reply and reply.called),
            replies=exchange.context.replies,
            excused=exchange.context.excused,
            named=named_providers(settings.model or (), settings.provider or ()),
        ),
    )


def _merged(first: Probe, again: Probe) -> Probe:
    """Keeps the more telling record of a request that was logged twice."""
    assert first.logged and again.logged
    old, new = first.logged, again.logged
    better = (new.called, new.accepted) > (old.called, old.accepted)
    return first.model_copy(update={"logged": new}) if better else first
