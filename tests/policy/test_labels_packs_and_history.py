"""The keys for labels, plans that are not for sale, packs of time, history and imported keys."""

import pytest

from tests.policy.test_accounts_and_metering import EXPORTS, api_keys, pro, route
from tests.support.builders import make_policy
from tierline import PolicyError

ORG_CLAIM = {"tokens": {"org_claim": "org"}}


def pack(**keys):
    return {"packs": {"month": keys}}


def test_their_defaults():
    policy = make_policy(**api_keys())
    assert (policy.organisations, policy.history_days, policy.keys.imported) == (False, 0, False)
    assert (policy.plans["pro"].label, policy.plans["pro"].for_sale) == ("", True)
    assert policy.quota_labels == {}


@pytest.mark.parametrize("keys", [{"organisations": True}, ORG_CLAIM])
def test_either_key_turns_organisations_on(keys):
    assert make_policy(**keys).organisations


@pytest.mark.parametrize(("table", "days"), [({}, 400), ({"days": 1}, 1), ({"days": 3660}, 3660)])
def test_history_is_on_when_its_table_is_there(table, days):
    assert make_policy(history=table).history_days == days


def test_a_label_is_one_text_or_one_for_each_language():
    labels = {"exports": {"label": {"en": "exports", "pt": "exportações"}}}
    plan = pro(label="Pro", for_sale=False, quotas={"exports": "20/month"})
    policy = make_policy(**plan, quotas=labels)
    paid, exports = policy.plans["pro"], policy.quota_labels["exports"]
    assert (paid.name, paid.label.in_language("pt"), paid.for_sale) == ("pro", "Pro", False)
    assert [exports.in_language(tag) for tag in ("pt-BR", "de")] == ["exportações", "exports"]


def test_a_pack_can_give_time_on_a_plan():
    month = make_policy(**pack(plan="pro", days=30, price="R$39")).packs["month"]
    assert (month.plan, month.days, month.units, month.price) == ("pro", 30, 0, "R$39")


def test_a_route_is_named_after_its_first_path_unless_it_says():
    routes = [
        {"paths": ["/a", "/b"]},
        {"paths": ["/c"], "name": "search", "rate": "1/minute"},
        {"paths": ["/d"], "name": "search", "rate": "1/minute"},
    ]
    router = make_policy(routes=routes).router
    b, c, d = (router.rule_for("GET", path) for path in ("/b", "/c", "/d.json"))
    assert [b.name, c.name, d.name] == ["/a", "search", "search"]
    assert c.rates != d.rates  # sharing a name shares no rate


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"organisations": "yes"}, "organisations.*true"),
        ({"organizations": True}, "organizations.*organisations"),
        ({"organisations": False} | ORG_CLAIM, "organisations.*tokens.org_claim"),
        ({"history": True}, "history.*table"),
        ({"history": {"day": 30}}, "history.day.*days"),
        *(({"history": {"days": days}}, "history.days") for days in (0, 3661, 1.5, True, "a year")),
        *((pro(label=label), "plans.pro.label") for label in (7, {}, " ", {"en": 7})),
        (pro(label={"not a language": "Pro"}), "plans.pro.label"),
        (pro(for_sale="no"), "plans.pro.for_sale.*false"),
        ({"plans": {"anon": {"for_sale": False}}}, "plans.anon.for_sale.*only a user"),
        (EXPORTS | {"quotas": {"export": {}}}, "quotas.export.*exports"),
        (EXPORTS | {"quotas": {"exports": "Exports"}}, "quotas.exports.*table"),
        (EXPORTS | {"quotas": {"exports": {"lable": "x"}}}, "quotas.exports.lable.*label"),
        (pack(plan="pro"), "packs.month.days"),
        (pack(days=30), "packs.month.plan"),
        *((pack(plan=plan, days=30), "No paid plan") for plan in ("anon", "free", "por")),
        *((pack(plan="pro", days=days), "packs.month.days") for days in (0, 3661, 1.5)),
        (pack(plan="pro", days=30, units=5), "packs.month.units.*or else time"),
        (EXPORTS | pack(plan="pro", days=30, quota="exports"), "packs.month.quota"),
        *((route(name=name), r"routes\[1\].name") for name in ("", 7, " ", "x" * 501)),
        (api_keys(imported="yes"), "keys.imported.*true"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_one_is_refused_by_name(keys, message):
    with pytest.raises(PolicyError, match=message):
        make_policy(**keys)
