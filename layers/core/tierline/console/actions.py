"""Each change that the console can make: its words, its fields and its call."""

from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from tierline.accounts import arguments, purchases, wording
from tierline.accounts.api import Accounts
from tierline.accounts.api_keys import KeyInfo, NewKey
from tierline.accounts.arguments import MAX_NAME, MAX_REFERENCE
from tierline.accounts.changes import Marker
from tierline.accounts.core import Core
from tierline.accounts.editor import Editor
from tierline.accounts.entitlements import ANY_PRICE, DEFAULT, HAND
from tierline.console import fields
from tierline.console.fields import Field
from tierline.console.names import plan_name
from tierline.counting.stored_keys import Shortened
from tierline.errors import InputError, NotFoundError
from tierline.identity.callers import ADDRESS, Account
from tierline.pages.wording import Wording
from tierline.policy import Policy
from tierline.runtime.clock import SECOND

_REFUSES_CUSTOMERS = (
    "This refuses every request from there, also those of customers who are signed in or send a "
    "key. An office or a mobile network can put many of them behind one address."
)


class Action(NamedTuple):
    title: str
    explanation: str
    done: str
    call: Callable[..., NewKey | None]  # takes the caller, `by`, and each field by its name
    own_fields: Sequence[Field] = ()
    consent: str = ""  # what the operator confirms, where the change cannot be undone
    is_about_a_key: bool = False
    is_recorded: bool = True
    needs_whole_id: bool = False
    opens_with: Callable[[], Mapping[str, str]] = dict  # what its fields hold at first
    warning: str = ""

    @property
    def fields(self) -> list[Field]:
        consent = [fields.consent(self.consent)] if self.consent else []
        return [*self.own_fields, *[fields.REASON] * self.is_recorded, *consent]


def actions(core: Core, caller: str, now: int, marker: Marker | None = None) -> dict[str, Action]:
    """By the name that each has in a URL. Only a page that merely lists them gives no `marker`."""
    accounts, policy = Accounts(core, marker), core.policy
    every = (
        _on_plans(accounts, core, caller, now)
        | _on_quotas(accounts, policy)
        | (_on_packs(accounts, core) if policy.packs else {})
        | _on_keys(accounts, policy, now)
        | _on_access(accounts, policy, caller, now)
        | {"forget": _forgetting(core, marker)}
    )
    is_whole = not isinstance(caller, Shortened)
    return {name: each for name, each in every.items() if is_whole or not each.needs_whole_id}


def key_label(key: KeyInfo) -> str:
    return f"{key.name} ({key.hint})" if key.name else key.hint


def _on_plans(accounts: Accounts, core: Core, caller: str, now: int) -> dict[str, Action]:
    policy = core.policy
    plans = {
        name: f"{plan_name(policy, name)}: {Wording(policy).quota_of(plan)}"
        for name, plan in policy.user_plans.items()
    }
    own_limit = "In place of the plan's main quota."
    kept = "For a plan that is sold by the seat. Without a number, it keeps the seats it has."
    seats_field = fields.number("seats", "Seats", 1, kept, is_required=False)

    def account() -> Account:
        return arguments.account(caller, policy, "be given a plan")

    def present_terms() -> Mapping[str, str]:
        """A plan by hand replaces the last one whole, so the form starts from what is there."""
        record = core.retries.run(lambda: core.plans.record(account()))
        current, by_hand = (
            core.plans.as_deployed(record, now).current,
            record.entitlements.get(HAND),
        )
        if by_hand and current.source in (HAND, DEFAULT):  # one that has ended can be renewed
            plan, limit, until = by_hand.plan, by_hand.limit, by_hand.until
            # Seats that are in force are kept unasked, but those of an ended plan are not.
            seats = by_hand.seats.get(ANY_PRICE) if current.source == DEFAULT else None
        elif current.source != DEFAULT:
            plan, limit, until, seats = current.plan.name, current.limit, None, None
        else:
            return {}
        return {
            "plan": plan or "",
            "limit": "" if limit is None else f"{limit:,}",
            "seats": f"{seats:,}" if seats else "",
            "until": fields.as_typed(until, policy) if until else "",
        }

    def look_up(_caller: str, by: str) -> None:
        core.retries.run(lambda: Editor(core).drop_terms(account(), now))

    return {
        "set-plan": Action(
            "Give a plan",
            "This replaces any plan given by hand before. It outranks every subscription, also "
            "one that is bought or cancelled later, and counts from the next request.",
            "The plan is set.",
            accounts.set_plan,
            [
                fields.choice("plan", "Plan", {"": "Choose a plan"} | plans),
                fields.until(policy, now, "Without an end, it lasts until you take it back."),
                fields.number("limit", "A limit of its own", 0, own_limit, is_required=False),
                *[seats_field] * any(plan.per_seat for plan in policy.user_plans.values()),
            ],
            opens_with=present_terms,
        ),
        "look-up-plan": Action(
            "Look the plan up again",
            "This drops the cached plan, so that the account's next request asks for it anew.",
            "The account's next request looks its plan up again.",
            look_up,
            is_recorded=False,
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
            needs_whole_id=True,
        ),
        "remove-credits": Action(
            "Remove credits",
            "Removing more than there are leaves a debt, which the next addition pays off.",
            "The credits are removed.",
            _refusing_repeats(accounts.remove_credits),
            credits,
            needs_whole_id=True,
        ),
    }


def _on_packs(accounts: Accounts, core: Core) -> dict[str, Action]:
    say = Wording(core.policy)
    packs = {name: f"{name}: {say.pack_name(pack)}" for name, pack in core.policy.packs.items()}

    def reference(hint: str) -> Field:
        return fields.text("id", "Reference", MAX_REFERENCE, hint, is_required=True)

    def add(caller: str, quantity: int | None, **values: Any) -> bool:
        return accounts.add_pack(caller, quantity=quantity or 1, **values)

    def take_back(caller: str, id: str, **values: Any) -> None:
        """A slip of the keys must not undo another account's payment, or one still to come."""
        buyer = core.retries.run(lambda: purchases.buyer_of(core.store, id))
        if not buyer or buyer.name != caller:
            raise NotFoundError(f"No pack was added to this account with the reference {id}.")
        if not accounts.return_pack(id, **values):
            raise InputError("That pack has been returned before.")

    return {
        "add-pack": Action(
            "Add a pack",
            "This records a payment that no webhook brings, such as a bank transfer. A pack of "
            "time starts now, or when the account's earlier packs of that plan end.",
            "The pack is added.",
            _refusing_repeats(add),
            [
                fields.choice("pack", "Pack", {"": "Choose a pack"} | packs),
                fields.number("quantity", "Quantity", 1, "Otherwise 1.", is_required=False),
                reference("Such as the order's number. It counts once among all accounts."),
            ],
            needs_whole_id=True,
        ),
        "return-pack": Action(
            "Return a pack",
            "This takes back the time or the credits that a pack gave, and refunds no money. "
            "For a pack that was bought through a payment provider, refund it there.",
            "The pack is returned.",
            take_back,
            [reference("The one with which it was added. The record of changes shows it.")],
            consent="I understand that this reference can never count again.",
            needs_whole_id=True,
        ),
    }


def _refusing_repeats(count_once: Callable[..., bool]) -> Callable[..., None]:
    def call(caller: str, **values: Any) -> None:
        if not count_once(caller, **values):
            raise InputError(f"The reference {values['id']} has been used before.")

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
            needs_whole_id=True,
        ),
        "rotate-key": Action(
            "Rotate the key",
            "This makes a new key with the same name, and ends the old one.",
            "The key is rotated.",
            accounts.rotate_key,
            [overlap],
            consent="I understand that the old key cannot be brought back.",
            needs_whole_id=True,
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


def _on_access(accounts: Accounts, policy: Policy, caller: str, now: int) -> dict[str, Action]:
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
            warning=_REFUSES_CUSTOMERS if caller.startswith(ADDRESS) else "",
        ),
        "unblock": Action(
            "Unblock",
            "This lifts the block on just this caller or range.",
            "Its own block is lifted.",
            accounts.unblock,
        ),
    }


def _forgetting(core: Core, marker: Marker | None) -> Action:
    def forget(caller: str, **values: Any) -> None:
        """It takes many steps, and is safe to repeat until the last, so its marker follows it."""
        if marker and not core.retries.run(lambda: marker.was_made(core.store)):
            if not Accounts(core).forget(caller, **values):
                raise NotFoundError("Nothing is stored about this account, apart from any block.")
            core.retries.run(lambda: core.store.write([marker.save]))

    return Action(
        "Forget the account",
        "This removes its plans, keys, credits, counters, history and record of changes. "
        + wording.FORGETTING_LEAVES,
        "The account is forgotten.",
        forget,
        consent="I understand that this cannot be undone.",
        warning="Your name and your reason stay on record, so name nobody in the reason.",
        needs_whole_id=True,
    )
