"""Whether a 429 offers an upgrade, once plans have been taken off sale."""

import pytest

from tests.support.builders import request
from tierline.answers import refusal_body

RETIRED = {"for_sale": False}
CREDITS = {"packs": {"small": {"units": 10}}}


@pytest.mark.parametrize(
    ("plan", "free", "pro", "more", "is_offered"),
    [
        ("free", {}, {}, {}, True),
        ("free", RETIRED, {}, {}, True),
        ("free", {}, RETIRED, {}, False),
        ("free", {}, RETIRED, CREDITS, True),
        ("free", RETIRED, {"quota": "1/day", "per_seat": True}, {}, True),
        ("pro", {}, {}, {}, True),  # the owner's page may well offer a contract
        ("pro", {}, RETIRED, {}, False),
        ("pro", {}, RETIRED | {"per_seat": True}, {}, True),
    ],
)
def test_an_upgrade_is_offered_unless_all_that_would_help_is_off_sale(
    deploy, plan, free, pro, more, is_offered
):
    plans = {"free": {"quota": "1/day"} | free, "pro": {"quota": "2/day"} | pro}
    limiter = deploy(plans=plans, upgrade_url="/pricing", **more)
    limiter.accounts.set_plan("user:42", plan)
    *_, refused = (limiter.decide(request(user="42")) for _ in range(3))
    body = refusal_body(refused, limiter.policy)
    assert (body["reason"], body["upgrade_url"]) == ("quota", "/pricing" if is_offered else "")
