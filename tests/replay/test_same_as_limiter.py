"""Replay has no store. On random policies and logs, it must decide as the limiter does."""

import json
import random
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

from tests.replay.logs import Hit, api_gateway_in_millis, log_of, nginx
from tests.support import builders
from tierline.counting.spread import band
from tierline.limiter import Limiter
from tierline.policy import load_policy
from tierline.stores.memory import MemoryStore

ADDRESSES = [
    *("203.0.113.7", "::ffff:203.0.113.7", "203.0.113.8", "198.51.100.9", "10.0.0.1", "unix:"),
    *("2001:db8:0:1::1", "2001:DB8:0:2::1", "2001:db8:ff00::1", "64:ff9b::cb00:7108"),
]
FORWARDED = ["-", "-", "192.0.2.1", "198.51.100.9", "192.0.2.1, 10.0.0.2", "6.6.6.6, 192.0.2.5"]
PATHS = [
    *("/api/search?q=1", "/API//Search/", "/api/search/free", "/api/items/7/price", "/api/auth"),
    *("/api/account", "/health", "/api/%73earch", "/api/auth/../search", "/api/items/8"),
    *("/api/export", "/api/export/../search"),
]
EXPORTS = [{"exports": quota} for quota in ("3/day", "9/month", "unlimited")]
TRUST = [{}, {"trusted_proxies": ["10.0.0.0/8"]}, {"trusted_hops": 1}, {"trusted_hops": 2}]
# Each is shortly before a midnight, in UTC or São Paulo, or before New York's clocks go back.
STARTS = ["2030-01-31T23:58:00", "2030-02-01T02:59:00", "2030-11-03T03:58:30"]


def random_policy(rng):
    def some(**choices):
        picked = {key: rng.choice(values) for key, values in choices.items()}
        return {key: value for key, value in picked.items() if value is not None}

    def plan(period):
        quotas = ["unlimited", *(f"{units}/{period}" for units in (0, 7, 40, 150, 900))]
        bursts = [None, None, "1/second", "5/10s", "20/hour", "61/minute"]
        return some(quota=quotas, burst=bursts, quotas=[None, *EXPORTS])

    def rated(path):
        rates = ["2/second", "6/minute", "30/hour", "25/day", "62/5m"]
        terms = some(rate=rates, by=["address", "caller", "user"], window=["sliding", "fixed"])
        return {"paths": [path], "cost": rng.choice([0, 1, 3]), **terms}

    period = rng.choice(["day", "month"])
    ranges = rng.choice([{}, {"198.51.100.0/24": "pro", "2001:db8:ff00::/40": "free"}])
    return {
        "timezone": rng.choice(["UTC", "America/Sao_Paulo", "America/New_York", "Asia/Kathmandu"]),
        "mode": rng.choice(["enforce", "shadow"]),
        "plans": {
            "anon": plan(rng.choice(["day", "month"])),
            "free": plan(period),
            "pro": plan(period) | {"quotas": rng.choice(EXPORTS)},
        },
        "addresses": {
            "plans": ranges,
            "ipv6_prefix": rng.choice([48, 56, 64]),
            **rng.choice(TRUST),
        },
        "routes": [
            {"paths": ["/api/search"], "cost": rng.choice([1, 2])},
            {"paths": ["/api/search/free"], "cost": 0},
            {"paths": ["/api/account"], "token_required": True},
            {"paths": ["/api/items"], "methods": ["POST"], "cost": 5},
            rated("/api/items/*/price"),
            rated("/api/auth"),
            {"paths": ["/api/export"], "quota": "exports"},
        ],
    }


def random_hits(rng, tick):
    """One caller is busy enough on one path to fill the largest windows."""

    def anyone(at):
        method = rng.choice(["GET", "GET", "GET", "HEAD", "POST", "OPTIONS"])
        user = rng.choice(["-", "-", "-", "ana", "42"])
        return Hit(
            rng.choice(PATHS), rng.choice(ADDRESSES), at, method, user, rng.choice(FORWARDED)
        )

    at = datetime.fromisoformat(rng.choice(STARTS)).replace(tzinfo=UTC)
    busy = anyone(at)._replace(method="GET", path=rng.choice(PATHS[:5]))
    for _ in range(600):
        gap = rng.choices([0, 300, 1000, 10_000, 3_600_000, 86_400_000], [90, 90, 60, 3, 1, 0.5])[0]
        at += timedelta(milliseconds=gap // tick * tick)
        yield busy._replace(at=at) if rng.random() < 0.5 else anyone(at)


def limiters_figures(policy, hits):
    clock = builders.Clock()
    limiter = Limiter(policy, MemoryStore(), clock=clock)
    reasons, denied, used, decisions = Counter(), Counter(), Counter(), []
    for hit in hits:
        clock.seconds = hit.at.timestamp()
        request = builders.request(
            hit.path,
            method=hit.method,
            address=hit.address,
            user=None if hit.user == "-" else hit.user,
            headers={} if hit.forwarded == "-" else {"X-Forwarded-For": hit.forwarded},
        )
        decisions.append(decision := limiter.decide(request))
        if decision.reason:
            reasons[decision.reason] += 1
            denied[decision.caller] += 1
        elif decision.plan and not decision.quota:
            period = policy.calendar.period_at(policy.plans[decision.plan].period, clock.now)
            cost = policy.router.rule_for(hit.method, hit.path).cost
            used[decision.plan, decision.caller, period] += cost
    bands = Counter((key[0], band(n, policy.plans[key[0]].quota)) for key, n in used.items())
    return denied, {
        "denied": reasons.total(),
        "reasons": {reason: reasons[reason] for reason in ("quota", "burst", "rate", "path")},
        "unauthorized": sum(decision.status == 401 for decision in decisions),
        "callers": len({decision.caller for decision in decisions}),
        "callers_denied": len(denied),
        "spread": {plan: [bands[plan, index] for index in range(3)] for plan in policy.plans},
    }


@pytest.mark.parametrize("seed", range(60))
def test_replay_decides_as_the_limiter_does(seed, policy_file, run):
    rng = random.Random(seed)
    policy = load_policy(policy_file(**random_policy(rng)))
    format, tick = rng.choice([(nginx, 1000), (api_gateway_in_millis, 1)])
    hits = list(random_hits(rng, tick))
    rng.shuffle(hits)

    figures = json.loads(run("replay", "-", "--json", input=log_of(hits, format)).stdout)

    denied, expected = limiters_figures(policy, sorted(hits, key=lambda hit: hit.at))
    figures["spread"] = {name: plan["distribution"] for name, plan in figures["plans"].items()}
    assert {key: figures[key] for key in expected} == expected
    top = {entry["caller"]: entry["denied"] for entry in figures["top_denied"]}
    assert top.items() <= denied.items()
    assert list(top.values()) == [count for _, count in denied.most_common(10)]
