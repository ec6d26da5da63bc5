"""`accounts.all()`."""

from datetime import timedelta

from tests.support.builders import moment, request
from tierline.accounts.callback import CallbackSource


def test_it_has_every_account_with_a_record_or_with_present_use(books, clock):
    accounts, long_id = books.accounts, "https://id.example.com/" + "x" * 90
    books.ask("/api/export", user="yesterday")
    clock.set("2030-02-01T12:00:00Z")
    accounts.set_plan(f"user:{long_id}", "pro", moment(clock.now) + timedelta(days=1), 7)
    accounts.block("org:acme")
    accounts.add_credits("user:near", 9)
    books.limiter.spend("user:near", 75)
    books.ask("/api/export", user="exporter")
    books.limiter.refund(books.ask(user="refunded"))
    books.limiter.decide(request())
    assert [tuple(vars(line).values())[:8] for line in accounts.all()] == [
        ("org:acme", "free", "default", None, 100, 0, 0, True),
        ("user:exporter", "free", "default", None, 100, 0, 0, False),
        (f"user:{long_id}", "pro", "hand", int(clock()) + 86400, 7, 0, 0, False),
        ("user:near", "free", "default", None, 100, 75, 9, False),
    ]

    def listed(**filters):
        return [line.caller for line in accounts.all(**filters)]

    assert listed(plan="pro") == [f"user:{long_id}"]
    assert (listed(near=75), listed(near=76)) == (["user:near"], [])
    assert (listed(blocked=True), listed(blocked=True, plan="pro")) == (["org:acme"], [])


def test_a_long_id_is_listed_whole_where_only_the_plan_source_knows_it(watched):
    caller = "user:https://id.example.com/" + "x" * 90
    limiter, _ = watched(source=CallbackSource(lambda _user: "pro"))
    limiter.spend(caller, 1)
    assert [(line.caller, line.plan) for line in limiter.accounts.all()] == [(caller, "pro")]
