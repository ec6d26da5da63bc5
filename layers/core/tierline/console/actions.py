"""Each change that the console can make: its words, its fields and its call."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from tierline.accounts import wording
from tierline.accounts.api import Accounts
from tierline.accounts.api_keys import KeyInfo, NewKey
from tierline.accounts.arguments import MAX_NAME, MAX_REFERENCE
from tierline.console import fields
from tierline.console.fields import Field
from tierline.errors import InputError
from tierline.policy import Plan, Policy
from tierline.runtime.clock import SECOND


class Action(NamedTuple):
    title: str
    explanation: str
    done: str
    call: Callable[..., NewKey | None]  # takes the caller, `by`, and each field by its name
    own_fields: Sequence[Field] = ()
    consent: str = ""  # what the operator confirms, where the change cannot be undone
    is_about_a_key: bool = False
    is_recorded: bool = True

    @property
    def fields(self) -> list[Field]:
        consent = [fields.consent(self.consent)] if self.consent else []
        return [*self.own_fields, *[fields.REASON] * self.is_recorded, *consent]


def actions(accounts: Accounts, policy: Policy, now: int) -> dict[str, Action]:
    """By the name that each has in a URL."""
    return (
        _on_plans(accounts, policy, now)
        | _on_quotas(accounts, policy)
        | _on_keys(accounts, policy, now)
        | _on_access(accounts, policy, now)
    )


def key_label(key: KeyInfo) -> str:
    return f"{key.name} ({key.hint})" if key.name else key.hint


def quota_of(plan: Plan) -> str:
    units = "unlimited" if plan.quota is None else f"{plan.quota:,} a {plan.period}"
    return units + " for each seat" * plan.per_seat


def _on_plans(accounts: Accounts, policy: Policy, now: int) -> dict[str, Action]:
    plans = {name: f"{name}: {quota_of(plan)}" for name, plan in policy.user_plans.items()}
    own_limit = "In place of the plan's main quota."
    return {
        "set-plan": Action(
            "Give a plan",
            "A plan given by hand outranks every subscription, also one that is bought or "
            "cancelled later. It counts from the next request.",
            "The plan is set.",
            accounts.set_plan,
            [
                fields.choice("plan", "Plan", {"": "Choose a plan"} | plans),
                fields.until(policy, now, "Without an end, it lasts until you take it back."),
                fields.number("limit", "A limit of its own", 0, own_limit, is_required=False),
            ],
        ),
        "clear-plan": Action(
            "Take the plan back",
            "This removes the plan that was given by hand. The account returns to what it has "
            "paid for, or else to free.",
            "The plan given by hand is taken back.",
            accounts.clear_plan,
        ),
    }


def _on_quotas(accounts: Accounts, policy: Policy) -> dict[str, Action]:
    quota = fields.quota(policy)
    once = "Such as an order's number. Each reference counts only once."
    credits = [
        fields.number("units", "Credits", 1),
        *quota,
        fields.text("id", "Reference", MAX_REFERENCE, once),
    ]
    return {
        "grant": Action(
            "Grant units",
            "They are added to the limit for this period alone.",
            "The units are granted.",
            accounts.grant,
            [fields.number("units", "Units", 1), *quota],
        ),
        "reset": Action(
            "Reset the use",
            "This period's use goes back to 0. Grants and credits stay as they are.",
            "The use is reset.",
            accounts.reset,
            quota,
            consent="I understand that the use cannot be put back.",
        ),
        "add-credits": Action(
            "Add credits",
            "Credits never expire. They pay for what the period's quota cannot.",
            "The credits are added.",
            _refusing_repeats(accounts.add_credits),
            credits,
        ),
        "remove-credits": Action(
            "Remove credits",
            "Removing more than there are leaves a debt, which the next addition pays off.",
            "The credits are removed.",
            _refusing_repeats(accounts.remove_credits),
            credits,
        ),
    }


def _refusing_repeats(move_credits: Callable[..., bool]) -> Callable[..., None]:
    def call(caller: str, **values: Any) -> None:
        if not move_credits(caller, **values):
            raise InputError(f"The reference {values['id']} has counted before.")

    return call


def _on_keys(accounts: Accounts, policy: Policy, now: int) -> dict[str, Action]:
    overlap = fields.span(
        "overlap",
        "The old key goes on working for",
        {"": "Choose a span", "0": "No time at all"},
        True,
    )
    return {
        "create-key": Action(
            "Create a key",
            "Requests with the key count as this account. The key is shown once.",
            "The key is created.",
            accounts.create_key,
            [
                fields.text("name", "Name", MAX_NAME, "What the key is for."),
                fields.until(policy, now, "Without an end, it works until it is revoked."),
            ],
        ),
        "rotate-key": Action(
            "Rotate the key",
            "This makes a new key with the same name, and ends the old one.",
            "The key is rotated.",
            accounts.rotate_key,
            [overlap],
            consent="I understand that the old key cannot be brought back.",
            is_about_a_key=True,
        ),
        "revoke-key": Action(
            "Revoke the key",
            "The key fails from its next request, and so does whatever still uses it.",
            "The key is revoked.",
            accounts.revoke_key,
            consent="I understand that the key cannot be brought back.",
            is_about_a_key=True,
        ),
    }


def _on_access(accounts: Accounts, policy: Policy, now: int) -> dict[str, Action]:
    def block(caller: str, span: timedelta | None, until: datetime | None, **more: Any) -> None:
        if span and until:
            raise InputError("Give either a span or a time at which the block ends, not both.")
        ends = datetime.fromtimestamp(now / SECOND, UTC) + span if span else until
        accounts.block(caller, ends, **more)

    return {
        "block": Action(
            "Block",
            "A blocked caller gets 429, in shadow mode too. The reason is not shown to them.",
            "The block is in place.",
            block,
            [
                fields.span("span", "For", {"": "No set span"}),
                fields.until(policy, now, "With no span and no end, it lasts until you lift it."),
            ],
        ),
        "unblock": Action(
            "Unblock",
            "This lifts the block on just this caller or range.",
            "Its own block is lifted.",
            accounts.unblock,
        ),
        "forget": Action(
            "Forget the account",
            "This removes its plans, keys, credits, counters and record of changes. "
            + wording.FORGETTING_LEAVES,
            "The account is forgotten.",
            accounts.forget,
            consent="I understand that this cannot be undone.",
            is_recorded=False,  # the record goes too
        ),
    }
