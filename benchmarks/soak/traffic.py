"""The soak's policy, and who asks for what and when. All of it follows from a request's number."""

import random
from datetime import UTC, datetime
from ipaddress import IPv4Address
from typing import NamedTuple

from tierline.runtime.clock import DAY, millis

STEP = 50  # milliseconds on the clock from one request to the next
NIGHT = 3000  # requests around each midnight; then the clock jumps to the next
METERED = "metered"  # the plan of customers who call with keys, hold credits and settle costs
CREDITS = 120  # that each of them has bought
CHAT = "/api/chat"
_FIRST_MIDNIGHT = millis(datetime(2100, 1, 1, tzinfo=UTC).timestamp())


class Rate(NamedTuple):
    requests: int
    seconds: int

    def __str__(self) -> str:
        return f"{self.requests}/{self.seconds}s"


class Plan(NamedTuple):
    quota: int
    burst: Rate
    stay: int  # how many requests, from everyone, pass before a new caller takes this one's place


class Route(NamedTuple):
    share: int
    cost: int
    rate: Rate | None = None
    window: str = "sliding"
    settles: bool = False


PLANS = {
    "anon": Plan(20, Rate(6, 5), stay=400),
    "free": Plan(70, Rate(15, 10), stay=1100),
    "pro": Plan(200, Rate(61, 40), stay=NIGHT),  # above 60, so counted in buckets
    METERED: Plan(60, Rate(30, 5), stay=600),
}
ROUTES = {
    "/api/search": Route(share=6, cost=1),
    "/api/export": Route(share=2, cost=3, rate=Rate(3, 10)),
    "/api/auth": Route(share=1, cost=0, rate=Rate(2, 10)),
    "/api/reset": Route(share=1, cost=0, rate=Rate(2, 10), window="fixed"),
    CHAT: Route(share=0, cost=4, settles=True),
}
_SEATS = ("anon", "anon", "free", "free", "pro", METERED)  # few at a time, so that they collide


class Visit(NamedTuple):
    address: str  # each caller has their own
    plan: str
    path: str
    key: int | None = None  # which of the caller's two keys it is sent with
    true_cost: int | None = None
    revokes: bool = False  # the caller's first key, once the request has been decided

    @property
    def user(self) -> str | None:
        return None if self.plan == "anon" else f"at-{self.address}"

    @property
    def cost(self) -> int:
        return ROUTES[self.path].cost


def policy_changes() -> dict:
    plans = {name: {"quota": f"{p.quota}/day", "burst": str(p.burst)} for name, p in PLANS.items()}
    routes = [
        {"paths": [path], "cost": route.cost, "settle": route.settles}
        | ({"rate": str(route.rate), "window": route.window} if route.rate else {})
        for path, route in ROUTES.items()
    ]
    others = {"plan_source": {"cache": "20s"}, "keys": {"prefix": "soak"}}
    return {"plans": plans, "routes": routes, **others}


def true_time(number: int) -> int:
    night, place = divmod(number, NIGHT)
    return _FIRST_MIDNIGHT + night * DAY + (place - NIGHT // 2) * STEP


def visit(number: int) -> Visit:
    chance = random.Random(number)
    night, place = divmod(number, NIGHT)
    seat = chance.randrange(len(_SEATS))
    plan = _SEATS[seat]
    address = IPv4Address(bytes([10, night, seat, place // PLANS[plan].stay]))
    if plan == METERED:
        true_cost = chance.choice([None, None, 0, 2, 7])
        path = "/api/search" if true_cost is None else CHAT
        return Visit(
            str(address), plan, path, chance.randrange(2), true_cost, chance.random() < 0.02
        )
    (path,) = chance.choices(list(ROUTES), [route.share for route in ROUTES.values()])
    return Visit(str(address), plan, path)
