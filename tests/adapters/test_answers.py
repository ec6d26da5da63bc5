"""What all adapters do alike."""

import pytest

from tests.adapters.platforms import ALL
from tests.support.builders import ADDRESS, bearer
from tests.support.stores import on_sql_too
from tierline.errors import StoreUnavailable

pytestmark = [pytest.mark.parametrize("adapter", ALL), on_sql_too]


def test_a_quota_is_used_up_and_then_refused(api, clock):
    api = api(plans={"anon": {"quota": "1/day"}}, message='Não há "mais"', upgrade_url="/limite")
    allowed, denied = (api.call(headers={"Cookie": "a=b; token=x"}) for _ in range(2))

    assert (allowed.status_code, denied.status_code, api.users) == (200, 429, [None])
    for reply in (allowed, denied):
        names = ("Limit", "Remaining", "Plan", "Reset")
        quota = [reply.headers[f"X-RateLimit-{name}"] for name in names]
        assert quota == ["1", "0", "anon", str(int(clock()) + 43200)]
        assert reply.headers["X-Token-Error"] == "invalid"
        assert "Retry-After" in reply.headers["Access-Control-Expose-Headers"]
    assert (denied.headers["Retry-After"], denied.headers["Cache-Control"]) == ("43200", "no-store")
    assert denied.json() == {
        "detail": 'Não há "mais"',
        "reason": "quota",
        "upgrade_url": "/limite",
        "token_error": "invalid",
    }


def test_a_page_on_the_allowed_origin_can_read_a_refusal(api, adapter, monkeypatch):
    site = "https://app.example.com"
    monkeypatch.setenv("TIERLINE_ALLOWED_ORIGIN", site)
    denied = api(plans={"anon": {"quota": "0/day"}}).call(headers={"Origin": site})

    allowed = "*" if adapter == "authorizer" else site  # the template's AllowedOrigin
    assert (denied.status_code, denied.headers["Access-Control-Allow-Origin"]) == (429, allowed)


def test_a_token_signs_in_by_header_or_cookie_and_can_be_required(api):
    api = api(routes=[{"paths": ["/api/search"], "token_required": True}])
    refused = api.call()

    assert (refused.status_code, refused.headers["WWW-Authenticate"]) == (401, "Bearer")
    assert api.left(headers={"Authorization": bearer("7")}) == "199"
    assert api.left(headers={"Cookie": f"theme=dark; token={bearer('7').split()[1]}"}) == "198"
    assert api.users == ["7", "7"]


def test_a_key_counts_as_its_account(api):
    api = api(keys={"prefix": "acme"})
    made = api.limiter.accounts.create_key("user:7")

    assert (api.left(headers={"X-API-Key": made.key}), api.users) == ("199", ["7"])
    assert api.call(headers={"X-API-Key": made.key[:-1]}).status_code == 401


@pytest.mark.parametrize(("mode", "status"), [("allow", 200), ("deny", 503)])
def test_a_failing_store(api, store, monkeypatch, mode, status):
    def fail(_writes):
        raise StoreUnavailable

    monkeypatch.setattr(store, "write", fail)
    reply = api(on_store_error=mode).call()
    assert (reply.status_code, reply.headers.get("X-RateLimit-Limit")) == (status, None)


SPELLINGS = [
    "/api/search",
    "/api/search/",
    "/api/search/a%252Fb",
    "/api/search/%ff",
    "/api/search/../../free",
    "/api/search/..%2F..%2Ffree",
    "/api/search%0A",
    "/api/search;v=1",
    "/API/Search",
    "//api///search",
    "/api/%73earch",
    "/api%2Fsearch",
    "/api/./search",
    "/free/../api/search",
    "/free/%2e%2e/api/search",
    "/free%3F/../api/search",
    "/api\\search",
]


@pytest.mark.parametrize("mount", ["", "/v1", "/api", "/search"])
def test_no_mount_and_no_spelling_makes_a_request_free(api, mount):
    api = api()
    left = {path: api.left(path, mount=mount) for path in SPELLINGS}

    assert left == {path: str(49 - before) for before, path in enumerate(SPELLINGS)}
    assert api.left("/free", mount=mount) is None


def test_a_free_route_stays_free_below_a_mount(api):
    api = api(routes=[{"paths": ["/"]}, {"paths": ["/health"], "cost": 0}])
    assert [api.left(path, mount="/v1") for path in ("/health", "/other")] == [None, "49"]


def test_a_caller_can_forge_neither_the_address_nor_the_context(api):
    api = api()
    for number in range(2):
        names = ("X-Forwarded-For", "X-Real-IP", "Remote-Addr", "Forwarded")
        forged = dict.fromkeys(names, f"192.0.2.{number}") | {"tierline": "7", "user": "7"}
        api.call(headers=forged)

    assert api.limiter.accounts.usage(f"ip:{ADDRESS}").used == 2
    assert api.users == [None, None]


def test_on_decision_sees_each_request_once(api):
    api, seen = api(plans={"anon": {"quota": "1/day"}}), []
    api.limiter.decider.listeners.append(seen.append)
    for path in ("/api/search", "/api/search", "/free"):
        api.call(path)

    assert [(each.status, each.plan) for each in seen] == [
        (200, "anon"),
        (429, "anon"),
        (200, None),
    ]
