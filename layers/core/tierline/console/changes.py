"""The form for a change, and what happens when it is sent."""

import logging
import secrets
from collections.abc import Mapping

from starlette.responses import Response

from tierline.accounts.changes import Marker
from tierline.accounts.wording import FORGETTING_LEAVES
from tierline.console.actions import Action, actions, key_label
from tierline.console.fields import read_fields
from tierline.console.search import caller_named
from tierline.console.visit import Visit
from tierline.counting.stored_keys import marker_key
from tierline.errors import InputError, NotFoundError, PolicyError, StoreError, StoreForgets
from tierline.runtime.clock import DAY, Expiry

_REMEMBERED_FOR = 7 * DAY  # a tab can stay open over a weekend
_IN_DOUBT = (
    "The store failed, so the change may or may not have been made. Send this form again: "
    "that completes the change, and it will not count twice."
)
_UNSEEN_KEY = "Its key cannot be shown again. If nobody has seen that key, revoke it."

log = logging.getLogger("tierline")


class ChangeForm:
    """The query names the action, the caller and, where there is one, the key."""

    def __init__(self, visit: Visit) -> None:
        self._visit, self._limiter = visit, visit.limiter
        self._name, self._key = visit.query.get("action", ""), visit.query.get("key", "")
        # Each form has a random serial, so the same change from a newly opened one counts anew.
        name = marker_key("form", visit.form.get("serial", ""), *sorted(visit.query.values()))
        self._marker = Marker(name, Expiry.of(visit.now + _REMEMBERED_FOR, visit.now))
        self._caller = caller_named(visit.query.get("id", ""), self._limiter.policy)
        offered = actions(self._limiter.core, self._caller, visit.now, self._marker)
        if self._name not in offered:
            raise NotFoundError("The console has no such action for this caller.")
        self._action: Action = offered[self._name]

    def form(self) -> Response:
        key = self._key_label() if self._action.is_about_a_key else ""
        given = {"quota": self._visit.query.get("quota", ""), "key_label": key}
        return self._form(200, {**given, **self._action.opens_with()})

    def make(self) -> Response:
        visit, action = self._visit, self._action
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
            # A repeat changes nothing, but finishes what a failure left, such as telling counters.
            new_key = action.call(self._caller, by=visit.operator, **values)
        except (InputError, NotFoundError, PolicyError) as error:
            if self._marker.is_repeat:  # as when the key that it revoked is gone
                return self._already_made()
            return self._form(400, visit.form, f"Nothing was changed. {error}")
        except StoreForgets as error:
            return self._form(503, visit.form, str(error))
        except StoreError as error:
            log.error("The console could not reach the store: %s", error)
            return self._form(503, visit.form, f"{_IN_DOUBT} The cause: {error}")
        if self._marker.is_repeat:
            return self._already_made()

        # Neither of these reads the store: no failure may cost the operator the key, and asking
        # an outside plan source would put a forgotten account on record again.
        if new_key:
            return visit.page("new_key", 201, name=self._caller, made=new_key, done=action.done)
        if self._name == "forget":
            lines = (
                f"{self._caller} has no plans, keys, credits, counters or history any more.",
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

    def _already_made(self) -> Response:
        lines = ["It was made when this form was first sent, and has not been made a second time."]
        lines += [_UNSEEN_KEY] if self._name in ("create-key", "rotate-key") else []
        back = self._visit.url("/caller", id=self._caller) + "#changes"
        return self._visit.message(
            409, "This change is already made", *lines, label="See the record of changes", href=back
        )
