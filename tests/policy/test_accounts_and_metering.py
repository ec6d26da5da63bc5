"""The keys for organisations, API keys, periods, named quotas, packs, notices and refunds."""

import pytest

from tests.support.builders import make_policy
from tierline import PolicyError
from tierline.policy.model import KeyPolicy, Pack, Quota

KEYS = {"keys": {"prefix": "acme"}}
EXPORTS = {"plans": {"pro": {"quotas": {"exports": "20/month"}}}}


def pro(**keys):
    return {"plans": {"pro": keys}}


def route(**keys):
    return {"routes": [{"paths": ["/api"], **keys}]}


def api_keys(**keys):
    return {"keys": {"prefix": "acme", **keys}}


def pack(**keys):
    return {"packs": {"small": {"units": 5, **keys}}}


def test_none_of_them_is_on_by_default():
    policy = make_policy()
    plan, rule = policy.plans["pro"], policy.router.rule_for("GET", "/api/search")
    assert (policy.unit, policy.notify_at, policy.refund_on) == ("", (), ("5xx",))
    assert (policy.keys, policy.packs, policy.tokens.org_claim) == (None, {}, "")
    assert (plan.renews, plan.per_seat, plan.quotas) == ("calendar", False, {})
    assert (rule.quota, rule.settles, rule.takes_keys) == (None, False, False)
    assert not policy.addresses.blocks


def test_a_plan_has_its_own_period_and_none_of_a_quota_that_it_lacks():
    quotas = {"exports": "20/day", "pages": "unlimited"}
    policy = make_policy(**pro(quota="900/month", renews="billing", per_seat=True, quotas=quotas))
    free, paid = policy.plans["free"], policy.plans["pro"]
    assert (free.period, paid.period) == ("day", "month")
    assert (paid.renews, paid.per_seat) == ("billing", True)
    assert paid.quotas == {"exports": Quota(20, "day"), "pages": Quota(None, "month")}
    assert free.quota_named("exports") == Quota(0, "day")


@pytest.mark.parametrize(
    ("free", "paid", "period"),
    [("1/day", "9/month", "day"), ("unlimited", "9/month", "month"), ("unlimited",) * 2 + ("day",)],
)
def test_the_period_of_an_unlimited_plan(free, paid, period):
    plans = {"free": {"quota": free}, "pro": {"quota": paid}, "top": {"quota": "unlimited"}}
    assert make_policy(plans=plans).plans["top"].period == period


@pytest.mark.parametrize(
    ("keys", "takes_keys"),
    [({}, True), ({"cost": 0}, False), ({"keys": False}, False), ({"cost": 0, "keys": True}, True)],
)
def test_keys_are_good_where_there_is_a_cost_unless_the_route_says(keys, takes_keys):
    router = make_policy(**KEYS, **route(**keys)).router
    assert router.rule_for("GET", "/api").takes_keys == takes_keys
    assert not router.rule_for("GET", "/other").takes_keys


def test_good_values():
    policy = make_policy(
        **EXPORTS,
        **route(quota="exports", settle=True, rate="2/minute", by="user"),
        **pack(price="R$19", quota="exports"),
        **api_keys(prefix="acme_live", managers={"o.rol": ["admin"]}),
        notify_at=[100, 80, 80],
        refund_on=["5XX", "404"],
    )
    rule = policy.router.rule_for("GET", "/api")
    assert (rule.quota, rule.settles, rule.rates[0].by) == ("exports", True, "user")
    assert policy.packs == {"small": Pack("small", 5, "R$19", "exports")}
    assert policy.keys == KeyPolicy("acme_live", "X-API-Key", {"o.rol": ("admin",)})
    assert (policy.notify_at, policy.refund_on) == ((80, 100), ("5xx", "404"))
    assert make_policy(refund_on=[]).refund_on == ()


def test_text_by_language_falls_back_on_the_language_and_then_on_the_first():
    lines = {"en": "one", "pt-BR": "um", "pt-PT": "uma"}
    policy = make_policy(message=lines, unit=lines, **pro(price=lines), **pack(price=lines))
    for text in (
        policy.message,
        policy.unit,
        policy.plans["pro"].price,
        policy.packs["small"].price,
    ):
        assert text == "one"
        assert [text.in_language(tag) for tag in ("PT-pt", "pt", "de")] == ["uma", "um", "one"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"unit": 5}, "unit cannot be 5. Put it in quotes."),
        ({"unit": {}}, "unit is empty"),
        ({"unit": {"english": "tokens"}}, 'such as "en" or "pt-BR"'),
        ({"message": {"en": ""}}, "message.en"),
        ({"notify_at": 80}, "notify_at cannot be 80. Write a list"),
        ({"notify_at": [0.8]}, "whole numbers from 1 to 100"),
        ({"notify_at": ["80%"]}, "without quotes"),
        ({"notify_at": [0]}, "notify_at"),
        ({"notify_at": [101]}, "notify_at"),
        ({"refund_on": "5xx"}, "Write a list"),
        ({"refund_on": [404]}, "Put it in quotes."),
        ({"refund_on": ["2xx"]}, 'Write "5xx", "4xx" or one status'),
        (pro(renews="monthly"), 'Use one of: "calendar", "billing"'),
        (pro(per_seat="yes"), "true or false"),
        ({"plans": {"anon": {"per_seat": True}}}, "plans.anon.per_seat cannot be set"),
        ({"plans": {"anon": {"renews": "billing"}}}, "plans.anon.renews cannot be set"),
        (pro(quotas="20/month"), "Write it as a table"),
        (pro(quotas={"exports": 20}), 'plans.pro.quotas.exports cannot be 20. Write "N/day"'),
        (pro(quotas={"a#b": "1/day"}), "ASCII letters"),
        (pro(quotas={f"q{n}": "1/day" for n in range(11)}), "Keep to 10 in all."),
        (route(quota="exports"), "Add it to a plan's `quotas`."),
        (EXPORTS | route(quota="export"), 'Did you mean "exports"?'),
        (EXPORTS | route(quota="exports", cost=0), "routes[1].quota means nothing"),
        (route(settle=True, cost=0), "routes[1].settle needs an estimate"),
        (route(keys=True), "Add [keys]"),
        (route(rate="1/second", by="member"), '"address", "caller", "user"'),
        ({"packs": {"small": {}}}, "packs.small.units is missing"),
        (pack(units=0), "packs.small.units cannot be 0"),
        (pack(units="10,000"), "without quotes"),
        (pack(quota="exports"), "No plan has a quota of that name."),
        (pack(prices="R$19"), 'Did you mean "price"?'),
        ({"tokens": {"org_claim": ""}}, "tokens.org_claim"),
        ({"keys": True}, "Write it as a table: [keys]."),
        ({"keys": {}}, "keys.prefix is missing"),
        (api_keys(prefix="acme_"), '"_" only between them'),
        (api_keys(prefix="açaí"), "keys.prefix"),
        (api_keys(prefix="a" * 25), "up to 24"),
        (api_keys(header="authorization"), "as a bearer token anyway"),
        (api_keys(header="X API Key"), "keys.header"),
        (api_keys(managers={"org_role": "admin"}), "keys.managers.org_role cannot be"),
        (api_keys(managers={"o": {"rol": ["admin"]}}), 'in quotes, as in "o.rol"'),
        ({"addresses": {"blocks": ["192.0.2.1"]}}, "addresses.blocks"),
    ],
)
def test_a_wrong_value_names_the_key_and_the_fix(changes, message):
    with pytest.raises(PolicyError) as raised:
        make_policy(**changes)
    assert message in str(raised.value)
