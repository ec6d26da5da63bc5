"""Policies, tokens, requests and a clock that tests move by hand."""

import base64
from datetime import UTC, datetime

import jwt
import tomli_w

from tierline import Request
from tierline.policy import parse_policy
from tierline.runtime.clock import millis
from tierline.runtime.retries import Retries

JWT_SECRET = "a-jwt-secret-for-tests-0123456789abcdef"
PROXY_SECRET = "a-proxy-secret-for-tests"
STRIPE_SECRET = "whsec_a_stripe_secret_for_tests"
STANDARD_SECRET = "whsec_" + base64.b64encode(b"a-standard-secret-for-tests").decode()
ADDRESS = "203.0.113.7"

# Retries that neither sleep nor mind how slow moto is.
NO_WAITING = Retries(sleep=lambda _seconds: None, stopwatch=lambda: 0.0)

BASE_POLICY = {
    "plans": {
        "anon": {"quota": "50/day"},
        "free": {"quota": "200/day"},
        "pro": {"quota": "5000/day", "stripe_prices": ["price_pro"]},
    },
    "routes": [
        {"paths": ["/api/search"]},
        {"paths": ["/api/auth"], "cost": 0, "rate": "10/minute"},
    ],
}


class Clock:
    def __init__(self, moment="2030-01-15T12:00:00Z"):
        self.set(moment)

    def __call__(self):
        return self.seconds

    @property
    def now(self):
        return millis(self.seconds)

    def set(self, moment):
        self.seconds = datetime.fromisoformat(moment).timestamp()

    def advance(self, seconds):
        self.seconds += seconds


def moment(millis):
    return datetime.fromtimestamp(millis / 1000, UTC)


def policy_text(**changes):
    """The base policy with these changes. Tables merge; anything else replaces."""

    def merge(base, over):
        merged = {k: merge(base.get(k, {}), v) if type(v) is dict else v for k, v in over.items()}
        return base | merged

    return tomli_w.dumps(merge(BASE_POLICY, changes))


def make_policy(**changes):
    return parse_policy(policy_text(**changes))


def bearer(user, **claims):
    return f"Bearer {jwt.encode({'sub': user, **claims}, JWT_SECRET)}"


def request(path="/api/search", *, user=None, method="GET", address=ADDRESS, headers=None):
    lines = list(headers.items() if isinstance(headers, dict) else headers or [])
    signed = [] if user is None else [("Authorization", bearer(user))]
    return Request(method, path, address, signed + lines)
