"""The benchmarks' own arithmetic: DynamoDB's units, and the soak's audit."""

import pytest

from benchmarks import __main__ as bench
from benchmarks.soak.audit import metered_violations, violations
from benchmarks.soak.instance import Record
from benchmarks.soak.traffic import CHAT, CREDITS, METERED, PLANS, ROUTES, STEP, Visit, true_time
from benchmarks.table import units

DAY = 4_102_444_800
ANON = PLANS["anon"]
WIDE_APART = 1000 // STEP  # a second: no burst limit minds


def record(number, path="/api/search", outcome="allowed", **changes):
    visit = Visit("10.0.0.1", "anon", path)
    plain = Record(number, number, true_time(number), visit, outcome, DAY)
    return plain._replace(**changes)


def audit(records, stored, doubt=0):
    return " ".join(violations(records, {DAY: stored}, doubt))


def test_a_quota_may_be_used_up_but_not_passed():
    records = [record(number * WIDE_APART) for number in range(ANON.quota + 1)]
    assert audit(records[:-1], ANON.quota) == ""
    assert "on a quota of" in audit(records, ANON.quota + 1)


@pytest.mark.parametrize("path", ["/api/search", "/api/auth", "/api/reset"])
def test_one_request_too_many_in_a_window_is_found(path):
    rate, cost = ROUTES[path].rate or ANON.burst, ROUTES[path].cost
    full = [record(1500 + number, path) for number in range(rate.requests)]
    stored = cost * (rate.requests + 1)
    assert "within one window" in audit([*full, record(1520, path)], stored)
    assert audit([*full, record(1500 + rate.seconds * WIDE_APART, path)], stored) == ""


def test_a_doubt_excuses_a_count_too_few_and_never_one_too_many():
    assert "2 units are stored for 1 allowed" in audit([record(0, lost_reply=True)], 2, doubt=1)
    assert audit([record(0, lost_reply=True)], 0, doubt=1) == ""


def test_a_lost_count_and_a_needless_denial_are_found():
    assert "0 units are stored for 1 allowed" in audit([record(0)], 0)
    assert "quota to spare" in audit([record(0, outcome="quota")], 0)


@pytest.mark.parametrize(("size", "expected"), [(0, 1), (1024, 1), (1025, 2)])
def test_a_write_costs_a_unit_for_each_started_kilobyte_of_the_larger_item(size, expected):
    item = {"a": {"S": "x" * (size - 1)}} if size else {}
    assert units.write_units(item, {}) == units.write_units({}, item) == expected


@pytest.mark.parametrize(("projection", "expected"), [("ALL", 1), ("KEYS_ONLY", 0)])
def test_an_index_is_billed_only_for_a_change_that_it_copies(projection, expected):
    index = {"KeySchema": [{"AttributeName": "by"}], "Projection": {"ProjectionType": projection}}
    table = {"KeySchema": [{"AttributeName": "pk"}], "GlobalSecondaryIndexes": [index]}
    before = {"pk": {"S": "a"}, "by": {"S": "b"}, "used": {"N": "1"}}
    assert units.index_write_units(table, before, before | {"used": {"N": "2"}}) == expected


def test_lost_credits_and_a_revoked_key_that_passes_are_found():
    def metered(number, outcome="allowed", **changes):
        visit = Visit("10.0.0.1", METERED, CHAT, key=0, true_cost=7)._replace(**changes)
        return record(number * WIDE_APART, outcome=outcome, visit=visit)

    def found(records, credits):
        return " ".join(metered_violations(records, {DAY: 4}, credits))

    revoking = metered(0, revokes=True)
    assert found([revoking, metered(1, "key")], CREDITS - 3) == ""
    assert "8 units of quota and credits were taken for 7" in found([revoking], CREDITS - 4)
    assert "revoked key" in found([revoking, metered(1)], CREDITS - 10)
    assert "live key" in found([revoking, metered(1, "key", key=1)], CREDITS - 3)


@pytest.mark.parametrize("name", bench.SECTIONS)
def test_a_sections_figures_and_verdicts_are_each_published_once(name, tmp_path, monkeypatch):
    for page in ("OWNERS_PAGE", "METHOD_PAGE"):
        (tmp_path / page).write_bytes(getattr(bench, page).read_bytes())
        monkeypatch.setattr(bench, page, tmp_path / page)
    verdict = "" if name == "bill" else "\n\n- **Target missed**: a new verdict."
    bench._publish(name, f"| new figures |{verdict}")
    owners, method = (page.read_text("utf-8") for page in (bench.OWNERS_PAGE, bench.METHOD_PAGE))
    assert (owners + method).count("new figures") == 1
    assert ("a new verdict" in owners, "a new verdict" in method) == (False, bool(verdict))
