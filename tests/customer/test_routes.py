import pytest

from tests.support.builders import bearer, request
from tierline import SettingsError
from tierline.errors import StoreUnavailable

ANA, BIA = bearer("ana"), bearer("bia")
COOKIE = f"token={ANA.removeprefix('Bearer ')}"


def test_usage_by_token_key_or_address_uses_nothing(serve):
    site = serve(routes=[{"paths": ["/"]}])
    site.limiter.decide(request(user="ana"))
    key = site.accounts.create_key("user:ana").key

    for headers in ({"Authorization": ANA}, {"X_API_Key": key}, {"Cookie": COOKIE}) * 2:
        status, usage = site.read("GET", "usage", **headers)
        assert (status, usage["caller"], usage["remaining"]) == (200, "user:ana", 199)
    assert site.read("GET", "usage")[1].items() >= {"plan": "anon", "used": 0}.items()


def test_usage_keeps_the_owners_notes_to_the_owner(serve):
    site = serve()
    site.accounts.set_plan("user:ana", "pro", by="staff-name", reason="a-friend")
    site.accounts.block("user:ana", reason="a-suspicion")

    status, usage = site.read("GET", "usage", Authorization=ANA)

    assert (status, usage["plan"], usage["blocked"]) == (200, "pro", True)
    hidden = site.accounts.usage("user:ana").as_json().keys() - usage.keys()
    assert hidden == {"source", "block_reason", "records", "changes", "lacking"}
    assert usage["plan_is_fixed"] is True


def test_a_call_for_another_account_than_the_callers_is_refused(serve):
    site = serve()

    def create_for(caller):
        return site.call("POST", "keys", query={"caller": caller}, Authorization=ANA).status

    assert [create_for(name) for name in ("user:bia", "org:ana", "", "user:ana")] == [409] * 3 + [
        201
    ]
    assert len(site.accounts.keys("user:ana")) == 1


@pytest.mark.parametrize(("on_invalid", "status"), [("anonymous", 200), ("reject", 401)])
def test_a_bad_token_is_treated_as_on_any_route(serve, on_invalid, status):
    site = serve(tokens={"on_invalid": on_invalid})
    answer = site.call("GET", "usage", Authorization=bearer("ana", exp=1))

    assert (answer.status, answer.headers["X-Token-Error"]) == (status, "expired")


def test_a_key_is_made_listed_and_revoked_by_its_owner_alone(serve, clock):
    site = serve()
    status, made = site.read("POST", "keys", {"name": "ci ✓"}, Authorization=ANA)
    assert (status, list(made)) == (201, ["id", "key", "name"])
    assert site.limiter.decide(request(headers={"X-API-Key": made["key"]})).caller == "user:ana"

    [listed] = site.read("GET", "keys", Authorization=ANA)[1]["keys"]
    assert list(listed) == ["id", "name", "hint", "created", "until", "last_used"]
    assert (listed["id"], listed["name"], listed["created"]) == (made["id"], "ci ✓", clock())
    assert site.read("GET", "keys", Authorization=BIA) == (200, {"keys": []})

    path = f"keys/{made['id']}"
    statuses = [site.call("DELETE", path, Authorization=who).status for who in (BIA, ANA, ANA)]
    assert statuses == [404, 204, 404]
    assert site.limiter.decide(request(headers={"X-API-Key": made["key"]})).status == 401
    assert site.accounts.usage("user:ana").changes[0].by == "user:ana"


@pytest.mark.parametrize("route", ["GET keys", "POST keys", "DELETE keys/1"])
def test_managing_keys_takes_a_managers_token(serve, route):
    site = serve()
    key = site.accounts.create_key("user:ana").key
    refusals = [
        ({}, 401),
        ({"X_API_Key": "acme_mistyped"}, 401),
        ({"X_API_Key": key}, 403),
        ({"X_API_Key": key, "Authorization": ANA}, 403),
        ({"Authorization": bearer("ana", org_id="acme")}, 403),
        ({"Authorization": bearer("ana", org_id="acme", org_role="administrator")}, 403),
    ]

    for headers, status in refusals:
        assert site.call(*route.split(), **headers).status == status, headers


@pytest.mark.parametrize(
    "claims", [{"org_role": "admin"}, {"org_role": ["billing", "admin"]}, {"o": {"owner": True}}]
)
def test_a_manager_makes_the_organisations_keys(serve, claims):
    site = serve()
    site.call("POST", "keys", Authorization=bearer("ana", org_id="acme", **claims))

    assert [key.created_by for key in site.accounts.keys("org:acme")] == ["user:ana"]


def test_a_blocked_account_can_revoke_but_not_make(serve):
    site = serve()
    leaked = site.accounts.create_key("user:ana")
    site.accounts.block("user:ana")

    assert site.call("POST", "keys", Authorization=ANA).status == 403
    assert site.call("DELETE", f"keys/{leaked.id}", Authorization=ANA).status == 204


def test_a_blocked_address_gets_429(serve):
    site = serve(addresses={"blocks": True})
    site.accounts.block("ip:203.0.113.0/24")

    status, body = site.read("GET", "usage", Authorization=ANA)

    assert (status, body["reason"]) == (429, "blocked")


@pytest.mark.parametrize(
    ("named", "origin", "status"),
    [
        ((), "https://api.example.com", 201),
        ("https://App.example.com:443/", "https://app.example.com", 201),
        ((), "http://api.example.com", 403),
        ((), "https://api.example.com:8443", 403),
        ((), "null", 403),
        ((), "", 403),
        ("*", "https://other.example", 403),
        ("*", "*", 403),
    ],
)
def test_a_change_by_cookie_needs_a_trusted_origin(serve, named, origin, status):
    site = serve(named)
    old = site.accounts.create_key("user:ana")
    sent = {"Cookie": COOKIE} | ({"Origin": origin} if origin else {})

    assert site.call("POST", "keys", **sent).status == status
    assert site.call("DELETE", f"keys/{old.id}", **sent).status == (204 if status == 201 else 403)
    assert site.call("POST", "keys", **sent, Authorization="Bearer junk").status == status
    assert site.call("POST", "keys", **sent, Authorization=ANA).status == 201


def test_only_a_named_site_may_read_with_the_cookie(serve):
    def cors(named):
        headers = serve(named).call("GET", "usage", Origin="https://app.example.com").headers
        return [headers.get(f"Access-Control-Allow-{name}") for name in ("Origin", "Credentials")]

    assert cors(["https://app.example.com"]) == ["https://app.example.com", "true"]
    assert cors("*") == ["*", None]
    assert cors("https://other.example") == [None, None]


def test_a_preflight_needs_no_token(serve):
    answer = serve().call("OPTIONS", "keys/1")

    assert (answer.status, answer.headers["Access-Control-Allow-Methods"]) == (204, "DELETE")
    assert "X-API-Key" in answer.headers["Access-Control-Allow-Headers"]


@pytest.mark.parametrize("origin", ["app.example.com", "https://*.example.com", "https://a.b/c", 1])
def test_a_mistaken_origin_fails_at_the_start(serve, origin):
    with pytest.raises(SettingsError, match="is not an origin"):
        serve([origin])


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"name=ci", 400, "must be JSON"),
        (b"\xff", 400, "must be JSON"),
        (b"[" * 10_000, 400, "must be JSON"),
        ({"nmae": "ci"}, 400, "a name alone"),
        ({"name": 7}, 400, "must be text"),
        ({"name": "x" * 101}, 400, "at most 100 characters"),
        (b" " * 20_000, 413, "over 16 KB"),
    ],
    ids=lambda value: str(value)[:16],
)
def test_a_bad_body_is_explained_and_makes_nothing(serve, body, status, cause):
    site = serve()
    got, answer = site.read("POST", "keys", body, Authorization=ANA)

    assert (got, cause in answer["detail"]) == (status, True)
    assert site.accounts.keys("user:ana") == []


def test_the_last_key_is_the_twenty_fifth(serve):
    site = serve()
    answers = [site.call("POST", "keys", Authorization=ANA) for _ in range(26)]

    assert [answer.status for answer in answers] == [201] * 25 + [400]
    assert "Revoke one first" in answers[-1].body


def test_wrong_methods_and_paths(serve, deploy):
    site = serve()

    assert site.call("PUT", "keys").headers["Allow"] == "GET, POST"
    assert [site.routes.find(path) for path in ("", "usage/1", "keys/1/2")] == [None] * 3
    site.routes = type(site.routes)(deploy())
    assert site.read("GET", "keys", Authorization=ANA) == (404, {"detail": "This API has no keys."})


@pytest.mark.parametrize("route", ["GET usage", "GET keys", "POST keys", "DELETE keys/1"])
def test_a_store_that_is_down_gives_503_and_keeps_its_name_to_itself(
    serve, store, monkeypatch, route
):
    def fail(*_):
        raise StoreUnavailable("redis.internal did not answer")

    site = serve()
    monkeypatch.setattr(store, "load", fail)
    status, body = site.read(*route.split(), Authorization=ANA)

    assert (status, body) == (503, {"detail": "The account could not be reached. Try again."})
