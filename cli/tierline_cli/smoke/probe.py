"""One caller's requests to a counted path, from the first up to the limit."""

from collections.abc import Mapping, Sequence
from functools import cached_property

from tierline.policy import ANON, Policy
from tierline_cli.smoke.client import Client, Reply
from tierline_cli.smoke.verdicts import NotChecked
from tierline_cli.smoke.webhooks import PROVIDERS

_MAX_PATHS = 4
_KEPT_FOR_OTHER_CHECKS = 1 + len(PROVIDERS)  # a forged address, and the webhooks


def counted_paths(policy: Policy) -> list[str]:
    """A few that count a GET, open ones first. No other method is safe to send to a backend."""
    paths = [path.replace("*", "1") for route in policy.router.routes for path in route.paths]
    rules = {path: policy.router.rule_for("GET", path) for path in paths}
    counted = [path for path, rule in rules.items() if rule.cost]
    counted.sort(key=lambda path: rules[path].token_required)
    return counted[:_MAX_PATHS]


class Probe:
    """The policy only guides it: what is deployed may differ, so the replies decide."""

    def __init__(self, client: Client, policy: Policy, paths: Sequence[str], token: str) -> None:
        self.client = client
        self.policy = policy
        self.path = paths[0]
        self.headers = {"Authorization": f"Bearer {token}"} if token else {}
        self.replies: list[Reply] = []
        self._paths = paths

    @cached_property
    def first(self) -> Reply:
        """Settles on the first path that shows a quota: the gateway may lack the others."""
        tried = {}
        for path in self._paths:
            self.path = path
            tried[path] = reply = self.get()
            if reply.plan or reply.status == 429:
                break
        else:
            self.path = min(tried, key=lambda path: tried[path].status)
        self.replies.append(tried[self.path])
        return tried[self.path]

    @property
    def cost(self) -> int:
        return self.policy.router.rule_for("GET", self.path).cost or 1

    @property
    def denial(self) -> Reply:
        if not self.replies or self.replies[-1].status != 429:
            raise NotChecked("No 429 was seen.")
        return self.replies[-1]

    @property
    def has_stalled(self) -> bool:
        """Whether the last request was let through without using up anything."""
        left = [reply.quota("remaining") for reply in self.replies[-2:]]
        return len(left) == 2 and left[0] is not None and left[0] == left[1]

    def may_be_free(self, reply: Reply) -> bool:
        """Whether the backend could have given this request's units back."""
        settles = self.policy.router.rule_for("GET", self.path).settles
        return settles or self.policy.refunds(reply.status)

    def get(self, more: Mapping[str, str] | None = None) -> Reply:
        return self.client.send("GET", self.path, {**self.headers, **(more or {})})

    def go_to_the_limit(self) -> Reply:
        """The last reply. It stops as soon as more requests could show nothing new."""
        last = self.first
        while is_served(last) and not self.has_stalled and self._limit_is_in_reach(last):
            self.replies.append(last := self.get())
        return last

    def _limit_is_in_reach(self, last: Reply) -> bool:
        room = self.client.requests_left - _KEPT_FOR_OTHER_CHECKS
        if room <= 0 or last.quota("credits") is not None:  # someone paid for those
            return False
        if not last.plan or len(self.replies) == 1:
            return True
        rates = [each.rate for each in self.policy.router.rule_for("GET", self.path).rates]
        burst = self.policy.plans.get(last.plan, self.policy.plans[ANON]).burst
        if any(0 <= r.requests - len(self.replies) < room for r in filter(None, [*rates, burst])):
            return True
        before, left = self.replies[-2].quota("remaining"), last.quota("remaining")
        return left is not None and left // max((before or 0) - left, 1) < room


def is_served(reply: Reply) -> bool:
    """Whether the backend answered. Its 404 will do: the authorizer has counted the request."""
    if reply.status == 429 or reply.status >= 500:
        return False
    return bool(reply.plan) or not (300 <= reply.status < 400 or reply.status in (401, 403))
