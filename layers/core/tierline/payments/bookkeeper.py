"""Stores what a provider has read, from a delivery or in a sync."""

from collections.abc import Iterator
from functools import partial

from tierline.accounts import changes, payers
from tierline.accounts.editor import Editor
from tierline.accounts.news import Billing, Outcome, SubscriptionNews
from tierline.accounts.purchases import Purchase
from tierline.accounts.subscriptions import Subscription
from tierline.identity.callers import Account
from tierline.limiter import Limiter
from tierline.payments.delivery import Change, Credits, Reading, Transfer, TrueCost


class Bookkeeper:
    def __init__(self, limiter: Limiter, provider: str, is_sync: bool = False) -> None:
        self._limiter = limiter
        self._editor = Editor(limiter.core)
        self._retries = limiter.core.retries
        self._by = f"{'sync' if is_sync else 'webhook'}:{provider}"
        self._is_sync = is_sync
        self.policy = limiter.policy

    def store(self, reading: Reading, now: int) -> Outcome:
        outcomes = list(self._outcomes(reading, now))
        is_unowned = any(each.is_unowned for each in outcomes)
        # A subscription that is nobody's has that to mend first, and may be another product's.
        warnings = [*(each.warning for each in outcomes), "" if is_unowned else reading.warning]
        return Outcome(
            changes=tuple(change for each in outcomes for change in each.changes),
            upgrades=sum(each.upgrades for each in outcomes),
            warning=" ".join(filter(None, warnings)),
            is_unowned=is_unowned,
            is_ours=any(each.is_ours for each in outcomes),
        )

    def _outcomes(self, reading: Reading, now: int) -> Iterator[Outcome]:
        for change in reading.changes:
            yield self._change_plan(change, changes.Change.new(now, self._by))
        for news in reading.subscriptions:
            yield self._subscription(news, changes.Change.new(now, self._by))
        for transfer in reading.transfers:
            yield self._transfer(transfer, changes.Change.new(now, self._by))

    def _change_plan(self, change: Change, made: changes.Change) -> Outcome:
        editor, account, word = self._editor, Account(change.kind, change.user), change.word
        if word:
            event = (account, word.since, word.may_count(made.at), made.at)
            if self._retries.run(partial(payers.stays_forgotten, editor.store, *event)):
                return Outcome()
        if word and editor.policy.plan_source.kind == "builtin":
            record = partial(editor.record_event, account, change.source, word, made)
            return Outcome(upgrades=self._retries.run(record))
        self._retries.run(lambda: editor.drop_terms(account, made.at))
        return Outcome()

    def _subscription(self, news: SubscriptionNews | Billing, made: changes.Change) -> Outcome:
        subscription = Subscription(self._editor, news.id, made, self._is_sync)
        if isinstance(news, Billing):
            return self._retries.run(partial(subscription.record_billing, news))
        return self._retries.run(partial(subscription.record, news))

    def _transfer(self, transfer: Transfer, made: changes.Change) -> Outcome:
        if isinstance(transfer, TrueCost):
            self._limiter.settle(transfer.receipt, transfer.units)
        elif isinstance(transfer, Credits):
            accounts = self._limiter.accounts
            move = accounts.remove_credits if transfer.units < 0 else accounts.add_credits
            move(
                transfer.account.name, abs(transfer.units), transfer.id, transfer.quota, by=self._by
            )
        else:
            return self._retries.run(Purchase(self._editor, transfer, made, self._is_sync).record)
        return Outcome()
