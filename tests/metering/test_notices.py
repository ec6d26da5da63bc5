import pytest

from tests.support.builders import request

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
    for _ in range(2):
        limiter.decide(request("/api/chat", user="42"))
    assert [each["percent"] for each in notices] == [50, 80, 100]
