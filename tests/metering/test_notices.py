import pytest

from tests.support.builders import request
from tierline.errors import StoreUnavailable

NOTIFYING = {"notify_at": [50, 80, 100], "plans": {"free": {"quota": "20/day"}}}


def ask(limiter, times=1):
    return [limiter.decide(request(user="42")) for _ in range(times)][-1]


def test_each_threshold_gives_one_notice_and_a_grant_moves_them(watched, clock):
    notices = []
    routes = [{"paths": ["/api/search"], "cost": 6}]
    limiter, _ = watched(**NOTIFYING, routes=routes, on_notice=notices.append)
    ask(limiter, 5)
    assert [(each["percent"], each["used"]) for each in notices] == [(50, 12), (80, 18), (100, 18)]
    assert notices[0] | {"id": ""} == {
        "id": "",
        "type": "quota.threshold",
        "caller": "user:42",
        "plan": "free",
        "quota": None,
        "percent": 50,
        "used": 12,
        "limit": 20,
        "reset": clock() + 43200,
    }
    limiter.accounts.grant("user:42", 6)
    ask(limiter)
    assert [(each["percent"], each["limit"]) for each in notices[3:]] == [(80, 26), (100, 26)]
    assert len({each["id"] for each in notices}) == 5
    for _ in range(9):
        limiter.decide(request())
    assert len(notices) == 5


def test_a_settlement_gives_them_too_and_a_failure_fails_nothing(watched, caplog):
    percents, routes = [], [{"paths": ["/api/search"], "settle": True}]

    def fail(notice):
        percents.append(notice["percent"])
        raise RuntimeError

    limiter, _ = watched(**NOTIFYING, routes=routes, on_notice=fail)
    assert limiter.settle(ask(limiter), 17).remaining == 3
    assert percents == [50, 80]
    assert "A notice was lost: 'user:42' reached 80%" in caplog.text


@pytest.mark.parametrize("store", ["dynamodb"], indirect=True)
def test_none_is_lost_between_a_transaction_and_its_read(watched):
    notices = []
    policy = NOTIFYING | {"routes": [{"paths": ["/api/search"], "cost": 5, "rate": "9/minute"}]}
    (one, store), (two, _) = (watched(**policy, on_notice=notices.append) for _ in range(2))
    ask(one)
    store.once("after", "write", lambda: ask(two))
    ask(one)
    assert [each["percent"] for each in notices] == [50]


@pytest.mark.parametrize("by", ["credits", "settling"])
def test_100_is_noticed_once_when_a_dear_request_follows_cheap_ones(watched, by):
    notices = []
    routes = [{"paths": ["/api/search"]}, {"paths": ["/api/chat"], "cost": 5, "settle": True}]
    limiter, _ = watched(**NOTIFYING, routes=routes, on_notice=notices.append)
    limiter.accounts.add_credits("user:42", 100 * (by == "credits"))
    early = limiter.decide(request("/api/chat", user="42"))
    ask(limiter, 12)
    if by == "settling":
        limiter.settle(early, 30)
    else:
        limiter.settle(early, 5)
    for _ in range(2):
        limiter.settle(limiter.decide(request("/api/chat", user="42")), 5)
    assert [each["percent"] for each in notices] == [50, 80, 100]


CHATS = {
    "notify_at": [80, 100],
    "plans": {"free": {"quota": "20/day"}},
    "routes": [{"paths": ["/api/search"], "cost": 5, "settle": True}],
}


def test_estimates_give_none_and_a_threshold_comes_once(watched):
    notices = []
    limiter, _ = watched(**CHATS, on_notice=notices.append)
    running = [ask(limiter) for _ in range(4)]
    assert ask(limiter).reason == "quota"
    for decision in running:
        limiter.settle(decision, 1)
    assert notices == []
    limiter.settle(ask(limiter), 12)
    assert [(each["percent"], each["used"]) for each in notices] == [(80, 16), (100, 16)]


def test_use_that_goes_back_and_forth_over_a_threshold_gives_one(watched):
    notices = []
    one, two = (watched(**NOTIFYING, on_notice=notices.append)[0] for _ in range(2))
    ask(one, 9)
    for limiter in (one, two, one):
        limiter.refund(ask(limiter))
    assert [each["percent"] for each in notices] == [50]


def test_a_refusal_gives_100_when_no_estimate_is_in_the_way(watched):
    notices, routes = [], [*CHATS["routes"], {"paths": ["/api/plain"], "cost": 8}]
    limiter, _ = watched(**CHATS | {"routes": routes, "notify_at": [100]}, on_notice=notices.append)
    limiter.settle(ask(limiter), 4)
    limiter.decide(request("/api/plain", user="42"))
    assert notices == []
    limiter.accounts.set_plan("user:42", "free", limit=14)
    assert [ask(limiter).reason for _ in range(2)] == ["quota"] * 2
    assert [(each["percent"], each["used"]) for each in notices] == [(100, 12)]


@pytest.mark.parametrize("fails", ["before", "after"])
def test_a_notice_waits_out_an_outage_and_still_comes_once(watched, fails):
    notices = []
    limiter, store = watched(**NOTIFYING, on_notice=notices.append)
    ask(limiter, 9)

    def fail_on_the_marker(_name, args):
        if "noticed#" in repr(args):
            raise StoreUnavailable

    setattr(store, fails, fail_on_the_marker)
    assert ask(limiter).remaining == 10
    store.mend()
    limiter.flush()
    assert [each["percent"] for each in notices] == [50]
