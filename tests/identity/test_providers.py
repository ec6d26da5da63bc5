"""The manual's recipes, with tokens in the shape that each provider documents."""

import os
import re
import tomllib
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import jwt
import pytest
from fastapi import FastAPI, Response
from fastapi.testclient import TestClient

from tests.identity.test_key_set import NEW, NEW_JWK, OLD, OLD_JWK
from tests.support.builders import JWT_SECRET, request
from tests.support.servers import ROOT
from tests.support.service import serving
from tierline.asgi import QuotaMiddleware

PAGE = (ROOT / "docs/guides/tokens.md").read_text(encoding="utf-8")
RECIPES = {
    title: tomllib.loads(text)["tokens"]
    for title, text in re.findall(r"## ([^\n]+)\n\n```toml\n(.*?)```", PAGE, re.S)
}
UUID = "7d3c1c0e-5b0a-4c57-9f43-2f6f1d0b8a11"
POOL = {"iss": "https://cognito-idp.us-east-1.amazonaws.com/us-east-1_Example", "sub": UUID}
NEWER_ISSUER = "https://issuer-cognito-idp.us-east-1.amazonaws.com/us-east-1_Example"
SUPABASE = {
    "iss": "https://example.supabase.co/auth/v1",
    "aud": "authenticated",
    "sub": UUID,
    "role": "authenticated",
    "app_metadata": {"provider": "email"},
}
AUTH0 = {
    "iss": "https://example.us.auth0.com/",
    "aud": ["https://api.example.com", "https://example.us.auth0.com/userinfo"],
    "sub": "google-oauth2|1042",
    "scope": "openid profile",
}
CLERK = {
    "iss": "https://clerk.example.com",
    "azp": "https://example.com",
    "sub": "user_2abc",
    "sid": "sess_2abc",
    "v": 2,
}
FIREBASE = {
    "iss": "https://securetoken.google.com/example-project",
    "aud": "example-project",
    "sub": "Xy3kP0aQ",
    "user_id": "Xy3kP0aQ",
    "firebase": {"sign_in_provider": "password"},
}


@pytest.mark.parametrize(
    ("provider", "claims"),
    [
        ("Amazon Cognito", POOL | {"token_use": "id", "aud": "web-client-id"}),
        ("Amazon Cognito", POOL | {"token_use": "access", "client_id": "mobile-client-id"}),
        ("Amazon Cognito", POOL | {"iss": NEWER_ISSUER, "aud": "web-client-id"}),
        ("Amazon Cognito", POOL | {"client_id": "web-client-id", "aud": "https://api.example.com"}),
        ("Auth0", AUTH0),
        ("Clerk", CLERK),
        ("Firebase", FIREBASE),
        ("Supabase", SUPABASE),
    ],
)
def test_a_recipe_accepts_its_own_users_and_no_other_tenants(deploy, clock, provider, claims):
    key, algorithm, kid = (NEW, "ES256", "new") if provider == "Supabase" else (OLD, "RS256", "old")

    def user(claims):
        token = jwt.encode(
            claims | {"iat": clock(), "exp": clock() + 60}, key, algorithm, {"kid": kid}
        )
        place = (
            {"Cookie": f"__session={token}"}
            if provider == "Clerk"
            else {"Authorization": f"Bearer {token}"}
        )
        return limiter.decide(request(headers=place)).user

    with serving(lambda _: (200, {"keys": [OLD_JWK, NEW_JWK]})) as keys:
        limiter = deploy(tokens=RECIPES[provider] | {"jwks_url": keys.url})
        assert user(claims) == claims["sub"]
        assert user(claims | {"iss": claims["iss"] + "2"}) is None


def test_supabase_with_its_legacy_secret(deploy):
    recipe = {key: value for key, value in RECIPES["Supabase"].items() if key != "jwks_url"}
    public_key = {"iss": "supabase", "ref": "example", "role": "anon"}
    tokens = [jwt.encode(claims, JWT_SECRET) for claims in (SUPABASE, public_key)]
    limiter = deploy(tokens=recipe)
    users = [limiter.decide(request(headers={"Authorization": token})).user for token in tokens]
    assert users == [UUID, None]


@pytest.mark.parametrize(
    ("more", "caller"),
    [
        ({"sts": "active"}, "user:user_2abc"),
        ({"sts": "active", "o": {"id": "org_2x", "rol": "admin", "slg": "acme"}}, "org:org_2x"),
        ({"sts": "pending"}, "ip:203.0.113.7"),
    ],
)
def test_clerks_organisations_and_pending_sessions(deploy, more, caller):
    token = jwt.encode(CLERK | more, OLD, "RS256", {"kid": "old"})
    with serving(lambda _: (200, {"keys": [OLD_JWK]})) as keys:
        limiter = deploy(tokens=RECIPES["Clerk"] | {"jwks_url": keys.url})
        assert limiter.decide(request(headers={"Cookie": f"__session={token}"})).caller == caller


def test_the_recipe_for_a_cookie_signs_in_and_out(deploy, clock):
    today = SimpleNamespace(now=lambda zone: datetime.fromtimestamp(clock(), zone))
    recipe = {"os": os, "jwt": jwt, "datetime": today, "UTC": UTC, "timedelta": timedelta}
    exec(re.search(r"```python\n(.*?)```", PAGE, re.S)[1], recipe)
    app = FastAPI()
    app.add_middleware(QuotaMiddleware, limiter=deploy())
    app.get("/api/search")(lambda: "found")

    @app.post("/sign/{way}")
    def sign(way: str, response: Response):
        user = [SimpleNamespace(id=42)] if way == "in" else []
        recipe[f"sign_{way}"](*user, response)

    browser, limits = TestClient(app, base_url="https://testserver"), []
    for way in ("in", "out"):
        browser.post(f"/sign/{way}")
        limits.append(browser.get("/api/search").headers["X-RateLimit-Limit"])
    assert limits == ["200", "50"]
