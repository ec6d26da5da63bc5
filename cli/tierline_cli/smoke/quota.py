"""The quota as a caller sees it: headers on success, and a 429 at the limit."""

from tierline.answers import QUOTA_HEADERS
from tierline_cli.smoke.client import Reply
from tierline_cli.smoke.probe import Probe, is_served
from tierline_cli.smoke.verdicts import Failed, NotChecked

_NUMBERS = ("limit", "remaining", "reset")
_BODY = ("detail", "reason", "upgrade_url", "token_error")
_REASONS = ("quota", "burst", "rate")
_REDEPLOY = "as tierline's template.yaml has it, and deploy the stage again"
_IN_FRONT = "Look for a proxy or another limiter in front of the app that answers or changes it."
_NO_GATEWAY_RESPONSE = (
    f"Give the REST API the ACCESS_DENIED gateway response {_REDEPLOY}. "
    "In an HTTP API, use tierline.apigw.protect."
)


def success(probe: Probe) -> Reply:
    if not probe.replies or not is_served(probe.first):
        raise NotChecked("No request was allowed.")
    return probe.first


def check_headers(probe: Probe) -> str:
    reply = probe.first
    if reply.status == 429:
        raise NotChecked(_why_refused_at_once(probe, reply))
    if not is_served(reply):
        raise _why_not_served(probe, reply)
    seen = f"GET {probe.path} answered {reply.status}"
    if reply.header(QUOTA_HEADERS["token_error"]):
        raise Failed("The token was not accepted. `tierline token --explain` says why.")
    if _is_unlimited(reply):
        return f"{seen} on the plan {reply.plan}, which is unlimited."
    if missing := _missing_headers(reply):
        fix = probe.client.advice(
            gateway="The backend has to copy them from the authorizer's context: in Python, with "
            "tierline.apigw.quota_headers(event). If it does, check the URL, that the deployed "
            "policy counts this path, and the authorizer's log.",
            app="Check that the app has QuotaMiddleware or @protect, that its policy counts this "
            "path, and its log for a store that fails.",
        )
        raise Failed(f"{seen} without {missing}. {fix}")
    return (
        f"{seen}, with {reply.quota('remaining')} of {reply.quota('limit')} left on {reply.plan}."
    )


def check_denial(probe: Probe) -> str:
    if not probe.replies or not (is_served(probe.first) or probe.first.status == 429):
        raise NotChecked("No request was counted.")

    def failed(seen: str, at_the_gateway: str) -> Failed:
        return Failed(f"{seen} {probe.client.advice(gateway=at_the_gateway, app=_IN_FRONT)}")

    last = probe.go_to_the_limit()
    if last.status == 403 and not is_served(last):
        raise failed("The limit is answered with 403, not 429.", _NO_GATEWAY_RESPONSE)
    if is_served(last):
        raise _why_not_denied(probe, last)
    if last.status != 429:
        raise _why_not_served(probe, last)

    body, wait = last.fields, last.number("Retry-After")
    if body.get("reason") not in _REASONS or not all(type(body.get(key)) is str for key in _BODY):
        raise failed(
            f"The 429's body is not JSON with {', '.join(_BODY)}.",
            f"Unless a throttle or WAF sent it, set the ACCESS_DENIED response's template "
            f"{_REDEPLOY}.",
        )
    if not wait:
        raise failed(
            "The 429 has no Retry-After in whole seconds.",
            "In the ACCESS_DENIED response, map it from context.authorizer.retry_after "
            f"{_REDEPLOY}.",
        )
    if body["reason"] == "quota" and (missing := _missing_headers(last)):
        raise failed(f"The 429 lacks {missing}.", f"Map them in ACCESS_DENIED {_REDEPLOY}.")
    return f"Request {len(probe.replies)} was over the {body['reason']}: retry after {wait} s."


def _why_refused_at_once(probe: Probe, reply: Reply) -> str:
    if (limit := reply.quota("limit")) is not None and limit < probe.cost:
        return (
            f"The plan {reply.plan} allows no request to {probe.path}. Pass the --token of a "
            "user whose plan does, or another --path."
        )
    caller, other = ("<the account>", "with another --token")
    if "Authorization" not in probe.headers:
        caller, other = ("ip:<your address>", "from another address")
    return (
        "This caller is at a limit already. Run this again 10 s after "
        f"`tierline reset {caller}`, or {other}."
    )


def _why_not_denied(probe: Probe, last: Reply) -> Exception:
    left = last.quota("remaining")
    if last.quota("credits") is not None:
        return NotChecked("A 429 would cost this account its credits. Use one that has none.")
    if probe.has_stalled and left is not None and left >= probe.cost:
        if probe.may_be_free(last):
            return NotChecked(
                f"GET {probe.path} answered {last.status} and used up nothing, as when it is "
                "refunded or settled at 0. Name a --path on which a GET has a cost."
            )
        fix = probe.client.advice(
            gateway="Set the authorizer's ReauthorizeEvery (its TTL) to 0, and turn caching off "
            "for this path in any CDN.",
            app="Turn caching off for this path in any CDN. If there is none, each worker may "
            "count alone: set TIERLINE_STORE to a store that they share.",
        )
        return Failed(f"Two requests in a row had {left} left, as if one was cached. {fix}")
    if probe.policy.mode == "shadow":
        return NotChecked("The policy is in shadow mode, which denies nothing.")
    if probe.has_stalled:
        return Failed(
            "Requests are allowed past the quota, as in shadow mode. Deploy a policy with "
            'mode = "enforce", or name the deployed one with --stack or --policy.'
        )
    if _is_unlimited(last):
        return NotChecked(f"The plan {last.plan} is unlimited.")
    state = "No limit was reached" if left is None else f"{left} units are left"
    return NotChecked(f"{state}, and --max-requests allows too few to get to a 429. Raise it.")


def _why_not_served(probe: Probe, reply: Reply) -> Exception:
    seen = f"GET {probe.path} answered {reply.status}"
    if reply.status < 400:
        where = reply.header("Location")[:200]
        return Failed(f"{seen}, a redirect to {where}, which is not followed. Give the final URL.")
    if reply.status == 401 and "Authorization" not in probe.headers and _needs_token(probe):
        return NotChecked(f"{probe.path} needs a token. Pass one with --token.")
    return Failed(seen + probe.client.advice(gateway=_at_the_gateway(reply), app=_in_an_app(reply)))


def _at_the_gateway(reply: Reply) -> str:
    if reply.status == 401:
        return (
            ". Pass a valid --token if the path needs one. If it should not, remove the "
            "authorizer's identity source: API Gateway refuses a request that lacks it."
        )
    if reply.status == 403 and b"not authorized" in reply.body:
        return f", which is how a denial looks unmapped. {_NO_GATEWAY_RESPONSE}"
    if reply.status == 403:
        return (
            ", as API Gateway does for an unknown stage or route. End the URL with the "
            "stage, such as /prod, and name a path that exists with --path."
        )
    if reply.status == 503 and not reply.plan:
        return (
            ", as when the authorizer fails. Its log names the cause, such as a wrong "
            "policy (run `tierline check`) or a table that it cannot reach."
        )
    return (
        ". Read the backend's log, and check that API Gateway may invoke both the backend "
        "and the authorizer."
    )


def _in_an_app(reply: Reply) -> str:
    if reply.status in (401, 403):
        return ". Check the URL. Pass a valid --token, or name an open path with --path."
    return '. Read the app\'s log. With on_store_error = "deny", a store that fails gives 503.'


def _needs_token(probe: Probe) -> bool:
    return probe.policy.router.rule_for("GET", probe.path).token_required


def _is_unlimited(reply: Reply) -> bool:
    return bool(reply.plan) and not any(reply.header(QUOTA_HEADERS[key]) for key in _NUMBERS)


def _missing_headers(reply: Reply) -> str:
    keys = [key for key in _NUMBERS if reply.quota(key) is None] + ([] if reply.plan else ["plan"])
    return ", ".join(QUOTA_HEADERS[key] for key in keys)
