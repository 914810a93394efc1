"""Applies a logged request's own routing and data policy to the route that it is sent to."""

from toolprobe.dialects.extra_body import merged
from toolprobe.dialects.reply import Failure
from toolprobe.jsondata import Json, as_dict, as_list
from toolprobe.judge.causes import Cause, Finding
from toolprobe.privacy.routing import default_policy, is_listed, is_policy_refusal
from toolprobe.services.route import Route
from toolprobe.suite.models import Logged


def barring_field(logged: Logged, route: Route) -> str | None:
    """Returns the field of a request's routing that keeps it from this route, if one does."""
    if route.provider is None or is_listed(route.provider, route.provider_name, logged.named):
        return None
    routing = as_dict(logged.body.get("provider"))
    if not logged.model:
        routing = {"ignore": routing.get("ignore")}
    return route.excluded_by(routing)


def why_not_sent(logged: Logged, route: Route) -> Finding | None:
    """Returns the reason that a request may not go to this route, if there is one."""
    if not logged.may_go_to(route.model):
        return Finding(Cause.NOT_APPLICABLE, "This request was logged for another model.")
    if field := barring_field(logged, route):
        return Finding(Cause.NOT_APPLICABLE, f"The request's own `{field}` rules this route out.")
    return None


def with_policy(body: Json, logged: Logged, route: Route, *, same_server: bool) -> Json:
    """Returns a readdressed body with the limits that the gateway must enforce."""
    own, routing = as_dict(logged.body.get("provider")), as_dict(body.get("provider"))
    tag, name = route.provider, route.provider_name
    if tag is None:  # The server may still be a gateway to OpenRouter, and nothing pins it.
        return body | {"provider": own} if own and same_server else body
    answered = logged.accepted and is_listed(route.host, name, logged.provider)
    routing = routing | default_policy(routing, answered=answered)
    # A stored request may be used as a log, and must then rule out the same providers.
    if ignored := [each for each in as_list(own.get("ignore")) if not is_listed(tag, name, each)]:
        routing = merged(routing, {"ignore": ignored})
    return body | {"provider": routing}


def ruled_out(finding: Finding, error: Failure, route: Route) -> Finding:
    """Returns the finding, or a skip if it is only the gateway enforcing the data policy."""
    if route.provider and finding.cause == Cause.ACCOUNT and is_policy_refusal(error.message):
        detail = f"The data policy rules this route out. {finding.detail}"
        return Finding(Cause.NOT_APPLICABLE, detail)
    return finding
