"""The options `account`, `webhooks` and `limit_page`, through each adapter."""

import base64
import io
import subprocess
import sys
import uuid
from collections.abc import Iterator
from wsgiref.util import setup_testing_defaults

import flask
import httpx
import pytest
from django.core.handlers.wsgi import WSGIHandler
from django.http import HttpResponse
from django.urls import re_path
from starlette.responses import PlainTextResponse
from starlette.testclient import TestClient

from tests.support.builders import ADDRESS, bearer
from tests.support.deliveries import signed, stripe_event
from tests.support.django_site import site
from tests.support.loopback import loopback
from tests.support.vendors import API_KEY, NOTICE_SECRET, MercadoPago, Vendors
from tierline import SettingsError, User, apigw, asgi, wsgi
from tierline.adapters.front import Front
from tierline.flask import Quotas

URL = "https://api.example.com"
ANA = {"Authorization": bearer("ana")}


def over_asgi(limiter, **options):
    app = asgi.QuotaMiddleware(PlainTextResponse("the app"), limiter, **options)
    return TestClient(app, URL, client=(ADDRESS, 50000))


def hello(_environ, start_response):
    start_response("200 OK", [])
    return [b"the app"]


def over_wsgi(limiter, **options):
    app = wsgi.QuotaMiddleware(hello, limiter, **options)
    return httpx.Client(transport=httpx.WSGITransport(app, remote_addr=ADDRESS), base_url=URL)


def over_protect(limiter, **options):
    handler = apigw.protect(limiter, **options)(lambda *_: {"statusCode": 200, "body": "the app"})

    def as_a_function_url(request):
        event = {
            "version": "2.0",
            "rawPath": request.url.path,
            "rawQueryString": request.url.query.decode(),
            "headers": {**request.headers, "x-forwarded-proto": "https"},
            "requestContext": {"http": {"method": request.method, "sourceIp": ADDRESS}},
            "body": base64.b64encode(request.content).decode(),
            "isBase64Encoded": True,
        }
        answer = handler(event, None)
        headers = answer.get("headers")
        return httpx.Response(answer["statusCode"], headers=headers, text=answer["body"])

    return httpx.Client(transport=httpx.MockTransport(as_a_function_url), base_url=URL)


def over_flask(limiter, identify=None, **options):
    app = flask.Flask(__name__)
    Quotas(app, limiter, identify=identify and (lambda: identify(flask.request)), **options)
    app.before_request(lambda: "the app")
    return httpx.Client(transport=httpx.WSGITransport(app, remote_addr=ADDRESS), base_url=URL)


def over_django(limiter, **options):
    def app(environ, start_response):
        with site(limiter, [re_path("", lambda _: HttpResponse("the app"))], options):
            return WSGIHandler()(environ, start_response)

    options = {k: [*v] if isinstance(v, Iterator) else v for k, v in options.items()}
    Front(limiter, **options)  # Django's own way to refuse an option is tested apart
    return httpx.Client(transport=httpx.WSGITransport(app, remote_addr=ADDRESS), base_url=URL)


@pytest.fixture(params=[over_asgi, over_wsgi, over_protect, over_flask, over_django])
def adapt(request, monkeypatch):
    monkeypatch.setenv("POWERTOOLS_SERVICE_NAME", uuid.uuid4().hex)  # a new logger for `protect`
    return request.param


@pytest.fixture
def limiter(deploy):
    """Every path has a cost, and needs a token."""
    return deploy(routes=[{"paths": ["/"]}], tokens={"required": True}, keys={"prefix": "acme"})


@pytest.fixture
def client(adapt, limiter):
    named = "https://app.example.com"
    return adapt(limiter, account="/my/", webhooks="/hooks", allowed_origins=iter([named]))


def test_a_customer_pays_and_makes_a_key_and_none_of_it_is_counted(client, limiter, clock):
    headers, body = signed("stripe", stripe_event(clock(), user="ana", note="olá"), clock())
    assert client.post("/hooks/stripe", content=body, headers=headers).status_code == 200

    made = client.post("/my/keys", json={"name": "produção"}, headers=ANA).json()
    with_key = {"X-API-Key": made["key"]}
    assert client.get("/search", headers=with_key).headers["X-RateLimit-Plan"] == "pro"
    page = client.get("/my/account?lang=pt", headers=ANA)
    assert ("produção" in page.text, page.headers["Content-Language"]) == (True, "pt-BR")
    assert client.get("/my/usage", headers=with_key).json()["used"] == 1
    assert client.delete(f"/my/keys/{made['id']}", headers=ANA).status_code == 204

    assert client.get("/search", headers=with_key).status_code == 401
    assert limiter.accounts.usage(f"ip:{ADDRESS}").used == 0


def test_other_paths_stay_the_apps_and_are_counted(client, limiter):
    paths = ["/hooks/github", "/hooks", "/my/orders", "/myusage", "/my/usage/1"]

    assert {client.post(path, headers=ANA).text for path in paths} == {"the app"}
    assert limiter.accounts.usage("user:ana").used == len(paths)


def test_the_cookie_changes_keys_only_from_the_apis_own_or_a_named_origin(client):
    cookie = {"Cookie": f"token={bearer('ana').removeprefix('Bearer ')}"}
    origins = [URL, "https://app.example.com", "http://api.example.com", "https://other.example"]
    answers = [client.post("/my/keys", headers=cookie | {"Origin": each}) for each in origins]

    assert [answer.status_code for answer in answers] == [201, 201, 403, 403]


def test_bad_calls_are_explained(client):
    forged = client.post("/hooks/stripe", content="{}", headers={"Stripe-Signature": "t=1,v1=0"})
    huge = client.post("/hooks/stripe", content=b" " * 2_000_000)

    assert (forged.status_code, huge.json()) == (400, {"detail": "The body is over 1 MB."})
    assert client.get("/hooks/stripe").status_code == 405
    assert client.post("/my/keys", content=b" " * 20_000, headers=ANA).status_code == 413


@pytest.mark.parametrize("path", ["tierline", "", True, "https://a.example/b", "/a/{b}", "/a/.."])
def test_a_mistaken_path_fails_at_the_start(adapt, limiter, path):
    with pytest.raises(SettingsError, match='Give a plain path, such as "/webhooks"'):
        adapt(limiter, webhooks=path)


@pytest.mark.parametrize(("is_terminated", "name"), [(True, "ci"), (False, "")])
def test_wsgi_reads_a_body_of_no_length_only_if_the_server_ends_it(limiter, is_terminated, name):
    environ = {"REQUEST_METHOD": "POST", "PATH_INFO": "/keys", "HTTP_AUTHORIZATION": bearer("ana")}
    environ |= {"wsgi.input": io.BytesIO(b'{"name": "ci"}'), "wsgi.input_terminated": is_terminated}
    setup_testing_defaults(environ)
    wsgi.QuotaMiddleware(hello, limiter, account="/")(environ, lambda *_: None)

    assert [key.name for key in limiter.accounts.keys("user:ana")] == [name]


def test_nothing_of_either_is_imported_without_the_option(policy_file):
    script = f"""
import sys
from tierline import Limiter, apigw, asgi, wsgi
limiter = Limiter.from_file({str(policy_file())!r})
asgi.QuotaMiddleware(None, limiter), wsgi.QuotaMiddleware(None, limiter), apigw.protect(limiter)
print(*sys.modules)
"""
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())

    assert not loaded & {"tierline.customer.mounts", "tierline.pages", "tierline.payments"}


def test_the_apps_own_user_needs_a_trusted_page_and_a_managers_claim(adapt, deploy):
    limiter = deploy(organisations=True, keys={"prefix": "acme", "managers": {"role": ["admin"]}})
    asked = []

    def client_of(role):
        user = User(role, org="acme", claims={"role": role})
        return adapt(limiter, account="/tierline", identify=lambda _: asked.append(role) or user)

    admin, member = client_of("admin"), client_of("member")
    tries = [(admin, ANA), (admin, {"Origin": "https://a.example"}), (member, {"Origin": URL})]
    tries += [(admin, {"Origin": URL})]
    made = [client.post("/tierline/keys", json={}, headers=sent) for client, sent in tries]

    assert [reply.status_code for reply in made] == [403, 403, 403, 201]
    assert made[3].json()["id"] in admin.get("/tierline/account").text
    assert asked == ["admin", "admin", "member", "admin", "admin"]


def test_the_limit_page_is_served_for_nothing_and_to_anyone(adapt, deploy):
    limiter = deploy(routes=[{"paths": ["/"]}], plans={"anon": {"quota": "0/day"}})
    client = adapt(limiter, limit_page="/limite", account="/mine", identify=lambda _: 1 / 0)
    page = client.get("/limite?plan=anon", headers={"Accept-Language": "pt-BR"})

    assert (page.status_code, "/mine/usage" in page.text) == (200, True)
    assert ('lang="pt-BR"' in page.text, "Content-Security-Policy" in page.headers) == (True, True)
    assert client.post("/limite").status_code == 405
    assert adapt(limiter, limit_page="/limite").get("/limite/more").status_code == 429


def test_a_notice_keeps_its_query_and_a_provider_that_is_off_is_the_apps(
    adapt, limiter, clock, monkeypatch
):
    vendors = Vendors()
    vendor = MercadoPago(vendors, clock)
    vendor.subscribe("s1", limiter.accounts.reference("user:42", "pro"))
    vendor.charge("71", "s1", clock(), clock())
    with loopback(vendors) as url:
        for kind, value in {"SECRET": NOTICE_SECRET, "API_KEY": API_KEY, "URL": url}.items():
            monkeypatch.setenv(f"TIERLINE_MERCADOPAGO_{kind}", value)
        client = adapt(limiter, webhooks="/webhooks")
        headers, body, query = vendor.notice("payment", "71")
        reply = client.post("/webhooks/mercadopago", headers=headers, content=body, params=query)
    assert (reply.status_code, limiter.accounts.usage("user:42").plan) == (200, "pro")
    assert client.post("/webhooks/asaas", headers={"Authorization": bearer("42")}).text == "the app"
