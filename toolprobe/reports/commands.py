"""Builds the commands that a report suggests, so that each can be pasted as it is."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import replace

from toolprobe.dialects import DIALECTS
from toolprobe.dialects.mode import Mode
from toolprobe.jsondata import Json
from toolprobe.judge.causes import Cause
from toolprobe.picking.needs import without_probes
from toolprobe.results.models import ProbeResult, RouteResult, Run
from toolprobe.search.experiments import explainable
from toolprobe.services import SERVICES
from toolprobe.services.connection import (
    FALLBACK_KEY,
    Connection,
    connection_arguments,
    header_variable,
    server_arguments,
    url_of,
)
from toolprobe.services.selection import matches, matches_any
from toolprobe.services.urls import for_shell
from toolprobe.store.layout import REPRO, results_arguments
from toolprobe.store.records import Plan
from toolprobe.suite import builtin
from toolprobe.suite.tool_files import TOOL_PREFIX
from toolprobe.text import command_line, one_line, repeated

_REPEAT_TRIALS = 5
_MOST_NAMED_ROUTES = _MOST_NAMED_PROBES = 8


def _command(run: Run, *words: str) -> str:
    """Returns a command that uses this run's results folder and config file."""
    folder = run.folder.rpartition("/runs/")[0] or "."
    location = [*results_arguments(folder), *(run.plan.config_flags if run.is_trusted else ())]
    return " ".join([one_line(command_line(words)), *map(shlex.quote, location)])


def _run_again(run: Run, patterns: Sequence[str], *words: str) -> str | None:
    """Returns a `run` command for these routes, with this run's server and known-good routes."""
    if not run.is_trusted:
        return None
    plan = run.plan
    chosen = [r for r in plan.routes if not patterns or matches_any(patterns, r.model, r.provider)]
    # `run` refuses a --known-good pattern that matches none of its routes.
    good = [p for p in plan.known_good if any(matches(p, r.model, r.provider) for r in chosen)]
    options = [*repeated("--model", patterns), *repeated("--known-good", good)]
    options += connection_arguments(plan.connection, in_config="--config" in plan.config_flags)
    return _command(run, "run", *words, *options)


def resume(run: Run) -> str:
    capped = any(probe.cause == Cause.BUDGET for route in run.routes for probe in route.probes)
    command = _command(run, "run", "--resume", run.run)
    larger = max(2 * run.plan.max_cost if run.is_trusted else 0, Plan.max_cost)
    return f"{command} --max-cost {larger:g}" if capped or run.capped else command


def report(run: Run, *options: str) -> str:
    return _command(run, "report", run.run, *options)


def explain(run: Run, route: RouteResult, probe: ProbeResult) -> str | None:
    # A finding is already shrunk, and `explain` would start again from its whole case.
    if probe.trigger or not explainable(probe.outcome, probe.cause, probe.culprit):
        return None
    kept = [flag for flag in run.plan.origin if flag == "--keep-secrets" and run.is_trusted]
    return _command(run, "explain", *_result(run, route, probe), *kept)


def _result(run: Run, route: RouteResult, probe: ProbeResult) -> list[str]:
    """Returns the arguments that name one result of a stored run."""
    mode = ["--mode", route.target.mode.name] if run.plan.modes[1:] else []
    return [run.run, "--model", route.route, "--probe", probe.probe, *mode]


def show(run: Run, route: RouteResult, probe: ProbeResult) -> str | None:
    """Returns the command that prints the probe's exchanges, if any request was sent."""
    if not (probe.deciding and probe.deciding.folder):
        return None
    return _command(run, "show", *_result(run, route, probe))


def show_prefix(run: Run) -> str:
    """Returns the start of a `show` command, to which a route and a probe must be added."""
    return _command(run, "show", run.run)


def working_routes(run: Run) -> list[RouteResult]:
    """Returns the passing routes, without any that missed a due call or passed no probe."""
    passing = (route for route in run.routes if route.outcome == "pass" and not route.missed_calls)
    return [route for route in passing if any(p.outcome == "pass" for p in route.probes)]


def pick(run: Run) -> str | None:
    """Returns the command that chooses among the routes that passed, if any did."""
    passing = working_routes(run)
    if run.shortlist is not None:
        passing = [route for route in passing if route.route in run.shortlist]
    # `pick` does not use generated probes.
    if not (passing and run.is_trusted) or run.suite == builtin.FUZZ:
        return None
    mode = max((route.target.mode for route in passing), key=lambda each: each.stream)
    passing = [route for route in passing if route.target.mode == mode]
    models = repeated("--model", run.shortlist or run.plan.selection.models)
    models += run.plan.selection.filter_arguments()
    needs = repeated("--needs", _needs(run, passing))
    server = server_arguments(run.plan.connection.base_url)
    return _command(run, "pick", *models, *needs, *_mode(run, [mode]), *server)


def repeat_failures(run: Run, routes: Sequence[RouteResult]) -> str | None:
    """Returns the command that gives only the failed probes more trials."""
    plan = run.plan
    failed = [(route, p) for route in routes for p in route.probes if p.outcome == "fail"]
    if not failed:
        return None
    ids = list(dict.fromkeys(route.route for route, _ in failed))
    # A logged request is judged against the other providers, so they must be asked too.
    filters = ["--zdr"] if plan.selection.zdr else []
    if run.plan.suite.is_traffic or len(ids) > _MOST_NAMED_ROUTES:
        filters = plan.selection.filter_arguments()
        ids = list(dict.fromkeys(route.model for route, _ in failed))
    if run.plan.suite.is_traffic:  # Another --model would change who may receive the conversation.
        is_own = all(probe.logged and probe.logged.model for probe in plan.suite.probes)
        ids = [] if is_own else list(plan.selection.models) or ids
    if len(ids) > _MOST_NAMED_ROUTES:
        return None
    probes = _shortened(plan, list(dict.fromkeys(probe.probe for _, probe in failed)))
    words = [*without_probes(plan.origin), *repeated("--probe", probes)]
    words += ["--trials", str(max(_REPEAT_TRIALS, plan.trials)), *filters]
    return _run_again(run, ids, *words, *_mode(run, [route.target.mode for route, _ in failed]))


def _shortened(plan: Plan, ids: list[str]) -> list[str]:
    """Shortens a long list of probes, with a pattern for each family that it holds whole."""
    if len(ids) <= _MOST_NAMED_PROBES or "--probe" in plan.origin:
        return ids
    patterns = {p.id: re.sub("/.*", "/*", p.id) for p in plan.suite.probes}
    too_wide = {pattern for name, pattern in patterns.items() if name not in ids}
    return list(dict.fromkeys(i if patterns[i] in too_wide else patterns[i] for i in ids))


def check_streaming(run: Run) -> str | None:
    """Returns the command that repeats the run with streaming, if its passes rest on none."""
    plan, passing = run.plan, working_routes(run)
    streams = any(each.stream for each in plan.modes) or any(p.stream for p in plan.suite.probes)
    if streams or run.plan.suite.is_traffic or not passing:
        return None
    # A baseline chooses the routes where the user names none, and --all would go far beyond them.
    by_name = plan.search or (plan.baseline and not plan.selection.models)
    chosen = [route.route for route in passing] if by_name else run.shortlist
    patterns = list(dict.fromkeys(chosen or plan.selection.models))
    words = [*plan.origin, *plan.selection.filter_arguments(), *([] if patterns else ["--all"])]
    streamed = [replace(mode, stream=True) for mode in run.modes]
    return _run_again(run, patterns, *words, *_mode(run, streamed))


def reach_the_rest(run: Run) -> str | None:
    """Returns the command that sends a log to the providers that its own routing ruled out."""
    plan = run.plan
    if not plan.partly_reached:
        return None
    return _run_again(run, plan.partly_reached, *plan.origin, *plan.selection.filter_arguments())


def _mode(run: Run, modes: Sequence[Mode]) -> list[str]:
    """Returns the options that choose these of the run's modes."""
    usual, names = SERVICES[run.plan.connection.service].dialect, {m.name: m for m in modes}
    if len(names) > 1:
        shared = replace(modes[0], dialect=usual, stream=False)
        return [*repeated("--mode", names), *shared.arguments(usual)]
    return [] if run.plan.suite.is_traffic else modes[0].arguments(usual)


def _needs(run: Run, passing: list[RouteResult]) -> list[str]:
    """Returns the probes that `pick` must be told about. A whole built-in suite needs none."""
    plan = run.plan
    whole = "--probe" not in plan.origin
    if whole and (not plan.origin or plan.origin[0] in builtin.NAMES):
        return []
    missed = {p.probe for route in passing for p in route.probes if p.outcome != "pass"}
    for prefix in (TOOL_PREFIX, builtin.TRAFFIC_PREFIX):
        if whole and not missed and all(p.id.startswith(prefix) for p in plan.suite.probes):
            return [f"{prefix}*"]
    passed = [probe.id for probe in plan.suite.probes if probe.id not in missed]
    required = {p.id for p in plan.suite.probes if p.gating is True and not (p.logged and p.skip)}
    by_run = len(passed) > _MOST_NAMED_PROBES and required and missed.isdisjoint(required)
    return [run.run] if by_run else passed


def record_again(plan: Plan) -> str:
    """Returns the command that judges the user's agent afresh, at this run's server."""
    server = server_arguments(plan.connection.base_url)
    return command_line(["record", "--output", "fixed.jsonl", *server, "--", "YOUR_AGENT"])


def resend(plan: Plan, mode: Mode, model: str, probe_id: str, request_file: str) -> str:
    """Returns the curl command that sends one of a probe's stored requests again."""
    probe = plan.suite.probe(probe_id)
    if logged := probe.logged:
        return curl(plan.connection, logged.dialect, logged.body | {"model": model}, request_file)
    body = {"model": model, "stream": mode.stream or probe.stream}
    return curl(plan.connection, mode.dialect, body, request_file)


def curl(connection: Connection, dialect: str, body: Json, request_file: str) -> str:
    """Returns a command that posts a file where `body` would go, with secrets as variables."""
    path, sent = DIALECTS[dialect].to_wire(body)
    service = SERVICES[connection.service]
    lines = [f"curl -N {for_shell(url_of(connection.base_url, service.name, dialect, path))}"]
    if request_file.endswith(REPRO) and sent != body:  # A repro keeps what the URL says too.
        lines[0] = f"jq 'del(.model, .stream)' {shlex.quote(request_file)} | {lines[0]}"
        request_file = "-"
    variable = connection.key_variable or (FALLBACK_KEY if connection.demo else None)
    secret = service.authorization(f"${variable}") if variable else {}
    plain = {"Content-Type": "application/json"} | service.headers(dialect)
    for name, value in connection.headers.items():
        secret = {key: each for key, each in secret.items() if key.lower() != name.lower()}
        plain = {key: each for key, each in plain.items() if key.lower() != name.lower()}
        if value is None:
            secret[name] = f"${header_variable(name)}"
        else:
            plain[name] = value
    lines += [f'-H "{name}: {value}"' for name, value in secret.items()]
    shown = {name: value for name, value in plain.items() if name != "X-OpenRouter-Metadata"}
    lines += [f"-H {shlex.quote(f'{name}: {value}')}" for name, value in shown.items()]
    lines.append(f"--data-binary {shlex.quote(f'@{request_file}')}")
    return " \\\n  ".join(lines)
