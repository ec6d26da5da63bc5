"""Holds one caller's journal against the offer, by arithmetic of its own.

While a change is under way, the terms before it and those after it are both right.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from benchmarks.simulation.journal import Action, Change, Journal, Move, Standing, Visit
from benchmarks.simulation.network import LOAD
from benchmarks.simulation.offer import BILLING_DATE, DAY, PLANS, ROUTES, Conditions, Rate

_ADDRESS_REMEMBERED = 10_000  # an instance may repeat its denial of an address for this long


class Terms(NamedTuple):
    plan: str
    limit: int
    period_end: int
    is_blocked: bool


class Audit:
    def __init__(self, journal: Journal, conditions: Conditions) -> None:
        self.counts: Counter[str] = Counter()
        self._journal = journal
        self._conditions = conditions
        self._slack = 2 * conditions.most_skew  # between any two instances' clocks
        self._books: dict[tuple, list[Move]] = defaultdict(list)
        for move in journal.moves:
            self._books[_book_of(move)].append(move)
        # Each request that a counter took in: when, and when the request had begun.
        self._admitted: dict[str, list[tuple[int, int]]] = defaultdict(list)
        for visit in journal.visits:
            for move in visit.moves:
                if move.requests > 0:
                    self._admitted[_window_of(move)].append((move.at, visit.began))

    def violations(self) -> Iterator[str]:
        for visit in self._journal.visits:
            self.counts[_outcome(visit)] += 1
            self.counts["corrections"] += len(visit.corrections)
            checks = (
                *(self._access, self._let_through),
                *(self._over_limit, self._needless_denial, self._wrong_charge),
            )
            for check in checks:
                yield from (f"{visit.path} at {visit.began} {fault}" for fault in check(visit))
        self.counts["changes"] += len(self._journal.changes)
        yield from self._credits_out_of_balance()
        yield from self._credits_before_quota()
        yield from self._wrong_late_use()
        yield from self._repeated_notices()
        yield from self._wrong_history()

    def _access(self, visit: Visit) -> Iterator[str]:
        outcome, terms = _outcome(visit), self._terms(visit, visit.ended)
        revocations = [c for c in self._journal.changes if c.revokes and c.revokes == visit.key_id]
        if outcome == "allowed" and any(each.ended < visit.began for each in revocations):
            yield "passed with a revoked key"
        if outcome == "unauthorized" and not any(each.began <= visit.ended for each in revocations):
            yield "was refused with a live key"
        if outcome == "allowed" and all(each.is_blocked for each in terms):
            yield "passed while the account was blocked"
        if outcome == "blocked" and not any(each.is_blocked for each in terms):
            was_blocked = any(c.standing.is_blocked for c in self._changes_before(visit))
            if not (was_blocked and (visit.met_fault or visit.cause == "no call")):
                yield "was refused as blocked, with no block"
        if outcome == "allowed":
            told = visit.decision.plan, visit.decision.limit, visit.decision.reset * 1000
            if not any(each[:3] == told for each in terms):
                yield f"was counted under terms that the caller did not have: {told}"

    def _let_through(self, visit: Visit) -> Iterator[str]:
        if visit.decision.degraded and visit.cause in LOAD:
            yield "passed uncounted under load"

    def _changes_before(self, visit: Visit) -> Iterator[Change]:
        return (change for change in self._journal.changes if change.began <= visit.ended)

    def _over_limit(self, visit: Visit) -> Iterator[str]:
        for move in (each for each in visit.moves if each.requests > 0):
            if move.counter.startswith("credits"):
                if move.used > move.granted:
                    yield "spent credits that were not there"
            elif move.counter.startswith("rate"):
                if self._is_too_fast(move, ROUTES[visit.path].rate):
                    yield "passed over its route's rate"
            else:
                terms = [t for t in self._terms(visit, move.at) if t.period_end == move.period_end]
                if not any(move.used <= each.limit or not move.units for each in terms):
                    yield f"passed over the limit, to {move.used} units"
                elif all(self._is_too_fast(move, PLANS[each.plan].burst) for each in terms):
                    yield "passed over the burst limit"

    def _needless_denial(self, visit: Visit) -> Iterator[str]:
        outcome, route, terms = _outcome(visit), ROUTES[visit.path], self._terms(visit, visit.ended)
        since = visit.began - _ADDRESS_REMEMBERED * visit.caller.startswith("ip:")
        if outcome == "quota":
            credits = self._states(("credits", route.quota, None), since, visit.ended)
            fewest = 0 if self._is_buying(visit) else max(0, min(g - u for u, g in credits))
            left = min(self._least_left(visit, each, since) for each in terms)
            if left + fewest >= route.cost:
                yield f"was refused with {left} units and {fewest} credits left"
        if outcome == "burst":
            windows = (
                (f"{route.quota} {PLANS[each.plan].is_monthly}", PLANS[each.plan].burst)
                for each in terms
            )
            if not any(self._may_be_full(visit, *window) for window in windows):
                yield "was refused with room in its burst limit"
        if outcome == "rate" and not (
            visit.met_load or self._may_be_full(visit, "rate", route.rate)
        ):
            yield "was refused with room in its route's rate"

    def _wrong_charge(self, visit: Visit) -> Iterator[str]:
        """Too much is never excused. Too little is, where the log has owned up to a doubt."""
        outcome, actions = _outcome(visit), [visit, *visit.corrections]
        if visit.decision.degraded:
            return
        charged, right = _paid(actions), _owed(visit)
        if charged not in right and charged < max(right) and self._is_excused(actions):
            self.counts["given away"] += 1
            return
        if charged not in right and not self._was_given_back_already(visit):
            yield f"was {outcome} and charged {charged} units, not {' or '.join(map(str, right))}"
        on_credits = sum(move.units for move in visit.moves if move.counter.startswith("credits"))
        if outcome == "allowed" and on_credits > 0:
            self.counts["on credits"] += 1
            terms = self._terms(visit, visit.ended)
            if all(self._least_left(visit, each, visit.began) for each in terms):
                yield "took credits and left quota unused"

    def _wrong_late_use(self) -> Iterator[str]:
        """The backlog writes many requests at once, so these are judged together."""
        for quota in (None, "exports"):
            visits = [v for v in self._journal.visits if v.decision.degraded]
            visits = [v for v in visits if ROUTES[v.path].quota == quota]
            late = [each for each in self._journal.late_use if each.quota == quota]
            actions = [*late, *visits, *(each for v in visits for each in v.corrections)]
            # They have no receipts, so the first correction to begin is the one that stands.
            owed = sum(v.corrections[0].units if v.corrections else _cost(v) for v in visits)
            is_address = any(visit.caller.startswith("ip:") for visit in visits)
            self.counts["counted late"] += _paid(late)
            if (paid := _paid(actions)) > owed or (
                paid < owed and not (is_address or self._is_excused(actions))
            ):
                yield f"paid {paid} units for requests in an outage that cost {owed}"
            if any(move.credits > 0 and move.requests > 0 for a in late for move in a.moves):
                yield "paid with credits for a request in an outage"

    def _is_excused(self, actions: list[Action]) -> bool:
        return not self._conditions.joins_writes and any(each.has_doubt for each in actions)

    def _was_given_back_already(self, visit: Visit) -> bool:
        """Others' doubts went to the customer, and its correction took their counter down to 0."""
        for move in (m for each in visit.corrections for m in each.moves if m.period_end):
            earlier = (m for m in self._books[_book_of(move)] if m.at <= move.at and m.units < 0)
            if not move.used and self._is_excused([each.action for each in earlier]):
                return True
        return False

    def _credits_before_quota(self) -> Iterator[str]:
        for book, moves in list(self._books.items()):
            drawn = 0
            for move in moves if book[0] == "quota" else ():
                is_request = move.requests > 0 and isinstance(move.action, Visit)
                drawn += _cost(move.action) - move.units if is_request else move.credits
                if move.units < 0 < drawn and not move.action.has_doubt:
                    yield f"got quota back at {move.at}, with {drawn} credits still drawn"

    def _repeated_notices(self) -> Iterator[str]:
        ids = Counter(self._journal.notices)
        self.counts["notices"] += ids.total()
        yield from (f"got one notice {times} times" for times in ids.values() if times > 1)

    def _wrong_history(self) -> Iterator[str]:
        """It has to add up to what the quotas and the credits paid."""
        journal = self._journal
        if any(visit.caller.startswith("ip:") for visit in journal.visits):
            return
        for quota in (None, "exports"):
            paid = Counter[str]()
            for (kind, its_quota, _), moves in self._books.items():
                paid[kind] += sum(move.units for move in moves if its_quota == quota)
            shown = journal.units_in_history[quota], journal.credits_in_history[quota]
            if shown == (right := (paid["quota"] + paid["credits"], paid["credits"])):
                self.counts["history agrees"] += 1
            elif journal.has_doubt and not self._conditions.joins_writes:
                self.counts["history in doubt"] += 1
            else:
                yield f"has units and credits of {shown} in its history, but paid {right}"

    def _credits_out_of_balance(self) -> Iterator[str]:
        for quota, shown in self._journal.balances.items():
            bought = sum(c.credits[1] for c in self._journal.changes if c.credits[0] == quota)
            spent = sum(move.units for move in self._books["credits", quota, None])
            if shown != bought - spent:
                yield f"has {shown} credits, after buying {bought} and spending {spent}"

    def _terms(self, visit: Visit, until: float) -> list[Terms]:
        """All that may have been in force between the visit's start and `until`."""
        standings = [Standing("anon" if visit.caller.startswith("ip:") else "free")]
        for change in self._journal.changes:
            if change.ended < visit.began:
                standings = [change.standing]
            elif change.began <= until:
                standings.append(change.standing)
        skew = self._conditions.most_skew
        moments = (visit.began - skew, int(until) + skew)
        quota = ROUTES[visit.path].quota
        return [_terms_of(standing, quota, at) for standing in standings for at in moments]

    def _least_left(self, visit: Visit, terms: Terms, since: int) -> int:
        book = "quota", ROUTES[visit.path].quota, terms.period_end
        return max(0, terms.limit - max(used for used, _ in self._states(book, since, visit.ended)))

    def _states(self, book: tuple, since: int, until: float) -> list[tuple[int, int]]:
        """Each pair of used and granted that a counter held in that time."""
        states = [(0, 0)]
        for move in self._books[book]:
            if move.at < since:
                states = [(move.used, move.granted)]
            elif move.at <= until:
                states.append((move.used, move.granted))
        return states

    def _is_buying(self, visit: Visit) -> bool:
        changes = (c for c in self._journal.changes if c.credits[1] > 0)
        return any(c.began <= visit.ended and visit.began <= c.ended for c in changes)

    def _is_too_fast(self, move: Move, rate: Rate | None) -> bool:
        """Whether the window surely held too many, whichever clock each request was timed by."""
        admitted = self._admitted[_window_of(move)]
        opens = move.at - (rate.window if rate else 0) + self._slack
        inside = sum(began > opens and at <= move.at for at, began in admitted)
        return inside > (rate.requests if rate else math.inf)

    def _may_be_full(self, visit: Visit, window: str, rate: Rate | None) -> bool:
        opens = visit.began - (rate.window if rate else 0) - self._slack
        inside = sum(opens <= at <= visit.ended for at, _ in self._admitted[window])
        return inside >= (rate.requests if rate else math.inf)


def _outcome(visit: Visit) -> str:
    decision = visit.decision
    if decision.degraded or decision.status == 503:
        return "undecided"
    return decision.reason or ("allowed" if decision.allowed else "unauthorized")


def _cost(visit: Visit) -> int:
    return ROUTES[visit.path].cost


def _owed(visit: Visit) -> set[int]:
    """Of racing corrections, any may be the first."""
    return {each.units for each in visit.corrections} or {_cost(visit) * visit.decision.allowed}


def _paid(actions: list[Action]) -> int:
    return sum(m.units for each in actions for m in each.moves if not m.counter.startswith("rate"))


def _terms_of(standing: Standing, quota: str | None, at: int) -> Terms:
    name = standing.by_hand or standing.paid
    plan = PLANS[name]
    limit = plan.exports if quota else standing.own_limit or plan.quota
    if plan.is_monthly:
        month_end = BILLING_DATE + 31 * DAY * (at >= BILLING_DATE)
        return Terms(name, limit * standing.seats, month_end, standing.is_blocked)
    return Terms(name, limit, (at // DAY + 1) * DAY, standing.is_blocked)


def _book_of(move: Move) -> tuple:
    quota = "exports" if "exports" in move.counter else None
    kind = next(each for each in ("quota", "credits", "rate") if move.counter.startswith(each))
    return kind, quota, move.period_end if kind == "quota" else None


def _window_of(move: Move) -> str:
    """Daily plans share the history of their requests, and so do monthly ones."""
    kind, quota, _ = _book_of(move)
    return f"{quota} {'billing' in move.counter}" if kind == "quota" else kind
