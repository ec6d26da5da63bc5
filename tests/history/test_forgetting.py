"""Forgetting leaves no name behind, and the record of changes loses nothing that it should keep."""

import json
from datetime import timedelta
from pathlib import Path

import pytest

from tests.support.builders import moment
from tierline.accounts.changes import forgotten_at
from tierline.errors import StoreError

on_one_store = pytest.mark.parametrize("store", ["memory"], indirect=True)


def everything(store, clock):
    records = (each for page in store.records([""], clock.now) for each in page)
    return ascii(sorted((r.name, r.value) for r in records if not r.name.startswith("slot#")))


def a_member_with_use(books):
    books.accounts.create_key("org:acme", by="user:marina")
    books.accounts.add_credits("user:marina", 5)
    books.ask(user="marina")
    books.ask(user="joana", org="acme")
    return books.ask("/api/chat", user="marina", org="acme")


def test_a_member_leaves_the_organisations_records_and_its_totals_stay(books, store, clock):
    chat = a_member_with_use(books)
    assert books.accounts.forget("user:marina", by="user:marina", reason="asked") is True
    assert books.rows("org:acme") == [("/api/chat", None, 1, 30), ("search", "joana", 1, 1)]
    books.limiter.settle(chat.receipt, 7)
    assert books.month() == [("org:acme", None, 2, 8, 0)]
    assert "marina" not in everything(store, clock)
    assert [key.created_by for key in books.accounts.keys("org:acme")] == ["a forgotten member"]
    (change,) = books.accounts.changes("user:marina")
    assert (change.by, change.what, change.reason) == (
        "the account itself",
        "forgot the account, and 5 credits",
        "asked",
    )
    assert forgotten_at(store, "user:marina", clock.now) == clock.now
    assert forgotten_at(store, "user:marina", clock.now + 400 * 86_400_000) is None


def test_an_id_that_is_not_there_changes_nothing(books, store, clock):
    a_member_with_use(books)
    before = everything(store, clock)
    assert [books.accounts.forget(f"user:{id}") for id in ("Marina", "mar*", "acme")] == [False] * 3
    assert everything(store, clock) == before


@on_one_store
def test_a_run_that_fails_at_any_write_is_finished_by_the_next(books, store, clock):
    for spared in range(30):
        a_member_with_use(books)
        books.accounts.reset("org:acme")
        books.accounts.revoke_key("org:acme", books.accounts.keys("org:acme")[0].id)

        def fail(name, _args, spared=spared):
            if sum(map(books.store.calls.count, ("write", "delete"))) > spared:
                raise StoreError

        books.store.calls, books.store.before = [], fail
        try:
            books.accounts.forget("user:marina")
            break
        except StoreError:
            books.store.mend()
            books.accounts.forget("user:marina")
        assert "marina" not in everything(store, clock)
        assert books.month()[0][3] == 31 * (spared + 1)
    assert 10 < spared < 29


@pytest.mark.parametrize("store", ["sqlite"], indirect=True)
def test_no_name_stays_in_sqlites_files(books, store):
    a_member_with_use(books)
    books.accounts.forget("user:marina")
    files = list(Path(store.database.file).parent.glob("*.db*"))
    assert any(b"joana" in file.read_bytes() for file in files)
    assert not any(b"marina" in file.read_bytes() for file in files)


@on_one_store
def test_a_block_keeps_its_author_and_a_debt_is_named(books, clock, caplog):
    books.accounts.remove_credits("user:13", 300)
    books.accounts.block("user:13", moment(clock.now) + timedelta(days=1), "abuse", by="support")
    clock.advance(1)
    books.accounts.forget("user:13", by="privacy")
    assert [(each.by, each.what) for each in books.accounts.changes("user:13")] == [
        ("privacy", "forgot the account, and a debt of 300 credits"),
        ("support", "blocked until 2030-01-16 09:00:00 America/Sao_Paulo"),
    ]
    assert "debt of 300 credits" in caplog.text
    assert books.accounts.forget("user:13") is False
    assert books.ask(user="13").reason == "blocked"


@on_one_store
def test_a_customer_cannot_push_the_owners_entries_out(books):
    for number in range(50):
        books.accounts.grant("user:42", 1, by="support", reason=str(number))
    for number in range(40):
        key = books.accounts.create_key("user:42", "ci", by=f"user:{number}")
        books.accounts.revoke_key("user:42", key.id, by="user:42")
    changes = books.accounts.changes("user:42")
    assert [each.reason for each in changes[50:]] == [str(n) for n in reversed(range(50))]
    assert changes[0].what == f"revoked the key {key.id} (ci)"


@on_one_store
def test_the_longest_entries_stay_within_a_dynamodb_item(books, store):
    books.accounts.grant("user:42", 1, by="first")
    for number in range(70):
        longest = {"by": "\U0001f600" * 100, "reason": "\U0001f600" * 500}
        books.accounts.add_credits("user:42", 1, f"{number:\U0001f600<255}", **longest)
    assert 300_000 < len(json.dumps(store.load("changes#user:42").body)) < 390_000
    assert books.accounts.changes("user:42")[-1].by == "first"


@on_one_store
def test_a_block_keeps_its_author_however_much_they_do_afterwards(books):
    books.accounts.block("user:13", reason="abuse", by="support")
    for _ in range(55):
        books.accounts.grant("user:13", 1, by="support")
    books.accounts.forget("user:13")
    assert [(c.by, c.reason) for c in books.accounts.changes("user:13") if c.is_block] == [
        ("support", "abuse")
    ]


def test_a_change_that_changes_nothing_brings_no_name_back(books, store, clock):
    books.accounts.add_credits("user:marina", 5, id="order-1")
    books.accounts.forget("user:marina")
    assert books.accounts.add_credits("user:marina", 5, id="order-1") is False
    books.accounts.clear_plan("user:marina")
    books.accounts.unblock("user:marina")
    assert "marina" not in everything(store, clock)


@pytest.mark.parametrize("length", [90, 300])
def test_a_long_id_is_forgotten_by_the_shortened_name_that_a_list_has(books, store, clock, length):
    user = "marina".ljust(length, "x")
    books.accounts.create_key("org:acme", by=f"user:{user}"[:100])
    books.ask(user=user)
    books.ask(user=user, org="acme")
    listed = books.accounts.all()[-1].caller
    assert "~" in listed
    assert books.accounts.forget(listed) is True
    assert "marina" not in everything(store, clock)
    assert books.rows("org:acme") == [("search", None, 1, 1)]


@on_one_store
def test_rows_add_up_when_a_member_returns_before_their_old_requests_are_settled(books):
    first, second = (books.ask("/api/chat", user="marina", org="acme") for _ in "12")
    books.accounts.forget("user:marina")
    books.ask("/api/chat", user="marina", org="acme")
    books.limiter.refund(first)
    books.limiter.settle(second, 2)
    assert books.accounts.usage("org:acme").used == 32
    assert books.rows("org:acme") == [("/api/chat", None, 2, 32)]
