"""What an instance remembers from earlier requests, to spare calls and to bridge an outage."""

import threading
from collections.abc import Callable, Mapping
from typing import NamedTuple

from cachetools import LRUCache

from tierline.counting.checks import Checks, LimitCheck
from tierline.counting.counter import Counter
from tierline.counting.terms import Terms
from tierline.runtime.clock import SECOND
from tierline.runtime.occasional import OccasionalLog

DENIAL_TRUSTED_FOR = 10 * SECOND
WRONG_CLOCK = SECOND  # synchronised machines differ by far less


class Hint(NamedTuple):
    """How an account last stood. The write's condition tests it, so a wrong one costs a call."""

    terms: Terms
    counter: str = ""  # the name of the one that `remaining` is of
    remaining: int | None = None
    credits: Counter | None = None


class Sighting(NamedTuple):
    counter: Counter
    at: int


class Memory:
    def __init__(self, clock: Callable[[], int]) -> None:
        self._clock = clock
        self._hints = LRUCache[tuple[str, str | None], Hint](4096)  # by account and quota
        self._blocks = LRUCache[str, int](4096)  # when each ends, by account
        # The rest are by the counter's name.
        self._denials = LRUCache[str, Sighting](2048)  # because a refused write is billed too
        self._carried = LRUCache[str, bool](4096)
        self._leads = LRUCache[str, int](4096)
        self._lock = threading.Lock()
        self._log = OccasionalLog()

    def hint(self, caller: str, quota: str | None) -> Hint | None:
        with self._lock:
            return self._hints.get((caller, quota))

    def keep_hint(self, account: str, quota: str | None, hint: Hint | None) -> None:
        """None for an account that the first guess suits, so that it takes no room."""
        with self._lock:
            if hint:
                self._hints[account, quota] = hint
            else:
                self._hints.pop((account, quota), None)
            if hint and hint.terms.blocked_until:
                self._blocks[account] = hint.terms.blocked_until
            else:
                self._blocks.pop(account, None)

    def blocked_until(self, account: str, now: int) -> int | None:
        """The end of a block that the account was last seen under."""
        with self._lock:
            return until if (until := self._blocks.get(account, 0)) > now else None

    def note_denial(self, counters: Mapping[str, Counter], at: int) -> None:
        with self._lock:
            for name, counter in counters.items():
                self._denials[name] = Sighting(counter._replace(write_ids=()), at)

    def forget_denial(self, name: str) -> None:
        with self._lock:
            self._denials.pop(name, None)

    def still_denying(self, checks: Checks) -> dict[str, Sighting]:
        """Those counters, as they were last seen, that would deny this request too."""
        denying = {}
        for check in checks.all if self._denials else ():
            with self._lock:
                last = self._denials.get(check.name)
            if last and check.spend.plan_in(last.counter) and check.denials(last.counter):
                denying[check.name] = last
        return denying

    def note_first_use(self, counter: str) -> bool:
        """True the first time, when the counter may still lack the period before's requests."""
        with self._lock:
            is_new, self._carried[counter] = counter not in self._carried, True
        return is_new

    def in_step(self, checks: Checks) -> Checks:
        """The same, with each sliding limit on any wrong clock that has written to it.

        On a slower clock, that one's requests would stay in the window for too long.
        """
        if not self._leads:
            return checks
        with self._lock:
            return checks.led_by({c.name: self._leads.get(c.name, 0) for c in checks.all})

    def learn_lead(self, check: LimitCheck, counter: Counter) -> int:
        """How far the counter's latest time is ahead of the clock. It keeps a large figure."""
        now = self._clock()  # by its own time, a request that was merely slow would find a lead
        lead = counter.recent.newest - now
        if lead >= WRONG_CLOCK and lead > check.spend.lead:
            with self._lock:
                self._leads[check.name] = lead
            message = (
                f"Another instance's clock is at least {lead // SECOND:,} s ahead of this one's. "
                "Bursts and sliding rates follow the faster clock, but periods and tokens do not. "
                "Synchronise the machines' clocks."
            )
            self._log.warn("clock", message, now)
        return lead
