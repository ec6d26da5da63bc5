"""The form for a change, and what happens when it is sent."""

import logging
import secrets
from collections.abc import Mapping

from starlette.responses import Response

from tierline.accounts.arguments import name_of
from tierline.accounts.editor import Editor
from tierline.accounts.wording import FORGETTING_LEAVES
from tierline.console.actions import Action, actions, key_label
from tierline.console.fields import read_fields
from tierline.console.once import REFUSALS, AlreadySent, once
from tierline.console.visit import Visit
from tierline.errors import InputError, NotFoundError, StoreError
from tierline.identity.callers import account_named

_IN_DOUBT = (
    "The store did not answer, so the change may or may not have been made. You can send this "
    "form again as it is: it will not count twice."
)
_LOOK_FIRST = "The record of changes shows whether its change was made."
_UNSEEN_KEY = "If that shows a new key which nobody has seen, revoke it."

log = logging.getLogger("tierline")


class ChangeForm:
    """The query names the action, the caller and, where there is one, the key."""

    def __init__(self, visit: Visit) -> None:
        self._visit, self._limiter = visit, visit.limiter
        self._name, self._key = visit.query.get("action", ""), visit.query.get("key", "")
        offered = actions(self._limiter.accounts, self._limiter.policy, visit.now)
        if self._name not in offered:
            raise NotFoundError("The console has no such action.")
        self._action: Action = offered[self._name]
        self._caller = name_of(visit.query.get("id", ""), self._limiter.policy)

    def form(self) -> Response:
        key = self._key_label() if self._action.is_about_a_key else ""
        return self._form(200, {"quota": self._visit.query.get("quota", ""), "key_label": key})

    def make(self) -> Response:
        visit, action, limiter = self._visit, self._action, self._limiter
        values, problems = read_fields(action.fields, visit.form)
        if problems:
            return self._form(
                400, visit.form, "Nothing was changed. See what is marked below.", problems
            )
        values.pop("consent", None)
        values |= {"id": self._key} if action.is_about_a_key else {}
        try:
            if not visit.form.get("serial"):
                raise InputError("The form arrived incomplete. Send it again.")
            with once(
                limiter.core.store, limiter.core.retries, {**visit.form, **visit.query}, visit.now
            ):
                new_key = action.call(self._caller, by=visit.operator, **values)
        except REFUSALS as error:
            return self._form(400, visit.form, f"Nothing was changed. {error}")
        except AlreadySent:
            return self._already_sent()
        except StoreError as error:
            log.error("The console could not reach the store: %s", error)
            return self._form(503, visit.form, f"{_IN_DOUBT} The cause: {error}")

        # Neither of these reads the store: no failure may cost the operator the key, and asking
        # an outside plan source would put a forgotten account on record again.
        if new_key:
            return visit.page("new_key", 201, name=self._caller, made=new_key, done=action.done)
        if self._name == "forget":
            lines = (
                f"{self._caller} has no plans, keys, credits or counters any more.",
                FORGETTING_LEAVES,
            )
            return visit.message(200, action.done, *lines, label="Go to today", href=visit.url())
        return visit.redirect("/caller", id=self._caller, done=self._name)

    def _form(
        self, status: int, typed: Mapping[str, str], problem: str = "", at: Mapping[str, str] = {}
    ) -> Response:
        return self._visit.page(
            "change",
            status,
            name=self._caller,
            action=self._action,
            target=self._visit.url("/change", action=self._name, id=self._caller, key=self._key),
            serial=typed.get("serial") or secrets.token_hex(16),
            typed=typed,
            problem=problem,
            problems=at,
        )

    def _key_label(self) -> str:
        for key in self._limiter.accounts.keys(self._caller):
            if key.id == self._key:
                return key_label(key)
        raise NotFoundError("That key has already ended, or belongs to another account.")

    def _already_sent(self) -> Response:
        limiter, account = self._limiter, account_named(self._caller)
        if account and self._name != "forget":
            # The first may have stored its change, and then failed to make the counters see it.
            limiter.core.retries.run(
                lambda: Editor(limiter.core).drop_terms(account, self._visit.now)
            )
        title, line = "This form was already sent", "It was not acted on a second time."
        advice = [_LOOK_FIRST, *[_UNSEEN_KEY] * (self._name in ("create-key", "rotate-key"))]
        back = self._visit.url("/caller", id=self._caller) + "#changes"
        return self._visit.message(
            409, title, line, " ".join(advice), label="See the record of changes", href=back
        )
