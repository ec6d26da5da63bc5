"""The user is whoever a view's own authentication classes accept."""

import pytest
from django.test import Client
from django.urls import path
from rest_framework.authentication import (
    BaseAuthentication,
    SessionAuthentication,
    TokenAuthentication,
)
from rest_framework.authtoken.models import Token
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.permissions import IsAuthenticated
from rest_framework.response import Response
from rest_framework.test import APIClient
from rest_framework.versioning import QueryParameterVersioning
from rest_framework.views import APIView
from rest_framework.viewsets import ViewSet

from tierline.django import KeyAuthentication, limiter

KEYS = {"keys": {"prefix": "acme"}, "organisations": True}


class Search(APIView):
    permission_classes = (IsAuthenticated,)

    def get(self, request):
        by = type(request.successful_authenticator).__name__
        return Response([request.user.username, by, request.tierline.caller])

    def post(self, request):
        return Response([request.data, request.tierline.caller])


def urls(**attributes):
    return [path("api/search", Search.as_view(**attributes))]


def token_of(user):
    return {"Authorization": f"Token {Token.objects.create(user=user).key}"}


def search(headers=None, client=None):
    return (client or Client()).get("/api/search", headers=headers)


def test_a_token_and_a_key_spend_one_quota(set_up, ana):
    set_up(urls(), KEYS)
    caller = f"user:{ana.pk}"
    key = limiter().accounts.create_key(caller).key

    assert search(token_of(ana)).json() == ["ana", "TokenAuthentication", caller]
    by_key = search({"X-API-Key": key})
    assert by_key.json() == ["ana", "KeyAuthentication", caller]
    assert by_key["X-RateLimit-Remaining"] == "198"


@pytest.mark.parametrize("caller", ["inactive", "user:0", "user:0{}", "user:abc", "org:{}"])
def test_a_key_signs_in_only_its_own_active_user(set_up, ana, caller):
    set_up(urls(), KEYS)
    if caller == "inactive":
        ana.is_active, caller = False, "user:{}"
        ana.save()
    key = limiter().accounts.create_key(caller.format(ana.pk)).key
    assert search({"X-API-Key": key}).status_code == (403 if "org" in caller else 401)


def test_an_organisations_key_is_no_bad_token_to_an_open_view(set_up, ana):
    set_up(urls(permission_classes=()), KEYS)
    key = limiter().accounts.create_key("org:acme").key
    assert search({"Authorization": f"Token {key}"}).json()[::2] == ["", "org:acme"]


def test_an_imported_key_signs_its_user_in(set_up, ana, run, sqlite_url, tmp_path):
    set_up(urls(), {"keys": {"prefix": "acme", "imported": True}}, {"store": sqlite_url})
    (file := tmp_path / "keys.csv").write_text(f"caller,key\nuser:{ana.pk},{'9f' * 20}\n")
    assert run("key", "import", file, "--store", sqlite_url).exit_code == 0

    assert search({"Authorization": f"Token {'9f' * 20}"}).json()[1] == "KeyAuthentication"
    assert search(token_of(ana)).json()[1] == "TokenAuthentication"


def test_a_refusal_is_the_views_to_answer_and_the_address_pays(set_up, ana):
    set_up(urls())
    reply = search({"Authorization": "Token wrong"})

    assert (reply.status_code, reply.json()) == (401, {"detail": "Invalid token."})
    assert (reply["WWW-Authenticate"], reply["X-RateLimit-Plan"]) == ("Token", "anon")


@pytest.mark.parametrize("accepts", [True, False])
def test_each_class_runs_once_and_what_it_leaves_on_the_request_stays(set_up, ana, accepts):
    versions = []

    class OneTime(BaseAuthentication):
        def authenticate(self, request):
            versions.append(request.version)
            request.tenant = "acme"
            if not accepts:
                raise AuthenticationFailed
            return ana, None

    class Companies(ViewSet):
        authentication_classes = (KeyAuthentication, OneTime)
        versioning_class = QueryParameterVersioning

        def list(self, request):
            return Response([self.action, request.tenant, request.tierline.user])

    set_up([path("api/search", Companies.as_view({"get": "list"}))])
    reply = Client().get("/api/search?version=2")
    assert (versions, reply.status_code) == (["2"], 200 if accepts else 403)
    assert not accepts or reply.json() == ["list", "acme", str(ana.pk)]


def test_a_session_counts_only_where_the_view_takes_it(set_up, ana):
    (client := Client()).force_login(ana)
    set_up(urls(authentication_classes=[TokenAuthentication]))
    assert search(client=client)["X-RateLimit-Plan"] == "anon"
    set_up(urls(authentication_classes=[SessionAuthentication]))
    assert search(client=client)["X-RateLimit-Plan"] == "free"


def test_the_view_gets_a_body_that_the_csrf_check_has_read(set_up, ana):
    set_up(urls(authentication_classes=[SessionAuthentication]))
    (client := Client(enforce_csrf_checks=True)).force_login(ana)
    client.cookies["csrftoken"] = secret = "s" * 32

    def post(sent):
        headers = {"X-CSRFToken": sent}
        return client.post("/api/search", {"q": 1}, "application/json", headers=headers)

    assert post(secret).json() == [{"q": 1}, f"user:{ana.pk}"]
    assert (post("x" * 32).status_code, limiter().accounts.usage(f"user:{ana.pk}").used) == (403, 1)


def test_a_tests_forced_user_is_counted(set_up, ana):
    set_up(urls())
    (client := APIClient()).force_authenticate(ana)
    assert search(client=client).json()[2] == f"user:{ana.pk}"


def test_the_customers_routes_take_the_default_classes(set_up, ana):
    set_up(policy=KEYS, tierline={"account": "/tierline"})
    sent = [token_of(ana), {"Authorization": "Token wrong"}]
    callers = [Client().get("/tierline/usage", headers=each).json()["caller"] for each in sent]
    assert callers == [f"user:{ana.pk}", "ip:127.0.0.1"]
