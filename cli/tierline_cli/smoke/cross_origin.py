"""Whether a page on another origin may call the API, and read what it answers."""

from urllib.parse import urlsplit

from tierline.answers import QUOTA_HEADERS
from tierline_cli.smoke.client import Reply
from tierline_cli.smoke.probe import Probe
from tierline_cli.smoke.quota import success
from tierline_cli.smoke.verdicts import Failed, NotChecked

_ANY_SITE = "https://smoke.invalid"
_ALLOW_ORIGIN = "Access-Control-Allow-Origin"


def check_preflight(probe: Probe, origin: str | None) -> str:
    """With no origin given, the later checks use the one that the API names here."""
    scheme, host, *_ = urlsplit(probe.client.url.lower())
    if origin and origin.lower() == f"{scheme}://{host}":
        raise NotChecked("The site is on the API's own origin, so it needs no CORS.")
    asking = {
        "Origin": origin or _ANY_SITE,
        "Access-Control-Request-Method": "GET",
        "Access-Control-Request-Headers": "authorization",
    }
    reply = probe.client.send("OPTIONS", probe.path, asking)
    named = reply.header(_ALLOW_ORIGIN)
    if not origin and not named:
        raise NotChecked(
            "The API named no other origin whose pages may call it. A site on the same origin "
            "needs none. If yours is on another, name it with --origin."
        )
    is_site = named.startswith("http") and named.isascii() and named.isprintable()
    probe.headers["Origin"] = origin or (named if is_site else _ANY_SITE)
    advice = probe.client.advice
    if not 200 <= reply.status < 300:
        fix = advice(
            gateway="Check that the URL ends with the stage, and give the route an OPTIONS "
            "method with no authorizer (in SAM, Cors).",
            app="Have the app's CORS middleware allow your site and the header Authorization.",
        )
        raise Failed(f"OPTIONS {probe.path} answered {reply.status}. {fix}")
    fix = advice(
        gateway="Set the parameter AllowedOrigin, or pass yours with --origin.",
        app="Have the app's CORS middleware allow your site, or pass yours with --origin.",
    )
    _require_origin(probe, reply, fix)
    if "authorization" not in _listed(reply, "Access-Control-Allow-Headers"):
        where = advice(gateway="the API's AllowHeaders", app="the headers that CORS allows")
        raise Failed(f"A page may not send a token. Add Authorization to {where}.")
    return f"{_pages(reply)} may send a token."


def check_success_is_readable(probe: Probe) -> str:
    fix = "Have the backend send it. For a site on the API's own origin, pass that with --origin."
    return _readable(probe, success(probe), fix)


def check_denial_is_readable(probe: Probe) -> str:
    return _readable(probe, probe.denial, "Set it in the ACCESS_DENIED gateway response.")


def _readable(probe: Probe, reply: Reply, at_the_gateway: str) -> str:
    if "Origin" not in probe.headers:
        raise NotChecked("No site on another origin was tried.")
    fix = probe.client.advice(
        gateway=at_the_gateway,
        app="Add the CORS middleware after QuotaMiddleware, so that it wraps every answer, and "
        "have it expose the quota's headers. Under @protect, set TIERLINE_ALLOWED_ORIGIN, and "
        "have the handler send the origin on its own answers.",
    )
    _require_origin(probe, reply, fix)
    exposed = _listed(reply, "Access-Control-Expose-Headers")
    sent = filter(reply.header, [*QUOTA_HEADERS.values(), "Retry-After"])
    if "*" not in exposed and (hidden := [name for name in sent if name.lower() not in exposed]):
        raise Failed(f"Access-Control-Expose-Headers does not list {', '.join(hidden)}. {fix}")
    return f"{_pages(reply)} can read the answer and its headers."


def _require_origin(probe: Probe, reply: Reply, fix: str) -> None:
    origin, allowed = probe.headers["Origin"], reply.header(_ALLOW_ORIGIN)
    if allowed not in ("*", origin):
        state = f"{allowed[:200]}, not {origin}" if allowed else "missing"
        raise Failed(f"{_ALLOW_ORIGIN} is {state}. {fix}")


def _listed(reply: Reply, header: str) -> set[str]:
    return {name.strip() for name in reply.header(header).lower().split(",")}


def _pages(reply: Reply) -> str:
    allowed = reply.header(_ALLOW_ORIGIN)
    return "Any page" if allowed in ("*", _ANY_SITE) else f"A page on {allowed}"
