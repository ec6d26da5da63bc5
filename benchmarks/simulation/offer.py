"""What the simulated API sells. The limiter reads it as a policy, and the audit as it stands."""

from datetime import UTC, datetime
from typing import NamedTuple

DAY = 86_400_000
MIDNIGHT = int(datetime(2100, 1, 15, tzinfo=UTC).timestamp()) * 1000
BILLING_DATE = MIDNIGHT + 5000  # a billing month ends here, and so does one 31 days either side


class Conditions(NamedTuple):
    """What a run is subject to, besides the faults of single calls."""

    joins_writes: bool  # as every store but DynamoDB does
    has_outage: bool
    most_skew: int  # milliseconds between an instance's clock and the true one

    @classmethod
    def of(cls, seed: int) -> "Conditions":
        return cls(seed % 2 == 0, seed // 2 % 2 == 1, 3000 if seed // 4 % 3 == 2 else 150)


class Rate(NamedTuple):
    requests: int
    window: int

    def __str__(self) -> str:
        return f"{self.requests}/{self.window // 1000}s"


class Plan(NamedTuple):
    quota: int
    exports: int = 0
    burst: Rate | None = None
    is_monthly: bool = False  # by the billing date, and by the seat


class Route(NamedTuple):
    share: int  # of the traffic
    cost: int
    quota: str | None = None
    settles: bool = False
    rate: Rate | None = None


PLANS = {
    "anon": Plan(50, burst=Rate(6, 1000)),
    "free": Plan(70, burst=Rate(12, 2000)),
    "pro": Plan(160, exports=8),
    "team": Plan(60, exports=4, is_monthly=True),
}
ROUTES = {
    "/search": Route(share=10, cost=1),
    "/report": Route(share=2, cost=3, rate=Rate(2, 3000)),
    "/chat": Route(share=4, cost=5, settles=True),
    "/export": Route(share=2, cost=2, quota="exports"),
}


def as_policy() -> dict:
    return {
        "plans": {name: _plan_table(plan) for name, plan in PLANS.items()},
        "routes": [_route_table(path, route) for path, route in ROUTES.items()],
        "history": {},
        "notify_at": [50, 100],
        "plan_source": {"cache": "5s"},
        "tokens": {"org_claim": "org"},
        "keys": {"prefix": "acme"},
    }


def _plan_table(plan: Plan) -> dict:
    period = "month" if plan.is_monthly else "day"
    table: dict = {"quota": f"{plan.quota}/{period}"}
    table |= {"quotas": {"exports": f"{plan.exports}/{period}"}} if plan.exports else {}
    table |= {"burst": str(plan.burst)} if plan.burst else {}
    return table | ({"renews": "billing", "per_seat": True} if plan.is_monthly else {})


def _route_table(path: str, route: Route) -> dict:
    table: dict = {"paths": [path], "cost": route.cost, "settle": route.settles}
    table |= {"quota": route.quota} if route.quota else {}
    return table | ({"rate": str(route.rate), "by": "caller"} if route.rate else {})
