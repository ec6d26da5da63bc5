"""A few of the simulation's seeds, and proof that its audit can fail."""

import pytest
from tierline.metering.charge import Charge
from tierline.metering.denials import RecentDenials

from benchmarks.simulation.many import OUTCOMES
from benchmarks.simulation.run import simulate
from tierline.counting.counter import Allowance, Counter
from tierline.metering.terms_finder import TermsFinder


@pytest.mark.parametrize("seed", [0, 14, 32, 59])
def test_the_audit_finds_nothing(seed):
    violations, counts = simulate(seed)
    assert violations == []
    assert counts["allowed"] > 400
    assert all(counts[name] for name in ("quota", "blocked", "on credits", "lost reply"))


def test_nor_does_it_on_redis(redis_store):
    assert simulate(1, redis_store).violations == []


def test_a_seed_decides_the_whole_run():
    result = simulate(7, decisions=200)
    assert sum(result.counts[outcome] for outcome in OUTCOMES) == 200
    assert simulate(7, decisions=200) == result != simulate(8, decisions=200)


def one_unit_too_many(self, counter, cost):
    return self.quota is None or counter.used + cost <= self.quota + counter.granted + 1


def believing_every_denial(self, checks):
    seen = self.still_denying(checks)
    return {name: each.counter for name, each in seen.items()} if not checks.rates else {}


def forgetting_write_ids(self, write_id, kept):
    return self._replace(revision=self.revision + 1)


@pytest.mark.parametrize(
    ("owner", "method", "planted", "found"),
    [
        (Allowance, "covers", one_unit_too_many, "passed over the limit"),
        (TermsFinder, "vouches_for_key", lambda self, terms: True, "passed with a revoked key"),
        (RecentDenials, "certain", believing_every_denial, "was refused with"),
        (Counter, "written_by", forgetting_write_ids, "and charged"),
        (Charge, "_hold_credits", lambda self, units: True, "and charged"),
    ],
    ids=["off by one", "stale key", "stale denial", "repeated write", "free credits"],
)
def test_a_planted_fault_is_found_with_its_seed(monkeypatch, owner, method, planted, found):
    monkeypatch.setattr(owner, method, planted)
    assert any(each.startswith("seed 3,") and found in each for each in simulate(3).violations)
