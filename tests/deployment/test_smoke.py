"""`tierline smoke` against real servers: the template's gateway over the real authorizer."""

import json
import re
import threading
from contextlib import ExitStack

import pytest
from fastapi import FastAPI, Response
from fastapi.middleware.cors import CORSMiddleware

from tests.support import builders
from tests.support.loopback import loopback
from tests.support.servers import ROOT, dev_server, free_port
from tierline import Limiter
from tierline.apigw import quota_headers
from tierline.asgi import QuotaMiddleware
from tierline.lambdas.authorizer import Authorizer
from tierline.lambdas.webhook import Webhook
from tierline_cli.local.api import Api
from tierline_cli.local.gateway import Gateway
from tierline_cli.local.http import HttpResponse, listen, serving
from tierline_cli.smoke import client
from tierline_cli.template import Template

WEBHOOKS = ("webhook_stripe", "webhook_standard", "webhook_mercadopago", "webhook_asaas")
CHECKS = (
    *("preflight", "headers", "headers_cors", "denial", "denial_cors", "forged_address"),
    *WEBHOOKS,
)


class Deployment:
    """Sound, until a test changes one of its parts."""

    def __init__(self):
        self.template = Template(ROOT / "template.yaml")
        self.api = self.template.source["Resources"]["Api"]["Properties"]
        self.denied = self.api["GatewayResponses"]["ACCESS_DENIED"]
        self.denied_headers = self.denied["ResponseParameters"]["Headers"]
        self.policy = {"plans": {"anon": {"quota": "5/day"}}}
        self.functions = {}
        self.status = 200
        self.without = []  # headers that the backend leaves out
        self.in_front = lambda request, gateway: gateway(request)
        self.requests = []

    def backend(self, event):
        headers = {"Access-Control-Allow-Origin": "*"} | quota_headers(event)
        kept = {name: value for name, value in headers.items() if name not in self.without}
        return {"statusCode": self.status, "headers": kept}

    def app(self):
        functions = {
            "Authorizer": Authorizer.from_settings().handle,
            "PaymentWebhook": Webhook.from_settings().handle,
            "DemoApi": self.backend,
        }
        gateway = Gateway(Api(self.template), functions | self.functions, "", lambda _: None)

        def app(request):
            self.requests.append(request)
            return self.in_front(request, gateway)

        return app


@pytest.fixture
def deployment():
    return Deployment()


@pytest.fixture
def serve(deployment, policy_file, monkeypatch, frozen):
    monkeypatch.setenv("TIERLINE_STORE", "memory://")
    monkeypatch.setenv("POWERTOOLS_METRICS_DISABLED", "true")
    monkeypatch.setenv("POWERTOOLS_SERVICE_NAME", "smoke")
    for setting in ("MERCADOPAGO_SECRET", "MERCADOPAGO_API_KEY", "ASAAS_SECRET", "ASAAS_API_KEY"):
        monkeypatch.setenv(f"TIERLINE_{setting}", "a-value-that-is-long-enough-0123456789")
    with ExitStack() as servers:

        def start():
            policy_file(**deployment.policy)
            return servers.enter_context(loopback(deployment.app()))

        yield start


@pytest.fixture
def smoke(run):
    def check(url, *arguments):
        done = run("smoke", url, "--json", *arguments)
        report = json.loads(done.stdout[done.stdout.index('{\n  "requests"') :])
        found = {each["check"]: (each["result"], each["detail"]) for each in report["checks"]}
        for name in found.keys() & {"purchase", "settlement"}:  # see test_smoke_writes.py
            assert found.pop(name)[0] == "not_checked"
        assert tuple(found) == CHECKS
        assert done.exit_code == any(result == "failed" for result, _ in found.values())
        return found

    return check


def unpassed(found):
    return {name: result for name, (result, _) in found.items() if result != "passed"}


def skipped(*names):
    return dict.fromkeys(names, "not_checked")


def test_it_passes_against_tierline_dev(run):
    with dev_server() as server:
        done = run("smoke", server.url, "--policy", ROOT / "layers/policy/tierline.toml")

    assert done.exit_code == 0
    assert "uses up this address's anonymous quota" in done.stdout
    assert "Request 51 was over the quota" in done.stdout
    assert done.stdout.endswith("8 passed, 4 not checked. Requests sent: 57.\n")


def test_by_default_it_sends_enough_to_reach_the_policys_quota(deployment, serve, smoke):
    deployment.policy = {"plans": {"anon": {"quota": "120/day"}}}
    assert unpassed(smoke(serve())) == {}


def answering(status, method="GET", headers=None, body=b""):
    def breaks(deployment):
        deployment.in_front = lambda request, gateway: (
            HttpResponse(status, {"x-amz-apigw-id": "1"} | (headers or {}), body)
            if request.method == method
            else gateway(request)
        )

    return breaks


def crashing(name, after=0):
    def breaks(deployment):
        served = iter([deployment.backend] * after)
        deployment.functions[name] = lambda event: next(served)(event)

    return breaks


def caching(deployment):
    kept = {}
    deployment.in_front = lambda request, gateway: kept.setdefault(request[:2], gateway(request))


def unmapped_and_used_up(deployment):
    deployment.policy = {"plans": {"anon": {"quota": "0/day"}}}
    deployment.denied.clear()
    deployment.denied["ResponseTemplates"] = {"application/json": "User is not authorized to"}


def trusting(quota="5/day", **changes):
    policy = {"plans": {"anon": {"quota": quota}}, "addresses": {"trusted_hops": 1}} | changes
    return lambda deployment: deployment.policy.update(policy)


ALLOW, EXPOSE = "Access-Control-Allow-Origin", "Access-Control-Expose-Headers"
BROKEN = [
    (lambda d: d.without.append("X-RateLimit-Reset"), "headers", "without X-RateLimit-Reset. The"),
    (answering(401), "headers", "identity source"),
    (answering(403, body=b"Missing Authentication Token"), "headers", "End the URL with the stage"),
    (answering(302, headers={"Location": "/x"}), "headers", "a redirect to /x"),
    (unmapped_and_used_up, "headers", "Give the REST API the ACCESS_DENIED"),
    (crashing("Authorizer"), "headers", "503, as when the authorizer fails"),
    (crashing("DemoApi"), "headers", "502. Read the backend's log"),
    (crashing("DemoApi", after=2), "denial", "502. Read the backend's log"),
    (lambda d: d.api.pop("GatewayResponses"), "denial", "403, not 429"),
    (lambda d: d.denied.pop("ResponseTemplates"), "denial", "body is not JSON with detail"),
    (lambda d: d.denied_headers.pop("Retry-After"), "denial", "context.authorizer.retry_after"),
    (lambda d: d.denied_headers.pop("X-RateLimit-Plan"), "denial", "lacks X-RateLimit-Plan"),
    (caching, "denial", "ReauthorizeEvery"),
    (answering(403, "OPTIONS", {ALLOW: "*"}), "preflight", "OPTIONS method with no authorizer"),
    (lambda d: d.api["Cors"].pop("AllowHeaders"), "preflight", "Add Authorization"),
    (lambda d: d.without.append(ALLOW), "headers_cors", "missing. Have the backend"),
    (lambda d: d.without.append(EXPOSE), "headers_cors", "does not list X-RateLimit-Limit"),
    (lambda d: d.denied_headers.pop(ALLOW), "denial_cors", "missing. Set it in the ACCESS_DENIED"),
    (lambda d: d.denied_headers.pop(EXPOSE), "denial_cors", "Retry-After. Set it in"),
    (trusting(), "forged_address", "lower trusted_hops"),
    (trusting("1/day"), "forged_address", "lower trusted_hops"),
    (trusting("9000/day"), "forged_address", "lower trusted_hops"),
    (trusting(mode="shadow"), "forged_address", "lower trusted_hops"),
    (answering(200, "POST"), "webhook_stripe", "Route it to the PaymentWebhook"),
    (answering(429, "POST"), "webhook_standard", "Take the authorizer off"),
    (crashing("PaymentWebhook"), "webhook_stripe", "502. The PaymentWebhook function's log"),
]


@pytest.mark.parametrize(("breaks", "check", "advice"), BROKEN, ids=[row[2] for row in BROKEN])
def test_a_broken_deployment_is_told_what_to_change(
    deployment, serve, smoke, breaks, check, advice
):
    breaks(deployment)

    result, detail = smoke(serve())[check]

    assert result == "failed"
    assert advice in detail


ANSWERS = ("headers", "headers_cors")
DENIALS = ("denial", "denial_cors")


@pytest.mark.parametrize(
    ("anon", "mode", "not_checked", "requests"),
    [
        ({"quota": "5/day"}, "enforce", (), 12),
        ({"quota": "1/day"}, "enforce", (), 8),
        ({"quota": "95/day"}, "enforce", (), 102),
        ({"quota": "1001/day"}, "enforce", DENIALS, 8),
        ({"quota": "9000/month", "burst": "7/10s"}, "enforce", (), 14),
        ({"quota": "unlimited"}, "enforce", (*DENIALS, "forged_address"), 7),
        ({"quota": "0/day"}, "enforce", (*ANSWERS, "forged_address"), 7),
        ({"quota": "5/day"}, "shadow", DENIALS, 12),
        ({"quota": "1/day"}, "shadow", (*DENIALS, "forged_address"), 8),
    ],
)
def test_what_a_sound_policy_hides_is_not_checked(
    deployment, serve, smoke, anon, mode, not_checked, requests
):
    deployment.policy = {"plans": {"anon": anon}, "mode": mode}

    assert unpassed(smoke(serve())) == skipped(*not_checked)
    assert len(deployment.requests) == requests


def test_a_plan_that_allows_nothing_is_told_to_sign_in(deployment, serve, smoke):
    deployment.policy = {"plans": {"anon": {"quota": "0/day"}}}

    assert "Pass the --token" in smoke(serve())["headers"][1]


@pytest.mark.parametrize(
    ("policy", "status", "credits", "why"),
    [
        ({"routes": [{"paths": ["/api/search"], "settle": True}]}, 200, 0, "settled at 0"),
        ({"refund_on": ["4xx"]}, 405, 0, "refunded"),
        ({"plans": {"free": {"quota": "1/day"}}}, 200, 9, "its credits"),
    ],
)
def test_a_metered_api_is_not_taken_for_a_broken_one(
    policy_file, smoke, policy, status, credits, why
):
    limiter, app = Limiter.from_file(policy_file(**policy)), FastAPI()
    limiter.accounts.add_credits("user:7", credits)
    app.add_middleware(QuotaMiddleware, limiter=limiter)
    app.get("/api/search")(lambda: Response(status_code=status, headers={"X-Quota-Cost": "0"}))
    with serving(app, listen()) as url:
        found = smoke(url, "--token", builders.bearer("7").removeprefix("Bearer "))

    assert found["denial"][0] == "not_checked"
    assert why in found["denial"][1]
    assert limiter.accounts.usage("user:7").credits == credits


def test_a_second_run_finds_the_quota_used_up(serve, smoke):
    url = serve()
    smoke(url)

    found = smoke(url)

    assert unpassed(found) == skipped(*ANSWERS)
    assert "tierline reset" in found["headers"][1]


def test_shadow_mode_that_the_policy_at_hand_does_not_have_fails(
    deployment, serve, smoke, policy_file
):
    deployment.policy["mode"] = "shadow"
    url = serve()
    policy_file()

    result, detail = smoke(url)["denial"]

    assert (result, "as in shadow mode" in detail) == ("failed", True)


@pytest.mark.parametrize("arguments", [(), ("--path", "v2/relatórios/7?full=1")])
def test_a_stage_and_the_owners_own_path_that_answers_404(deployment, serve, smoke, arguments):
    deployment.policy["routes"] = [
        {"paths": ["/v2/orders"], "methods": ["POST"]},
        {"paths": ["/v2/relatórios/*"], "cost": 2},
    ]
    deployment.status = 404
    deployment.in_front = lambda request, gateway: (
        gateway(request._replace(path=request.path.removeprefix("/prod")))
        if request.path.startswith("/prod/")
        else HttpResponse(403, {})
    )

    assert unpassed(smoke(f"{serve()}/prod/", *arguments)) == {}
    assert not any(r.path.endswith("orders") for r in deployment.requests)


def test_a_provider_that_is_off_is_not_checked(serve, smoke, monkeypatch):
    monkeypatch.delenv("TIERLINE_STRIPE_SECRET")

    found = smoke(serve())

    assert unpassed(found) == skipped("webhook_stripe")
    assert "StripeSecretArn" in found["webhook_stripe"][1]


def test_an_api_that_requires_a_token(deployment, serve, smoke):
    deployment.policy = {"tokens": {"required": True}, "plans": {"free": {"quota": "3/day"}}}
    url, token = serve(), builders.bearer("7").removeprefix("Bearer ")

    assert unpassed(smoke(url)) == skipped(*ANSWERS, *DENIALS, "forged_address")
    assert unpassed(smoke(url, "--token", token)) == skipped("forged_address")


def test_an_api_without_webhook_routes_is_not_checked(deployment, serve, smoke):
    answering(403, "POST")(deployment)

    assert unpassed(smoke(serve())) == skipped(*WEBHOOKS)


def test_a_throttles_429_proves_nothing(deployment, serve, smoke):
    answering(429, body=b'{"message": "Too Many Requests"}')(deployment)

    found = smoke(serve())

    assert (found["denial"][0], found["forged_address"][0]) == ("failed", "not_checked")


def test_a_token_that_is_not_accepted_fails(serve, smoke):
    assert "was not accepted" in smoke(serve(), "--token", "a.b.c")["headers"][1]


def test_one_allowed_origin(deployment, serve, smoke):
    deployment.api["Cors"]["AllowOrigin"] = "'https://app.example.com'"
    url = serve()

    assert smoke(url)["preflight"][0] == "passed"
    assert smoke(url, "--origin", "https://app.example.com/")["preflight"][0] == "passed"
    refused = smoke(url, "--origin", "https://example.org")["preflight"]
    assert "is https://app.example.com, not https://example.org" in refused[1]


CORS = ("preflight", "headers_cors", "denial_cors")
SAM_WORDS = re.compile(r"SAM|[Gg]ateway|authorizer|stack|stage|Arn|ACCESS_DENIED|AllowedOrigin")


def test_cors_is_required_only_for_a_site_on_another_origin(deployment, serve, smoke):
    deployment.api.pop("Cors")
    deployment.without.append(ALLOW)

    assert unpassed(smoke(serve())) == skipped(*CORS)
    assert unpassed(smoke(url := serve(), "--origin", url)) == skipped(*CORS)
    refused = smoke(serve(), "--origin", "https://example.org")["preflight"]
    assert refused[0] == "failed"
    assert "missing. Set the parameter" in refused[1]


@pytest.mark.parametrize(
    ("middleware", "origin", "unsound"),
    [
        (["quota"], (), skipped(*CORS)),
        (["quota", "cors"], ("--origin", "https://example.org"), {}),
        (["cors", "quota"], ("--origin", "https://example.org"), {"denial_cors": "failed"}),
        (["quota"], ("--origin", "https://example.org"), dict.fromkeys(CORS, "failed")),
        ([], (), {"headers": "failed"} | skipped(*CORS, "denial", "forged_address")),
    ],
)
def test_an_app_gets_advice_for_an_app(policy_file, smoke, middleware, origin, unsound):
    limiter = Limiter.from_file(policy_file(plans={"anon": {"quota": "3/day"}}), store="memory://")
    app = FastAPI()
    app.get("/api/search")(lambda: "found")
    for name in middleware:
        if name == "quota":
            app.add_middleware(QuotaMiddleware, limiter=limiter)
        else:
            app.add_middleware(CORSMiddleware, allow_origins=[origin[1]], allow_headers=["*"])

    with serving(app, listen()) as url:
        found = smoke(url, "--max-requests", 12, *origin)

    assert unpassed(found) == unsound | skipped(*WEBHOOKS)
    assert not SAM_WORDS.search(str(found))


def test_a_webhook_secret_in_a_wrong_form_fails(serve, smoke, monkeypatch):
    monkeypatch.setenv("TIERLINE_STRIPE_SECRET", "sk_test_123")

    result, detail = smoke(serve())["webhook_stripe"]

    assert (result, "starts with whsec_" in detail) == ("failed", True)


def test_a_server_that_never_denies_gets_no_more_than_the_bound(deployment, serve, smoke):
    answering(200)(deployment)

    found = smoke(serve(), "--max-requests", 12)

    assert (found["headers"][0], found["denial"][0]) == ("failed", "not_checked")
    assert len(deployment.requests) <= 12


def test_a_redirect_is_not_followed_and_its_text_stays_text(deployment, serve, run):
    reached = []
    with loopback(reached.append) as elsewhere:
        moved = HttpResponse(307, {"Location": f"{elsewhere}/\x1b[2J"})
        deployment.in_front = lambda _request, _gateway: moved
        done = run("smoke", serve())

    assert (done.exit_code, reached) == (1, [])
    assert "/\\x1b[2J" in done.stdout


def test_a_server_that_is_down_or_hangs_is_asked_once(deployment, serve, smoke, monkeypatch):
    monkeypatch.setattr(client, "REQUEST_SECONDS", 0.1)
    over = threading.Event()
    deployment.in_front = lambda _request, _gateway: over.wait() and HttpResponse(200, {})

    for url in (f"http://127.0.0.1:{free_port()}", serve()):
        found = smoke(url)
        assert unpassed(found) == {"preflight": "failed"} | skipped(*CHECKS[1:])
        assert "Check the URL" in found["preflight"][1]
    over.set()


def test_it_goes_through_the_proxy_that_the_environment_names(smoke, monkeypatch):
    seen, url = [], f"http://127.0.0.1:{free_port()}"
    with loopback(lambda request: seen.append(request) or HttpResponse(200, {})) as proxy:
        monkeypatch.setenv("http_proxy", proxy.replace("//", "//ana:p%40ss@"))
        smoke(url)
        assert seen == []
        monkeypatch.setenv("no_proxy", "")
        smoke(url, "--max-requests", 10)

    assert seen[0].path.startswith(f"{url}/api/")
    assert seen[0].header("Proxy-Authorization") == "Basic YW5hOnBAc3M="


def test_nothing_is_sent_once_the_time_is_up(deployment, serve, smoke, monkeypatch):
    url = serve()
    monkeypatch.setattr(client.time, "monotonic", iter(range(0, 10**9, 500)).__next__)

    assert "time for the whole run is up" in smoke(url)["preflight"][1]
    assert deployment.requests == []


@pytest.mark.parametrize(
    "url", ["localhost", "ftp://127.0.0.1", "http://", "http://[::1", "http://127.0.0.1:x/", "a b"]
)
def test_a_wrong_url_is_a_wrong_call(run, url):
    done = run("smoke", url)

    assert done.exit_code == 2
    assert "Write it as https://" in done.stderr


def test_a_policy_with_nothing_to_get_needs_a_path(run, policy_file):
    policy_file(routes=[{"paths": ["/orders"], "methods": ["POST"]}])

    done = run("smoke", f"http://127.0.0.1:{free_port()}")

    assert (done.exit_code, "--path" in done.stderr) == (2, True)
