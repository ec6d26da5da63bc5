"""Every logged request, reduced to what a decision needs and put in time order."""

from array import array
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable
from typing import Any

from tierline.policy import ANON, Policy
from tierline_cli.replay.callers import account_name, address_reader
from tierline_cli.replay.logs.entries import Entries
from tierline_cli.replay.rules import Rulebook

# A server logs a request when it ends, so a log is nearly in order, and is mended as it is read.
# Past this many requests out of place, one sort at the end is quicker.
_STRAGGLERS = 2000


class Traffic:
    """Columns with one item for each request. No quota bears on them, so trials share them."""

    def __init__(self, policy: Policy, log: Iterable[Entries]) -> None:
        self.times = array("q")
        self.rule_numbers: list[int] = []  # positions in `rules`
        self.names: list[str] = []
        self.plans: list[str | None] = []  # None for an account
        self.addresses: list[str] = []  # a user's address, where a route's rate counts by it

        self._rulebook, self._caller_at = Rulebook(policy.router), address_reader(policy.addresses)
        is_in_order = True
        for entries in log:
            start = bisect_right(self.times, min(entries.times))
            is_in_order = is_in_order and len(self) - start <= _STRAGGLERS
            self._add(entries)
            if is_in_order:
                self._sort_from(start)
        if not is_in_order:
            self._sort_from(0)

        self.rules = list(self._rulebook.rules)
        self.callers, self.requests_from = _tally(self.names)
        self.requests_at = self.requests_from  # the same, as a rate by address sees them
        if any(self.addresses):
            pairs = zip(self.addresses, self.names, strict=True)
            _, self.requests_at = _tally(address or name for address, name in pairs)
        self.address_plans = self._address_plans() if policy.addresses.plans else {}

    def __len__(self) -> int:
        return len(self.times)

    def _add(self, entries: Entries) -> None:
        numbers = list(map(self._rulebook.number, entries.targets))
        rules = self._rulebook.rules
        by_address = [any(rate.by == "address" for rate in rule.rates) for rule in rules]
        self.times.fromlist(entries.times)
        self.rule_numbers += numbers
        origins = map(self._caller_at, entries.addresses, entries.forwarded)
        rows = zip(map(account_name, entries.users), numbers, origins, strict=True)
        for user, rule, (address, plan) in rows:
            self.names.append(user or address)
            self.plans.append(None if user else plan)
            self.addresses.append(address if user and by_address[rule] else "")

    def _sort_from(self, start: int) -> None:
        """Requests with the same time keep the log's order."""
        times = self.times[start:]
        order = sorted(range(len(times)), key=times.__getitem__)
        self.times[start:] = array("q", [times[row] for row in order])
        columns: list[list[Any]] = [self.rule_numbers, self.names, self.plans, self.addresses]
        for column in columns:
            part = column[start:]
            if part.count(part[0]) < len(part):
                column[start:] = [part[row] for row in order]

    def _address_plans(self) -> dict[str, str]:
        pairs = zip(self.names, self.plans, strict=True)
        return {name: plan for name, plan in pairs if plan and plan != ANON}


def _tally(names: Iterable[str]) -> tuple[int, dict[str, int]]:
    """How many callers there are, and the requests of those who came more than once."""
    requests = Counter(names)
    return len(requests), {name: count for name, count in requests.items() if count > 1}
