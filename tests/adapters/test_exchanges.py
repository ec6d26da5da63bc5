"""Refunds and settlements, in every adapter that sees the answer."""

from itertools import count

import pytest

from tests.adapters.platforms import HOST, SEEING_THE_ANSWER
from tests.support.builders import bearer
from tests.support.stores import on_sql_too
from tierline.errors import StoreUnavailable

pytestmark = [pytest.mark.parametrize("adapter", SEEING_THE_ANSWER), on_sql_too]

MINUTES = count(1)

ESTIMATED = [{"paths": ["/api/search"], "cost": 10, "settle": True}]


@pytest.mark.parametrize(
    ("policy", "refunded"),
    [
        ({}, [500, 503]),
        ({"refund_on": ["4xx"]}, [400, 404]),
        ({"refund_on": ["404", "5xx"]}, [404, 500, 503]),
        ({"refund_on": []}, []),
    ],
)
def test_refund_on_names_the_answers_that_are_free(api, policy, refunded):
    api, left = api(**policy), 50
    for status in (200, 302, 400, 404, 500, 503):
        left -= status not in refunded
        assert api.left(status=status) == str(left), status


@pytest.mark.parametrize(("refund_on", "left"), [(["500"], "49"), (["503"], "48")])
def test_a_handler_that_raises_counts_as_500(api, refund_on, left):
    api = api(refund_on=refund_on)
    with pytest.raises(ZeroDivisionError):
        api.call(status=ZeroDivisionError())
    assert api.left() == left


def test_only_a_redirect_for_the_final_slash_is_refunded(api):
    api, left = api(refund_on=[]), 50
    for is_free, method, path, status, location in [
        (True, "POST", "/api/search/", 307, f"http://{HOST}/api/search?q=a+b"),
        (True, "POST", "/api/search", 308, f"https://{HOST}:443/api/search/?q=a%20b"),
        (True, "GET", "/api/search", 301, "/api/search/?q=a+b"),
        (True, "GET", "/api/search/caf%c3%a9", 301, "caf%C3%A9/?q=a+b"),
        (False, "POST", "/api/search", 301, "/api/search/?q=a+b"),
        (False, "GET", "/api/search", 302, "/api/search/?q=a+b"),
        (False, "GET", "/api/search", 307, "/api/search?q=a+b"),
        (False, "GET", "/api/search", 307, "/api/search/?q=a+b&result=42"),
        (False, "GET", "/api/search", 307, "/files/api/search/?q=a+b"),
        (False, "GET", "/api/search", 307, "https://files.example.com/api/search/?q=a+b"),
        (False, "GET", "/api/search", 307, "http://["),
        (False, "GET", "/api/search", 307, ""),
    ]:
        left -= not is_free
        asked = {"method": method, "query": "q=a+b", "status": status}
        assert api.left(path, answer={"Location": location}, **asked) == str(left), location


def test_the_slashs_redirect_is_refunded_below_a_mount(api, adapter):
    location = "/api/search" if "balancer" in adapter else "/v1/api/search"
    assert (
        api().left("/api/search/", mount="/v1", status=307, answer={"Location": location}) == "50"
    )


def test_a_stated_cost_is_settled_and_removed_unless_the_answer_is_refunded(api):
    api = api(routes=ESTIMATED)
    turns = [(200, "3"), (200, " 12 "), (404, "0"), (500, "7"), (200, "99")]
    replies = [api.call(status=status, answer={"x-quota-COST": cost}) for status, cost in turns]

    left = [reply.headers["X-RateLimit-Remaining"] for reply in replies]
    assert left == ["47", "35", "35", "35", "0"]
    assert not any("X-Quota-Cost" in reply.headers for reply in replies)


def test_the_headers_show_the_credits_after_a_settlement(api):
    api = api(routes=ESTIMATED, plans={"free": {"quota": "4/day"}})
    api.limiter.accounts.add_credits("user:7", 100)
    reply = api.call(headers={"Authorization": bearer("7")}, answer={"X-Quota-Cost": "24"})

    assert [reply.headers[f"X-RateLimit-{name}"] for name in ("Remaining", "Credits")] == [
        "0",
        "80",
    ]


def test_a_bad_cost_is_logged_and_leaves_the_routes(api, logged):
    api = api(routes=ESTIMATED, plans={"anon": {"quota": "1000/day"}})
    bad = ["", "-1", "1.5", "1e3", "1_0", "+3", "²", "3, 4", "many", "9" * 20, "9" * 5000]
    replies = [api.call(answer={"X-Quota-Cost": cost}) for cost in bad]

    assert replies[-1].headers["X-RateLimit-Remaining"] == str(1000 - 10 * len(bad))
    assert {(each.status_code, "X-Quota-Cost" in each.headers) for each in replies} == {
        (200, False)
    }
    assert logged().count("X-Quota-Cost must be a whole number") == len(bad)


def test_a_cost_on_a_route_that_does_not_settle_is_named_in_the_log(api, logged, clock):
    clock.advance(60 * next(MINUTES))  # a process logs it once a minute
    assert api().left(answer={"X-Quota-Cost": "0"}) == "49"
    assert "lacks settle = true" in logged()


def test_the_cost_is_removed_when_the_store_is_down(api, store, monkeypatch):
    def fail(_writes):
        raise StoreUnavailable

    monkeypatch.setattr(store, "write", fail)
    reply = api(routes=ESTIMATED).call(answer={"X-Quota-Cost": "3"})
    assert (reply.status_code, "X-Quota-Cost" in reply.headers) == (200, False)


def test_our_headers_replace_an_apps_own_and_the_rest_stay(api):
    api = api(plans={"free": {"quota": "unlimited"}})
    theirs = {"x-ratelimit-limit": "7", "X-Mine": "1", "Access-Control-Expose-Headers": "X-Mine"}
    counted, free = (api.call(path, answer=theirs).headers for path in ("/api/search", "/free"))
    unlimited = api.call(headers={"Authorization": bearer("7")}, answer=theirs).headers

    assert (counted.get_list("X-RateLimit-Limit"), counted["X-Mine"]) == (["50"], "1")
    assert counted["Access-Control-Expose-Headers"].startswith("X-Mine, X-RateLimit-Limit")
    assert (free["X-RateLimit-Limit"], unlimited.get("X-RateLimit-Limit")) == ("7", None)


@pytest.mark.parametrize("states_its_cost", [False, True])
def test_an_estimate_that_the_answer_leaves_standing_gives_its_notices(api, states_its_cost):
    api = api(routes=ESTIMATED, notify_at=[50], plans={"free": {"quota": "30/day"}})
    notices, headers = [], {"Authorization": bearer("42")}
    api.limiter.corrections.notify_by_default(notices.append)
    for _ in range(2):
        api.call(headers=headers, answer={"X-Quota-Cost": "1"} if states_its_cost else {})
    assert [each["used"] for each in notices] == ([] if states_its_cost else [20])
