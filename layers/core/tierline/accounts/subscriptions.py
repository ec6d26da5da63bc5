"""Subscriptions. Each has a record of its own, from which its account's entitlement follows."""

from collections.abc import Callable
from typing import Any

from tierline.accounts import payers, subscription_facts
from tierline.accounts.changes import Change
from tierline.accounts.editor import Edit, Editor
from tierline.accounts.entitlements import MOVED, Entitlement, gives_more, with_entry
from tierline.accounts.keeping import LASTING, URGENT, check_keeping
from tierline.accounts.news import Billing, Json, Outcome, SubscriptionNews, still_paid
from tierline.accounts.record import AccountRecord
from tierline.accounts.subscription_facts import ended, entitlement_of, expiry_of
from tierline.counting import stored_keys
from tierline.errors import StoreBusy
from tierline.identity.callers import Account
from tierline.policy import Policy
from tierline.runtime.clock import DAY, Expiry, local_time
from tierline.stores import Save, update_document
from tierline.stores.base import MAX_CONFLICTS

FOLLOWED_FOR = 400 * DAY  # how long a charge is watched for refunds, which is past any chargeback


class Subscription:
    """The facts are stored first. Then each account that they concern is brought into line.

    A sync leaves an account alone when nothing has changed for it, and so costs it no write.
    """

    def __init__(self, editor: Editor, id: str, change: Change, is_sync: bool = False) -> None:
        self._editor = editor
        self._store = editor.store
        self._policy = editor.policy
        self._id = id
        self._key = stored_keys.subscription_key(id)
        self._about = f"The subscription {id!r}"
        self._change = change
        self._now = change.at
        self._is_sync = is_sync
        self._is_builtin = editor.policy.plan_source.kind == "builtin"

    def record(self, news: SubscriptionNews) -> Outcome:
        referred, is_named = payers.referred_by(self._store, news.reference), bool(news.account)
        known = self._store.load(self._key).body
        is_latest = subscription_facts.is_latest(known, news, self._policy)
        gives = bool(is_latest and news.word and news.word.may_count(self._now))
        if news.account and self._stays_forgotten(news.account, news.at, gives):
            if gives:
                return Outcome()
            news = news._replace(account=None)  # so that no event from before it revives the plan
        formers = [a for a in news.former_accounts if not self._stays_forgotten(a, news.at, False)]

        def merging(facts: Json) -> dict[str, Any]:
            if self._is_sync and facts.get("is_over"):
                return dict(facts)
            merged = subscription_facts.with_news(facts, news, self._policy)
            merged |= {"referred": referred.payer} if referred else {}
            self._check_keeping(facts, merged)
            if subscription_facts.is_latest(facts, news, self._policy):
                is_needed = self._is_builtin and not news.is_over
                named = news.account if is_needed else None
                merged["named"] = payers.payer_of(self._store, named) if named else ""
            return merged

        facts = self._note_facts(merging)
        outcome = self._bring_into_line(facts, news.account, formers)
        if news.first_payment_failed and subscription_facts.is_held_back(facts):
            return outcome._replace(
                warning=f"{self._about} gives no plan, because its first payment failed. Ask the "
                "customer to pay, or cancel it."
            )
        return outcome if is_named else self._if_unowned(outcome, facts, news)

    def record_billing(self, news: Billing) -> Outcome:
        referred = payers.referred_by(self._store, news.reference) if news.order else None
        if not (referred or self._store.load(self._key).body):
            return Outcome(is_ours=False)

        def merging(facts: Json) -> dict[str, Any]:
            merged = subscription_facts.with_billing(facts, news, referred)
            self._check_keeping(facts, merged)
            for charge in merged["charges"].keys() - facts.get("charges", {}).keys():
                self._link_charge(charge)
            return merged

        facts = self._note_facts(merging)
        outcome = self._bring_into_line(facts, None, [])
        is_paid = any(still_paid(facts["charges"][each.id]) for each in news.charges)
        return outcome._replace(warning=self._why_it_gives_nothing(facts) if is_paid else "")

    def _stays_forgotten(self, account: Account, at: int, gives_a_plan: bool) -> bool:
        return payers.stays_forgotten(self._store, account, at, gives_a_plan, self._now)

    def _check_keeping(self, before: Json, after: Json) -> None:
        old, new = (entitlement_of(facts, self._policy, self._now) for facts in (before, after))
        is_gift = self._is_builtin and new and gives_more(new, old, self._policy, self._now)
        check_keeping(self._store, LASTING if is_gift else URGENT)

    def _link_charge(self, charge: str) -> None:
        """A provider may later show the charge without its subscription."""
        provider, _, subscription = self._id.partition(":")
        key = stored_keys.charge_key(f"{provider}:{charge}")
        expiry = Expiry.of(self._now + FOLLOWED_FOR, self._now)
        update_document(self._store, key, lambda _: {"subscription": subscription}, expiry)

    def _note_facts(self, merging: Callable[[Json], dict[str, Any]]) -> Json:
        for _ in range(MAX_CONFLICTS):
            stored = self._store.load(self._key)
            facts = merging(stored.body)
            owner = facts.get("named") or facts.get("referred")
            owner = owner or payers.payer_of_customer(self._store, facts.get("customer", ""))
            holders = {*facts.get("holders", ()), owner} - {""}
            facts |= {"owner": owner, "holders": sorted(holders)}
            save = Save.over(self._key, stored, facts, expiry_of(facts, self._now))
            if facts == stored.body or self._store.write([save]).applied:
                return facts
        raise StoreBusy("another event about the same subscription was being stored")

    def _bring_into_line(
        self, facts: Json, named: Account | None, formers: list[Account]
    ) -> Outcome:
        """Its account, and all that have had it. Only events know those of release 1.1."""
        holders = {payers.account_of(self._store, payer) for payer in facts["holders"]}
        accounts = sorted(each for each in {*holders, named, *formers} if each)
        if not self._is_builtin:
            for account in () if self._is_sync else accounts:
                self._editor.drop_terms(account, self._now)
            accounts = []
        outcomes = [self._bring_account(account, account == named) for account in accounts]
        if not self._is_sync:
            self._store.persist()
        changes = tuple(change for each in outcomes for change in each.changes)
        return Outcome(changes, sum(each.upgrades for each in outcomes))

    def _bring_account(self, account: Account, is_named: bool) -> Outcome:
        plans = self._editor.plans
        record = plans.record(account)
        # A repeated event goes on, as the first may have failed before it dropped the cached plan.
        may_skip = self._is_sync or self._id not in record.entitlements
        if may_skip and not self._edit(record, is_named):
            return Outcome()
        records = self._editor.edit(account, self._change, lambda r: self._edit(r, is_named))
        before, after = (plans.last_known(each, self._now).current for each in records)
        old, new = (_terms(r.entitlements.get(self._id), self._policy, self._now) for r in records)
        words = f"{account.name}: {self._id} gave {old}, and now gives {new}"
        return Outcome((words,) * (old != new), int(after.size > before.size))

    def _edit(self, record: AccountRecord, is_named: bool) -> Edit | None:
        stored, policy, now = self._store.load(self._key), self._policy, self._now
        facts, last = stored.body, record.entitlements.get(self._id)
        if not (given := entitlement_of(facts, policy, now)):
            return None
        is_owner = facts["owner"] == record.payer or (is_named and facts.get("is_over"))
        if not is_owner and given.may_count(now):
            given = ended(given, now, MOVED)
        if last is None:
            # Why a subscription gives nothing is worth showing, but not worth a sync's write.
            is_news = is_owner and (given.may_count(now) or not self._is_sync)
        elif _substance(last, now) == _substance(given, now):
            is_news = last.order < given.order and not self._is_sync
        else:
            is_news = last.order[: len(given.order)] <= given.order  # 1.1 may have stored a later
        if not is_news:
            return None
        best = given.may_count(now) and given.best_plan(policy)
        what = f"{self._id} gave {f'the plan {best.plan.name}' if best else 'no plan'}"
        entitlements = with_entry(record.entitlements, self._id, given, policy, now)
        return Edit(
            record._replace(entitlements=entitlements),
            what + ", in test mode" * given.test_mode,
            # Saved again, so that this step fails if the facts have changed since they were read.
            [Save.over(self._key, stored, facts, expiry_of(facts, now))],
            takes_away=not gives_more(given, last, policy, now),
        )

    def _if_unowned(self, outcome: Outcome, facts: Json, news: SubscriptionNews) -> Outcome:
        word, owner = subscription_facts.word_in(facts), facts["owner"]
        if not (word and (news.word or news.checked_out)):
            return outcome
        if owner and payers.account_of(self._store, owner):
            return outcome
        if facts.get("is_over") and (self._is_sync or facts["holders"]):
            return outcome
        is_paid = word.may_count(self._now)
        if owner:
            is_missed, warning = is_paid, self._forgotten()
        elif self._is_sync:  # a listing also has the subscriptions to the owner's other products
            is_missed, warning = is_paid and bool(word.best_plan(self._policy)), self._nameless()
        else:
            is_missed, warning = not news.is_opening or "checked_out" in facts, self._nameless()
        return outcome._replace(warning=warning if is_missed else "", is_unowned=True)

    def _nameless(self) -> str:
        return (
            f"{self._about} names no account, so nobody's plan changed. Set its metadata.user_id, "
            "or metadata.org_id if the policy has organisations, or name its customer's account "
            "with `tierline sync --map`."
        )

    def _why_it_gives_nothing(self, facts: Json) -> str:
        if not (account := payers.account_of(self._store, facts["owner"])):
            return self._forgotten()
        about, item = f"{self._about} was paid, but gives {account.name!r} nothing", facts["item"]
        if self._editor.plans.outside_source(self._editor.plans.record(account)):
            return f"{about}, because an outside plan source decides. Give the plan there."
        if item not in self._policy.user_plans:
            named = f"names {item!r}, which is not a plan of the policy" if item else "has no plan"
            return f"{about}, because its reference {named}. Mend the one or the other."
        return ""

    def _forgotten(self) -> str:
        return f"{self._about} is for an account that was forgotten. Cancel it."


def _substance(entitlement: Entitlement, now: int) -> object:
    """All but when it was said."""
    if not entitlement.may_count(now):
        return entitlement.status
    return entitlement._replace(since=0, order=())


def _terms(entitlement: Entitlement | None, policy: Policy, now: int) -> str:
    """Its plan, end, seats and billing date, in words."""
    if not (entitlement and entitlement.may_count(now) and (best := entitlement.best_plan(policy))):
        return "no plan"
    zone = policy.calendar.zone
    details = [
        f"{best.seats:,} seats" if best.seats > 1 else "",
        f"until {local_time(best.until, zone)}" if best.until else "",
        f"billed from {local_time(entitlement.anchor, zone)}" if entitlement.anchor else "",
    ]
    return f"{best.plan.name} ({', '.join(filter(None, details))})"
