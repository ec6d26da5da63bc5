"""A few of the simulation's seeds, and proof that its audit can fail."""

import pytest

from benchmarks.simulation.many import OUTCOMES
from benchmarks.simulation.run import simulate
from tierline.counting.counter import Allowance
from tierline.counting.writes import Adjust
from tierline.errors import CallerTooFast
from tierline.metering import decider, meter
from tierline.metering.once import Once
from tierline.metering.payment import Metered, Payment
from tierline.metering.settlements import Settlement
from tierline.metering.terms_finder import KeyProof
from tierline.metering.unfinished import Unfinished


@pytest.mark.parametrize("seed", [0, 1, 10, 11])
def test_the_audit_finds_nothing(seed):
    violations, counts = simulate(seed)
    assert violations == []
    assert counts["allowed"] > 300
    assert all(counts[name] for name in ("quota", "blocked", "on credits", "lost reply"))


def test_nor_does_it_on_redis(redis_store):
    assert simulate(2, redis_store).violations == []


def test_a_seed_decides_the_whole_run():
    result = simulate(7, decisions=200)
    assert sum(result.counts[outcome] for outcome in OUTCOMES) == 200
    assert simulate(7, decisions=200) == result != simulate(8, decisions=200)


def one_unit_too_many(self, counter, cost):
    return self.quota is None or counter.used + cost <= self.quota + counter.granted + 1


def believing_every_denial(checks, denying):
    counters = {name: each.counter for name, each in denying.items()}
    return None if checks.rates else Metered(checks, counters, checks.longest_denial(counters))


def giving_quota_back_first(self, counter, apply=Adjust.apply):
    return apply(self, counter._replace(drawn=-self.drawn) if self.units < 0 else counter)


class NeverRaised(CallerTooFast):
    pass


@pytest.mark.parametrize(
    ("owner", "name", "planted", "found"),
    [
        (Allowance, "covers", one_unit_too_many, "passed over the limit"),
        (KeyProof, "holds_under", lambda self, terms: True, "passed with a revoked key"),
        (meter, "_denied_from_memory", believing_every_denial, "was refused with"),
        (Once, "resolve", lambda self: False, "and charged"),
        (Payment, "_hold", lambda self, units: True, "and charged"),
        (Unfinished, "count_later", lambda *_: None, "for requests in an outage"),
        (Adjust, "apply", giving_quota_back_first, "credits still drawn"),
        (decider, "CallerTooFast", NeverRaised, "uncounted under load"),
        (Settlement, "_in_history", lambda self, recorder: [], "in its history"),
    ],
    ids=[
        *("off by one", "stale key", "stale denial", "repeated write", "free credits"),
        *("no backlog", "credits first", "free flood", "unamended history"),
    ],
)
def test_a_planted_fault_is_found_with_its_seed(monkeypatch, owner, name, planted, found):
    monkeypatch.setattr(owner, name, planted)
    seeds = (3, 7, 15, 19, 27, 31, 39, 43)  # each has an outage, on a store like DynamoDB
    violations = ((seed, each) for seed in seeds for each in simulate(seed).violations)
    assert any(each.startswith(f"seed {seed},") and found in each for seed, each in violations)
