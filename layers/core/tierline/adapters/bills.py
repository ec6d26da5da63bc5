"""From a backend's status and headers to a refund or a settlement, and to the quota's headers."""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from tierline.adapters import answers
from tierline.adapters.redirects import Target, only_moves_the_slash
from tierline.decision import Decision
from tierline.errors import InputError
from tierline.limiter import Limiter
from tierline.request import Headers
from tierline.runtime.occasional import OccasionalLog

Lines = Sequence[tuple[str, str]]

COST_HEADER = "X-Quota-Cost"
RAISED = 500  # the status that a handler's error counts as

_EXPOSE = "Access-Control-Expose-Headers"
_OURS = frozenset(name.lower() for name in answers.QUOTA_HEADERS.values())

log = logging.getLogger("tierline")
_occasional = OccasionalLog()


class HeaderChanges(NamedTuple):
    dropped: set[str]  # in lower case
    added: dict[str, str]

    def applied_to(self, lines: Lines) -> list[tuple[str, str]]:
        kept = (line for line in lines if line[0].lower() not in self.dropped)
        return [*kept, *self.added.items()]


class Bill:
    """What one allowed request is charged. `decision` follows its refund or settlement."""

    def __init__(self, limiter: Limiter, decision: Decision, target: Target) -> None:
        self.decision = decision
        self._limiter = limiter
        self._target = target

    def close(self, status: int, lines: Lines = ()) -> HeaderChanges:
        """All the steps, for an adapter that may block and cannot know of a hang-up."""
        headers = Headers(lines)
        if correct := self.correction(headers, self.earns_refund(status, headers)):
            correct()
        return self.header_changes(headers)

    def earns_refund(self, status: int, headers: Headers) -> bool:
        if not self.decision._counted:
            return False
        if self._limiter.policy.refunds(status):
            return True
        return only_moves_the_slash(self._target, status, headers.last("location"))

    def correction(self, headers: Headers, is_refunded: bool) -> Callable[[], None] | None:
        """The call to the store that this answer needs, if any."""
        if is_refunded:
            return self._refund
        units = self._stated_cost(headers)
        return None if units is None else partial(self.settle, units)

    def settle(self, units: int) -> None:
        self.decision = self._limiter.settle(self.decision, units)

    def header_changes(self, headers: Headers) -> HeaderChanges:
        added = answers.headers_from(answers.context_of(self.decision))
        dropped = {name.lower() for name in added}
        if self.decision.plan:  # or the app's limit would stand beside an unlimited plan
            dropped |= _OURS
        if headers.all(COST_HEADER) and self._route_settles():
            dropped.add(COST_HEADER.lower())
        if added and (theirs := headers.all(_EXPOSE)):
            names = ",".join([*theirs, added[_EXPOSE]]).split(",")
            added[_EXPOSE] = ", ".join(dict.fromkeys(filter(None, map(str.strip, names))))
        return HeaderChanges(dropped, added)

    def _refund(self) -> None:
        self.decision = self._limiter.refund(self.decision)

    def _stated_cost(self, headers: Headers) -> int | None:
        if not (self.decision._counted and (lines := headers.all(COST_HEADER))):
            return None
        if not self.decision.receipt:
            message = f"{COST_HEADER} was ignored, because its route lacks settle = true. Add that."
            _occasional.warn("cost", message, self._limiter._now())
            return None
        from tierline.accounts import arguments

        text = ", ".join(dict.fromkeys(map(str.strip, lines)))
        is_number = text.isascii() and text.isdigit() and len(text) < 100
        try:
            return arguments.units(int(text) if is_number else text, COST_HEADER)
        except InputError as error:
            log.error("%s The route's cost stands for %.200r.", error, self._target.request.path)
            return None

    def _route_settles(self) -> bool:
        request = self._target.request
        return self._limiter.policy.router.rule_for(request.method, request.path).settles
