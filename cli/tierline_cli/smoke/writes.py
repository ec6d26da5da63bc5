"""Whether the deployed roles may store a purchase and a settlement."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from tierline import User
from tierline.errors import TierlineError
from tierline.lambdas.trial import PACK_UNITS, PATH, TRUE_COST, trial_limiter, trial_user
from tierline.limiter import Limiter
from tierline.policy import Policy
from tierline.request import Request
from tierline.runtime import settings
from tierline_cli.output import warn
from tierline_cli.smoke.verdicts import Failed, NotChecked

if TYPE_CHECKING:
    from tierline_cli.deployment import Deployment

_FUNCTION = "PaymentWebhook"


class WriteTrial:
    """The function writes, with its own role. This side prepares, looks and tidies up."""

    def __init__(self, stack: "Deployment | None", policy: Policy) -> None:
        self.has_a_stack = stack is not None
        self._named = stack
        self._policy = policy
        self._run = uuid.uuid4().hex[:12]
        self._caller = f"user:{trial_user(self._run)}"
        self._has_written = False

    def check_purchase(self) -> str:
        with _with_own_rights():
            self._have_it_write({"run": self._run}, f"the Policies of {_FUNCTION}")
            credits = self._limiter.accounts.usage(self._caller).credits
        if credits != PACK_UNITS:
            raise Failed(f"A pack of {PACK_UNITS} gave {credits} credits. See {_FUNCTION}'s log.")
        return "The webhook's role credited a pack to a made-up account."

    def check_settlement(self) -> str:
        with _with_own_rights():
            request = Request("GET", PATH, "", [], user=User(trial_user(self._run)))
            if not (receipt := self._limiter.decide(request).receipt):
                raise NotChecked("Your own credentials could not count a request in the table.")
            self._has_written = True
            self._have_it_write({"receipt": receipt}, "SettlePolicy")
            if not self._policy.history_days:
                return "SettlePolicy stored a true cost."
            rows = self._limiter.accounts.history(self._caller)
        if sum(row.units for row in rows) != TRUE_COST:
            raise Failed(
                "A settlement was stored, but not its history. The stack needs HistoryTable, and "
                "SettlePolicy needs UpdateItem on it, as in tierline's template.yaml."
            )
        return "SettlePolicy stored a true cost and its history."

    def tidy_up(self) -> None:
        try:
            if self._has_written:
                self._limiter.accounts.forget(self._caller, by="smoke")
        except TierlineError as error:
            warn(f"The made-up account is left. Run `tierline forget {self._caller}`. {error}")

    @property
    def _stack(self) -> "Deployment":
        if not self._named:
            raise NotChecked("To try a deployed stack's roles, name it with --stack.")
        return self._named

    @cached_property
    def _limiter(self) -> Limiter:
        return trial_limiter(self._policy, self._stack.settings[settings.STORE])

    def _have_it_write(self, asked: dict[str, str], rights: str) -> None:
        answer = self._stack.invoke(_FUNCTION, {"smoke": asked})
        if "statusCode" in answer:  # it took this for a delivery
            raise NotChecked("The stack runs a release before 1.2. Deploy this one.")
        if crash := answer.get("errorMessage"):
            raise Failed(f"{_FUNCTION} crashed: {crash:.400}. See its log.")
        if error := answer.get("error"):
            raise Failed(f"Compare {rights} with tierline's template.yaml: {error:.600}")
        self._has_written = True


@contextmanager
def _with_own_rights() -> Iterator[None]:
    """What the person who runs this may not do says nothing about the deployment."""
    try:
        yield
    except TierlineError as error:
        raise NotChecked(str(error)) from None
