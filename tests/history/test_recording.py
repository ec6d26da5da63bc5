"""History agrees with what quotas and credits paid, whatever happens to a request."""

from datetime import date, datetime

import pytest

from tests.support.builders import request
from tierline import InputError
from tierline.errors import NoSuchTable, StoreUnavailable
from tierline.history.reading import HistoryRow
from tierline.stores.base import name_of

CHAT = "/api/chat"
on_one_store = pytest.mark.parametrize("store", ["memory"], indirect=True)
on_dynamodb = pytest.mark.parametrize("store", ["dynamodb"], indirect=True)


def lose_a_reply():
    raise StoreUnavailable


def is_to_history(name, args):
    return name == "write" and name_of(args[0][0]).startswith("history#")


def test_use_is_added_up_by_day_route_quota_member_and_key(books, clock):
    key = books.accounts.create_key("org:acme")
    for path in ("/api/search", "/api/lookup", "/api/export"):
        books.ask(path, org="acme")
    books.ask(key=key.key)
    books.limiter.decide(request())
    clock.set("2030-01-16T02:59:59Z")
    books.ask(user="7#\0é", org="acme")
    clock.advance(1)
    books.ask(org="acme")
    first, second = date(2030, 1, 15), date(2030, 1, 16)
    assert books.accounts.history("org:acme") == [
        HistoryRow(first, "/api/export", "exports", "42", None, 1, 1),
        HistoryRow(first, "search", None, None, key.id, 1, 1),
        HistoryRow(first, "search", None, "42", None, 2, 2),
        HistoryRow(first, "search", None, "7#\0é", None, 1, 1),
        HistoryRow(second, "search", None, "42", None, 1, 1),
    ]
    assert books.rows("org:acme", second, second) == [("search", "42", 1, 1)]
    assert books.month() == [("org:acme", None, 5, 5, 0), ("org:acme", "exports", 1, 1, 0)]
    assert books.month("2029-12") == books.rows("user:42") == []


def test_corrections_amend_the_row_of_their_request(books, open_books, clock):
    books.accounts.add_credits("user:42", 500)
    clock.set("2030-02-01T02:59:59Z")
    by_receipt, refunded, searched = books.ask(CHAT), books.ask(CHAT), books.ask()
    clock.advance(60)
    for _ in range(2):
        open_books().limiter.settle(by_receipt.receipt, 140)
        books.limiter.refund(refunded)
    books.limiter.refund(searched)
    assert books.rows() == [(CHAT, "42", 1, 140)]
    assert books.month() == [("user:42", None, 1, 140, 40)]
    assert books.accounts.usage("user:42").credits == 460


def test_long_names_are_kept_whole(books):
    org, user = "o" * 3000, "u" * 3000
    books.limiter.spend(f"org:{org}", 3, name="é" * 500)
    books.ask(user=user)
    assert books.rows(f"org:{org}") == [("é" * 500, None, 1, 3)]
    assert [line[0] for line in books.month()] == [f"org:{org}", f"user:{user}"]


@pytest.mark.parametrize("spared", [0, 1])
def test_a_lost_reply_is_recorded_once(books, spared):
    books.ask(CHAT)

    def losing(action):
        def hook(name, _args):
            if name == "write" and books.store.calls.count("write") == spared + 1:
                lose_a_reply()

        books.store.calls, books.store.after = [], hook
        return action()

    chat = losing(lambda: books.ask(CHAT))
    losing(lambda: books.limiter.settle(chat, 7))
    books.store.mend()
    assert books.rows() == [(CHAT, "42", 2, 37)]


def test_an_outage_is_recorded_on_its_own_day(books, clock):
    running = books.ask(CHAT, org="acme")
    books.store.fail_from(0, StoreUnavailable)
    books.limiter.settle(running, 7)
    books.limiter.settle(books.ask(CHAT, user="7", org="acme"), 50)
    books.limiter.refund(books.ask(org="acme"))
    late = books.ask(CHAT, org="acme")
    clock.set("2030-01-16T04:00:00Z")
    books.store.mend()
    books.limiter.flush()
    books.limiter.settle(late, 1)
    day = date(2030, 1, 15)
    assert books.rows("org:acme", day, day) == [(CHAT, "42", 2, 8), (CHAT, "7", 1, 50)]
    assert books.accounts.usage("org:acme").used == 58


def test_it_costs_a_call_on_dynamodb_alone(books):
    books.ask()
    books.limiter.decide(request())
    assert len(books.store.during(books.ask)) == (1 if books.store.joins_writes else 2)
    assert books.store.during(lambda: books.limiter.decide(request())) == ["write"]


@on_dynamodb
def test_a_failure_to_record_holds_up_no_counting(open_books):
    books, other = open_books(on_store_error="deny"), open_books()
    books.store.before = lambda name, args: is_to_history(name, args) and lose_a_reply()
    decisions = [books.ask(path) for path in [CHAT, *["/api/search"] * 20]]
    assert [each.remaining for each in decisions] == list(range(70, 49, -1))
    other.limiter.settle(decisions[0].receipt, 5)  # before its row is there
    books.store.mend()
    assert books.store.during(books.limiter.flush).count("write") < 6
    assert books.rows() == [(CHAT, "42", 1, 5), ("search", "42", 20, 20)]


@on_dynamodb
@pytest.mark.parametrize("fault", [StoreUnavailable, NoSuchTable])
def test_the_backlog_brings_no_forgotten_name_back(open_books, clock, fault):
    def fail(name, args):
        if is_to_history(name, args):
            raise fault

    books, other = open_books(), open_books()
    books.store.before = fail
    books.ask(user="marina")
    books.ask(user="marina", org="acme")
    other.accounts.forget("user:marina")
    clock.advance(1)
    books.ask(CHAT, user="marina")  # she has come back
    books.store.mend()
    books.limiter.flush()
    assert books.rows("org:acme") == [("search", None, 1, 1)]
    assert books.rows("user:marina") == [(CHAT, "marina", 1, 30)]


@on_one_store
def test_a_reset_erases_nothing_and_a_refund_after_it_still_counts(books):
    books.ask()
    chat = books.ask(CHAT)
    books.accounts.reset("user:42")
    books.limiter.refund(chat)
    assert books.rows() == [("search", "42", 1, 1)]


def test_a_row_expires_when_the_policy_says(open_books, store, clock):
    books = open_books(history={"days": 10})
    books.ask()
    ends = [each.expires for page in store.records(["history#"], clock.now) for each in page]
    assert ends == pytest.approx([clock.now + (10 * 24 + 15) * 3_600_000] * 2, abs=60_000)
    clock.set("2030-01-26T02:59:59Z")
    assert books.rows() == [("search", "42", 1, 1)]
    clock.advance(1)
    assert books.rows() == []


@on_one_store
@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda a: a.history("ip:203.0.113.7"), "is an address"),
        (lambda a: a.history("user:1", "2030-01-01"), "must be a date"),
        (lambda a: a.history("user:1", datetime.fromisoformat("2030-01-01")), "must be a date"),
        (lambda a: a.history("user:1", date(2030, 1, 2), date(2030, 1, 1)), "after its end"),
        (lambda a: a.history("user:1", date.min, date.max), "400 days"),
        (lambda a: a.statement("April"), "not a month"),
        (lambda a: a.statement("9999-12"), "not a month"),
        (lambda a: a.statement("2030-02"), "has not begun"),
        (lambda a: a.all(plan="gold"), "not a plan"),
        (lambda a: a.all(near=float("nan")), "percentage"),
    ],
)
def test_a_wrong_question_is_named(books, call, message):
    with pytest.raises(InputError, match=message):
        call(books.accounts)
