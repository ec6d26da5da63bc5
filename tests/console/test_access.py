"""Only the operator gets in, and only the console's own pages make changes."""

import subprocess
import sys

import pytest
from starlette.exceptions import HTTPException

from tests.support.console import OWN_PAGE, statuses
from tierline.asgi import admin_app
from tierline.errors import SettingsError

MARKUP = '"><img src=x>'


@pytest.mark.parametrize("nobody", [None, "", False])
def test_every_route_refuses_whom_authorize_does_not_name(open_console, limiter, nobody):
    statuses(limiter, user="marina")
    client = open_console(limiter, lambda request: nobody).client
    grant = "/change?action=grant&id=user:marina"
    form = {"q": "marina", "serial": "1", "units": "5", "reason": "why not"}
    paths = ["/", "/caller?id=user:marina", "/blocks", "/find", grant, "/no-such-page"]
    paths += ["/accounts", "/accounts.csv", "/statements", "/statement.csv?month=2030-01"]
    paths += ["/history?id=user:marina", "/history.csv?id=user:marina"]
    answers = [client.get(f"/admin{path}") for path in paths]
    answers += (
        client.post(f"/admin{path}", data=form, headers=OWN_PAGE)
        for path in ("/find", "/refresh", grant)
    )

    assert {answer.status_code for answer in answers} == {403}
    assert not any("marina" in answer.text for answer in answers)
    assert limiter.accounts.usage("user:marina").granted == 0


def test_authorize_may_be_a_coroutine_or_raise_its_own_answer(open_console, limiter):
    async def later(request):
        return "bia"

    def challenge(request):
        raise HTTPException(401, headers={"WWW-Authenticate": "Basic"})

    open_console(limiter, later).change("grant", "user:42", units="1")
    assert limiter.accounts.usage("user:42").changes[0].by == "bia"
    assert open_console(limiter, challenge).get("/").headers["WWW-Authenticate"] == "Basic"


def test_a_wrong_authorize_is_named(open_console, limiter):
    with pytest.raises(SettingsError, match="needs authorize"):
        admin_app(limiter, authorize=None)
    with pytest.raises(TypeError, match="the operator's name"):
        open_console(limiter, lambda request: True).get("/")


@pytest.mark.parametrize(
    ("headers", "is_made"),
    [
        ({}, False),
        ({"Origin": "null"}, False),
        ({"Origin": "https://elsewhere.example"}, False),
        ({"Origin": "http://testserver:8000"}, False),
        ({"Sec-Fetch-Site": "cross-site", "Origin": "http://testserver"}, False),
        ({"Sec-Fetch-Site": "same-site"}, False),
        ({"Origin": "http://testserver"}, True),
        ({"Sec-Fetch-Site": "same-origin", "Origin": "https://public.example"}, True),
    ],
)
def test_only_the_consoles_own_page_makes_a_change(ana, limiter, headers, is_made):
    answer = ana.open_form("grant", "user:42")(headers=headers, units="5")

    assert answer.status_code == (200 if is_made else 403)
    assert limiter.accounts.usage("user:42").granted == 5 * is_made


def test_a_link_changes_nothing(ana, limiter):
    ana.get("/change", action="grant", id="user:42", units="5", reason="a link", serial="1")
    assert limiter.accounts.usage("user:42").changes == []


def test_no_page_can_be_framed_or_cached(ana):
    for answer in (ana.get("/"), ana.get("/caller", id="user:1"), ana.get("/nothing")):
        assert "frame-ancestors 'none'" in answer.headers["Content-Security-Policy"]
        assert answer.headers["Cache-Control"] == "no-store"


def test_ids_names_and_reasons_stay_text(ana, limiter):
    caller = f"user:{MARKUP}\u202e/../?&#"
    statuses(limiter, user=caller.removeprefix("user:"))
    ana.client.cookies["staff"] = "<img>"
    made = ana.change("create-key", caller, name=MARKUP, reason=MARKUP)
    blocked = ana.change("block", caller, reason=MARKUP)
    refused = ana.change("grant", caller, units=MARKUP, reason=MARKUP)

    for page in (made, blocked, refused, ana.get("/")):
        assert "&lt;img src=x&gt;\\u202e" in page.text
        assert "<img" not in page.text
    assert limiter.accounts.usage(caller).block_reason == MARKUP


@pytest.mark.parametrize("path", ["", "/ops/a b/{tenant}"])
def test_it_works_under_any_mount_path(open_console, limiter, path):
    client, root = open_console(limiter, path=path).client, path and "/ops/a%20b/acme"
    page = client.post(f"{root}/find", data={"q": "42"}, headers=OWN_PAGE)

    assert str(page.url) == f"http://testserver{root}/caller?id=user:42"
    assert f'href="{root}/change?action=grant&amp;id=user:42"' in page.text


def test_a_huge_form_is_refused(ana):
    assert ana.find("x" * 200_000).status_code == 413


def test_the_middleware_needs_no_extra_and_the_console_names_it(policy_file):
    program = f"""
import sys
sys.modules["starlette"] = sys.modules["jinja2"] = None
from tierline import Limiter
from tierline.asgi import QuotaMiddleware, admin_app
admin_app(Limiter.from_file({str(policy_file())!r}), authorize=print)
"""
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "SettingsError: The console needs starlette" in ended.stderr
    assert "Add the extra `web`" in ended.stderr
