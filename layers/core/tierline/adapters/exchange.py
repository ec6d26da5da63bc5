"""One request and its answer: the refund or settlement that it earns, and the quota's headers."""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from tierline import answers
from tierline.decision import Decision
from tierline.errors import InputError
from tierline.limiter import Limiter
from tierline.metering.tab import Tab
from tierline.policy.routes import Rule
from tierline.request import Headers, Request
from tierline.runtime.occasional import OccasionalLog

Lines = Sequence[tuple[str, str]]

COST_HEADER = "X-Quota-Cost"
CUT_SHORT = 500  # what a request counts as whose handler raised, or that the server ended

_EXPOSE = "Access-Control-Expose-Headers"
_OURS = frozenset(name.lower() for name in answers.QUOTA_HEADERS.values())

log = logging.getLogger("tierline")
_occasional = OccasionalLog()


class HeaderChanges(NamedTuple):
    dropped: set[str]  # in lower case
    added: dict[str, str]

    def applied_to(self, lines: Lines) -> list[tuple[str, str]]:
        return [
            *[line for line in lines if line[0].lower() not in self.dropped],
            *self.added.items(),
        ]


class Exchange:
    """`decision` follows the request's refund or settlement."""

    def __init__(self, limiter: Limiter, request: Request, rule: Rule, decision: Decision) -> None:
        self.request = request
        self.decision = decision
        self.is_waiting: Callable[[], bool] = lambda: True  # for an adapter that knows of hang-ups
        self._limiter = limiter
        self._rule = rule

    def answer(self, status: int, lines: Lines = ()) -> HeaderChanges:
        """All the steps, for an adapter that may block."""
        headers = Headers(lines)
        is_refunded = self.earns_refund(status, headers) and self.is_waiting()
        if correct := self.correcting_call(headers, is_refunded):
            correct()
        return self.header_changes(headers)

    def cut_short(self) -> None:
        self.answer(CUT_SHORT)
        self.end()

    def earns_refund(self, status: int, headers: Headers) -> bool:
        if not (isinstance(tab := self.decision.tab, Tab) and tab.correction is None):
            return False
        if self._limiter.policy.refunds(status):
            return True
        if not 300 < status < 400:
            return False
        from tierline.adapters.redirects import only_moves_the_slash

        return only_moves_the_slash(self.request, status, headers.last("location"))

    def correcting_call(self, headers: Headers, is_refunded: bool) -> Callable[[], None] | None:
        """The call to the store that this answer needs, if any."""
        if is_refunded:
            return self.refund
        stated = headers.all(COST_HEADER)
        units = self._units_in(stated) if stated and self.decision.tab else None
        return None if units is None else partial(self.settle, units)

    def refund(self) -> None:
        self.decision = self._limiter.refund(self.decision)

    def settle(self, units: int) -> None:
        self.decision = self._limiter.settle(self.decision, units)

    @property
    def needs_an_end(self) -> bool:
        """Whether `end` has anything to do: notices wait for an estimate that nobody replaced."""
        if not (self._rule.settles and isinstance(tab := self.decision.tab, Tab)):
            return False
        return tab.charge is None or tab.charge.pending > 0

    def end(self) -> None:
        if self._rule.settles:
            self._limiter.corrections.end(self.decision)

    def header_changes(self, headers: Headers) -> HeaderChanges:
        added = answers.headers_from(vars(self.decision))
        dropped = set(map(str.lower, added))
        if self.decision.plan:  # or the app's limit would stand beside an unlimited plan
            dropped |= _OURS
        if self._rule.settles:
            dropped.add(COST_HEADER.lower())
        if added and (theirs := headers.all(_EXPOSE)):
            names = ",".join([*theirs, added[_EXPOSE]]).split(",")
            added[_EXPOSE] = ", ".join(dict.fromkeys(filter(None, map(str.strip, names))))
        return HeaderChanges(dropped, added)

    def _units_in(self, lines: list[str]) -> int | None:
        if not self._rule.settles:
            message = f"{COST_HEADER} was ignored, because its route lacks settle = true. Add that."
            _occasional.warn("cost", message, self._limiter.core.now())
            return None
        from tierline.accounts import arguments

        text = ", ".join(dict.fromkeys(map(str.strip, lines)))
        is_number = text.isascii() and text.isdigit() and len(text) < 100
        try:
            return arguments.units(int(text) if is_number else text, COST_HEADER)
        except InputError as error:
            log.error("%s The route's cost stands for %.200r.", error, self.request.path)
            return None
