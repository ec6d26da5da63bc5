"""Which limits apply to a method and a path."""

from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from tierline.policy.paths import MAX_PATH, Segments, fold, readings_of, split_path
from tierline.policy.rates import Rate

OnStoreError = Literal["allow", "deny"]
By = Literal["address", "caller", "user"]
Window = Literal["sliding", "fixed"]

_ANY = "*"  # segment, or method
_MOST_COMPOSED = 4  # characters that folding can turn into one


class RouteRate(NamedTuple):
    name: str  # tells this route's counters from another's
    rate: Rate
    by: By
    window: Window


class Rule(NamedTuple):
    """What one request is subject to."""

    cost: int = 0
    rates: tuple[RouteRate, ...] = ()  # several only when a path can be read as several routes
    token_required: bool = False
    rejects_bad_tokens: bool = False
    on_store_error: OnStoreError = "allow"
    quota: str | None = None  # the named quota that pays; None for the main one
    settles: bool = False  # the cost is an estimate
    takes_keys: bool = False
    is_ambiguous: bool = False  # the path's readings would be paid from different quotas
    is_preflight: bool = False
    shows_account: bool = False  # one of the customer's own routes
    name: str = ""  # of the route, in history
    is_work: bool = False  # from `spend`: its cost is no estimate, and the next one's may differ

    @property
    def is_limited(self) -> bool:
        return bool(self.cost or self.rates)

    @property
    def depends_on_the_caller(self) -> bool:
        """Whether it would wrong a signed-in caller to take them for a guest."""
        return bool(self.cost or self.token_required or self.shows_account)


class Route(NamedTuple):
    paths: tuple[str, ...]
    methods: frozenset[str]  # empty: all
    rule: Rule


class _Node:
    """A place in the tree of the routes' segments."""

    def __init__(self) -> None:
        self.named: dict[str, _Node] = {}
        self.wildcard: _Node | None = None
        self.rules: dict[str, Rule] = {}  # by method
        self.is_named = False

    def grow(self, segment: str) -> "_Node":
        if segment != _ANY:
            node = self.named.setdefault(segment, _Node())
            node.is_named = True
            return node
        self.wildcard = self.wildcard or _Node()
        return self.wildcard


class Router:
    def __init__(self, routes: Sequence[Route], unlisted: Rule) -> None:
        self.routes = tuple(routes)
        self.unlisted = unlisted
        self._overlong = _for_any_route({unlisted, *(route.rule for route in routes)})
        self._root = _Node()
        self._root.rules[_ANY] = unlisted
        longest_name = 0
        for route in routes:
            for path in route.paths:
                node = self._root
                for segment in split_path(path):
                    node, longest_name = node.grow(segment), max(longest_name, len(segment))
                node.rules |= dict.fromkeys(route.methods or [_ANY], route.rule)
        # Folding a run of accents takes quadratic time, and a segment this long is no name.
        self._enough = longest_name * _MOST_COMPOSED + 1

    def rule_for(self, method: str, path: str) -> Rule:
        method, path = counted_method(method), path.partition("?")[0]
        if method == "OPTIONS":
            return Rule(is_preflight=True)
        if len(path) > MAX_PATH:
            return self._overlong
        if len(readings := readings_of(path)) == 1:
            return self._match(method, readings[0])
        rules = {self._match(method, segments) for segments in readings}
        return rules.pop() if len(rules) == 1 else _strictest(rules)

    def costs_from(self, quota: str | None) -> list[int]:
        """What one request can take from a quota, the least first."""
        rules = (self.unlisted, *(route.rule for route in self.routes))
        return sorted({rule.cost for rule in rules if rule.cost and rule.quota == quota}) or [1]

    def _match(self, method: str, segments: Segments) -> Rule:
        """Frameworks serve `/search.json` from the view of `/search`, so it is read both ways."""
        rule, is_spelt_out = self._longest_match(method, segments)
        if is_spelt_out or not segments or "." not in segments[-1]:
            return rule
        plain, stem = rule, segments[-1][: self._enough + 1]
        while stem := stem.rpartition(".")[0]:  # `search.csv.gz` loses one suffix at a time
            plain, is_spelt_out = self._longest_match(method, (*segments[:-1], stem))
            if is_spelt_out:
                break
        return rule if plain is rule else _with_a_suffix(plain, rule, rule is not self.unlisted)

    def _longest_match(self, method: str, segments: Segments) -> tuple[Rule, bool]:
        """More segments win, then a name over `*` from the left, then a named method.

        With whether an entry names the last segment.
        """
        rule, is_named = self._root.rules.get(method) or self._root.rules[_ANY], False
        level: tuple[_Node, ...] = (self._root,)
        for segment in segments:
            if not level:
                return rule, False
            level, found, is_named = _descend(level, method, segment[: self._enough])
            rule = found or rule
        return rule, is_named


@lru_cache(maxsize=1024)
def _descend(
    level: tuple[_Node, ...], method: str, segment: str
) -> tuple[tuple[_Node, ...], Rule | None, bool]:
    """The branches that a segment leads to, the strongest first, and the best rule there."""
    name = fold(segment)
    nodes = [node for parent in level for node in (parent.named.get(name), parent.wildcard) if node]
    branches = tuple(node for node in nodes if node.named or node.wildcard)
    for node in nodes:
        if rule := node.rules.get(method) or node.rules.get(_ANY):
            return branches, rule, node.is_named
    return branches, None, False


def counted_method(method: str) -> str:
    method = method.upper()
    return "GET" if method == "HEAD" else method


@lru_cache(maxsize=256)
def _with_a_suffix(plain: Rule, suffixed: Rule, is_listed: bool) -> Rule:
    """The stricter of the two. Where their quotas differ, the plain one pays."""
    rule = _strictest([plain, suffixed])
    if rule.is_ambiguous:
        rule = rule._replace(
            is_ambiguous=False,
            cost=plain.cost,
            quota=plain.quota,
            settles=plain.settles,
            name=plain.name,
        )
    # A reading that asks for nothing takes no keys either, and that must not shut them out.
    readings = [plain, suffixed] if is_listed else [plain]
    asking = [each for each in readings if each.depends_on_the_caller] or [plain]
    return rule._replace(takes_keys=all(each.takes_keys for each in asking))


def _for_any_route(rules: Collection[Rule]) -> Rule:
    """Keeps only the slowest rate of each kind: a store cannot count them all in one write."""
    rule = _strictest(rules)
    by_speed = sorted(rule.rates, key=lambda route: route.rate.window / route.rate.requests)
    return rule._replace(rates=tuple({route.by: route for route in by_speed}.values()))


def _strictest(rules: Collection[Rule]) -> Rule:
    denies = any(rule.on_store_error == "deny" for rule in rules if rule.is_limited)
    quotas = {rule.quota for rule in rules if rule.cost}
    dearest = max(rules, key=lambda rule: (rule.cost, rule.name))
    return Rule(
        name=dearest.name,
        cost=dearest.cost,
        rates=tuple(sorted({rate for rule in rules for rate in rule.rates})),
        token_required=any(rule.token_required for rule in rules),
        rejects_bad_tokens=any(rule.rejects_bad_tokens for rule in rules),
        on_store_error="deny" if denies else "allow",
        is_ambiguous=len(quotas) > 1,
        quota=quotas.pop() if len(quotas) == 1 else None,
        settles=any(rule.settles for rule in rules),
        takes_keys=all(rule.takes_keys for rule in rules),
    )
