"""A proxy event's path as the policy knows it: without the stage or a custom domain's base path."""

import re
from urllib.parse import unquote

from tierline.lambdas.events import Event
from tierline.policy.routes import Router

_PARAMETER = re.compile(r"\{([^{}+]+)\+?\}")


def policy_path(event: Event, method: str, sent: str, router: Router) -> str:
    """Where the event leaves a doubt, it is the reading that the policy asks most of."""

    def demands(path: str) -> tuple[bool, int, bool, int]:
        rule = router.rule_for(method, path)
        has_a_route_of_its_own = rule is not router.rule_for(method, "/")
        return has_a_route_of_its_own, rule.cost, rule.token_required, len(rule.rates)

    if (routed := _routed(event)) is None:
        readings = _without_stage(event, sent)
    elif (ending := _ending(sent, routed)) is None:
        readings = [routed, *_without_stage(event, sent)]
    else:
        readings = [ending, routed]
    return readings[0] if len(set(readings)) == 1 else max(readings, key=demands)


def _routed(event: Event) -> str | None:
    """The gateway's own route with its parameters filled in, which has nothing in front."""
    template = event.get("resource") or (event.get("routeKey") or "").partition(" ")[2]
    values = event.get("pathParameters") or {}
    if not template.startswith("/") or not set(_PARAMETER.findall(template)) <= values.keys():
        return None
    return _PARAMETER.sub(lambda name: values[name[1]].replace("?", "%3F"), template)


def _ending(sent: str, routed: str) -> str | None:
    """The routed part of the path as it was spelt, since parameters lose escapes and slashes."""
    whole, wanted = (list(filter(None, unquote(path).split("/"))) for path in (sent, routed))
    before = len(whole) - len(wanted)
    if before < 0 or whole[before:] != wanted:
        return None
    return (re.sub("/*[^/]+", "", sent, count=before) if before else sent) or "/"


def _without_stage(event: Event, sent: str) -> list[str]:
    context = event["requestContext"]
    first, _, rest = sent.lstrip("/").partition("/")
    if unquote(first) != context.get("stage"):
        return [sent]
    # Only an HTTP API's own host is sure to put it there. Elsewhere a route may begin alike.
    is_sure = "version" in event and ".execute-api." in context.get("domainName", "")
    return [f"/{rest}"] if is_sure else [f"/{rest}", sent]
